"""Interval methods, and the rules behind `auto`."""
