"""Which of a wide table's columns a request may need, judged by their names before any is read."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from booteval.schema.kinds import JobRequest
from booteval.tables.columns import bare

_NAMES_ITEMS = re.compile(r"(?i)id$|^id|hash$|sha\d*$|md5$")
"""Such a column may group rows, or must agree between files."""
_BULK = {"data", "estimator", "predictions", "resamples", "metadata"}


class Needs:
    """Errs on the side of reading. A column that proves to be needed after all goes into `further`."""

    def __init__(self, request: JobRequest) -> None:
        self._request = request
        self.further: set[str] = set()

    def __call__(self, name: str) -> bool:
        if (
            getattr(self._request, "features", True) is None
            or getattr(self._request, "explain", False) is True
        ):
            return True
        stems = {bare(name), bare(name.partition(".")[0])}
        return (
            name.partition(".")[0] in {further.partition(".")[0] for further in self.further}
            or _NAMES_ITEMS.search(name) is not None
            or not stems.isdisjoint(self._stems)
            or any(fnmatchcase(name, word) for word in self._words if "*" in word)
        )

    @cached_property
    def _words(self) -> set[str]:
        return {*type(self._request).model_fields, *_texts(self._request)}

    @cached_property
    def _stems(self) -> set[str]:
        return {bare(part) for word in self._words for part in (word, *re.findall(r"\w+", word))}


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif hasattr(value, "model_fields_set"):
        yield from _texts([field for name, field in value if name not in _BULK])
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(item)
