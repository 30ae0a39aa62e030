"""`max_change`: the caller's bound on how far two models' losses differ on a row, held against the rows seen."""

from collections.abc import Sequence

import numpy as np

from booteval.digits import stated
from booteval.errors import InputError, RowError, quote
from booteval.jobs.predictions.encoding import Batch
from booteval.metrics.metric import Metric


def check_max_change(batch: Batch, metrics: Sequence[Metric]) -> None:
    """Refuse a bound that no metric would use, or that a row exceeds."""
    table, most = batch.table, batch.table.request.max_change
    if most is None or not batch.samples:
        return
    losses = {metric.key: (metric.computation.loss, metric.arguments) for metric in metrics if metric.is_mean}
    models = list(table.roles.models)
    if len(models) < 2 or not losses:
        detail = "max_change would go unused. It is for models on the same rows, and a plain mean of per-row losses."
        raise InputError("unused_field", f"{detail} Leave it out.", "/max_change")
    for key, (loss, arguments) in losses.items():
        assert loss is not None
        runs = list(zip(table.roles.runs, batch.samples, strict=True))
        by_model = np.array(
            [
                np.mean([loss(sample, arguments) for run, sample in runs if run.model == name], axis=0)
                for name in models
            ]
        )
        changes = np.nan_to_num(np.ptp(by_model, axis=0))
        if changes[place := int(changes.argmax())] > most + 1e-12 * np.abs(by_model[:, place]).max():
            first, second = (quote(models[pick(by_model[:, place])]) for pick in (np.argmin, np.argmax))
            problem = (
                f"{first} and {second} differ by {changes[place]:.6g} in the loss of {key}, which is more than"
                f" max_change, {stated(most)}. Raise it, or leave it out."
            )
            rows = batch.column(table.base.columns[0], "").rows
            row = place if rows is None else int(rows[place])
            error = RowError("max_change_exceeded", f"On row {row + 1}, {problem}", "/max_change")
            error.row = row
            raise error
