"""From a worst case to a real problem of the class, on which `verify` has the last word."""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jsgd._core.types import Data, Floats, Tree
from jsgd._drivers.falsification.recipes import Recipe
from jsgd._drivers.simulation import replay
from jsgd._drivers.verification.driver import verify
from jsgd._results.report import Report
from jsgd._sdp.bounds import Bounds
from jsgd._sdp.forms import triangle
from jsgd._sdp.instances import Bowl, Instance
from jsgd._sdp.questions import Question
from jsgd._sdp.sizes import guess_for
from jsgd._sdp.solving import solve
from jsgd._sdp.walks import Role
from jsgd._stats.rule import Verdict
from jsgd.claims import Claim
from jsgd.metrics import OfPoint, is_averaged
from jsgd.problems.classes import ProblemClass
from jsgd.problems.problem import Problem

_INSIDE = 1 - 1e-10
_MARGIN = 1e-5  # in each inequality, so that no tie decides a subgradient
_DIGITS = 12


class Counterexample(NamedTuple):
    problem: Problem
    code: str
    report: Report


Scaled = Callable[[float], Recipe]  # F(x) becomes s²F(x/s), which keeps every curvature


def _short(values: Data) -> Tree:
    return np.vectorize(lambda v: float(f"{v:.{_DIGITS}g}") + 0.0)(values).tolist()


def of_instance(every: ProblemClass, instance: Instance) -> Scaled:
    mu = every.mu or 0.0

    def recipe(scale: float) -> Recipe:
        x0 = float(scale * instance.x0)
        if isinstance(instance, Bowl):
            h, rarity, noise = (
                float(instance.curvature),
                int(instance.rarity),
                float(instance.noise),
            )
            if rarity == 1:
                return Recipe().call("quadratic", [h], noise=noise, x0=[x0])
            rows = [[math.sqrt(rarity * h)]] * 2 + [[0.0]] * (2 * rarity - 2)
            targets = [math.sqrt(noise / h), -math.sqrt(noise / h)] + [0.0] * (2 * rarity - 2)
            return Recipe().call("least_squares", rows, targets, x0=[x0])
        left, right = float(scale * instance.left), float(scale * instance.right)
        if every.L is None:
            return Recipe().call("two_sided", (mu, mu), (left, right), x0=x0)
        knots = [gain / ((every.L - mu) or 1.0) for gain in (-left, right)]
        return Recipe().call("piecewise_quadratic", knots, [mu, every.L, mu], x0=x0)

    return recipe


def _on_the_line(every: ProblemClass, x: Floats, g: Floats, f: Floats, x0: float) -> Scaled:
    """Between two points the curvature is least, then L, then least: the width of the middle
    matches the gradients, and its place the values."""
    L = every.L or 0.0
    low = (every.mu or 0.0) if every.convex else -L
    best = np.argmin(f - g**2 / (2 * L))
    centre = x[best] - g[best] / L
    x, g, f = (
        np.append(x, centre) - centre,
        np.append(g, 0.0),
        np.append(f, f[best] - g[best] ** 2 / (2 * L)),
    )
    x, rows = np.unique(x, return_index=True)
    span, g, f = np.diff(x), g[rows], f[rows]
    width = np.clip((np.diff(g) - low * span) / (L - low), 0, span)
    with np.errstate(all="ignore"):
        behind = (np.diff(f) - g[:-1] * span - low * span**2 / 2) / ((L - low) * width)
    start = x[:-1] + np.clip(np.nan_to_num(span - width / 2 - behind), 0, span - width)
    knots = np.sort(np.column_stack([start, start + width])[width > 1e-9 * np.ptp(x)].ravel())
    curvatures = [low, L] * (len(knots) // 2) + [low]
    if not every.convex:
        knots, curvatures = np.concatenate([x[:1], knots, x[-1:]]), [L, *curvatures, L]
    knots, curvatures = (np.sort(knots), curvatures) if len(knots) else (np.zeros(1), [low, low])
    return lambda scale: Recipe().call(
        "piecewise_quadratic", _short(scale * knots), curvatures, x0=_short(scale * (x0 - centre))
    )


def of_program(question: Question, step: int) -> Scaled | None:
    """From the worst case without noise or a domain, in one window."""
    changes: dict[str, Tree] = {
        "variance": 0.0,
        "projected": False,
        "penalised": False,
        "diameter": None,
    }
    every = dataclasses.replace(question.every, **changes)
    question, mu = dataclasses.replace(question, every=every), every.mu or 0.0
    if question.missing() or mu == every.L:
        return None
    bounds = Bounds(question)
    if bounds.seconds(step, step) == math.inf or not (program := bounds.chains.program(step, step)):
        return None
    (block,), sizes = program.blocks, bounds.sizes
    margin = _MARGIN * sizes[: step + 1, Role.HEIGHT].min() * (every.L is None)
    program = program._replace(limits=program.limits - margin * block.is_convexity)
    unknowns = solve(program, guess_for(sizes, [block], [0]), attempts=2).unknowns
    if not len(unknowns):
        return None
    gram = np.zeros((block.unknowns.vectors,) * 2)
    gram[triangle(len(gram))] = unknowns[: block.unknowns.products]
    values, axes = np.linalg.eigh(gram)  # it reads the lower triangle
    basis = (axes * np.sqrt(np.maximum(values, 0)))[:, values > 1e-12 * values[-1]]
    at = block.places(block.walk.points)
    x, slopes, heights = at.x.value @ basis, at.slope.value @ basis, at.height.value @ unknowns
    x0 = x[block.walk.points.index(block.walk.entry.query)]
    if every.L is not None:
        line, f = x[:, -1], heights + mu * np.sum(x**2, axis=1) / 2
        return _on_the_line(every, line, slopes[:, -1] + mu * line, f, x0[-1])
    offsets, kept = np.sum(slopes * x, axis=1) - heights, slopes.any(axis=1)
    if not question.is_anchored or not kept.any():
        return None
    return lambda scale: Recipe().call(
        "max_affine",
        _short(scale * slopes[kept]),
        _short(scale**2 * np.maximum(offsets[kept], 0)),
        l2=mu,
        x0=_short(scale * x0),
    )


def _visited(claim: Claim, problem: Problem, step: int) -> Floats:
    """Every point that is queried or measured, and x*."""
    measured = {"z": OfPoint(lambda x, t: x, is_averaged(claim.metric))}
    options: dict[str, Tree] = {"steps": step, "metrics": measured, "average": claim.average}
    paths = [replay(problem, claim.method, 0, iterate=i, **options) for i in {None, claim.iterate}]
    return np.concatenate([path[name] for path in paths for name in "xz"] + [0 * problem.x0[None]])


def _in_class(claim: Claim, every: ProblemClass, scaled: Scaled, step: int) -> Recipe | None:
    """Shrinks the problem until it fits, and gives it a domain if it needs one."""
    scale = 1.0
    for _ in range(2):
        recipe = scaled(scale)
        problem, G2 = recipe.built(), None
        is_steep = every.second_moment is not None and problem.constants.second_moment is None
        if (is_steep or every.diameter is not None) and problem.noiseless:
            points = _visited(claim, problem, step)
            centre = (points.max(axis=0) + points.min(axis=0)) / 2
            radius = float(np.linalg.norm(points - centre, axis=1).max()) * (1 + 1e-11)
            if every.projected and radius:
                recipe = recipe.call("on_ball", radius, center=centre.tolist())
                problem = recipe.built()
            else:
                with jax.enable_x64(True):
                    G2 = float(jnp.sum(jax.vmap(problem.gradient)(points) ** 2, axis=1).max())
        if not every.lacks(problem, G2):
            return recipe
        k = problem.constants
        squares = [(every.initial_gap, k.initial_gap), (every.second_moment, G2 or k.second_moment)]
        lengths = [
            (every.initial_distance, k.initial_distance),
            (every.diameter, problem.domain.diameter),
        ]
        shares = [math.sqrt(a / b) for a, b in squares if a and b] + [
            a / b for a, b in lengths if a and b
        ]
        if not (scale := min([1.0, *shares]) * _INSIDE):
            break
    return None


def confirmed(
    claim: Claim, every: ProblemClass, scaled: Scaled | None, step: int
) -> Counterexample | None:
    step = max(step, 1)
    if scaled is None or (recipe := _in_class(claim, every, scaled, step)) is None:
        return None
    problem = recipe.built()
    report = verify(dataclasses.replace(claim, problem=problem), steps=step, seeds=0)
    if report.verdict != Verdict.VIOLATED:
        return None
    code = (
        f"problem = {recipe}\n"
        f"print(jsgd.verify(dataclasses.replace(claim, problem=problem), steps={step}, seeds=0))"
    )
    return Counterexample(problem, code, report)
