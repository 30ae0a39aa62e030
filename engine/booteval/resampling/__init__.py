"""Schemes that draw resamples as columns of counts."""
