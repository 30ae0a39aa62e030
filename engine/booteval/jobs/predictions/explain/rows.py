"""The rows behind a difference: each row's loss under each model, and how many were fixed and broken."""

import numpy as np
import polars as pl

from booteval.arrays import Array, Bools
from booteval.comparison.corrections import baseline_of
from booteval.jobs.predictions.data import JobData
from booteval.jobs.predictions.explain.row_values import explained_metrics, row_losses
from booteval.jobs.predictions.runs import disagreement_table
from booteval.metrics.metric import Metric
from booteval.metrics.sample import Sample
from booteval.schema.explanation import Confusion, RowChanges
from booteval.schema.predictions import PredictionsRequest

_LISTED_CONFUSIONS = 5


def rows_table(request: PredictionsRequest, data: JobData) -> pl.DataFrame:
    """Each row's losses on the first explained metric, the most harmed first.

    A share is of the net difference from the baseline or, with one model, of its whole loss. With training runs, the
    columns join the table of their disagreement. That keeps its order if there is nothing to compare or explain.
    """
    models, metric = list(data.runs), explained_metrics(request, data.metrics)[0]
    baseline = baseline_of(request, models) if models[1:] else None
    losses = {model: row_losses(data, model, metric) for model in models}
    mass, kept = data.samples[0].mass, data.sampling.kept
    harms = {
        model: (loss - (losses[baseline] if baseline else 0)) * (1 if mass is None else mass)
        for model, loss in losses.items()
        if model != baseline
    }
    columns: dict[str, Array | pl.Series] = {"row": np.arange(data.sampling.rows) if kept is None else kept}
    columns |= {f"loss_{model}" if baseline else "loss": loss for model, loss in losses.items()}
    shares = {model: f"share_{model}" if len(harms) > 1 else "share" for model in harms}
    for model, harm in harms.items():
        columns[shares[model]] = pl.Series(harm / (harm.sum() or np.nan) + 0.0, nan_to_null=True)
    frame = pl.DataFrame(columns)
    by_run = disagreement_table(data) if len(data.samples) > len(models) else None
    for place, ids in enumerate(data.row_names, 1):
        is_taken = ids.name in frame.columns or (by_run is not None and ids.name in by_run.columns)
        frame.insert_column(place, ids.alias(f"id_{ids.name}" if is_taken else ids.name))
    if baseline or request.explain:
        frame = frame.sort(
            pl.Series(np.max(list(harms.values()), axis=0)), descending=True, maintain_order=True
        )
    if by_run is None:
        return frame
    frame = by_run.join(frame, "row", maintain_order="right_left")
    for model, name in shares.items():  # a row has a line for each model with runs, and its share counts once
        is_holder = frame["model"] == (model if data.runs[model][1:] else by_run["model"][0])
        frame = frame.with_columns(frame[name].set(~is_holder, None))
    return frame


def row_changes(request: PredictionsRequest, data: JobData) -> list[RowChanges]:
    """For each model against the baseline, where each has one run, and a row is either right or wrong."""
    if not 1 < len(data.runs) == len(data.samples) or data.samples[0].is_pilot:
        return []
    samples, baseline = dict(zip(data.runs, data.samples, strict=True)), baseline_of(request, list(data.runs))
    metric = explained_metrics(request, data.metrics)[0]
    right = {model: _is_right(sample, data.metrics, metric) for model, sample in samples.items()}
    changes, theirs = [], right.pop(baseline)
    for model, ours in right.items():
        if ours is None or theirs is None:
            continue
        count = samples[model].count
        fixed, broken = (
            int(np.count_nonzero(rows)) if count is None else round(count[rows].sum())
            for rows in (ours > theirs, ours < theirs)
        )
        confusions = _grown(samples[model], samples[baseline], data)
        changes.append(
            RowChanges(model=model, baseline=baseline, fixed=fixed, broken=broken, confusions=confusions)
        )
    return changes


def _is_right(sample: Sample, metrics: list[Metric], metric: Metric) -> Bools | None:
    """By the predicted labels if any of the `metrics` reads them, or else by a score of 0 or 1 on this `metric`."""
    outputs = {each.reads.output for each in metrics}
    has_labels = sample.n_classes and not sample.ragged and "y_pred" in outputs
    if has_labels and sample.truth.shape == sample.prediction.shape:
        agree: Bools = sample.truth == sample.prediction
        return np.asarray(agree.all(axis=1)) if agree.ndim == 2 else agree
    if metric.computation.loss and metric.scale.direction != "neither" and metric.reads.output == "value":
        scores = metric.computation.loss(sample, metric.arguments)
        if ((scores == 0) | (scores == 1)).all():
            return np.asarray(scores == (metric.scale.direction == "higher"))
    return None


def _grown(ours: Sample, theirs: Sample, data: JobData) -> list[Confusion]:
    if not data.labels or len(data.labels) < 2 or ours.truth.ndim != 1 or not len(ours.prediction):
        return []
    rows, classes = np.flatnonzero(ours.prediction != theirs.prediction), len(data.labels)
    count = np.ones(len(rows)) if ours.count is None else ours.count[rows]
    first = ours.truth[rows].astype(np.int64) * classes
    cells, cell = np.unique([first + each.prediction[rows] for each in (ours, theirs)], return_inverse=True)
    growth = np.bincount(cell.ravel(), np.concatenate([count, -count]), len(cells))
    truth, predicted = np.divmod(cells, classes)
    growth[truth == predicted] = 0
    return [
        Confusion(truth=data.labels[truth[i]], predicted=data.labels[predicted[i]], more=round(growth[i]))
        for i in np.argsort(-growth, kind="stable")[:_LISTED_CONFUSIONS]
        if growth[i] > 0
    ]
