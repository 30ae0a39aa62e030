"""The summaries that outlive their jobs."""

from datetime import datetime
from typing import Self

from pydantic import Field

from booteval.schema.base import Output, Verdict
from booteval.schema.kinds import AnyResult


class SummaryEstimate(Output):
    """One metric of one model, on all rows."""

    model: str
    metric: str
    estimate: float | None
    low: float | None
    high: float | None


class ResultSummary(Output):
    """What is kept of a result."""

    verdict: Verdict | None
    verdicts: dict[str, Verdict] = Field(description="Of each model that the gate judged.")
    challengers: list[str] = Field(description="The models other than a named baseline.")
    gate_metrics: list[str] = Field(default_factory=list, description="Those that the gate judged.")
    estimates: list[SummaryEstimate]
    rows: int
    confidence_level: float
    data_sha256: str
    test_set: str | None = Field(description="The same for jobs with the same true values.")

    @classmethod
    def of(cls, result: AnyResult, baseline: str | None = None) -> Self:
        """The summary of a result whose request named this `baseline`."""
        if result.kind == "choose_rows":
            made = {"confidence_level": result.confidence_level, "data_sha256": result.data_sha256}
            nothing: dict[str, object] = {
                "verdict": None,
                "verdicts": {},
                "challengers": [],
                "estimates": [],
                "test_set": None,
            }
            return cls.model_validate({"rows": result.table_rows, **made, **nothing})
        whole = [e for e in result.estimates if e.label is None and not e.slice]
        models = [e.model for e in result.gate] or [e.model for e in whole if e.model != baseline]
        return cls(
            verdict=result.verdict,
            verdicts={outcome.model: outcome.verdict for outcome in result.gate},
            challengers=list(dict.fromkeys(models or (e.model for e in whole))),
            gate_metrics=list(
                dict.fromkeys(rule.metric for outcome in result.gate for rule in outcome.rules)
            ),
            estimates=[SummaryEstimate.model_validate(each, from_attributes=True) for each in whole],
            rows=result.rows,
            confidence_level=result.provenance.confidence_level,
            data_sha256=result.provenance.data_sha256,
            test_set=result.provenance.test_set,
        )


class HistoryItem(ResultSummary):
    """A job that succeeded."""

    id: str
    created_at: datetime
    metadata: dict[str, str]
    job_stored: bool = Field(description="False once the job itself has expired.")
    challengers_tried: int | None = Field(description="On this test set, in all of your summaries.")


class History(Output):
    """A page of summaries, oldest first."""

    items: list[HistoryItem]
    next_cursor: str | None = Field(description="Pass it as `cursor` for the next page; null on the last.")
