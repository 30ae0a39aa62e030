"""Recommending items: each row lists a user's relevant items, and a model's items from the best down."""

import numpy as np
import polars as pl

from booteval.errors import InputError, quote
from booteval.metrics.retrieval import Hits, places_within
from booteval.metrics.sample import Sample
from booteval.tables.lists import may_be_lists
from booteval.tasks.ranking import scored
from booteval.tasks.reading import Reading
from booteval.tasks.roles import Role
from booteval.tasks.tallied import Tallied

_ITEM = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s,'"\[\](){}]+"""
_SEND_LISTS = "Send a list of items for each user, or else a row for each item, with query and y_score."
_WRAPPERS = r"np\.\w+\(|^(?:array|c|set|WrappedArray|ArraySeq)\(|,\s*dtype=.*$"


def _are_lists(reading: Reading, role: Role) -> bool:
    return role.positional or (isinstance(role.columns, str) and may_be_lists(reading.one(role).series))


def _lists(reading: Reading, role: Role, joined: bool) -> pl.Series:
    """Each row's items as text. Where cells are no lists, they hold one item, or several that are `joined`."""
    if not role.positional and not isinstance(role.columns, str):
        raise InputError("invalid_columns", "This takes a list of items in each row.", role.pointer)
    columns = [reading.column(role, name) for name in role.names()]
    for column in (column for column in columns if column.series.dtype.is_float()):
        column.refuse(column.numbers() % 1 > 0, "not_a_label", f"is no item's id. {_SEND_LISTS}")
    texts = pl.DataFrame(
        [c.series.cast(pl.Int64) if c.series.dtype.is_float() else c.series for c in columns]
    )
    texts, cell = texts.cast(pl.String), pl.first()
    if role.positional or not (joined or _are_lists(reading, role)):
        lists = pl.concat_list(pl.all()).list.drop_nulls()
        return texts.select(pl.when(lists.list.len() > 0).then(lists)).to_series()
    if _are_lists(reading, role):
        items = cell.str.replace_all(_WRAPPERS, "").str.extract_all(_ITEM)
    else:
        mark = next((mark for mark in "|;," if texts.to_series().str.contains(mark, literal=True).any()), " ")
        items = cell.fill_null("").str.extract_all(f"[^{mark}]+")
    return texts.select(items.list.eval(pl.element().str.strip_chars("'\" "))).to_series()


def _entries(lists: pl.Series) -> pl.DataFrame:
    """A row for each user and item, with the item's first place in the list."""
    sizes = lists.list.len().fill_null(0).to_numpy().astype(np.intp)
    user = np.repeat(np.arange(len(lists)), sizes)
    entries = pl.DataFrame(
        {"user": user, "rank": places_within(user), "item": lists.filter(sizes > 0).explode()}
    )
    return entries.unique(["user", "item"], keep="first", maintain_order=True)


def _hits(users: int, entries: pl.DataFrame) -> Hits:
    user, rank = entries["user"].to_numpy(), entries["rank"].to_numpy()
    return Hits(np.bincount(user, minlength=users), user, rank, rank.astype(np.float64), np.ones(len(user)))


class Recommendation(Tallied):
    """A row is a user. One without any relevant item is left out, as a query without judgments is."""

    name = "recommendation"
    defaults = ("ndcg", "hit_rate", "recall_at", "map(10)")
    order = 110

    def read(self, reading: Reading) -> list[Sample]:
        joined = not any(_are_lists(reading, run.outputs["y_pred"]) for run in reading.runs)
        lists = _lists(reading, reading.truth, joined)
        relevant, users, samples = _entries(lists), len(lists), []
        ideal = _hits(users, relevant.with_columns(rank=places_within(relevant["user"].to_numpy())))
        if (unjudged := ideal.retrieved == 0).any():
            reading.gaps.append((None, reading.first(reading.truth), unjudged))
        for run in reading.runs:
            entries = _entries(_lists(reading, run.outputs["y_pred"], joined))
            if not (entries["rank"] > 1).any():
                detail = f"{quote(run.model)} ranks no two items for any user. {_SEND_LISTS}"
                raise InputError("invalid_columns", detail, run.outputs["y_pred"].pointer)
            if relevant.height and not entries["item"].is_in(relevant["item"].implode()).any():
                detail = (
                    f"No item of {quote(run.model)} is relevant to any user: it has {quote(entries[0, 'item'])}, and "
                    f"the truth {quote(relevant[0, 'item'])}. Spell the items alike."
                )
                raise InputError("labels_differ", detail, run.outputs["y_pred"].pointer)
            if empty := np.count_nonzero((np.bincount(entries["user"], minlength=users) == 0) & ~unjudged):
                message = f"{quote(run.model)} recommends nothing to {empty:,} of the users. They score 0."
                reading.notices.append(("unranked_queries", message))
            hits = _hits(users, entries.join(relevant, ["user", "item"], "semi", maintain_order="left"))
            samples.append(scored(hits, ideal, self.metrics(reading)))
        return samples


TASKS = [Recommendation()]
