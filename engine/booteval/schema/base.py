"""What all request and result models share."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictFloat, StrictInt, model_validator
from pydantic_core import PydanticCustomError

from booteval.errors import quote, suggest

Name = Annotated[str, Field(min_length=1, max_length=256)]
Source = Annotated[str, Field(min_length=1, max_length=2048)]
COLUMN = object()
"""Marks a field that names a column. In a Python call, such a field may hold the column itself."""
ColumnName = Annotated[Name | None, COLUMN]
Label = StrictBool | StrictInt | StrictFloat | str
Level = Annotated[float, Field(ge=0.5, le=0.9999)]
Verdict = Literal["pass", "fail", "inconclusive"]
ProportionMethod = Literal["auto", "normal", "wilson", "clopper_pearson", "agresti_coull", "jeffreys"]
Correction = Literal["holm", "bonferroni", "fdr_bh", "none"]


class Input(BaseModel):
    """Part of a request. An unknown field is an error that offers the nearest name."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, value: Any) -> Any:
        if isinstance(value, dict) and cls.model_config["extra"] == "forbid":
            for name in value:
                if name not in cls.__pydantic_fields__:
                    message = f"Unknown field {quote(name)}.{suggest(str(name), cls.__pydantic_fields__)}"
                    raise PydanticCustomError(
                        "unknown_field", "{message}", {"message": message, "field": str(name)[:256]}
                    )
        return value


class FieldGroup(Input):
    """Fields that belong together. A request inherits the groups that its kind of job takes.

    A field that is added to a group reaches HTTP, Python and the command line, once `scripts/generate` has run.
    """

    heading: ClassVar[str]
    """What the command's `--help` lists the fields under."""

    @classmethod
    def column_fields(cls) -> list[str]:
        """The fields that name a column."""
        return [name for name, field in cls.model_fields.items() if COLUMN in field.metadata]


class Output(BaseModel):
    """Part of an answer. An undefined number is null."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True, defer_build=True)
