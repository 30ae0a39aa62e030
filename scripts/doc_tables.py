"""Fills each `<!-- generated: NAME -->` block of the docs from the registries and benchmarks/results."""

import re
from pathlib import Path

import polars as pl

from benchmarks.coverage.summary import summarize
from benchmarks.wrong_passes import summarize as summarize_passes
from booteval.jobs import notices
from booteval.metrics.registry import catalogue

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def results(name):
    return pl.read_csv(ROOT / f"benchmarks/results/{name}.csv", infer_schema_length=None)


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


def metrics():
    rows, listed = [], catalogue()
    averages = [
        m.name for m in listed if m.name.endswith(("_macro", "_micro", "_weighted")) and m.family == "labels"
    ]
    for m in (m for m in listed if m.name not in averages):
        shown = {
            key: value if key in m.choices else None if value is None else f"{value:g}"
            for key, value in m.parameters.items()
        }
        name = f"`{m.name}`" + "".join(
            f" (`{key}`{f' = {value}' * bool(value)})" for key, value in shown.items()
        )
        also = " Also `_macro`, `_weighted` and `_micro`, for any number of classes." * (
            f"{m.name}_macro" in averages
        )
        rows.append([name, ", ".join(m.tasks), m.needs, m.direction, m.description + also])
    return table(["Metric", "Tasks", "Needs", "Better", "Meaning"], rows)


def own_tails():
    return _tails("own")


def language_tails():
    return _tails("language")


def decision_tails():
    return _tails("decisions", "selection", "gaps")


def _tails(*groups):
    rows, sides = [], ("gate_side", "other_side")
    for group in groups:
        for (setting,), own in results(f"tails_{group}").group_by("setting", maintain_order=True):
            cells = [
                f"{own[side].max():.1%}" + f" (`{own['metric'][own[side].arg_max()]}`)" * (own.height > 1)
                for side in sides
            ]
            rows.append([setting, own.height, f"{own['samples'][0]:,}", *cells])
    return table(["Setting", "Intervals", "Samples", "Worst on the gate's side", "On the other"], rows)


def warnings():
    rows = [[f"`{code}`", meaning] for code, meaning in notices.CODES.items()]
    return table(["Code", "Meaning"], rows)


def coverage():
    return summarize(results("coverage"))


def wrong_passes():
    return table(*summarize_passes(results("wrong_passes")))


def bundles():
    rows = []
    for (setting,), own in results("bundles").group_by("setting", maintain_order=True):
        widths, held = own["width_ratio"], own["coverage"]
        spans = f"{widths.min():.2f} to {widths.max():.2f}", f"{held.min():.1%} to {held.max():.1%}"
        rows.append([setting, own.height, *spans])
    return table(["Setting", "Metrics", "Width over that from rows", "Coverage"], rows)


def speed_others():
    rows = pl.concat(
        [results(f"speed_{group}") for group in ("own", "language", "decisions")], how="vertical_relaxed"
    )
    return _against_peers(rows)


def gates():
    rows = results("gates").iter_rows()
    return table(
        ["What", "Measured", "Target"], [[w, f"{m:.1%} ± {e:.1%}", f"{s} {t:.1%}"] for w, m, e, s, t in rows]
    )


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
    return BLOCK.sub(lambda match: f"{match[1]}\n{globals()[match[2]]()}\n\n{match[3]}", text)


if __name__ == "__main__":
    for page in ROOT.glob("docs/*.md"):
        page.write_text(filled(page.read_text()))
