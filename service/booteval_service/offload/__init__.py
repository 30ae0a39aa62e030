"""Work that the API hands to subprocesses. Each function takes the store and the caller's name first."""
