"""Carrying out one unit of a job with the engine's three steps."""

import zlib
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import orjson
import polars as pl

from booteval.errors import InputError, quote_all
from booteval.jobs import kinds
from booteval.jobs.kinds import job_request
from booteval.jobs.steps import SMALL_JOB_SECONDS, SUM, Chunk, Outcome, Pass, Step, merge, progress_of
from booteval.limits import MIB
from booteval.schema.job import Problem
from booteval.schema.kinds import AnyResult, JobRequest
from booteval.tables.addresses import is_url
from booteval.tables.inline import from_python
from booteval.tables.storage import storage_at
from booteval.tables.summary import summarize
from booteval.tables.table import INLINE, Tables
from booteval_workers import parsing
from booteval_workers.runtime import logs
from booteval_workers.runtime.release import BUILD
from booteval_workers.store import blobs, datasets, history
from booteval_workers.store.connection import Store, milliseconds, require_format
from booteval_workers.store.record import pack_result
from booteval_workers.store.units import Commit, Unit

MAX_RESULT_BYTES = 128 * MIB
"""Compressed. A result is one value in Redis, and one answer of the API."""
KEPT_PLANS = 8
KEPT_TABLE_BYTES = 64 * MIB


@dataclass
class _Planned:
    """The step that a job is at, as this process has rebuilt it."""

    plan: Step
    table_bytes: float
    baseline: str | None
    passes: int = 0
    """How many passes over a large table came before this step."""
    digest: int = 0
    """A checksum of the findings of those passes."""
    outcome: Outcome[AnyResult] | None = None

    @property
    def identity(self) -> str:
        """The same in every process whose chunks may be merged with this one's."""
        cut = f"{BUILD}:{zlib.crc32(repr(list(self.plan.chunk_sizes)).encode(), self.digest)}"
        return f"{cut}/{self.passes}" if self.passes else cut

    def commit(self, kind: str, stored: Mapping[str, bytes]) -> Commit:
        """The commit that queues this step's chunks."""
        done, total = progress_of(self.plan)
        cut = {"chunks": len(self.plan.chunk_sizes), "milliseconds": milliseconds(self.plan.seconds)}
        return Commit(kind, {"plan": self.identity, "completed": done, "total": total, **cut}, stored)

    def after(self, step: Step, findings: bytes) -> "_Planned":
        """The step that follows this pass."""
        return _Planned(
            step, KEPT_TABLE_BYTES / 2, self.baseline, self.passes + 1, zlib.crc32(findings, self.digest)
        )


class Runner:
    """Runs units one after another, and keeps the plans of the jobs that it is in the middle of."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._loader = datasets.Loader(store)
        self._plans: OrderedDict[str, _Planned] = OrderedDict()

    def run(self, unit: Unit) -> Commit:
        """What to commit for a unit. An error fails its job: the same input would only raise it again."""
        try:
            return self._run(unit)
        except InputError as error:
            cause = error
        except MemoryError:
            cause = InputError(
                "memory_limit", "The job ran out of memory. Use fewer rows, models or resamples."
            )
        except (Exception, pl.exceptions.PanicException):
            logs.failure("unit failed", job_id=unit.job, unit=unit.name)
            detail = (
                "booteval failed on this job. The operator finds the cause in the log, under the job's id."
            )
            cause = InputError("internal_error", detail, status=500)
        self._plans.pop(unit.job, None)
        return Commit("failed", {"problem": Problem.of(cause).model_dump_json(), "code": cause.code})

    def warm_up(self, request: dict[str, Any]) -> None:
        """Go through a small job, and store nothing."""
        self.forget_plans()
        for name in ("plan", "files"):
            self._run(
                Unit("", name, b"1", orjson.dumps({INLINE: []}), None, 0, 0, orjson.dumps(request), "", BUILD)
            )

    def forget_plans(self) -> None:
        """Free the memory of the kept plans."""
        self._plans.clear()

    def _run(self, unit: Unit) -> Commit:
        if unit.name == "fold":
            sums = blobs.pack_chunk(self._sums(unit))
            return Commit("folded", {"through": unit.frontier}, {f"fold{unit.frontier}": sums})
        planned = self._planned(unit)
        plan, not_cut = planned.plan, unit.plan is None and not isinstance(planned.plan, Pass)
        whole = not_cut and len(plan.chunk_sizes) == 1 and plan.seconds <= SMALL_JOB_SECONDS
        if not whole and unit.plan != planned.identity.encode():
            return planned.commit("planned", {})
        if unit.name.isdigit():
            return _chunk(plan, int(unit.name))
        if planned.outcome is None:
            merged = merge([plan.run(0)]) if whole else self._parts(unit) | self._sums(unit)
            step = plan.following(merged) if isinstance(plan, Pass) else plan.finish(merged)
            if not isinstance(step, Outcome):
                findings = blobs.pack_chunk(merged)
                self._plans[unit.job] = following = planned.after(step, findings)
                return following.commit("passed", {f"pass{planned.passes}": findings})
            planned.outcome = step
        if unit.name == "files":
            del self._plans[unit.job]
            return _files(planned.outcome)
        return _result(planned.outcome.result, progress_of(plan)[1], planned.baseline, self._store)

    def _planned(self, unit: Unit) -> _Planned:
        """The unit's step or, if this process would not come to that very one, the job's first."""
        wanted = (unit.plan or b"").decode()
        if known := self._plans.pop(unit.job, None):
            known = self._caught_up(known, unit)
        if not known or (known.passes and known.identity != wanted):
            kept = self._plans.values()
            while len(kept) >= KEPT_PLANS or sum(planned.table_bytes for planned in kept) > KEPT_TABLE_BYTES:
                self._plans.popitem(last=False)
            known = self._caught_up(first := self._plan(unit), unit)
            known = known if known.identity == wanted else first
        self._plans[unit.job] = known
        return known

    def _caught_up(self, planned: _Planned, unit: Unit) -> _Planned:
        """Follow the passes that the job has made, from what each has stored."""
        release, _, rest = (unit.plan or b"").decode().rpartition(":")
        passes = int(rest.partition("/")[2] or 0) if release == BUILD else 0
        while planned.passes < passes and isinstance(planned.plan, Pass):
            findings = next(blobs.read(self._store, f"work:{unit.job}", [f"pass{planned.passes}"]))
            if isinstance(step := planned.plan.following(blobs.unpack_chunk(findings)), Outcome):
                break
            planned = planned.after(step, findings)
        return planned

    def _plan(self, unit: Unit) -> _Planned:
        settings = self._store.settings
        body = unit.request or next(blobs.read(self._store, f"work:{unit.job}", ["request"]))
        require_format(unit.format)
        request = job_request(parsing.decode(body, settings))
        tables = {} if request.data is None else {INLINE: from_python(request.data, settings)}
        columns: dict[str, list[str]] = orjson.loads(unit.columns)
        places = {key: storage_at(key, allowed=prefixes) for key, prefixes in columns.items() if is_url(key)}
        if unit.accepted_by != BUILD and not places:
            columns = self._check_again(unit, request, tables, columns)
        for key in columns.keys() - places.keys() - {INLINE}:
            tables[key] = self._loader.table(key, columns[key], kinds.label_columns(request, len(columns)))
        tables = {key: tables[key] for key in columns if key not in places}
        request.data = None
        size = sum(table.frame.estimated_size() for table in tables.values())
        if places:
            from booteval.jobs.large.listing import ListingPass  # which loads PyArrow

            return _Planned(ListingPass(request, places, tables, settings), size, request.baseline)
        return _Planned(kinds.plan(request, tables, settings), size, request.baseline)

    def _check_again(
        self, unit: Unit, request: JobRequest, inline: Tables, listed: Mapping[str, list[str] | None]
    ) -> dict[str, list[str]]:
        """The columns that this release reads for a job which the API of another release has checked."""
        summaries = {
            key: summarize(inline[key]) if key == INLINE else datasets.summary(self._store, key)
            for key in listed
        }
        columns = kinds.check(request, summaries, self._store.settings)
        ignored = {name for key, names in listed.items() for name in names or () if name not in columns[key]}
        if ignored and unit.accepted_by:
            detail = f"This worker's release would ignore {quote_all(sorted(ignored))}. Send the job again."
            raise InputError("workers_disagree", detail, status=500)
        return columns

    def _parts(self, unit: Unit) -> Chunk:
        return self._merged(unit, [f"part{index}" for index in range(unit.frontier)])

    def _sums(self, unit: Unit) -> Chunk:
        earlier = [f"fold{unit.folded}"] if unit.folded else []
        return self._merged(unit, earlier + [f"sum{index}" for index in range(unit.folded, unit.frontier)])

    def _merged(self, unit: Unit, names: list[str]) -> Chunk:
        return merge(map(blobs.unpack_chunk, blobs.read(self._store, f"work:{unit.job}", names)))


def _chunk(plan: Step, index: int) -> Commit:
    """A chunk's sums are stored apart from the rest, so that folding never rewrites what is only joined."""
    chunk = plan.run(index)
    sums = blobs.pack_chunk({key: array for key, array in chunk.items() if key.startswith(SUM)})
    rest = blobs.pack_chunk({key: array for key, array in chunk.items() if not key.startswith(SUM)})
    arguments = {"size": plan.chunk_sizes[index], "sum_bytes": len(sums), "part_bytes": len(rest)}
    return Commit("chunk", arguments, {f"sum{index}": sums, f"part{index}": rest})


def _result(result: AnyResult, resamples: int, baseline: str | None, store: Store) -> Commit:
    packed = pack_result(result.model_dump_json().encode())
    if len(packed) > MAX_RESULT_BYTES:
        raise InputError(
            "result_too_large", "The result is too large to store. Use fewer models, slices or metrics."
        )
    summary = history.summary_of(result, store.settings, baseline)
    return Commit(
        "result", {"total": resamples, "bytes": len(packed), "summary": summary}, {"result": packed}
    )


def _files(outcome: Outcome[AnyResult]) -> Commit:
    frames = {"replicates": outcome.replicates, "rows": outcome.rows}
    packed = {name: blobs.pack_download(build()) for name, build in frames.items() if build}
    return Commit("files", {"bytes": sum(map(len, packed.values()))}, packed)
