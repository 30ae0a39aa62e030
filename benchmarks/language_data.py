"""Simulated texts, tags, trials and rankings, each for a baseline `a` and a model `b`."""

import numpy as np
import polars as pl
from scipy.special import expit

_LETTERS = np.random.default_rng(0)
_ALPHABET = list("etaoinshrdlucmfwypvbg")
WORDS = np.array(
    ["".join(_LETTERS.choice(_ALPHABET, 2 + min(n // 40, _LETTERS.integers(8)))) for n in range(5000)]
)
_ZIPF = np.cumsum(1 / np.arange(1, len(WORDS) + 1))


def word_numbers(rng, count):
    """Places among `WORDS`, by Zipf's law."""
    return np.searchsorted(_ZIPF, rng.random(count) * _ZIPF[-1])


def _words(rng, count):
    return WORDS[word_numbers(rng, count)]


def _garbled(rng, words, rate):
    """Of the errors, 60% are substitutions, and the rest deletions and insertions."""
    draw, others = rng.random(len(words)) / rate, _words(rng, len(words))
    parts = [
        [other] if u < 0.6 else [] if u < 0.8 else [word, other] if u < 1 else [word]
        for word, other, u in zip(words, others, draw, strict=True)
    ]
    return [word for part in parts for word in part]


def texts(rng, rows, words=20, errors=0.3, group=1, runaway=0.0, changed=1.0, written=True):
    """A `group` of rows shares its difficulty. A `runaway` output loops. `b` differs on `changed` of the rows."""
    level = np.log(errors / (1 - errors)) + rng.normal(0, 0.7, rows)
    level += np.repeat(rng.normal(0, 0.7, rows // group), group) * (group > 1)
    found = []
    for length, own in zip(1 + rng.gamma(3, (words - 1) / 3, rows).astype(int), level, strict=True):
        true = _words(rng, length).tolist()
        a, b = (
            _garbled(rng, true, expit(own + shift))
            + true[-2:] * rng.integers(5, 40) * (rng.random() < runaway)
            for shift in (0, -0.15)
        )
        row = [" ".join(each) for each in (true, a, b if rng.random() < changed else a)]
        found.append([text.capitalize().replace(" e", ", e") + "." for text in row] if written else row)
    return pl.DataFrame(found, ["y_true", "a", "b"], orient="row").with_columns(item=np.arange(rows) // group)


def tags(rng, rows, entities=1.0, errors=0.1, group=1):
    """A mistake misses an entity, cuts it short or gives it another type."""
    rate = expit(np.log(errors / (1 - errors)) + np.repeat(rng.normal(0, 1, rows // group), group))
    found = []
    for count, own in zip(rng.poisson(rng.exponential(entities, rows)), rate, strict=True):
        draws = rng.random(count)
        shifts = draws, np.where(rng.random(count) < 0.5, draws, rng.random(count)) * 1.2
        kinds = [np.zeros(count, int), *((u < own) * rng.integers(1, 4, count) for u in shifts)]
        spans = "B-PER I-PER O", "O O O", "B-PER O O", "B-LOC I-LOC O"
        found.append([" ".join(["O O", *(spans[kind] for kind in each)]) for each in kinds])
    return pl.DataFrame(found, ["y_true", "a", "b"], orient="row").with_columns(item=np.arange(rows) // group)


def trials(rng, items, times, ease=0.0):
    """Each item has one of the numbers of trials in `times`."""
    item = np.repeat(np.arange(items), rng.choice(times, items))
    level = rng.normal(ease, 2, items)
    outcomes = {
        name: 1.0 * (rng.random(len(item)) < expit(level + shift + rng.normal(0, 0.5, items))[item])
        for name, shift in {"a": 0, "b": 0.3}.items()
    }
    return pl.DataFrame({"item": item, **outcomes})


def rankings(rng, queries, documents=30, relevant=None, skill=1.0):
    """Grades from 0 to 3, or else one `relevant` document per query. The models' scores share most noise."""
    shape = queries, documents
    grade = rng.binomial(3, rng.beta(1, 8, queries)[:, None], shape)
    if relevant:
        grade = np.broadcast_to(np.arange(documents) < relevant, shape).astype(int)
    signal = grade * rng.gamma(2, skill / 2, queries)[:, None]
    noise = rng.normal(size=shape)
    scores = {
        name: (signal * own + noise + rng.normal(0, 0.3, shape)).ravel()
        for name, own in {"a": 1, "b": 1.15}.items()
    }
    return pl.DataFrame({"item": np.repeat(np.arange(queries), documents), "y_true": grade.ravel(), **scores})
