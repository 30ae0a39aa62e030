"""Differences, their tests and corrections, and gates."""
