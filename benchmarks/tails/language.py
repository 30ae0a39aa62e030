"""Texts, tags, repeats and rankings. A sample draws items from a simulated population, whose score is the truth."""

import zlib
from functools import cache, partial

import numpy as np

import booteval
from benchmarks import language_data as data
from benchmarks.tails import Scenario
from booteval.metrics.registry import resolve

SPEECH = partial(data.texts, words=10, errors=0.08, written=False)
ROLES = {"y_pred": {"cluster": "item"}, "value": {"id": "item"}, "y_score": {"query": "item"}}


def scenario(name, make, items, metrics, compared=False):
    role, metrics = resolve(metrics.split()[0]).reads.output, metrics.split()

    @cache
    def population():
        frame = make(np.random.default_rng(zlib.crc32(name.encode())))
        return frame, np.split(np.arange(frame.height), np.cumsum(np.bincount(frame["item"]))[:-1])

    def run(frame, resamples):
        single = role == "y_pred" and frame["item"].n_unique() == frame.height
        design = {"independent": True} if single else ROLES[role]
        models = {model: {role: model} for model in "ab"[: 1 + compared]}
        return booteval.evaluate(frame, models=models, metrics=metrics, n_resamples=resamples, **design)

    def evaluate(rng):
        frame, members = population()
        drawn = [members[item] for item in rng.integers(len(members), size=items)]
        numbers = np.repeat(np.arange(items), list(map(len, drawn)))
        return run(frame[np.concatenate(drawn)].with_columns(item=numbers), 1000)

    def truths():
        whole = run(population()[0], 2)
        return [each.difference for each in whole.comparisons] or [each.estimate for each in whole.estimates]

    return Scenario(name, evaluate, truths, tuple(resolve(metric).scale.direction for metric in metrics))


SCENARIOS = [
    scenario("30 translations", partial(data.texts, rows=8000), 30, "bleu chrf ter"),
    scenario("12 documents of 10 translations", partial(data.texts, rows=8000, group=10), 12, "bleu chrf"),
    scenario("Two systems, 60 translations", partial(data.texts, rows=8000), 60, "bleu chrf ter", True),
    scenario(
        "Two systems that differ on 5% of 100",
        partial(data.texts, rows=8000, changed=0.05),
        100,
        "bleu",
        True,
    ),
    scenario(
        "200 utterances, 1% runaway", partial(SPEECH, rows=20000, runaway=0.01), 200, "wer cer exact_match"
    ),
    scenario("15 speakers of 10 utterances", partial(SPEECH, rows=10000, group=10), 15, "wer cer"),
    scenario(
        "Two recognisers, 200 utterances, 1% runaway",
        partial(SPEECH, rows=20000, runaway=0.01),
        200,
        "wer exact_match",
        True,
    ),
    scenario(
        "60 sentences, few entities",
        partial(data.tags, rows=20000, entities=0.4, errors=0.05),
        60,
        "entity_f1",
    ),
    scenario("15 documents of 10 sentences", partial(data.tags, rows=20000, group=10), 15, "entity_f1"),
    scenario("Two taggers, 100 sentences", partial(data.tags, rows=20000), 100, "entity_f1", True),
    scenario(
        "30 items of 4 trials",
        partial(data.trials, items=20000, times=[4]),
        30,
        "pass@2 pass@4 pass_all(2) pass_all(4)",
    ),
    scenario(
        "80 easy items of 3 to 8 trials",
        partial(data.trials, items=20000, times=[3, 5, 8], ease=3),
        80,
        "pass@3 pass_all(3)",
    ),
    scenario(
        "Two agents, 50 items of 4 trials",
        partial(data.trials, items=20000, times=[4]),
        50,
        "pass@2 pass_all(4)",
        True,
    ),
    scenario(
        "43 queries with grades",
        partial(data.rankings, queries=10000),
        43,
        "ndcg mrr map precision@5 recall@10",
    ),
    scenario(
        "100 easy queries with one answer",
        partial(data.rankings, queries=10000, relevant=1, skill=8),
        100,
        "mrr recall@5",
    ),
    scenario("Two runs, 50 queries", partial(data.rankings, queries=10000), 50, "ndcg mrr map", True),
    # Added after "60 sentences, few entities" had shaped the interval of entity_f1.
    scenario(
        "150 sentences, rare entities",
        partial(data.tags, rows=20000, entities=0.25, errors=0.02),
        150,
        "entity_f1",
    ),
    # Added after "200 utterances, 1% runaway" had shaped the upper limit of error rates.
    scenario(
        "80 long utterances, 2% runaway", partial(SPEECH, rows=10000, words=16, runaway=0.02), 80, "wer cer"
    ),
]
