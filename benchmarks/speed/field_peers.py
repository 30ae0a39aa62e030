"""The peers of single fields: language, search, votes, survival and clinical decisions."""

import numpy as np

from benchmarks.speed import peers as p

RISKS = np.arange(1, 100) / 100


def sacrebleu(metric):
    def run(c, resamples):
        import sacrebleu
        from sacrebleu.significance import PairedTest

        metrics = {metric: getattr(sacrebleu, metric)(references=[c["y_true"]])}
        return PairedTest([(name, c[name]) for name in "ab"], metrics, None, "bs", resamples)()

    return {"sacrebleu": run}


def kaldialign(c, resamples):
    import kaldialign

    words = ([text.split() for text in c[name]] for name in ("y_true", "a", "b"))
    return kaldialign.bootstrap_wer_ci(*words, replications=resamples)


def word_errors(model):
    def errors_and_words(c):
        from rapidfuzz.distance import Levenshtein
        from rapidfuzz.process import cpdist

        true, said = ([text.split() for text in c[name]] for name in ("y_true", model))
        errors = cpdist(true, said, scorer=Levenshtein.distance, workers=-1)
        return np.column_stack([errors, list(map(len, true))]).astype(float)

    return errors_and_words


def ndcg_peers(qrels, run):
    """ir_measures scores each query of the two models, and another library resamples those."""

    def by_query(c):
        import ir_measures

        judge = ir_measures.evaluator([ir_measures.nDCG @ 10], qrels(c))
        return {name: np.array([m.value for m in sorted(judge.iter_calc(run(c, name)))]) for name in "ab"}

    resample = p.of_two_models(lambda c: c["a"], lambda c: c["b"])
    return {"ir_measures, then foostrap": lambda c, resamples: resample(by_query(c), resamples)}


def nested(c, column):
    """By query, then by document, as ir_measures takes them."""
    found = {}
    for query, document, value in zip(*(c[name].tolist() for name in ("item", "doc", column)), strict=True):
        found.setdefault(str(query), {})[str(document)] = value
    return found


def trec_file(files, name):
    import ir_measures

    return (ir_measures.read_trec_qrels if name == "truth" else ir_measures.read_trec_run)(files[name])


def evalica(c, resamples):
    import evalica

    names = {"a": evalica.Winner.X, "b": evalica.Winner.Y, "tie": evalica.Winner.Draw}
    given = c["model_a"], c["model_b"], [names[winner] for winner in c["winner"]]
    return evalica.bootstrap(
        evalica.bradley_terry, *given, n_resamples=resamples, bootstrap_method="percentile"
    )


def pass_at_2(c):
    """Each task's chance that one of two of its trials succeeds."""
    trials = np.bincount(c["task"])
    failures = trials - np.bincount(c["task"], c["solved"])
    return 1 - failures * (failures - 1) / (trials * (trials - 1))


def corrected_mean(c, resamples):
    """The judge's mean on the other rows, less its error on the trusted ones."""
    trusted = ~np.isnan(c["trusted"])
    parts = c["judge"][~trusted], (c["judge"] - c["trusted"])[trusted]
    peer = p.scipy(
        lambda _: parts, lambda a, b, axis: a.mean(axis) - b.mean(axis), paired=False, vectorized=True
    )
    return peer["SciPy"](c, resamples)


def harrell(time, event, risk):
    from sksurv.metrics import concordance_index_censored

    return concordance_index_censored(event > 0, time, risk)[0]


def dcurves(y, risk):
    import pandas as pd
    from dcurves import dca

    return dca(pd.DataFrame({"y": y, "risk": risk}), "y", ["risk"])["net_benefit"].to_numpy()


def net_benefits(cell):
    """From each row's cell: twice the number of `RISKS` that its risk reaches, plus its outcome."""
    flagged = np.bincount(cell, minlength=200).reshape(-1, 2)[:0:-1].cumsum(axis=0)[::-1]
    return (flagged[:, 1] - flagged[:, 0] * RISKS / (1 - RISKS)) / len(cell)


def risk_cells(c):
    return (2 * RISKS.searchsorted(c["y_score"], "right") + c["y_true"],)


def _batches(rows, resamples):
    """Resamples as rows of counts, some at a time."""
    rng, size = np.random.default_rng(0), max(1, 200_000 // rows)
    for start in range(0, resamples, size):
        drawn = (rng.integers(rows, size=rows) for _ in range(min(size, resamples - start)))
        yield np.array([np.bincount(each, None, rows) for each in drawn], float)


def best_model(c, resamples):
    """Each model is sorted once. A resample picks by AUC, and its pick is scored on the rows that it left out."""
    truth = c["y_true"] == 1
    orders = [np.argsort(column) for name, column in c.items() if name != "y_true"]

    def areas(weights, order):
        ordered, positive = weights[:, order], truth[order]
        below = np.cumsum(ordered * ~positive, axis=1)
        right = np.einsum("ij,ij->i", below[:, positive], ordered[:, positive])
        return right / (below[:, -1] * (ordered @ positive))

    left_out = []
    for counts in _batches(len(truth), resamples):
        chosen = np.argmax([areas(counts, order) for order in orders], axis=0)
        left_out += [areas(1.0 * (counts[chosen == k] == 0), orders[k]) for k in np.unique(chosen)]
    return np.nanpercentile(np.concatenate(left_out), [2.5, 97.5])


def best_threshold(c, resamples):
    """The same for a threshold, by Youden's index."""
    positive = c["y_true"][np.argsort(-c["y_score"])] == 1

    def youden(weights):
        hits, alarms = np.cumsum(weights * positive, axis=1), np.cumsum(weights * ~positive, axis=1)
        return hits / hits[:, -1:] - alarms / alarms[:, -1:]

    left_out = [
        youden(counts == 0)[np.arange(len(counts)), youden(counts).argmax(axis=1)]
        for counts in _batches(len(positive), resamples)
    ]
    return np.nanpercentile(np.concatenate(left_out), [2.5, 97.5])
