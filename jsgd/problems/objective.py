"""The part of a problem that runs on the device."""

import dataclasses
import math
from collections.abc import Hashable
from typing import Any, ClassVar, NamedTuple, TypeVar, dataclass_transform

import jax
import numpy as np

T = TypeVar("T")


def static(**options: Any) -> Any:
    """A dataclass field that is part of the compiled program, not an argument of it."""
    return dataclasses.field(metadata={"static": True}, **options)


@dataclass_transform(frozen_default=True, field_specifiers=(static,))
def pytree(cls: type[T]) -> type[T]:
    """Makes `cls` a frozen dataclass and a pytree.

    Under `register_dataclass`, two classes with the same fields have equal tree structures, so
    `jit` would now and then run the program of one loss for another.
    """
    fields = dataclasses.fields(dataclasses.dataclass(frozen=True, eq=False)(cls))  # type: ignore[arg-type]
    fixed = [field.name for field in fields if field.metadata.get("static")]
    traced = [field.name for field in fields if field.name not in fixed]

    def flatten(node: T) -> tuple[list[Any], tuple[Any, ...]]:
        return [getattr(node, n) for n in traced], (cls, *(getattr(node, n) for n in fixed))

    def unflatten(statics: tuple[Any, ...], children: Any) -> T:
        return cls(**dict(zip(fixed + traced, (*statics[1:], *children), strict=True)))

    jax.tree_util.register_pytree_node(cls, flatten, unflatten)
    return cls


def to_device(tree: T) -> T:
    """Fresh JAX copies of a tree's arrays, in the precision now in force.

    JAX remembers the rounded form of a NumPy array that a float32 program has closed over, and
    would hand that back under x64. So it never sees the arrays that a problem keeps.
    """

    def fresh(leaf: Any) -> Any:
        if not isinstance(leaf, np.ndarray):
            return leaf
        return jax.device_put(leaf.astype(jax.dtypes.canonicalize_dtype(leaf.dtype)))

    return jax.tree.map(fresh, tree)


class Optimum(NamedTuple):
    """A minimiser over the domain, with its certificate: lower ≤ F* ≤ upper."""

    x: Any
    lower: Any
    upper: Any
    x_error: float = 0.0  # bounds the distance from `x` to the true minimiser
    gradient: Any = None  # ∇F(x), where a constraint keeps it from vanishing


class Objective:
    """F(x) = E f(x; ξ). Subclasses are pytrees, and every method is pure.

    A finite sum has `rows`, and its samples are `sampling.Rows`. Any other objective draws its
    own samples.
    """

    # Whether a step gathers no rows, so that it can be vectorised across seeds.
    elementwise: ClassVar[bool] = False

    @property
    def rows(self) -> int | None:
        return None

    @property
    def noiseless(self) -> bool:
        """Whether every sample gives the same gradient, by construction."""
        return self.rows == 1

    @property
    def has_loss(self) -> bool:
        return True

    @property
    def estimated(self) -> bool:
        """Whether F and ∇F can only be estimated, from fresh samples."""
        return False

    def numbers_drawn(self, batch: int) -> int:
        """How many random numbers one step takes."""
        raise NotImplementedError

    def numbers_read(self, batch: int) -> int:
        """How many numbers of data one step reads."""
        return self.numbers_drawn(batch)

    def draw(self, key: jax.Array, steps: int, batch: int) -> Any:
        """The samples of `steps` steps, in a form that `randomness.sample_at` reads."""
        raise NotImplementedError

    def loss(self, x: Any, sample: Any) -> jax.Array:
        raise NotImplementedError

    def grad(self, x: Any, sample: Any) -> Any:
        raise NotImplementedError

    def value(self, x: Any) -> jax.Array:
        raise NotImplementedError

    def full_grad(self, x: Any) -> Any:
        raise NotImplementedError

    def row_entries(self, x: Any, indices: jax.Array | None) -> Any:
        """For these rows, or all, the least that determines their gradients at x."""
        raise NotImplementedError

    def weighted_sum(self, entries: Any, indices: jax.Array | None, weights: jax.Array) -> Any:
        """The weighted sum of the gradients that these rows' entries stand for."""
        raise NotImplementedError

    def version(self, x: Any) -> Hashable:
        """Changes when F does, as when a user's function closes over a variable that is rebound."""
        return None

    @property
    def tail_index(self) -> float:
        """The noise is known to have no finite moment of this order."""
        return math.inf

    def louder(self, factor: float) -> "Objective":
        """With the noise that has a finite `tail_index` multiplied by `factor`."""
        raise NotImplementedError

    def gap(self, x: Any, optimum: Optimum) -> jax.Array:
        return self.value(x) - optimum.lower

    def assemble(self, x: Any) -> Any:
        """The parameters as the user's own functions expect them."""
        return x

    def parameters(self, model: Any) -> Any:
        """The part of a user's point that is optimised: the inverse of `assemble`."""
        return model
