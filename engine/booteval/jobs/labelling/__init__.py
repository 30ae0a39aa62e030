"""Rows that have predictions and no true value yet: what they show, and how the labelled ones stand for them."""
