"""Steps that end in a proximal map. The drivers pass the problem's as the keyword `prox`."""

import optax

from jsgd._core.types import Params, Prox, Scalar, Schedule
from jsgd.schedules import as_schedule
from jsgd.transforms.descent import SGDState, require_params, scaled, zero_count


def proximal_update(
    direction: Params, params: Params, step_size: Scalar, prox: Prox | None
) -> Params:
    """The update that leads to prox(params − step_size·direction)."""
    updates = scaled(-step_size, direction)
    moved = optax.apply_updates(params, updates)
    target = moved if prox is None else prox(moved, step_size)
    return updates if target is moved else optax.tree.sub(target, params)


def proximal_sgd(step_size: Schedule | Scalar) -> optax.GradientTransformationExtraArgs:
    """Proximal SGD: xᵗ⁺¹ = prox(xᵗ − ηₜgₜ, ηₜ), for the problem's non-smooth term and domain.

    In a loop of your own, pass `prox=` to `update`.

    Args:
        step_size: a positive number, or a schedule.

    >>> import jsgd
    >>> lasso = jsgd.problems.quadratic([1.0, 1.0], x_star=[3.0, 0.5]).with_l1(1.0)
    >>> jsgd.replay(lasso, proximal_sgd(1.0), 0, steps=1)["x"][-1].tolist()
    [2.0, 0.0]
    """
    eta = as_schedule("step_size", step_size)

    def update(
        grads: Params,
        state: SGDState,
        params: Params = None,
        *,
        prox: Prox | None = None,
        **ignored: object,
    ) -> tuple[Params, SGDState]:
        require_params("proximal_sgd", params)
        return proximal_update(grads, params, eta(state.t), prox), SGDState(state.t + 1)

    return optax.GradientTransformationExtraArgs(lambda params: SGDState(zero_count()), update)
