"""The HTTP API, and the supervisor behind `booteval serve`."""
