"""The lines of delimited text, with their quotes as the standard has them."""

import re
from collections.abc import Iterable, Iterator


def standard_lines(lines: Iterable[str], separator: str) -> Iterator[str]:
    r"""Drop the spaces after a closing quote, and double a quote that R or Spark wrote as `\"`.

    A backslash is an escape only in a cell that the standard cannot read, so `"C:\"` keeps its own.
    """
    end = f" *?(?=[{separator}]|$)"
    quoted = re.compile(
        f'(?:^|(?<=[{separator}]))( *)"(?:(?P<standard>(?:[^"]|"")*+)"{end}'
        rf'|(?P<escaped>(?:\\"|[^"])*+)"{end}|(?P<open>(?:[^"]|"")*+)\Z)'
    )
    inside = False

    def standard(cell: re.Match[str]) -> str:
        nonlocal inside
        if inside := cell["open"] is not None:
            return cell[0]
        text = cell["standard"] if cell["escaped"] is None else cell["escaped"].replace('\\"', '""')
        return f'{cell[1]}"{text}"'

    for line in lines:
        continued = inside
        if '"' in line:
            inside = False
            line = quoted.sub(standard, '"' * continued + line)[continued:]
        if separator == " ":  # columns that are aligned with spaces
            line = line if continued else line.lstrip(" ")
            line = line if inside else line.rstrip() + "\n"
        yield line
