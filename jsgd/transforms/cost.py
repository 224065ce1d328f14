"""What a method spends on gradients, so that comparisons are fair."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from jsgd._core.types import MethodState, Scalar

# Names the scope of a `lax.cond` whose true branch is costly and seldom taken.
RARELY = "rarely"


class Cost(NamedTuple):
    """What a method spends beyond the gradient that it is given, declared in its state.

    Without one, its calls are counted in a short run.

    Attributes:
        batches: further gradients of the step's batch, in each step.
        first_passes: full gradients before the first update.
        pass_every: the steps between later full gradients, or 0 for none.
        pass_chance: the probability of a full gradient after each step.
        round_every: the steps for each round of communication, if that is not every step.
    """

    batches: Scalar = 0.0
    first_passes: Scalar = 0.0
    pass_every: Scalar = 0.0
    pass_chance: Scalar = 0.0
    round_every: Scalar | None = None

    @classmethod
    def of(cls, **counts: Any) -> Cost:
        """With every field an array, as a state's leaves should be."""
        return jax.tree.map(lambda count: jnp.asarray(count, float), cls(**counts))


def evaluations(state: MethodState, batch: int, rows: int, steps: ArrayLike) -> Any:
    """The expected number of single-example gradients in `steps` updates."""
    t = np.asarray(steps, dtype=np.float64)
    total = batch * t
    later = np.maximum(t - 1, 0)
    for cost in _costs_in(state):
        batches, first, every, chance = map(float, cost[:4])  # type: ignore[arg-type]
        passes = first * (t > 0) + chance * later + (later // every if every else 0)
        total = total + batches * batch * t + passes * rows
    return total


def steps_per_round(state: MethodState) -> int:
    return min((int(cost.round_every) for cost in _costs_in(state) if cost.round_every), default=1)


def _costs_in(state: MethodState) -> list[Cost]:
    nodes = jax.tree.leaves(state, is_leaf=lambda node: isinstance(node, Cost))
    costs = [node for node in nodes if isinstance(node, Cost)]
    return jax.tree.map(
        lambda count: np.asarray(count).max(), costs
    )  # there may be a copy for each worker
