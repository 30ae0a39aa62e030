"""The study's figures beside their targets, and its plot."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

METHODS = {"auto": "booteval's default", "bca": "BCa", "percentile": "Percentile"}


def _figures(table):
    ordinary = table.filter("ordinary")
    covering = table.filter(pl.col("bca") >= 0.93)

    def each(figure, rows=ordinary):
        return " / ".join(figure(rows[method].to_numpy()) for method in METHODS)

    ratios = (covering["auto_width"] / covering["bca_width"]).to_numpy()
    return {
        "Scenarios (ordinary)": f"{len(table)} ({len(ordinary)})",
        "Mean coverage": each(lambda c: f"{c.mean():.1%}"),
        "Share at 93% or more": each(lambda c: f"{np.mean(c >= 0.93):.1%}"),
        "Lowest coverage": each(lambda c: f"{c.min():.1%}"),
        **{
            f"The default lies {side} the truth: mean, worst": ", ".join(
                f"{share:.1%}" for share in (ordinary[side].mean(), ordinary[side].max())
            )
            for side in ("above", "below")
        },
        "Warned, from 200 rows on": f"{ordinary.filter(pl.col('rows') >= 200)['warned'].mean():.1%}",
        "Mean shortfall from 95%, in points": each(lambda c: f"{100 * np.maximum(0.95 - c, 0).mean():.2f}"),
        "The same over all scenarios": each(lambda c: f"{100 * np.maximum(0.95 - c, 0).mean():.2f}", table),
        "Median width over BCa's, where BCa covers 93%": f"{np.median(ratios):.2f} (in {len(ratios)})"
        if len(ratios)
        else "",
    }


def summarize(table):
    """Markdown. Three figures in a cell are the default, BCa and the percentile method, on ordinary scenarios."""
    columns = {kind: _figures(table.filter(kind=kind)) for kind in table["kind"].unique(maintain_order=True)}
    lines = [["", *columns], ["---"] * (1 + len(columns))]
    lines += [[figure, *(column[figure] for column in columns.values())] for figure in columns["single"]]
    levels = table.filter("ordinary").drop_nulls("auto_80")
    other = [["Setting", "Metric", "Default", "BCa", "Percentile", "Warned"], ["---"] * 6]
    for row in table.filter(~pl.col("ordinary") | (pl.col("auto") < 0.93)).iter_rows(named=True):
        metric = row["metric"] + " (ordinary)" * row["ordinary"]
        other.append(
            [row["setting"], metric, *(f"{row[key]:.1%}" for key in METHODS), f"{row['warned']:.0%}"]
        )
    first, second = ("\n".join(f"| {' | '.join(line)} |" for line in part) for part in (lines, other))
    at_80, at_99 = (f"{levels[level].mean():.1%}" for level in ("auto_80", "auto_99"))
    return f"{first}\n\nOn {len(levels)} ordinary scenarios, 80% covers {at_80} and 99% covers {at_99}.\n\n{second}"


def plot(table, path):
    """Each method's coverage in every scenario, from its worst to its best."""
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    axes = figure.subplots()
    for (method, label), colour in zip(METHODS.items(), ("#0072b2", "#d55e00", "#777777"), strict=True):
        axes.plot(
            np.arange(1, len(table) + 1),
            100 * table[method].sort().to_numpy(),
            color=colour,
            label=label,
            lw=2,
        )
    axes.axhline(95, color="black", lw=0.8, ls="--")
    axes.set(xlabel="Scenarios, from each method's worst to its best", ylabel="Coverage of a 95% interval, %")
    axes.set(xlim=(0, len(table)), ylim=(50, 100))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=110)
