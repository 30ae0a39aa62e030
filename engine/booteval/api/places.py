"""Which of a local job's sources are read where they lie."""

import os
from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

from booteval.errors import TooLarge
from booteval.limits import Limits
from booteval.schema.kinds import JobRequest
from booteval.tables.listing import list_files
from booteval.tables.options import USUAL
from booteval.tables.paths import File, is_parquet, url_of
from booteval.tables.sources import read_sources
from booteval.tables.storage import storage_at

if TYPE_CHECKING:
    from booteval.jobs.steps import Pass


def urls_among(request: JobRequest, sources: Mapping[str, Any]) -> dict[str, str]:
    """By table key. A `dataset` field may hold a URL itself."""
    found = {key: url_of(sources.get(key, key)) for key in (*sources, *request.dataset_ids())}
    return {key: url for key, url in found.items() if url}


def only_parquet(sources: Mapping[str, Any], limits: Limits) -> dict[str, str]:
    """The same for a job's only source, if that is a path to Parquet."""
    (key, source), *others = sources.items()
    if others or not isinstance(source, File) or not isinstance(path := source.source, str | PathLike):
        return {}
    files = list_files(storage_at(os.fspath(path)), limits).files
    strays = [file.name for file in files if not is_parquet(file.path)]
    if 0 < len(strays) < len(files):
        detail = f"So large a table must be all Parquet, which {strays[0]!r} is not."
        raise TooLarge(
            "unsupported_combination",
            f"{detail} Name its parts with a pattern, such as '*.parquet'.",
            "/dataset",
        )
    return {} if strays else {key: str(path)}


def listing(
    request: JobRequest, sources: Mapping[str, Any], places: Mapping[str, str], limits: Limits
) -> "Pass":
    """The first step of a job that reads these `places` where they lie, and its other sources as usual."""
    from booteval.jobs.large.listing import Listing

    others = read_sources({key: own for key, own in sources.items() if key not in places}, limits, USUAL)
    return Listing(request, {key: storage_at(name) for key, name in places.items()}, others, limits)
