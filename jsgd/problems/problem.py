"""A problem: an objective, a start, a way to sample, a domain, and their constants."""

import dataclasses
import functools
import reprlib
from collections.abc import Hashable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jsgd._core import checks
from jsgd._core.closures import is_users
from jsgd._core.trees import digest, to_device
from jsgd._core.types import Data, Params
from jsgd.problems.analysis import Analysis
from jsgd.problems.constants import Constants, check_attributes
from jsgd.problems.custom.skeleton import Skeleton
from jsgd.problems.domains import EVERYWHERE, Ball, Domain, Everywhere
from jsgd.problems.objective import Objective
from jsgd.problems.sampling.orders import Epochs, Importance
from jsgd.problems.sampling.randomness import Batch
from jsgd.problems.sampling.samplers import FullBatch, Independent, Order, Sampler

MAX_BATCH = 2**24


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """An objective, a start, a way to sample and a domain. Its methods return new problems.

    The functions in `jsgd.problems` build one. For a kind of your own, pass a name, an
    `Objective`, an `Analysis` and x⁰.
    """

    name: str
    objective: Objective
    analysis: Analysis
    x0: Params
    sampler: Sampler = dataclasses.field(default_factory=Independent)
    domain: Domain = EVERYWHERE

    def __post_init__(self) -> None:
        bases = {"objective": Objective, "analysis": Analysis, "sampler": Sampler, "domain": Domain}
        for name, base in bases.items():
            if not isinstance(getattr(self, name), base):
                allowed = f"an instance of a subclass of {base.__name__}"
                raise checks.refuse(name, allowed, getattr(self, name))
        if is_users(self.analysis):
            check_attributes(self.analysis)
        if is_users(self.objective):
            start = Skeleton.of(self.x0).parameters(self.x0)
            object.__setattr__(self, "x0", checks.conformed("x0", start, start))

    @functools.cached_property
    def constants(self) -> Constants:
        """What is [proved](../constants.md) about it."""
        return Constants(self)

    @property
    def batch_size(self) -> int:
        """The samples in each step."""
        return self.sampler.batch

    @property
    def rows(self) -> int | None:
        """The number of terms, or `None` unless it is a finite sum."""
        return self.objective.rows

    @property
    def order(self) -> Order | None:
        """`None` for independent draws; else "reshuffled", "shuffled once" or "in order". It is
        "other" for a sampler of your own that is not unbiased."""
        return self.sampler.order

    @property
    def unbiased(self) -> bool:
        """Whether E[g | the past] = ∇F."""
        return self.sampler.unbiased

    @property
    def unconstrained(self) -> bool:
        """Whether there is no domain."""
        return isinstance(self.domain, Everywhere)

    @property
    def ball(self) -> Ball | None:
        """`None` if it is unconstrained, and else a ball that holds the domain."""
        return None if self.unconstrained else self.domain.enclosing_ball

    @property
    def noiseless(self) -> bool:
        """Whether the gradients are exact, by construction."""
        return self.constants.beta == 0

    @property
    def users_parts(self) -> list[str]:
        # Their promises are taken on trust.
        parts = (self.objective, self.analysis, self.sampler, self.domain)
        return [type(part).__name__ for part in parts if is_users(part)]

    def minibatch(self, size: int, replace: bool = True) -> "Problem":
        """Each step averages `size` gradients; with `replace=False`, those of distinct rows.

        Reshuffling and importance sampling are kept.

        Args:
            size: the samples in each step.
            replace: whether a batch may hold a row twice.

        >>> import jsgd
        >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
        >>> problem.minibatch(4).constants.variance
        0.5
        """
        return self._resized(size, bool(replace))

    def with_batch_size(self, size: int) -> "Problem":
        """Another batch size, sampled in the same way.

        Args:
            size: the samples in each step.

        >>> import jsgd
        >>> problem = jsgd.problems.least_squares([[1.0], [2.0]], [1.0, -1.0], l2=1.0)
        >>> print(problem.reshuffled().with_batch_size(2))
        least squares 2 × 1, l2 = 1, batch 2, reshuffled
        """
        return self._resized(size, None)

    def _resized(self, size: int, replace: bool | None) -> "Problem":
        size = checks.integer("the batch size", size, 1, MAX_BATCH)
        return dataclasses.replace(self, sampler=self.sampler.resized(size, self.rows, replace))

    def full_batch(self) -> "Problem":
        """Exact gradients, so that SGD becomes gradient descent. A step costs every row.

        >>> import jsgd
        >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
        >>> problem.full_batch().noiseless
        True
        """
        if self.objective.estimated:
            raise ValueError("full_batch needs F itself: pass value= to problems.stochastic")
        exact = FullBatch(batch=self.rows or 1)
        return dataclasses.replace(self, sampler=exact)._reweighted_from(self)

    def reshuffled(self, once: bool = False) -> "Problem":
        """Passes through the rows in a new random order each epoch, or with `once`, in one that
        each seed keeps. Such samples are not unbiased given the past.

        Args:
            once: whether a seed keeps its first order.

        >>> import jsgd
        >>> problem = jsgd.problems.least_squares([[1.0], [2.0]], [1.0, -1.0], l2=1.0)
        >>> problem.reshuffled(once=True).order
        'shuffled once'
        """
        return self._in_epochs("shuffled once" if once else "reshuffled")

    def in_order(self) -> "Problem":
        """Passes through the rows as they are given, again and again.

        >>> import jsgd
        >>> problem = jsgd.problems.least_squares([[1.0], [2.0]], [1.0, -1.0], l2=1.0)
        >>> problem.in_order().unbiased
        False
        """
        return self._in_epochs("in order")

    def importance_sampled(self, importance: Data = None) -> "Problem":
        """Draws each row with a probability proportional to `importance`, and reweights its
        gradient to stay unbiased. The default is the row's smoothness, or else its norm.

        Args:
            importance: one positive number for each row.

        >>> import jsgd
        >>> problem = jsgd.problems.least_squares([[1.0], [2.0]], [1.0, -1.0], l2=1.0)
        >>> problem.constants.L_max, round(problem.importance_sampled().constants.L_max, 3)
        (5.0, 3.8)
        """
        rows = self._rows("importance_sampled")
        given = self.analysis.importance() if importance is None else importance
        if given is None:
            raise ValueError("importance must be given for this problem: one number for each row")
        shares = checks.conformed("importance", given, np.zeros(rows))
        if shares.max() <= 0 or (importance is not None and shares.min() <= 0):
            raise checks.refuse("importance", "above 0 for every row", shares.min())
        return self.sampled_by(Importance.proportional_to(shares, self.batch_size))

    def _in_epochs(self, order: Order) -> "Problem":
        self._rows("passing through the data")
        return self.sampled_by(Epochs(order)).minibatch(self.batch_size)

    def sampled_by(self, sampler: Sampler) -> "Problem":
        """Rows are picked by a `Sampler` of your own, with its batch size.

        Args:
            sampler: an instance of your subclass.

        >>> import jsgd
        >>> problem = jsgd.problems.least_squares([[1.0], [2.0]], [1.0, -1.0], l2=1.0)
        >>> problem.sampled_by(problem.reshuffled().sampler).order
        'reshuffled'
        """
        rows = self._rows("sampled_by")
        if isinstance(sampler, Sampler) and (beta := sampler.variance_factor(rows)) is not None:
            checks.number("variance_factor", beta, "from 0 to 1, or None", lambda v: 0 <= v <= 1)
        return dataclasses.replace(self, sampler=sampler)._reweighted_from(self)

    def _reweighted_from(self, before: "Problem") -> "Problem":
        if np.array_equal(weights := self.sampler.row_weights, before.sampler.row_weights):
            return self
        return dataclasses.replace(self, analysis=self.analysis.reweighted(weights))

    def on(self, domain: Domain) -> "Problem":
        """The problem over a `Domain` of your own. The drivers project after every update.

        Args:
            domain: an instance of your subclass.

        >>> import jsgd
        >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
        >>> problem.on(jsgd.problems.Ball(2.0)).domain.diameter
        4.0
        """
        analysis = self.analysis if self.unconstrained else self.analysis.leaving(self.domain)
        return dataclasses.replace(self, domain=domain, analysis=analysis)

    def on_ball(self, radius: float, center: Params = None) -> "Problem":
        """The problem over ‖x − center‖ ≤ radius. The drivers project after every update.

        Args:
            radius: above 0.
            center: by default the origin.

        >>> import jsgd
        >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
        >>> problem.on_ball(2.0).constants.second_moment
        66.0
        """
        center = None if center is None else self.point("center", center)
        return self.on(Ball(checks.positive("radius", radius), center))

    def starting_at(self, x: Params) -> "Problem":
        """The same problem from x⁰ = `x`.

        Args:
            x: a point, in the shape of `x0`.

        >>> import jsgd
        >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
        >>> problem.starting_at([3.0, 4.0]).constants.initial_distance
        5.0
        """
        return dataclasses.replace(self, x0=self.point("x0", x))

    def value(self, x: Params) -> jax.Array:
        """F(x), as a pure function in the caller's precision.

        Args:
            x: a point, in the shape of `x0`.

        >>> import jsgd
        >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
        >>> float(problem.value([1.0, 1.0]))
        2.5
        """
        objective, point = self._on_device(x)
        return objective.value(point)

    def gradient(self, x: Params) -> Params:
        """∇F(x), or a subgradient, as a pure function in the caller's precision.

        Args:
            x: a point, in the shape of `x0`.

        >>> import jsgd
        >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
        >>> problem.gradient([1.0, 1.0]).tolist()
        [1.0, 4.0]
        """
        objective, point = self._on_device(x)
        return objective.full_grad(point)

    def variance_at(self, x: Params) -> float | None:
        """E‖g(x) − ∇F(x)‖² for a batch, exactly, or None if it is unknown.

        Args:
            x: a point, in the shape of `x0`.

        >>> import jsgd
        >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
        >>> problem.variance_at([1.0, 1.0])
        2.0
        """
        if self.noiseless:
            return 0.0
        single = self.variance_of_one_draw(x)
        beta = None if is_users(self.sampler) else self.constants.beta  # theirs is only a bound
        return None if single is None or beta is None else beta * single

    def variance_of_one_draw(self, x: Params) -> float | None:
        point = self.point("x", x)
        single = self.analysis.variance_at(point)
        if single is not None or not self.objective.rows:
            return single
        with jax.enable_x64(True):
            weights = to_device(self.sampler.row_weights * np.ones(self.objective.rows))
            version = self.objective.version(point)
            return float(_variance_over_rows(version, *self._on_device(x), weights))

    def _on_device(self, x: Params) -> tuple[Objective, Any]:
        if self.objective.estimated:
            raise ValueError("F is unknown for this problem: pass value= to problems.stochastic")
        return to_device((self.objective, self.point("x", x)))

    def point(self, name: str, x: Params) -> Params:
        # As checked float64 arrays, in the shape of `x0`.
        return checks.conformed(name, self.objective.parameters(x), self.x0)

    def check_start(self) -> None:
        traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(self.x0))
        if not (traced or self.domain.contains(self.x0)):
            raise ValueError(
                f"x0 must lie in the domain ({self.domain}); got {reprlib.repr(self.x0)}. "
                "Use starting_at, or a larger domain."
            )

    @functools.cached_property
    def fingerprint(self) -> str:
        """A digest of the data, start and domain, by which a repeated run can be recognised."""
        return digest((self.objective, self.x0, self.sampler, self.domain), str(self))[:16]

    def _rows(self, option: str) -> int:
        if self.objective.rows is None:
            raise ValueError(f"{option} needs a problem with rows of data; got {self.name}")
        return self.objective.rows

    def __str__(self) -> str:
        sampling = "" if str(self.sampler) == str(Independent()) else str(self.sampler)
        return ", ".join(filter(None, [self.name, sampling, str(self.domain)]))

    def __repr__(self) -> str:
        return f"Problem({self})"


@functools.partial(jax.jit, static_argnums=0)
def _variance_over_rows(
    version: Hashable, objective: Objective, x: Params, weights: jax.Array
) -> jax.Array:
    """`version` keeps `jit` from serving the program of a function that has since changed."""
    mean = objective.full_grad(x)

    def squared_error(row: jax.Array) -> jax.Array:
        error = optax.tree.sub(objective.grad(x, Batch(row[None], weights[row][None])), mean)
        return optax.tree.norm(error, squared=True) / weights[row]

    return jax.lax.map(squared_error, jnp.arange(objective.rows), batch_size=1024).mean()


def as_problem(problem: object) -> Problem:
    if not isinstance(problem, Problem):
        raise checks.refuse(
            "problem",
            "built by a function in jsgd.problems (a ProblemClass is for prove and worst_case)",
            problem,
        )
    return problem
