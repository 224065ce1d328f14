"""Tests the promises that a problem's parts make, and that theorems take on trust."""

import dataclasses
from collections.abc import Callable, Iterator

import jax
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from jsgd._core.closures import is_users
from jsgd._core.trees import distance, to_device
from jsgd._core.types import Draw, Floats, KeyLike, Params, Tree
from jsgd._drivers.independence import ALPHA, TOLERANCE, of_objective, of_sampler
from jsgd._drivers.oracle import check_oracle, too_small
from jsgd._engine.keys import describe_key
from jsgd.assumptions import Hypothesis
from jsgd.problems.objective import Optimum
from jsgd.problems.problem import Problem, as_problem
from jsgd.problems.sampling.randomness import sample_at

_POINTS = 64
_FAR = 1e12


def _points(problem: Problem, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Flat points at many distances from x⁰, some along the axes; and their projections."""
    start, unravel = ravel_pytree(to_device(problem.x0))
    directions = rng.normal(size=(_POINTS, len(start)))
    directions[::2] *= np.arange(len(start)) == rng.integers(len(start), size=(_POINTS // 2, 1))
    project = jax.vmap(lambda v: ravel_pytree(to_device(problem.domain).project(unravel(v)))[0])
    near = max(distance(problem.x0), 1.0)
    extents = np.linalg.norm(project(_FAR * near * directions), axis=1)
    far = np.max(extents, where=extents < 1e-3 * _FAR * near, initial=near)  # to reach the edge
    free = np.asarray(start) + np.geomspace(near / 100, 100 * far, _POINTS)[:, None] * directions
    return free, np.asarray(project(free))


def _of_domain(problem: Problem, free: Floats, inside: Floats) -> Iterator[Hypothesis]:
    domain = problem.domain
    unravel = ravel_pytree(to_device(problem.x0))[1]
    points = [unravel(v) for v in inside]
    chords = inside[None] - inside[:, None]
    angles = np.einsum("id,ijd->ij", free - inside, chords)
    sizes = np.linalg.norm(free, axis=1) + np.linalg.norm(inside, axis=1)
    is_nearest = np.all(angles <= TOLERANCE * np.outer(sizes, sizes))
    yield Hypothesis("project gives the nearest point of a convex set", is_nearest)
    yield Hypothesis("the domain contains what project gives", all(map(domain.contains, points)))
    is_enclosed = all(map(domain.enclosing_ball.contains, points))
    yield Hypothesis("enclosing_ball holds the domain", is_enclosed)
    widest = np.linalg.norm(chords, axis=2).max()
    yield Hypothesis("diameter spans the domain", widest <= domain.diameter * (1 + TOLERANCE))


def _curvatures(
    function: Callable[[Params], tuple[jax.Array, Params]], problem: Problem, inside: Floats
) -> tuple[float, float]:
    """Between all pairs of points: the most that μ can be, and the least that L can be."""
    unravel = ravel_pytree(to_device(problem.x0))[1]
    values, grads = jax.vmap(lambda v: function(unravel(v)))(inside)
    f, g = np.asarray(values), np.asarray(jax.vmap(lambda tree: ravel_pytree(tree)[0])(grads))
    chords = inside[None] - inside[:, None]
    lengths = np.linalg.norm(chords, axis=2)
    apart = lengths > 1e-3 * np.linalg.norm(inside, axis=1).max(initial=0) / _POINTS
    slopes = np.einsum("id,ijd->ij", g, chords)
    rounding = TOLERANCE * (np.abs(f[None]) + np.abs(f[:, None]) + np.abs(slopes))
    rise = f[None] - f[:, None] - slopes
    squares = np.where(apart, lengths**2, np.nan)
    turns = np.linalg.norm(g[None] - g[:, None], axis=2) / np.sqrt(squares)
    steepest = np.fmax(turns * (1 - TOLERANCE), 2 * (np.abs(rise) - rounding) / squares)
    least = np.min(2 * (rise + rounding) / squares, where=apart, initial=np.inf)
    return least, np.max(steepest, where=apart, initial=0.0)


def _of_constants(problem: Problem, inside: Floats) -> Iterator[Hypothesis]:
    objective, sampler = to_device((problem.objective, problem.sampler))
    k = problem.constants
    unravel = ravel_pytree(to_device(problem.x0))[1]

    def between(mu: str, L: str, least: float, most: float) -> Iterator[Hypothesis]:
        if (value := getattr(k, mu)) is not None:
            yield Hypothesis(f"{mu} = {value:g} is valid", value <= least, f"at most {least:.4g}")
        if (value := getattr(k, L)) is not None:
            yield Hypothesis(f"{L} = {value:g} is valid", value >= most, f"at least {most:.4g}")

    samples = sampler.draw_many(objective, jax.random.key(0), 1)
    if k.non_negative and is_users(problem.analysis):
        each_loss = jax.vmap(lambda v: jax.vmap(lambda s: objective.loss(unravel(v), s))(samples))
        yield Hypothesis("every sample's loss is non-negative", bool(each_loss(inside).min() >= 0))
    if k.gradient_bound is not None and samples is not None:

        def longest(v: Tree) -> jax.Array:
            return jax.vmap(lambda s: optax.tree.norm(sampler.grad(objective, unravel(v), s)))(
                samples
            ).max()

        is_sure = jax.vmap(longest)(inside).max() <= k.gradient_bound * (1 + TOLERANCE)
        yield Hypothesis(f"gradient_bound = {k.gradient_bound:g} is valid", bool(is_sure))
    if objective.has_loss and (k.mu_each is not None or k.L_max is not None):

        def of_sample(sample: Draw) -> tuple[float, float]:
            def pair(x: Params) -> tuple[jax.Array, Params]:
                return sampler.loss(objective, x, sample), sampler.grad(objective, x, sample)

            return _curvatures(pair, problem, inside)

        count = min(16, sampler.block_steps(objective))
        each = np.array([of_sample(sample_at(samples, step)) for step in range(count)])
        yield from between("mu_each", "L_max", each[:, 0].min(), each[:, 1].max())
    if objective.estimated:
        return
    least, most = _curvatures(
        lambda x: (objective.value(x), objective.full_grad(x)), problem, inside
    )
    yield from between("mu", "L", least, most)
    if k.convex:
        yield Hypothesis("F is convex", least >= 0)
    tried = [*map(unravel, inside)]
    if k.x_star is not None:
        best = ravel_pytree(to_device(k.x_star))[0]
        tried += [unravel(best + share * (v - best)) for v in inside for share in (1e-1, 1e-3)]
    values = np.array([problem.value(objective.assemble(x)) for x in tried])
    rounding = TOLERANCE * (np.abs(values).min() + TOLERANCE * np.abs(values).max())
    if k.lower_bound is not None:
        yield Hypothesis(
            "F stays above f_star or lower_bound", values.min() >= k.lower_bound - rounding
        )
    if (
        k.optimum is not None
        and k.f_star is not None
        and is_users(objective)
        and type(k.optimum) is Optimum
    ):
        gaps = np.array([objective.gap(x, to_device(k.optimum)) for x in tried])
        yield Hypothesis("gap is F − F*", np.allclose(gaps + k.f_star, values, TOLERANCE, rounding))
    if k.pl is not None and k.f_star is not None:
        slopes = np.array([distance(objective.full_grad(x)) for x in tried])
        is_steep = slopes**2 * (1 + TOLERANCE) >= 2 * k.pl * (values - k.f_star - rounding)
        yield Hypothesis(f"pl = {k.pl:g} is valid", is_steep.all())
    if k.optimum is not None and k.x_star is not None:
        at_best = float(problem.value(objective.assemble(k.x_star)))
        lowest = values.min() if k.f_star is None else min(values.min(), k.optimum.upper)
        yield Hypothesis("x_star attains the minimum", at_best <= lowest + rounding)


def _of_noise(problem: Problem, inside: Floats, key: KeyLike) -> Iterator[Hypothesis]:
    k = problem.constants
    unravel = ravel_pytree(to_device(problem.x0))[1]
    assemble = problem.objective.assemble
    far = inside[np.argsort(np.linalg.norm(inside, axis=1))[[_POINTS // 2, -1]]]
    for x in map(assemble, (problem.x0, *map(unravel, far))):
        if problem.rows and k.beta is not None:  # exactly, since sampling misses a rare row
            variance = k.beta * (problem.variance_of_one_draw(x) or 0.0) * (1 - TOLERANCE)
            squared = distance(problem.gradient(x)) ** 2 * (1 - TOLERANCE)
            faults = too_small(problem, variance, squared, squared / (1 - 2 * TOLERANCE))
        elif not problem.rows:
            faults = check_oracle(problem, x, draws=16_384, key=key, alpha=ALPHA).faults
        else:
            return
        yield Hypothesis(
            "g is unbiased, and within the noise constants", not faults, " ".join(faults)
        )
    if k.variance_at_optimum is not None and k.x_star is not None and problem.unconstrained:
        least = (k.beta or 0.0) * (problem.variance_of_one_draw(assemble(k.x_star)) or 0.0)
        if not problem.rows:
            there = check_oracle(problem, assemble(k.x_star), key=key, alpha=ALPHA)
            least = there.variance - 8 * there.variance_stderr
        is_valid = k.variance_at_optimum >= least * (1 - 1e-3) - TOLERANCE**2
        yield Hypothesis("variance_at_optimum is valid", is_valid)


def check_contract(problem: Problem, *, key: KeyLike = 0) -> list[str]:
    """Tests what a problem's sampler, domain, objective and constants promise.

    Run it on any part of your own, since `verify` takes those promises on trust. It looks at
    64 points and many draws, so it can refute a promise, and cannot prove one. The chance of a
    false alarm is about 1e-5.

    Args:
        problem: any problem.
        key: an integer or a JAX key.

    Returns:
        The promises that were tested.

    Raises:
        ValueError: with each promise that is broken.

    >>> import jsgd
    >>> "L = 4 is valid" in check_contract(jsgd.problems.quadratic([1.0, 4.0], noise=1.0))
    True
    """
    rng = np.random.default_rng(describe_key(key))
    with jax.enable_x64(True):
        free, inside = _points(as_problem(problem), rng)
        promises = [*_of_domain(problem, free, inside)] if problem.domain.is_restrictive else []
        alone = dataclasses.replace(problem, sampler=problem.sampler.of_one_worker)
        if is_users(alone.sampler):
            promises += of_sampler(alone, rng, key)
        if is_users(problem.objective) and not problem.noiseless:
            promises.append(of_objective(alone, key))
        if all(promises):  # the rest rely on these
            promises += _of_constants(problem, inside)
            has_truth = problem.objective.has_loss or not problem.objective.estimated
            promises += _of_noise(problem, inside, key) if problem.unbiased and has_truth else ()
    if broken := {one.description: str(one) for one in promises if not one}:
        raise ValueError(
            f"{problem} breaks its promise that " + "; and that ".join(broken.values())
        )
    return list(dict.fromkeys(one.description for one in promises))
