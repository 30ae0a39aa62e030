"""Files and inline data to typed, checked columns."""
