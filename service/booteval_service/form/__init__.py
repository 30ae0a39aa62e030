"""The form for a new evaluation: what was entered, the request that it stands for, and that request as code."""
