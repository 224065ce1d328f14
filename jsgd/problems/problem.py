"""A problem: an objective, a start, a way to sample, a domain, and their constants."""

import dataclasses
import functools
from collections.abc import Hashable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jsgd._core import checks
from jsgd._engine.compile.jaxprs import digest
from jsgd.problems.analysis import Analysis, Ball, distance
from jsgd.problems.constants import Constants
from jsgd.problems.objective import Objective, to_device
from jsgd.problems.sampling.orders import Epochs, Importance, Order
from jsgd.problems.sampling.samplers import FreshSubset, FullBatch, Rows, Sampler

MAX_BATCH = 2**24


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """Build one with the functions in `jsgd.problems`. Its methods return new problems."""

    name: str
    objective: Objective
    analysis: Analysis
    x0: Any
    sampler: Sampler = dataclasses.field(default_factory=Sampler)
    ball: Ball | None = None

    @functools.cached_property
    def constants(self) -> Constants:
        return Constants(self)

    @property
    def batch_size(self) -> int:
        return self.sampler.batch

    @property
    def noiseless(self) -> bool:
        """Whether the gradients are exact, by construction."""
        return self.sampler.variance_factor(self.objective) == 0

    def minibatch(self, size: int, replace: bool = True) -> "Problem":
        """Each step averages `size` gradients; with `replace=False`, those of distinct rows.

        Reshuffling and importance sampling are kept.
        """
        size = checks.integer("the batch size", size, 1, MAX_BATCH)
        in_epochs, weighted = isinstance(self.sampler, Epochs), isinstance(self.sampler, Importance)
        if (in_epochs or not replace) and size > (rows := self._rows("replace=False")):
            allowed = f"at most the {rows} rows of data when they are drawn without replacement"
            raise checks.refuse("the batch size", allowed, size)
        if weighted and not replace:
            raise checks.refuse("replace", "True under importance sampling", replace)
        if in_epochs or weighted:
            return dataclasses.replace(self, sampler=dataclasses.replace(self.sampler, batch=size))
        kind = Sampler if replace else FullBatch if size == self.objective.rows else FreshSubset
        return self._sampled_by(kind(size))

    def with_batch_size(self, size: int) -> "Problem":
        """Another batch size, sampled in the same way."""
        subset = (
            isinstance(self.sampler, FreshSubset | FullBatch) and self.objective.rows is not None
        )
        return self.minibatch(size, replace=not subset)

    def full_batch(self) -> "Problem":
        """Exact gradients, so that SGD becomes gradient descent. A step costs every row."""
        if self.objective.estimated:
            raise ValueError("full_batch needs F itself: pass value= to problems.stochastic")
        return self._sampled_by(FullBatch(self.objective.rows or 1))

    def reshuffled(self, once: bool = False) -> "Problem":
        """Passes through the rows in a new random order each epoch, or with `once`, in one that
        each seed keeps. Such samples are not unbiased given the past."""
        return self._in_epochs("shuffled once" if once else "reshuffled")

    def in_order(self) -> "Problem":
        """Passes through the rows as they are given, again and again."""
        return self._in_epochs("in order")

    def importance_sampled(self, importance: Any = None) -> "Problem":
        """Draws each row with a probability proportional to `importance`, and reweights its
        gradient to stay unbiased. The default is the row's smoothness, or else its norm."""
        rows = self._rows("importance_sampled")
        given = self.analysis.importance() if importance is None else importance
        if given is None:
            raise ValueError("importance must be given for this problem: one number for each row")
        shares = like("importance", given, np.zeros(rows))
        if shares.max() <= 0 or (importance is not None and shares.min() <= 0):
            raise checks.refuse("importance", "above 0 for every row", shares.min())
        return self._sampled_by(Importance.proportional_to(shares, self.batch_size))

    def _in_epochs(self, order: Order) -> "Problem":
        self._rows("passing through the data")
        return self._sampled_by(Epochs(1, order)).minibatch(self.batch_size)

    def _sampled_by(self, sampler: Sampler) -> "Problem":
        analysis = self.analysis
        if isinstance(sampler, Importance) or isinstance(self.sampler, Importance):
            analysis = analysis.reweighted(getattr(sampler, "weights", 1.0))
        return dataclasses.replace(self, sampler=sampler, analysis=analysis)

    def on_ball(self, radius: float, center: Any = None) -> "Problem":
        """The problem over ‖x − center‖ ≤ radius. The drivers project after every update."""
        center = None if center is None else self.point("center", center)
        return dataclasses.replace(self, ball=Ball(checks.positive("radius", radius), center))

    def starting_at(self, x: Any) -> "Problem":
        return dataclasses.replace(self, x0=self.point("x0", x))

    def value(self, x: Any) -> jax.Array:
        """F(x), as a pure function in the caller's precision."""
        objective, point = self._on_device(x)
        return objective.value(point)

    def gradient(self, x: Any) -> Any:
        """∇F(x), or a subgradient, as a pure function in the caller's precision."""
        objective, point = self._on_device(x)
        return objective.full_grad(point)

    def variance_at(self, x: Any) -> float | None:
        """E‖g(x) − ∇F(x)‖² for a batch, exactly, or None if it is unknown."""
        if self.noiseless:
            return 0.0
        single = self.variance_of_one_draw(x)
        return None if single is None else self.constants.beta * single

    def variance_of_one_draw(self, x: Any) -> float | None:
        point = self.point("x", x)
        single = self.analysis.variance_at(point)
        if single is not None or not self.objective.rows:
            return single
        with jax.enable_x64(True):
            weights = to_device(getattr(self.sampler, "weights", np.ones(self.objective.rows)))
            version = self.objective.version(point)
            return float(_variance_over_rows(version, *self._on_device(x), weights))

    def _on_device(self, x: Any) -> tuple[Objective, Any]:
        if self.objective.estimated:
            raise ValueError("F is unknown for this problem: pass value= to problems.stochastic")
        return to_device((self.objective, self.point("x", x)))

    def point(self, name: str, x: Any) -> Any:
        """`x` as checked float64 arrays, in the shape of `x0`."""
        return like(name, self.objective.parameters(x), self.x0)

    def check_start(self) -> None:
        traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(self.x0))
        if self.ball is not None and not traced and not self.ball.contains(self.x0):
            raise ValueError(
                f"x0 must lie in the domain, within radius {self.ball.radius:g} of its centre; "
                f"got a distance of {distance(self.x0, self.ball.center):g}. "
                "Use starting_at, or a larger radius."
            )

    @functools.cached_property
    def fingerprint(self) -> str:
        """A digest of the data, start and domain, by which a repeated run can be recognised."""
        return digest((self.objective, self.x0, self.sampler, self.ball), str(self))[:16]

    def _rows(self, option: str) -> int:
        if self.objective.rows is None:
            raise ValueError(f"{option} needs a problem with rows of data; got {self.name}")
        return self.objective.rows

    def __str__(self) -> str:
        sampling = "" if str(self.sampler) == str(Sampler()) else f", {self.sampler}"
        domain = "" if self.ball is None else f", radius {self.ball.radius:.4g}"
        return self.name + sampling + domain

    def __repr__(self) -> str:
        return f"Problem({self})"


@functools.partial(jax.jit, static_argnums=0)
def _variance_over_rows(
    version: Hashable, objective: Objective, x: Any, weights: jax.Array
) -> jax.Array:
    """`version` keeps `jit` from serving the program of a function that has since changed."""
    mean = objective.full_grad(x)

    def squared_error(row: jax.Array) -> jax.Array:
        error = optax.tree.sub(objective.grad(x, Rows(row[None], weights[row][None])), mean)
        return optax.tree.norm(error, squared=True) / weights[row]

    return jax.lax.map(squared_error, jnp.arange(objective.rows), batch_size=1024).mean()


def like(name: str, x: Any, template: Any) -> Any:
    """`x` with the structure and shapes of `template`. Traced leaves pass unchecked."""

    def leaf(expected: Any, given: Any) -> Any:
        array = given if isinstance(given, jax.core.Tracer) else checks.finite_array(name, given)
        if array.shape != expected.shape and not array.size == expected.size == 1:
            raise ValueError(f"{name} must have shape {expected.shape}; got {array.shape}")
        return array.reshape(expected.shape)

    return jax.tree.map(leaf, template, x)
