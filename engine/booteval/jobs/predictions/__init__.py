"""Jobs that evaluate predictions which were already made."""
