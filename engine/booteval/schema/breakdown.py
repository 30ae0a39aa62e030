"""The fields that break a result down: by slice, by threshold and along a curve."""

from pydantic import Field

from booteval.schema.base import Input


class Breakdown(Input):
    """What a job gives beside its metrics on all rows."""

    thresholds: list[float] = Field(
        default_factory=list, max_length=50, description="Add a table of the label metrics at these scores."
    )
