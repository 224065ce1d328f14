"""All problems, in every dimension, that have some constants."""

import contextlib
import dataclasses
import math
from collections.abc import Sequence
from typing import NoReturn, cast

import numpy as np

from jsgd._core import checks
from jsgd._core.storage import stored
from jsgd._core.types import Tree
from jsgd.problems.analysis import Frontier, NoMinimiserError
from jsgd.problems.constants import CONSTANTS, checked_constants
from jsgd.problems.domains import EVERYWHERE, Ball, Domain
from jsgd.problems.problem import Problem, as_problem

_PAIRS_KEPT = (1.0, 1.05, 1.25, 2.0, 4.0, 16.0, 256.0)  # multiples of c_min
_SMALLEST, _LARGEST = 1e-30, 1e30
_SLACK = 1 + 1e-12
_UPPER_BOUNDS = (
    "L",
    "L_max",
    "variance",
    "variance_at_optimum",
    "initial_gap",
    "initial_distance",
    "gradient_bound",
)


@stored("ProblemClass")
@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class ProblemClass:
    """Every problem with unbiased gradients whose [constants](../constants.md) are at least as good
    as these. A theorem takes it in place of a problem.

    What is not given is `None`, and is not assumed. Exact gradients are `variance=0`.

    Args:
        convex: with `False`, F need not be convex.
        mu: F is this strongly convex.
        pl: ‖∇F‖² ≥ 2·pl·(F − F*).
        L: F is this smooth.
        mu_each: every sample's loss is this strongly convex; 0 says that each is convex.
        L_max: every sample's loss is this smooth.
        beta: a batch has this share of the variance of one sample.
        variance: bounds E‖g − ∇F‖².
        second_moment: bounds E‖g‖² on the domain. With `mu` and no domain, which no function
            allows, it holds at the points that the method queries or measures.
        gradient_bound: bounds ‖g‖ surely. A proof uses only the `second_moment` that it implies.
        sigma2: with `c`, E‖g‖² ≤ σ² + c‖∇F‖².
        c: for that pair.
        pairs: further pairs (σ², c).
        variance_at_optimum: bounds the variance of g at x*.
        initial_gap: bounds F(x⁰) − F*.
        initial_distance: bounds ‖x⁰ − x*‖.
        projected: whether the iterates are projected on some closed convex set.
        diameter: of that set. It implies `projected`.
        penalised: whether F has any convex, non-smooth term beside it. It implies `projected`.

    >>> import jsgd
    >>> every = ProblemClass(mu=0.1, L=1.0, variance=1.0, initial_gap=1.0)
    >>> jsgd.theorems.fixed_step(every, 0.5).parameters["floor"]
    2.5
    """

    convex: bool = True
    mu: float | None = None
    L: float | None = None
    mu_each: float | None = None
    L_max: float | None = None
    beta: float = 1.0
    variance: float | None = None
    second_moment: float | None = None
    sigma2: float | None = None
    c: float | None = None
    pairs: Sequence[Sequence[float]] = ()
    variance_at_optimum: float | None = None
    initial_gap: float | None = None
    initial_distance: float | None = None
    projected: bool = False
    diameter: float | None = None
    pl: float | None = None
    gradient_bound: float | None = None
    penalised: bool = False
    # These restrict nothing here. They are kept for theorems that read them.
    c_min: float | None = None
    f_star: float | None = None
    lower_bound: float | None = None
    batch_size: int = 1

    rows = order = x_star = optimum = None
    unbiased = True
    random_start = False
    workers = 1
    heterogeneity = 0.0
    non_negative = False
    supplied = ()

    def __post_init__(self) -> None:
        named = {name: getattr(self, name) for name in CONSTANTS if name != "heterogeneity"}
        if self.sigma2 is not None and self.c is None:
            named["c"] = self.c_min
        settled: dict[str, object] = {**checked_constants(named, CONSTANTS)}
        settled["beta"] = checks.number("beta", self.beta, "from 0 to 1", lambda v: 0 <= v <= 1)
        settled["pairs"] = [
            list(checked_constants({"sigma2": s, "c": c}, CONSTANTS).values())
            for s, c in self.pairs
        ]
        if self.beta == 0:
            settled["variance"] = 0.0
        if self.diameter is not None:
            settled |= {"diameter": checks.positive("diameter", self.diameter), "projected": True}
        for name in ("projected", "penalised"):
            if getattr(self, name) not in (True, False):
                raise checks.refuse(name, "True or False", getattr(self, name))
        if self.penalised:
            settled["projected"] = True
        if self.gradient_bound is not None and self.second_moment is None:
            settled["second_moment"] = self.gradient_bound**2
        vars(self).update(settled)
        for name in (*_UPPER_BOUNDS, "mu", "pl", "second_moment", "sigma2", "diameter"):
            if getattr(self, name) and not _SMALLEST <= getattr(self, name) <= _LARGEST:
                raise checks.refuse(name, "0, or from 1e-30 to 1e30", getattr(self, name))
        vars(self)["L"] = min((L for L in (self.L, self.L_max) if L is not None), default=None)
        vars(self)["mu"] = max((m for m in (self.mu, self.mu_each) if m is not None), default=None)
        vars(self)["pl"] = None if self.projected else max(self.pl or 0, self.mu or 0) or None
        vars(self)["c_min"] = self.frontier and self.frontier.c_min

    @classmethod
    def of(cls, problem: Problem) -> ProblemClass:
        """All problems with this one's constants, and with a domain if it has one.

        Args:
            problem: one with unbiased gradients of a function.

        >>> import jsgd
        >>> ProblemClass.of(jsgd.problems.quadratic([1.0, 4.0], noise=1.0)).variance
        2.0
        """
        k = as_problem(problem).constants
        if not problem.unbiased or (problem.objective.estimated and not problem.objective.has_loss):
            raise checks.refuse("problem", "one with unbiased gradients of a function", problem)
        known: dict[str, Tree] = k.as_dict() | {"c": None, "sigma2": None, "mu_each": k.mu_each}
        known |= {"pl": k.pl, "gradient_bound": k.gradient_bound}
        if problem.penalised:  # its programs have no use for these
            known |= {"second_moment": None, "gradient_bound": None}
        if known["initial_gap"] is None and not problem.objective.estimated:
            with contextlib.suppress(NoMinimiserError, TypeError):
                known["initial_gap"] = k.initial_value - k.lower_bound  # type: ignore[operator]
        pairs = [] if k.frontier is None else [k.frontier.c_min * share for share in _PAIRS_KEPT]
        diameter = problem.domain.diameter
        return cls(
            **{name: _off_zero(name, value) for name, value in known.items()},
            convex=bool(k.convex),
            beta=1.0 if k.beta is None else k.beta,
            pairs=[(s, c) for c in pairs if (s := _off_zero("s", k.frontier.sigma2(c))) < math.inf],  # type: ignore[union-attr]
            projected=not problem.unconstrained,
            penalised=problem.penalised,
            diameter=diameter if diameter < math.inf else None,
            batch_size=problem.batch_size,
        )

    @property
    def constants(self) -> ProblemClass:
        """Itself: it has the attributes of a problem's constants."""
        return self

    @property
    def unconstrained(self) -> bool:
        return not self.projected

    @property
    def domain(self) -> Domain:
        return self.ball or EVERYWHERE

    @property
    def ball(self) -> Ball | None:
        # Only its diameter has a meaning.
        return Ball((self.diameter or math.inf) / 2) if self.projected else None

    @property
    def noise_pairs(self) -> list[tuple[float, float]]:
        # By rising c, without those that another implies.
        given = [(self.variance, 1.0), (self.sigma2, self.c), *map(tuple, self.pairs)]
        kept: list[tuple[float, float]] = []
        for c, sigma2 in sorted((c, s) for s, c in given if s is not None and c is not None):
            if not kept or sigma2 < kept[-1][0]:
                kept.append((sigma2, c))
        return kept

    @property
    def noiseless(self) -> bool:
        return (0, 1) in self.noise_pairs

    @property
    def frontier(self) -> Frontier | None:
        if not self.noise_pairs:
            return None
        sigma2, c = zip(*self.noise_pairs, strict=True)
        return Frontier(c[0], lambda value: float(np.interp(value, c, sigma2)))

    @property
    def within_pl(self) -> ProblemClass:
        # Its strongly convex part, if it has only PL. The programs see that at the iterates alone.
        if (self.pl or 0) <= (self.mu or 0):
            return self
        return dataclasses.replace(self, convex=True, mu=self.pl)

    def with_l1(self, strength: float) -> ProblemClass:
        """The class with any convex term, of which this is one."""
        return dataclasses.replace(self, penalised=True)

    def across(self, workers: object) -> NoReturn:
        raise ValueError("a ProblemClass has one worker, so prove does not cover more; use falsify")

    def second_moment_along(self, step_size: float) -> float | None:
        return self.second_moment

    def as_dict(self) -> dict[str, float | None]:
        return {name: getattr(self, name) for name, one in CONSTANTS.items() if one.listed}

    def lacks(self, problem: Problem, second_moment: float | None = None) -> list[str]:
        # The constants that keep a problem out. `second_moment` stands in for the problem's own.
        k = problem.constants

        def exceeds(value: float | None, limit: float | None) -> bool:
            return limit is not None and (value is None or value > limit * _SLACK)

        faults = {name: exceeds(getattr(k, name), getattr(self, name)) for name in _UPPER_BOUNDS}
        faults["second_moment"] = exceeds(
            k.second_moment if second_moment is None else second_moment, self.second_moment
        )
        for name in ("mu", "mu_each", "pl"):
            own = getattr(k, name)
            faults[name] = exceeds(getattr(self, name) or 0.0, -1.0 if own is None else own)
            faults[name] &= getattr(self, name) is not None
        faults["convex"] = self.convex and not k.convex
        faults["beta"] = self.L_max is not None and k.L_max != k.L and exceeds(k.beta, self.beta)
        faults["pairs"] = any(
            exceeds(k.frontier and k.frontier.sigma2(c), sigma2) for sigma2, c in self.noise_pairs
        )
        faults["projected"] = not (self.projected or problem.unconstrained)
        faults["diameter"] = exceeds(problem.domain.diameter, self.diameter)
        return [name for name, is_fault in faults.items() if is_fault]

    def __str__(self) -> str:
        symbols = {"mu": "μ", "L": "L", "mu_each": "μ of each sample", "L_max": "L_max"}
        symbols |= {"variance": "s²", "second_moment": "G²", "variance_at_optimum": "σ*²"}
        symbols |= {"initial_distance": "R", "initial_gap": "Δ₀", "diameter": "diameter"}
        parts = ["convex" if self.convex else "not always convex", *["projected"] * self.projected]
        parts += ["with a non-smooth term"] * self.penalised
        parts += [f"PL constant {self.pl:.6g}"] if self.pl and self.pl != self.mu else []
        parts += [
            f"{s} = {v:.6g}"
            for name, s in symbols.items()
            if (v := getattr(self, name)) is not None
        ]
        parts += [f"β = {self.beta:.6g}"] * (self.beta != 1 and self.L_max is not None)
        pairs = [pair for pair in self.noise_pairs if pair != (self.variance, 1)]
        return ", ".join(parts + [f"(σ², c) = ({s:.6g}, {c:.6g})" for s, c in pairs])

    def __repr__(self) -> str:
        return f"ProblemClass({self})"


def _off_zero(name: str, value: Tree) -> Tree:
    """A constant that is only rounding is moved to the side on which it stays valid."""
    if value is None or name == "f_star" or not 0 < value < _SMALLEST:
        return value
    return 0.0 if name in ("mu", "mu_each", "pl") else _SMALLEST


def as_problem_or_class(problem: object) -> Problem:
    """Theorems read only what the two have in common."""
    return cast(Problem, problem) if isinstance(problem, ProblemClass) else as_problem(problem)
