"""How good a machine-learning model really is, and how sure that is."""
