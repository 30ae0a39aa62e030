"""The drawn counts follow the distribution that each scheme names."""

import numpy as np
import pytest
from arch.bootstrap import (
    CircularBlockBootstrap,
    MovingBlockBootstrap,
    StationaryBootstrap,
    optimal_block_length,
)
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from booteval.resampling.blocks import Blocks, politis_white_length
from booteval.resampling.collapse import collapse
from booteval.resampling.independent import Cells, Clusters, Rows
from booteval.resampling.multinomial import split_poisson
from booteval.schema.request import Block

UNLIKELY = 1e-4


def draw(scheme, resamples, seed=0):
    return scheme.draw(np.random.default_rng(seed), resamples).astype(np.int64)


def fits(values, distribution):
    """The p-value of a chi-squared test, with the thin tails pooled."""
    low, high = distribution.ppf([50 / values.size, 1 - 50 / values.size]).astype(int)
    seen = np.bincount(np.clip(values.ravel(), low, high) - low, minlength=high - low + 1)
    shares = np.diff([0, *distribution.cdf(np.arange(low, high)), 1])
    return stats.chisquare(seen, shares * values.size).pvalue


@pytest.mark.parametrize("n", [2, 7, 11, 12, 63, 64, 65, 255, 257, 1000, 4097, 30_011])
def test_row_counts_are_multinomial(n):
    counts = draw(Rows(n), 64 * max(16, 60_000 // n) if n < 5000 else 640, seed=n)
    assert (counts.sum(axis=0) == n).all()
    assert fits(counts[::3], stats.binom(n, 1 / n)) > UNLIKELY
    assert fits(counts[-1], stats.binom(n, 1 / n)) > UNLIKELY
    assert stats.chisquare(counts.sum(axis=1)).pvalue > UNLIKELY
    for part in (counts[: n // 2], counts[::2]):  # independent Poisson counts would vary twice as much
        assert fits(part.sum(axis=0), stats.binom(n, len(part) / n)) > UNLIKELY


def test_two_rows_have_the_multinomial_joint_distribution():
    n, most = 20, 4
    first, second = np.minimum(draw(Rows(n), 640_000)[[3, 4]], most)
    seen = np.bincount(first * 5 + second, minlength=25).reshape(5, 5)[:most, :most].ravel()
    exact = [
        stats.multinomial.pmf([a, b, n - a - b], n, [1 / n, 1 / n, 1 - 2 / n])
        for a in range(most)
        for b in range(most)
    ]
    expected = 640_000 * np.array([*exact, 1 - sum(exact)])
    assert stats.chisquare([*seen, 640_000 - seen.sum()], expected).pvalue > UNLIKELY


def test_resamples_are_independent_of_their_neighbours():
    counts = draw(Rows(50_000), 64)
    correlations = np.corrcoef(counts.T)[np.triu_indices(64, 1)]
    assert stats.kstest(correlations * np.sqrt(50_000), "norm").pvalue > UNLIKELY


@given(st.floats(0.5, 0.9999))
def test_thresholds_and_remainder_add_up_to_the_poisson_law(mean):
    thresholds, share, remainder = split_poisson(mean)
    rounded = np.zeros(len(remainder))
    rounded[:7] = np.diff([0, *(thresholds + 1.0), 65536]) / 65536
    assert np.diff(remainder, prepend=0).min() > -1e-11
    mixture = (1 - share) * rounded + share * np.diff(remainder, prepend=0)
    np.testing.assert_allclose(mixture, stats.poisson.pmf(np.arange(len(remainder)), mean), atol=1e-15)


def test_counts_beyond_the_thresholds_occur_at_their_rate():
    counts = Rows(200_000).draw(np.random.default_rng(1), 256)
    rare = int((counts >= 7).sum())
    assert stats.binomtest(rare, counts.size, stats.binom.sf(6, 200_000, 1 / 200_000)).pvalue > UNLIKELY


@pytest.mark.parametrize("frequency", [[3, 40, 7, 150], [30, 4000, 70, 1500]], ids=["by rows", "directly"])
def test_cell_counts_are_multinomial(frequency):
    counts, n = draw(Cells(np.array(frequency, float)), 20_000), sum(frequency)
    assert (counts.sum(axis=0) == n).all()
    for row, size in zip(counts, frequency, strict=True):
        assert fits(row, stats.binom(n, size / n)) > UNLIKELY


@given(st.lists(st.integers(0, 3), min_size=8, max_size=200), st.sampled_from([None, 1, 5000]))
def test_strata_keep_their_sizes(strata, scale):
    stratum = np.array(strata, np.int32)
    size = None if scale is None else scale * (1.0 + np.arange(len(strata)) % 3)
    scheme = Rows(len(strata), stratum) if size is None else Cells(size, stratum)
    for column in draw(scheme, 64)[scheme.unit_of_row].T:
        assert (np.bincount(stratum, column) == np.bincount(stratum, size)).all()


def test_clusters_are_drawn_whole():
    cluster = np.array([0, 1, 1, 2, 0, 2, 2], np.int32)
    scheme = Clusters(cluster)
    assert (scheme.unit_of_row == cluster).all()
    assert fits(draw(scheme, 6400)[2], stats.binom(3, 1 / 3)) > UNLIKELY


@pytest.mark.parametrize("kind", ["stationary", "circular", "moving"])
def test_blocks_fill_the_series(kind):
    counts = draw(Blocks(Block(scheme=kind, length=10), 103, None, []), 12_800)
    assert (counts.sum(axis=0) == 103).all()
    mean = counts.mean(axis=1)
    if kind == "moving":
        assert mean[0] == pytest.approx(11 / 94, abs=0.015)  # each of 11 blocks starts there one time in 94
    else:
        np.testing.assert_allclose(mean, 1, atol=0.04)
    assert np.corrcoef(counts[50], counts[51])[0, 1] == pytest.approx(0.88, abs=0.025)


@pytest.mark.parametrize(
    ("kind", "peer"),
    [
        ("stationary", StationaryBootstrap),
        ("circular", CircularBlockBootstrap),
        ("moving", MovingBlockBootstrap),
    ],
)
@pytest.mark.parametrize(("rows", "length"), [(9, 1), (30, 4), (2000, 900)])
def test_blocks_are_drawn_as_arch_draws_them(kind, peer, rows, length):
    series = np.sin(np.arange(rows) * 7 / rows) + np.arange(rows) / rows
    ours = series @ draw(Blocks(Block(scheme=kind, length=length), rows, None, []), 4003)
    theirs = peer(length, series, seed=1).apply(np.sum, 4000)[:, 0]
    assert stats.ks_2samp(ours.round(6), theirs.round(6)).pvalue > UNLIKELY


@pytest.mark.parametrize("phi", [0.3, 0.6, 0.8])
def test_block_length_matches_arch(phi):
    series = signal.lfilter([1], [1, -phi], np.random.default_rng(3).standard_normal(1500))
    assert politis_white_length(series) == pytest.approx(optimal_block_length(series)["stationary"].iloc[0])


@given(st.integers(0, 1000))
def test_cells_stand_for_the_rows_whatever_the_column_order(seed):
    rng = np.random.default_rng(seed)
    columns = [rng.integers(3, size=900), rng.random(900) < 0.01, rng.integers(4, size=900) / 7]
    first, sizes = collapse(columns, 900, None)
    _, index, counts = np.unique(np.column_stack(columns), axis=0, return_index=True, return_counts=True)
    assert dict(zip(first, sizes, strict=True)) == dict(zip(index, counts, strict=True))
    assert (collapse(columns[::-1], 900, None)[0] == first).all()


@pytest.mark.parametrize("frequency", [(400, 100), (1, 999), (999, 1), (3, 10**9), (60_000, 70_000)])
def test_two_cells_are_binomial_in_any_stretch_of_the_resamples(frequency):
    counts, n = draw(Cells(np.array(frequency, float)), 40_000), sum(frequency)
    assert (counts.sum(axis=0) == n).all()
    for drawn in (counts[0], counts[0, :4000]):
        values, times = np.unique(drawn, return_counts=True)
        gap = np.cumsum(times) / len(drawn) - stats.binom.cdf(values, n, frequency[0] / n)
        assert np.abs(gap).max() < 1.95 / len(drawn) ** 0.5  # Kolmogorov's limit at 0.1%


@pytest.mark.parametrize(("length", "df"), [(25, 40), (100, 10), (500, 4)])
def test_blocks_have_half_a_degree_of_freedom_for_each_half_block(length, df):
    """That is with equal power in every cosine wave, as independent stretches have on average."""
    waves = np.cos(np.outer(np.arange(1, 128), np.arange(128) + 0.5) * np.pi / 128)
    spread = Blocks(Block(length=length), 1000, None, []).spread(0, waves.sum(axis=0), 1000)
    assert spread.df == df


def test_a_step_in_a_series_leaves_only_the_slowest_waves():
    step = np.where(np.arange(128) < 43, 2.0, -1.0) / 128
    spread = Blocks(Block(length=25), 1000, None, []).spread(0, step - step.mean(), 1000)
    assert spread.df <= 5
