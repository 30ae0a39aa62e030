"""The requests' fields as JSON Schema, for the scripts that generate code and docs from them."""

from typing import Any

from booteval.jobs.kinds import KINDS
from booteval.schema.calculators import ProportionRequest, SampleSizeRequest
from booteval.schema.out_of_bag import ResamplesRequest

Schema = dict[str, Any]

JOBS = [kind.request for kind in KINDS.values()]
CALCULATORS = [ProportionRequest, SampleSizeRequest]


def objects() -> dict[str, Schema]:
    """Every request, and every object inside one, by the name of its class."""
    found: dict[str, Schema] = {}
    for request in (*JOBS, *CALCULATORS, ResamplesRequest):
        schema = request.model_json_schema()
        found |= schema.pop("$defs", {}) | {request.__name__: schema}
    return {name: schema for name, schema in found.items() if "properties" in schema}


def branches(field: Schema) -> list[Schema]:
    """What a field may be."""
    return [leaf for branch in field["anyOf"] for leaf in branches(branch)] if "anyOf" in field else [field]


def referent(branch: Schema) -> str:
    """The class that a branch refers to, if any."""
    return str(branch.get("$ref", "")).rpartition("/")[2]
