"""All that depends on how Celery works inside: its messages, its consumer, and its remote control and events.

booteval imitates parts of these, so `pyproject.toml` caps Celery and Kombu at the releases that were tested.
"""
