import numpy as np
import polars as pl
import pytest

from booteval.metrics.language.coded import coded_characters, coded_words


def pieces(coded, segment):
    spans = zip(coded.starts[:, segment], coded.lengths[:, segment], strict=True)
    return [coded.tokens[start : start + length].tolist() for start, length in spans]


@pytest.mark.parametrize("longest", [1, 2, 5, 60])
def test_tokens_are_those_of_pythons_split(longest):
    rng, signs = (
        np.random.default_rng(longest),
        ["a", "b", "é", "語", "😀", "\0", " ", "\n", "\x1f", "\xa0", "\u3000"],
    )
    columns = [
        ["".join(signs[i] for i in rng.integers(11, size=n)) for n in rng.integers(longest, size=200)]
        for _ in "abc"
    ]
    words, characters = (code(list(map(pl.Series, columns))) for code in (coded_words, coded_characters))
    for segment, texts in enumerate(zip(*columns, strict=True)):
        numbers = {}
        assert pieces(words, segment) == [
            [numbers.setdefault(w, len(numbers)) for w in t.split()] for t in texts
        ]
        assert pieces(characters, segment) == [list(map(ord, "".join(text.split()))) for text in texts]
