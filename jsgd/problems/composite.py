"""The minimiser of F + ψ over a domain. Its certificate does not rely on how it was found."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Hashable
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.flatten_util import ravel_pytree

from jsgd._core.precision import EPSILON
from jsgd._core.trees import distance, is_traced, to_device
from jsgd._core.types import Params, Scalar, Tree
from jsgd.problems.analysis import NoMinimiserError
from jsgd.problems.domains import Domain
from jsgd.problems.objective import CompositeOptimum, Minorant, Objective, Optimum
from jsgd.problems.penalties import Penalty, prox_of, value_of

if TYPE_CHECKING:
    from jsgd.problems.parts import Parts

_WIDEST = 1e-6  # for a certificate, as a share of the values that were met
_FARTHEST = 1e-4  # from x*, as a share of the lengths of x* and x⁰
_WORK = 2e10  # numbers read by all the iterations
_FEWEST_STEPS, _MOST_STEPS = 2000, 1_000_000
_PROBES = 48
_VAST_STEP = 1e100  # so that no slope of ψ is lost in the rounding of x


class _Composite(NamedTuple):
    objective: Objective
    penalty: Penalty | None
    domain: Domain

    def prox(self, x: Params, step_size: Scalar) -> Params:
        return prox_of(self.penalty, self.domain, x, step_size)


@functools.partial(jax.jit, static_argnums=0)
def _accelerated(version: Hashable, parts: _Composite, x0: Params, L: float, most: int) -> Params:
    """FISTA with restarts, until its steps are rounding or have long stopped shrinking."""
    start, unravel = ravel_pytree(x0)

    def step(carry: tuple[Tree, ...]) -> tuple[Tree, ...]:
        t, age, x, y, least, when = carry
        moved = y - ravel_pytree(parts.objective.full_grad(unravel(y)))[0] / L
        new = ravel_pytree(parts.prox(unravel(moved), 1 / L))[0]
        length = jnp.linalg.norm(new - y)
        length = jnp.where(length <= 2 * EPSILON * jnp.linalg.norm(moved), 0.0, length)
        age = jnp.where((y - new) @ (new - x) > 0, 0, age + 1)
        ahead = new + age / (age + 3.0) * (new - x)
        return (
            t + 1,
            age,
            new,
            ahead,
            jnp.minimum(least, length),
            jnp.where(length < least, t, when),
        )

    def goes_on(carry: tuple[Tree, ...]) -> jax.Array:
        t, _, _, _, least, when = carry
        is_stuck = (t > 2 * when + 200) & (least < 1e-12 * jnp.linalg.norm(carry[2]))
        return (t < most) & (least > 0) & ~is_stuck

    return unravel(lax.while_loop(goes_on, step, (0, 0, start, start, jnp.inf, 0))[2])


class _Evidence(NamedTuple):
    """From one proximal step on a minorant m, which lands on `y`."""

    y: Params
    model: jax.Array  # m + ψ at y
    residual: jax.Array  # the norm of a subgradient of m + ψ at y
    value: jax.Array  # F + ψ at y
    penalty: jax.Array  # ψ at y
    size: jax.Array  # of the terms that were rounded


@functools.partial(jax.jit, static_argnums=0)
def _evidence(version: Hashable, parts: _Composite, under: Minorant, step: float) -> _Evidence:
    x, unravel = ravel_pytree(under.x)
    gradient = ravel_pytree(under.gradient)[0]
    y = parts.prox(unravel(x - step * gradient), step)
    move = ravel_pytree(y)[0] - x
    penalty = jnp.asarray(value_of(parts.penalty, y))
    model = under.value + gradient @ move + under.mu * (move @ move) / 2 + penalty
    blur = 4 * EPSILON * jnp.linalg.norm(jnp.abs(x) / step + jnp.abs(gradient))
    residual = jnp.linalg.norm((under.mu - 1 / step) * move) + blur
    size = jnp.abs(under.value) + jnp.abs(penalty) + jnp.abs(gradient) @ jnp.abs(x)
    return _Evidence(y, model, residual, parts.objective.value(y) + penalty, penalty, size)


@functools.partial(jax.jit, static_argnums=0)
def _tangent(version: Hashable, objective: Objective, x: Params) -> tuple[jax.Array, Params]:
    return objective.value(x), objective.full_grad(x)


def is_a_prox(problem: Parts) -> bool:
    """Whether (x − prox(x))/η is a subgradient of ψ, between pairs of points at many scales."""
    if is_traced(problem):
        return True
    rng = np.random.default_rng(0)
    with jax.enable_x64(True), jax.core.eval_context():
        parts = to_device(_Composite(problem.objective, problem.penalty, problem.domain))
        start, unravel = ravel_pytree(to_device(problem.x0))
        scales = max(distance(start), 1.0) * np.geomspace(1e-2, 1e2, _PROBES)
        x = scales[:, None] * rng.normal(size=(_PROBES, len(start)))
        x = np.concatenate([np.asarray(start) + x, x, -x])
        steps = rng.permutation(np.geomspace(1e-3, 1e2, len(x)))

        def mapped(point: jax.Array, step: jax.Array) -> tuple[jax.Array, Scalar]:
            y = parts.prox(unravel(point), step)
            return ravel_pytree(y)[0], value_of(parts.penalty, y)

        try:
            y, values = map(np.asarray, jax.jit(jax.vmap(mapped))(x, steps))
        except jax.errors.UnexpectedTracerError:  # the maps close over a traced number
            return True
    slopes = (x - y) / steps[:, None]
    with np.errstate(invalid="ignore"):
        under = values[:, None] + slopes @ y.T - np.sum(slopes * y, axis=1)[:, None]
        lengths = np.linalg.norm(x, axis=1) + np.linalg.norm(y, axis=1)
        sizes = np.outer(lengths / steps, lengths) + (lengths**2 / steps)[:, None]
        return not np.any(under - values[None] > 1e-6 * (sizes + np.abs(values)[None]))


def _minorant(problem: Parts, parts: _Composite, version: Hashable) -> Minorant | None:
    analysis = problem.analysis
    if analysis.L is None:
        return analysis.minorant(problem.domain, problem.penalty)
    work = (problem.rows or 1) * len(ravel_pytree(problem.x0)[0])
    most = int(np.clip(_WORK / work, _FEWEST_STEPS, _MOST_STEPS))
    x = _accelerated(version, parts, to_device(problem.x0), analysis.L or 1.0, most)
    value, gradient = _tangent(version, parts.objective, x)
    return Minorant(x, value, gradient, analysis.mu or 0.0)


def _reach(problem: Parts, found: _Evidence) -> float:
    """Bounds the distance to a minimiser."""
    least = problem.analysis.lower_bound
    if problem.penalty is None or least is None:
        return problem.domain.diameter
    radius = problem.penalty.radius_within(float(found.value) - least)
    return min(problem.domain.diameter, radius + distance(found.y))


def _step_beside_kinks(under: Minorant) -> float:
    """About as long as x, unless x is only the solver's rounding of 0."""
    slope = distance(under.gradient) or 1.0
    return (max(distance(under.x), _WIDEST * abs(float(under.value)) / slope) or 1.0) / slope


def _usual_value(problem: Parts, parts: _Composite, version: Hashable) -> float:
    """The size of F at the start, or at the origin if that is less: a start can be far out."""
    points = to_device((problem.x0, jax.tree.map(np.zeros_like, problem.x0)))
    return float(np.fmin(*(abs(_tangent(version, parts.objective, x)[0]) for x in points)))


def _certified(problem: Parts, version: Hashable) -> Optimum | None:
    parts = to_device(_Composite(problem.objective, problem.penalty, problem.domain))
    if (under := _minorant(problem, parts, version)) is None:
        return None
    L, mu = problem.analysis.L, under.mu
    step = 1 / L if L else _step_beside_kinks(under)
    step = min(step, 1 / mu) if mu else step
    found = jax.tree.map(np.array, _evidence(version, parts, to_device(under), step))
    residual = float(found.residual)
    shortfall = min(residual**2 / (2 * mu) if mu else math.inf, residual * _reach(problem, found))
    rounding = 64 * EPSILON * float(found.size)
    lower = min(float(found.model) - (shortfall if residual else 0.0), float(found.value))
    width = float(found.value) - lower
    if not width <= _WIDEST * (float(found.size) + _usual_value(problem, parts, version)):
        return None
    x_error = 0.0  # minimisers need not be unique, and bounds hold against this one too
    if mu:
        x_error = math.sqrt(2 * (width + 2 * rounding) / mu)
        if L:  # a proximal step contracts, so a short one is near its fixed point
            moved = distance(found.y, under.x) + 8 * EPSILON * distance(found.y)
            x_error = min(x_error, 2 * L / mu * moved)
    is_located = x_error <= _FARTHEST * (distance(found.y) + distance(problem.x0))
    limits = lower - rounding, float(found.value) + rounding
    return (
        CompositeOptimum(found.y, *limits, x_error)
        if is_located
        else CompositeOptimum(None, *limits)
    )


def _shared_with_the_penalty(problem: Parts, free: Optimum) -> Optimum | None:
    """A point that minimises both F and ψ minimises their sum."""
    penalty, domain, x = to_device((problem.penalty, problem.domain, free.x))
    if free.x is None or free.lower is None:
        return None
    if distance(prox_of(penalty, domain, x, _VAST_STEP), free.x):
        return None
    value = float(value_of(penalty, x))
    return CompositeOptimum(free.x, free.lower + value, free.upper + value, free.x_error)


def composite_optimum(problem: Parts, version: Hashable) -> Optimum | None:
    """None if F is not known to be convex, or if the certificate stays wide."""
    known = None
    if problem.penalty is None or problem.analysis.L is None:
        with contextlib.suppress(NoMinimiserError):  # the constraint may bring one
            known = problem.analysis.optimum(problem.domain)
    with jax.enable_x64(True), jax.ensure_compile_time_eval():
        if known is not None and problem.penalty is not None:
            known = _shared_with_the_penalty(problem, known)
    if known is not None or not problem.analysis.convex or problem.objective.estimated:
        return known
    with jax.enable_x64(True), jax.core.eval_context():
        return _certified(problem, version)
