"""Projection onto a convex set, as the last link of a chain."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax

from jsgd._core import checks
from jsgd._core.types import Params, Scalar
from jsgd.transforms.descent import require_params, scaled

Projection = Callable[[Any], Any]


def project(projection: Projection) -> optax.GradientTransformation:
    """Keeps the iterates in a set: xᵗ⁺¹ = Π(xᵗ + uₜ), where uₜ is the incoming update.

    Args:
        projection: maps parameters to parameters, like those in `optax.projections`.

    >>> method = project(optax.projections.projection_non_negative)
    >>> x = jnp.array([1.0, 1.0])
    >>> updates, _ = method.update(jnp.array([-3.0, 1.0]), method.init(x), x)
    >>> optax.apply_updates(x, updates).tolist()
    [0.0, 2.0]
    """
    if not callable(projection):
        raise checks.refuse("projection", "a function from parameters to parameters", projection)

    return optax.stateless(Projecting(projection))


@dataclasses.dataclass(frozen=True)
class Projecting:
    """An object and no closure, so that `verify` can ask whether the set holds x*."""

    projection: Projection

    def __call__(self, updates: Params, params: Params) -> Params:
        require_params("project", params)
        moved = optax.apply_updates(params, checks.shaped_like("the update", updates, params))
        target = checks.shaped_like("the result of projection", self.projection(moved), params)
        return jax.tree.map(_step_to, target, params, moved)


def _step_to(target: jax.Array, start: jax.Array, unprojected: jax.Array) -> jax.Array:
    """target − start, but never such that adding it to the start lands outside, by rounding."""
    step = jnp.asarray(target - start)
    outward = jnp.sign(unprojected - target)
    missed = (jax.lax.optimization_barrier(start + step) - target) * outward > 0
    return step - jnp.where(missed, outward * jnp.finfo(step.dtype).eps * jnp.abs(step), 0.0)


@jax.jit
def onto_ball(x: Params, radius: Scalar, center: Params = None) -> Params:
    """The point nearest to `x` in a Euclidean ball, by default about the origin.

    It lands a few roundings inside, since just outside a kink the slope is not the domain's.
    """
    epsilon = max(jnp.finfo(jnp.result_type(leaf)).eps for leaf in jax.tree.leaves(x))
    offset = x
    if center is not None:
        offset = optax.tree.sub(x, center)
        rounding = 2 * epsilon * (radius + optax.tree.norm(jax.lax.stop_gradient(center)))
        radius = jnp.maximum(radius - rounding, radius / 2)
    # optax's projection takes the root first, which makes its derivative at the centre NaN.
    outside = optax.tree.norm(offset, squared=True)
    shrunk = scaled(radius * (1 - 4 * epsilon) / jnp.sqrt(jnp.maximum(outside, radius**2)), offset)
    moved = shrunk if center is None else optax.tree.add(center, shrunk)
    # Points inside stay as they are, and a norm that overflows shows as divergence, not as 0.
    moved = jax.tree.map(lambda leaf: jnp.where(jnp.isinf(outside), jnp.nan, leaf), moved)
    return optax.tree.where(outside <= radius**2, x, moved)
