"""The table of the kinds of job, from which the routes, the client and the local calls follow."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from booteval.errors import InputError, RowError, quote, quote_all, suggest
from booteval.limits import Limits
from booteval.schema.choose_rows import ChooseRowsRequest, ChooseRowsResult
from booteval.schema.datasets import TableSummary
from booteval.schema.kinds import AnyResult, JobRequest
from booteval.schema.out_of_bag import OutOfBagRequest, OutOfBagResult
from booteval.schema.predictions import PredictionsRequest, PredictionsResult
from booteval.schema.preferences import PreferencesRequest, PreferencesResult
from booteval.schema.validation import validate
from booteval.tables.table import Tables, require_sound

if TYPE_CHECKING:  # a client needs neither NumPy nor Polars
    from booteval.jobs.steps import Plan

DEFAULT_KIND = "predictions"


class Steps(NamedTuple):
    """A kind's own `check` and `plan`."""

    check: Callable[[Any, Mapping[str, TableSummary], Limits], dict[str, list[str]]]
    plan: Callable[[Any, Tables, Limits], "Plan[AnyResult]"]


@dataclass(frozen=True)
class Kind:
    """A kind of job."""

    request: type[JobRequest]
    result: type[AnyResult]
    steps: Callable[[], Steps]
    """Imports them. That takes up to a second, which a client and the other kinds are spared."""


@cache
def _predictions() -> Steps:
    from booteval.jobs.predictions import conventions, plan, unpaired

    checks = {True: conventions.check_with_conventions, False: unpaired.check_unpaired}
    plans: dict[bool, Callable[..., Plan[AnyResult]]] = {
        True: plan.PredictionsPlan,
        False: unpaired.UnpairedPlan,
    }
    return Steps(
        lambda request, *rest: checks[request.paired](request, *rest),
        lambda request, *rest: plans[request.paired](request, *rest),
    )


@cache
def _out_of_bag() -> Steps:
    from booteval.jobs.out_of_bag import plan, roles

    return Steps(roles.check_out_of_bag, plan.OutOfBagPlan)


@cache
def _preferences() -> Steps:
    from booteval.jobs.preferences import plan, votes

    return Steps(votes.check_preferences, plan.PreferencesPlan)


@cache
def _choose_rows() -> Steps:
    from booteval.jobs.choose_rows import candidates, plan

    return Steps(candidates.check_choice, plan.ChooseRowsPlan)


KINDS = {
    "predictions": Kind(PredictionsRequest, PredictionsResult, _predictions),
    "out_of_bag": Kind(OutOfBagRequest, OutOfBagResult, _out_of_bag),
    "preferences": Kind(PreferencesRequest, PreferencesResult, _preferences),
    "choose_rows": Kind(ChooseRowsRequest, ChooseRowsResult, _choose_rows),
}


def kind_named(name: object) -> Kind:
    """The kind that a request names."""
    if not isinstance(name, str) or name not in KINDS:
        detail = f"kind is one of {quote_all(KINDS)}, not {quote(name)}.{suggest(str(name), KINDS)}"
        raise InputError("invalid_request", detail, "/kind")
    return KINDS[name]


def job_request(document: dict[str, Any]) -> JobRequest:
    """The request in decoded JSON, or in the fields of a Python call."""
    kind = kind_named(stated := document.get("kind", DEFAULT_KIND))
    foreign = {
        key: (name, field.default)
        for key in document.keys() - kind.request.model_fields.keys()
        for name, other in reversed(KINDS.items())
        if (field := other.request.model_fields.get(key))
    }
    for key, (name, default) in sorted(foreign.items()):
        if "kind" not in document:
            raise InputError("invalid_request", f'To use {key}, add "kind": "{name}".', "/kind")
        if type(document[key]) is not type(default) or document[key] != default:  # a default says nothing
            detail = f"A job of the kind {stated} has no use for {key}. Leave it out."
            raise InputError("unused_field", detail, f"/{key}")
    return validate(kind.request, {key: value for key, value in document.items() if key not in foreign})


def label_columns(request: JobRequest, tables: int) -> frozenset[str]:
    """The columns that may stay coded, as `ReadOptions.labels` says, in a job on so many tables."""
    if not isinstance(request, PredictionsRequest) or tables > 1:
        return frozenset()
    named = [request.y_true, request.y_pred, *(model.y_pred for model in (request.models or {}).values())]
    return frozenset(name for name in ("y_true", "y_pred", *named) if isinstance(name, str))


def check(request: JobRequest, summaries: Mapping[str, TableSummary], limits: Limits) -> dict[str, list[str]]:
    """Refuse what the request and its tables' summaries reveal, and name the columns each table must load."""
    return KINDS[request.kind].steps().check(request, summaries, limits)


def plan(request: JobRequest, tables: Tables, limits: Limits) -> "Plan[AnyResult]":
    """Check the data, resolve the defaults and cut the work into chunks."""
    if any(table.faulty_columns for table in tables.values()):
        from booteval.tables.summary import summarize

        needed = check(request, {key: summarize(table) for key, table in tables.items()}, limits)
        for key, columns in needed.items():
            require_sound(columns, tables[key].faulty_columns)
    try:
        return KINDS[request.kind].steps().plan(request, tables, limits)
    except RowError as error:
        raise error.among(next(iter(tables.values())).files if len(tables) == 1 else ()) from None
