"""JSON and JSON Lines, in the layouts that pandas, MLflow and plain `json.dump` write."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, TextIO

import polars as pl
from pydantic_core import from_json

from booteval.errors import InputError, quote, quote_all
from booteval.limits import Limits
from booteval.tables.frames import no_rows, require_bytes, require_shape, too_sparse
from booteval.tables.inline import to_frame, transpose
from booteval.tables.options import USUAL, ReadOptions
from booteval.tables.readers.coco_files import is_coco, read_boxes, read_coco
from booteval.tables.readers.deepeval_logs import deepeval_rows
from booteval.tables.readers.harness_logs import is_harness_row, read_harness
from booteval.tables.readers.helm_logs import helm_rows
from booteval.tables.readers.inspect_logs import is_inspect_log, read_inspect
from booteval.tables.readers.log_rows import log_frame
from booteval.tables.readers.nnunet_files import nnunet_rows
from booteval.tables.readers.promptfoo_logs import by_model, is_promptfoo_row, promptfoo_rows
from booteval.tables.readers.swebench_logs import swebench_rows
from booteval.tables.readers.trec_files import is_ranx, read_ranx

_VALUE_BYTES = 32
_CONTAINER_BYTES = 96

Columns = Iterable[tuple[Any, Any]]


def read_json(open_text: Callable[[], TextIO], limits: Limits, options: ReadOptions) -> pl.DataFrame:
    """The frame of a `Table`."""
    with open_text() as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if not line.isspace())
        number, first = next(lines)
        if first.rstrip()[-1] in "}]" and (second := next(lines, None)) and second[1].lstrip()[0] in "{[":
            rows = _parsed(chain([(number, first), second], lines), limits)
            rows = chain([row := next(rows)], rows)
            if is_harness_row(row):
                return read_harness(rows, options.path.name, limits)
            if is_promptfoo_row(row):
                return log_frame("promptfoo", by_model(rows), limits)
            columns = list(_from_rows(rows, limits, options))
            return to_frame((pair for pair in columns if pair[1]), limits, (name for name, _ in columns))
    del first
    with open_text() as file:
        text = file.read()
    if (boxes := read_boxes(text, limits)) is not None:
        return boxes
    document = next(_parsed([(1, text)], limits))
    del text
    if is_harness_row(document):
        return read_harness([document], options.path.name, limits)
    if is_inspect_log(document):
        return read_inspect(document, document.get("samples") or (), limits)
    logs = {
        "promptfoo": promptfoo_rows(document),
        "helm": helm_rows(document, options.path.parent.name),
        "deepeval": deepeval_rows(document),
        "swe-bench": swebench_rows(document),
    }
    for tool, logged in logs.items():
        if logged is not None:
            return log_frame(tool, logged, limits)
    if is_coco(document):
        return read_coco(document, limits)
    if (cases := nnunet_rows(document)) is not None:
        return to_frame(transpose(cases, limits).items(), limits)
    if isinstance(document, dict) and is_ranx(document):
        return read_ranx(document, limits)
    return to_frame(_from_document(document, limits), limits)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InputError("duplicate_column", f"A JSON object holds the key {quote(key)} twice. Rename one.")
    return members


def _quickly(text: str) -> Any:
    """An object or a list of objects, by a faster parser that would not notice a key that is there twice.

    None is, where there are as many keys as colons, or where a known tool wrote the text.
    """
    try:
        value = from_json(text)
        keys = len(value) if type(value) is dict else sum(map(dict.__len__, value))
    except (ValueError, TypeError):
        return None
    return value if is_harness_row(value) or keys == text.count(":") or is_coco(value) else None


def _parsed(texts: Iterable[tuple[int, str]], limits: Limits) -> Iterator[Any]:
    """Python's own parser keeps long integers exact, and takes the NaN that `json.dump` writes."""
    decode = json.JSONDecoder(object_pairs_hook=_object).decode
    size, quick = 0, True
    for line, text in texts:
        size += (text.count(",") + text.count("{")) * _VALUE_BYTES + text.count("[") * _CONTAINER_BYTES
        if size > limits.max_decompressed_bytes:
            require_bytes(size, limits)
        if quick and (value := _quickly(text)) is not None:
            yield value
            continue
        quick = False
        try:
            yield decode(text.rstrip())
        except json.JSONDecodeError as error:
            place = f"line {line + error.lineno - 1:,}, character {error.colno:,}"
            raise InputError("malformed_json", f"The JSON is not valid at {place}: {error.msg}.") from None
        except RecursionError:
            detail = (
                f"The JSON is nested deeper than the limit of {limits.max_nesting} (BOOTEVAL_MAX_NESTING)."
            )
            raise InputError("limit_exceeded", detail) from None


def _from_rows(rows: Iterator[Any], limits: Limits, options: ReadOptions = USUAL) -> Columns:
    """Row objects, or lists under a list of names."""
    first: Any = next(rows, {})
    if not isinstance(first, list):
        return transpose(chain([first], rows), limits, options).items()
    if not all(isinstance(name, str) for name in first):
        raise InputError("missing_header", "The JSON rows have no column names. Write each row as an object.")
    return _from_lists(first, list(rows), limits)


def _from_lists(names: list[Any], rows: list[Any], limits: Limits) -> Columns:
    require_shape(len(rows), len(names), limits)
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list) or len(row) != len(names):
            detail = (
                f"Row {number:,} is {quote(row)}, but there are {len(names):,} columns: {quote_all(names)}."
            )
            raise InputError("ragged_row", detail)
    return [(name, [row[i] for row in rows]) for i, name in enumerate(names)]


def _from_document(document: Any, limits: Limits) -> Columns:
    if isinstance(document, list):
        return _from_rows(iter(document), limits)
    if not document:
        raise no_rows()
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    objects = {key: value for key, value in document.items() if isinstance(value, dict)}
    if {"columns", "data"} <= lists.keys():  # pandas' "split"
        return _from_lists(lists["columns"], lists["data"], limits)
    records = [rows for rows in lists.values() if rows and isinstance(rows[0], dict)]
    if len(records) == 1 and all(
        len(other) != len(records[0]) for other in lists.values() if other is not records[0]
    ):
        return _from_rows(iter(records[0]), limits)  # pandas' "table", MLflow's "dataframe_records"
    if lists:  # columns, beside settings that are not per row
        lengths = set(map(len, lists.values()))
        parts = {key: value for key, value in objects.items() if _lengths(value) == lengths}
        return (lists | parts).items()
    wrapped = [value for value in objects.values() if any(isinstance(part, list) for part in value.values())]
    if len(objects) == 1 or len(wrapped) == 1:  # MLflow's "dataframe_split" and "inputs"
        inner = wrapped[0] if wrapped else next(iter(objects.values()))
        if all(isinstance(part, dict) for part in inner.values()) or wrapped:
            return _from_document(inner, limits)
    return _from_keyed(objects, limits) if objects else _from_rows(iter([document]), limits)


def _lengths(members: dict[str, Any]) -> set[int]:
    return {len(part) if isinstance(part, list) else -1 for part in members.values()}


def _from_keyed(objects: dict[str, dict[str, Any]], limits: Limits) -> Columns:
    """pandas' "columns" and "index": the rows are the level whose keys are numbers, or else the longer."""
    inner = dict.fromkeys(chain.from_iterable(objects.values()))
    outer_rank, inner_rank = ((all(map(str.isdecimal, keys)), len(keys)) for keys in (objects, inner))
    if outer_rank > inner_rank or too_sparse(len(inner), len(objects), sum(map(len, objects.values()))):
        return transpose(objects.values(), limits).items()
    require_shape(len(inner), len(objects), limits)
    return [(name, list(map(cells.get, inner))) for name, cells in objects.items()]
