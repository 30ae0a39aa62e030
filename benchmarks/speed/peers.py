"""The same work done with other libraries, each in the fastest way that we found and free to use every core.

A peer is a function of the columns and the number of resamples. Each imports its library when it is called.
"""

import numpy as np


def rapidstats(function, *names, sampling="multinomial", method="percentile", prepare=lambda column: column):
    def run(c, resamples):
        import rapidstats

        bootstrap = rapidstats.Bootstrap(resamples, method=method, sampling_method=sampling, seed=0)
        return getattr(bootstrap, function)(*(prepare(c[name]) for name in names))

    return run


def by_site(run):
    """A peer on all rows, and then on each site's."""

    def on_each(c, resamples):
        parts = [slice(None), *(c["site"] == site for site in np.unique(c["site"]))]
        return [run({name: column[rows] for name, column in c.items()}, resamples) for rows in parts]

    return on_each


def both_modes(function, *names, **options):
    modes = ("multinomial", "poisson")
    return {f"rapidstats, {mode}": rapidstats(function, *names, sampling=mode, **options) for mode in modes}


def foostrap(values, statistic="auto", method="percentile"):
    def run(c, resamples):
        from foostrap import foostrap

        return foostrap(
            values(c), statistic=statistic, boot_samples=resamples, ci_method=method, random_state=0
        )

    return {"foostrap": run}


def of_two_models(first, second, statistic="auto"):
    """foostrap on each model's values, and on their difference. `first` and `second` share any second column."""

    def run(c, resamples):
        a, b = first(c), second(c)
        gap = b - a if a.ndim == 1 else np.column_stack([b[:, 0] - a[:, 0], a[:, 1]])
        return [
            foostrap(lambda values: values, statistic)["foostrap"](each, resamples) for each in (a, b, gap)
        ]

    return run


def scipy(arrays, statistic, method="percentile", paired=True, vectorized=False):
    def run(c, resamples):
        from scipy.stats import bootstrap

        data = arrays(c)
        options = {"paired": paired, "vectorized": vectorized, "batch": max(1, 2_000_000 // len(data[0]))}
        return bootstrap(data, statistic, n_resamples=resamples, method=method, rng=0, **options)

    return {"SciPy": run}


def sklearn_metric(name, **options):
    def score(*arrays):
        from sklearn import metrics

        return getattr(metrics, name)(*arrays, **options)

    return score


def arch(kind, *length, method="percentile"):
    def run(c, resamples):
        from arch import bootstrap

        errors = {"std_err_func": lambda _, x: x.std(keepdims=True) / np.sqrt(len(x))}
        drawn = getattr(bootstrap, kind)(*length, squared_errors(c), seed=0)
        return np.sqrt(
            drawn.conf_int(np.mean, resamples, method, **errors if method == "studentized" else {})
        )

    return {"arch": run}


def estimator_of(specs):
    from sklearn.pipeline import make_pipeline
    from sklearn.utils import all_estimators

    known = dict(all_estimators())
    steps = [known[spec["type"]](**spec.get("params", {})) for spec in specs]
    return make_pipeline(*steps) if steps[1:] else steps[0]


def features(c):
    return np.column_stack([column for name, column in c.items() if name.startswith("x")])


def mlxtend(specs, target="target"):
    model = []

    def run(c, resamples):
        from mlxtend.evaluate import bootstrap_point632_score

        model[:] = model or [estimator_of(specs)]
        method = ".632+" if len(c[target]) < 1000 else ".632"  # its .632+ takes time and memory in rows²
        return bootstrap_point632_score(model[0], features(c), c[target], resamples, method, random_seed=0)

    return {"mlxtend": run}


def _fit_and_predict(model, x, y, seed):
    from sklearn.base import clone

    rows = np.random.default_rng(seed).integers(len(y), size=len(y))
    return clone(model).fit(x[rows], y[rows]).predict(x)


def joblib_loop(specs):
    model = []

    def run(c, resamples):
        from joblib import Parallel, delayed

        model[:] = model or [estimator_of(specs)]
        x, y = features(c), c["target"]
        return Parallel(-1)(delayed(_fit_and_predict)(model[0], x, y, seed) for seed in range(resamples))

    return {"a joblib loop": run}


def numpy_loop(c, resamples):
    correct = c["y_true"] == c["y_pred"]
    n = len(correct)
    return np.percentile([correct[np.random.choice(n, n)].mean() for _ in range(resamples)], [2.5, 97.5])


def fairlearn(c, resamples):
    from fairlearn.metrics import MetricFrame

    names = ("accuracy_score", "precision_score", "recall_score", "f1_score", "matthews_corrcoef")
    columns = {"y_true": c["y_true"], "y_pred": c["y_pred"], "sensitive_features": c["site"]}
    metrics = {name: sklearn_metric(name) for name in names}
    return MetricFrame(
        metrics=metrics, **columns, n_boot=resamples, ci_quantiles=[0.025, 0.975], random_state=0
    )


def squared_errors(c, model="y_pred"):
    return (c[model] - c["y_true"]) ** 2


def cluster_sums(c):
    sums, sizes = np.bincount(c["cluster"], squared_errors(c)), np.bincount(c["cluster"])
    return sums[sizes > 0], sizes[sizes > 0].astype(float)


def scipy_on_cluster_rows(c, resamples):
    """As for any metric: draw clusters, and score their pooled rows."""
    from scipy.stats import bootstrap

    errors = squared_errors(c)
    rows = [errors[c["cluster"] == cluster] for cluster in np.unique(c["cluster"])]

    def rmse(drawn):
        return np.sqrt(np.concatenate([rows[index] for index in drawn.tolist()]).mean())

    return bootstrap((np.arange(len(rows)),), rmse, n_resamples=resamples, method="percentile", rng=0)


def calibration_slope(y, score):
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=np.inf).fit(np.log(score / (1 - score))[:, None], y).coef_.item()


def calibration_error(y, score):
    return np.abs(np.bincount((score * 10).astype(int), y - score)).sum() / len(y)


def spearman(x, y, axis):
    from scipy.stats import pearsonr, rankdata

    return pearsonr(rankdata(x, axis=axis), rankdata(y, axis=axis), axis=axis).statistic


def auc_alone(columns, _):
    return sklearn_metric("roc_auc_score")(columns["y_true"], columns["y_score"])
