"""Every theorem by name, with what is needed to apply it when no parameters are given."""

import dataclasses
import inspect
import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jsgd import schedules
from jsgd.claims import Claim
from jsgd.problems import Problem
from jsgd.theorems import (
    acceleration,
    averaging,
    convex,
    finite_sums,
    lemmas,
    nonconvex,
    smooth_samples,
    stages,
    strongly_convex,
)

_STEP_RANGE = np.geomspace(1e12, 1e-24, 73)


class StepLimit(NamedTuple):
    largest: float | None  # infinite if any step is allowed
    remark: str = ""  # why there is no figure


@dataclasses.dataclass(frozen=True)
class Entry:
    """A theorem, reduced to a function of a horizon and at most one step size.

    Attributes:
        arguments: the theorem's arguments after the problem, from that step and the horizon.
        natural_step: the step to use when none is given. If this is None, one is searched for.
    """

    theorem: Callable[..., Claim]
    arguments: Callable[[Any, int], tuple[Any, ...]] = lambda step, steps: (step,)
    natural_step: Callable[[Problem, int], float | None] | None = None

    @property
    def name(self) -> str:
        return self.theorem.__name__

    @property
    def outline(self) -> dict[str, str]:
        """The docstring's parts: summary, setting, hypotheses, method, guarantee, and so on."""
        summary, *parts = re.split(r"^(\w+): ", inspect.getdoc(self.theorem) or "", flags=re.M)
        texts = {"summary": summary} | dict(
            zip(map(str.lower, parts[::2]), parts[1::2], strict=True)
        )
        return {"name": self.name} | {key: " ".join(text.split()) for key, text in texts.items()}

    @property
    def takes_step(self) -> bool:
        return bool(
            {"step_size", "theta", "schedule"} & set(inspect.signature(self.theorem).parameters)
        )

    @property
    def ranges(self) -> dict[str, Any]:
        """What `falsify` searches by default: every parameter that must be given."""
        _, *parameters = inspect.signature(self.theorem).parameters.values()
        required = [parameter for parameter in parameters if parameter.default is parameter.empty]
        return {p.name: (1, 400) if p.annotation is int else (1e-3, 10.0) for p in required}

    def _at(self, problem: Problem, step: float | None, steps: int = 1000) -> Claim:
        return self.theorem(problem, *self.arguments(step, steps))

    def step_limit(self, problem: Problem) -> StepLimit:
        """Found from the theorem's own hypotheses, so that no limit is written twice."""
        sizes: list[float] = (_STEP_RANGE if self.takes_step else _STEP_RANGE[:1]).tolist()
        low = next((size for size in sizes if self._at(problem, size).applicable), None)
        if low is None:
            return StepLimit(None, "not applicable: " + self._at(problem, sizes[-1]).unmet[0])
        if low == sizes[0]:
            return StepLimit(math.inf) if self.takes_step else StepLimit(None, "sets its own")
        high = low * sizes[0] / sizes[1]
        for _ in range(32):
            middle = math.sqrt(low * high)
            low, high = (middle, high) if self._at(problem, middle).applicable else (low, middle)
        return StepLimit(low)

    def claim(self, problem: Problem, steps: int, step: float | None = None) -> Claim:
        """The theorem's claim up to this horizon, with a valid step if none is given."""
        claim = self._tuned(problem, steps, step)
        if claim.at is None:
            return claim
        return dataclasses.replace(claim, at=[t for t in claim.at if t <= steps] or claim.at[:1])

    def _tuned(self, problem: Problem, steps: int, step: float | None) -> Claim:
        if step is not None or not self.takes_step:
            return self._at(problem, step, steps)
        if self.natural_step is not None:
            return self._at(problem, _short(self.natural_step(problem, steps) or 1.0), steps)
        largest = self.step_limit(problem).largest or 1.0
        largest = _crossing_step(problem, 1) * 10 if largest == math.inf else largest
        sizes = 0.99 * largest * 0.75 ** np.arange(64)
        claims = [self._at(problem, _short(size), steps) for size in sizes]
        valid = [claim for claim in claims if claim.applicable] or claims[:1]
        bounds = [last_bound(claim, steps) for claim in valid]
        # If standing still is as good as any step, the bound says nothing at this horizon.
        return valid[
            int(np.argmin(bounds)) if min(bounds) < 0.999 * bounds[-1] else min(3, len(valid) - 1)
        ]


def _short(value: float) -> float:
    return float(f"{value:.3g}")


def last_bound(claim: Claim, steps: int) -> float:
    within = [steps] if claim.at is None else [t for t in claim.at if t <= steps][-1:]
    return float(claim.bound_at(within).min(initial=np.inf))


def _crossing_step(problem: Problem, steps: int) -> float:
    """R/G crosses the distance to x* at once; θ/√t is best a little below that."""
    k = problem.constants
    if not k.second_moment:
        return 1 / (k.L_max or k.L or 1.0)
    return (k.initial_distance or 1.0) / math.sqrt(k.second_moment * (1 + math.log(steps)))


def _over_mu(factor: float) -> Callable[[Problem, int], float]:
    return lambda problem, steps: factor / (problem.constants.mu or 1.0)


def _inverse_sqrt(step: float, steps: int) -> tuple[schedules.Schedule]:
    return (schedules.inverse_sqrt(step),)


def _horizon(step: None, steps: int) -> tuple[int]:
    return (steps,)


def _nothing(step: None, steps: int) -> tuple[()]:
    return ()


_ENTRIES = [
    Entry(strongly_convex.fixed_step),
    Entry(strongly_convex.diminishing_step, natural_step=_over_mu(0.99)),
    Entry(convex.weighted_average, _inverse_sqrt, _crossing_step),
    Entry(convex.fixed_horizon, _horizon),
    Entry(strongly_convex.fixed_step_sharp),
    Entry(strongly_convex.diminishing_step_unprojected, natural_step=_over_mu(2)),
    Entry(stages.halving),
    Entry(strongly_convex.root_finding),
    Entry(lemmas.pathwise_descent, natural_step=_crossing_step),
    Entry(lemmas.expected_descent),
    Entry(lemmas.distance_lemma),
    Entry(strongly_convex.diminishing_step_gap, natural_step=_over_mu(2)),
    Entry(nonconvex.nonconvex_fixed_step),
    Entry(nonconvex.nonconvex_diminishing_step),
    Entry(averaging.window_average, _inverse_sqrt, _crossing_step),
    Entry(averaging.polynomial_average, _nothing),
    Entry(averaging.inverse_time_distance, _nothing),
    Entry(averaging.suffix_averaging, _horizon),
    Entry(averaging.last_iterate_strongly_convex, _nothing),
    Entry(averaging.last_iterate_convex),
    Entry(smooth_samples.expected_smoothness),
    Entry(smooth_samples.expected_smoothness_convex),
    Entry(smooth_samples.averaged_least_squares, _nothing),
    Entry(smooth_samples.polyak_step),
    Entry(
        finite_sums.svrg_epochs,
        natural_step=lambda problem, steps: 0.1 / (problem.constants.L_max or 1),
    ),
    Entry(finite_sums.saga_rate, _nothing),
    Entry(finite_sums.random_reshuffling),
    Entry(acceleration.accelerated),
    Entry(acceleration.multistage, lambda step, steps: (max(1, steps // 10),)),
]
CATALOGUE = {entry.name: entry for entry in _ENTRIES}
LECTURES = tuple(CATALOGUE)[:4]
