"""The kind of job that chooses which rows to label."""
