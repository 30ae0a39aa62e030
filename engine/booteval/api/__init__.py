"""The Python interface: local calls, the client, and results with their conveniences."""
