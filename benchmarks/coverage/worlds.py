"""Simulated models with a known truth.

A world turns independent standard normal columns into the arguments of `booteval.evaluate`. A design
supplies those columns with dependence between rows but the same margins, so the truth is the world's alone.
"""

from dataclasses import dataclass

import numpy as np
from scipy import signal, special, stats


@dataclass(frozen=True)
class Binary:
    """Normal scores in each class. `spread` is the positives' deviation; `heat` above 1 is overconfident."""

    prevalence: float
    auc: float
    spread: float = 1.0
    heat: float = 1.0
    columns = 2

    def __str__(self):
        extras = f", spread {self.spread}" * (self.spread != 1) + f", heat {self.heat}" * (self.heat != 1)
        return f"binary, prevalence {self.prevalence}, AUC {self.auc}{extras}"

    def truth(self, z):
        return (z[:, 0] < special.ndtri(self.prevalence)).astype(np.int64)

    def model(self, z, y):
        gap = special.ndtri(self.auc) * np.hypot(1, self.spread)
        x = gap * y + np.where(y, self.spread, 1) * z[:, 1]
        logit = gap * (x - gap / 2) + special.logit(self.prevalence)
        return {"y_pred": (x > gap / 2).astype(np.int64), "y_score": special.expit(self.heat * logit)}


@dataclass(frozen=True)
class Multiclass:
    """Each class is `decay` times as frequent as the one before."""

    classes: int
    strength: float
    decay: float = 1.0

    def __str__(self):
        return f"{self.classes} classes, strength {self.strength}, decay {self.decay}"

    @property
    def columns(self):
        return 1 + self.classes

    @property
    def shares(self):
        shares = self.decay ** np.arange(self.classes)
        return shares / shares.sum()

    def truth(self, z):
        return np.searchsorted(special.ndtri(np.cumsum(self.shares)[:-1]), z[:, 0])

    def model(self, z, y):
        x = z[:, 1:] + self.strength * (y[:, None] == np.arange(self.classes))
        score = special.softmax(self.strength * x + np.log(self.shares), axis=1)
        return {"y_pred": x.argmax(axis=1), "y_score": score}


@dataclass(frozen=True)
class Multilabel:
    """Four correlated labels of falling prevalence."""

    strength: float
    columns = 9

    def __str__(self):
        return f"multilabel, strength {self.strength}"

    def truth(self, z):
        return 0.6 * z[:, :1] + 0.8 * z[:, 1:5] < special.ndtri([0.5, 0.3, 0.2, 0.1])

    def model(self, z, y):
        return {"y_score": special.expit(z[:, 5:] + self.strength * (y - 0.5))}


def _shaped(z, shape):
    if shape == "t5":
        return stats.t.ppf(special.ndtr(z), 5) / np.sqrt(5 / 3)
    if shape == "log-normal":
        return np.exp(z)
    if shape == "laplace":
        return -np.sign(z) * np.log(2 * special.ndtr(-np.abs(z))) / np.sqrt(2)
    return z


@dataclass(frozen=True)
class Regression:
    """Errors of a given shape and size around a truth of 10 ± 1."""

    errors: str
    size: float = 0.5
    columns = 2

    def __str__(self):
        return f"regression, {self.errors} errors of size {self.size}"

    def truth(self, z):
        return 10 + z[:, 0]

    def model(self, z, y):
        scale = np.exp(0.4 * z[:, 0]) if self.errors == "unequal" else 1
        return {"y_pred": y + self.size * scale * _shaped(z[:, 1], self.errors)}


@dataclass(frozen=True)
class Scores:
    """A ready score per row."""

    kind: str
    shift: float = 0.0
    columns = 2

    def __str__(self):
        return f"{self.kind} scores, shift {self.shift}"

    def truth(self, z):
        return None

    def model(self, z, y):
        x = z[:, 1] + self.shift
        if self.kind == "pass/fail":
            return {"value": (x > 0).astype(float)}
        if self.kind == "five-point":
            return {"value": np.clip(np.rint(3 + x), 1, 5)}
        return {"value": special.expit(1.5 * x) if self.kind == "bounded" else _shaped(x, self.kind)}


@dataclass(frozen=True)
class Independent:
    rows: int

    def __str__(self):
        return f"{self.rows} rows"

    def draw(self, rng, world, columns):
        return rng.standard_normal((self.rows, columns)), {}


@dataclass(frozen=True)
class Weighted(Independent):
    """Log-normal weights, larger on the rows that the model finds harder or easier."""

    sigma: float

    def __str__(self):
        return f"{self.rows} rows, weights of log deviation {self.sigma}"

    def draw(self, rng, world, columns):
        z = rng.standard_normal((self.rows, columns))
        return z, {"weight": np.exp(self.sigma * (0.4 * z[:, 1] + 0.9 * rng.standard_normal(self.rows)))}


@dataclass(frozen=True)
class Stratified(Independent):
    """A fixed number of rows from each of the two classes."""

    def __str__(self):
        return f"{self.rows} rows in strata"

    def draw(self, rng, world, columns):
        z = rng.standard_normal((self.rows, columns))
        z[:, 0] = np.where(np.arange(self.rows) < round(self.rows * world.prevalence), -9, 9)
        return z, {"strata": z[:, 0] < 0}


@dataclass(frozen=True)
class Clustered:
    """Rows of a cluster are correlated. Unequal sizes are geometric."""

    clusters: int
    size: int
    correlation: float
    unequal: bool = False

    def __str__(self):
        sizes = f"about {self.size}" if self.unequal else self.size
        return f"{self.clusters} clusters of {sizes}, correlation {self.correlation}"

    @property
    def rows(self):
        return self.clusters * self.size

    def draw(self, rng, world, columns):
        sizes = rng.geometric(1 / self.size, self.clusters) if self.unequal else self.size
        cluster = np.repeat(np.arange(self.clusters), sizes)
        shared, own = (rng.standard_normal((n, columns)) for n in (self.clusters, len(cluster)))
        z = np.sqrt(self.correlation) * shared[cluster] + np.sqrt(1 - self.correlation) * own
        return z, {"cluster": cluster}


@dataclass(frozen=True)
class Series:
    """Stationary AR(1) columns."""

    rows: int
    phi: float
    scheme: str = "stationary"

    def __str__(self):
        return f"{self.rows} rows, autocorrelation {self.phi}, {self.scheme} blocks"

    def draw(self, rng, world, columns):
        shocks = rng.standard_normal((self.rows, columns))
        shocks[1:] *= np.sqrt(1 - self.phi**2)
        return signal.lfilter([1], [1, -self.phi], shocks, axis=0), {"block": {"scheme": self.scheme}}


@dataclass(frozen=True)
class Cell:
    """A world and a design. Each of its metrics is one scenario, and they share the simulated samples.

    With a `rival`, the target is the rival minus the world's model, whose noise is `alike` to that degree.
    With `runs`, it is the mean over training runs, whose noise level varies by `run_spread`.
    """

    world: object
    design: object
    metrics: tuple
    rival: object = None
    alike: float = 0.0
    runs: int = 0
    run_spread: float = 0.0

    def __str__(self):
        versus = f"; versus {self.rival}, alike {self.alike}" if self.rival else ""
        runs = f"; {self.runs} runs of spread {self.run_spread}" if self.runs else ""
        return f"{self.world}; {self.design}{versus}{runs}"

    @property
    def kind(self):
        return "difference" if self.rival else "runs" if self.runs else "single"

    def sample(self, rng, design=None, run_levels=None):
        """The arguments of one call."""
        width, models = self.world.columns, len(run_levels) if run_levels is not None else self.runs or 1
        z, fields = (design or self.design).draw(rng, self.world, width * (1 + models))
        own = z[:, :width]
        y = self.world.truth(own)

        def other(index, level=1.0):
            mixed = self.alike * own + np.sqrt(1 - self.alike**2) * z[:, width * (index + 1) :][:, :width]
            return np.column_stack([own[:, 0], level * mixed[:, 1:]])

        if self.rival:
            fields["models"] = {"a": self.world.model(own, y), "b": self.rival.model(other(0), y)}
        elif self.runs:
            levels = rng.standard_normal(self.runs) if run_levels is None else run_levels
            fields["runs"] = [
                self.world.model(other(i, 1 + self.run_spread * u), y) for i, u in enumerate(levels)
            ]
        else:
            fields |= self.world.model(own, y)
        if isinstance(self.world, Multiclass):
            fields["labels"] = list(range(self.world.classes))
        return fields | {"y_true": y, "metrics": list(self.metrics)}
