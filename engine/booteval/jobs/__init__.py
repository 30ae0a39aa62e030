"""The kinds of job, and the steps, warnings and result parts that they share."""
