"""The stochastic Polyak step."""

from typing import Any

import jax.numpy as jnp
import optax

from jsgd._core import checks
from jsgd._core.types import MethodState, Params, Scalar
from jsgd.transforms.descent import scaled


def stochastic_polyak(
    max_step: Scalar, *, minimum: Scalar = 0.0
) -> optax.GradientTransformationExtraArgs:
    """SGD with η = min{2(f − minimum)/‖g‖², max_step}, where f is the sample's loss, `value`.

    Below `minimum` it takes no step. `optax.polyak_sgd` goes uphill there by default, and stops
    once ‖g‖² is under the machine epsilon, which ends linear convergence early.

    Args:
        max_step: the cap on the step.
        minimum: a lower bound on every sample's loss.

    >>> method, x = stochastic_polyak(10.0), jnp.array(3.0)
    >>> float(method.update(x, method.init(x), value=x**2 / 2)[0])
    -3.0
    """
    max_step = checks.positive("max_step", max_step)
    minimum = checks.number("minimum", minimum, "a finite number", lambda v: True)

    def update(
        grads: Params,
        state: MethodState,
        params: Params = None,
        *,
        value: Scalar,
        **ignored: object,
    ) -> tuple[Any, Any]:
        squared = optax.tree.norm(grads, squared=True)
        ideal = 2 * (value - minimum) / jnp.where(squared > 0, squared, 1.0)
        return scaled(-jnp.clip(ideal, 0.0, max_step), grads), state

    return optax.GradientTransformationExtraArgs(lambda params: optax.EmptyState(), update)
