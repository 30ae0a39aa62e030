"""The fields of a job that its owner sees, as Redis holds them."""

import zlib
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson

PACKED_FORMAT = 2


def pack_result(text: bytes) -> bytes:
    """A result's JSON as a record of `PACKED_FORMAT` holds it."""
    packer = zlib.compressobj(strategy=zlib.Z_FILTERED)  # short matches among digits cost more than they save
    return packer.compress(text) + packer.flush()


def moment(stored: bytes) -> datetime:
    """A time as the scripts store it."""
    return datetime.fromtimestamp(int(stored) / 1000, UTC)


class Record(NamedTuple):
    """The stored fields. Those that hold JSON go out as they are, never parsed."""

    format: bytes
    owner: bytes
    kind: bytes
    status: bytes
    completed: bytes
    total: bytes
    created: bytes
    started: bytes | None
    finished: bytes | None
    expires: bytes | None
    open: bytes | None
    metadata: bytes
    webhook: bytes | None
    error: bytes | None
    verdict: bytes | None
    result: bytes | None = None

    def result_json(self) -> bytes:
        """The result, or nothing."""
        packed = self.result and int(self.format) >= PACKED_FORMAT
        return zlib.decompress(self.result or b"") if packed else self.result or b""

    def view(self, job_id: str) -> dict[str, Any]:
        """The fields of `schema.job.Job`, for `jobs.dump`."""
        return {
            "id": job_id,
            "kind": self.kind.decode(),
            "status": self.status.decode(),
            "done": self.finished is not None,
            "progress": {"completed": int(self.completed), "total": int(self.total)},
            "created_at": moment(self.created),
            "started_at": self.started and moment(self.started),
            "finished_at": self.finished and moment(self.finished),
            "expires_at": self.expires and moment(self.expires),
            "metadata": orjson.Fragment(self.metadata),
            "webhook": self.webhook and orjson.Fragment(self.webhook),
            "result": self.result and orjson.Fragment(self.result_json()),
            "error": self.error and orjson.Fragment(self.error),
        }


FIELDS = tuple("call:webhook" if name == "webhook" else name for name in Record._fields)
