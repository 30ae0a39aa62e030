"""Where and why a model is worse: the search for groups, the rows behind a difference, and cost against quality."""
