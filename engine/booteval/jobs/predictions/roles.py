"""Which column plays which role, from the request and the tables' column names alone."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from booteval.comparison.gate import check_gate
from booteval.errors import InputError, pointer_step, quote, quote_all
from booteval.intervals.methods import require_method
from booteval.jobs.predictions.long_tables import possible_run_columns
from booteval.jobs.predictions.optional_columns import optional_columns
from booteval.jobs.predictions.stated import describing_columns, stated_ids
from booteval.limits import Limits
from booteval.metrics.curves import CURVES
from booteval.metrics.decisions import takes_threshold
from booteval.metrics.own.corrected import GOLD
from booteval.metrics.own.formulas import RAW
from booteval.metrics.registry import resolve, stated_metrics
from booteval.resampling.dependence import names_an_id
from booteval.resampling.sampling import design_columns
from booteval.schema.datasets import TableSummary
from booteval.schema.predictions import Columns, ModelColumns, PredictionsRequest, Run
from booteval.tables.columns import absent_column, bare, find, look_up
from booteval.tables.options import ONLY_COLUMN, numbered
from booteval.tables.table import INLINE
from booteval.tasks.registry import TASKS, possible_tasks
from booteval.tasks.roles import Role, RunRoles
from booteval.tasks.task import Task

Names = Mapping[str, Sequence[str]]
"""The columns of each table."""

_OUTPUTS = tuple(dict.fromkeys(field for task in TASKS.values() for field in task.outputs))
_ITEM_HASH = re.compile(r"(?i)(doc|target|input|item|example|question|text)[ _]?(hash|sha\d*|md5)")
_SHARED = tuple(dict.fromkeys(field for task in TASKS.values() for field in task.shared))


@dataclass(frozen=True)
class _Offer:
    """The columns that may hold one trained model's outputs, before the task and the metrics choose among them."""

    model: str
    table: str
    at: str
    threshold: float | None
    run: Run
    stated: dict[str, Role]
    outputs: dict[str, Role]
    """The stated outputs, and those that go by their fields' names."""


class Roles:
    """The columns that a predictions job reads. The base table holds the truth, the design and the slices."""

    def __init__(self, request: PredictionsRequest, names: Names) -> None:
        self._request, self._names = request, names
        models: Mapping[str, ModelColumns] = request.models or {"model": request}
        first = next(iter(models.values()))
        self.base = request.dataset or (
            INLINE if INLINE in names else first.dataset or (first.runs or [first])[0].dataset or ""
        )
        if self.base not in names:
            raise InputError("no_data", "Send the rows as data, or the id of an upload as dataset.", "/data")
        self.models = list(models)
        self._stated = stated_metrics(request)
        self.metrics = [*self._stated, *(CURVES[name] for name in request.curves)]
        self._consulted: list[Role] = []
        """Columns that decide the roles, and so must be loaded even if no metric reads them."""
        if request.label_chance:
            find(names[self.base], request.label_chance, "/label_chance")
        self.label_chance = look_up(names[self.base], request.label_chance or "label_chance")
        offers = []
        for name, model in models.items():
            at = f"/models{pointer_step(name)}" if request.models else ""
            threshold = request.threshold if model.threshold is None else model.threshold
            threshold = 0.5 if request.tunes_threshold else threshold  # until the data have chosen one
            for index, run in enumerate(model.runs or [model]):
                pointer = f"{at}/runs/{index}" if model.runs else at
                offers.append(
                    self._offer(name, run, run.dataset or model.dataset or self.base, pointer, threshold)
                )
        self.tasks = self._tasks(offers)
        """The tasks that the request and the names leave possible. All have the same shared columns."""
        self.runs = list(map(self._chosen, offers))
        self.places = {m: [i for i, run in enumerate(self.runs) if run.model == m] for m in self.models}
        """Each model's among the `runs`."""
        self.shared = {field: self._required(field) for field in self.tasks[0].shared}
        self.slices = list(
            dict.fromkeys(find(names[self.base], name, "/slices") for name in request.sliced_columns())
        )
        self.paired = sorted({role.table for role in self.all()} - {self.base})
        self.id_columns = self._id_columns()
        """The columns that pair the tables. Without any, they pair by line."""

    def _id_columns(self) -> list[str]:
        if stated := stated_ids(self._request):
            return stated
        tables = [self._names[table] for table in (self.base, *self.paired)]
        pairs = self.paired or self._request.model_column or self._request.run_column
        repeats = any(metric.family == "repeats" for metric in self._stated)
        if (pairs or repeats) and all(look_up(names, "id") for names in tables):
            return ["id"]
        if not pairs or all(map(_is_one_value, tables)):
            return []
        shared = [name for name in tables[0] if all(name in names for names in tables)]
        detail = (
            f"Set id to the column that pairs the models' rows. They share {quote_all(shared) or 'none'}."
        )
        raise InputError("id_required", detail, "/id")

    def all(self) -> Iterator[Role]:
        """The shared columns and every model's."""
        yield from self.shared.values()
        for run in self.runs:
            yield from (*run.outputs.values(), *run.further.values())

    def must_agree(self) -> Iterator[tuple[str, str, str]]:
        """Where a paired table also holds the truth or an item's hash: that table, the base's column and its own."""
        truth = [name for role in self.shared.values() for name in role.names()]
        hashes = list(filter(_ITEM_HASH.fullmatch, self._names[self.base]))
        for table in self.paired:
            outputs = {name for role in self.all() if role.table == table for name in role.names()}
            for name in truth + hashes:
                if (theirs := look_up(self._names[table], name)) and theirs not in outputs:
                    yield table, name, theirs

    def ids(self) -> list[str]:
        """Where no design is stated: the columns of the base table that may group its rows."""
        if self._request.states_design:
            return []
        names = self._names[self.base]
        taken = self._in_roles() | {look_up(names, name) for name in describing_columns(self._request)}
        return [name for name in names if name not in taken and names_an_id(name)]

    def row_names(self) -> list[str]:
        """What a table of the rows calls them by: the job's ids, or else the columns that are named as ids are."""
        has_table = len(self.runs) > 1 or self._request.explain
        return (self.id_columns or list(filter(names_an_id, self._names[self.base]))) if has_table else []

    def explained(self) -> dict[str, str]:
        """The columns that `explain` lists, or else all that play no role; each with the first table that has it."""
        request = self._request
        if not request.explain:
            return {}
        tables: dict[str, str] = {}
        for table in (self.base, *self.paired):
            tables |= {name: table for name in self._names[table] if name not in tables and name[:1] != "\0"}
        if isinstance(request.explain, list):
            return {
                name: tables[name] for name in (find(list(tables), n, "/explain") for n in request.explain)
            }
        design = design_columns(request)
        named = [name for at, name in design.items() if at not in ("/strata", "/block/order_by")]
        named += [*self.id_columns, *filter(None, [request.model_column, request.run_column])]
        named.append(request.label_chance or "label_chance")
        taken = self._in_roles() | {look_up(list(tables), name) for name in named}
        usual = set(map(bare, ("y_true", *_OUTPUTS)))
        return {
            n: table
            for n, table in tables.items()
            if n not in taken and bare(n.partition(".")[0]) not in usual
        }

    def columns(self) -> dict[str, list[str]]:
        """Every column that the job needs, by table."""
        request, used = self._request, {table: list[str]() for table in self._names}
        unread = [run.unread_labels for run in self.runs if run.unread_labels]
        for role in (*self.all(), *self._consulted, *unread):
            used[role.table] += role.names()
        used[self.base] += filter(None, [*self.slices, self.label_chance])
        in_base = {"/average_over": request.average_over, **design_columns(request)}
        used[self.base] += [find(self._names[self.base], name, at) for at, name in in_base.items() if name]
        for table in [self.base, *self.paired]:
            used[table] += [find(self._names[table], name, "/id") for name in self.id_columns]
        splitting = {"/model_column": request.model_column, "/run_column": request.run_column}
        for pointer, column in [*(("/where", name) for name in request.where), *splitting.items()]:
            for table in holders(self._names, column, pointer) if column else ():
                used[table].append(find(self._names[table], column or "", ""))
        for table, names in self._names.items():
            used[table] += possible_run_columns(request, names)
            if any(splitting.values()):  # which of these must agree shows once the parts are apart
                used[table] += filter(_ITEM_HASH.fullmatch, names)
        for table, ours, name in self.must_agree():
            used[self.base].append(ours)
            used[table].append(name)
        used[self.base] += self.ids() + ([] if self.id_columns else self.row_names())
        for name, table in self.explained().items():
            used[table].append(name)
        return {table: list(dict.fromkeys(names)) for table, names in used.items()}

    def _in_roles(self) -> set[str]:
        return {name for role in self.all() for name in role.names()}

    def _role(self, table: str, field: str, stated: Columns | None, at: str) -> Role | None:
        names, pointer = self._names[table], f"{at}/{field}"
        if isinstance(stated, dict):
            if not stated:
                raise InputError("unknown_column", f"{field} must map each label to a column.", pointer)
            return Role(table, {label: find(names, name, pointer) for label, name in stated.items()}, pointer)
        if single := look_up(names, stated or field):
            return Role(table, single, pointer)
        if not stated and not any("." in name for name in names):
            return None
        # The readers spread an array or an object over columns such as y_score.0 or y_score.cat.
        stems = [name.partition(".")[0] for name in names if "." in name]
        prefix = f"{look_up(list(dict.fromkeys(stems)), stated or field) or stated or field}."
        spread = {name[len(prefix) :]: name for name in names if name.startswith(prefix)}
        if stated and stated.count("*") == 1:
            pattern = re.compile("(.+)".join(map(re.escape, stated.split("*"))))
            spread = {match[1]: name for name in names if (match := pattern.fullmatch(name))}
            numbers = [str(i) for i in range(len(spread))]
            if spread.keys() == set(numbers) and spread:
                return Role(table, {key: spread[key] for key in numbers}, pointer, positional=True)
            if spread:
                return Role(table, spread, pointer, patterned=True)
        if field == "y_true" and stated and "," in stated and not spread:
            spread = {name: find(names, name.strip(), pointer) for name in stated.split(",")}
        if len(spread) > 1:
            return Role(
                table, spread, pointer, positional=list(spread) == [str(i) for i in range(len(spread))]
            )
        return Role(table, find(names, stated, pointer), pointer) if stated else None

    def _required(self, field: str) -> Role:
        role = self._role(self.base, field, getattr(self._request, field), "")
        role = role or self._unnamed(self.base, "").get(field)
        return role or Role(self.base, find(self._names[self.base], field, f"/{field}"), f"/{field}")

    def _offer(self, model: str, run: Run, table: str, at: str, threshold: float | None) -> _Offer:
        named = {field: columns for field in _OUTPUTS if (columns := getattr(run, field)) is not None}
        # The command line takes a column's name such as lr=0.1 for MODEL=COLUMN.
        for field, name in named.items():
            if name not in self._names[table] and f"{model}={name}" in self._names[table]:
                named[field] = f"{model}={name}"
        stated = {field: role for field in named if (role := self._role(table, field, named[field], at))}
        # Where the table holds several models, a column called y_pred need not be this one's.
        usual = {} if stated and at else self._usual(table, at)
        both = stated.keys() & usual.keys()
        self._consulted += [*stated.values(), *(usual[field] for field in stated if field in both)]
        replaced = any(set(stated[field].names()) != set(usual[field].names()) for field in both)
        if not (usual or stated):
            usual = {field: role for field, role in self._unnamed(table, at).items() if field in _OUTPUTS}
        return _Offer(model, table, at, threshold, run, stated, stated if replaced else usual | stated)

    def _tasks(self, offers: Sequence[_Offer]) -> list[Task]:
        tasks = possible_tasks(self._request, self._stated)
        stated = [(field, role.pointer) for offer in offers for field, role in offer.stated.items()]
        stated += [(field, f"/{field}") for field in _SHARED if getattr(self._request, field) is not None]
        read = {name.removeprefix(RAW) for metric in self.metrics for name in metric.reads.columns}
        for field, pointer in (each for each in stated if each[0] not in read):
            if not (using := [task for task in tasks if field in (*task.shared, *task.outputs)]):
                takes = " and ".join((*tasks[0].shared, *tasks[0].outputs)) or "what its formulas name"
                detail = f"A {tasks[0].name} task takes {takes}, so {field} would go unused."
                raise InputError(
                    "unused_field", f"{detail} Leave it out, or change the task or the metrics.", pointer
                )
            tasks = using
        first = next((task for task in tasks if offers[0].outputs.keys() & task.outputs), tasks[0])
        return [task for task in tasks if task.shared == first.shared]

    def _chosen(self, offer: _Offer) -> RunRoles:
        request, needs = self._request, {metric.reads.output for metric in self.metrics}
        fields = [field for task in self.tasks for field in task.outputs]
        offered = {field: role for field, role in offer.outputs.items() if field in fields}
        wants_score = bool(needs & {"y_score", "probabilities"}) or request.tunes_threshold
        wants_score &= (
            "y_score" in fields
            or not fields
            or not all(metric.suits("recommendation") for metric in self.metrics)
        )
        if (fields and not offered) or (wants_score and "y_score" not in offered):
            raise self._absent("y_score" if wants_score else fields[0], offer)
        if offer.threshold is not None and "y_score" in offered and "y_pred" not in offer.stated:
            unread = "y_pred"
        elif not request.metrics or "y_pred" not in offered:
            unread = ""
        elif not wants_score:
            unread = "" if self.label_chance else "y_score"  # chosen rows are judged with the help of scores
        else:
            unread = "" if "y_pred" in needs or request.per_class else "y_pred"
        further = {
            name: self._further(offer, name.removeprefix(RAW))
            for m in self.metrics
            for name in m.reads.columns
        }
        renamed = request.columns | offer.run.columns
        optional = self._optional(offer, offered, renamed)
        further |= {
            name: self._in_model_or_base(offer, column, "/metrics") for name, column in optional.items()
        }
        unused = [name for name in renamed if not {name, RAW + name} & further.keys()]
        if unused := [name for name in unused if renamed[name] not in optional.values()]:
            detail = f"No formula reads {quote(unused[0])}. Leave it out of columns."
            raise InputError("unused_field", detail, f"{offer.at}/columns")
        if gold := offer.run.gold or request.gold:
            if "value" not in offered:
                raise InputError(
                    "unused_field", "gold corrects the judge in value, so it needs one.", "/gold"
                )
            further[GOLD] = self._in_model_or_base(offer, gold, f"{offer.at}/gold")
        labels = offered.get("y_pred") if unread == "y_pred" else None
        outputs = {field: role for field, role in offered.items() if field != unread}
        return RunRoles(offer.model, offer.table, outputs, offer.threshold, further, labels)

    def _optional(
        self, offer: _Offer, outputs: Mapping[str, Role], renamed: Mapping[str, str]
    ) -> dict[str, str]:
        """The columns that the metrics find by their names. A model's own table comes before the base."""
        design = set(design_columns(self._request).values())
        names = {
            name: name
            for table in (self.base, offer.table)
            for name in self._names[table]
            if name not in design
        }
        output = outputs["y_pred"].names()[0] if "y_pred" in outputs else ""
        each = (optional_columns(self._request, m, output, names | dict(renamed)) for m in self.metrics)
        return {name: column for columns in each for name, column in columns.items()}

    def _further(self, offer: _Offer, name: str) -> Role:
        """A column that a metric reads: under the name that the model gives it, or in the role of that name."""
        if renamed := (self._request.columns | offer.run.columns).get(name):
            return self._in_model_or_base(offer, renamed, f"{offer.at}/columns{pointer_step(name)}")
        if name in _SHARED:
            return self._required(name)
        if name in _OUTPUTS and name not in offer.outputs:
            raise self._absent(name, offer)
        return offer.outputs.get(name) or self._in_model_or_base(offer, name, "/metrics")

    def _in_model_or_base(self, offer: _Offer, name: str, pointer: str) -> Role:
        table = offer.table if look_up(self._names[offer.table], name) else self.base
        return Role(table, find(self._names[table], name, pointer), pointer)

    def _usual(self, table: str, at: str) -> dict[str, Role]:
        """The columns that are called as the fields are."""
        return {field: role for field in _OUTPUTS if (role := self._role(table, field, None, at))}

    def _unnamed(self, table: str, at: str) -> dict[str, Role]:
        """The roles in a file without a header: the truth and then the prediction, or else a ready score."""
        names = [name for name in self._names[table] if name != "id"]
        if len(names) > 2 or names != numbered(len(names)):
            return {}
        fields = ["y_true", "y_pred"]
        if len(names) == 1:
            is_a_models = table != self._request.dataset and table in self._request.dataset_ids()
            alone = len(self._names) == 1 or (self._request.dataset is None and INLINE not in self._names)
            fields = ["value"] if alone else ["y_pred"] if is_a_models else ["y_true"]
        return {field: Role(table, name, f"{at}/{field}") for field, name in zip(fields, names, strict=True)}

    def _absent(self, field: str, offer: _Offer) -> InputError:
        table, at = offer.table, offer.at
        cause = f"No column is called {field}."
        if field in self._usual(table, at):
            cause = f"The column {field} may be another model's."
        whose = f" of {quote(offer.model)}" if self._request.models else ""
        return absent_column(self._names[table], f"{cause} Set {field}{whose} to one of", f"{at}/{field}")


def _is_one_value(names: Sequence[str]) -> bool:
    """Whether a table has a single column, or nothing but several references, beside any utterances' ids."""
    values = [name for name in names if name != "id"]
    return len(names) == 1 or values == [ONLY_COLUMN] or all(name.startswith("y_true.") for name in values)


def holders(names: Names, column: str, pointer: str) -> list[str]:
    """The tables that have a column, which at least one must."""
    tables = [table for table, columns in names.items() if look_up(columns, column)]
    if not tables:
        find(list(dict.fromkeys(name for columns in names.values() for name in columns)), column, pointer)
    return tables


def check_request(request: PredictionsRequest, roles: Roles, limits: Limits) -> None:
    """Refuse what the request alone reveals."""
    limits.require("max_models", len(roles.runs), "models and runs", "/models")
    limits.require("max_resamples", request.n_resamples or 0, "resamples", "/n_resamples")
    for role in roles.all():
        limits.require("max_classes", len(role.names()), "labels", role.pointer)
    require_method(request.method)
    if not request.model_column:  # or else the models are not known yet
        check_gate(request, roles.models, bool(roles.slices))
        _check_selection(request, roles.models)


def _check_selection(request: PredictionsRequest, models: Sequence[str]) -> None:
    if request.select is None:
        return
    if request.selects_in_resamples and len(request.groupings) + bool(request.block) > 1:
        detail = "select leaves out whole clusters, which crossed ones do not allow. Name one of them."
        raise InputError("unsupported_combination", detail, "/select")
    metric, problem = resolve(request.select.metric, "/select/metric", request), None
    if metric.scale.direction == "neither":
        problem = f"Neither a higher nor a lower {metric.name} is known to be better. Choose another, or set better."
    elif request.tunes_threshold and not takes_threshold(metric):
        problem = f"A threshold is chosen by a metric of labels, such as youden or f1, not by {metric.key}."
    elif not request.tunes_threshold and len(models) < 2:
        problem = 'select needs several models, or else "over": "threshold".'
    if problem:
        raise InputError("invalid_selection", problem, "/select")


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
