"""booteval beside its peers. Run `python -m benchmarks.speed`."""
