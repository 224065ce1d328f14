"""What is asked: a class, a method and a metric; and whether that has a finite answer."""

import dataclasses
import enum
import functools

import numpy as np

from jsgd._core.precision import EPSILON
from jsgd._core.storage import stored
from jsgd._core.types import Floats
from jsgd._linear.recurrence import Recurrence
from jsgd.metrics import NAMED
from jsgd.problems.classes import ProblemClass


class Tilt(enum.Enum):
    """How ∇F(x*) enters. F is written as F* + ⟨∇F(x*), x⟩ + μ‖x‖²/2 + φ(x), with x* = 0."""

    NONE = enum.auto()  # it is 0; or F may have kinks, and taking it for 0 loses nothing
    VECTOR = enum.auto()  # it is bounded by G, and is an unknown
    FREE = enum.auto()  # it is unbounded, so only its products with the iterates are unknowns


@stored("Question")
@dataclasses.dataclass(frozen=True, eq=False)
class Question:
    """`shares` has the weight of each new term in a weighted mean."""

    every: ProblemClass
    method: Recurrence
    metric: str
    shares: Floats | None = None

    @property
    def quantity(self) -> str:
        return NAMED[self.metric].quantity

    @property
    def is_sum(self) -> bool:
        return NAMED[self.metric].at in ("mean", "weighted")

    def weights(self, horizon: int) -> Floats:
        """Of the quantity at each step up to the horizon, rounded up."""
        weights = np.zeros(horizon + 1)
        if self.shares is not None:
            shares = np.append(1.0, self.shares[:horizon])
            later = np.append(np.cumprod(1 - shares[:0:-1])[::-1], 1.0)
            return shares * later * (1 + 4 * EPSILON * horizon)
        if self.is_sum and horizon:
            weights[:-1] = 1 / horizon
        else:
            weights[-1] = 1.0
        return weights

    @functools.cached_property
    def is_anchored(self) -> bool:
        """Whether x* is a bounded way off. If not, only F* is used, and x is measured from xᵗ."""
        every = self.every
        is_near = every.initial_distance is not None or every.diameter is not None
        return every.convex and (is_near or bool(every.mu))

    @functools.cached_property
    def centring(self) -> Floats:
        """The share of xᵗ that is taken off each slot between blocks, as [step, slot].

        A past iterate is near xᵗ, and the solver could not resolve their difference. An average
        may be far smaller than xᵗ, and stays as it is.
        """
        shares = self.method.origin.copy()
        shares[:, 0] = not self.is_anchored
        if self.is_anchored and NAMED[self.metric].at == "average":
            shares[self.method.readout == 1] = 0.0
        return shares

    @functools.cached_property
    def tilt(self) -> Tilt:
        if not self.every.projected or self.every.L is None:
            return Tilt.NONE
        return Tilt.FREE if self.every.second_moment is None else Tilt.VECTOR

    @functools.cached_property
    def initial_gap(self) -> float | None:
        every = self.every
        if self.is_anchored or every.L is None or every.initial_distance is None:
            return every.initial_gap
        implied = every.L * every.initial_distance**2 / 2 * (1 + 4 * EPSILON)
        return implied if every.initial_gap is None else min(every.initial_gap, implied)

    @functools.cached_property
    def noise_pairs(self) -> list[tuple[float, float]]:
        return [(s, c) for s, c in self.every.noise_pairs if c == 1 or self.tilt != Tilt.FREE]

    @functools.cached_property
    def has_smooth_samples(self) -> bool:
        """Whether they bound the noise. `variance_at_optimum` is about the free minimiser."""
        every = self.every
        is_given = every.L_max is not None and every.variance_at_optimum is not None
        is_usable = not every.projected and (self.is_anchored or every.mu_each is not None)
        return is_given and is_usable and not every.noiseless

    def check(self) -> None:
        """Refuses what has no meaning, or what the programs do not cover."""
        every, method = self.every, self.method
        if every.projected and not (every.convex and self.is_anchored):
            raise ValueError(
                "a projected class must be convex, with initial_distance, diameter or mu"
            )
        if every.penalised and self.tilt != Tilt.FREE:
            raise ValueError("a class with a non-smooth term must have L, and no second_moment")
        if self.quantity == "sq_distance" and not every.convex:
            raise ValueError("without convexity the distance to x* has no meaning; use 'gap'")
        if self.quantity == "sq_grad_norm" and (every.projected or every.L is None):
            raise ValueError("‖∇F‖² needs a smooth class that is not projected; use 'gap'")
        starts_inside = np.allclose(method.readout[0] @ method.origin[0], 1)
        if every.projected and not (starts_inside and np.all(method.share >= 0)):
            raise ValueError(
                "only the parameters are projected, so the measured point must be they or an "
                "average of them; iterate= gives one that may leave the domain"
            )
        if self.tilt != Tilt.NONE and np.any(method.travel < 0):
            raise ValueError("on a projected class, no step may go up the gradient")

    def missing(self) -> str:
        """Why there is no program, if there is none: mostly, an assumption that is missing."""
        every = self.every
        is_lipschitz = every.second_moment is not None
        is_confined = every.diameter is not None or (
            is_lipschitz and self.quantity == "sq_grad_norm"
        )
        kind = "not covered" if is_confined else "unbounded"
        if every.L is None and not (is_lipschitz and every.convex):
            remedy = "L, or second_moment" if every.convex else "L"
            kind = "not covered" if is_lipschitz else kind
            return f"{kind} with no bound on the gradients: give {remedy}"
        if not (self.noise_pairs or is_lipschitz or self.has_smooth_samples):
            if every.noise_pairs or None not in (every.L_max, every.variance_at_optimum):
                return "not covered for this model of the noise: give variance or second_moment"
            return (
                f"{kind} with no bound on the noise: give variance (0 for exact gradients), "
                "second_moment, sigma2 and c, or L_max and variance_at_optimum"
            )
        starts = (every.initial_distance, every.initial_gap, every.diameter)
        if all(start is None for start in starts) and not (every.mu and is_lipschitz):
            return f"{kind} with no bound on the start: give initial_distance or initial_gap"
        if self.quantity == "sq_distance" and not self.is_anchored:
            return "unbounded with no bound on the distance to x*: give initial_distance or mu"
        return ""
