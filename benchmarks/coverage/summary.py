"""The study's figures beside their targets, and its plot."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

METHODS = {"auto": "booteval's default", "bca": "BCa", "percentile": "Percentile"}
KINDS = {"single": "One model", "difference": "A difference", "runs": "Training runs"}


def _by_method(table, method):
    held, everywhere = table.filter("ordinary")[method].to_numpy(), table[method].to_numpy()
    shares = (f"{share:.1%}" for share in (held.mean(), held.min(), np.mean(held >= 0.93)))
    return [*shares, *(f"{100 * np.maximum(0.95 - each, 0).mean():.2f}" for each in (held, everywhere))]


def _of_default(table):
    ordinary, covering = table.filter("ordinary"), table.filter(pl.col("bca") >= 0.93)
    shares, widths = {}, covering["auto_width"] / covering["bca_width"]
    for side in ("above", "below"):
        shares[f"Lies {side} the truth, on average"] = ordinary[side].mean()
        shares[f"Lies {side} the truth, at worst"] = ordinary[side].max()
    shares["Comes with a warning, from 200 rows on"] = ordinary.filter(pl.col("rows") >= 200)["warned"].mean()
    for level in (80, 99):
        shares[f"Coverage at the {level}% level"] = ordinary[f"auto_{level}"].mean()
    return {
        "Scenarios": len(table),
        "Ordinary scenarios": len(ordinary),
        **{name: "" if share is None else f"{share:.1%}" for name, share in shares.items()},
        "Scenarios behind those two levels": ordinary["auto_80"].count(),
        "Median width over BCa's, where BCa covers 93%": f"{widths.median():.2f}",
        "Scenarios where it does": len(covering),
    }


def overview(table):
    """Two tables, each a header and its rows: the methods side by side, and more on the default."""
    kinds = {title: table.filter(kind=kind) for kind, title in KINDS.items()}
    header = [
        "Interval of",
        "Method",
        "Mean coverage",
        "Lowest",
        "At 93% or more",
        "Shortfall",
        "Shortfall, all",
    ]
    rows = [
        [title, name, *_by_method(own, method)]
        for title, own in kinds.items()
        for method, name in METHODS.items()
    ]
    columns = [_of_default(own) for own in kinds.values()]
    more = [[figure, *(column[figure] for column in columns)] for figure in columns[0]]
    return [(header, rows), (["The default", *kinds], more)]


def hard_scenarios(table):
    """The header and the rows of those that are not ordinary, or that the default covers under 93%."""
    rows = [
        [
            row["setting"],
            row["metric"] + " (ordinary)" * row["ordinary"],
            *(f"{row[key]:.1%}" for key in METHODS),
            f"{row['warned']:.0%}",
        ]
        for row in table.filter(~pl.col("ordinary") | (pl.col("auto") < 0.93)).iter_rows(named=True)
    ]
    return ["Setting", "Metric", "Default", "BCa", "Percentile", "Warned"], rows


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
