"""The recursion for the mean and covariance of a linear method's state.

A step is s ← A·s + b·g with scalar coefficients, so it looks the same in the Hessian's eigenbasis.
Slot k starts at vₖ·x⁰, and is tracked as zₖ = sₖ − vₖ·x*, which keeps tiny errors resolved.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jsgd._core.trees import Node
from jsgd._core.types import Array, Params, Scalar, Tree
from jsgd._linear.noise import Noise
from jsgd._linear.staged import LinearMethod

CHUNK = 4096  # steps in one call
SATURATION = 1e200


class Jitter(NamedTuple):
    """Noise that stands for rounding. Each is a variance, as a share of the term that it joins."""

    sums: float = 0.0  # in adding up covariances, which may cancel
    copies: float = 0.0  # in a term whose coefficient is ±1
    products: float = 0.0  # in any other term
    start: float = 0.0  # in x⁰ − x*


class System(Node):
    method: LinearMethod
    noise: Noise
    beta: Scalar
    curvatures: Tree
    x0: Params
    scatter: Array | None  # the covariance of a start that is drawn
    x_star: Params
    sizes: Array  # of what was rounded on the way to each coordinate of x⁰ − x*
    jitter: Jitter | None = None


class Moments(NamedTuple):
    clocks: list[jax.Array]  # the method's state, whose slots are ignored
    origin: jax.Array  # v
    mean: jax.Array  # [slot, d]
    covariance: jax.Array  # [slot, slot, d], or [slot, slot, d, d] if the noise is dense


def _initial(system: System) -> Moments:
    state, origin = system.method.begin()
    mean = origin[:, None] * (system.x0 - system.x_star)
    shape = (len(origin), *mean.shape, *(system.x0.shape if system.noise.dense else ()))
    covariance = jnp.zeros(shape)
    if system.scatter is not None:
        covariance += jnp.tensordot(jnp.outer(origin, origin), system.scatter, 0)
    if system.jitter is not None:
        variances = system.jitter.start * system.sizes**2
        spread = jnp.diag(variances) if system.noise.dense else variances
        covariance += jnp.tensordot(jnp.outer(origin, origin), spread, 0)
    return Moments(state, origin, mean, covariance)


def _mix(weights: jax.Array, slots: jax.Array) -> jax.Array:
    """Σₖ weights[i, k]·slots[k], unrolled: there are few slots, and the terms then fuse."""
    spread = (len(weights),) + (1,) * (slots.ndim - 1)
    return sum(weights[:, k].reshape(spread) * slots[k][None] for k in range(len(slots)))  # type: ignore[return-value]


def _rounding(
    system: System,
    jitter: Jitter,
    matrix: jax.Array,
    moments: Moments,
    noise: jax.Array,
    drifts: jax.Array,
) -> jax.Array:
    """The variance that one step's rounding adds to each slot, and then to each point."""
    covariance = moments.covariance
    squares = moments.mean**2
    dense = system.noise.dense
    diagonals = jnp.diagonal(covariance, axis1=2, axis2=3) if dense else covariance
    own = jnp.abs(jnp.diagonal(diagonals).T)
    weights = matrix[:, :-1] ** 2
    pull = matrix[:, -1:] ** 2
    shares = jnp.where(weights == 1, jitter.copies, jitter.products)
    stiffness = system.curvatures[None] ** 2
    gradient = stiffness * (own + squares)[:1] + jnp.abs(jnp.diag(noise) if dense else noise)[None]
    located = _mix(weights, moments.origin**2)[:, None] * system.x_star[None] ** 2
    terms = pull * gradient + jnp.where(drifts == 0, 0.0, located)
    # The noise of rows is a difference of terms in the mean, too.
    summed = _mix(weights, own) + pull * stiffness * (own + dense * system.beta * squares)[:1]
    return _mix(shares * weights, own + squares) + jitter.products * terms + jitter.sums * summed


def _with_variances(moments: Moments, variances: jax.Array) -> Moments:
    """Adds independent noise, given as [slot, d]."""
    blocks = jax.vmap(jnp.diag)(variances) if moments.covariance.ndim == 4 else variances
    slots = jnp.arange(len(variances))
    return moments._replace(covariance=moments.covariance.at[slots, slots].add(blocks))


def _saturated(moments: Moments) -> Moments:
    """Scaled down where it would overflow, which leaves a lower bound on what follows."""
    size = jnp.maximum(jnp.abs(moments.covariance).max(), (moments.mean**2).max())
    shrink = SATURATION / jnp.maximum(size, SATURATION)
    return moments._replace(
        mean=jnp.sqrt(shrink) * moments.mean, covariance=shrink * moments.covariance
    )


def _step(system: System, moments: Moments) -> tuple[Moments, jax.Array]:
    """The next moments, and E‖e‖², E gap and E‖∇F‖² at each point of the current state."""
    h = system.curvatures
    dense = system.noise.dense
    (clocks, origin, mean, covariance) = moments
    matrix, clocks = system.method.coefficients(clocks)
    matrix = matrix[:, :-1]  # nothing is projected
    count = len(origin)
    A = matrix[:count, :-1]
    b = matrix[:count, -1:]
    points = matrix[count:, :-1]

    def drift(weights: jax.Array, target: Scalar) -> jax.Array:
        """What a method that treats x = 0 specially, as weight decay does, adds to the error."""
        excess = _mix(weights, origin) - target
        rounding = 8 * jnp.finfo(excess.dtype).eps * _mix(jnp.abs(weights), jnp.abs(origin))
        # Its derivative stays, since a decay of 0 may be about to grow.
        excess -= lax.stop_gradient(jnp.where(jnp.abs(excess) > rounding, 0.0, excess))
        return excess[:, None] * system.x_star[None]

    variances = jnp.diagonal(covariance, axis1=2, axis2=3) if dense else covariance
    pairs = (points[:, :, None] * points[:, None, :]).reshape(len(points), -1)
    squares = (_mix(points, mean) + drift(points, 1.0)) ** 2 + _mix(
        pairs, variances.reshape(-1, len(h))
    )
    second = covariance[0, 0] + (jnp.outer(mean[0], mean[0]) if dense else mean[0] ** 2)
    noise = system.beta * system.noise(mean[0], second)
    if system.jitter is not None:
        drifts = jnp.concatenate([drift(A, origin), drift(points, 1.0)])
        rounding = _rounding(system, system.jitter, matrix, moments, noise, drifts)
        squares += rounding[count:]
    values = jnp.sum(squares[:, None] * jnp.stack([jnp.ones_like(h), h / 2, h**2])[None], axis=2)

    def moved(z: jax.Array, curvature: jax.Array) -> jax.Array:
        """A·z + b·H·z₀, along the first axis."""
        return _mix(A, z) + _mix(b, jnp.broadcast_to(curvature, z.shape[1:])[None] * z[:1])

    half = moved(covariance, h[:, None] if dense else h).swapaxes(0, 1)
    covariance = moved(half, h).swapaxes(0, 1) + _mix(b, _mix(b, noise[None])[None])
    following = Moments(clocks, origin, moved(mean, h) + drift(A, origin), covariance)
    if system.jitter is not None:
        following = _saturated(_with_variances(following, rounding[:count]))
    return following, values


@functools.partial(jax.jit, donate_argnums=1)
def advance(system: System, moments: Moments | None, count: Scalar) -> tuple[Moments, jax.Array]:
    """Takes `count` ≤ CHUNK steps, from t = 0 if `moments` is None. The values, as
    [step, point, quantity], are those before each step."""

    def step(row: jax.Array, carry: tuple[Moments, jax.Array]) -> tuple[Moments, jax.Array]:
        moments, values = _step(system, carry[0])
        table = lax.dynamic_update_index_in_dim(
            carry[1], values, row, 0, allow_negative_indices=False
        )
        return moments, table

    moments = _initial(system) if moments is None else moments
    points = len(system.method.transition.outputs) - len(moments.clocks)
    return lax.fori_loop(0, count, step, (moments, jnp.zeros((CHUNK, points, 3))))


def all_values(system: System, count: int) -> jax.Array:
    """As `advance` gives them, by a loop that can be differentiated."""
    return lax.scan(lambda moments, _: _step(system, moments), _initial(system), length=count)[1]
