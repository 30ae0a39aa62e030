"""The error that every check raises."""

import difflib
from collections.abc import Iterable, Sequence
from itertools import islice

MAX_QUOTED = 10
MAX_QUOTED_LENGTH = 60


class InputError(ValueError):
    """The request or its data cannot be evaluated; `detail` names the cause and the remedy.

    `code` is stable, `pointer` is a JSON pointer to the request field at fault, and `status` is the
    HTTP status of the problem document. `faults` holds a pointer and a sentence for each field at fault.
    """

    def __init__(
        self,
        code: str,
        detail: str,
        pointer: str = "",
        status: int = 422,
        faults: Sequence[tuple[str, str]] = (),
    ) -> None:
        super().__init__(code, detail, pointer, status)
        self.code = code
        self.detail = detail
        self.pointer = pointer
        self.status = status
        self.faults = list(faults) or ([(pointer, detail)] if pointer else [])

    def __str__(self) -> str:
        return self.detail


class RowError(InputError):
    """One value is at fault."""

    row = 0
    """Its place in its table."""

    def among(self, files: Sequence[tuple[str, int]]) -> InputError:
        """With the file that holds the row, given each one's name and rows."""
        row = self.row
        for name, rows in files if files[1:] else ():
            if row < rows:
                return InputError(
                    self.code, f"{self.detail} That is row {row + 1} of {name!r}.", self.pointer
                )
            row -= rows
        return self


class TooLarge(InputError):
    """A table has more rows or bytes than one process may hold."""


def quote(value: object) -> str:
    """One of the caller's values, short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= MAX_QUOTED_LENGTH else text[: MAX_QUOTED_LENGTH - 1] + "…")


def quote_all(values: Iterable[object]) -> str:
    """At most ten of the caller's values."""
    first = list(islice(values, MAX_QUOTED + 1))
    return ", ".join(map(quote, first[:MAX_QUOTED])) + (", …" if len(first) > MAX_QUOTED else "")


def rows_in_words(count: int) -> str:
    """Such as "1 row" and "1,200 rows"."""
    return f"{count:,} row{'' if count == 1 else 's'}"


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the nearest known name; or nothing."""
    folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name[:MAX_QUOTED_LENGTH].casefold(), folded, n=1)
    return f" Did you mean {quote(folded[nearest[0]])}?" if nearest else ""


def pointer_step(name: str) -> str:
    """One step of a JSON pointer, with its leading slash."""
    return "/" + name.replace("~", "~0").replace("/", "~1")
