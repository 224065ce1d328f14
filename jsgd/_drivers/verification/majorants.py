"""Upper bounds on F and ‖∇F‖² that cost O(d), from their values at points along the mean path.

Any such anchors give a valid bound. The nearer they are to the iterates, the lower it is.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from jsgd import metrics
from jsgd._core.closures import is_users
from jsgd._core.steps import log_spaced
from jsgd._core.trees import to_device
from jsgd._core.types import Floats, Steps
from jsgd._engine.branching import Leaves, states_at
from jsgd._engine.compile.staging import Staged, stage
from jsgd._engine.dynamics import State
from jsgd._engine.ensemble import Ensemble
from jsgd.claims import Claim
from jsgd.metrics import OfPoint
from jsgd.transforms.averaging import averaged_iterate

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
    if problem.constants.supplied or is_users(problem.analysis):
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


def _anchors(ensemble: Ensemble, steps: Steps, is_averaged: bool) -> Floats:
    dynamics = ensemble.dynamics

    def measured(state: State) -> jax.Array:
        return (
            averaged_iterate(state.average)
            if is_averaged
            else dynamics.point(state.params, state.method)
        )

    point, _ = stage(measured, stage(dynamics.start, ensemble.key)[1])
    scouts = states_at(ensemble.kernel, dynamics.block_steps, jax.random.key(0), _SCOUTS, steps)
    return np.stack([np.asarray(_mapped(point, states)).mean(axis=0) for states in scouts])


@jax.jit
def _mapped(function: Staged, leaves: Leaves) -> jax.Array:
    return jax.vmap(function)(*leaves)[0]


@functools.partial(jax.jit, static_argnums=0)
def _at_anchors(
    quantity: str, yardstick: metrics.Yardstick, anchors: jax.Array
) -> tuple[jax.Array, jax.Array]:
    values = jax.vmap(lambda x: yardstick.evaluate(quantity, x))(anchors)
    return values, jax.vmap(yardstick.objective.full_grad)(anchors)


def majorant(claim: Claim, ensemble: Ensemble, horizon: int) -> OfPoint | None:
    """A metric that is never below the claim's, or None if no constant gives one."""
    if (rule := _rule(claim)) is None:
        return None
    quantity, at, _ = metrics.NAMED[str(claim.metric)]
    steps = np.append(0, log_spaced(horizon, _ANCHORS - 1))
    problem = claim.problem
    optimum = problem.constants.optimum if metrics.needs_optimum(claim.metric) else None

    with jax.enable_x64(True):
        anchors = jnp.asarray(_anchors(ensemble, steps, at == "average"))
        yardstick = to_device(metrics.Yardstick(problem.objective, None, optimum))
        penalty = to_device(problem.penalty)
        values, gradients = _at_anchors(quantity, yardstick, anchors)
        borders = jnp.asarray(np.convolve(steps, [0.5, 0.5])[1:-1])

    def bound(x: jax.Array, t: jax.Array) -> jax.Array:
        nearest = jnp.sum(t > borders)
        of_f = rule(values[nearest], gradients[nearest], anchors[nearest], x)
        return of_f if penalty is None else of_f + penalty.value(x)

    return OfPoint(bound, at == "average")
