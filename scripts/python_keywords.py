"""Write the requests' fields as typed keywords, which editors complete and type checkers check."""

import json
import subprocess
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from booteval.schema.breakdown import Breakdown, Sliced
from booteval.schema.out_of_bag import Learner
from booteval.schema.predictions import ModelColumns, PredictionsFields, Run
from booteval.schema.request import JobFields, TaskFields
from scripts.request_schemas import CALCULATORS, JOBS, Schema, branches, objects, referent

TARGET = Path(__file__).parents[1] / "engine" / "booteval" / "api" / "keywords.py"
HEAD = '''"""The keywords of the Python calls, for editors and type checkers. `scripts/generate` writes this file."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Required, TypeAlias, TypedDict

from booteval.schema import request

Column: TypeAlias = Any
"""A column's name, or the column itself."""
Source: TypeAlias = Any
"""A path, or a table in memory."""
ArrayLike: TypeAlias = Any
"""A list, or an array of any library."""
Metric: TypeAlias = str | Mapping[str, Any] | request.MetricSpec | Callable[..., Any]
'''
SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
WIDER = {name: "Column" for job in JOBS for name in job.column_fields()} | {
    "dataset": "Source",
    "metrics": "Sequence[Metric] | Metric | None",
    "slices": "Sequence[str | Cut | Mapping[str, Any] | Sequence[Any]] | Cut | Mapping[str, Column]",
    "select": "str | Select | Mapping[str, Any] | None",
    "where": "Mapping[str, Any]",
    **dict.fromkeys(("labels", "thresholds", "bins", "resamples"), "ArrayLike"),
    **dict.fromkeys(("estimator", "positive_label"), "Any"),
}
"""The fields that take more in Python than in JSON, as `booteval.api.arguments` reads them."""
PARTS = ("Block", "Cut", "Rule", "Select", "Run", "ModelColumns", "Learner")
"""The objects inside a request that get a class."""
GROUPS = (Run, ModelColumns, Learner, Sliced, Breakdown, JobFields, TaskFields, PredictionsFields)
"""The classes that others inherit their keys from."""
TRUTH = {"description": "A table or file of true values, which makes `data` the models' own."}


def annotation(field: Schema) -> str:
    """A field's type. An object may be any mapping, since a dict that was built beforehand is no TypedDict."""
    names = []
    for branch in branches(field):
        if (part := referent(branch)) == "MetricSpec":
            names.append("Metric")
        elif part:
            names += [part] * (part in PARTS) + ["Mapping[str, Any]"]
        elif "enum" in branch:
            names.append(f"Literal{json.dumps(branch['enum'])}")
        elif "const" in branch:
            names.append(f"Literal[{json.dumps(branch['const'])}]")
        elif branch["type"] == "array":
            names.append(f"Sequence[{annotation(branch['items'])}]")
        elif branch["type"] == "object":
            names.append(f"Mapping[str, {annotation(branch['additionalProperties'])}]")
        else:
            names.append(SCALARS[branch["type"]])
    return " | ".join(dict.fromkeys(names))


def typed_dict(name: str, schema: Schema, bases: Sequence[type[BaseModel]] = ()) -> str:
    """A class with a documented key for each field that it does not inherit."""
    skipped = {"kind", "data", *(key for base in bases for key in base.model_fields)}
    fields = {key: field for key, field in schema["properties"].items() if key not in skipped}
    lines = [f'"""{schema["description"]}"""', ""]
    for key, field in (fields | ({"truth": TRUTH} if name == "PredictionsRequest" else {})).items():
        hint = "Source" if field is TRUTH else WIDER.get(key) or annotation(field)
        needed = name in PARTS and key in schema.get("required", ())  # a request can stand for its keywords
        default = "" if field.get("default") is None else f" Default: {field['default']!r}."
        lines.append(f"{key}: Required[{hint}]" if needed else f"{key}: {hint}")
        lines += textwrap.wrap(f'"""{field["description"]}{default}"""', 106)
    body = textwrap.indent("\n".join(lines), "    ")
    parents = ", ".join(base.__name__ for base in bases) or "TypedDict"
    return f"class {name.replace('Request', 'Keywords')}({parents}, total=False):\n{body}\n"


def nearest_groups(model: type[BaseModel]) -> list[type[BaseModel]]:
    """Those of `GROUPS` that a model inherits, other than through another of them."""
    groups = [group for group in GROUPS if group in model.__mro__[1:]]
    return [group for group in groups if not any(group in other.__mro__[1:] for other in groups)]


def text() -> str:
    """The module, as the formatter leaves it."""
    schemas, models = objects(), {model.__name__: model for model in (*GROUPS, *JOBS, *CALCULATORS)}
    classes = [typed_dict(name, schemas[name]) for name in PARTS if name not in models]
    classes += [typed_dict(name, m.model_json_schema(), nearest_groups(m)) for name, m in models.items()]
    source = "\n\n".join([HEAD, *classes])
    formatter = [sys.executable, "-m", "ruff", "format", "--stdin-filename", str(TARGET)]
    return subprocess.run(formatter, input=source, capture_output=True, encoding="utf-8", check=True).stdout


if __name__ == "__main__":
    TARGET.write_text(text(), encoding="utf-8")
