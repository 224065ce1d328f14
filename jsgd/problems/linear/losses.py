"""Scalar losses ℓ(u) of a linear model's margin or residual u.

`value` and `slope` take NumPy or JAX arrays. The rest serves the reference solver, in NumPy.
"""

import abc
import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import scipy.special

from jsgd._core import checks
from jsgd._core.trees import Node
from jsgd._core.types import Floats, Tree


class Loss(Node, abc.ABC):
    convex: ClassVar[bool] = True
    margin: ClassVar[float] = 0.0  # the unit of u, where the loss has one of its own
    max_curvature: ClassVar[float | None] = None  # bounds |ℓ″|; None if ℓ has a kink

    slope_range: ClassVar[tuple[float, float]] = (-math.inf, math.inf)

    @abc.abstractmethod
    def value(self, u: Tree) -> Tree: ...

    @abc.abstractmethod
    def slope(self, u: Tree) -> Tree: ...

    def total(self, parts: list[jax.Array]) -> Any:
        """The elementwise sum of the losses of these arrays."""
        return sum(map(self.value, parts))

    def smoothed(self, u: Floats, width: float) -> tuple[Floats, Floats]:
        """The slope and curvature of a smooth loss that tends to this one with `width`."""
        raise NotImplementedError

    def conjugate(self, slope: Floats) -> Floats:
        """ℓ*, on `slope_range`."""
        raise NotImplementedError


def _rounded_sign(u: Floats, width: float) -> tuple[Floats, Floats]:
    """The first two derivatives of √(u² + width²)."""
    length = np.hypot(u, width)
    return u / length, (width / length) ** 2 / length


class Squared(Loss):
    max_curvature: ClassVar[float] = 1.0

    def value(self, u: Tree) -> Tree:
        return u**2 / 2

    def slope(self, u: Tree) -> Tree:
        return u


class Logistic(Loss):
    margin: ClassVar[float] = 1.0
    max_curvature: ClassVar[float] = 0.25

    slope_range = (-1.0, 0.0)

    def value(self, u: Tree) -> Tree:
        return u.__array_namespace__().logaddexp(0.0, -u)

    def slope(self, u: Tree) -> Tree:
        return -(scipy.special.expit if isinstance(u, np.ndarray) else jax.nn.sigmoid)(-u)

    def total(self, parts: list[jax.Array]) -> Any:
        # One logarithm serves the product of all the factors, each between 1 and 2.
        product = math.prod(1 + jnp.exp(-jnp.abs(part)) for part in parts)
        return jnp.log(product) + sum(jnp.abs(part) - part for part in parts) / 2

    def smoothed(self, u: Floats, width: float) -> tuple[Floats, Floats]:
        return self.slope(u), self.slope(u) * self.slope(-u)

    def conjugate(self, slope: Floats) -> Floats:
        return -scipy.special.entr(-slope) - scipy.special.entr(1 + slope)


class Sigmoid(Loss):
    convex: ClassVar[bool] = False
    max_curvature: ClassVar[float] = 1 / (6 * math.sqrt(3))

    slope_range = (-0.25, 0.0)

    def value(self, u: Tree) -> Tree:
        return jax.nn.sigmoid(-u)

    def slope(self, u: Tree) -> Tree:
        tail = jnp.exp(-jnp.abs(u))
        return -tail / (1 + tail) ** 2


class Hinge(Loss):
    margin: ClassVar[float] = 1.0

    slope_range = (-1.0, 0.0)

    def value(self, u: Tree) -> Tree:
        return u.__array_namespace__().maximum(1 - u, 0.0)

    def slope(self, u: Tree) -> Tree:
        return -(u <= 1).astype(u.dtype)

    def smoothed(self, u: Floats, width: float) -> tuple[Floats, Floats]:
        sign, curvature = _rounded_sign(u - 1, width)
        return (sign - 1) / 2, curvature / 2

    def conjugate(self, slope: Floats) -> Floats:
        return slope


class Absolute(Loss):
    slope_range = (-1.0, 1.0)

    def value(self, u: Tree) -> Tree:
        return abs(u)

    def slope(self, u: Tree) -> Tree:
        return u.__array_namespace__().sign(u)

    def smoothed(self, u: Floats, width: float) -> tuple[Floats, Floats]:
        return _rounded_sign(u, width)

    def conjugate(self, slope: Floats) -> Floats:
        return np.zeros_like(slope)


class Huber(Loss):
    delta: float

    def _check_leaves(self) -> None:
        checks.positive("delta", self.delta)

    max_curvature: ClassVar[float] = 1.0

    @property
    def slope_range(self) -> tuple[float, float]:  # type: ignore[override]
        return -self.delta, self.delta

    def value(self, u: Tree) -> Tree:
        return self.slope(u) * (u - self.slope(u) / 2)

    def slope(self, u: Tree) -> Tree:
        return u.__array_namespace__().clip(u, -self.delta, self.delta)

    def smoothed(self, u: Floats, width: float) -> tuple[Floats, Floats]:
        # clip(u) = (|u + δ| − |u − δ|)/2, with each absolute value rounded.
        above, below = np.hypot(u + self.delta, width), np.hypot(u - self.delta, width)
        curvature = ((u + self.delta) / above - (u - self.delta) / below) / 2
        return 2 * u * self.delta / (above + below), curvature

    def conjugate(self, slope: Floats) -> Floats:
        return slope**2 / 2
