"""The registry of tasks, and which of them a job has."""

from collections.abc import Sequence

from booteval.discovery import declared_in
from booteval.errors import InputError, quote, quote_all, suggest
from booteval.metrics.metric import Metric
from booteval.schema.request import TaskFields
from booteval.tasks.reading import Reading
from booteval.tasks.task import Task

TASKS: dict[str, Task] = {
    task.name: task for task in sorted(declared_in("booteval.tasks", "TASKS"), key=lambda task: task.order)
}


def possible_tasks(request: TaskFields, metrics: Sequence[Metric], fitted: bool = False) -> list[Task]:
    """The task that the request names, or else those that suit its metrics. Models are `fitted` out of bag."""
    if request.task:
        if request.task not in TASKS:
            detail = f"There is no task {quote(request.task)}.{suggest(request.task, TASKS)}"
            raise InputError("invalid_request", f"{detail} The tasks are {quote_all(TASKS)}.", "/task")
        return [TASKS[request.task]]
    if request.metrics and all(metric.reads.any_task for metric in metrics) and not fitted:
        return [TASKS[metrics[0].reads.tasks[0]]]
    tasks = [
        task
        for task in TASKS.values()
        if task.outputs
        and all(metric.suits(task.name) or metric.reads.tasks == (task.by_class,) for metric in metrics)
    ]
    if not tasks:
        detail = f"No task has all of the metrics {quote_all(metric.name for metric in metrics)}. Send a job for each."
        raise InputError("metric_unsuited", detail, "/metrics")
    return tasks


def recognise(tasks: Sequence[Task], reading: Reading) -> Task:
    """The only possible task, or the first that recognises the columns."""
    chosen = tasks[0] if len(tasks) == 1 else next((task for task in tasks if task.recognises(reading)), None)
    if chosen is None:
        detail = (
            f"The columns do not show the task. Set task to one of {quote_all(task.name for task in tasks)}."
        )
        raise InputError("task_required", detail, "/task")
    unused = [option for task in TASKS.values() for option in task.options if option not in chosen.options]
    for option in unused:
        stated = getattr(reading.request, option, None)
        if stated is not None and stated is not False:
            detail = f"A {chosen.name} task has no use for {option}. Leave it out, or set task."
            raise InputError("unused_field", detail, f"/{option}")
    return chosen
