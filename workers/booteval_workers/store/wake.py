"""The Celery message that wakes a pool process.

The scripts push it themselves, so a job and its message are stored in one step or not at all. It names
no job: the process asks the store whose turn it is.
"""

import base64
import json

TASK = "booteval.work"
SHORT = "short"
LONG = "long"
QUEUES = (SHORT, LONG)

# Celery's message protocol 2, in the envelope of Kombu's Redis transport.
MESSAGE = json.dumps(
    {
        "body": base64.b64encode(b"[[], {}, {}]").decode(),
        "content-type": "application/json",
        "content-encoding": "utf-8",
        "headers": {"lang": "py", "task": TASK, "id": "wake"},
        "properties": {"body_encoding": "base64", "delivery_tag": "wake", "delivery_info": {}},
    }
)
