"""From the bytes of a request to a checked model, with errors that never echo the body."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

import pydantic_core
from pydantic import BaseModel, ValidationError

from booteval.errors import MAX_QUOTED, MAX_QUOTED_LENGTH, InputError, pointer_step, quote, suggest
from booteval.jobs import JobRequest
from booteval.schema.job import FieldError, Problem
from booteval.schema.out_of_bag import OutOfBagRequest
from booteval.schema.predictions import PredictionsRequest
from booteval_workers.runtime.settings import Settings

KINDS: dict[str, type[PredictionsRequest | OutOfBagRequest]] = {
    "predictions": PredictionsRequest,
    "out_of_bag": OutOfBagRequest,
}

SHOULD_BE = "Input should be "

Model = TypeVar("Model", bound=BaseModel)


class InvalidFields(InputError):
    """Several faults at once."""

    errors: list[FieldError]


def problem(error: InputError) -> Problem:
    """The problem document of an error."""
    document = Problem.of(error)
    if isinstance(error, InvalidFields):
        document.errors = error.errors
    return document


def decode(body: bytes, settings: Settings) -> dict[str, Any]:
    """A JSON object. NaN passes here, so that the check of its column can name the row."""
    try:
        document = pydantic_core.from_json(body)
    except ValueError as error:
        raise InputError("invalid_json", f"The body is not valid JSON: {error}.", status=400) from None
    if not isinstance(document, dict):
        raise InputError("invalid_request", "The body must be a JSON object.")
    level = [value for name, value in document.items() if name != "data"]
    depth = 1
    while level := [value for value in level if isinstance(value, dict | list)]:
        depth += 1
        if depth > settings.max_nesting:
            detail = f"The body is nested more than {settings.max_nesting} deep (BOOTEVAL_MAX_NESTING)."
            raise InputError("limit_exceeded", detail)
        level = [item for value in level for item in (value.values() if isinstance(value, dict) else value)]
    return document


def validate(model: type[Model], document: dict[str, Any]) -> Model:
    """The model in a decoded body."""
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise invalid(error.errors(include_url=False, include_input=False), document) from None


def job_request(document: dict[str, Any]) -> JobRequest:
    """The job in a decoded body."""
    kind = document.get("kind", "predictions")
    if not isinstance(kind, str) or kind not in KINDS:
        detail = f"kind is 'predictions' or 'out_of_bag', not {quote(kind)}.{suggest(str(kind), KINDS)}"
        raise InputError("invalid_request", detail, "/kind")
    if "kind" not in document and {"estimator", "target"} & document.keys():
        raise InputError("invalid_request", 'To fit an estimator, add "kind": "out_of_bag".', "/kind")
    return validate(KINDS[kind], document)


def invalid(faults: Iterable[Mapping[str, Any]], document: object) -> InvalidFields:
    """One error for Pydantic's faults in `document`, the most specific first."""
    found: dict[str, list[str]] = {}
    for fault in faults:
        path = list(_path(fault, document))
        pointer = "".join(pointer_step(step[:MAX_QUOTED_LENGTH]) for step in path)
        message = fault["msg"].removeprefix("Value error, ")
        found.setdefault(pointer, []).append(message)
        if len(found) > 10 * MAX_QUOTED:
            break
    # Each branch of a union reports a fault of its own; the one that got furthest is the one meant.
    errors = [
        FieldError(pointer=pointer, detail=_either(messages))
        for pointer, messages in found.items()
        if not any(other.startswith(f"{pointer}/") for other in found)
    ][:MAX_QUOTED]
    error = InvalidFields(
        "invalid_request", " ".join(f"{e.pointer[1:]}: {e.detail}".lstrip(": ") for e in errors)
    )
    error.errors = errors
    return error


def _either(messages: list[str]) -> str:
    """One sentence from what the branches of a union said of the same value."""
    specific = [message for message in messages if not message.startswith(SHOULD_BE)]
    wanted = dict.fromkeys(
        message.removeprefix(SHOULD_BE).partition(" or instance of")[0] for message in messages
    )
    sentence = specific[0] if specific else SHOULD_BE + " or ".join(wanted)
    return sentence if sentence.endswith((".", "?")) else f"{sentence}."


def _path(fault: Mapping[str, Any], value: Any) -> Iterator[str]:
    """The steps of a fault's location that are in the document, and not the name of a union's branch."""
    for step in fault["loc"]:
        if (isinstance(value, dict) and step in value) or (isinstance(value, list) and isinstance(step, int)):
            value = value[step]
            yield str(step)
    if fault["type"] == "missing":
        yield str(fault["loc"][-1])
    elif fault["type"] == "unknown_field":
        yield fault["ctx"]["field"]
