"""The plain stochastic gradient step."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from jsgd._core.types import MethodState, Params, Scalar, Schedule, Tree
from jsgd.schedules import as_schedule


class SGDState(NamedTuple):
    t: jax.Array


def zero_count() -> jax.Array:
    """A step counter as wide as the precision, so that a schedule's `1 / (t + 1)` is too."""
    return jnp.zeros((), dtype=int)


def scaled(factor: Scalar, tree: Tree) -> Tree:
    """`factor * tree`, keeping the precision of each leaf."""
    return jax.tree.map(lambda leaf: jnp.asarray(factor, jnp.result_type(leaf)) * leaf, tree)


def sgd(step_size: Schedule | Scalar) -> optax.GradientTransformation:
    """Stochastic gradient descent: xᵗ⁺¹ = xᵗ − ηₜ gₜ.

    Args:
        step_size: a positive number, or a schedule that is first called with t = 0.

    >>> method, x = sgd(lambda t: 0.5 / (t + 1)), jnp.array(1.0)
    >>> state = method.init(x)
    >>> for _ in range(3):
    ...     updates, state = method.update(x, state)  # the gradient of x²/2 is x
    ...     x = optax.apply_updates(x, updates)
    >>> float(x)
    0.3125
    """
    schedule = as_schedule("step_size", step_size)

    def init(params: Params) -> SGDState:
        return SGDState(zero_count())

    def update(grads: Params, state: SGDState, params: Params = None) -> tuple[Params, SGDState]:
        return scaled(-schedule(state.t), grads), SGDState(state.t + 1)

    return optax.GradientTransformation(init, update)


def find_state(state: MethodState, kind: type, name: str) -> MethodState:
    """The one state of this kind, wherever it sits in a chain's."""
    nodes = jax.tree.leaves(state, is_leaf=lambda node: isinstance(node, kind))
    found = [node for node in nodes if isinstance(node, kind)]
    if len(found) != 1:
        raise ValueError(
            f"state must hold exactly one {name} state; got {len(found)}. "
            "With several, pass the part of the state that holds the one you want."
        )
    return found[0]


def require_params(name: str, params: Params) -> None:
    if params is None:
        raise ValueError(f"{name} needs the parameters: call update(updates, state, params)")
