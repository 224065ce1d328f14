"""Checks a problem's stochastic gradient at one point."""

import functools
import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from jsgd._core import checks
from jsgd._core.trees import to_device
from jsgd._core.types import Draw, Floats, KeyLike, Params
from jsgd._engine.keys import as_key
from jsgd._results.oracle_check import OracleCheck
from jsgd._stats.summary import Summary
from jsgd.problems import Problem
from jsgd.problems.objective import Objective
from jsgd.problems.problem import as_problem

_NUMBERS_PER_CALL = 2**20
_ROUNDING = 1e-6  # relative; built-in noise is drawn in single precision


def _summarise(
    problem: Problem, function: Callable[[Any, Any], jax.Array], draws: int, key: jax.Array
) -> Summary:
    """The statistics of `function(objective, sample)`, a vector, over at least `draws` samples."""
    objective, sampler = to_device((problem.objective, problem.sampler))
    length = sampler.block_steps(objective)
    width = objective.numbers_read(sampler.batch) + sum(map(np.size, jax.tree.leaves(problem.x0)))
    blocks = max(1, min(_NUMBERS_PER_CALL // width, draws) // length)

    @jax.jit
    def run(objective: Objective, key: jax.Array) -> jax.Array:
        each = jax.vmap(function, (None, 0), axis_size=blocks * length)
        return each(objective, sampler.draw_many(objective, key, blocks))

    calls = (run(objective, k) for k in jax.random.split(key, -(-draws // (blocks * length))))
    parts = (Summary.of(np.asarray(values).T) for values in calls)
    return functools.reduce(Summary.merge, parts)


def chance_margin(summary: Summary, alpha: float) -> Floats:
    """The normal margin, plus Bernstein's term for rare outcomes as large as any seen."""
    alpha /= 2 * len(summary.mean)
    largest = np.max(summary.max - summary.min)
    rare = 3 * math.log(1 / alpha) * largest / summary.seeds
    return NormalDist().inv_cdf(1 - alpha) * summary.stderr + rare


def _reference(problem: Problem, x: Params, gradient: Params) -> Callable[[Any, Any], Any]:
    """A function of the sample whose mean is the true gradient."""
    if gradient is not None:
        given = problem.point("gradient", gradient)
        return lambda objective, sample: given
    if not problem.objective.estimated:
        exact = problem.gradient(x)
        return lambda objective, sample: exact
    if not problem.objective.has_loss:
        raise ValueError(
            "gradient must be given: this problem has no loss or value to compare with"
        )
    return lambda objective, sample: jax.grad(objective.loss)(x, sample)


def check_oracle(
    problem: Problem,
    x: Params = None,
    *,
    gradient: Params = None,
    draws: int = 65_536,
    key: KeyLike = 0,
    alpha: float = 0.001,
) -> OracleCheck:
    """Tests that g is unbiased at x, that E‖g‖² = ‖∇F‖² + βV, and that the noise constants hold.

    Args:
        problem: any problem, with its batch size.
        x: the point. The default is `problem.x0`.
        gradient: the true ∇F(x). By default it comes from the problem's `value` or `loss`.
        draws: how many batches to draw.
        key: an integer or a JAX key.
        alpha: the approximate chance of a false alarm in each of the three tests.

    >>> import jsgd
    >>> problem = jsgd.problems.stochastic(
    ...     jax.random.normal, x0=1.0, value=lambda x: x**2 / 2, grad=lambda x, z: 1.1 * x + z
    ... )
    >>> check_oracle(problem).unbiased
    False
    """
    x = as_problem(problem).x0 if x is None else problem.point("x", x)
    draws = checks.integer("draws", draws, 1024)
    alpha = checks.number("alpha", alpha, "between 0 and 1", lambda v: 0 < v < 1)
    if not problem.unbiased:
        raise ValueError(f"problem must draw fresh samples at every step; got {problem.sampler}")
    with jax.enable_x64(True):
        keys = jax.random.split(as_key(key), 3)
        point = to_device(x)
        truth = _reference(problem, x, gradient)

        def flat_grad(source: Problem, objective: Objective, sample: Draw) -> jax.Array:
            return ravel_pytree(to_device(source.sampler).grad(objective, point, sample))[0]

        def with_error(objective: Objective, sample: Draw) -> jax.Array:
            g = flat_grad(problem, objective, sample)
            return jnp.concatenate([g, g - ravel_pytree(truth(objective, sample))[0]])

        both = _summarise(problem, with_error, draws, keys[0])
        size = len(both.mean) // 2
        mean = both.mean[:size]
        bias = both.select(np.s_[size:])

        def spread(source: Problem, key: jax.Array) -> Summary:
            def squared(objective: Objective, sample: Draw) -> jax.Array:
                return jnp.sum((flat_grad(source, objective, sample) - mean) ** 2, keepdims=True)

            return _summarise(source, squared, draws, key)

        variance = spread(problem, keys[1])
        predicted = problem.variance_at(x)
        allowed = float(chance_margin(variance, alpha)[0])
        if (beta := problem.constants.exact_beta) is None:
            predicted = math.nan
        elif predicted is None:
            single = spread(problem.minibatch(1).across(1), keys[2])
            predicted = beta * float(single.mean[0])
            allowed += beta * float(chance_margin(single, alpha)[0])
    return _judge(problem, x, mean, bias, variance, predicted, allowed, alpha)


def _judge(
    problem: Problem,
    x: Params,
    mean: Floats,
    bias: Summary,
    variance: Summary,
    predicted: float,
    allowed: float,
    alpha: float,
) -> OracleCheck:
    squared = float(mean @ mean)
    measured = float(variance.mean[0])
    rounding = _ROUNDING * math.sqrt(squared + measured) + 1e-12
    excess = np.abs(bias.mean) - chance_margin(bias, alpha) - rounding
    worst = int(np.argmax(excess))
    faults = []
    if not excess[worst] <= 0:
        faults.append(
            f"The gradient is biased: coordinate {worst} is off by {bias.mean[worst]:.4g} ± "
            f"{bias.stderr[worst]:.2g}."
        )
    allowed += rounding**2 + _ROUNDING * measured
    if abs(measured - predicted) > allowed or math.isnan(measured):
        faults.append(f"The batch's variance is {measured:.5g}, and βV is {predicted:.5g}.")
    # The true gradient is at least this long, and at most this.
    error = (
        float(np.linalg.norm(chance_margin(bias, alpha)))
        + math.sqrt(measured / bias.seeds[0]) * 4
        + rounding
    )
    short, long = max(0.0, math.sqrt(squared) - error) ** 2, (math.sqrt(squared) + error) ** 2
    if problem.domain.contains(x):
        faults += too_small(problem, measured - allowed, short, long)
    stderr = float(variance.stderr[0])
    unbiased = bool(excess[worst] <= 0)
    return OracleCheck(
        unbiased, bias.mean, bias.stderr, measured, stderr, predicted, squared + measured, faults
    )


def too_small(problem: Problem, variance: float, short: float, long: float) -> list[str]:
    """The noise constants that this variance refutes, where ‖∇F‖² is from `short` to `long`."""
    k = problem.constants
    limits = {"variance": k.variance}
    limits["second_moment"] = None if k.second_moment is None else k.second_moment - short
    if k.frontier is not None:
        c = k.frontier.c_min
        limits["pair (sigma2, c)"] = k.frontier.sigma2(c) + (c - 1) * long
    return [
        f"The constant {name} is too small: the variance here is at least {variance:.5g}."
        for name, limit in limits.items()
        if limit is not None and variance > limit
    ]
