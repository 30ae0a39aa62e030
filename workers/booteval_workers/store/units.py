"""A pool process's side of the store: commit the unit in hand and claim the next, in one round trip."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from booteval_workers.runtime.release import BUILD
from booteval_workers.store import blobs
from booteval_workers.store.connection import REFUSALS, Store, stored_problem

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


@dataclass(frozen=True)
class Commit:
    """What came of a unit. `kind` names one of the `commits` in units.lua."""

    kind: str
    arguments: Mapping[str, object] = field(default_factory=dict)
    blobs: Mapping[str, bytes] = field(default_factory=dict)


class Claims:
    """The units of one process. A `relief` process takes only those of owners for whom nobody is working."""

    def __init__(self, store: Store, process: str, relief: bool = False) -> None:
        self._relief = relief
        self._store = store
        self._process = process
        self._ticket = 0

    def step(self, queues: Sequence[str], commit: Commit | None = None) -> Unit | None:
        """Commit, and take the next unit from `queues` if there is one."""
        holder = {"process": self._process, "held": self._ticket}
        self._ticket += 1
        arguments = {
            **holder,
            "ticket": self._ticket,
            "queues": queues,
            "release": BUILD,
            "relief": self._relief,
        }
        fields: Mapping[str, bytes] = {}
        if commit:
            arguments |= {"commit": commit.kind, **PROBLEMS, **commit.arguments}
            ahead = {**holder, "place": "files" if commit.kind == "files" else "work"}
            fields = blobs.send_ahead(
                commit.blobs.items(), lambda batch: self._store.run("units.put", ahead, batch)
            )
        claimed = self._store.run("units.step", arguments, fields)
        if not claimed:
            return None
        job, name, version, columns, plan, folded, frontier, request = claimed
        return Unit(
            job.decode(), name.decode(), version, columns, plan, int(folded or 0), int(frontier or 0), request
        )
