"""Collecting the warnings of fits, which may run in several threads at once."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_FOR_DEVELOPERS = (
    DeprecationWarning,
    FutureWarning,
    PendingDeprecationWarning,
    ImportWarning,
    ResourceWarning,
)
_lock = threading.Lock()
_by_thread: dict[int, dict[str, str]] = {}
_undo = ExitStack()


@contextmanager
def collected_warnings() -> Iterator[dict[str, str]]:
    """The first message of each kind of warning that this thread gives.

    Warning filters belong to the process, so the first thread to enter sets them and the last restores them.
    """
    with _lock:
        if not _by_thread:
            _undo.enter_context(warnings.catch_warnings())
            warnings.resetwarnings()  # scikit-learn sets every filter again for each tree of a forest
            warnings.simplefilter("always")
            _divert()
        caught = _by_thread[threading.get_ident()] = {}
    try:
        yield caught
    finally:
        with _lock:
            del _by_thread[threading.get_ident()]
            if not _by_thread:
                _undo.close()


def _divert() -> None:
    show = warnings.showwarning

    def collect(message: Warning | str, category: type[Warning], *more: Any, **named: Any) -> None:
        caught = _by_thread.get(threading.get_ident())
        if caught is None:
            show(message, category, *more, **named)
        elif category not in _FOR_DEVELOPERS:
            caught.setdefault(category.__name__, str(message))

    warnings.showwarning = collect
