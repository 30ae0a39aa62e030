"""A result as plain text, for a terminal."""

from rich.cells import cell_len

from booteval.report.listings import Listing, listings
from booteval.report.priority import by_verdict
from booteval.report.wording import cautions, fitted, footnote, gate_notes, headline, nothing_found, printable
from booteval.schema.kinds import JobResult


def render_text(result: JobResult) -> str:
    """The tables, then the warnings. The gate comes last, where a long log is read."""
    tables = listings(result)
    gate = tables.pop("gate", None)
    setup = [footnote(result), *(f"{name}: {value}" for name, value in fitted(result).items())]
    blocks = ["\n".join(map(printable, setup)), *map(_table, tables.values())]
    if result.warnings:
        blocks.append("\n".join(f"Warning: {printable(notice.message)}" for notice in result.warnings))
    if gate:
        blocks += ["\n".join([_table(gate), *gate_notes(result)])]
        if len(result.gate) > 1:
            blocks.append(
                "\n".join(printable(f"{each.model}: {each.verdict}") for each in by_verdict(result.gate))
            )
        blocks.append(printable(f"Verdict: {result.verdict}. {headline(result)}"))
    if where := [*cautions(result), *nothing_found(result)]:
        blocks.append("\n".join(map(printable, where)))
    return "\n\n".join(blocks)


def align(header: list[str], rows: list[list[str]], right: list[bool]) -> str:
    """Rows under a ruled header, with the columns marked in `right` set flush right."""
    widths = [max(map(cell_len, column)) for column in zip(header, *rows, strict=True)]

    def line(cells: list[str]) -> str:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True))
        padded = (
            gap + cell if flush else cell + gap for cell, gap, flush in zip(cells, gaps, right, strict=True)
        )
        return "  ".join(padded).rstrip()

    rule = ["-" * width for width in (*widths[:-1], min(widths[-1], 60))]
    return "\n".join(map(line, [header, rule, *rows]))


def _table(listing: Listing) -> str:
    return (
        f"{listing.title}\n{align(listing.header, listing.rows, listing.numeric)}\n{listing.remark}".rstrip()
    )
