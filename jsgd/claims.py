"""A claim: a bound on the expectation of a metric, and the conditions under which it is made."""

import dataclasses
import inspect
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
import optax
from numpy.typing import ArrayLike

from jsgd import metrics
from jsgd._core import checks
from jsgd._core.curves import Curve, Proved, evaluate_curve
from jsgd._core.steps import listed_steps
from jsgd._core.types import Average, Floats, Iterate, Method, Steps
from jsgd.assumptions import Hypotheses
from jsgd.metrics import Metric
from jsgd.problems import Problem
from jsgd.problems.classes import as_problem_or_class


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Claim:
    """Under `hypotheses`, E metric(t) ≤ bound(t) when `method` runs on `problem`.

    Args:
        problem: from `jsgd.problems`.
        method: any optax gradient transformation.
        bound: a function of the step t, as a float64. It may be infinite, as C/t is at t = 0.
        metric: a name, or a non-negative function of `(x, state)` or of `(x, state, t)`.
        hypotheses: a dict from each readable condition to whether it is met, or objects from
            `jsgd.assumptions`.
        at: the steps where the bound is asserted. The default is all.
        iterate: the point measured, as a function of `(params, state)`.
        average: the weights behind "gap_of_average".
        limit: a function of steps that the metric never exceeds on any path. It makes the grade
            "certified" possible. On a ball it is derived for you.
        pathwise: whether the bound is claimed for every path, and not only for the mean.
        name: how reports refer to the claim.
        parameters: values for reports to record, such as the step size.
        probability: makes the claim P(metric ≤ bound) ≥ probability, at each asserted step.
        simultaneous: whether that probability is of all the asserted steps at once.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0], noise=1.0)
    >>> claim = Claim(problem, jsgd.sgd(3.0), lambda t: 1.5, hypotheses={"η ≤ 1/L": 3.0 <= 1.0})
    >>> claim.applicable, claim.unmet
    (False, ['η ≤ 1/L'])
    """

    problem: Problem
    method: Method
    bound: Curve
    metric: Metric = "gap"
    hypotheses: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    at: Sequence[int] | Steps | None = None
    iterate: Iterate = None
    average: Average = None
    limit: Curve | None = None
    pathwise: bool = False
    name: str = "claim"
    parameters: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    probability: float | None = None
    simultaneous: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "problem", as_problem_or_class(self.problem))
        checks.method(self.method)
        checks.function("bound", self.bound, "a function of t, such as lambda t: 1 / t")
        checks.function("limit", self.limit, "a function of t, such as lambda t: 1.0", True)
        if not callable(self.metric):
            checks.one_of("metric", self.metric, metrics.NAMED)
        given = () if self.hypotheses is None else self.hypotheses
        object.__setattr__(self, "hypotheses", Hypotheses(given))
        if self.at is not None:
            object.__setattr__(self, "at", listed_steps("at", self.at))
        if self.probability is not None:
            allowed = "between 0 and 1, as 1 − δ is; for every path, use pathwise=True alone"
            chance = checks.number(
                "probability", self.probability, allowed, lambda v: 0 < v < 1 and not self.pathwise
            )
            object.__setattr__(self, "probability", chance)
        elif self.simultaneous:
            raise ValueError("simultaneous=True needs probability=")

    @classmethod
    def inapplicable(cls, problem: Problem, hypotheses: Hypotheses) -> Claim:
        # It asserts nothing. Its method may need constants that do not exist, so it has none.
        def unknown(*arguments: object) -> NoReturn:
            raise ValueError(f"the claim has no method or metric: {hypotheses.unmet[0]}")

        method = optax.GradientTransformation(unknown, unknown)
        return cls(problem, method, lambda t: np.inf, unknown, hypotheses)

    @property
    def metric_name(self) -> str:
        own = getattr(self.metric, "__name__", "")
        named = own.isidentifier() and own not in metrics.NAMED
        return self.metric if isinstance(self.metric, str) else own if named else "metric"

    @property
    def unmet(self) -> list[str]:
        """The hypotheses that fail."""
        return [condition for condition, met in self.hypotheses.items() if not met]

    @property
    def why_inapplicable(self) -> str:
        return f"Not met: {'. Nor: '.join(self.unmet)}." if self.unmet else ""

    @property
    def applicable(self) -> bool:
        """Whether every hypothesis is met."""
        return not self.unmet

    def bound_at(self, steps: ArrayLike, quickly: bool = False) -> Floats:
        """The bound at `steps`: infinite wherever it is not asserted."""
        steps = np.asarray(steps)
        asserted = np.full(len(steps), True) if self.at is None else np.isin(steps, self.at)
        values = np.full(len(steps), np.inf)
        if asserted.any():
            values[asserted] = evaluate_curve("bound", self.bound, steps[asserted], quickly)
        return values

    @property
    def setting(self) -> tuple[object, ...]:
        """The parts that decide what values the metric can take."""
        return self.problem, self.method, self.metric, self.iterate, self.average

    @property
    def limit_is_supplied(self) -> bool:
        """Whether there is a `limit` that nobody has proved for this setting."""
        proved = isinstance(self.limit, Proved) and self.limit.setting == self.setting
        return self.limit is not None and not proved

    def limit_at(self, steps: Steps) -> Floats | None:
        """A sure upper limit on the metric at `steps`, if one is known."""
        if self.limit is not None:
            return evaluate_curve("limit", self.limit, steps)
        ball = self.problem.domain.enclosing_ball
        if not ball.bounded or self.iterate is not None or self.average is not None:
            return None
        reach = np.full(len(steps), ball.farthest)
        return metrics.sure_limit(self.problem, self.metric, reach)

    def __repr__(self) -> str:
        return f"Claim({self.name!r} on {self.problem}{'' if self.applicable else ', unmet'})"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class OneStep(Claim):
    """One line of a proof: E[metric after the next step | now] ≤ bound, at every state.

    `verify` tests it at the states that runs reach. The other arguments are those of `Claim`.

    Args:
        bound: the right side, as a function of the present `(x, state, t)`.
        metric: V, as a function of `(x, state, t)`. It may be negative.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0], noise=1.0)
    >>> V = lambda x, state, t: x @ x
    >>> line = OneStep(problem, jsgd.sgd(0.5), lambda x, state, t: 0.25 * V(x, state, t) + 0.2, V)
    >>> jsgd.verify(line, steps=10).outcome  # the noise adds 0.25
    'violated (exact)'
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("bound", "metric"):
            checks.function(name, function := getattr(self, name), "a function of (x, state, t)")
            if inspect.getfullargspec(function).varargs and not metrics.takes_t(function):
                object.__setattr__(self, name, lambda x, state, t, f=function: f(x, state, t))
        if self.pathwise or self.probability or self.limit or self.average is not None:
            raise ValueError("OneStep takes no pathwise, probability, limit or average")

    def bound_at(self, steps: ArrayLike, quickly: bool = False) -> Floats:
        """1 where it is asserted, since what is reported is the left side over the right."""
        is_asserted = np.isin(steps, steps if self.at is None else self.at)
        return np.where(is_asserted, 1.0, np.inf)


def last_bound(claim: Claim, steps: int) -> float:
    within = [steps] if claim.at is None else [t for t in claim.at if t <= steps][-1:]
    return float(claim.bound_at(within).min(initial=np.inf))
