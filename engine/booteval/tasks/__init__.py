"""The tasks. Each file that lists `TASKS` adds its own, and the registry finds it."""
