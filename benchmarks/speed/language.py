"""BLEU, WER and nDCG against their peers, from raw input to the result in Python.

    python -m benchmarks.speed.language

All have two systems and 10,000 resamples. The figures go to results/speed_language.csv.
"""

import tempfile

import ir_measures
import kaldialign
import numpy as np
import polars as pl
from sacrebleu.metrics import BLEU
from sacrebleu.significance import PairedTest
from scipy import stats

import booteval
from benchmarks import language_data as data
from benchmarks.speed.record import record
from benchmarks.speed.timing import once, typical

RESAMPLES = 10_000
RNG = np.random.default_rng(0)


def of_texts(texts, metric):
    models = {name: {"y_pred": texts[name]} for name in "ab"}
    return typical(lambda: booteval.evaluate(y_true=texts["y_true"], models=models, metrics=metric), 1)


def bleu(rows):
    texts = data.texts(RNG, rows).to_dict(as_series=False)

    def peer():
        systems, metrics = (
            [(name, texts[name]) for name in "ab"],
            {"BLEU": BLEU(references=[texts["y_true"]])},
        )
        return PairedTest(systems, metrics, None, "bs", RESAMPLES)()

    return of_texts(texts, "bleu"), once(peer)  # a second run would find its tokens cached


def wer(rows):
    texts = data.texts(RNG, rows, errors=0.1, written=False).to_dict(as_series=False)

    def peer():
        words = ([text.split() for text in texts[name]] for name in ("y_true", "a", "b"))
        return kaldialign.bootstrap_wer_ci(*words, replications=RESAMPLES)

    return of_texts(texts, "wer"), typical(peer, 1)


def ndcg(queries, documents=100):
    table = data.rankings(RNG, queries, documents, relevant=2, skill=4)
    table = table.with_columns(doc=RNG.permutation(table.height))
    with tempfile.TemporaryDirectory() as folder:
        qrels, runs = f"{folder}/qrels", {name: f"{folder}/{name}.run" for name in "ab"}
        spelling = {"separator": " ", "include_header": False, "float_precision": 4}
        table.filter(pl.col("y_true") > 0).select("item", 0, "doc", "y_true").write_csv(qrels, **spelling)
        for name, path in runs.items():
            ranked, rank = table.sort("item", -pl.col(name)), pl.int_range(pl.len()).over("item") + 1
            lines = ranked.select("item", q=pl.lit("Q0"), doc="doc", rank=rank, score=name, run=pl.lit(name))
            lines.write_csv(path, **spelling)

        def peer():
            judge = ir_measures.evaluator([ir_measures.nDCG @ 10], ir_measures.read_trec_qrels(qrels))
            scores = [
                [each.value for each in sorted(judge.iter_calc(ir_measures.read_trec_run(path)))]
                for path in runs.values()
            ]

            def means(a, b, axis):
                first, second = a.mean(axis), b.mean(axis)
                return first, second, second - first

            return stats.bootstrap(
                scores, means, paired=True, n_resamples=RESAMPLES, method="percentile", batch=50
            )

        models = {name: {"dataset": path} for name, path in runs.items()}
        return typical(lambda: booteval.evaluate(truth=qrels, models=models, metrics="ndcg"), 2), once(peer)


WORKS = [
    ("BLEU", 2000, "sacrebleu's paired bootstrap", bleu, 8),
    ("WER", 2000, "kaldialign", wer, 2),
    ("nDCG@10, 100 documents a query", 7000, "ir_measures, then SciPy", ndcg, 3),
]

if __name__ == "__main__":
    booteval.evaluate(y_true=["a b"], y_pred=["a"], metrics=["bleu", "wer"])  # loads kernels and libraries
    record("language", WORKS)
