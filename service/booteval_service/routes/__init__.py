"""Thin routes over the store, the subprocesses and the engine."""
