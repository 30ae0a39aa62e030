"""Statistics: the passes over the rows that metrics are formulas on."""
