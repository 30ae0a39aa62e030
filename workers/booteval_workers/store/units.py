"""A pool process's side of the store: commit the unit in hand and claim the next, in one round trip."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from booteval_workers.store import blobs, jobs
from booteval_workers.store.connection import PREFIX, REFUSALS, Store, stored_problem

PROBLEMS = {
    "over_quota": stored_problem("quota_exceeded", REFUSALS["quota_exceeded"][1], 413),
    "unsettled": stored_problem(
        "workers_disagree",
        "The workers keep planning this job differently. The operator should give them the same libraries.",
        500,
    ),
}
"""What a commit may fail its job with."""


class Unit(NamedTuple):
    """A leased piece of a job: `plan`, a chunk's number, `fold`, `finish` or `files`."""

    job: str
    name: str
    format: bytes
    columns: bytes
    plan: bytes | None
    """What identifies the plan that the stored chunks belong to; None if the job has not been cut."""
    folded: int
    """How many chunks' sums have been added up."""
    frontier: int
    """The first chunk that has not arrived."""
    request: bytes | None
    """The request's body, where it came along with the claim."""
    trace: str
    accepted_by: str
    """The release of the API that stored the job. It is empty for those up to commit 97ca1dd."""


@dataclass(frozen=True)
class Commit:
    """What came of a unit. `kind` names one of the `commits` in units.lua."""

    kind: str
    arguments: Mapping[str, object] = field(default_factory=dict)
    blobs: Mapping[str, bytes] = field(default_factory=dict)


class Claims:
    """The units of one process. A `relief` process takes only those of owners for whom nobody is working.

    One that is `listening` to a queue of its own may be handed a unit there while it is idle.
    """

    def __init__(self, store: Store, process: str, relief: bool = False, listening: bool = False) -> None:
        self._store = store
        self._process = process
        self._about = {"relief": relief, "listening": listening}
        self._steps = 0
        self.ticket = 0
        """The number of the latest claim. A commit counts only with it."""

    def accept(self, handed: Sequence[Any]) -> Unit:
        """The unit in a message. Its lease was made when the job was stored."""
        ticket, *claimed = (value.encode() if isinstance(value, str) else None for value in handed)
        self.ticket = int(ticket or 0)
        return _unit(claimed)

    def step(
        self, queues: Sequence[str], commit: Commit | None = None, woken_by: str | None = None
    ) -> Unit | None:
        """Commit, and take the next unit from `queues`. `woken_by` is the queue whose message woke us."""
        holder = {"process": self._process, "held": self.ticket}
        self.ticket = self._steps = self._steps + 1
        arguments = {
            **holder,
            **self._about,
            "ticket": self.ticket,
            "queues": queues,
            "woken_by": woken_by or False,
        }
        fields: Mapping[str, bytes] = {}
        if commit:
            arguments |= {"commit": commit.kind, **PROBLEMS, **commit.arguments}
            ahead = {**holder, "place": "files" if commit.kind == "files" else "work"}
            fields = blobs.send_ahead(
                commit.blobs.items(), lambda batch: self._store.run("units.put", ahead, batch)
            )
        claimed = self._store.run("units.step", arguments, fields)
        return _unit(claimed) if claimed else None


def _unit(claimed: Sequence[Any]) -> Unit:
    """A unit from the values that `described` in leases.lua gives."""
    job, name, version, columns, plan, folded, frontier, request, *notes = claimed
    chunks = int(folded or 0), int(frontier or 0)
    trace, release = ((note or b"").decode() for note in notes)
    return Unit(job.decode(), name.decode(), version, columns, plan, *chunks, request, trace, release)


class WorkerUnits:
    """The units that the processes of one worker hold, for Celery's remote control."""

    def __init__(self, store: Store, worker_id: str) -> None:
        self._store, self._worker_id = store, worker_id

    def held(self) -> dict[str, tuple[str, str, int]]:
        """The job, unit and ticket of each busy process."""
        claims = self._store.redis.hgetall(f"{PREFIX}held")
        held = {name.decode(): claim.decode().split() for name, claim in claims.items()}
        ours = {name: claim for name, claim in held.items() if name.startswith(f"{self._worker_id}/")}
        return {name: (job, unit, int(ticket)) for name, (job, unit, ticket) in ours.items()}

    def cancel(self, job_id: str) -> bool:
        """End a job, whoever owns it. False if there is none."""
        if owner := self._store.read(f"job:{job_id}", "owner")[0]:
            jobs.cancel(self._store, owner.decode(), job_id)
        return bool(owner)

    def ping(self) -> None:
        """Raise if Redis does not answer."""
        self._store.redis.ping()
