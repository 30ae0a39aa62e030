"""Metrics that a request defines: formulas, Python functions, and other forms of a catalogue metric."""
