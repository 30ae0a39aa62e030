"""What a result can do beyond holding numbers: print, render, convert and export."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from os import PathLike
from typing import TYPE_CHECKING, Annotated, Any, Self, cast, get_args

from pydantic import Field, PrivateAttr

from booteval.api.saving import save
from booteval.errors import InputError
from booteval.schema import choose_rows, job, out_of_bag, predictions, preferences
from booteval.schema.base import Output
from booteval.schema.result import ExportFormat, PlotFormat, ResultList

if TYPE_CHECKING:
    import polars as pl

    from booteval.arrays import Floats
    from booteval.schema.kinds import AnyResult, JobResult


@dataclass(frozen=True)
class _Downloads:
    """The way back to a job's large outputs. It is no part of a result's value, so a pickle drops it."""

    replicates: "Callable[[], pl.DataFrame] | None" = field(default=None, compare=False)
    per_row: "Callable[[], pl.DataFrame] | None" = field(default=None, compare=False)
    job: tuple[str, datetime] | None = field(default=None, compare=False)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Downloads, ()


class Presentable(Output):
    """What the results of all kinds of job can do. Each renderer is imported when it is first used."""

    _downloads: _Downloads = PrivateAttr(default_factory=_Downloads)

    def attach(
        self,
        replicates: "Callable[[], pl.DataFrame]",
        per_row: "Callable[[], pl.DataFrame] | None",
        job: tuple[str, datetime] | None = None,
    ) -> Self:
        """Say where `replicates()` and `per_row()` come from, and the id and the date of a service's job."""
        self._downloads = _Downloads(replicates, per_row, job)
        return self

    def replicates(self) -> "pl.DataFrame":
        """Every resample's values."""
        if self._downloads.replicates is None:
            raise InputError("not_available", "A result that was pickled or parsed holds no replicates.")
        return self._downloads.replicates()

    def per_row(self) -> "pl.DataFrame":
        """Each row's losses in a comparison, the most harmed first; or its output out of bag, or over runs."""
        if self._downloads.per_row is None:
            detail = (
                "Per-row output comes with a fresh result of paired models, runs, explain or out-of-bag fits."
            )
            raise InputError("not_available", detail)
        return self._downloads.per_row()

    def to_polars(self, part: ResultList = "estimates") -> "pl.DataFrame":
        """One of the result's lists as a data frame, with a column such as `bootstrap_low` per number."""
        from booteval.report.frames import to_frame

        return to_frame(self._result(), part)

    def to_pandas(self, part: ResultList = "estimates") -> Any:
        """The same as `to_polars`, for pandas."""
        import pandas as pd  # type: ignore[import-untyped]

        return pd.DataFrame(self.to_polars(part).to_dict(as_series=False))

    def report(
        self,
        path: str | PathLike[str] | None = None,
        metadata: Mapping[str, str] | None = None,
        rows: int = 0,
    ) -> str:
        """The report as one self-contained HTML page, also written to `path`. It lists so many `rows` of `per_row`."""
        from booteval.report.listings import MAX_ROWS
        from booteval.report.page import render_report

        listed = self.per_row().head(min(rows, MAX_ROWS)) if rows > 0 else None
        page = render_report(self._result(), metadata, self._downloads.job, rows=listed)
        if path is not None:
            save(path, page)
        return page

    def plot_names(self) -> list[str]:
        """The plots that this result has."""
        from booteval.report.plots import plot_names

        return plot_names(self._result())

    def plot(self, name: str, format: PlotFormat = "svg") -> bytes:
        """One plot, as the content of an image file."""
        from booteval.report.plots import render_plot

        return render_plot(self._result(), name, format)

    def export(self, format: ExportFormat, metadata: Mapping[str, str] | None = None) -> str:
        """The result as Markdown, CSV, JUnit XML, or the JSON that another tool reads."""
        from booteval.report.exports import export

        return export(self._result(), format, metadata)[0].decode()

    def flat(self) -> dict[str, float | str]:
        """Keys such as `accuracy/low` and their values, for an experiment tracker."""
        from booteval.report.exports import flat

        return flat(self._result())

    def __str__(self) -> str:
        from booteval.report.text import render_text

        return render_text(self._result())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        from booteval.report.page import render_notebook

        return render_notebook(self._result())

    def _result(self) -> "JobResult":
        return cast("JobResult", self)


class PredictionsResult(Presentable, predictions.PredictionsResult):
    """How good the predictions are, and how sure that is."""


class OutOfBagResult(Presentable, out_of_bag.OutOfBagResult):
    """How well a learning algorithm will do on new data, and how sure that is."""


class PreferencesResult(Presentable, preferences.PreferencesResult):
    """Each model's rating, from the best down, and how sure that is."""


class ChooseRowsResult(choose_rows.ChooseRowsResult):
    """Which rows to label, and what that will buy."""

    def label_chance(self) -> "Floats":
        """The column for `evaluate`: a chance for each row that was chosen, now or earlier, and NaN for the others."""
        import numpy as np

        column = np.full(self.table_rows, np.nan)
        column[self.rows + self.earlier_rows] = self.chances + self.earlier_chances
        return column

    def attach(self, *_: object) -> Self:
        """It holds all its output."""
        return self

    def __str__(self) -> str:
        from booteval.report.choice import render_choice

        return render_choice(self)


Result = PredictionsResult | OutOfBagResult | PreferencesResult | ChooseRowsResult
_PRESENTABLE = {kind.model_fields["kind"].default: kind for kind in get_args(Result)}


def presentable(result: "AnyResult") -> Result:
    """A job's plain result, with the conveniences."""
    return cast(Result, _PRESENTABLE[result.kind].model_construct(result.model_fields_set, **vars(result)))


class Job(job.Job):
    """One evaluation on a service."""

    result: Annotated[Result, Field(discriminator="kind")] | None = None
