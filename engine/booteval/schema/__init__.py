"""The one definition of requests, results and jobs behind HTTP, OpenAPI, the client and the CLI."""
