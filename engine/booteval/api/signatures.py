"""A request's fields in the signature and the docstring of a call, for `help` and for notebooks' completion.

Type checkers and editors read the same fields from `keywords.py`, which is never imported.
"""

from collections.abc import Callable
from functools import cache
from inspect import Parameter, cleandoc, signature
from typing import Any, TypeVar

from pydantic import BaseModel

Call = TypeVar("Call", bound=Callable[..., Any])


def takes(request: type[BaseModel], *further: str) -> Callable[[Call], Call]:
    """Show the fields of `request`, and `further` keywords, in the place of the call's `**fields`."""

    def show(call: Call) -> Call:
        keywords, listing = _described(request)
        declared = signature(call)
        named = [
            p.replace(annotation=p.empty) for p in declared.parameters.values() if p.kind != p.VAR_KEYWORD
        ]
        extra = [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in further]
        vars(call)["__signature__"] = declared.replace(parameters=[*named, *extra, *keywords])
        call.__doc__ = f"{cleandoc(call.__doc__ or '')}\n\nKeywords:\n{listing}"
        return call

    return show


@cache
def _described(request: type[BaseModel]) -> tuple[list[Parameter], str]:
    keywords, lines = [], []
    for name, field in request.model_fields.items():
        if name not in ("kind", "data"):
            default = Parameter.empty if field.is_required() else field.get_default(call_default_factory=True)
            keywords.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default))
            lines.append(f"    {name}: {field.description}")
    return keywords, "\n".join(lines)
