"""What is measured at a point, where F is known."""

import jax
import optax

from jsgd._core.types import Params
from jsgd.problems.objective import CompositeOptimum, Objective, Optimum
from jsgd.problems.penalties import Penalty


def quantity_at(
    quantity: str, objective: Objective, penalty: Penalty | None, optimum: Optimum | None, x: Params
) -> jax.Array:
    if quantity == "sq_grad_norm":
        return optax.tree.norm(objective.full_grad(x), squared=True)
    if quantity == "value":
        return objective.value(x) if penalty is None else objective.value(x) + penalty.value(x)
    assert optimum is not None
    if quantity == "sq_distance":
        return optax.tree.norm(optax.tree.sub(x, optimum.x), squared=True)
    if isinstance(optimum, CompositeOptimum):
        return quantity_at("value", objective, penalty, None, x) - optimum.lower
    return objective.gap(x, optimum)
