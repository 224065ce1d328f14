"""Functions of the step count t = 0, 1, ..., used as step sizes or as averaging weights."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from jsgd._core import checks
from jsgd._core.trees import is_traced
from jsgd._core.types import Data, Scalar, Schedule

__all__ = ["in_stages", "inverse_sqrt", "inverse_time", "polynomial"]


def _as_float(count: Scalar) -> jax.Array:
    # optax counts in int32, which would make the arithmetic float32 even under x64.
    return jnp.asarray(count, dtype=float)


@dataclasses.dataclass(frozen=True)
class _Described:
    """A schedule that reports can record as the call that made it."""

    description: str
    function: Schedule

    def __call__(self, count: Scalar) -> Scalar:
        return self.function(_as_float(count))

    def __repr__(self) -> str:
        return self.description


def as_schedule(name: str, value: Schedule | Scalar) -> Schedule:
    """`value` if it is a schedule, and otherwise the constant schedule of that positive number."""
    if callable(value):
        return value
    constant = checks.positive(name, value)
    return lambda count: constant


def inverse_time(theta: Scalar, offset: Scalar = 1) -> Schedule:
    """θ/(t + offset).

    Args:
        theta: θ, above 0.
        offset: t₀, above 0.

    >>> [float(inverse_time(0.5)(t)) for t in (0, 1, 3)]
    [0.5, 0.25, 0.125]
    """
    theta = checks.positive("theta", theta)
    offset = checks.positive("offset", offset)
    return _Described(f"inverse_time({theta}, {offset})", lambda t: theta / (t + offset))


def inverse_sqrt(theta: Scalar) -> Schedule:
    """θ/√(t + 1).

    Args:
        theta: θ, above 0.

    >>> [float(inverse_sqrt(0.5)(t)) for t in (0, 3)]
    [0.5, 0.25]
    """
    theta = checks.positive("theta", theta)
    return _Described(f"inverse_sqrt({theta})", lambda t: theta / jnp.sqrt(t + 1))


def polynomial(power: Scalar) -> Schedule:
    """(t + 1)^power: averaging weights that favour late iterates.

    Args:
        power: the exponent, 0 or above.

    >>> [float(polynomial(2)(t)) for t in (0, 1, 2)]
    [1.0, 4.0, 9.0]
    """
    power = checks.non_negative("power", power)
    return _Described(f"polynomial({power})", lambda t: (t + 1) ** power)


def in_stages(values: Data, lengths: Data) -> Schedule:
    """`values[r]` for `lengths[r]` steps, one stage after another. The last stage never ends.

    Args:
        values: one for each stage.
        lengths: the steps in each stage.

    >>> [float(in_stages([4, 2, 1], [1, 2, 1])(t)) for t in range(5)]
    [4.0, 2.0, 2.0, 1.0, 1.0]
    """
    table = checks.finite_array("values", values, (1,))
    table = table if is_traced(table) else table.tolist()
    ends = np.cumsum([checks.integer("each of lengths", length, 0) for length in lengths]).tolist()
    if len(ends) != len(table):
        raise checks.refuse("lengths", f"{len(table)} numbers, one for each value", lengths)
    return _Described(
        f"in_stages({table}, {list(lengths)})",
        lambda t: jnp.asarray(table)[jnp.sum(t >= jnp.asarray(ends[:-1], float))],
    )
