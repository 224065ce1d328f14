"""The constants of one problem, with its batch size, domain and start."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np
import optax

from jsgd._core import checks
from jsgd._core.closures import is_users
from jsgd._core.trees import distance, to_device
from jsgd._core.types import Floats, Params, Steps
from jsgd._engine.compile.jaxprs import identity_of
from jsgd.problems.analysis import Analysis, Frontier, NoMinimiserError, finite_or_none
from jsgd.problems.composite import composite_optimum
from jsgd.problems.domains import Ball, Everywhere
from jsgd.problems.objective import Optimum
from jsgd.problems.penalties import OwnPenalty
from jsgd.problems.quantities import quantity_at
from jsgd.problems.starts import Mean, mean_at_start

if TYPE_CHECKING:
    from jsgd.problems.parts import Parts


class Constant(NamedTuple):
    meaning: str
    least: float | None = 0.0  # None for a fact that is True or False
    of_samples: bool = False  # whether another way to sample may change it
    supplied: bool = True  # whether a user may give it for their own problem
    listed: bool = True  # whether `as_dict` has it


CONSTANTS = {
    "convex": Constant("whether F is convex", None, listed=False),
    "mu": Constant("μ, strong convexity"),
    "pl": Constant("the PL constant: ‖∇F‖² ≥ 2·pl·(F − F*)", listed=False),
    "mu_each": Constant("strong convexity of every sample", of_samples=True, listed=False),
    "L": Constant("smoothness of F"),
    "L_max": Constant("smoothness of the worst row", of_samples=True),
    "f_star": Constant("F*, the minimum", -math.inf),
    "lower_bound": Constant("F*, or a number that F never goes below", -math.inf, listed=False),
    "initial_gap": Constant("F(x⁰) − F*", supplied=False),
    "initial_distance": Constant("‖x⁰ − x*‖", supplied=False),
    "variance": Constant("s², bounds the variance of g", of_samples=True),
    "second_moment": Constant("G², bounds E‖g‖²", of_samples=True),
    "gradient_bound": Constant("bounds ‖g‖ surely", of_samples=True, listed=False),
    "heterogeneity": Constant("ζ², among the workers at x*", supplied=False, listed=False),
    "variance_at_optimum": Constant("the variance of g at x*", of_samples=True),
    "c_min": Constant("the least c in E‖g‖² ≤ σ² + c‖∇F‖²", 1.0, True, supplied=False),
    "c": Constant("a valid c", 1.0, of_samples=True),
    "sigma2": Constant("σ² for that c", of_samples=True),
}
_ORDERED = [*itertools.product(("mu", "mu_each", "pl"), ("L", "L_max")), ("lower_bound", "f_star")]


def _checked(name: str, value: object) -> float:
    least = CONSTANTS[name].least
    if least is not None:
        allowed = f"at least {least:g}, and finite" if least > -math.inf else "a finite number"
        return checks.number(name, value, allowed, lambda v: v >= least)
    if np.ndim(value) or value not in (True, False):  # type: ignore[arg-type]
        raise checks.refuse(name, "True or False", value)
    return bool(value)


def checked_constants(values: Mapping[str, object], names: Collection[str]) -> dict[str, float]:
    """Those that are not None, if each is in its range and none contradicts another."""
    given = {
        name: _checked(checks.one_of("a constant's name", name, names), value)
        for name, value in values.items()
        if value is not None
    }
    for low, high in _ORDERED:
        if low in given and high in given and given[low] > given[high]:
            raise checks.refuse(low, f"at most {high} = {given[high]:g}", given[low])
    if given.get("convex") is False and (given.get("mu") or "mu_each" in given):
        raise ValueError(
            "constants contradict each other: mu and mu_each say that F is convex; got "
            "convex=False. Leave out one or the other."
        )
    if ("sigma2" in given) != ("c" in given):
        raise ValueError("constants must have both sigma2 and c, or neither; got only one")
    return given


class Constants:
    """Each [constant](../constants.md) is exact or a valid bound, and is computed when first read.

    Unknown ones are `None`. Those that need x* raise `NoMinimiserError` if there is none.
    """

    def __init__(self, problem: Parts) -> None:
        self._problem = problem
        self._analysis = problem.analysis
        self._ball = problem.domain.enclosing_ball
        self._remembered: dict[str, tuple[Hashable, Any]] = {}
        beta = problem.sampler.variance_factor(problem.rows or 1)
        # Nothing is known of the samples of a sampler that makes no promise.
        self._samples = Analysis() if beta is None else problem.analysis
        self._beta = 0.0 if problem.objective.noiseless and problem.unbiased else beta or 0.0
        self.beta = None if beta is None else self._beta
        self.convex = problem.analysis.convex
        self.mu = problem.analysis.mu
        self.mu_each = self._samples.mu_each
        self.non_negative = self._samples.non_negative
        self.supplied = problem.analysis.supplied
        if problem.start is not None and problem.start.supplied is not None:
            self.supplied += ("the moments of the start",)

    def _following_the_user[T](self, name: str, compute: Callable[[Hashable], T]) -> T:
        """Computed again only if one of the user's functions has changed."""
        problem = self._problem
        version = problem.version()
        if (start := problem.start) is not None:
            drawn = identity_of(
                lambda: start.draw(jax.random.key(0), problem.objective, problem.x0)
            )
            version = version, drawn
        if name not in self._remembered or self._remembered[name][0] != version:
            self._remembered[name] = version, compute(version)
        return self._remembered[name][1]

    @property
    def exact_beta(self) -> float | None:
        # Of the mean over the workers, where that is no mere bound.
        sampler = self._problem.sampler
        is_bound = is_users(sampler.of_one_worker) or (self._beta and sampler.shards is not None)
        return None if is_bound or self.beta is None else self.beta / sampler.workers

    @property
    def pl(self) -> float | None:
        known = max(self._analysis.pl or 0.0, self.mu or 0.0)
        return known if known and self._problem.unconstrained else None

    @property
    def lower_bound(self) -> float | None:
        if self.f_star is not None or isinstance(self._problem.penalty, OwnPenalty):
            return self.f_star
        return self._analysis.lower_bound

    @property
    def L(self) -> float | None:
        return self._analysis.L

    @property
    def L_max(self) -> float | None:
        return self._samples.L_max

    @property
    def _is_composite(self) -> bool:
        """Each analysis solves its own problem on a ball."""
        problem = self._problem
        return problem.penalty is not None or not isinstance(problem.domain, Ball | Everywhere)

    @functools.cached_property
    def _plain_optimum(self) -> Optimum | None:
        return self._analysis.optimum(self._problem.domain)

    @property
    def optimum(self) -> Optimum | None:
        if not self._is_composite:
            return self._plain_optimum
        return self._following_the_user("x*", functools.partial(composite_optimum, self._problem))

    @property
    def f_star(self) -> float | None:
        return None if self.optimum is None else self.optimum.lower

    @property
    def x_star(self) -> Params:
        return None if self.optimum is None else self.optimum.x

    def _at_start(self, quantity: str) -> Mean:
        problem = self._problem
        is_distance = quantity == "sq_distance"

        def compute(version: Hashable) -> Mean:
            optimum = None if quantity == "value" else self.optimum
            problem.check_penalty_at_start()
            with jax.enable_x64(True), jax.core.eval_context():
                parts = to_device((problem.objective, problem.penalty, optimum))
                function = functools.partial(quantity_at, quantity, *parts)
                if problem.start is None:
                    return Mean(float(function(to_device(problem.x0))), False)
            is_bowl = self._analysis.is_quadratic and problem.penalty is None
            work = optax.tree.size(problem.x0) * (1 if is_distance else problem.rows or 1)
            return mean_at_start(problem, function, work, is_distance or is_bowl)

        return self._following_the_user(quantity, compute)

    @property
    def estimated(self) -> list[str]:
        # Of those that have been read, the ones that come from draws of the start.
        names = {"gap": "initial_gap", "value": "F(x⁰)", "sq_distance": "initial_distance"}
        means = {name: mean for name, (_, mean) in self._remembered.items() if name in names}
        return [names[name] for name, mean in means.items() if mean.is_estimated]

    @property
    def initial_value(self) -> float | None:
        # F(x⁰).
        return None if self._problem.objective.estimated else self._at_start("value").value

    @property
    def initial_gap(self) -> float | None:
        if self.f_star is None or self._problem.objective.estimated:
            return None
        return self._at_start("gap").value

    @property
    def initial_distance(self) -> float | None:
        if self.x_star is None:
            return None
        if self._problem.start is None:
            return distance(self._problem.x0, self.x_star)
        squared = self._at_start("sq_distance").value
        return None if squared is None else math.sqrt(squared)

    @property
    def heterogeneity(self) -> float | None:
        problem = self._problem
        if (shards := problem.sampler.shards) is None:
            return 0.0
        if self.x_star is None:
            return None
        with jax.enable_x64(True):
            objective, x, shards = to_device((problem.objective, self.x_star, shards))
            grads = jax.vmap(objective.grad, (None, 0))(x, shards)
            return sum(float(leaf.var(axis=0).sum()) for leaf in jax.tree.leaves(grads))

    @functools.cached_property
    def gradient_bound(self) -> float | None:
        bounds = [self._samples.gradient_bound(self._ball)]
        if (
            self._beta == 0
            and self._problem.sampler.shards is None
            and self.second_moment is not None
        ):
            bounds.append(math.sqrt(self.second_moment))
        return finite_or_none(min((b for b in bounds if b is not None), default=None))

    @functools.cached_property
    def variance(self) -> float | None:
        return finite_or_none(self._samples.variance(self._beta, self._ball))

    @functools.cached_property
    def second_moment(self) -> float | None:
        # No batch shrinks the difference between a worker's own gradient and ∇F.
        beta = self._beta if self._problem.sampler.shards is None else 1.0
        return finite_or_none(self._samples.second_moment(beta, self._ball))

    def second_moment_along(self, step_size: float) -> float | None:
        """G² at the iterates of SGD with steps up to `step_size`, which may need no domain."""
        is_plain = self._problem.unconstrained and self._problem.start is None
        if self.second_moment is not None or not is_plain:
            return self.second_moment
        radius = self._samples.invariant_radius(distance(self._problem.x0), step_size)
        return None if radius is None else self._samples.second_moment(self._beta, Ball(radius))

    def reach(self, steps: Steps, step_sizes: Callable[[], Floats]) -> Floats:
        # Sure limits on ‖x‖ up to each step of projected SGD.
        start = distance(self._problem.x0)
        shrinks = self._problem.domain.contains(jax.tree.map(np.zeros_like, self._problem.x0))
        path = (
            self._samples.reach(start, step_sizes)
            if shrinks and self._problem.start is None
            else None
        )
        if path is None:
            return np.full(len(steps), self._ball.farthest)
        return np.minimum(np.maximum.accumulate(np.append(start, path))[steps], self._ball.farthest)

    @property
    def variance_at_optimum(self) -> float | None:
        problem = self._problem
        if problem.unconstrained or "variance_at_optimum" in self.supplied or self.L_max is None:
            single = None if problem.penalty else self._samples.variance_at_optimum
        else:
            single = None if self.x_star is None else problem.variance_of_one_draw(self.x_star)
        return None if single is None else self._beta * single

    @functools.cached_property
    def frontier(self) -> Frontier | None:
        return self._samples.frontier(self._beta)

    @property
    def c_min(self) -> float | None:
        return None if self.frontier is None else self.frontier.c_min

    @property
    def c(self) -> float | None:
        return None if self.frontier is None else self.frontier.usable_c

    @property
    def sigma2(self) -> float | None:
        return None if self.frontier is None else self.frontier.sigma2(self.frontier.usable_c)

    def as_dict(self) -> dict[str, float | None]:
        """The scalar constants. Those that need a minimiser are `None` if there is none."""

        def read(name: str) -> float | None:
            try:
                return getattr(self, name)
            except NoMinimiserError:
                return None

        return {name: read(name) for name, constant in CONSTANTS.items() if constant.listed}

    def __repr__(self) -> str:
        known = {name: value for name, value in self.as_dict().items() if value is not None}
        return f"Constants({', '.join(f'{name}={value:.6g}' for name, value in known.items())})"


def check_attributes(analysis: Analysis) -> None:
    """A constant that a user set in the wrong way would be ignored."""
    for name in filter(functools.partial(hasattr, analysis), [*CONSTANTS, "x_star"]):
        is_attribute = getattr(Analysis, name, 0) is None
        if not (is_attribute or callable(getattr(analysis, name))):
            raise ValueError(
                f"an Analysis must not set {name}. Override variance(beta, ball) or "
                "second_moment(beta, ball) for the noise, and minimum_everywhere() for x* and F*."
            )
