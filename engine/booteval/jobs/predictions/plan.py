"""The three steps of a predictions job."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from booteval.arrays import Counts, Floats
from booteval.intervals.methods import methods_for, require_method
from booteval.jobs.curves import curve_metrics
from booteval.jobs.predictions.arrangement import Arrangement
from booteval.jobs.predictions.chosen import Chosen
from booteval.jobs.predictions.conventions import with_conventions
from booteval.jobs.predictions.curves import CURVE_RESAMPLES, with_band
from booteval.jobs.predictions.data import JobData
from booteval.jobs.predictions.earlier_looks import looks_at
from booteval.jobs.predictions.explain.findings import Explainer
from booteval.jobs.predictions.inference import Inferences
from booteval.jobs.predictions.result import build_outcome
from booteval.jobs.predictions.scoring import Scoring, Units, units_of
from booteval.jobs.predictions.selector import SELECTION_RESAMPLES, Selector
from booteval.jobs.predictions.studentizing import Studentizer
from booteval.jobs.provenance import described, provenance
from booteval.jobs.resampling_plan import USUAL_PROCESSOR, ResamplingPlan, sharpen_jackknife, usual_resamples
from booteval.jobs.steps import Chunk, Outcome, merge, require_affordable
from booteval.kernels.lanes import WIDTH
from booteval.limits import Limits
from booteval.metrics.curves import MOST_POINTS
from booteval.metrics.metric import Metric
from booteval.schema.predictions import PredictionsRequest, PredictionsResult
from booteval.schema.result import Provenance
from booteval.tables.table import Table, Tables

_BATCH_BYTES = 1 << 19  # about half of an L2 cache
_BATCH_SECONDS = 0.005
_ENTRY_BYTES = 6000  # an estimate or a comparison, as objects and as JSON (benchmarks/memory.py)
_NO_ROWS = pl.DataFrame()
_ROW_BYTES = 100


def _has_rare_class(data: JobData) -> bool:
    """Whether one resample in a hundred lacks a class, so that the jackknife may have to stand in for it."""
    sample = data.samples[0]
    sizes = sample.class_sizes() if sample.n_classes > 2 else np.empty(0)
    return bool(np.exp(-1.0 * sizes[sizes > 0]).sum() > 0.01)


class UnitsPlan(ResamplingPlan):
    """Resamples a predictions job's units, whether they come from rows in memory or from a large table's totals."""

    def __init__(
        self,
        request: PredictionsRequest,
        data: JobData,
        curves: Sequence[Metric],
        units: Units,
        tables: Tables,
        limits: Limits,
    ) -> None:
        self._request, self.data, self._units = request, data, units
        self._scoring = Scoring(units, data.metrics)
        self._selector = (
            Selector(request, data, units, self._scoring) if request.selects_in_resamples else None
        )
        self._curves = [Scoring(units, [curve], sliced=False) for curve in curves]
        alone = request.model_copy(update={"select": None, "method": "auto", "paired_runs": False})
        self.others: Sequence[UnitsPlan] = [
            UnitsPlan(alone, data, curves if other is not units.others[-1] else [], other, tables, limits)
            for other in units.others
        ]
        studentize = (
            request.method == "studentized"
            and not (data.sampling.block or request.is_crossed)
            and len(units.runs) == len(units.samples)
        )
        self._studentizer = Studentizer(units, data.metrics) if studentize else None
        self._n_resamples = request.n_resamples or usual_resamples(data.sampling.rows)
        if not units.scheme.independent_rows or _has_rare_class(data):
            sharpen_jackknife(units.scheme, self._n_resamples)
        self._sources = {
            key: Table(_NO_ROWS, table.digest, versions=table.versions) for key, table in tables.items()
        }

        parts: list[Scoring | Studentizer] = [self._scoring, *filter(None, [self._studentizer])]
        per_resample = units.scheme.seconds + sum(part.seconds for part in parts)
        per_curve_resample = sum(curve.seconds + 1e-5 * len(units.samples) for curve in self._curves)
        inferences = len(units.runs) * len(data.metrics) * len(units.subsets)
        at_best = per_resample * (self._n_resamples + 3 * WIDTH) + per_curve_resample * CURVE_RESAMPLES
        at_best += (
            self._selector.seconds * min(self._n_resamples, SELECTION_RESAMPLES) if self._selector else 0
        )
        seconds = USUAL_PROCESSOR * at_best
        stored = (
            inferences * (len(parts) * self._n_resamples + len(units.scheme.jackknife_weights))
            + request.paired_runs
            * len(units.samples)
            * len(data.metrics)
            * len(units.subsets)
            * self._n_resamples
            + len(units.runs) * len(curves) * MOST_POINTS * CURVE_RESAMPLES
        )
        memory = (
            32 * stored + units.scheme.bytes * WIDTH + sum(part.bytes for part in (*parts, *self._curves))
        )
        models = len(units.runs)
        pairs = models * (models - 1) // 2 if request.compare == "all_pairs" else models - 1
        per_model = len(data.metrics) * (1 + sum(len(slicing.names) for slicing in data.slicings))
        memory += (models + pairs) * per_model * _ENTRY_BYTES
        memory += pairs * per_model * 16 * self._n_resamples  # each comparison's resampled differences
        memory += 1.5 * sum(column.nbytes for sample in data.samples for column in sample.columns.values())
        memory += (self._selector.bytes if self._selector else 0) + sum(other.memory for other in self.others)
        self.memory: float = memory
        remedy = "Ask for fewer resamples, metrics, models or slices."
        require_affordable(
            limits, seconds + sum(other.seconds for other in self.others) + inferences * 1e-3, memory, remedy
        )

        # Small problems take many resamples at once. An odd number of cache lines keeps rows in different sets.
        fitting = min(
            _BATCH_BYTES / (units.scheme.bytes + 8 * self._scoring.slots), _BATCH_SECONDS / per_resample
        )
        lines = int(fitting / WIDTH)
        width = WIDTH * (lines | (3 if lines and units.scheme.bundled else 1))
        super().__init__(request.seed, units.scheme, self._n_resamples, width, seconds)

    @cached_property
    def _provenance(self) -> Provenance:
        """Made last, since the tables are hashed while the job runs."""
        assumed, signatures = self.data.sampling.assumed, self.data.encoding.signatures
        found = provenance(
            self._request, self._sources, self._units.scheme, self._n_resamples, assumed=assumed
        )
        schemes = [units.scheme for units in (self._units, *self._units.others[:-1])]
        return found.model_copy(update={"signatures": signatures} | described(schemes))

    def score(self, counts: Counts) -> Floats:
        return self._scoring(counts)

    def further(
        self, counts: Counts, values: Floats, before: int, rng: np.random.Generator
    ) -> dict[str, Floats]:
        arrays = {"errors": self._studentizer(counts, rng)} if self._studentizer else {}
        if self._selector and (left := SELECTION_RESAMPLES - before) > 0:
            arrays |= self._selector(counts[:, :left], values[..., :left])
        if (left := CURVE_RESAMPLES - before) > 0:
            arrays |= {f"curve {i}": curve(counts[:, :left])[:, 0] for i, curve in enumerate(self._curves)}
        if self._request.paired_runs:
            arrays["runs"] = np.array(
                [self._scoring.of_run(run, counts) for run in range(len(self._units.samples))]
            )
        return arrays

    def finish(self, merged: Chunk) -> Outcome[PredictionsResult]:
        """Intervals, comparisons, verdicts and warnings from all resamples."""
        return self.inferred(merged)[1]

    def drawn_and_inferred(self, merged: Chunk) -> tuple[dict[str, Floats], Inferences]:
        """All that the resamples gave, and the inferences from it."""
        drawn = self.drawn(merged)
        if self._studentizer:
            observed = self._studentizer.on_the_data(drawn["values"])
            drawn["errors"] = np.concatenate([observed[..., None], drawn["errors"]], axis=-1)
        of_others = [self.drawn(merged, place) for place in range(len(self.others))]
        inferences = self._inferences(drawn, list(map(UnitsPlan._inferences, self.others, of_others)))
        for i, curve in enumerate(self._curves):
            drawn[f"curve {i}"] = curve.summed([each[f"curve {i}"] for each in (drawn, *of_others[:-1])])
        return drawn, inferences

    def inferred(self, merged: Chunk) -> tuple[Inferences, Outcome[PredictionsResult]]:
        """As `finish`, with the inferences behind the result."""
        drawn, inferences = self.drawn_and_inferred(merged)
        chosen = Chosen(inferences, self._selector, drawn) if self._selector else None
        alpha = 1 - self._request.confidence_level
        curves = [
            with_band(curve, self.data, model, drawn[f"curve {i}"][index], alpha)
            for index, model in enumerate(self.data.runs)
            for i, curve in enumerate(self._curves)
        ]
        return inferences, build_outcome(inferences, curves, self._provenance, chosen)

    def _inferences(self, drawn: dict[str, Floats], others: Sequence[Inferences] = ()) -> Inferences:
        tuned = self._selector.tuned if self._selector else []
        return Inferences(self._request, self.data, self._units, self._scoring, drawn, tuned, others)


class PredictionsPlan(UnitsPlan):
    """Of tables in memory."""

    def __init__(self, request: PredictionsRequest, tables: Tables, limits: Limits) -> None:
        request, tables = with_conventions(request, tables, limits)
        data = JobData(table := Arrangement(request, tables, limits))
        in_order = request.planned_rows and table.items is None and not data.labelling.chosen
        self._in_order = table if in_order else None
        require_method(request.method, methods_for(data.metrics))
        curves = curve_metrics(request.curves, data.task.name, data.samples[0])
        if request.selects_in_resamples and data.sampling.count is not None:
            written_out = _ROW_BYTES * len(data.samples) * data.samples[0].n
            remedy = "select writes out each counted row."
            limits.require("max_job_memory_bytes", written_out, "estimated bytes of memory", "/count", remedy)
        super().__init__(
            request, data, curves, units_of(request, data, [*data.metrics, *curves]), tables, limits
        )
        self._explainer, self._limits = Explainer(table, data) if request.explain else None, limits
        if self._explainer:
            seconds, memory = self.seconds + self._explainer.seconds, self.memory + self._explainer.bytes
            require_affordable(limits, seconds, memory, "List fewer columns in explain.", "/explain")

    def finish(self, merged: Chunk) -> Outcome[PredictionsResult]:
        """With the findings and, once a planned run is over, the way that it took."""
        outcome, table, kept = super().finish(merged), self._in_order, self.data.sampling.kept
        if self._explainer:
            outcome.result.findings, outcome.result.searches = self._explainer(self._infer)
        if table is None or outcome.result.go_on:
            return outcome
        request = self._request.model_copy(update={"n_resamples": max(self._n_resamples // 10, 100)})

        def judge(first: Arrangement) -> PredictionsResult:
            data = JobData(first)
            plan = UnitsPlan(
                request, data, [], units_of(request, data, data.metrics), self._sources, table.limits
            )
            return plan.finish(merge(map(plan.run, range(len(plan.chunk_sizes))))).result

        rows = np.arange(table.base.height) if kept is None else kept
        outcome.result.looks = list(looks_at(table, rows, outcome.result, judge))
        return outcome

    def _infer(self, request: PredictionsRequest, data: JobData) -> Inferences:
        """Of the same rows, with other slices."""
        plan = UnitsPlan(request, data, [], units_of(request, data, data.metrics), {}, self._limits)
        return plan.drawn_and_inferred(merge(map(plan.run, range(len(plan.chunk_sizes)))))[1]
