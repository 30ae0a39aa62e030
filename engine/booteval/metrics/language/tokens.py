"""Texts to tokens: normalisation, the tokenizers, and the choice among them."""

from collections.abc import Callable
from typing import Any

import polars as pl

from booteval.errors import InputError

NORMALIZATIONS = ("none", "case", "punctuation", "both", "answer")

_HAN = r"\p{Han}"
_OTHER_UNSPACED = r"\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_UNSPACED = f"[{_HAN}{_OTHER_UNSPACED}\u3001-\u303f\u30fc\uff01-\uff0f\uff1a-\uff1f]"
_STRAY, _NEARLY_ALL = 0.01, 0.9  # shares of the segments
_ENTITIES = {"&quot;": '"', "&amp;": "&", "&lt;": "<", "&gt;": ">"}
_ASCII_SIGNS = r"[!-/:-@\[-`{-~]"


def normalized(texts: pl.Series, how: str) -> pl.Series:
    """`answer` is what SQuAD's script does: no case, ASCII punctuation or English articles."""
    if how in ("case", "both", "answer"):
        texts = texts.str.to_lowercase()
    if how in ("none", "case"):
        return texts
    texts = texts.str.replace_all(_ASCII_SIGNS if how == "answer" else r"\p{P}", "")
    if how == "answer":
        texts = texts.str.replace_all(r"\b(a|an|the)\b", " ")
    return texts.str.replace_all(r"\s+", " ").str.strip_chars()


def writing_of(references: pl.Series) -> str:
    """`latin`, or `spaced` in another alphabet; `chinese`; `unspaced` as Japanese and Thai are; or `mixed`."""
    texts = references.filter(references.str.len_bytes() > 0)
    spaced = "spaced" if 2 * texts.str.contains(r"[\p{L}--\p{Latin}]{2}").sum() > len(texts) else "latin"
    if not texts.str.contains(f"[{_HAN}{_OTHER_UNSPACED}]").any():
        return spaced
    han, other = (texts.str.count_matches(f"[{script}]").to_numpy() for script in (_HAN, _OTHER_UNSPACED))
    written_so = 5 * (han + other) >= texts.str.len_chars().to_numpy()
    if written_so.mean() < _STRAY:
        return spaced
    if (written_so & (10 * other >= han)).mean() < _STRAY:
        return "chinese"
    return "unspaced" if (han + other > 0).mean() >= _NEARLY_ALL else "mixed"


def _as_13a(texts: pl.Series) -> pl.Series:
    """The rules of WMT's mteval-v13a, on a whole column at once."""
    text = pl.first().str.strip_chars_end()
    rare = {"<skipped>": "", "-\n": "", "\n": " ", **_ENTITIES} if texts.str.contains("[<&\n]").any() else {}
    for old, new in rare.items():
        text = text.str.replace_all(old, new, literal=True)
    text = (" " + text + " ").str.replace_all(r"[!-&(-+/:-@\[-`{-~]", " ${0} ")
    text = text.str.replace_all(r"([^0-9])([.,])", "${1} ${2} ").str.replace_all(
        r"([.,])([^0-9])", " ${1} ${2}"
    )
    text = text.str.replace_all(r"([0-9])-", "${1} - ")
    return texts.to_frame().select(text).to_series()


def _each_unspaced(texts: pl.Series) -> pl.Series:
    return texts.str.replace_all(_UNSPACED, " ${0} ")


def library_tokenizer(name: str) -> Any:
    """One of sacrebleu's. `asian` is that of its TER."""
    from sacrebleu import BLEU, TER

    if name == "asian":
        return TER(normalized=True, asian_support=True, case_sensitive=True).tokenizer
    try:
        return BLEU(tokenize=name).tokenizer
    except RuntimeError:
        detail = f"The tokenizer {name} needs MeCab. Install sacrebleu[{name[:2]}], or choose char."
        raise InputError("invalid_parameter", detail, "/metrics") from None


_ON_COLUMNS: dict[str, Callable[[pl.Series], pl.Series]] = {
    "none": lambda texts: texts,
    "13a": _as_13a,
    "char": lambda texts: texts.str.replace_all(r"\S", "${0} "),
    "unspaced": _each_unspaced,
    "ascii": lambda texts: texts.str.to_lowercase().str.replace_all("[^a-z0-9]+", " "),
    "letters": lambda texts: _each_unspaced(
        texts.str.to_lowercase().str.replace_all(r"[^\p{L}\p{M}\p{N}]+", " ")
    ),
    "13a-unspaced": lambda texts: _as_13a(_each_unspaced(texts)),
}


def spaced(texts: pl.Series, tokenizer: str) -> pl.Series:
    """The texts with spaces between their tokens."""
    if tokenizer in _ON_COLUMNS:
        return _ON_COLUMNS[tokenizer](texts)
    tokenize = library_tokenizer(tokenizer)
    return pl.Series([tokenize(text.rstrip()) for text in texts], dtype=pl.String)
