"""A result for people and for other tools: tables, plots, the report page and exports."""
