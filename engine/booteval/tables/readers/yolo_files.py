"""YOLO's folders: a text file for each image, with a class and a box on each line, and in predictions a confidence."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from booteval.errors import InputError, quote
from booteval.limits import Limits
from booteval.tables.frames import require_bytes, require_shape
from booteval.tables.paths import open_file
from booteval.tables.table import Table

_NAMES_FILE = "classes.txt"
_LINE = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*\d+(?:\.0*)?(?:[ \t]+-?[01]?\.?\d+(?:[eE]-\d+)?){4,}[ \t]*(?:[\r\n]|$)"
)


def yolo_files(folder: Path) -> list[Path]:
    """A folder's text files, if the first that is not empty starts with a class and a box."""
    paths = sorted(folder.glob("[!.]*.txt")) if folder.is_dir() else []
    for path in paths:
        with open_file(path) as file:
            if path.name != _NAMES_FILE and (start := file.read(4096)).strip():
                return paths if _LINE.match(start) else []
    return []


def read_yolo(paths: Sequence[Path], limits: Limits) -> Table:
    """A table as of COCO's files, but with boxes in shares of the image's size. An empty file gives an empty row."""
    limits.require("max_source_files", len(paths), "files", "/dataset", "Send COCO's JSON.")
    require_bytes(sum(path.stat().st_size for path in paths), limits)
    texts = {path: path.read_text("utf-8-sig", "replace") for path in paths}
    names = next((texts.pop(path).strip().splitlines() for path in paths if path.name == _NAMES_FILE), [])
    files = pl.DataFrame({"image_id": [path.stem for path in texts], "line": list(texts.values())})
    require_shape(sum(text.count("\n") for text in texts.values()), 7, limits)
    lines = files.with_columns(pl.col("line").str.extract_all(r"\S[^\n]*")).explode(
        "line", empty_as_null=True
    )
    fields = lines["line"].str.extract_all(r"\S+").cast(pl.List(pl.Float64), strict=False)
    width = fields.list.len().drop_nulls()[0]
    if (odd := lines.filter((fields.list.drop_nulls().list.len() != width) | (fields.list.len() > 6))).height:
        detail = (
            f"{odd[0, 0]}.txt has the line {quote(odd[0, 1])}, but each must hold a class, a box's centre and size, "
            "and in predictions a confidence. For masks, send COCO's JSON."
        )
        raise InputError("invalid_data", detail)
    label, x, y, w, h, *score = (fields.list.get(place) for place in range(width))
    box = {f"relative_bbox.{place}": side for place, side in enumerate((x - w / 2, y - h / 2, w, h))}
    columns = {"image_id": lines["image_id"], "category_id": label.cast(pl.Int64), **box}
    columns |= {"score": score[0]} if score else {}
    if names:
        columns["category"] = columns["category_id"].replace_strict(dict(enumerate(names)), default=None)
    digest = hashlib.sha256("\0".join(files["image_id"] + "\0" + files["line"]).encode())
    return Table(pl.DataFrame(columns), digest.hexdigest())
