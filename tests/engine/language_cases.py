"""The checklist's data for texts, tags, repeats and rankings, a row per item, and each metric by its peer."""

from itertools import combinations

import field_cases
import ir_measures
import jiwer
import numpy as np
import sacrebleu
from rouge_score.rouge_scorer import RougeScorer
from seqeval.metrics import f1_score
from sklearn.metrics import roc_auc_score

from booteval.api.arguments import call
from booteval.jobs.predictions.arrangement import Arrangement
from booteval.jobs.predictions.conventions import with_conventions
from booteval.jobs.predictions.data import JobData
from booteval.limits import Limits
from booteval.tables.sources import read_source

CASES = ("text", "tags", "repeats", "ranking")
ARGUMENTS = {"tokenizer": "auto", "normalize": "case", "word_order": 2, "relevant": 2}
WORDS = ["the", "cat", "Dog", "sat,", "on", "a", "mat.", "3.5", "(well)", "dog", "naïve", "7-up"]
TAGS = ["O", "O", "O", "B-PER", "I-PER", "B-LOC", "I-LOC", "S-LOC", "E-PER"]


def _cells(cells):
    array = np.empty(len(cells), object)
    for row, cell in enumerate(cells):
        array[row] = list(cell)
    return array


def garbled(rng, words, vocabulary, rate):
    """With words replaced, left out and added, and sometimes with its halves swapped."""
    changed = [
        [word] if rng.random() > rate else list(rng.choice(vocabulary, rng.integers(3))) for word in words
    ]
    flat = [str(word) for part in changed for word in part]
    cut = len(flat) // 2 if rng.random() < rate else 0
    return flat[cut:] + flat[:cut]


def make(case, rows, rng):
    sizes = rng.integers(5, 12, rows)
    if case == "text":
        true = [rng.choice(WORDS, size).tolist() for size in sizes]
        written = [garbled(rng, words, WORDS, (row + 1) % 3 / 4) for row, words in enumerate(true)]
        return {"y_true": np.array([*map(" ".join, true)]), "y_pred": np.array([*map(" ".join, written)])}
    if case == "tags":
        true = [rng.choice(TAGS, size).tolist() for size in sizes]
        found = [
            np.where(rng.random(len(own)) < 0.2, rng.choice(TAGS, len(own)), own).tolist() for own in true
        ]
        return {"y_true": _cells(true), "y_pred": _cells(found)}
    if case == "repeats":
        return {"value": _cells([(rng.random(size // 2) < rng.random()).astype(int) for size in sizes])}
    grades = [rng.choice(4, size, p=[0.4, 0.2, 0.2, 0.2]) for size in sizes]
    return {"y_true": _cells(grades), "y_score": _cells([own + rng.normal(0, 2, len(own)) for own in grades])}


def request(case, columns, fields):
    """The fields of `evaluate`. An item of repeats or of a ranking becomes several rows."""
    if case in field_cases.CASES:
        return field_cases.request(case, columns, fields)
    if case not in ("repeats", "ranking"):
        return {**columns, "task": "scores" if case == "likelihoods" else case, **fields}
    fields, items = dict(fields), np.arange(len(next(iter(columns.values()))))
    if case == "repeats" and "count" in fields:  # where a count stands for trials, and not for items
        items = np.repeat(items, fields.pop("count").astype(int))
    sizes = [len(cell) for cell in next(iter(columns.values()))[items]]
    long = {name: np.concatenate(list(column[items])) for name, column in columns.items()}
    design = {
        name: np.repeat(own[items], sizes) for name, own in fields.items() if isinstance(own, np.ndarray)
    }
    return (
        long | fields | design | {"id" if case == "repeats" else "query": np.repeat(range(len(items)), sizes)}
    )


def sample(case, columns, spec):
    """What the metric reads, a row per item."""
    fields = request(case, columns, {"metrics": [spec]})
    job, sources = call("predictions", fields.pop("data", None), fields)
    tables = {key: read_source(source, Limits()) for key, source in sources.items()}
    found = JobData(Arrangement(*with_conventions(job, tables, Limits()), Limits())).samples[0]
    if case != "repeats":
        return found
    found = found.take(np.cumsum([len(cell) for cell in columns["value"]]) - 1)
    found["\0trials"][:, 0] = 1
    return found


def _lowered(function):
    return lambda true, written: function(np.char.lower(true).tolist(), np.char.lower(written).tolist())


def _rouge(name):
    score = RougeScorer([name]).score
    return lambda true, written: np.mean(
        [score(a, b)[name].fmeasure for a, b in zip(true, written, strict=True)]
    )


def _trials(rule):
    return lambda items: np.mean([np.mean([*map(rule, combinations(own, 2))]) for own in items])


def _trec(measure):
    def score(grades, scores):
        qrels, run = (
            {
                str(query): {str(doc): kind(value) for doc, value in enumerate(own)}
                for query, own in enumerate(cells)
            }
            for kind, cells in ((int, grades), (float, scores))
        )
        return next(iter(ir_measures.calc_aggregate([measure], qrels, run).values()))

    return score


def _group_auc(grades, scores):
    grades = list(map(np.array, grades))
    both = [
        (grade >= 2, score) for grade, score in zip(grades, scores, strict=True) if len(set(grade >= 2)) > 1
    ]
    return np.average([roc_auc_score(*each) for each in both], weights=[len(score) for _, score in both])


def _weighted(function):
    def score(*columns, sample_weight):
        times = 1 if sample_weight is None else sample_weight.astype(int)
        return function(*(np.repeat(column, times) for column in columns))

    return score


_UNWEIGHTED = {
    "bleu": _lowered(lambda true, written: sacrebleu.corpus_bleu(written, [true]).score),
    "chrf": _lowered(lambda true, written: sacrebleu.corpus_chrf(written, [true], word_order=2).score),
    "ter": _lowered(lambda true, written: sacrebleu.corpus_ter(written, [true]).score),
    "wer": _lowered(jiwer.wer),
    "cer": _lowered(jiwer.cer),
    "exact_match": _lowered(lambda true, written: np.mean(np.equal(true, written))),
    "rouge1": _rouge("rouge1"),
    "rouge2": _rouge("rouge2"),
    "rouge_l": _rouge("rougeL"),
    "entity_f1": lambda true, found: f1_score(list(true), list(found)),
    "pass_at": _trials(any),
    "pass_all": _trials(all),
    "ndcg": _trec(ir_measures.nDCG @ 2),
    "mrr": _trec(ir_measures.RR(rel=2) @ 2),
    "map": _trec(ir_measures.AP(rel=2) @ 2),
    "hit_rate": _trec(ir_measures.Success(rel=2) @ 2),
    "gauc": _group_auc,
    "precision_at": _trec(ir_measures.P(rel=2) @ 2),
    "recall_at": _trec(ir_measures.R(rel=2) @ 2),
}
ORACLES = {name: _weighted(function) for name, function in _UNWEIGHTED.items()}
