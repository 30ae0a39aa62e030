"""The one validator behind HTTP, Python and the command line. Its errors never echo the request."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from booteval.errors import MAX_QUOTED, MAX_QUOTED_LENGTH, InputError, pointer_step

SHOULD_BE = "Input should be "

Model = TypeVar("Model", bound=BaseModel)


def validate(model: type[Model], document: dict[str, Any]) -> Model:
    """The model in decoded JSON, or in a call's keyword arguments."""
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise invalid(error.errors(include_url=False, include_input=False), document) from None


def invalid(faults: Iterable[Mapping[str, Any]], document: object) -> InputError:
    """One error for Pydantic's faults in `document`, the most specific first."""
    by_pointer: dict[str, list[str]] = {}
    for fault in faults:
        path = list(_path(fault, document))
        pointer = "".join(pointer_step(step[:MAX_QUOTED_LENGTH]) for step in path)
        message = fault["msg"].removeprefix("Value error, ")
        by_pointer.setdefault(pointer, []).append(message)
        if len(by_pointer) > 10 * MAX_QUOTED:
            break
    # Each branch of a union reports a fault of its own; the one that got furthest is the one meant.
    errors = [
        (pointer, _either(messages))
        for pointer, messages in by_pointer.items()
        if not any(other.startswith(f"{pointer}/") for other in by_pointer)
    ][:MAX_QUOTED]
    detail = " ".join(f"{pointer[1:]}: {sentence}".lstrip(": ") for pointer, sentence in errors)
    return InputError("invalid_request", detail, errors[0][0], faults=errors)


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
        if (isinstance(value, dict) and step in value) or (
            isinstance(value, list | tuple) and isinstance(step, int)
        ):
            value = value[step]
            yield str(step)
    if fault["type"] == "missing":
        yield str(fault["loc"][-1])
    elif fault["type"] == "unknown_field":
        yield fault["ctx"]["field"]
