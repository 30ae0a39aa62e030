"""The figures of the README and of docs/figures.md, from benchmarks/results."""

import polars as pl

from scripts.doc_markdown import results, table


def lead_figures():
    passes, price = results("wrong_passes"), results("price")["price"]
    usual, heavy = (passes.filter(heavy=heavy)["pass"] for heavy in (False, True))
    study = "benchmarks/coverage.md"
    rows = [
        [
            f"[Wrong passes]({study}#wrong-passes-on-real-data) on real data, where 2.5% are allowed",
            len(usual),
            f"{usual.mean():.1%} on average",
            f"{usual.max():.1%}",
        ],
        [
            "The same, where rare rows decide an unbounded loss",
            len(heavy),
            f"{heavy.mean():.1%} on average",
            f"{heavy.max():.1%}",
        ],
        [
            f"[Their price]({study}#the-price): the rows needed, over those of the textbook method",
            len(price),
            f"{price.median():.1f}× at the median",
            f"{price.max():.1f}×",
        ],
    ]
    saved = results("labels").filter(method="booteval").drop_nulls("times_fewer")
    compares = pl.col("question").str.ends_with("difference")
    for what, which in {
        f"[Labels saved]({study}#labels-saved) in comparing two models: random labels over chosen ones": compares,
        "The same for one model's score": ~compares,
    }.items():
        gains = saved.filter(which)["times_fewer"]
        rows.append([what, len(gains), f"{gains.median():.1f}× at the median", f"{gains.min():.1f}×"])
    return table(["Measured", "Cases", "Result", "Worst case"], rows)


def headlines():
    return table(["Measured", "Result"], [*_coverage(), *_speed(), *_service()])


def _coverage():
    covered = results("coverage").filter("ordinary", kind="single")
    held = "[Coverage](../benchmarks/coverage.md#simulated-data) of a 95% interval"
    yield [f"{held}, in the {covered.height} scenarios it was tuned on", f"{covered['auto'].mean():.1%}"]
    yield ["The same for the usual percentile bootstrap", f"{covered['percentile'].mean():.1%}"]


def _speed():
    ratios = pl.concat(map(results, ("speed_defaults", "speed_targets")), how="diagonal_relaxed")
    shown = {"ROC AUC": "ROC AUC", "MSE": "MSE", ".632+, tutorial data": "out-of-bag accuracy"}
    link = "[Speed](../benchmarks/speed.md#against-the-peers)"
    for work, name in shown.items():
        row = ratios.row(by_predicate=pl.col("work") == work, named=True)
        peer = row["peer"].partition(",")[0]
        yield [f"{link} of {name} on {row['rows']:,} rows, against {peer}", f"{row['ratio']:,.0f}×"]
    last = ratios.sort("ratio").row(0, named=True)
    yield [f"The lowest ratio there: {last['work']}, against {last['peer']}", f"{last['ratio']:.2g}×"]


def _service():
    size = dict(results("large").select("figure", "measured").iter_rows())
    billion = f"[{size['Rows']} rows](../benchmarks/speed.md#a-billion-rows)"
    yield [
        f"Three metrics of two models on {billion}, with two workers",
        f"{size['Seconds with two workers']} s",
    ]
    faults = dict(results("faults").iter_rows())
    fates = ("lost", "stuck", "different", "stored twice", "changed later")
    kills = f"{faults['kills']:,.0f} [random kills](../benchmarks/speed.md#under-faults-and-load)"
    yield [f"Jobs lost or changed under {kills}", round(sum(faults[f"jobs {fate}"] for fate in fates))]
