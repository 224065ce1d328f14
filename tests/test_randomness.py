"""The laws of the samples. Each test raises a false alarm with probability under 1e-4."""

import jax
import numpy as np
import pytest
import scipy.stats
from helpers import linear_problem

from jsgd.problems import student_t
from jsgd.problems.sampling import randomness

KEY = randomness.block_key(jax.random.key(0), 0)


def test_single_precision_normals_are_box_muller_to_rounding():
    words = np.random.default_rng(0).integers(2**32, size=(2, 200_000), dtype=np.uint32)
    words[:, :16] = np.reshape(np.meshgrid(*[[0, 2**31 - 1, 2**31, 2**32 - 1]] * 2), (2, 16))
    radius = np.sqrt(-2 * np.log((words[0] // 2 + 0.5) / 2**31))
    expected = radius * np.exp(2j * np.pi * words[1] / 2**32)
    real, imaginary = np.array(randomness.box_muller(*words), float)
    error = np.abs(real + 1j * imaginary - expected)
    assert np.all(error < 1e-6 * radius + 1e-7 / np.maximum(radius, 2e-4))
    assert 6.6 < np.hypot(real, imaginary).max() < 6.7


def test_single_precision_normals_have_the_right_moments():
    # The radius and the angle are independent, so each is averaged over an even grid of words.
    grid = np.arange(2**23, dtype=np.uint32) * 2**9 + 2**8
    zero = np.zeros_like(grid)
    radius = np.asarray(randomness.box_muller(grid, zero)[0], float)
    turns = np.array(randomness.box_muller(zero, grid), float)
    turns /= float(randomness.box_muller(zero[:1], zero[:1])[0][0])
    for turn in turns:
        moments = [np.mean(radius**power) * np.mean(turn**power) for power in (1, 2, 3, 4)]
        assert np.all(np.abs(np.subtract(moments, [0, 1, 0, 3])) < [1e-6, 1e-6, 1e-6, 1e-5])


def steps_of(block, steps):
    return np.asarray(jax.vmap(randomness.sample_at, (None, 0))(block, np.arange(steps)))


def test_the_normals_of_neighbouring_steps_and_coordinates_are_independent():
    drawn = steps_of(randomness.normal(KEY, 100_001, (2,)), 100_001)
    assert scipy.stats.kstest(drawn.ravel(), "norm").pvalue > 3e-5
    cells = np.digitize(drawn[:-1].reshape(-1, 4), scipy.stats.norm.ppf([0.25, 0.5, 0.75]))
    assert scipy.stats.chisquare(np.bincount(cells @ 4 ** np.arange(4))).pvalue > 3e-5


@pytest.mark.parametrize("rows", [7, 2**14, 2**14 + 1, 3_000_000_019])
def test_the_rows_of_neighbouring_steps_are_uniform_and_independent(rows):
    drawn = steps_of(randomness.row_indices(KEY, 40_000, 1, rows), 40_000).astype(np.int64)
    assert 0.999 * (rows - 1) <= drawn.max() < rows
    cells = (drawn * 7 // rows).reshape(-1, 2) @ [7, 1]
    assert scipy.stats.chisquare(np.bincount(cells, minlength=49)).pvalue > 1e-4


@pytest.mark.parametrize(
    ("law", "reference"),
    [
        ("uniform", scipy.stats.uniform(-(3**0.5), 2 * 3**0.5)),
        (student_t(5), scipy.stats.t(5, scale=0.6**0.5)),
        (student_t(1.5), scipy.stats.t(1.5)),
    ],
)
def test_noise_laws(law, reference, x64):
    drawn = randomness.as_noise_law(law).batch_means(KEY, 50_000, 1, 1).numbers
    assert scipy.stats.kstest(drawn, reference.cdf).pvalue > 1e-4


def test_wide_indices_are_the_top_of_a_64_bit_product():
    n = 3_000_000_019
    words = jax.random.key_data(jax.random.split(KEY, 1000))
    high, low = np.asarray(words).astype(object).T
    expected = ((high * 2**32 + low) * n) >> 64
    assert randomness.integers_below(KEY, 1000, n).tolist() == expected.tolist()


def batches(problem, blocks):
    drawn = problem.sampler.draw_many(problem.objective, jax.random.key(1), blocks)
    return np.asarray(drawn.indices)


@pytest.mark.parametrize(("batch", "replace", "outcomes"), [(2, True, 36), (3, False, 20)])
def test_every_batch_is_equally_likely(batch, replace, outcomes):
    drawn = batches(linear_problem("huber", rows=6).minibatch(batch, replace), 300)
    _, counts = np.unique(drawn if replace else np.sort(drawn), axis=0, return_counts=True)
    assert len(counts) == outcomes
    assert scipy.stats.chisquare(counts).pvalue > 1e-4


def test_large_subsets_have_distinct_and_uniform_rows():
    drawn = batches(linear_problem("huber", rows=100).minibatch(60, replace=False), 200)
    assert np.all(np.diff(np.sort(drawn).astype(int)) > 0)
    assert scipy.stats.chisquare(np.bincount(drawn.ravel(), minlength=100)).pvalue > 1e-4
