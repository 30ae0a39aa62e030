"""The API's subprocesses give each caller the answer to that caller's request."""

import asyncio
from contextlib import suppress

from booteval.errors import InputError
from booteval_service.offload.subprocesses import Subprocesses
from booteval_workers.runtime.settings import Settings
from harness import redis_server


def test_neither_a_late_start_nor_a_late_answer_reaches_the_next_caller(tmp_path, monkeypatch):
    """The limit is far shorter than a start, which imports the engine."""
    (tmp_path / "answers.py").write_text(
        "import time\ndef name_of(_, owner, s=0): return time.sleep(s) or owner"
    )
    monkeypatch.syspath_prepend(tmp_path)
    from answers import name_of

    async def ask(pool):
        await pool.start()
        await asyncio.sleep(0.5)
        answers = {}
        for owner, seconds in (("ann", 0), ("bob", 0), ("late", 0.6), ("cy", 0), ("di", 0)):
            with suppress(InputError):
                answers[owner] = await pool.run(name_of, owner, seconds)
        return answers

    with redis_server(tmp_path) as storage:
        pool = Subprocesses(Settings(redis_url=storage.url, max_file_seconds=0.4))
        try:
            assert asyncio.run(ask(pool)) == {name: name for name in ("ann", "bob", "cy", "di")}
        finally:
            pool.stop()
