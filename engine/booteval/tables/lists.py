"""Lists and objects that were saved as text: by JSON, Python, NumPy, Spark or R."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

import polars as pl

from booteval.limits import Limits
from booteval.tables.cells import MAX_SPREAD, flat_columns
from booteval.tables.frames import require_shape

_WRAPPED = (
    r"(?s)^(?:(?:\w+\(\[|\[)(.*?)\](?:,[^\[\]]*\)|\))?|(?:c|WrappedArray|ArraySeq|set)?\((.*)\)|\{(.*)\})$"
)
_SCALAR = r"np\.\w+\(([^()]*)\)"  # as NumPy 2 prints a number inside a list
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_QUOTED_ITEMS = rf"((?:\s*+(?:np\.str_\()?(?:{_QUOTED.pattern})\)?\s*+,?)*+)"
_TEXTS = re.compile(
    rf"(?s)(?:array\()?\[+{_QUOTED_ITEMS}\s*\]+(?:,\s*dtype=[^()]*\)|\))?|(?:c\(|\((?=.*,)){_QUOTED_ITEMS}\)"
)
_GAPS = ("nan", "null", "None", "NaN", "NA")


def may_be_lists(text: pl.Series) -> bool:
    """Whether the first value has brackets."""
    if not isinstance(text.dtype, pl.String | pl.Enum):
        return False
    first = (text.drop_nulls() if text.has_nulls() else text).slice(0, 1).to_list()
    return bool(first and re.match(_WRAPPED, first[0]))


def _insides(text: pl.Series) -> pl.Series | None:
    """What is between the brackets, or None unless every cell has them."""
    if not may_be_lists(text) or not text.str.contains(_WRAPPED).all():
        return None
    return text.str.replace(_WRAPPED, "${1}${2}${3}").str.replace_all(_SCALAR, "${1}").str.strip_chars()


def spread_numbers(text: pl.Series, limits: Limits) -> list[pl.Series] | None:
    """The columns that the values would have had as real lists or objects of numbers; None for other text."""
    if (inside := _insides(text)) is None:
        return None
    if text.str.starts_with("{").all() and inside.str.contains(":|->").all():
        objects = [cell and _object(cell) for cell in inside]
        if sum(cell is None for cell in objects) > text.null_count():
            return None
        return flat_columns(text.name, objects, limits)
    items = inside.str.replace_many({"True": "1", "False": "0", "true": "1", "false": "0"})
    items = items.str.extract_all(r"[^\s,;]+")
    widths = items.list.len().drop_nulls().unique().to_list()
    if len(widths) > 1 or not 0 < widths[0] <= MAX_SPREAD:
        return None
    require_shape(len(text), widths[0], limits)
    columns = []
    for position in range(widths[0]):
        words = items.list.get(position)
        numbers = words.cast(pl.Float64, strict=False).fill_nan(None)
        if (numbers.is_null() & ~words.is_in(_GAPS)).any():
            return None
        columns.append(numbers.alias(f"{text.name}.{position}" if widths[0] > 1 else text.name))
    return columns


def _object(inside: str) -> dict[str, Any] | None:
    items = re.findall(rf"(?:{_QUOTED.pattern}|[^,])+", inside)
    pairs = [re.split(r"\s*(?::|->)\s*(?=[^:>]*$)", item.strip()) for item in items]
    try:
        return {str(_unquoted(key)): None if value in _GAPS else float(value) for key, value in pairs}
    except ValueError:
        return None


def read_lists(text: pl.Series) -> dict[str, list[str]] | None:
    """The items of each distinct cell; None unless every cell is a list, and not a label such as `(A)`."""
    if not may_be_lists(text):
        return None
    cells = text.drop_nulls().unique(maintain_order=True).cast(pl.String)
    if (inside := _insides(cells)) is None:
        return None
    lists = dict(zip(cells, map(_items, inside), strict=True))
    bare = all(len(items) == 1 for items in lists.values()) and not inside.str.contains("^['\"]").all()
    return None if bare else lists


def quoted_texts(cell: str) -> list[str] | None:
    """The texts in a saved list of them, such as `['a b', 'c']`. None for any other cell."""
    if not (match := _TEXTS.fullmatch(cell)):
        return None
    return [
        _unquoted(item).strip().encode(errors="replace").decode()
        for item in _QUOTED.findall(match[1] or match[2] or "")
    ]


def _items(inside: str) -> list[str]:
    """Items are set apart by commas or, if they are quoted or numbers, by spaces."""
    if inside.startswith(("'", '"')):
        return list(map(_unquoted, _QUOTED.findall(inside)))
    spaced = re.fullmatch(r"[\d\s.+-]+", inside)
    return [item.strip() for item in inside.split(None if spaced else ",") if item.strip()]


def _unquoted(item: str) -> str:
    if not _QUOTED.fullmatch(item):
        return item
    if "\\" in item:
        with suppress(ValueError, SyntaxError):
            return str(json.loads(item) if item[0] == '"' else ast.literal_eval(item))
    return item[1:-1]
