"""The worker and its Celery processes, which carry out the units of jobs."""
