"""A package, so that the benchmarks import this one: a peer installs its own `tests`."""
