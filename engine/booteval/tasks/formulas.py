"""Nothing but formulas, which name their own columns."""

from booteval.arrays import Floats
from booteval.metrics.metric import Metric
from booteval.metrics.own.formulas import TASK
from booteval.metrics.sample import Sample
from booteval.tasks.reading import Reading
from booteval.tasks.task import Task


class Formulas(Task):
    """No column has a role."""

    name = TASK
    defaults = shared = outputs = ()
    order = 1000

    def read(self, reading: Reading) -> list[Sample]:
        return [Sample({}) for _ in reading.runs]

    def errors(self, sample: Sample, metric: Metric) -> Floats:
        return next(iter(sample.columns.values()))


TASKS = [Formulas()]
