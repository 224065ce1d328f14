"""Convex terms ψ that are added to F, and that a method meets through their proximal map."""

import abc
import math

import jax
import jax.numpy as jnp
import optax

from jsgd._core import checks
from jsgd._core.trees import Node, is_traced, static
from jsgd._core.types import Function, Params, Scalar
from jsgd.problems.domains import Ball, Box, Domain, Everywhere, Simplex


class Penalty(Node, abc.ABC):
    @abc.abstractmethod
    def value(self, x: Params) -> jax.Array: ...

    @abc.abstractmethod
    def prox(self, x: Params, step_size: Scalar, domain: Domain) -> Params:
        """The point y of the domain that minimises ‖y − x‖²/2 + step_size·ψ(y)."""

    @abc.abstractmethod
    def check_beside(self, domain: Domain) -> None:
        """Refuses a domain on which `prox` would be wrong."""

    def radius_within(self, level: float) -> float:
        """Bounds ‖x‖ wherever ψ(x) ≤ level."""
        return math.inf


class L1(Penalty):
    strength: Scalar

    def _check_leaves(self) -> None:
        checks.non_negative("strength", self.strength)

    def value(self, x: Params) -> jax.Array:
        return self.strength * optax.tree.sum(jax.tree.map(jnp.abs, x))  # type: ignore[return-value]

    def prox(self, x: Params, step_size: Scalar, domain: Domain) -> Params:
        if isinstance(domain, Simplex):  # where ψ is constant
            return domain.project(x)
        cut = step_size * self.strength

        def shrunk(leaf: jax.Array) -> jax.Array:
            # A clip would have the wrong derivative where its two limits meet, at a cut of 0.
            return jnp.where(jnp.abs(leaf) < cut, 0.0, leaf - cut * jnp.sign(leaf))

        return domain.project(jax.tree.map(shrunk, x))

    def check_beside(self, domain: Domain) -> None:
        is_centred = isinstance(domain, Ball) and domain.center is None
        if not (is_centred or isinstance(domain, Everywhere | Box | Simplex)):
            raise ValueError(
                "with_l1 needs a box, the simplex, a ball about the origin or no domain; got one "
                f"{domain}. Give with_penalty the proximal map of the two together."
            )

    def radius_within(self, level: float) -> float:
        return level / float(self.strength) if self.strength else math.inf

    def __str__(self) -> str:
        return "l1" if is_traced(self) else f"l1 = {self.strength:g}"


class OwnPenalty(Penalty):
    function: Function = static()
    proximal_map: Function = static()

    def value(self, x: Params) -> jax.Array:
        value = jnp.asarray(self.function(x), float)
        if value.size != 1:
            raise ValueError(f"the penalty's value must be one number; got shape {value.shape}")
        return value.reshape(())

    def prox(self, x: Params, step_size: Scalar, domain: Domain) -> Params:
        return checks.shaped_like("the result of prox", self.proximal_map(x, step_size), x)

    def check_beside(self, domain: Domain) -> None:
        if not isinstance(domain, Everywhere):
            raise ValueError(
                f"with_penalty needs a problem with no domain; got one {domain}. Make the "
                "constraint part of your proximal map."
            )

    def __str__(self) -> str:
        return "your own non-smooth term"


def prox_of(penalty: Penalty | None, domain: Domain, x: Params, step_size: Scalar) -> Params:
    return domain.project(x) if penalty is None else penalty.prox(x, step_size, domain)


def value_of(penalty: Penalty | None, x: Params) -> Scalar:
    return 0.0 if penalty is None else penalty.value(x)
