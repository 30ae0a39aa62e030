"""Fills each `<!-- generated: NAME -->` block of the docs with what the function NAME returns.

Those for speed are here, and the others in doc_headlines.py, doc_reference.py and doc_studies.py.
"""

import re

import polars as pl

from scripts import doc_headlines, doc_reference, doc_studies
from scripts.doc_markdown import pages, results, table

BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
SIZES = (100, 10_000, 1_000_000)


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


def speed_features():
    return _against_peers(results("speed_features"))


def speed_defaults():
    rows = [
        [
            w.removesuffix(", all resamples"),
            f"{n:,}",
            peer,
            number(ours),
            f"{number(r)}×",
            f"{goal:g}×",
            f"{number(by_rows)}×",
        ]
        for w, n, peer, ours, _, r, goal, by_rows in results("speed_defaults").iter_rows()
    ]
    return table(["Work", "Rows", "Peer", "booteval, ms", "Faster", "Goal", "Faster without bundles"], rows)


def speed_load():
    rows = [[what, f"{figure:g}", goal] for what, figure, goal in results("load").iter_rows()]
    return table(["What", "Measured", "Goal"], rows)


def speed_fixed_cost():
    figures = results("fixed_cost")
    parts = [
        name.removesuffix("_ms").replace("_", " ").capitalize().replace("Api", "API")
        for name in figures.columns
    ]
    return table(parts, figures.iter_rows())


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


def _by_size(part, columns):
    """A line for each work: its name, its peers, and each of the `columns` at the three sizes."""
    for (work,), cells in (
        results(part).sort("rows", maintain_order=True).group_by("work", maintain_order=True)
    ):
        peers = ", ".join(
            dict.fromkeys(
                peer.removesuffix(", multinomial").removesuffix(", poisson") for peer in cells["peer"]
            )
        )
        by_size = {
            min(size for size in SIZES if size >= cell["rows"]): cell for cell in cells.iter_rows(named=True)
        }
        figures = [by_size.get(size, {}).get(column) for column in columns for size in SIZES]
        yield [work + " *" * (100_000 in cells["rows"]), peers, *map(number, figures)]


def _sized(*titles):
    return ["Work", "Peer", *(f"{title}, {size:,} rows" for title in titles for size in SIZES)]


def _wide_cells():
    """With the `ratio` that the goal goes by."""
    both = pl.min_horizontal("python_ratio", "http_ratio")
    return results("speed_wide").with_columns(
        ratio=pl.when(pl.col("rows") == SIZES[0]).then("python_ratio").otherwise(both)
    )


def speed_wide_summary():
    cells, rows = _wide_cells(), pl.col("rows")
    groups = {
        "The peer takes over 50 ms": pl.col("peer_ms") > 50,
        "100 rows": rows == 100,
        "10,000 rows": rows == 10_000,
        "The most rows": rows > 10_000,
    }
    lines = []
    for name, which in groups.items():
        ratios = cells.filter(which)["ratio"]
        lines.append(
            [
                name,
                len(ratios),
                f"{(ratios >= 2).mean():.0%}",
                (ratios < 1).sum(),
                f"{number(ratios.median())}×",
            ]
        )
    return table(["Cells", "Count", "At least twice as fast", "Slower than the peer", "Median"], lines)


def speed_wide():
    return table(_sized("Python", "HTTP"), _by_size("speed_wide", ["python_ratio", "http_ratio"]))


def speed_commands():
    return table(_sized("ms", "Times faster"), _by_size("speed_commands", ["ours_ms", "ratio"]))


def speed_corners():
    lines = [
        [work, number(seconds), number(over), f"{ratio:.1f}×", goal.capitalize()]
        for work, seconds, over, ratio, goal in results("corners").iter_rows()
    ]
    return table(["Work", "Seconds", "The yardstick's", "Ratio", "Goal"], lines)


def speed_join():
    lines = [
        [form, *(number(1000 * s) for s in seconds), f"{ratio:.1f}×"]
        for form, *seconds, ratio in results("join").iter_rows()
    ]
    return table(["Files", "Polars' read and join, ms", "The job alone, ms", "booteval, ms", "Costs"], lines)


def speed_faults():
    figures = dict(results("faults").iter_rows())
    shown = [
        "jobs lost",
        "jobs stuck",
        "jobs stored twice",
        "jobs different",
        "most seconds from a burst to its jobs' end",
    ]
    return table(["What", "Measured"], [[what.capitalize(), f"{figures[what]:g}"] for what in shown])


def speed_fields():
    both = pl.concat(
        [results("fields"), results("rouge").rename({"rouge_score": "peer"})], how="diagonal_relaxed"
    )
    rows = [
        [work, number(ours), number(peer), f"{number(ratio)}×", number(gigabytes)]
        for work, peer, ours, ratio, gigabytes in both.iter_rows()
    ]
    return table(["Work", "booteval, s", "Peer, s", "Faster", "Memory, GB"], rows)


def speed_quota():
    rows = [[what[0].upper() + what[1:], f"{figure:,}"] for what, figure in results("quota").iter_rows()]
    return table(["What", "Measured"], rows)


def speed_growth():
    rows = results("speed_growth").iter_rows()
    lines = [[m, f"{n:,}", *map(number, figures)] for m, n, *figures in rows]
    return table(["Metric", "Rows", "ms", "Arrays, MiB", "Time over the last", "Memory over the last"], lines)


def speed_start():
    return table(["What", "ms"], [[work, number(ms)] for work, ms in results("speed_start").iter_rows()])


def filled(text):
    """A page with its generated blocks up to date."""
    makers = vars(doc_headlines) | vars(doc_reference) | vars(doc_studies) | globals()
    return BLOCK.sub(lambda match: f"{match[1]}\n{makers[match[2]]()}\n\n{match[3]}", text)


if __name__ == "__main__":
    for page in pages():
        page.write_text(filled(page.read_text()))
