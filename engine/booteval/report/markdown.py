"""A result as Markdown, for a pull request or a model card."""

import html
import re
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from booteval.report import wording
from booteval.report.listings import Listing, listings
from booteval.schema.kinds import JobResult

MAX_LENGTH = 65_000
"""In bytes. A GitHub comment holds 65,536 characters, which leaves room for a bot's own line."""

_MARKUP = re.compile(r"[\\`*\[\]|$~]|(?<![^\W_])_|_(?![^\W_])|^(?:#|[-+](?= |-))|(?<=^\d)[.)](?= )")
_LINKED = re.compile(r"@(?=\w)|#(?=\d)|:(?=//|\w+:)|www(?=\.)")
_WORD_JOINER = "&#8288;"


def render_markdown(result: JobResult, metadata: Mapping[str, str]) -> str:
    """GitHub's flavour. Where it would not fit in a comment, each list loses its last, least important rows."""
    escape, tables, verdict = cache(_escape), listings(result).values(), wording.standing(result)[1]
    fitted = [f"{name}: {value}" for name, value in wording.fitted(result).items()]

    def bullets(lines: list[str], room: int) -> str:
        more = [f"And {len(lines) - room:,} more."] * (len(lines) > room)
        return "\n".join(f"- {escape(line)}" for line in lines[:room] + more)

    def table(full: Listing, room: int) -> str:
        listing = replace(full, rows=full.rows[:room], omitted=full.omitted + len(full.rows[room:]))
        rule = ["---:" if numeric else "---" for numeric in listing.numeric]
        rows = [listing.header, rule, *(map(escape, row) for row in listing.rows)]
        lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        return f"### {listing.title}\n\n{lines}\n\n{listing.remark}".rstrip()

    def within(room: int) -> str:
        blocks = [
            f"## {escape(metadata.get('title', 'Evaluation')[:1024])}",
            f"**{verdict}.** " * bool(verdict) + escape(wording.headline(result)),
            bullets(wording.findings(result), room),
            *(table(listing, room) for listing in tables),
            "### Warnings" if result.warnings else "",
            bullets([notice.message for notice in result.warnings], room),
            " ".join([wording.meaning(result), *wording.gate_notes(result)]),
            bullets(fitted, room),
            f"{escape(wording.footnote(result)[:1024])}. Data SHA-256 `{result.provenance.data_sha256[:12]}`.",
        ]
        return "\n\n".join(filter(None, blocks)) + "\n"

    most = MAX_LENGTH // 20  # no row is shorter
    if len((whole := within(most)).encode()) <= MAX_LENGTH:
        return whole
    return within(bisect_right(range(1, most), MAX_LENGTH, key=lambda room: len(within(room).encode())))


def _escape(text: str) -> str:
    """Text that stays text: no markup, formula, link or mention."""
    escaped = _MARKUP.sub(r"\\\g<0>", html.escape(wording.printable(text).strip(), quote=False))
    return _LINKED.sub(rf"\g<0>{_WORD_JOINER}", escaped)
