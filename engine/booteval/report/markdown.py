"""A result as Markdown, for a pull request or a model card."""

import html
import re
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from booteval.digits import confidence
from booteval.report import wording
from booteval.report.listings import Listing, listings
from booteval.report.priority import by_verdict
from booteval.schema.kinds import JobResult

MAX_LENGTH = 65_000
"""In bytes. A GitHub comment holds 65,536 characters, which leaves room for a bot's own line."""
OPEN_LINES = 25
"""Whatever does not fit in so many lines is folded."""

_OPEN_RULES = 4
_MARKUP = re.compile(r"[\\`*\[\]|$~]|(?<![^\W_])_|_(?![^\W_])|^(?:#|[-+](?= |-))|(?<=^\d)[.)](?= )")
_LINKED = re.compile(r"@(?=\w)|#(?=\d)|:(?=//|\w+:)|www(?=\.)")
_WORD_JOINER = "&#8288;"


def render_markdown(result: JobResult, metadata: Mapping[str, str]) -> str:
    """GitHub's flavour. Where it would not fit in a comment, each list loses its last, least important rows."""
    result = _at_one_level(result)
    escape, tables, verdict = cache(_escape), listings(result), wording.standing(result)[1]
    fitted = [f"{name}: {value}" for name, value in wording.fitted(result).items()]

    def bullets(lines: list[str], room: int, what: str = "") -> str:
        more = [f"And {len(lines) - room:,} more{what}."] * (len(lines) > room)
        return "\n".join(f"- {escape(line)}" for line in lines[:room] + more)

    def grid(listing: Listing, room: int) -> str:
        rule = ["---:" if numeric else "---" for numeric in listing.numeric]
        rows = [listing.header, rule, *(map(escape, row) for row in listing.rows[:room])]
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)

    def table(full: Listing, room: int) -> str:
        remark = replace(full, omitted=full.omitted + len(full.rows[room:])).remark
        return f"### {full.title}\n\n{grid(full, room)}\n\n{remark}".rstrip()

    reasons = bullets(_deciding(result) or wording.clear_differences(result), _OPEN_RULES, " like these")
    cautions = [*wording.cautions(result), *wording.nothing_found(result)[:1]]
    lead = _joined(
        f"## {escape(metadata.get('title', 'Evaluation')[:1024])}",
        f"**{verdict}.** " * bool(verdict) + escape(wording.headline(result)),
        "\n".join(filter(None, [reasons, bullets(cautions, len(cautions))])),
    )

    def within(room: int) -> str:
        rest = _joined(
            *(table(listing, room) for listing in tables.values()),
            "### Warnings" if result.warnings else "",
            bullets([notice.message for notice in result.warnings], room),
            " ".join([wording.meaning(result), *wording.gate_notes(result)]),
            bullets([*(each.message for each in wording.list_of(result, "searches")), *fitted], room),
            f"{escape(wording.footnote(result)[:1024])}. Data SHA-256 `{result.provenance.data_sha256[:12]}`.",
        )
        if (whole := _joined(lead, rest) + "\n").count("\n") <= OPEN_LINES:
            return whole
        main = _main_table(result, tables)
        shown = min(OPEN_LINES - lead.count("\n") - 6, room)  # less the table's head, the fold and blanks
        warnings = f", and {len(result.warnings)} warning{'s' * (len(result.warnings) > 1)}"
        more = (
            f"{len(main.rows) + main.omitted - shown:,} more rows, all" if len(main.rows) > shown else "All"
        )
        fold = f"<details><summary>{more} other figures{warnings * bool(result.warnings)}</summary>"
        return _joined(lead, grid(main, shown), fold, rest, "</details>") + "\n"

    most = MAX_LENGTH // 20  # no row is shorter
    if len((whole := within(most)).encode()) <= MAX_LENGTH:
        return whole
    return within(bisect_right(range(1, most), MAX_LENGTH, key=lambda room: len(within(room).encode())))


def _joined(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))


def _at_one_level(result: JobResult) -> JobResult:
    """The gate's stricter levels all serve the job's own, so their intervals are just called adjusted."""
    gate = [outcome.model_copy(deep=True) for outcome in result.gate]
    for rule in (rule for outcome in gate for rule in outcome.rules):
        if rule.confidence_level and (level := confidence(rule.confidence_level)) != wording.level(result):
            rule.message = rule.message.replace(f"({level} interval", "(adjusted interval")
    return result.model_copy(update={"gate": gate})


def _deciding(result: JobResult) -> list[str]:
    """For each model, the rules that have its verdict. The winner leads or, without one, the worst."""
    gate = by_verdict(result.gate)
    if not wording.winner(result):
        gate.sort(key=lambda each: each.verdict != "fail")
    rules = (rule for outcome in gate for rule in outcome.rules if rule.verdict == outcome.verdict)
    return [f"{rule.verdict.capitalize()}: {rule.message}" for rule in rules]


def _main_table(result: JobResult, tables: Mapping[str, Listing]) -> Listing:
    """That which the verdict rests on."""
    conditions = [rule.condition for rule in wording.rules_of(result) if rule.condition]
    names = ["differences"] * any(each.on == "difference" for each in conditions)
    names += ["slices"] * any(each.every_slice or each.on == "gap" for each in conditions)
    return next(tables[name] for name in (*names, "estimates", "thresholds", *tables) if name in tables)


def _escape(text: str) -> str:
    """Text that stays text: no markup, formula, link or mention."""
    escaped = _MARKUP.sub(r"\\\g<0>", html.escape(wording.printable(text).strip(), quote=False))
    return _LINKED.sub(rf"\g<0>{_WORD_JOINER}", escaped)
