"""The part of a problem that runs on the device."""

import abc
from collections.abc import Hashable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jsgd._core.closures import is_users
from jsgd._core.trees import Node, is_traced
from jsgd._core.types import Array, Draw, Floats, Params, Scalar, Tree
from jsgd._engine.compile.jaxprs import identity_of
from jsgd.problems.quadratics.spectrum import apply
from jsgd.problems.sampling.randomness import Batch, Flat, NoiseLaw, every_sequence, row_indices


class Optimum(NamedTuple):
    """A minimiser `x` over the domain, with its certificate: `lower` ≤ F* ≤ `upper`."""

    x: Params
    lower: Any
    upper: Any
    x_error: float = 0.0  # bounds the distance from `x` to the true minimiser
    gradient: Params = None  # ∇F(x), where a constraint keeps it from vanishing


class CompositeOptimum(Optimum):
    """One that was found by iteration, so that a gap is no more than the difference of values."""


class Minorant(NamedTuple):
    """F(y) ≥ value + ⟨gradient, y − x⟩ + mu·‖y − x‖²/2 at every y."""

    x: Params
    value: Scalar
    gradient: Params
    mu: float


class Objective(Node, abc.ABC):
    """The base for F(x) = E f(x; ξ), as pure JAX functions. Annotate the fields, as in a dataclass.

    Define `draw`, `loss` and `value`; the gradients default to their derivatives. Put it in a
    `Problem`, with an `Analysis` for its constants.
    """

    # Whether a step gathers no rows, so that it can be vectorised across seeds.
    elementwise: ClassVar[bool] = False

    @abc.abstractmethod
    def draw(self, key: jax.Array, steps: int, batch: int) -> Draw:
        """Independent samples: a pytree of arrays whose leading axes are [step, batch]."""

    @abc.abstractmethod
    def loss(self, x: Params, sample: Draw) -> jax.Array:
        """The mean of f(x; ξ) over one step's batch."""

    @abc.abstractmethod
    def value(self, x: Params) -> jax.Array:
        """F(x)."""

    def grad(self, x: Params, sample: Draw) -> Params:
        """The stochastic gradient for one step's batch."""
        return jax.grad(self.loss)(x, sample)

    def full_grad(self, x: Params) -> Params:
        """∇F(x), or a subgradient."""
        return jax.grad(self.value)(x)

    def gap(self, x: Params, optimum: Optimum) -> jax.Array:
        """F(x) − F*. Override it where that difference would lose digits."""
        return self.value(x) - optimum.lower

    @property
    def rows(self) -> int | None:
        return None

    @property
    def noiseless(self) -> bool:
        # Whether every sample gives the same gradient, by construction.
        return self.rows == 1

    @property
    def has_loss(self) -> bool:
        return True

    @property
    def estimated(self) -> bool:
        # Whether F and ∇F can only be estimated, from fresh samples.
        return False

    def numbers_drawn(self, batch: int) -> int:
        # Roughly, by one step. It sets how many steps are drawn at once.
        return batch

    def numbers_read(self, batch: int) -> int:
        return self.numbers_drawn(batch)

    def version(self, x: Params) -> Hashable:
        # Changes when F does, as when a user's function closes over a variable that is rebound.
        return identity_of(self.value, x) if is_users(self) else None

    def assemble(self, x: Params) -> Tree:
        # The parameters as the user's own functions expect them.
        return x

    def parameters(self, model: Tree) -> Params:
        return model


class RowObjective(Objective):
    """A mean over rows of data. A `Sampler` picks them, and its sample is a `Batch`."""

    @property
    @abc.abstractmethod
    def rows(self) -> int: ...

    def draw(self, key: jax.Array, steps: int, batch: int) -> Draw:
        if self.rows == 1:  # does not depend on the key, so the run is known to be exact
            return Batch(jnp.zeros((steps, batch), jnp.uint32))
        return Batch(row_indices(key, steps, batch, self.rows))

    @abc.abstractmethod
    def row_entries(self, x: Params, indices: jax.Array | None) -> Tree:
        """For these rows, or all, the least that determines their gradients at x."""

    @abc.abstractmethod
    def weighted_sum(self, entries: Tree, indices: jax.Array | None, weights: jax.Array) -> Params:
        """The weighted sum of the gradients that these rows' entries stand for."""


def root_of_variance(variance: Scalar, size: int) -> Array | None:
    """For the same noise in every coordinate."""
    return variance**0.5 * np.ones(size) if is_traced(variance) or variance else None


class AdditiveNoise(Objective):
    """The gradient is ∇F plus noise of one law, scaled by `noise_root`: None without noise."""

    law: NoiseLaw
    noise_root: Tree
    elementwise: ClassVar[bool] = True

    @property
    @abc.abstractmethod
    def size(self) -> int: ...

    @property
    def noiseless(self) -> bool:
        return self.noise_root is None

    @property
    def loudest(self) -> float:
        """Bounds the norm of one draw's noise."""
        root = self.noise_root
        if root is None:
            return 0.0
        norm = np.linalg.norm(root) if root.ndim == 1 else np.linalg.norm(root, 2) * self.size**0.5
        return self.law.largest * float(norm)

    def numbers_drawn(self, batch: int) -> int:
        return self.size * self.law.numbers_drawn(batch)

    def draw(self, key: jax.Array, steps: int, batch: int) -> Flat | None:
        return None if self.noiseless else self.law.batch_means(key, steps, self.size, batch)

    def outcomes(self, batch: int, most: int) -> tuple[Draw, Floats] | None:
        if self.noiseless:
            return None, np.ones(1)
        if (law := self.law.outcomes) is None:
            return None
        found = every_sequence(law[1], self.size * batch, most)
        return found and (law[0][found[0]].reshape(-1, batch, self.size).mean(axis=1), found[1])

    @jax.jit
    def loss(self, x: jax.Array, sample: jax.Array) -> jax.Array:
        return self.value(x) + self.noise(sample) @ x

    @jax.jit
    def grad(self, x: jax.Array, sample: jax.Array) -> jax.Array:
        return self.full_grad(x) + self.noise(sample)

    def noise(self, sample: jax.Array) -> jax.Array:
        return jnp.zeros(self.size) if self.noiseless else apply(self.noise_root.T, sample)


# Names the scope of code that defines F, where a draw from a fixed key is just a constant.
PART_OF_F = "part_of_F"
