"""The HTTP API, the command line, and the supervisor behind `booteval serve`."""
