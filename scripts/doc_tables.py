"""Fills each `<!-- generated: NAME -->` block of the docs with what the function NAME returns.

Those for speed are here, and the others in doc_reference.py and doc_studies.py.
"""

import re

import polars as pl

from scripts import doc_reference, doc_studies
from scripts.doc_markdown import pages, results, table

BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def number(value):
    return (
        ""
        if value is None
        else f"{value:,.0f}"
        if value >= 100
        else f"{value:.2g}"
        if value < 10
        else f"{value:.0f}"
    )


def speed_others():
    rows = pl.concat(
        [results(f"speed_{group}") for group in ("own", "language", "decisions")], how="vertical_relaxed"
    )
    return _against_peers(rows)


def speed_targets():
    return _against_peers(results("speed_targets"))


def _against_peers(figures):
    rows = figures.iter_rows()
    lines = [
        [w, f"{n:,}", peer, number(ours), number(theirs), f"{number(r)}×", f"{t:g}×"]
        for w, n, peer, ours, theirs, r, t in rows
    ]
    return table(["Work", "Rows", "Peer", "booteval, ms", "Peer, ms", "Faster", "Goal"], lines)


def speed_costs():
    rows = results("speed_costs").iter_rows()
    return table(
        ["Job", "Against", "ms", "Costs", "Goal"],
        [[w, b, number(ms), f"{r:.2f}×", f"≤ {most:g}×"] for w, b, ms, r, most in rows],
    )


def speed_wide():
    lines = []
    for (work,), cells in results("speed_wide").group_by("work", maintain_order=True):
        peers = ", ".join(dict.fromkeys(peer.partition(",")[0] for peer in cells["peer"]))
        lines.append(
            [
                work,
                peers,
                *(
                    f"{number(a)} / {number(b)}"
                    for a, b in cells.select("python_ratio", "http_ratio").iter_rows()
                ),
            ]
        )
    return table(["Work", "Peer", "100 rows", "10,000", "1,000,000"], lines)


def speed_commands():
    lines = []
    for (work, ending), cells in results("speed_commands").group_by("work", "format", maintain_order=True):
        shown = [
            f"{number(ms / 1000)} s, {number(ratio)}×"
            for ms, ratio in cells.select("ours_ms", "ratio").iter_rows()
        ]
        lines.append([work, ending, *shown, *[""] * (3 - len(shown))])
    return table(["Work", "File", "100 rows", "10,000", "1,000,000"], lines)


def speed_growth():
    rows = results("speed_growth").iter_rows()
    lines = [[m, f"{n:,}", *map(number, figures)] for m, n, *figures in rows]
    return table(["Metric", "Rows", "ms", "Arrays, MiB", "Time over the last", "Memory over the last"], lines)


def speed_start():
    return table(["What", "ms"], [[work, number(ms)] for work, ms in results("speed_start").iter_rows()])


def filled(text):
    """A page with its generated blocks up to date."""
    makers = vars(doc_reference) | vars(doc_studies) | globals()
    return BLOCK.sub(lambda match: f"{match[1]}\n{makers[match[2]]()}\n\n{match[3]}", text)


if __name__ == "__main__":
    for page in pages():
        page.write_text(filled(page.read_text()))
