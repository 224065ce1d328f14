"""The sets that iterates are kept in."""

import abc
import math

import jax
import optax

from jsgd._core.precision import ROUNDING
from jsgd._core.trees import Node, distance, to_device
from jsgd._core.types import Params
from jsgd.transforms.projection import onto_ball

_ON_THE_EDGE = 1e-9


class Domain(Node, abc.ABC):
    """The base for a closed convex set. Annotate the fields, as in a dataclass.

    Define `project`, and use it with `problem.on`. It counts as unbounded until you say otherwise.
    """

    @abc.abstractmethod
    def project(self, x: Params) -> Params:
        """The nearest point of the set, as a pure JAX function."""

    @property
    def enclosing_ball(self) -> "Ball":
        """A ball that holds the set. The bounds on the noise are taken over it."""
        return Ball(math.inf)

    @property
    def diameter(self) -> float:
        """No two points of the set are further apart."""
        return 2 * self.enclosing_ball.radius

    def contains(self, x: Params) -> bool:
        """Whether x is in the set, up to rounding."""
        with jax.enable_x64(True), jax.ensure_compile_time_eval():
            return distance(to_device(self).project(to_device(x)), x) <= ROUNDING * distance(x)

    def excludes(self, x: Params) -> jax.Array:
        # Whether a traced x is well outside.
        moved = optax.tree.norm(optax.tree.sub(self.project(x), x))
        return moved > _ON_THE_EDGE * optax.tree.norm(x)

    def __str__(self) -> str:
        return f"on {type(self).__name__}"


class Everywhere(Domain):
    def project(self, x: Params) -> Params:
        return x

    def contains(self, x: Params) -> bool:
        return True

    def __str__(self) -> str:
        return ""


class Ball(Domain):
    """The points within `radius` of `center`, which is the origin by default."""

    radius: float
    center: Params = None

    def project(self, x: Params) -> Params:
        return onto_ball(x, self.radius, self.center)

    @property
    def enclosing_ball(self) -> "Ball":
        return self

    def contains(self, x: Params) -> bool:
        return distance(x, self.center) <= self.radius * (1 + ROUNDING)

    def excludes(self, x: Params) -> jax.Array:
        offset = x if self.center is None else optax.tree.sub(x, self.center)
        return optax.tree.norm(offset) > self.radius + _ON_THE_EDGE * self.farthest

    @property
    def bounded(self) -> bool:
        return self.radius < math.inf

    @property
    def farthest(self) -> float:
        # From the origin.
        return self.radius + distance(self.center)

    def __str__(self) -> str:
        return f"radius {self.radius:.4g}"


EVERYWHERE = Everywhere()
