"""Jobs on tables that are read where they lie, in passes, of which only summaries are kept."""
