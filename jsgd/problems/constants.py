"""The constants of one problem, with its batch size, domain and start."""

import functools
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import jax

from jsgd.problems.analysis import Ball, Frontier, NoMinimiserError, distance
from jsgd.problems.objective import Optimum, to_device

if TYPE_CHECKING:
    from jsgd.problems.problem import Problem

SCALARS = (
    "mu",
    "L",
    "L_max",
    "f_star",
    "initial_gap",
    "initial_distance",
    "variance",
    "second_moment",
    "variance_at_optimum",
    "c_min",
)


class Constants:
    """Each constant is exact or a valid bound, and is computed when first read.

    Unknown ones are `None`. Those that need x* raise `NoMinimiserError` if there is none.

    Attributes:
        beta: the variance of a batch's gradient, over that of one draw.
        supplied: the names of the constants that the user gave.
    """

    def __init__(self, problem: "Problem") -> None:
        self._problem, self._analysis = problem, problem.analysis
        self.beta = problem.sampler.variance_factor(problem.objective)
        self.supplied = problem.analysis.supplied
        self._initial_gaps: dict[Hashable, float] = {}

    @property
    def convex(self) -> bool | None:
        return self._analysis.convex

    @property
    def mu(self) -> float | None:
        """μ: F is μ-strongly convex."""
        return self._analysis.mu

    @property
    def mu_each(self) -> float | None:
        """The loss of every single sample is this strongly convex."""
        return self._analysis.mu_each

    @property
    def lower_bound(self) -> float | None:
        """F_inf: F*, or else a number that F never goes below."""
        return self._analysis.lower_bound if self.f_star is None else self.f_star

    @property
    def L(self) -> float | None:
        """∇F is L-Lipschitz."""
        return self._analysis.L

    @property
    def L_max(self) -> float | None:
        """The gradient of every single sample is L_max-Lipschitz."""
        return self._analysis.L_max

    @functools.cached_property
    def optimum(self) -> Optimum | None:
        """The minimiser over the domain, and the certificate `lower` ≤ F* ≤ `upper`."""
        return self._analysis.optimum(self._problem.ball)

    @property
    def f_star(self) -> float | None:
        """The certificate's lower end, from which gaps are measured."""
        return None if self.optimum is None else self.optimum.lower

    @property
    def x_star(self) -> Any:
        return None if self.optimum is None else self.optimum.x

    @property
    def initial_gap(self) -> float | None:
        """Δ₀ = F(x⁰) − F*."""
        if self.optimum is None or self.f_star is None or self._problem.objective.estimated:
            return None
        version = self._problem.objective.version(self._problem.x0)
        if version not in self._initial_gaps:
            self._initial_gaps = {version: self._gap_at_start(self.optimum)}
        return self._initial_gaps[version]

    def _gap_at_start(self, optimum: Optimum) -> float:
        with jax.enable_x64(True):
            objective, x0, optimum = to_device((self._problem.objective, self._problem.x0, optimum))
            return float(objective.gap(x0, optimum))

    @property
    def initial_distance(self) -> float | None:
        """R = ‖x⁰ − x*‖."""
        return None if self.x_star is None else distance(self._problem.x0, self.x_star)

    @functools.cached_property
    def variance(self) -> float | None:
        """s²: E‖g − ∇F‖² ≤ s² on the domain."""
        return self._analysis.variance(self.beta, self._problem.ball)

    @functools.cached_property
    def second_moment(self) -> float | None:
        """G²: E‖g‖² ≤ G² on the domain."""
        return self._analysis.second_moment(self.beta, self._problem.ball)

    def second_moment_along(self, step_size: float) -> float | None:
        """G² at the iterates of SGD with steps up to `step_size`, which may need no domain."""
        if self.second_moment is not None:
            return self.second_moment
        radius = self._analysis.invariant_radius(distance(self._problem.x0), step_size)
        return None if radius is None else self._analysis.second_moment(self.beta, Ball(radius))

    @property
    def variance_at_optimum(self) -> float | None:
        """βσ*²: the variance of a batch's gradient at the unconstrained minimiser."""
        single = self._analysis.variance_at_optimum
        return None if single is None else self.beta * single

    @functools.cached_property
    def frontier(self) -> Frontier | None:
        """The valid pairs (σ², c): `frontier.sigma2(c)`, for c from `frontier.c_min`."""
        return self._analysis.frontier(self.beta)

    @property
    def c_min(self) -> float | None:
        return None if self.frontier is None else self.frontier.c_min

    def as_dict(self) -> dict[str, float | None]:
        """The scalar constants. Those that need a minimiser are `None` if there is none."""

        def read(name: str) -> float | None:
            try:
                return getattr(self, name)
            except NoMinimiserError:
                return None

        return {name: read(name) for name in SCALARS}

    def __repr__(self) -> str:
        known = {name: value for name, value in self.as_dict().items() if value is not None}
        return f"Constants({', '.join(f'{name}={value:.6g}' for name, value in known.items())})"
