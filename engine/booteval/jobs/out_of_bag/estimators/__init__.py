"""Estimators: which ones a request may name, how they are built and fitted, and what a fit costs."""
