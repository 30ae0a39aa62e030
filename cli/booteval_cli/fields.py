"""From the words of a command line to the fields of a request."""

import glob
import json
import re
import tomllib
from pathlib import Path
from typing import Any

import typer

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_BOUND = re.compile(rf"(.+?)\s*([<>])=\s*({_NUMBER})")
_VERSUS = re.compile(rf"(.+?):(better|not[-_]worse)(?::({_NUMBER}))?")
_GAP = re.compile(rf"(.+?):gap\s*(?:<=|:)\s*({_NUMBER})")
_FORMULA = re.compile(
    r"\s*(?P<name>[^=:]+?)\s*(?::\s*(?P<better>higher|lower)\s*)?=(?P<formula>.+)", re.DOTALL
)
_END = re.compile(r"([^<>=]+?)\s*(>=|<(?!=))\s*([^=]+)")
_LIST_ITEM = re.compile(r"(?:[^,(]|\([^)]*\)?)+")


def spec(path: Path) -> dict[str, Any]:
    """The fields in a file of YAML or TOML, by its suffix, or else of JSON."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    format = {".yaml": "YAML", ".yml": "YAML", ".toml": "TOML"}.get(path.suffix.lower(), "JSON")
    try:
        content = path.read_bytes()
        if format == "TOML":
            content = json.dumps(tomllib.loads(content.decode("utf-8-sig")), default=str).encode()
        elif format == "YAML":  # 1.2, in which `no` is a word and 1e-3 a number
            content = json.dumps(YAML(typ="safe", pure=True).load(content), default=str).encode()
        fields = json.loads(content)
    except OSError as error:
        raise typer.BadParameter(f"cannot read {path}: {error.strerror}.", param_hint="--spec") from None
    except (ValueError, TypeError, RecursionError, YAMLError) as error:
        raise typer.BadParameter(f"{path} is not {format}: {error}.", param_hint="--spec") from None
    if not isinstance(fields, dict) or {"data", "progress"} & fields.keys():
        raise typer.BadParameter("it must be an object of request fields, without data.", param_hint="--spec")
    return fields


def items(words: list[str]) -> list[Any]:
    """Those of an option that can be repeated. Each word is a list with commas, or one item in JSON."""
    listed: list[Any] = []
    for word in words:
        if (item := structure(word)) is not word:
            listed.append(item)
        else:
            listed += filter(None, map(str.strip, _LIST_ITEM.findall(word)))
    return listed


def values(words: list[str]) -> list[Any]:
    """The same, where an item may be a number, true, false or null."""
    return [value(item) if isinstance(item, str) else item for item in items(words)]


def conditions(words: list[str]) -> dict[str, Any]:
    """The values, or the range, that `--where` keeps in each column."""
    listed: dict[str, list[str]] = {}
    ranges: dict[str, dict[str, Any]] = {}
    for word in words:
        if match := _END.fullmatch(word):
            ranges.setdefault(match[1], {})["from" if match[2] == ">=" else "under"] = value(match[3])
        elif re.fullmatch(r"[^=]+(<=|>)[^=]*", word):
            raise typer.BadParameter("write a range with >= and <, as 'age>=60'.", param_hint="--where")
        else:
            ((column, text),) = pairs([word], "--where").items()
            listed.setdefault(column, []).append(text)
    if listed.keys() & ranges.keys():
        raise typer.BadParameter("a column takes values or a range, not both.", param_hint="--where")
    return listed | ranges


def formula(word: str) -> dict[str, Any]:
    """One `--formula`."""
    if not (match := _FORMULA.fullmatch(word)):
        detail = "write it as 'usd=mean(cost)' or, with the way that is better, 'usd:lower=mean(cost)'."
        raise typer.BadParameter(detail, param_hint="--formula")
    return {name: text for name, text in match.groupdict().items() if text}


def pairs(words: list[str], option: str = "--metadata") -> dict[str, str]:
    """The items of an option that takes `KEY=VALUE`."""
    if not all("=" in word for word in words):
        raise typer.BadParameter("write it as KEY=VALUE.", param_hint=option)
    return dict(word.split("=", 1) for word in words)


def value(text: str) -> Any:
    """A number, true, false, null, a list or an object, where the text is that in JSON; or else the text."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def structure(text: str) -> Any:
    """As `value`, for lists and objects only."""
    return value(text) if text.startswith(("{", "[")) else text


def assign(request: dict[str, Any], settings: list[str]) -> None:
    """Apply each `--set`, such as `models.new.threshold=0.3`."""
    for path, text in pairs(settings, "--set").items():
        *steps, last = path.split(".")
        holder = request
        for step in steps:
            holder = holder.setdefault(step, {})
            if not isinstance(holder, dict):
                raise typer.BadParameter(f"{step} is no object. Give it whole, as JSON.", param_hint="--set")
        holder[last] = value(text)


def rule(text: str) -> dict[str, Any]:
    """One `--gate`."""
    if isinstance(written := structure(text), dict):
        return written
    if match := _GAP.fullmatch(text.strip()):
        return {"metric": match[1], "gap_at_most": float(match[2])}
    if match := _BOUND.fullmatch(text.strip()):
        return {"metric": match[1], "at_least" if match[2] == ">" else "at_most": float(match[3])}
    if match := _VERSUS.fullmatch(text.strip()):
        metric, goal, margin = match.groups()
        return {"metric": metric, "versus_baseline": goal.replace("-", "_"), "margin": float(margin or 0)}
    raise typer.BadParameter(
        f"{text!r} is no rule. Write 'f1>=0.8', 'rmse<=2', 'f1:better', 'f1:not_worse:0.01' or 'f1:gap<=0.1'."
        " Put it in quotes.",
        param_hint="--gate",
    )


def model_columns(outputs: dict[str, list[str]]) -> dict[str, Any]:
    """The fields for `--y-pred`, `--y-score` and `--value`, whose items are `COLUMN` or `MODEL=COLUMN`."""
    by_role = {role: list(map(_named, words)) for role, words in outputs.items()}
    for role, named in by_role.items():
        if len({model for model, _ in named}) == 1 < len(named):  # columns such as lr=0.1 and lr=0.2
            by_role[role] = [(None, word) for word in outputs[role]]
    if all(len(named) == 1 and named[0][0] is None for named in by_role.values()):
        return {role: structure(named[0][1]) for role, named in by_role.items()}
    if len(by_role) > 1 and not all(model for named in by_role.values() for model, _ in named):
        raise typer.BadParameter("say whose each column is, as in --y-pred new=label --y-score new=score.")
    models: dict[str, dict[str, Any]] = {}
    for role, named in by_role.items():
        for model, column in named:
            if role in models.setdefault(model or column, {}):
                raise typer.BadParameter(f"the model {model or column!r} has {role} twice.")
            models[model or column][role] = structure(column)
    return {"models": models}


def _named(item: str) -> tuple[str | None, str]:
    name, equals, rest = item.partition("=")
    is_model = (
        equals and not item.startswith("{") and all(name.count(a) == name.count(b) for a, b in ("()", "[]"))
    )
    return (name, rest or name) if is_model else (None, item)


def model_files(words: list[str]) -> dict[str, list[str]]:
    """By model, the paths given as `[MODEL=]PATH`, which are its runs. A model is called after its file by default."""
    named = [(None, word) if _is_path(word) else _named(word) for word in words]
    stems = [Path(path).name.partition(".")[0] or path for _, path in named]
    if len(set(stems)) < len(stems):  # such as old/predictions.csv and new/predictions.csv
        stems = [Path(path).parent.name or stem for (_, path), stem in zip(named, stems, strict=True)]
    if len(set(stems)) < len(stems):
        stems = [path for _, path in named]
    files: dict[str, list[str]] = {}
    for (name, path), stem in zip(named, stems, strict=True):
        files.setdefault(name or stem, []).append(path)
    if any(len(files[stem]) > 1 for (name, _), stem in zip(named, stems, strict=True) if not name):
        raise typer.BadParameter("two models have one name. Name them, as in old=a.csv new=b.csv.")
    return files


def _is_path(word: str) -> bool:
    """A path may hold `=` too, as `runs/split=test` does."""
    return Path(word).exists() or "/" in word.partition("=")[0] or bool(glob.glob(word))
