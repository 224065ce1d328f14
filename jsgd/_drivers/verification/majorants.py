"""Upper bounds on F and ‖∇F‖² that cost O(d), from their values at points along the mean path.

Any such anchors give a valid bound. The nearer they are to the iterates, the lower it is.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from jsgd import metrics
from jsgd._core.closures import is_users
from jsgd._core.steps import log_spaced
from jsgd._core.trees import to_device
from jsgd._core.types import Steps
from jsgd._drivers.simulation import trajectory
from jsgd.claims import Claim
from jsgd.metrics import OfPoint

_ANCHORS = 128
_SCOUTS = 16
# From the metric and ∇F at an anchor, the anchor, and a point.
Rule = Callable[[jax.Array, jax.Array, jax.Array, jax.Array], jax.Array]


def _rule(claim: Claim) -> Rule | None:
    """Only from proved constants: a supplied L may be the very thing that is wrong."""
    named = metrics.named(claim.metric)
    problem = claim.problem
    if named is None or named.at not in ("last", "average") or named.quantity == "sq_distance":
        return None
    if problem.constants.supplied or is_users(problem.analysis) or problem.penalised:
        return None
    L = problem.constants.L
    slopes = problem.analysis.slope_limit
    norm = jnp.linalg.norm
    if named.quantity == "sq_grad_norm":
        return None if L is None else lambda _, g, a, x: (norm(g) + L * norm(x - a)) ** 2
    if L is not None:
        return lambda value, g, a, x: value + jnp.sum((x - a) * (g + L / 2 * (x - a)))
    if slopes is not None:
        return lambda value, _, a, x: value + slopes.within(norm(x) + norm(x - a)) * norm(x - a)
    return None


def _anchors(claim: Claim, steps: Steps, is_averaged: bool) -> jax.Array:
    def path(key: jax.Array) -> jax.Array:
        return trajectory(
            claim.problem,
            claim.method,
            key,
            steps=int(steps[-1]),
            record=steps,
            metrics={"x": OfPoint(lambda x, t: x, is_averaged)},
            iterate=claim.iterate,
            average=claim.average,
        )["x"]

    return jax.jit(jax.vmap(path))(jax.random.split(jax.random.key(0), _SCOUTS)).mean(axis=0)


def majorant(claim: Claim, horizon: int) -> OfPoint | None:
    """A metric that is never below the claim's, or None if no constant gives one."""
    if (rule := _rule(claim)) is None:
        return None
    quantity, at, _ = metrics.NAMED[str(claim.metric)]
    steps = log_spaced(horizon, _ANCHORS)
    problem = claim.problem
    optimum = problem.constants.optimum if metrics.needs_optimum(claim.metric) else None

    @jax.jit
    def at_anchors(yardstick: metrics.Yardstick, anchors: jax.Array) -> tuple[jax.Array, jax.Array]:
        values = jax.vmap(lambda x: yardstick.evaluate(quantity, x))(anchors)
        return values, jax.vmap(yardstick.objective.full_grad)(anchors)

    with jax.enable_x64(True):
        anchors = _anchors(claim, steps, at == "average")
        values, gradients = at_anchors(
            to_device(metrics.Yardstick(problem.objective, None, optimum)), anchors
        )
        borders = jnp.asarray(np.convolve(steps, [0.5, 0.5])[1:-1])

    def bound(x: jax.Array, t: jax.Array) -> jax.Array:
        nearest = jnp.sum(t > borders)
        return rule(values[nearest], gradients[nearest], anchors[nearest], x)

    return OfPoint(bound, at == "average")
