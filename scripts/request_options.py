"""Write down the requests' fields for the command line, which would start slowly if it loaded the models."""

import inspect
import json
from pathlib import Path
from typing import Any

from booteval.jobs.kinds import KINDS
from booteval.schema.base import FieldGroup

TARGET = Path(__file__).parents[1] / "cli" / "booteval_cli" / "request_fields.json"
SHAPES = {"boolean": "flag", "integer": "integer", "number": "number", "string": "text"}


def describe(field: dict[str, Any]) -> dict[str, Any]:
    """What an option needs to know of a field's JSON Schema."""
    branches = [branch for branch in field.get("anyOf", [field]) if branch.get("type") != "null"]
    types = [branch.get("type") for branch in branches]
    if "array" in types and "object" not in types:
        item = branches[types.index("array")].get("items", {})
        kinds = {branch.get("type") for branch in item.get("anyOf", [item])}
        shape = "texts" if "string" in kinds else "values"
    elif "integer" in types and "string" in types and "boolean" not in types:
        shape = "value"
    elif "string" in types:
        shape = "text"
    elif isinstance(branches[0].get("additionalProperties"), dict):
        shape = "pairs"
    else:
        shape = SHAPES.get(types[0], "value")
    choices = [choice for branch in branches for choice in branch.get("items", branch).get("enum", [])]
    return {
        "shape": shape,
        "help": field.get("description", ""),
        "choices": choices,
        "default": field.get("default"),
    }


def heading(request: type[FieldGroup], field: str) -> str:
    """That of the group which declares a field."""
    return next(group.heading for group in request.__mro__ if field in inspect.get_annotations(group))


def text() -> str:
    """One line for each field of each kind of job."""
    kinds = []
    for name, kind in KINDS.items():
        fields = kind.request.model_json_schema()["properties"]
        del fields["data"]  # it comes as a file
        options = {key: {"heading": heading(kind.request, key)} | describe(f) for key, f in fields.items()}
        lines = [f"    {json.dumps(key)}: {json.dumps(option)}" for key, option in options.items()]
        kinds.append(f'  "{name}": {{\n' + ",\n".join(lines) + "\n  }")
    return "{\n" + ",\n".join(kinds) + "\n}\n"


if __name__ == "__main__":
    TARGET.write_text(text())
