"""From the tables as they came to rows that line up: filtered, split by model, and paired."""

from dataclasses import replace

import numpy as np
import polars as pl

from booteval.arrays import Array, Bools
from booteval.errors import quote
from booteval.jobs.predictions.long_tables import Splitting, require_paired_runs
from booteval.jobs.predictions.pairing import pair, require_agreement
from booteval.jobs.predictions.roles import Roles, check_request, holders
from booteval.jobs.predictions.stated import stated_ids
from booteval.limits import Limits
from booteval.metrics.registry import stated_metrics
from booteval.resampling.sampling import design_columns
from booteval.schema.predictions import PredictionsRequest
from booteval.tables.columns import ROW, Column, look_up
from booteval.tables.ids import all_differ, comparable_ids
from booteval.tables.lists import may_be_lists, spread_numbers
from booteval.tables.options import numbered
from booteval.tables.selection import matching, take, without_blank_ends
from booteval.tables.table import Table, Tables
from booteval.tasks.items import LongTables
from booteval.tasks.roles import Role

_SHARE, _ITEM = "\0share", "\0item"


class Arrangement:
    """`request` says what the caller's does, of these `tables`. Every column comes in the order of `base`."""

    def __init__(self, request: PredictionsRequest, tables: Tables, limits: Limits) -> None:
        self.request, self.limits = request, limits
        self.notes = [note for table in tables.values() for note in table.notes]
        """The readers' warnings, as a code and a message."""
        self.tables = {key: replace(table, name=table.name or key or "data") for key, table in tables.items()}
        if any(table.frame.columns == numbered(1) for table in tables.values()) and len(tables) > 1:
            self.tables = dict(zip(tables, without_blank_ends(list(self.tables.values())), strict=True))
        self._filter()
        self.split = self._split(limits)
        """Knows what a long table calls its runs."""
        self.roles = self._roles()
        if request.paired_runs:
            counted = {name: range(1, 1 + len(runs)) for name, runs in self.roles.places.items()}
            require_paired_runs(counted | self.split.run_names)
        check_request(self.request, self.roles, limits)
        if self._spread_lists(limits):
            self.roles = self._roles()
        self.base = self.tables[self.roles.base].frame
        self.partners: dict[str, Array] = {}
        """For each other table, its row for each row of `base`, or -1."""
        self.clustered_by_id = self.weighted_by_item = False
        self._ids_differ = False
        self.items = self.roles.tasks[0].items(self._long_tables()) if len(self.roles.tasks) == 1 else None
        if self.items is not None:
            self.base, self.roles.id_columns = self.items.frame, [self.items.id_column]
            return
        if self.roles.paired:
            self._pair()
        self._cluster_by_id()

    def column(self, role: Role, name: str) -> Column:
        """One of a role's columns."""
        if role.table == self.roles.base:
            return Column.of(self.base, name, role.pointer)
        return Column.of(self.tables[role.table].frame, name, role.pointer, self.partners[role.table])

    def ids(self, kept: Array | None) -> pl.DataFrame | None:
        """The columns that name each row's item, if there are any."""
        columns = [Column.of(self.base, name, "/id", kept).series for name in self.roles.id_columns]
        return pl.DataFrame(columns) if columns else None

    def unpaired_rows(self) -> dict[str, int]:
        """For each other table, how many of its rows have no partner in `base`."""
        paired = {
            key: int(np.count_nonzero(np.bincount(rows + 1)[1:])) for key, rows in self.partners.items()
        }
        return {key: self.tables[key].frame.height - rows for key, rows in paired.items()}

    def possible_groups(self) -> list[str]:
        """Those of `Roles.ids` that are not known to differ in every row."""
        ids = self.roles.id_columns
        known = look_up(self.base.columns, ids[0]) if self._ids_differ and len(ids) == 1 else None
        return [name for name in self.roles.ids() if name != known]

    def _long_tables(self) -> LongTables:
        request, roles = self.request, self.roles
        whole = [*design_columns(request).items(), *(("/slices", name) for name in roles.slices)]
        whole += [("/average_over", request.average_over)] if request.average_over else []
        whole += [(role.pointer, role.names()[0]) for run in roles.runs for role in run.further.values()]
        explained = [name for name, table in roles.explained().items() if table == roles.base]
        whole += [("/explain", name) for name in explained if request.explain is not True]
        optional = list(dict.fromkeys([*roles.ids(), *explained]))
        return LongTables(
            self.tables, roles.base, roles.shared, roles.runs, roles.id_columns, whole, optional
        )

    def _names(self) -> dict[str, list[str]]:
        return {
            key: [name for name in table.frame.columns if name != ROW] for key, table in self.tables.items()
        }

    def _roles(self) -> Roles:
        return Roles(self.request, self._names())

    def _filter(self) -> None:
        conditions: dict[str, list[str]] = {}
        for name in self.request.where:
            for key in holders(self._names(), name, "/where"):
                conditions.setdefault(key, []).append(name)
        for key, names in conditions.items():
            table = self.tables[key]
            kept = matching(table.frame, {name: self.request.where[name] for name in names})
            self.tables[key] = replace(table, frame=take(table.frame, np.flatnonzero(kept)))
            for other in [other for other in self.tables if not set(names) <= set(conditions.get(other, ()))]:
                self._follow(other, table, kept)

    def _follow(self, key: str, filtered: Table, kept: Bools) -> None:
        """Items that a filter took out of one table also leave a table that lacks its column."""
        ids, table = stated_ids(self.request) or ["id"], self.tables[key]
        if self.request.id or all(look_up(each.frame.columns, "id") for each in (table, filtered)):
            ours, theirs = comparable_ids([table, filtered], ids)
            gone = theirs.filter(~kept).join(theirs.filter(kept), theirs.columns, "anti")
            rows = ours.with_row_index("row").join(gone, ours.columns, "anti", maintain_order="left")["row"]
            self.tables[key] = replace(table, frame=take(table.frame, rows.to_numpy()))

    def _split(self, limits: Limits) -> Splitting:
        """Each model's rows, and then each run's, become a dataset of their own."""
        split, request = Splitting(self.request, self.tables, limits), self.request
        if request.model_column:
            split.by_model(
                request.model_column, holders(self._names(), request.model_column, "/model_column")
            )
            self.request, self.tables = split.request, split.tables
        repeats = any(metric.family == "repeats" for metric in stated_metrics(request))
        if name := request.run_column or (None if repeats else split.assumed_runs()):
            split.by_run(name, holders(self._names(), name, "/run_column"))
            self.request, self.tables = split.request, split.tables
            if not request.run_column:
                taken = f"The ids repeat under each {quote(name)}, so its values were taken as runs."
                self.notes.append(
                    ("design_assumed", f"{taken} State run_column, or rename the column to pool them.")
                )
        return split

    def _spread_lists(self, limits: Limits) -> bool:
        """Lists of numbers that were saved as text become the columns that real lists do. Tags stay as they are."""
        scores = [run.outputs["y_score"] for run in self.roles.runs if "y_score" in run.outputs]
        any_spread = False
        for role in self.roles.all():
            table = self.tables[role.table]
            text = (
                table.frame.get_column(role.columns, default=None) if isinstance(role.columns, str) else None
            )
            if text is None or not may_be_lists(text):
                continue
            columns = spread_numbers(Column(text, role.pointer).series, limits)
            if columns and (
                role in scores or len(columns) == 1 or all(c.is_in([0.0, 1.0]).all() for c in columns)
            ):
                frame = table.frame.drop(pl.selectors.by_name(text.name)).with_columns(columns)
                self.tables[role.table], any_spread = replace(table, frame=frame), True
        return any_spread

    def _pair(self) -> None:
        roles, request = self.roles, self.request
        others = {key: self.tables[key] for key in roles.paired}
        scored = any(run.table == roles.base for run in roles.runs)
        pairing = pair(self.tables[roles.base], others, roles.id_columns, request.missing == "drop", scored)
        self.partners, self._ids_differ = pairing.partners, pairing.ids_differ
        if pairing.base_rows is not None:
            self.base = take(self.base, pairing.base_rows)
        if pairing.shares is not None:
            weight = Column.of(self.base, request.weight, "/weight").numbers() if request.weight else 1
            self.base = self.base.with_columns(pl.Series(_SHARE, pairing.shares * weight))
            self.request = request.model_copy(update={"weight": _SHARE})
            self.weighted_by_item = True
        for key, ours, theirs in roles.must_agree():
            other = Column.of(others[key].frame, theirs, "/id", self.partners[key])
            truth = Column.of(self.base, ours, "/y_true")
            require_agreement(truth, other, self.partners[key] >= 0, others[key].name)

    def _cluster_by_id(self) -> None:
        """Rows with one id are one cluster, unless the request says how rows depend on each other."""
        request, ids = self.request, self.ids(None)
        if ids is None or request.cluster or request.block or request.independent:
            return
        self._ids_differ = self._ids_differ or all_differ(ids.hash_rows().to_numpy())
        if not self._ids_differ:
            ids.columns = list(map(str, range(ids.width)))
            unnamed = pl.when(pl.all_horizontal(pl.all().is_null())).then(-1 - pl.int_range(pl.len()))
            item = ids.to_series()
            if ids.width > 1 or item.has_nulls() or not item.dtype.is_integer():
                item = ids.select(unnamed.otherwise(pl.struct(pl.all()).rank("dense"))).to_series()
            self.base = self.base.with_columns(item.alias(_ITEM))
            self.request = request.model_copy(update={"cluster": _ITEM})
            self.clustered_by_id = True
