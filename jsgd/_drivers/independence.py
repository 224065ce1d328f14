"""Tests a user's draws over many seeds, for bias and for dependence on the past."""

from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import numpy as np

from jsgd._core.trees import to_device
from jsgd._core.types import Draw, Floats, KeyLike
from jsgd._drivers.oracle import chance_margin
from jsgd._engine.keys import as_key
from jsgd._stats.summary import Summary
from jsgd.assumptions import Hypothesis
from jsgd.problems.problem import Problem

ALPHA = 1e-6
TOLERANCE = 1e-7
_GROUPS = 32  # of rows, whose shares of a batch are watched
_END_ROWS = 512  # at each end, which are counted one by one
_NUMBERS_READ = 2**28


def _two_blocks(problem: Problem, key: jax.Array) -> Draw:
    objective, sampler = to_device((problem.objective, problem.sampler))
    blocks = (sampler.draw(objective, key, jnp.int32(block)) for block in range(2))
    return jax.tree.map(lambda *parts: jnp.concatenate(parts), *blocks)


def _products_with_the_past(errors: jax.Array) -> list[jax.Array]:
    """Errors of mean 0 given the past, as [step, score], make each of these 0 on average."""
    half = len(errors) // 2
    pasts = (errors, jnp.roll(errors, 1, axis=1), jnp.cumsum(errors, axis=0))
    products = [errors[1:] * past[:-1] for past in pasts]
    return [part.mean(axis=0) for part in (*products, errors[half:] * errors[:half])]


def _excesses(
    statistics: Callable[[jax.Array], list[jax.Array]], problem: Problem, width: int, key: KeyLike
) -> list[tuple[Floats, Floats]]:
    """Each statistic's mean over seeds, and what chance could explain of it."""
    numbers = 2 * problem.sampler.block_steps(problem.objective) * problem.batch_size * width
    keys = jax.random.split(as_key(key), np.clip(_NUMBERS_READ // numbers, 256, 16_384))
    found = (Summary.of(np.asarray(p).T) for p in jax.lax.map(statistics, keys, batch_size=16))
    return [(summary.mean, chance_margin(summary, ALPHA) + TOLERANCE) for summary in found]


def _are_zero(excesses: list[tuple[Floats, Floats]]) -> bool:
    return not any(np.any(np.abs(mean) > margin) for mean, margin in excesses)


def of_sampler(problem: Problem, rng: np.random.Generator, key: KeyLike) -> Iterator[Hypothesis]:
    """Gives each row some scores of mean 0, which stand for any gradients."""
    rows = problem.rows or 1
    groups = np.eye(_GROUPS)[np.arange(rows) * _GROUPS // rows]
    scores = np.column_stack([groups, rng.normal(size=(rows, 8))])
    scores = (scores - scores.mean(axis=0)) / np.maximum(scores.std(axis=0), TOLERANCE)
    ends = np.unique(np.arange(-_END_ROWS, _END_ROWS) % rows)
    allowed = scores.var(axis=0) * (problem.constants.beta or 0.0)

    def statistics(key: jax.Array) -> list[jax.Array]:
        indices, weights = _two_blocks(problem, key)
        errors = jnp.mean(weights[..., None] * jnp.asarray(scores)[indices], axis=1)
        shares = jnp.zeros(rows).at[indices].add(weights)[ends] * rows / indices.size
        means = [weights.mean()[None] - 1, shares - 1, errors.mean(axis=0), errors[0]]
        return [jnp.mean(errors**2, axis=0) - allowed, *means, *_products_with_the_past(errors)]

    (spread, margin), *biases = _excesses(statistics, problem, scores.shape[1], key)
    yield Hypothesis("draw_rows gives rows that exist", np.isfinite(spread).all())
    if problem.unbiased:
        remedy = "or some row is drawn too seldom to tell"
        yield Hypothesis("the sampler is unbiased given the past", _are_zero(biases), remedy)
    if problem.constants.beta is not None:
        yield Hypothesis("variance_factor bounds a batch's variance", ~np.any(spread > margin))


def of_objective(problem: Problem, key: KeyLike) -> Hypothesis:
    """The difference of two independent seeds has mean 0, and the dependence of each."""

    def statistics(key: jax.Array) -> list[jax.Array]:
        def scores(key: jax.Array) -> jax.Array:
            leaves = jax.tree.leaves(_two_blocks(problem, key))
            flat = [leaf.reshape(len(leaf), -1)[:, :_GROUPS] for leaf in leaves]
            return jnp.concatenate(flat, axis=1).astype(float)

        return _products_with_the_past(jnp.sign(jnp.subtract(*map(scores, jax.random.split(key)))))

    is_fresh = _are_zero(_excesses(statistics, problem, 8 * _GROUPS, key))
    return Hypothesis("draw gives independent samples at every step", is_fresh)
