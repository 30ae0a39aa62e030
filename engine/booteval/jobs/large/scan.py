"""The third pass: add up every statistic by unit. An accumulator may ask for a fourth."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from booteval.jobs.large.assignment import Assignment, Grouping, assignment_for
from booteval.jobs.large.outliers import Outliers
from booteval.jobs.large.pilot import Pilot
from booteval.jobs.large.sketch import Sketch
from booteval.jobs.large.totals import JobTotals, TotalKey, as_chunk, from_chunk
from booteval.jobs.large.units import conclude
from booteval.jobs.predictions.encoding import Gaps
from booteval.jobs.steps import Chunk, Outcome, Pass, merge
from booteval.limits import MIB, Limits
from booteval.metrics.accumulator import Accumulator, Totals
from booteval.metrics.metric import Statistic
from booteval.metrics.own.averaged import MeanOverGroups
from booteval.metrics.scorer import distinct_statistics
from booteval.metrics.statistics.histograms import OnHistogram
from booteval.resampling.bundles import BUNDLES

_SUMMARY_BYTES, _FEWEST_BUNDLES = 64 * MIB, 512
_COPIES = 8  # of a summary, while chunks are stored, merged and resampled


@dataclass(frozen=True)
class _ScanSetup:
    pilot: Pilot
    totals: JobTotals
    assignment: Assignment
    outliers: Outliers


@dataclass(frozen=True)
class _Known:
    """What an earlier scan has found."""

    merged: Chunk = field(default_factory=dict)
    accumulators: Mapping[TotalKey, Accumulator] = field(default_factory=dict)
    totals: Mapping[TotalKey, Totals] = field(default_factory=dict)


def _reads_twice(statistic: Statistic) -> bool:
    if isinstance(statistic, MeanOverGroups):
        return _reads_twice(statistic.inner.statistic)
    return isinstance(statistic, OnHistogram) and statistic.functional.is_local


def _require_room(limits: Limits, numbers: int) -> None:
    remedy = "Ask for fewer metrics, models, classes or slices."
    limits.require("max_job_memory_bytes", _COPIES * 8 * numbers, "estimated bytes of memory", "", remedy)


class ScanPass(Pass):
    """Stands for the job's progress from `start` to `stop`."""

    def __init__(
        self,
        job: _ScanSetup,
        accumulators: Mapping[TotalKey, Accumulator],
        known: _Known,
        start: float,
        stop: float,
    ) -> None:
        self._job, self._accumulators, self._known, self._stop = job, accumulators, known, stop
        table = job.pilot.table
        numbers = sum(
            job.assignment.units * math.prod(each.shape) + math.prod(each.overall)
            for each in accumulators.values()
        )
        _require_room(table.limits, numbers)
        self._chunks = table.chunks(8 * numbers)
        self.before, self.chunk_sizes = table.progress(self._chunks, start, stop)
        self.total, self.seconds = table.manifest.rows, 2 * table.seconds

    @classmethod
    def first(cls, pilot: Pilot, sketches: Mapping[Grouping, Sketch], start: float) -> "ScanPass":
        """Where there is very much to add up, there are fewer bundles."""
        data, groups = pilot.data, 1 + sum(len(slicing.names) for slicing in pilot.data.slicings)
        least = sum(
            metric.statistic.least_totals(data.samples[0]) for metric in distinct_statistics(data.metrics)
        )
        _require_room(pilot.table.limits, len(data.samples) * groups * least)
        totals = JobTotals(pilot)
        bundles = min(max(_SUMMARY_BYTES // (8 * totals.width), _FEWEST_BUNDLES), BUNDLES)
        job = _ScanSetup(pilot, totals, assignment_for(pilot, sketches, bundles), Outliers(pilot))
        twice = any(_reads_twice(metric.statistic) for metric in data.metrics)
        return cls(job, totals.accumulators, _Known(), start, (1 + start) / 2 if twice else 1)

    def run(self, index: int) -> Chunk:
        return self._job.pilot.table.read(self._chunks[index], self._summary)

    def _summary(self, batches: Iterator[pl.DataFrame]) -> Chunk:
        job, gaps, outliers = self._job, Gaps(), []
        totals = {
            key: accumulator.empty(job.assignment.units) for key, accumulator in self._accumulators.items()
        }
        for batch in filter(None, map(job.pilot.encode, batches)):
            gaps += batch.gaps
            if batch.samples:
                unit, cluster = job.assignment.units_of(batch)
                with np.errstate(all="ignore"):
                    job.totals.add(batch, unit, self._accumulators, totals)
                    outliers += [] if self._known.totals else [job.outliers.of(batch, cluster)]
        lines = "".join(f"{json.dumps(each)}\n" for each in gaps.items())
        return {**dict(as_chunk(totals)), **merge(outliers), "gaps": np.frombuffer(lines.encode(), np.uint8)}

    def following(self, merged: Chunk) -> Pass | Outcome[Any]:
        job, totals = self._job, from_chunk(merged, self._accumulators)
        known = _Known(
            self._known.merged or merged,
            {**self._known.accumulators, **self._accumulators},
            {**self._known.totals, **totals},
        )
        with np.errstate(all="ignore"):
            again = {
                key: better
                for key, accumulator in self._accumulators.items()
                if (better := accumulator.refined(totals[key]))
            }
        if again:
            return ScanPass(job, again, known, self._stop, 1)
        gaps = Gaps()
        for (model, column), rows in map(json.loads, known.merged["gaps"].tobytes().splitlines()):
            gaps[model, column] += rows
        joined = job.outliers.joined(known.merged, job.assignment.units_of(job.pilot.batch)[1])
        return conclude(job.pilot, job.assignment, known.accumulators, known.totals, gaps, *joined)
