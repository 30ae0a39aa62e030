"""The base of the tasks, such as text and ranking, that work out each row's counts for their metrics as they read."""

import zlib
from collections.abc import Sequence

import numpy as np
import polars as pl

from booteval.arrays import Floats
from booteval.metrics.metric import Metric
from booteval.metrics.registry import each_once, resolve
from booteval.metrics.sample import Sample
from booteval.tasks.reading import Reading
from booteval.tasks.task import Task, majority


def digests(texts: pl.Series) -> Floats:
    """A number for each text, which is the same in every job."""
    return np.fromiter(map(zlib.crc32, texts.cast(pl.Binary).to_list()), np.float64, len(texts))


class Tallied(Task):
    """A sample's truth and output are only checksums here, which show which rows are equal."""

    voted = True

    def metrics(self, reading: Reading) -> list[Metric]:
        """The job's metrics of this task: the stated ones, and the defaults if none is listed."""
        usual = [] if reading.request.metrics else map(resolve, self.defaults)
        return [metric for metric in each_once([*usual, *reading.metrics]) if self.name in metric.reads.tasks]

    def ensemble(self, runs: Sequence[Sample], threshold: float | None) -> Sample:
        """For each row, the output that most runs give; among equals, the first run's."""
        chosen, rows = majority(np.array([run[self.outputs[0]] for run in runs])), np.arange(len(runs[0]))
        return runs[0].with_columns(
            **{name: np.array([run[name] for run in runs])[chosen, rows] for name in runs[0].columns}
        )

    def errors(self, sample: Sample, metric: Metric) -> Floats:
        moves_with = metric.computation.moves_with
        return moves_with(sample, metric.arguments) if moves_with else sample[self.outputs[0]]
