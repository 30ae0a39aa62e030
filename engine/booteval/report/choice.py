"""The result of `choose_rows` as plain text, and as a page."""

from html import escape

from booteval.digits import confidence, number
from booteval.report.text import align
from booteval.report.wording import printable
from booteval.schema.choose_rows import ChooseRowsResult


def render_choice(result: ChooseRowsResult) -> str:
    """How many rows to label, the widths to expect, and the warnings."""
    earlier = f", beside the {len(result.earlier_rows):,} earlier ones" * bool(result.earlier_rows)
    rows = [
        [
            printable(each.metric),
            printable(" − ".join(filter(None, [each.model, each.baseline]))),
            number(each.width),
            number(each.random_width),
        ]
        for each in result.widths
    ]
    table = align(["Metric", "Model", "Chosen rows", "Random rows"], rows, [False, False, True, True])
    blocks = [
        f"Label {len(result.rows):,} of {result.table_rows:,} rows{earlier}.",
        f"Expected width of the {confidence(result.confidence_level)} interval\n{table}",
        *(f"Warning: {printable(notice.message)}" for notice in result.warnings),
    ]
    return "\n\n".join(blocks)


def choice_page(result: ChooseRowsResult, download: str) -> str:
    """The same text, with a link to the rows and their chances."""
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Rows to label</title><h1>Rows to label</h1>'
        f'<pre>{escape(render_choice(result))}</pre><a href="{escape(download)}">Download the rows</a></html>'
    )
