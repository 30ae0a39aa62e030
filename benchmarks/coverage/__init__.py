"""How often the intervals hold a known truth. Run `python -m benchmarks.coverage`."""
