"""The metrics. Each file that lists `METRICS` is a family, and the registry finds it."""
