"""All that a predictions job knows before it resamples."""

from collections.abc import Sequence

from booteval.arrays import Floats
from booteval.errors import InputError, pointer_step, quote, rows_in_words
from booteval.jobs.metric_choice import choose_metrics
from booteval.jobs.notices import Notices
from booteval.jobs.predictions.arrangement import Arrangement
from booteval.jobs.predictions.design import assume_design_of
from booteval.jobs.predictions.encoding import NO_TRUTH, Batch, Encoding, Gaps
from booteval.jobs.predictions.max_change import check_max_change
from booteval.jobs.predictions.repeats import with_trials
from booteval.jobs.predictions.roles import Roles
from booteval.jobs.predictions.unlabelled import read_labelling
from booteval.jobs.slicing import empty_slices
from booteval.metrics.best_threshold import best_threshold
from booteval.metrics.decisions import decided
from booteval.metrics.metric import Metric
from booteval.metrics.own.averaged import GROUP, averaged
from booteval.metrics.own.corrected import GOLD, corrected
from booteval.metrics.registry import REGISTRY, as_requested, resolve
from booteval.schema.predictions import PredictionsRequest
from booteval.tasks.registry import TASKS
from booteval.tasks.task import Task


class JobData:
    """The table as one encoded batch, with what the job then settles: its metrics, its thresholds and its design."""

    def __init__(self, table: Arrangement, stands_for: Floats | None = None) -> None:
        """Where the table is a pilot sample, `stands_for` says how many rows each of its own does."""
        request, roles = table.request, table.roles
        self.encoding, batch = Encoding.learn(table)
        self.labelling = read_labelling(batch, self.encoding.task, stands_for)
        batch = self.labelling.applied(batch)
        self.task, self.labels, self.positive = (
            TASKS[self.encoding.task],
            self.encoding.labels,
            self.encoding.positive,
        )
        self.samples, self.slicings, self.sampling = batch.samples, batch.slicings, batch.sampling
        self.ids = table.ids(self.sampling.kept)
        self.row_names = [batch.column(name, "/id").stored for name in roles.row_names()]
        self.runs = roles.places
        """Each model's places in `samples`."""
        self.run_column, self.run_names = table.split.run_column, table.split.run_names
        self.thresholds = [None if "y_pred" in run.outputs else run.cut for run in roles.runs]
        """For each run whose labels come from its scores, the score from which a row is positive."""
        self.notices, self.omitted = Notices(), set[str]()
        """The `omitted` models lack predictions for some rows."""
        self._note_reading(batch)
        self.metrics = self._chosen_metrics(batch)
        if request.select and request.tunes_threshold:
            self._tune_thresholds(resolve(request.select.metric))
        self._settle_design(batch)
        if request.average_over:
            are_drawn = self.sampling.draws_whole(self.samples[0][GROUP])
            self.metrics = [averaged(metric, are_drawn) for metric in self.metrics]
            self.sampling = self.sampling.within(self.samples[0][GROUP])
        check_max_change(batch, self.metrics)
        self.empty_slices = empty_slices(request, table.base, self.sampling.kept, self.notices)

    def _note_reading(self, batch: Batch) -> None:
        table = batch.table
        for assumption in self.encoding.assumptions:
            self.notices.add("scores_reread", assumption)
        for code, message in [*batch.notices, *table.notes]:
            self.notices.add(code, message)
        for key, extra in table.unpaired_rows().items():
            if extra:
                self.omitted |= {run.model for run in table.roles.runs if run.table == table.roles.base}
                name = table.tables[key].name
                message = f"{extra:,} rows of {name!r} have no partner in the one that holds the truth."
                self.notices.add("dropped_rows", f"{message} They were left out.")
        if self.labelling.biased:
            self.notices.add("biased_labels", self.labelling.biased)
        self.note_gaps(batch.gaps)

    def note_gaps(self, gaps: Gaps) -> None:
        """Warn of the rows that were left out. A model that lacks some can pass no gate."""
        for (model, column), rows in gaps.items():
            if model:
                self.omitted.add(model)
                message = f"Column {quote(column)} of {quote(model)} lacks {rows_in_words(rows)}."
                self.notices.add("dropped_rows", f"{message} They were left out for all models.")
        if not self.labelling.chosen:
            self.notices.without_truth(gaps[NO_TRUTH])

    def _chosen_metrics(self, batch: Batch) -> list[Metric]:
        request, roles, has_positive = batch.table.request, batch.table.roles, self.positive is not None
        metrics = choose_metrics(request, self.task, self.samples, self.encoding.outputs, has_positive)
        for metric in metrics:
            undefined_rows = metric.computation.undefined_rows
            if undefined_rows and (undefined := undefined_rows(self.samples[0])).any():
                truth = batch.column(roles.shared["y_true"].names()[0], "")
                problem = f"{metric.name} has no value, since {metric.undefined_since}."
                self.notices.add("undefined_metric", truth.error("", int(undefined.argmax()), problem).detail)
        if len(self.labels or ()) == 1:  # the second class has no name
            metrics = [metric for metric in metrics if not metric.label]
        _require_thresholds_used(request, roles, self.task, metrics)
        if not any(judged := [GOLD in run.further for run in roles.runs]):
            return metrics
        if not all(judged):
            raise InputError("invalid_models", "Either every model names gold, or none does.", "/models")
        return corrected(metrics, as_requested(REGISTRY["mean"], request), self.samples)

    def _tune_thresholds(self, metric: Metric) -> None:
        if self.task.name != "binary":
            raise InputError(
                "invalid_selection", f"A {self.task.name} task has no one threshold to select.", "/select"
            )
        for runs in self.runs.values():
            threshold = best_threshold(metric, [self.samples[run] for run in runs])
            for run in runs:
                self.samples[run], self.thresholds[run] = decided(self.samples[run], threshold), threshold

    def _settle_design(self, batch: Batch) -> None:
        """Keep together an item's trials, and the rows that show themselves to depend on each other."""
        table, request, groups = batch.table, batch.table.request, [each.group for each in self.slicings]
        self.sampling, self.samples = with_trials(table, self.sampling, self.samples, self.metrics, groups)
        if table.clustered_by_id and self.sampling.cluster is not None:
            self.sampling = self.sampling.clustered(self.sampling.cluster, "Rows with the same id")
        elif not request.states_design and self.sampling.cluster is None:
            ids = [batch.column(name, "/independent") for name in table.possible_groups()]
            self.sampling = assume_design_of(
                self.sampling, self.task, self.metrics, self.samples, ids, groups, request.method != "auto"
            )


def _require_thresholds_used(
    request: PredictionsRequest, roles: Roles, task: Task, metrics: Sequence[Metric]
) -> None:
    has_labels = "threshold" in task.options and any(metric.reads.output == "y_pred" for metric in metrics)
    deciding = {run.model for run in roles.runs if has_labels and "y_pred" not in run.outputs}
    own = {name for name, model in (request.models or {}).items() if model.threshold is not None}
    unused = [f"/models{pointer_step(name)}" for name in sorted(own - deciding)]
    weighed = any(
        metric.name == "net_benefit" and request.threshold in metric.arguments.values() for metric in metrics
    )
    if request.threshold is not None and not deciding - own and not weighed:
        unused.append("")
    if unused:
        cause = "the labels come from y_pred" if has_labels else "no metric reads labels that it would decide"
        remedy = (
            "Leave y_pred out to decide from y_score, or leave threshold out."
            if has_labels
            else "Leave it out."
        )
        raise InputError(
            "unused_field", f"threshold would go unused, since {cause}. {remedy}", f"{unused[0]}/threshold"
        )
