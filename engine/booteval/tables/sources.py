"""Whatever a caller gives as data, to a table. Each kind of source imports its reader when it is met."""

import io
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from booteval.errors import InputError
from booteval.limits import Limits
from booteval.tables.options import USUAL, ReadOptions
from booteval.tables.paths import Lines, References, as_file, named_file, naming
from booteval.tables.table import Table, require_sound


def read_source(source: Any, limits: Limits, options: ReadOptions = USUAL) -> Table:
    """The table in a file, a folder or memory, or a table that was read already."""
    if isinstance(source, References):
        from booteval.tables.readers.lines import read_references

        return read_references(source, lambda lines: read_source(lines, limits, options), limits)
    if isinstance(source, Lines):
        from booteval.tables.readers.lines import read_lines_or_table

        return read_lines_or_table(source, lambda: read_source(source.file, limits, options), limits)
    if (file := as_file(source)) is None:
        from booteval.tables.inline import from_python
        from booteval.tables.readers.coco_files import is_coco, read_coco

        return from_python(read_coco(source, limits) if is_coco(source) else source, limits, options)

    from booteval.tables.listing import is_one_file
    from booteval.tables.readers.files import read_file

    options = file.options(options)
    if isinstance(file.source, io.BytesIO):
        with tempfile.TemporaryDirectory(prefix="booteval-") as folder:
            Path(folder, "content").write_bytes(file.source.getbuffer())
            return read_file(Path(folder, "content"), limits, options)
    read = read_file if is_one_file(file.source) else _read_listed
    return replace(read(file.source, limits, options), name=str(file.source))


def _read_listed(path: str | PathLike[str], limits: Limits, options: ReadOptions) -> Table:
    from booteval.tables.listing import list_files
    from booteval.tables.readers.parts import read_parts
    from booteval.tables.readers.yolo_files import read_yolo, yolo_files
    from booteval.tables.storage import storage_at

    if options.header and (labels := yolo_files(Path(path))):
        return read_yolo(labels, limits)
    storage = storage_at(fspath(path))
    listed = list_files(storage, limits)
    if any(file.columns for file in listed.files):
        from booteval.tables.manifest import Manifest  # which follows a log's renamed columns

        table = Manifest.of(storage, listed).whole(limits, options)
    else:
        table = replace(read_parts(listed.files, limits, options), versions=listed.versions)
    if not options.wanted:  # no job is known, so any column may be used
        require_sound(table.frame.columns, table.faulty_columns)
    return table


def read_sources(sources: Mapping[str, Any], limits: Limits, options: ReadOptions) -> dict[str, Table]:
    """Several at once. An error then says which file it is about."""
    if len(sources) < 2:
        return {key: read_source(source, limits, options) for key, source in sources.items()}

    def read(source: Any) -> Table:
        try:
            return read_source(source, limits, options)
        except InputError as error:
            raise naming(file.source, error) if (file := named_file(source)) else error from None

    with ThreadPoolExecutor(2) as pool:
        return dict(zip(sources, pool.map(read, sources.values()), strict=True))
