"""A table of votes, checked: who met whom, and who won."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from booteval.arrays import Floats, Indices, Ints
from booteval.errors import InputError, quote, quote_all
from booteval.intervals.methods import require_method
from booteval.jobs.design import assume_design
from booteval.jobs.notices import Notices
from booteval.jobs.slicing import empty_slices, read_slicings
from booteval.jobs.steps import only_table
from booteval.limits import Limits
from booteval.metrics.ratings import RATING
from booteval.metrics.registry import stated_metrics
from booteval.metrics.sample import Sample
from booteval.resampling.dependence import names_an_id
from booteval.resampling.sampling import Sampling, design_columns
from booteval.schema.datasets import TableSummary
from booteval.schema.preferences import PreferencesRequest
from booteval.tables.columns import Column, bare, find
from booteval.tables.labels import folded
from booteval.tables.selection import matching

_SIDES = (("a", "modela", "left", "first"), ("b", "modelb", "right", "second"))
_TIE = re.compile(r"(tie|draw|both|neither|equal|same).*")
_MODELS_LOOKED_AT = 8  # for signs that votes depend on each other
_METHODS = ("normal", "percentile", "basic", "bca")


def _columns(
    request: PreferencesRequest, names: Sequence[str], limits: Limits
) -> tuple[list[str], list[str]]:
    """Check the request. Gives the columns that it names, and those that may group the votes."""
    if any(metric.statistic is not RATING.statistic for metric in stated_metrics(request)):
        raise InputError("metric_unsuited", "The only metric of a preferences job is rating.", "/metrics")
    require_method(request.method, _METHODS)
    limits.require("max_resamples", request.n_resamples or 0, "resamples", "/n_resamples")
    roles = {f"/{field}": getattr(request, field) for field in ("model_a", "model_b", "winner")}
    named = [find(names, name, pointer) for pointer, name in (roles | design_columns(request)).items()]
    named += [find(names, name, "/slices") for name in request.sliced_columns()]
    named += [find(names, name, "/where") for name in request.where]
    return named, [] if request.states_design else [n for n in names if n not in named and names_an_id(n)]


def check_preferences(
    request: PreferencesRequest, summaries: Mapping[str, TableSummary], limits: Limits
) -> dict[str, list[str]]:
    """Refuse what the request and its table's summary reveal, and name the columns to load."""
    key = only_table(request, summaries)
    named, ids = _columns(request, [column.name for column in summaries[key].columns], limits)
    return {key: list(dict.fromkeys(named + ids))}


class Votes:
    """The votes that take part, as the sample that ratings read."""

    def __init__(self, request: PreferencesRequest, frame: pl.DataFrame, limits: Limits) -> None:
        _, ids = _columns(request, frame.columns, limits)
        self.notices = Notices()
        kept = chosen = np.flatnonzero(matching(frame, request.where)) if request.where else None
        winner = Column.of(frame, request.winner, "/winner", kept)
        if unjudged := winner.series.null_count():
            if unjudged == len(winner.series):
                raise InputError("no_rows", f"Column {quote(winner.series.name)} is empty.", "/winner")
            self.notices.without_truth(unjudged)
            judged = np.flatnonzero(winner.series.is_not_null().to_numpy())
            kept = judged if kept is None else kept[judged]
        self.sampling = Sampling.read(request, frame, kept)
        a, b, winner = (
            Column.of(frame, getattr(request, field), f"/{field}", self.sampling.kept)
            for field in ("model_a", "model_b", "winner")
        )
        self.models, (left, right) = _models(a, b, limits)
        points = _points(winner, (a, b), self.models, (left, right))
        # A model's votes against itself say nothing, and add up to nothing in the fit.
        columns = {"first": np.minimum(left, right), "second": np.maximum(left, right)}
        columns["points"] = np.where(left < right, points, np.where(left == right, 0.5, 1 - points))
        self.sample = Sample(
            columns, len(self.models), weight=self.sampling.weight, count=self.sampling.count
        )
        self.slicings = read_slicings(request, frame, self.sampling.kept, limits)
        self.empty_slices = empty_slices(request, frame, self.sampling.kept, self.notices, chosen)
        if not request.states_design:
            self.sampling = assume_design(
                self.sampling,
                lambda: _surprises(left, right, points),
                [Column.of(frame, name, "/independent", self.sampling.kept) for name in ids],
                [left, right, points],
                lambda: [left, right, points, *(slicing.group for slicing in self.slicings)],
                request.method != "auto",
            )


def _surprises(left: Ints, right: Ints, points: Floats) -> Iterator[Floats]:
    """For each of the models with the most votes: what each vote gave it beyond its mean, or 0 if it took no part."""
    for model in np.argsort(-np.bincount(np.append(left, right)), kind="stable")[:_MODELS_LOOKED_AT]:
        took_part, won = (left == model) | (right == model), np.where(left == model, points, 1 - points)
        yield np.where(took_part, won - won.mean(where=took_part), 0)


def _models(a: Column, b: Column, limits: Limits) -> tuple[list[str], list[Ints]]:
    coded = [column.codes() for column in (a, b)]
    names = sorted({str(value) for _, values in coded for value in values})
    limits.require("max_rated_models", len(names), "models", "/model_a")
    spellings: dict[str, str] = {}
    for name in names:
        if (other := spellings.setdefault(folded(name), name)) != name:
            detail = (
                f"The models {quote(name)} and {quote(other)} look like one. Spell them alike, or rename one."
            )
            raise InputError("ambiguous_label", detail, "/model_a")
    if len(names) < 2:
        raise InputError("too_few_rows", "Ratings need votes between two models or more.", "/model_a")
    index = {name: place for place, name in enumerate(names)}
    for column, (codes, _) in zip((a, b), coded, strict=True):
        column.refuse(codes < 0, "missing_value", "names no model. Fill it in.")
    return names, [
        np.array([index[str(value)] for value in values], np.int32)[codes] for codes, values in coded
    ]


def _points(
    winner: Column, columns: tuple[Column, Column], models: list[str], sides: tuple[Indices, Indices]
) -> Floats:
    """What the model in the first column gets from each vote."""
    codes, values = winner.codes()
    index = {folded(name): place for place, name in enumerate(models)}
    words = [
        {*spellings, bare(column.series.name)} for spellings, column in zip(_SIDES, columns, strict=True)
    ]

    def points_of(word: str) -> float:
        return 1 if word in words[0] else 0 if word in words[1] else 0.5 if _TIE.fullmatch(word) else np.nan

    by_side = np.array([points_of(bare(str(value))) for value in values])[codes]
    named = np.array([index.get(folded(str(value)), -1) for value in values])[codes]
    by_name = np.where(
        named == sides[0], 1, np.where(named == sides[1], 0, np.where(named < 0, by_side, np.nan))
    )
    if (named < 0).all() or (np.isnan(by_name).any() and not np.isnan(by_side).any()):
        by_name = by_side
    wanted = quote_all([columns[0].series.name, columns[1].series.name, "tie"])
    winner.refuse(
        np.isnan(by_name), "unknown_label", f"names no winner. Give the model's name, or one of {wanted}."
    )
    return by_name
