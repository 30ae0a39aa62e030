"""Thin routes over the store, the helpers and the engine."""
