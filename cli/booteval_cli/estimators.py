"""`--estimator`, which is written as Python is. It is parsed, and never run."""

import ast
import re
from typing import Any

import typer

_JSON_CONSTANTS = {"true": True, "false": False, "null": None}


def learners(values: list[str]) -> dict[str, Any]:
    """The fields for `--estimator`, whose items are `PIPELINE` or `MODEL=PIPELINE`."""
    models: dict[str, Any] = {}
    for value in values:
        named = re.fullmatch(r"([^=(|]+)=(.+)", value)
        steps = _pipeline((named[2] if named else value).strip())
        estimator = steps if len(steps) > 1 else steps[0]
        if len(values) == 1 and not named:
            return {"estimator": estimator}
        model = named[1].strip() if named else steps[-1]["type"]
        if model in models:
            detail = f"two models are called {model!r}. Name them, as in 'weak={value}'."
            raise typer.BadParameter(detail, param_hint="--estimator")
        models[model] = {"estimator": estimator}
    return {"models": models} if models else {}


def _pipeline(text: str) -> list[dict[str, Any]]:
    try:
        return _steps(ast.parse(text, mode="eval").body, text)
    except (SyntaxError, ValueError, RecursionError):
        detail = f"{text!r} is no estimator. Write it as 'StandardScaler | LogisticRegression(C=0.1)'."
        raise typer.BadParameter(detail, param_hint="--estimator") from None


def _steps(node: ast.expr, text: str) -> list[dict[str, Any]]:
    match node:
        case ast.BinOp(left, ast.BitOr(), right):
            return _steps(left, text) + _steps(right, text)
        case ast.Name(name):
            return [{"type": name, "params": {}}]
        case ast.Call(ast.Name(name), [], keywords) if all(keyword.arg for keyword in keywords):
            return [{"type": name, "params": {k.arg: _value(k.value, text) for k in keywords}}]
    raise ValueError


def _value(node: ast.expr, text: str) -> Any:
    """As JSON would hold it. What is no literal or estimator is a word, such as newton-cg."""
    match node:
        case ast.Call():
            return _steps(node, text)[0]
        case ast.Tuple(items) | ast.List(items):
            return [_value(item, text) for item in items]
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            return {str(key and _value(key, text)): _value(value, text) for key, value in pairs}
        case ast.Constant(str() | int() | float() | None) | ast.UnaryOp(_, ast.Constant(int() | float())):
            return ast.literal_eval(node)
    word = ast.get_source_segment(text, node) or ""
    return _JSON_CONSTANTS.get(word, word)
