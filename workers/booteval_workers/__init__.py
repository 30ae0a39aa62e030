"""The job store in Redis, the Celery workers that empty it, and the calls that go out when a job ends."""
