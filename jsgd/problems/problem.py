"""A problem, and the ways to make another from it."""

import dataclasses
import functools
from collections.abc import Callable

import jax
import numpy as np

from jsgd._core import checks
from jsgd._core.trees import is_traced
from jsgd._core.types import Data, Function, Params, Prox, Tree
from jsgd.problems.composite import is_a_prox
from jsgd.problems.domains import EVERYWHERE, Ball, Box, Domain, Projected, Simplex
from jsgd.problems.parts import Parts
from jsgd.problems.penalties import L1, OwnPenalty, Penalty
from jsgd.problems.sampling.orders import Epochs, Importance
from jsgd.problems.sampling.samplers import FullBatch, Order, Sampler
from jsgd.problems.sampling.workers import shared_among
from jsgd.problems.starts import DrawnStart, is_drawn, one_draw, supplied_spread

MAX_BATCH = 2**24


@jax.tree_util.register_pytree_node_class
class Problem(Parts):
    """An objective, a start, a way to sample and a domain. Its methods return new problems.

    The functions in `jsgd.problems` build one. For a kind of your own, pass a name, an
    `Objective`, an `Analysis` and x⁰. It is a pytree, whose leaves are the numbers that it was
    built from.
    """

    def minibatch(self, size: int, replace: bool = True) -> Problem:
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

    def with_batch_size(self, size: int) -> Problem:
        """Another batch size, sampled in the same way.

        Args:
            size: the samples in each step.

        >>> import jsgd
        >>> problem = jsgd.problems.least_squares([[1.0], [2.0]], [1.0, -1.0], l2=1.0)
        >>> print(problem.reshuffled().with_batch_size(2))
        least squares 2 × 1, l2 = 1, batch 2, reshuffled
        """
        return self._resized(size, None)

    def _resized(self, size: int, replace: bool | None) -> Problem:
        size = checks.integer("the batch size", size, 1, MAX_BATCH)
        return self._with(sampler=self.sampler.resized(size, self.rows, replace))

    def full_batch(self) -> Problem:
        """Exact gradients, so that SGD becomes gradient descent. A step costs every row.

        >>> import jsgd
        >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
        >>> problem.full_batch().noiseless
        True
        """
        if self.objective.estimated:
            raise ValueError("full_batch needs F itself: pass value= to problems.stochastic")
        return self._with_sampler(self.sampler.replaced_by(FullBatch(batch=self.rows or 1)))

    def reshuffled(self, once: bool = False) -> Problem:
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

    def in_order(self) -> Problem:
        """Passes through the rows as they are given, again and again.

        >>> import jsgd
        >>> problem = jsgd.problems.least_squares([[1.0], [2.0]], [1.0, -1.0], l2=1.0)
        >>> problem.in_order().unbiased
        False
        """
        return self._in_epochs("in order")

    def importance_sampled(self, importance: Data = None) -> Problem:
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

    def _in_epochs(self, order: Order) -> Problem:
        self._rows("passing through the data")
        return self.sampled_by(Epochs(order)).minibatch(self.batch_size)

    def sampled_by(self, sampler: Sampler) -> Problem:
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
        return self._with_sampler(self.sampler.replaced_by(sampler))

    def across(self, workers: Data) -> Problem:
        """Several workers, each with its own batch. A method gets their mean gradient, and each
        one's through `worker_grads`. The noise constants stay those of one worker.

        Args:
            workers: a count, if all draw from the same data. To split the rows, a label for each
                row, or a list of rows for each worker.

        >>> import jsgd
        >>> problem = jsgd.problems.least_squares([[1.0], [1.0]], [1.0, -1.0])
        >>> [round(problem.across(workers).constants.heterogeneity, 9) for workers in (8, [0, 1])]
        [0.0, 1.0]
        """
        return self._with_sampler(shared_among(self.sampler.of_one_worker, workers, self.rows))

    def _with_sampler(self, sampler: Sampler) -> Problem:
        problem = self._with(sampler=sampler)
        if problem.is_traced or np.array_equal(sampler.row_weights, self.sampler.row_weights):
            return problem
        return dataclasses.replace(problem, analysis=self.analysis.reweighted(sampler.row_weights))

    def on(self, domain: Domain | Callable[[Params], Params]) -> Problem:
        """The problem over a convex set of your own. The drivers project after every update.

        Args:
            domain: the Euclidean projection on it, or an instance of your subclass of `Domain`.

        >>> import jsgd, optax
        >>> problem = jsgd.problems.quadratic([1.0, 4.0], x_star=[-1.0, 2.0])
        >>> problem.on(optax.projections.projection_non_negative).constants.x_star.tolist()
        [0.0, 2.0]
        """
        is_function = callable(domain) and not isinstance(domain, Domain | type)
        chosen: Tree = Projected(domain) if is_function else domain  # type: ignore[arg-type]
        problem = self._with(domain=chosen)
        if self.domain.is_restrictive:
            source = self.origin and self.origin.without_supplied()
            analysis = self.analysis.leaving(self.domain)
            problem = dataclasses.replace(problem, analysis=analysis, origin=source)
        if is_function and not is_a_prox(problem):
            raise checks.refuse("domain", "the Euclidean projection on a convex set", domain)
        if not problem.x0_is_default or isinstance(chosen, Ball):
            return problem
        moved = chosen.project if is_traced((chosen, problem.x0)) else chosen.nearest
        return dataclasses.replace(problem, x0=moved(problem.x0))

    def on_box(self, lower: Params, upper: Params) -> Problem:
        """The problem over lower ≤ x ≤ upper. A start that you did not choose is moved into it.

        Args:
            lower: one number, or a point. It may be infinite.
            upper: likewise.

        >>> import jsgd
        >>> jsgd.problems.quadratic([1.0, 4.0]).on_box([0.5, -1.0], 2.0).constants.x_star.tolist()
        [0.5, 0.0]
        """
        limits = (
            limit if jax.tree_util.all_leaves([limit]) else self.objective.parameters(limit)
            for limit in (lower, upper)
        )
        return self.on(Box.like(self.x0, *limits))

    def on_simplex(self) -> Problem:
        """The problem over x ≥ 0 with Σxⱼ = 1. A start that you did not choose is moved onto it.

        >>> import jsgd
        >>> jsgd.problems.quadratic([1.0, 4.0]).on_simplex().constants.x_star.round(9).tolist()
        [0.8, 0.2]
        """
        return self.on(Simplex.like(self.x0))

    def on_ball(self, radius: float, center: Params = None) -> Problem:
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

    def with_l1(self, strength: float) -> Problem:
        """Adds strength·‖x‖₁, for a proximal method. x*, F* and the gap are those of the sum, and
        the other constants those of the smooth part.

        Args:
            strength: 0 or above. On least squares it is the `alpha` of scikit-learn's lasso.

        >>> import jsgd
        >>> problem = jsgd.problems.quadratic([1.0, 1.0], x_star=[3.0, 0.5])
        >>> problem.with_l1(1.0).constants.x_star.tolist()
        [2.0, 0.0]
        """
        return self._with_penalty(L1(checks.non_negative("strength", strength)))

    def with_penalty(self, value: Function, prox: Prox) -> Problem:
        """Adds a convex term ψ of your own, as `with_l1` does.

        Args:
            value: ψ, as a function of the parameters.
            prox: from `(x, step_size)` to the y that minimises ‖y − x‖²/2 + step_size·ψ(y).

        >>> import jsgd
        >>> problem = jsgd.problems.quadratic([1.0], x_star=[3.0])
        >>> ridge = problem.with_penalty(lambda x: x @ x, lambda x, step: x / (1 + 2 * step))
        >>> round(ridge.constants.f_star, 9)
        3.0
        """
        checks.function("value", value)
        checks.function("prox", prox)
        problem = self._with_penalty(OwnPenalty(value, prox))
        if not is_a_prox(problem):
            raise ValueError(
                "prox must be the proximal map of step_size times a convex value; at some points "
                "it is not. Check that it uses the step size, and the same constants as value."
            )
        return problem

    def _with_penalty(self, penalty: Penalty) -> Problem:
        if self.penalty is not None:
            raise ValueError(
                f"a problem takes one non-smooth term; this has {self.penalty}. Give with_penalty "
                "the sum of the two, and its proximal map."
            )
        problem = self._with(penalty=penalty, analysis=self.analysis.with_penalty())
        return dataclasses.replace(problem, origin=self.origin and self.origin.without_supplied())

    def starting_at(self, x: Params, *, mean: Params = None, covariance: Data = None) -> Problem:
        """The same problem from another start. If that is drawn, R² and Δ₀ are expectations.

        Args:
            x: a point in the shape of `x0`, or a function from a JAX key to one. A point that is
                drawn is projected on the domain.
            mean: with `covariance`, the moments of a draw, for `expect`. They are proved for you
                where the function only scales, shifts and adds normal or uniform draws.
            covariance: of the flattened draw: a matrix, its diagonal, or one variance for all.

        >>> import jsgd
        >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
        >>> problem.starting_at([3.0, 4.0]).constants.initial_distance
        5.0
        >>> drawn = problem.starting_at(lambda key: jax.random.normal(key, (2,)))
        >>> round(drawn.constants.initial_gap, 9)
        2.5
        """
        start = DrawnStart(x) if is_drawn(x) else None
        x0 = self.point("x0", x if start is None else one_draw(x))
        problem = self._with(x0=x0, start=start, x0_is_default=False)
        if mean is None and covariance is None:
            return problem
        if start is None or mean is None or covariance is None:
            raise ValueError(
                "mean and covariance must be given together, for a start that is drawn"
            )
        spread = supplied_spread(dataclasses.replace(problem, domain=EVERYWHERE), mean, covariance)
        return dataclasses.replace(problem, start=DrawnStart(x, spread))

    def _with(self, **changes: Tree) -> Problem:
        return dataclasses.replace(self.built(), **changes)

    def _rows(self, option: str) -> int:
        if self.objective.rows is None:
            raise ValueError(f"{option} needs a problem with rows of data; got {self.name}")
        return self.objective.rows


def as_problem(problem: object) -> Problem:
    if not isinstance(problem, Problem):
        raise checks.refuse(
            "problem",
            "built by a function in jsgd.problems (a ProblemClass is for prove and worst_case)",
            problem,
        )
    return problem.built()


def constructor[**P](build: Callable[P, Problem]) -> Callable[P, Problem]:
    """Lets the keyword `x0` be a function of a key."""

    @functools.wraps(build)
    def construct(*args: P.args, **kwargs: P.kwargs) -> Problem:
        x0 = kwargs.get("x0")
        if not is_drawn(x0):
            return dataclasses.replace(build(*args, **kwargs), x0_is_default=x0 is None)
        kwargs["x0"] = one_draw(x0)  # type: ignore[arg-type]
        return build(*args, **kwargs).starting_at(x0)

    return construct
