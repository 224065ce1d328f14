import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from jsgd._stats import bands
from jsgd._stats.betting import Bet
from jsgd._stats.summary import Summary


@given(st.integers(0, 10**6), st.integers(1, 99), st.sampled_from([1e-200, 1.0, 1e200]))
def test_merged_summaries_equal_the_whole(seed, cut, scale):
    values = np.random.default_rng(seed).lognormal(size=(3, 100))
    merged = Summary.of(scale * values[:, :cut]).merge(Summary.of(scale * values[:, cut:]))
    np.testing.assert_allclose(merged.mean, scale * values.mean(axis=1), rtol=1e-12)
    np.testing.assert_allclose(merged.stderr, scale * scipy.stats.sem(values, axis=1), rtol=1e-12)
    np.testing.assert_array_equal(merged.max, scale * values.max(axis=1))
    np.testing.assert_array_equal(merged.min, scale * values.min(axis=1))


@pytest.mark.parametrize("bad", [np.inf, np.nan])
def test_a_non_finite_value_is_never_dropped(bad):
    good, broken = Summary.of(np.ones((1, 4))), Summary.of(np.array([[1.0, bad]]))
    np.testing.assert_array_equal([good.merge(broken).mean, broken.merge(good).mean], [[bad]] * 2)


LAWS = {
    "chi-squared": lambda rng, shape: rng.chisquare(1, shape),
    "pinned": lambda rng, shape: (rng.random(shape) < 0.99) / 0.99,
    "heavy": lambda rng, shape: rng.pareto(1.2, shape) * 0.2,
}


@pytest.mark.parametrize("law", LAWS)
def test_bets_against_a_true_mean_rarely_win(law):
    # A rate of 5% would give more than 73 of 1000 with probability under 1e-3.
    values = LAWS[law](np.random.default_rng(0), (1000, 1024))
    assert Bet.above(np.ones(1000)).wealth(values).wins(0.05).sum() <= 73
    assert Bet.above(np.full(1000, 0.4)).wealth(values).wins(0.05).mean() > 0.9


def test_certificates_of_a_false_mean_are_rare():
    values = 10.0 * (np.random.default_rng(0).random((1000, 512)) < 0.1)
    limit = np.full(1000, 10.0)
    assert Bet.below(np.ones(1000), limit).wealth(values).wins(0.05).sum() <= 73
    assert Bet.below(np.full(1000, 2.0), limit).wealth(values).wins(0.05).mean() > 0.9


def test_the_band_covers_the_whole_curve():
    # Coverage of 95% would miss more than 21 of 200 with probability under 1e-3.
    rng, misses = np.random.default_rng(0), 0
    for _ in range(200):
        lower, upper = bands.band(Summary.of(rng.chisquare(1, (16, 2048))), 0.05)
        misses += np.any((lower > 1) | (upper < 1))
    assert misses <= 21
