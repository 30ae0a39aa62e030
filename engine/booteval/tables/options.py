"""How a source is to be read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

ONLY_COLUMN = "column_1"
"""The name of the values in a file with one on each line."""
ALWAYS_READ = 16
"""So many columns are read whatever the job needs, since one column's numbers can settle another's spelling."""


@dataclass(frozen=True)
class ReadOptions:
    """Text is UTF-8 with a header row, and every column is read, unless these say otherwise."""

    charset: str | None = None
    header: bool = True
    wanted: Callable[[str], bool] | None = None
    """Whether the job may need the column of this name."""
    as_text: frozenset[str] = frozenset()
    """Columns of a text file that keep their spelling, even if they hold only numbers."""
    labels: frozenset[str] = frozenset()
    """Columns that the job reads only through `Column`, so that they may stay coded."""

    path: Path = Path()
    """Of the file. lm-evaluation-harness and HELM keep the task's name only there."""

    def keeps_text(self, name: str) -> bool:
        """Whether `as_text` names this column, in any letter case or by a pattern."""
        return any(fnmatchcase(name.casefold(), each.casefold().replace("[", "[[]")) for each in self.as_text)

    def positions(self, names: Sequence[object], always: int = 0) -> list[int]:
        """The columns to read. A narrow table is read whole, as are forecasts, whose columns are their models."""
        if self.wanted is None or len(names) <= ALWAYS_READ or ("unique_id" in names and "ds" in names):
            return list(range(len(names)))
        return [i for i, name in enumerate(names) if i < always or self.wanted(str(name))] or [0]


USUAL = ReadOptions()


def numbered(width: int) -> list[str]:
    """The names of columns that have no header."""
    return [f"column_{number}" for number in range(1, width + 1)]
