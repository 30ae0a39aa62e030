"""Out-of-bag jobs: fit a model on each resample, and score it on the rows left out."""
