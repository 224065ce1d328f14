"""The sets that iterates are kept in."""

import abc
import math
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jsgd._core import checks
from jsgd._core.precision import ROUNDING
from jsgd._core.trees import Node, distance, is_traced, static, to_device
from jsgd._core.types import Array, Data, Function, Params
from jsgd.transforms.projection import onto_ball

_ON_THE_EDGE = 1e-9
_SMALLEST_RADIUS = 1e-100  # for a set of one point


class Domain(Node, abc.ABC):
    """The base for a closed convex set. Annotate the fields, as in a dataclass.

    Define `project`, and use it with `problem.on`. It counts as unbounded until you say otherwise.
    """

    is_restrictive: ClassVar[bool] = True

    @abc.abstractmethod
    def project(self, x: Params) -> Params:
        """The nearest point of the set, as a pure JAX function."""

    @property
    def enclosing_ball(self) -> Ball:
        """A ball that holds the set. The bounds on the noise are taken over it."""
        return Ball(math.inf)

    @property
    def diameter(self) -> float:
        """No two points of the set are further apart."""
        return 2 * self.enclosing_ball.radius

    def contains(self, x: Params) -> bool:
        """Whether x is in the set, up to rounding."""
        return distance(self.nearest(x), x) <= ROUNDING * distance(x)

    def keeps(self, x: Params) -> bool:
        # As `contains`, for each coordinate by itself: F may be steep in one that is small.
        pairs = zip(*map(jax.tree.leaves, (self.nearest(x), x)), strict=True)
        return all(np.allclose(moved, leaf, rtol=ROUNDING, atol=0) for moved, leaf in pairs)

    def nearest(self, x: Params) -> Params:
        # `project`, on the host.
        with jax.enable_x64(True), jax.ensure_compile_time_eval():
            return jax.tree.map(np.array, to_device(self).project(to_device(x)))

    def excludes(self, x: Params) -> jax.Array:
        # Whether a traced x is well outside.
        moved = optax.tree.norm(optax.tree.sub(self.project(x), x))
        return moved > _ON_THE_EDGE * optax.tree.norm(x)

    def __str__(self) -> str:
        return f"on {type(self).__name__}"


class Projected(Domain):
    """A set that is known only by its projection."""

    projection: Function = static()

    def project(self, x: Params) -> Params:
        return checks.shaped_like("the result of the projection", self.projection(x), x)

    def __str__(self) -> str:
        return "on your own set"


class Everywhere(Domain):
    is_restrictive = False

    def project(self, x: Params) -> Params:
        return x

    def contains(self, x: Params) -> bool:
        return True

    keeps = contains

    def __str__(self) -> str:
        return ""


class Ball(Domain):
    """The points within `radius` of `center`, which is the origin by default."""

    radius: float
    center: Params = None

    def _check_leaves(self) -> None:
        if not self.radius > 0:
            raise checks.refuse("radius", "above 0", self.radius)

    def project(self, x: Params) -> Params:
        return onto_ball(x, self.radius, self.center)

    @property
    def enclosing_ball(self) -> Ball:
        return self

    def contains(self, x: Params) -> bool:
        return distance(x, self.center) <= self.radius * (1 + ROUNDING)

    keeps = contains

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
        return "on a ball" if is_traced(self) else f"radius {self.radius:.4g}"


class Box(Domain):
    """Each limit has the shape of the parameters, and may be infinite."""

    lower: Params
    upper: Params

    @classmethod
    def like(cls, x: Params, lower: Params, upper: Params) -> Box:
        box = cls(_limits("lower", lower, x), _limits("upper", upper, x))
        if not is_traced(box):
            box._check_leaves()
        return box

    def _check_leaves(self) -> None:
        limits = (self.lower, self.upper)
        for low, high in zip(*map(jax.tree.leaves, limits), strict=True):
            if not np.all((low <= high) & (low < np.inf) & (high > -np.inf)):
                raise checks.refuse("lower", "at most upper in every coordinate", limits)

    def project(self, x: Params) -> Params:
        return optax.projections.projection_box(x, self.lower, self.upper)

    def nearest(self, x: Params) -> Params:
        return jax.tree.map(np.clip, x, self.lower, self.upper)

    @property
    def enclosing_ball(self) -> Ball:
        radius = distance(self.upper, self.lower) / 2
        if radius == math.inf:
            return Ball(radius)
        middle = jax.tree.map(lambda low, high: (low + high) / 2, self.lower, self.upper)
        return Ball(max(radius, _SMALLEST_RADIUS), middle)

    def __str__(self) -> str:
        return "on a box"


def _limits(name: str, given: Params, x: Params) -> Params:
    def leaf(template: Array, limit: Data) -> Array:
        xp = jnp if is_traced(limit) else np
        if np.shape(limit) not in ((), np.shape(template)):
            raise checks.refuse(name, f"one number, or of shape {np.shape(template)}", limit)
        return xp.asarray(limit, float) + xp.zeros(np.shape(template))

    if jax.tree_util.all_leaves([given]):
        return jax.tree.map(lambda template: leaf(template, given), x)
    return jax.tree.map(leaf, x, given)


class Simplex(Domain):
    """The points with no entry below 0, whose entries sum to 1."""

    center: Params

    @classmethod
    def like(cls, x: Params) -> Simplex:
        size = optax.tree.size(x)
        return cls(jax.tree.map(lambda leaf: np.full(np.shape(leaf), 1 / size), x))

    def project(self, x: Params) -> Params:
        return optax.projections.projection_simplex(x)

    @property
    def enclosing_ball(self) -> Ball:
        radius = math.sqrt(1 - 1 / optax.tree.size(self.center))
        return Ball(max(radius, _SMALLEST_RADIUS), self.center)

    @property
    def diameter(self) -> float:
        return math.sqrt(2)

    def __str__(self) -> str:
        return "on the simplex"


EVERYWHERE = Everywhere()
