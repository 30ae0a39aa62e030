"""Metrics of generated text. Each is a formula on counts that are summed over the segments."""

import string
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version

import numpy as np
import polars as pl

from booteval.arrays import Floats, Indices
from booteval.metrics.language.coded import Coded, coded_characters, coded_words
from booteval.metrics.language.ngrams import shared_ngrams
from booteval.metrics.language.segments import Segments
from booteval.metrics.language.shifts import edits_with_moves
from booteval.metrics.language.tokens import NORMALIZATIONS, library_tokenizer, spaced
from booteval.metrics.metric import (
    LOSS,
    Arguments,
    IntervalFamily,
    Metric,
    Parameter,
    Reads,
    Scale,
    Summary,
)
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.sums import SHARE, mean_of
from booteval.metrics.statistics.tallies import of_totals, tallied

_WORD_ORDERS, _CHARACTER_ORDERS, _RECALL_WEIGHT = 4, 6, 2**2
_WRITINGS = ("latin", "spaced", "chinese", "unspaced", "mixed")
_BY_WRITING = {
    "bleu": ("13a", "13a", "zh", "char", "13a-unspaced"),
    "ter": ("none", "none", "asian", "unspaced", "unspaced"),
    "wer": ("none", "none", "unspaced", "unspaced", "unspaced"),
    **dict.fromkeys(("rouge1", "rouge2", "rouge_l"), ("ascii", "letters", "letters", "letters", "letters")),
}


def tokenizer_of(metric: Metric, writing: str) -> str:
    """The one that the request names, or else the one for the references' writing."""
    stated = metric.word("tokenizer")
    return _BY_WRITING[metric.name][_WRITINGS.index(writing)] if stated == "auto" else stated


def coded_tokens(texts: Segments, metric: Metric) -> Coded:
    """The texts as the metric's tokenizer splits them."""
    return coded_words([spaced(column, tokenizer_of(metric, texts.writing)) for column in texts.columns])


def _ngram_totals(lengths: Indices, orders: int) -> Indices:
    totals: Indices = np.maximum(lengths[..., None] - np.arange(orders), 0)
    return totals


def _bleu_counts(texts: Segments, metric: Metric) -> Floats:
    """The length of the reference that is closest in length, the shared n-grams, and the output's n-grams."""
    coded, references = coded_tokens(texts, metric), len(texts.references)
    theirs, ours = coded.lengths[:references], coded.lengths[references:]
    gaps = np.where(texts.present, np.abs(theirs - ours[:, None] + 0.25), np.inf)  # the shorter wins a tie
    closest = np.take_along_axis(theirs, gaps.argmin(axis=1), axis=0)
    shared = shared_ngrams(coded, references, _WORD_ORDERS)[:, :, -1]
    return np.concatenate([closest[..., None], shared, _ngram_totals(ours, _WORD_ORDERS)], axis=-1)


def _bleu(totals: Floats) -> Floats:
    """The kth order without any match counts as 2⁻ᵏ of one (Chen and Cherry 2014, method 3)."""
    reference, shared, ngrams = totals[0], totals[1 : 1 + _WORD_ORDERS], totals[1 + _WORD_ORDERS :]
    matches = shared if shared.all() else np.where(shared > 0, shared, 0.5 ** np.cumsum(shared == 0, axis=0))
    precision = np.minimum(matches / ngrams, 1).prod(axis=0) ** (1 / _WORD_ORDERS)
    score = 100 * precision * np.exp(np.minimum(1 - reference / ngrams[0], 0))
    return np.where((shared[0] > 0) & (ngrams[-1] > 0), score, np.where(reference + ngrams[0] > 0, 0, np.nan))


def _without_outer_sign(text: str) -> str:
    """chrF++ parts one punctuation mark from a word: the last, or else the first."""
    parts: list[str] = []
    for word in text.split():
        cut = -1 if word[-1] in string.punctuation else 1 if word[0] in string.punctuation else 0
        parts += filter(None, (word[:cut], word[cut:]))
    return " ".join(parts)


def _chrf_counts(texts: Segments, metric: Metric) -> Floats:
    """For each order: the n-grams of the output, of its best reference, and of both."""
    references = len(texts.references)

    def against_each(coded: Coded, orders: int) -> Floats:
        shared = shared_ngrams(coded, references, orders)[:, :, :-1]
        totals = _ngram_totals(coded.lengths, orders)
        theirs = totals[:references].swapaxes(0, 1)
        ours = totals[references:, :, None] * (theirs > 0)
        return np.stack(np.broadcast_arrays(ours, theirs, shared), axis=-1).reshape(*shared.shape[:3], -1)

    counts = against_each(coded_characters(texts.columns), _CHARACTER_ORDERS)
    if orders := int(metric.arguments["word_order"]):
        split = [pl.Series(map(_without_outer_sign, column), dtype=pl.String) for column in texts.columns]
        counts = np.concatenate([counts, against_each(coded_words(split), orders)], axis=-1)
    if references == 1:
        return counts[:, :, 0]
    with np.errstate(all="ignore"):
        scores = np.where(texts.present.T, np.nan_to_num(_chrf(np.moveaxis(counts, -1, 0))), -1)
    return np.take_along_axis(counts, scores.argmax(axis=-1)[..., None, None], axis=2)[:, :, 0]


def _chrf(totals: Floats) -> Floats:
    ours, theirs, shared = totals[0::3], totals[1::3], totals[2::3]
    used = (ours > 0) & (theirs > 0)
    precision, recall = (
        (shared / whole).sum(axis=0, where=used) / used.sum(axis=0) for whole in (ours, theirs)
    )
    score = 100 * ((1 + _RECALL_WEIGHT) * precision * recall / (_RECALL_WEIGHT * precision + recall))
    return np.where(precision > 0, np.minimum(score, 100), np.where(theirs[0] > 0, 0, np.nan))


def _edit_counts(texts: Segments, lengths: Indices, edits: Callable[[int, int], Floats]) -> Floats:
    """The fewest edits that give any reference, and the references' mean length. Both take columns' places."""
    references = len(texts.references)
    length = np.average(lengths[:references], axis=0, weights=texts.present)
    fewest = [
        np.where(texts.present, [edits(output, other) for other in range(references)], np.inf).min(axis=0)
        for output in range(references, len(texts.columns))
    ]
    return np.stack(np.broadcast_arrays(np.array(fewest), length), axis=-1)


def _ter_counts(texts: Segments, metric: Metric) -> Floats:
    coded = coded_tokens(texts, metric)
    return _edit_counts(
        texts, coded.lengths, partial(edits_with_moves, coded.tokens, coded.starts, coded.lengths)
    )


def _levenshtein_counts(texts: Segments, metric: Metric) -> Floats:
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cpdist

    columns = (
        coded_tokens(texts, metric).sequences()
        if metric.name == "wer"
        else [c.to_list() for c in texts.columns]
    )
    lengths = np.array([list(map(len, column)) for column in columns[: len(texts.references)]])
    return _edit_counts(
        texts, lengths, lambda a, b: cpdist(columns[a], columns[b], scorer=Levenshtein.distance)
    )


def _runaway(name: str, scale: float = 1) -> Callable[[Sample, Arguments], float]:
    """An output that loops gives no warning in the other rows. It may add as much as the longest reference."""

    def excess(sample: Sample, arguments: Arguments) -> float:
        lengths = tallied(name)(sample, arguments)[:, 1]
        return scale * float(lengths.max() / (np.average(lengths, weights=sample.mass) or 1))

    return excess


def _matches(texts: Segments, _: Metric) -> Floats:
    equal = np.array(
        [[(output == other).to_numpy() for other in texts.references] for output in texts.outputs]
    )
    return np.asarray((equal & texts.present).any(axis=1), np.float64)


COUNTS: dict[str, Callable[[Segments, Metric], Floats]] = {
    "bleu": _bleu_counts,
    "chrf": _chrf_counts,
    "ter": _ter_counts,
    "wer": _levenshtein_counts,
    "cer": _levenshtein_counts,
    "exact_match": _matches,
}
"""From texts that are normalised already to `[runs, rows, ...]`."""


def _sentences_worth(summary: Summary) -> Floats:
    """Kish's size of the sentences, weighted by their entities. One without any shows nothing."""
    _, entities, squares = np.moveaxis(summary.values[:, 0], 1, 0)
    worth: Floats = entities**2 / np.where(squares > 0, squares, np.nan)
    return worth


@cache
def _sacrebleu_version() -> str:
    return version("sacrebleu")


def signature(metric: Metric, texts: Segments) -> str:
    """What decides a score beside the texts. For BLEU, chrF and TER it is spelled as sacrebleu does."""
    references = texts.present.sum(axis=0)
    how = metric.word("normalize") if "normalize" in metric.parameters else "case"
    parts = [f"nrefs:{references[0] if np.ptp(references) == 0 else 'var'}"]
    parts.append(f"case:{'mixed' if how in ('none', 'punctuation') else 'lc'}")
    tokenizer = tokenizer_of(metric, texts.writing) if "tokenizer" in metric.parameters else ""
    tokenizer = library_tokenizer(tokenizer).signature() if "mecab" in tokenizer else tokenizer
    if metric.name == "bleu":
        parts.append(f"eff:no|tok:{tokenizer}|smooth:exp")
    elif metric.name == "chrf":
        parts.append(f"eff:yes|nc:{_CHARACTER_ORDERS}|nw:{metric.arguments['word_order']:g}|space:no")
    elif metric.name == "ter":
        asian, name = "yes" if tokenizer == "asian" else "no", tokenizer in ("none", "asian")
        parts.append(f"tok:{'tercom' if name else tokenizer}|norm:{asian}|punct:yes|asian:{asian}")
    elif tokenizer:
        parts.append(f"tok:{tokenizer}")
    if how not in ("none", "case"):
        parts.append(f"normalize:{how}")
    return "|".join(parts + [f"version:{_sacrebleu_version()}"] * (metric.name in ("bleu", "chrf", "ter")))


_NORMALIZE = {"normalize": Parameter.among(*NORMALIZATIONS)}
_TOKENIZERS = (
    "auto",
    "none",
    "13a",
    "intl",
    "zh",
    "char",
    "ja-mecab",
    "ko-mecab",
    "unspaced",
    "13a-unspaced",
)
_metric = partial(
    Metric, family="text", reads=Reads(("text",), "y_pred"), undefined_since="every reference is empty"
)
_error_rate = partial(_metric, scale=LOSS)

METRICS = [
    _metric(
        "bleu",
        "BLEU",
        "The corpus's share of word n-grams that a reference has, from 0 to 100.",
        scale=Scale(high=100),
        parameters={"tokenizer": Parameter.among(*_TOKENIZERS), **_NORMALIZE},
        computation=of_totals(tallied("bleu"), _bleu, cost=5),
    ),
    _metric(
        "chrf",
        "chrF",
        "The F-score of character n-grams, from 0 to 100. A `word_order` of 2 gives chrF++.",
        scale=Scale(high=100),
        parameters={"word_order": Parameter(0, -1, 5, whole=True, quiet=True), **_NORMALIZE},
        computation=of_totals(tallied("chrf"), _chrf, cost=10),
    ),
    _error_rate(
        "ter",
        "Translation edit rate",
        "Edits, with moves of phrases, per 100 words of the references.",
        parameters={
            "tokenizer": Parameter.among(*_TOKENIZERS, "asian"),
            "normalize": Parameter.among(*dict.fromkeys(("case", *NORMALIZATIONS))),
        },
        interval=IntervalFamily(unseen_excess=_runaway("ter", 100)),
        computation=of_totals(tallied("ter"), lambda totals: 100 * totals[0] / totals[1]),
    ),
    _error_rate(
        "wer",
        "Word error rate",
        "All substituted, deleted and inserted words over all words of the references.",
        parameters={"tokenizer": Parameter.among(*_TOKENIZERS), **_NORMALIZE},
        interval=IntervalFamily(unseen_excess=_runaway("wer")),
        computation=of_totals(tallied("wer"), lambda totals: totals[0] / totals[1]),
    ),
    _error_rate(
        "cer",
        "Character error rate",
        "As `wer`, for characters, spaces among them.",
        parameters=_NORMALIZE,
        interval=IntervalFamily(unseen_excess=_runaway("cer")),
        computation=of_totals(tallied("cer"), lambda totals: totals[0] / totals[1]),
    ),
    _metric(
        "exact_match",
        "Exact match",
        "The share of outputs that equal a reference.",
        parameters=_NORMALIZE,
        computation=mean_of(tallied("exact_match")),
        interval=SHARE,
    ),
    _metric(
        "entity_f1",
        "Entity F1",
        "The F1 of whole entities, whose type, start and end must all be right.",
        reads=Reads(("tags",), "y_pred"),
        interval=IntervalFamily("bounded", trials=_sentences_worth),
        undefined_since="neither the truth nor the predictions hold an entity",
        computation=of_totals(tallied("entity_f1"), lambda totals: 2 * totals[0] / totals[1]),
    ),
]
