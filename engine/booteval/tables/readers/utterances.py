"""Transcripts whose lines hold an utterance's id: first as in Kaldi, or last in brackets as in sclite's trn."""

import polars as pl

from booteval.errors import InputError, quote

_ID = r"(?P<id>\w[\w.:/\\@+#~-]*)"
_LAYOUTS = (
    rf"(?s)^(?P<text>.*?)\s*\({_ID}(?:\s+-?\d+)?\)$",  # CMU Sphinx puts a score after the id
    rf"(?s)^{_ID}(?:\s*[\s|]\s*(?P<text>.*))?$",
)


def with_utterance_ids(lines: pl.Series, has_ids: bool, whole: bool) -> list[pl.Series]:
    """The column `id` and the texts, or else just the lines.

    Where the lines' first or last words may or may not be ids, the caller must say that the file `has_ids`, or
    that each line is a value as a `whole`.
    """
    filled = lines.drop_nulls()
    if not filled.head(1000).str.contains(r"[\s|(]").any():
        return [lines]
    for layout in _LAYOUTS:
        ids, texts = filled.str.extract_groups(layout).struct.unnest().select("id", "text")
        texts = texts.replace("", None).alias(lines.name)
        numbered = ids.filter(ids.str.contains(r"[\d_]") & ~ids.str.contains(r"^\d*\.\d+$"))
        likely = 2 * min(numbered.n_unique(), texts.count()) > len(filled) > 1
        if not ids.has_nulls() and (has_ids or (likely and _are_ids(ids))):
            return [ids, texts]
        if likely and not whole:
            raise InputError(
                "ambiguous_ids",
                f"Most lines hold a word such as {quote(numbered[0])} that may be an id. If every line has an id, "
                "set id to 'id' (--id id). If they are part of the text, say that there is no header (--no-header).",
            )
    return [lines]


def _are_ids(words: pl.Series) -> bool:
    """Whether the words all differ and follow one pattern, as words that start sentences do not."""
    if words.n_unique() < len(words):
        return False
    if not (numbers := words.str.strip_suffix(".").cast(pl.Int64, strict=False)).has_nulls():
        counted = len(words) > 2 and (numbers.sort().diff() == 1).all() and numbers.sort()[0] <= 1
        return counted or words.str.contains(r"^0\d").any()
    is_joined = words.str.contains(r"\d[\w.]*[_/-]|[_/-][\w.]*\d").all()
    return is_joined or (words.str.contains(r"^\d*\p{L}.*[\d_]").all() and words.str.head(1).n_unique() == 1)
