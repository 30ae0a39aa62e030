"""A part's results file, which is written cell by cell."""

import csv

_NAMING = ("work", "metric", "rows")


def _name(row):
    return tuple(str(row.get(column)) for column in _NAMING)


def _write(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[-1]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def record(path, cells, complete):
    """Each cell takes the place of its earlier figures at once. A `complete` run leaves no other cells."""
    earlier = list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []
    kept, measured = {_name(row): row for row in earlier}, []
    for cell in cells:
        row = {
            key: float(f"{value:.3g}") if isinstance(value, float) else value for key, value in cell.items()
        }
        print(*(f"{key}={value}" for key, value in row.items()), sep="  ", flush=True)
        measured.append(row)
        kept[_name(row)] = row
        _write(path, [each for each in kept.values() if list(each) == list(row)])
    if complete:
        _write(path, measured)
