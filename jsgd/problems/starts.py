"""A start that is drawn for each seed."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from jsgd._core import checks
from jsgd._core.trees import Node, static, to_device
from jsgd._core.types import Data, Floats, Function, Params, Tree
from jsgd._engine.compile.polynomials import Spread, spread_of
from jsgd.problems.domains import Domain
from jsgd.problems.objective import Objective
from jsgd.problems.quadratics.spectrum import positive_semidefinite

if TYPE_CHECKING:
    from jsgd.problems.parts import Parts

STANDARD_ERRORS = 5
_FEWEST_DRAWS, _MOST_DRAWS = 2**10, 2**17
_NUMBERS_READ = 2**29
_NUMBERS_HELD = 2**20
_LARGEST_SHARE = 0.05  # of the mean, for one draw


def is_drawn(x0: Tree) -> bool:
    """A model may be callable too, but it has leaves."""
    return callable(x0) and jax.tree_util.all_leaves([x0])


def one_draw(function: Function) -> Tree:
    return function(jax.random.key(0))


class DrawnStart(Node):
    function: Function = static()
    supplied: Spread | None = None

    def draw(self, key: jax.Array, objective: Objective, like: Params) -> Params:
        drawn = objective.parameters(self.function(key))
        shaped = jax.tree.map(lambda _, leaf: jnp.asarray(leaf, float), like, drawn)
        return checks.shaped_like("the start that is drawn", shaped, like)


class Mean(NamedTuple):
    value: float | None  # None where a few draws carry it
    is_estimated: bool


def spread_at_start(problem: Parts) -> Spread | None:
    """Where it is supplied or proved. Projecting on a domain would change it."""
    start = problem.start
    if start is None or problem.domain.is_restrictive:
        return None
    with jax.enable_x64(True), jax.core.eval_context():
        return start.supplied or spread_of(lambda k: start.draw(k, problem.objective, problem.x0))


def _at_draws(problem: Parts, function: Callable[[Params], jax.Array], work: int) -> Floats:
    start: DrawnStart = problem.start  # type: ignore[assignment]
    domain: Domain = to_device(problem.domain)
    count = int(np.clip(2 ** int(math.log2(_NUMBERS_READ / work)), _FEWEST_DRAWS, _MOST_DRAWS))

    def at_one(key: jax.Array) -> jax.Array:
        return function(domain.project(start.draw(key, problem.objective, problem.x0)))

    keys = jax.random.split(jax.random.key(2**31), count)
    return np.asarray(
        jax.lax.map(at_one, keys, batch_size=max(1, min(count, _NUMBERS_HELD // work)))
    )


def mean_at_start(
    problem: Parts, function: Callable[[Params], jax.Array], work: int, is_quadratic: bool
) -> Mean:
    """Exact for a quadratic if the moments are known, and else an upper confidence limit.

    `work` is the count of numbers that the function reads.
    """
    spread = spread_at_start(problem) if is_quadratic else None
    with jax.enable_x64(True), jax.core.eval_context():
        if spread is not None:
            unravel = ravel_pytree(to_device(problem.x0))[1]
            exact = jax.vmap(lambda flat: function(unravel(flat)))(spread.cubature())
            return Mean(float(exact.mean()), False)
        values = _at_draws(problem, function, work)
    largest = float(np.abs(values).max())
    if not largest <= _LARGEST_SHARE * np.abs(values).sum() < np.inf:
        return Mean(None, True)
    margin = STANDARD_ERRORS * (values.std() / math.sqrt(len(values)) + largest / len(values))
    return Mean(float(values.mean() + margin), True)


def supplied_spread(problem: Parts, mean: Params, covariance: Data) -> Spread:
    """Refuses moments that the draws contradict."""
    flat = np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(problem.point("mean", mean))])
    root = positive_semidefinite("covariance", covariance, len(flat)).root()
    spread = Spread(flat, root if root.ndim == 2 else np.diag(root))
    directions = np.random.default_rng(0).normal(size=(len(flat), 8))
    with jax.enable_x64(True), jax.core.eval_context():
        errors = _at_draws(problem, lambda x: (ravel_pytree(x)[0] - flat) @ directions, len(flat))
    variances = np.sum((spread.root @ directions) ** 2, axis=0)
    for name, excess in {"mean": errors, "covariance": errors**2 - variances}.items():
        chance = 6 * excess.std(axis=0) / len(excess) ** 0.5 + 30 * abs(excess).max() / len(excess)
        if not np.all(np.abs(excess.mean(axis=0)) <= chance + 1e-12 * np.abs(flat).max()):
            raise ValueError(f"{name} must be that of the start; {len(excess)} draws contradict it")
    return spread
