import asyncio

from starlette.responses import Response

from booteval_service import sending
from booteval_workers.runtime.settings import Settings

BODY = bytes(range(256)) * 5_000


def sent_until(stall_after):
    messages = []

    async def send(message):
        if len(messages) == stall_after:
            await asyncio.Event().wait()
        messages.append(message)

    asyncio.run(sending.Sender(Response(BODY), Settings())({"type": "http", "owner": "ann"}, None, send))
    return messages


def test_the_slices_add_up_to_the_body():
    _, *slices = sent_until(None)
    assert b"".join(message["body"] for message in slices) == BODY
    assert [bool(message.get("more_body")) for message in slices] == [True] * 5 + [False]


def test_a_reader_who_stalls_is_given_up(monkeypatch):
    monkeypatch.setattr(sending, "STALL_SECONDS", 0.05)
    assert len(sent_until(3)) == 3
