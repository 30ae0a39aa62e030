"""The tables on how often intervals and verdicts hold, from benchmarks/results."""

import polars as pl

from benchmarks import oob_coverage
from benchmarks.coverage import summary
from benchmarks.wrong_passes import summarize as summarize_passes
from scripts.doc_markdown import results, table


def labels_saved():
    study, rows = results("labels"), []
    rare = (pl.col("question") == "f1") & (pl.col("positives") < 0.1)
    kind = pl.when(rare).then(pl.lit(", under 10% positives")).otherwise(pl.lit(""))
    study = study.with_columns(name=pl.format("{}: {}{}", "task", "question", kind))
    for (name, method), part in study.group_by("name", "method", maintain_order=True):
        cells = part.group_by("budget", "shuffled").agg(pl.sum("above", "below", "samples"))
        missed = cells.select(pl.max_horizontal("above", "below") / pl.col("samples")).to_series().max()
        gains = part["times_fewer"].drop_nulls()
        name = name.capitalize() + ", by ssepy" * (method == "ssepy")
        rows.append([name, len(gains), f"{gains.median():.1f}×", f"{gains.min():.1f}×", f"{missed:.1%}"])
    header = ["Question", "Pools", "Fewer labels, median", "On the worst pool", "A limit misses"]
    figures = [
        [what, f"{value:.2f}" if value > 1 or study == "speed" else f"{value:.1%}"]
        for study, what, value in results("looks").iter_rows()
    ]
    return f"{table(header, rows)}\n\n{table(['Study', 'Measured'], figures)}"


def own_tails():
    return _tails("own")


def language_tails():
    return _tails("language")


def field_tails():
    return _tails("fields")


def decision_tails():
    return _tails("decisions", "selection", "gaps")


def _tails(*groups):
    rows, sides = [], ("gate_side", "other_side")
    for group in groups:
        for (setting,), own in results(f"tails_{group}").group_by("setting", maintain_order=True):
            worst = f"`{own['metric'][own['gate_side'].arg_max()]}`" * (own.height > 1)
            misses = (f"{own[side].max():.1%}" for side in sides)
            rows.append([setting, own.height, f"{own['samples'][0]:,}", *misses, worst])
    return table(
        ["Setting", "Intervals", "Samples", "Gate's side", "Other side", "Worst on the gate's side"], rows
    )


def coverage():
    return "\n\n".join(table(*each) for each in summary.overview(results("coverage")))


def hard_scenarios():
    return table(*summary.hard_scenarios(results("coverage")))


def out_of_bag_coverage():
    return table(*oob_coverage.summarize(oob_coverage.saved()))


def wrong_passes():
    return table(*summarize_passes(results("wrong_passes")))


def designs():
    studied = results("designs")
    return table(studied.columns, studied.iter_rows())


def price():
    usual = {"t": "Student's t", "bca": "BCa", "delong": "DeLong"}
    rows = [
        [f"`{name}`, {size}", f"`{metric}`", stated or "", usual[method], f"{wrong:.1%}", f"{times:.1f}×"]
        for name, size, metric, stated, method, wrong, times in results("price").iter_rows()
    ]
    return table(["Sample", "Metric", "With", "Usual method", "Its wrong passes", "Rows needed"], rows)


def bundles():
    rows = []
    for (setting, way), own in results("bundles").group_by("setting", "way", maintain_order=True):
        widths = [f"{width:.2f}" for width in (own["width_ratio"].min(), own["width_ratio"].max())]
        rows.append(
            [
                setting,
                way,
                own.height,
                *widths,
                *(f"{own[side].max():.1%}" for side in ("above_truth", "below_truth")),
            ]
        )
    return table(
        ["Setting", "Read", "Metrics", "Narrowest", "Widest", "Most above the truth", "Most below"], rows
    )


def large():
    return table(["Figure", "Measured", "Goal"], results("large").fill_null("").iter_rows())


def gates():
    rows = [[w, f"{m:.1%}", f"{e:.1%}", f"{s} {t:.1%}"] for w, m, e, s, t in results("gates").iter_rows()]
    return table(["What", "Measured", "Simulation error", "Target"], rows)


def explain_study():
    shares = ["any_finding", "sliceline", "sliceline_095", "first_finding", "covered"]
    rows = [
        [row["table"], *("" if row[name] is None else f"{row[name]:.1%}" for name in shares)]
        for row in results("explain").iter_rows(named=True)
    ]
    header = ["Table", "Equal models: any finding", "sliceline", "sliceline at 0.95", "Drop found first"]
    (ours, ours_gb), (theirs, theirs_gb) = (
        results("explain_speed").filter(rows=1_000_000).select("seconds", "peak_gb").rows()
    )
    return table([*header, "Its interval covers"], rows) + (
        f"\n\nOn a million simulated rows and 30 columns, the whole job takes {ours:.1f} s of processor time and"
        f" {ours_gb:.1f} GB, and sliceline {theirs:.1f} s and {theirs_gb:.1f} GB"
        " (`python -m benchmarks.explain speed`)."
    )
