"""Which column plays which role, from the request and the tables' column names alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from booteval.comparison.gate import check_gate
from booteval.errors import InputError, pointer_step, quote, quote_all
from booteval.intervals.methods import require_known
from booteval.limits import Limits
from booteval.metrics.registry import stated_metrics
from booteval.resampling.sampling import design_columns
from booteval.schema.datasets import TableSummary
from booteval.schema.predictions import Columns, ModelColumns, PredictionsRequest, Run
from booteval.tables.columns import find, look_up
from booteval.tables.table import INLINE

_OUTPUTS = ("y_pred", "y_score", "value")


@dataclass(frozen=True)
class Role:
    """The column that a request field stands for, or its column per label."""

    table: str
    columns: Columns
    pointer: str
    positional: bool = False
    """Whether the keys only number the columns of an array."""

    def names(self) -> list[str]:
        return [self.columns] if isinstance(self.columns, str) else list(self.columns.values())


@dataclass(frozen=True)
class RunRoles:
    """The outputs of one trained model that the job reads, by field name."""

    model: str
    table: str
    outputs: dict[str, Role]
    threshold: float | None

    @property
    def cut(self) -> float:
        """The score from which a row is positive."""
        return 0.5 if self.threshold is None else self.threshold


class Roles:
    """The columns that a predictions job reads. The base table holds the truth, the design and the slices."""

    def __init__(self, request: PredictionsRequest, names: Mapping[str, Sequence[str]]) -> None:
        self._request, self._names = request, names
        models: Mapping[str, ModelColumns] = request.models or {"model": request}
        self.base = request.dataset or (
            INLINE if INLINE in names else next(iter(models.values())).dataset or ""
        )
        if self.base not in names:
            raise InputError("no_data", "Send the rows as data, or the id of an upload as dataset.", "/data")
        self.models = list(models)
        self._needs = {metric.needs for metric in stated_metrics(request)}
        self._consulted: list[Role] = []
        """Columns that decide the roles, and so must be loaded even if no metric reads them."""
        self.runs = []
        for name, model in models.items():
            at = f"/models{pointer_step(name)}" if request.models else ""
            threshold = request.threshold if model.threshold is None else model.threshold
            for index, run in enumerate(model.runs or [model]):
                pointer = f"{at}/runs/{index}" if model.runs else at
                outputs = self._outputs(run, model.dataset or self.base, pointer, threshold)
                self.runs.append(RunRoles(name, model.dataset or self.base, outputs, threshold))
        self.of_scores = all("value" in run.outputs for run in self.runs)
        self.truth = None if self.of_scores else self._role(self.base, "y_true", request.y_true, "")
        if self.truth is None and not self.of_scores:
            find(names[self.base], "y_true", "/y_true")
        self.slices = list(dict.fromkeys(find(names[self.base], name, "/slices") for name in request.slices))
        self.paired = sorted({role.table for role in self.all()} - {self.base})
        if self.paired and request.id is None:
            raise InputError(
                "id_required", "Set id to the column that pairs the rows of the datasets.", "/id"
            )

    def all(self) -> Iterator[Role]:
        """The truth and every model's outputs."""
        yield from [self.truth] if self.truth else []
        for run in self.runs:
            yield from run.outputs.values()

    def repeated_truth(self) -> Iterator[tuple[str, str, str]]:
        """Where a paired table holds the truth too: that table, the base table's column and its own."""
        for table in self.paired:
            outputs = {name for role in self.all() if role.table == table for name in role.names()}
            for name in self.truth.names() if self.truth else ():
                if (own := look_up(self._names[table], name)) and own not in outputs:
                    yield table, name, own

    def columns(self) -> dict[str, list[str]]:
        """Every column that the job needs, by table."""
        used: dict[str, list[str]] = {table: [] for table in self._names}
        for role in (*self.all(), *self._consulted):
            used[role.table] += role.names()
        used[self.base] += self.slices
        used[self.base] += [
            find(self._names[self.base], n, at) for at, n in design_columns(self._request).items()
        ]
        for table in [self.base, *self.paired] if self.paired else []:
            used[table].append(find(self._names[table], self._request.id or "", "/id"))
        for table, _, name in self.repeated_truth():
            used[table].append(name)
        return {table: list(dict.fromkeys(names)) for table, names in used.items()}

    def _role(self, table: str, field: str, stated: Columns | None, at: str) -> Role | None:
        names, pointer = self._names[table], f"{at}/{field}"
        if isinstance(stated, dict):
            if not stated:
                raise InputError("unknown_column", f"{field} must map each label to a column.", pointer)
            return Role(table, {label: find(names, name, pointer) for label, name in stated.items()}, pointer)
        if found := look_up(names, stated or field):
            return Role(table, found, pointer)
        # The readers spread an array or an object over columns such as y_score.0 or y_score.cat.
        prefix = f"{stated or field}."
        spread = {name[len(prefix) :]: name for name in names if name.startswith(prefix)}
        if len(spread) > 1:
            return Role(
                table, spread, pointer, positional=list(spread) == [str(i) for i in range(len(spread))]
            )
        return Role(table, find(names, stated, pointer), pointer) if stated else None

    def _outputs(self, run: Run, table: str, at: str, threshold: float | None) -> dict[str, Role]:
        request = self._request
        stated = {field: getattr(run, field) for field in _OUTPUTS if getattr(run, field) is not None}
        found = {field: role for field in stated if (role := self._role(table, field, stated[field], at))}
        # Where the table holds several models, a column called y_pred need not be this one's.
        usual = {} if stated and at else self._usual(table, at)
        self._consulted += [*found.values(), *(usual[field] for field in found if field in usual)]
        if all(
            set(found[field].names()) == set(usual[field].names()) for field in found.keys() & usual.keys()
        ):
            found = usual | found
        wants_value = request.task == "scores" or "value" in self._needs or "value" in stated
        if wants_value or (list(found) == ["value"] and not self._needs and request.task is None):
            if "value" not in found:
                raise self._absent("value", table, at)
            if not isinstance(found["value"].columns, str):
                raise InputError("invalid_data", "value must be one number per row.", f"{at}/value")
            return {"value": found["value"]}
        found.pop("value", None)
        if threshold is not None and "y_score" in found and "y_pred" not in stated:
            found.pop("y_pred", None)
        wants_score = bool(self._needs & {"y_score", "probabilities"} or request.curves)
        if wants_score and "y_score" not in found:
            raise self._absent("y_score", table, at)
        if not found:
            raise self._absent("y_pred", table, at)
        if request.metrics and "y_pred" in found:
            if not wants_score:
                found.pop("y_score", None)
            elif "y_pred" not in self._needs and not request.per_class:
                del found["y_pred"]
        return found

    def _usual(self, table: str, at: str) -> dict[str, Role]:
        """The columns that are called as the fields are."""
        return {field: role for field in _OUTPUTS if (role := self._role(table, field, None, at))}

    def _absent(self, field: str, table: str, at: str) -> InputError:
        cause = f"No column is called {field}."
        if field in self._usual(table, at):
            cause = f"The column {field} may be another model's."
        detail = f"{cause} Set {f'{at}/{field}'[1:]} to one of {quote_all(self._names[table])}."
        return InputError("unknown_column", detail, f"{at}/{field}")


def check_request(request: PredictionsRequest, roles: Roles, limits: Limits) -> None:
    """Refuse what the request alone reveals."""
    limits.require("max_models", len(roles.runs), "models and runs", "/models")
    limits.require("max_resamples", request.n_resamples or 0, "resamples", "/n_resamples")
    require_known(request.method)
    check_gate(request, roles.models, bool(roles.slices))


def check_predictions(
    request: PredictionsRequest, summaries: Mapping[str, TableSummary], limits: Limits
) -> dict[str, list[str]]:
    """Refuse what the request and the summaries reveal, and name the columns that each table must load."""
    columns = {
        table: {column.name: column for column in summary.columns} for table, summary in summaries.items()
    }
    roles = Roles(request, {table: list(names) for table, names in columns.items()})
    check_request(request, roles, limits)
    for role in roles.all():
        for name in role.names():
            if columns[role.table][name].missing == summaries[role.table].rows:
                raise InputError("no_rows", f"Column {quote(name)} is empty. Name another.", role.pointer)
    return roles.columns()
