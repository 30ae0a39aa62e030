"""A result as Markdown, for a pull request or a model card."""

import html
import re
from collections.abc import Iterable, Mapping

from booteval.report import wording
from booteval.report.listings import Listing, listings
from booteval.schema.kinds import JobResult

_MARKUP = re.compile(r"[\\`*\[\]|$~]|(?<![^\W_])_|_(?![^\W_])|^(?:#|[-+](?= |-))|(?<=^\d)[.)](?= )")
_LINKED = re.compile(r"@(?=\w)|#(?=\d)|:(?=//|\w+:)|www(?=\.)")
_WORD_JOINER = "&#8288;"


def render_markdown(result: JobResult, metadata: Mapping[str, str]) -> str:
    """GitHub's flavour."""
    verdict = f"**{result.verdict.capitalize()}.** " if result.verdict else ""
    blocks = [
        f"## {_escape(metadata.get('title', 'Evaluation'))}",
        verdict + _escape(wording.headline(result)),
        _bullets(wording.findings(result)),
        *map(_table, listings(result).values()),
        "### Warnings" if result.warnings else "",
        _bullets(notice.message for notice in result.warnings),
        wording.meaning(result),
        f"{_escape(wording.footnote(result))}. Data SHA-256 `{result.provenance.data_sha256[:12]}`.",
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _escape(text: str) -> str:
    """Text that stays text: no markup, formula, link or mention."""
    escaped = _MARKUP.sub(r"\\\g<0>", html.escape(wording.printable(text).strip(), quote=False))
    return _LINKED.sub(rf"\g<0>{_WORD_JOINER}", escaped)


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {_escape(line)}" for line in lines)


def _table(listing: Listing) -> str:
    rule = ["---:" if numeric else "---" for numeric in listing.numeric]
    rows = [listing.header, rule, *(map(_escape, row) for row in listing.rows)]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"### {listing.title}\n\n{table}\n\n{listing.remark}".rstrip()
