"""What can be measured at a step."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp

from jsgd._core import checks
from jsgd._core.closures import signature_of
from jsgd._core.trees import distance
from jsgd._core.types import Floats, Function, Params
from jsgd.problems import Problem
from jsgd.problems.objective import Objective, Optimum
from jsgd.problems.penalties import Penalty
from jsgd.problems.quantities import quantity_at
from jsgd.problems.sampling.randomness import sample_at
from jsgd.problems.tracing import TracedError

Metric = str | Function
Metrics = Metric | Sequence[str] | Mapping[str, Metric] | None

# Where F is unknown, this many fresh samples estimate it for each seed.
_ESTIMATE_SAMPLES = 64


class Named(NamedTuple):
    """A quantity, taken at the "last" iterate, at the "average" one, or as a "mean", a
    "weighted" mean or the "least" over steps."""

    quantity: Literal["gap", "value", "sq_distance", "sq_grad_norm"]
    at: Literal["last", "average", "mean", "weighted", "least"]
    label: str


NAMED = {
    "gap": Named("gap", "last", r"$\mathrm{E}\,F(x^t) - F^*$"),
    "value": Named("value", "last", r"$\mathrm{E}\,F(x^t)$"),
    "sq_distance": Named("sq_distance", "last", r"$\mathrm{E}\,\Vert x^t - x^*\Vert^2$"),
    "sq_grad_norm": Named("sq_grad_norm", "last", r"$\mathrm{E}\,\Vert\nabla F(x^t)\Vert^2$"),
    "gap_of_average": Named("gap", "average", r"$\mathrm{E}\,F(\bar x^t) - F^*$"),
    "sq_distance_of_average": Named(
        "sq_distance", "average", r"$\mathrm{E}\,\Vert\bar x^t - x^*\Vert^2$"
    ),
    "mean_gap": Named("gap", "mean", r"mean of $\mathrm{E}\,F(x^k) - F^*$, $k < t$"),
    "mean_sq_grad_norm": Named(
        "sq_grad_norm", "mean", r"mean of $\mathrm{E}\,\Vert\nabla F(x^k)\Vert^2$, $k < t$"
    ),
    "least_gap": Named("gap", "least", r"$\mathrm{E}\,\min_{k \leq t} F(x^k) - F^*$"),
    "least_sq_grad_norm": Named(
        "sq_grad_norm", "least", r"$\mathrm{E}\,\min_{k \leq t} \Vert\nabla F(x^k)\Vert^2$"
    ),
    "weighted_sq_grad_norm": Named(
        "sq_grad_norm", "weighted", r"weighted mean of $\mathrm{E}\,\Vert\nabla F(x^k)\Vert^2$"
    ),
}


@dataclasses.dataclass(frozen=True)
class OfPoint:
    """A metric of our own: a function of the measured iterate, or of its average, and of t."""

    function: Callable[[jax.Array, jax.Array], jax.Array]
    is_averaged: bool

    def __call__(self, x: jax.Array, t: jax.Array) -> jax.Array:
        return self.function(x, t)


def takes_t(function: Function) -> bool:
    """Whether it needs a third argument, after x and the state."""
    try:
        signature_of(function).bind(None, None)
    except TypeError:
        return True
    return False


def is_averaged(metric: Metric) -> bool:
    if isinstance(metric, str):
        return NAMED[metric].at == "average"
    return isinstance(metric, OfPoint) and metric.is_averaged


def named(metric: Metric) -> Named | None:
    return NAMED[metric] if isinstance(metric, str) else None


def needs_optimum(metric: Metric) -> bool:
    return isinstance(metric, str) and NAMED[metric].quantity in ("gap", "sq_distance")


def is_estimated(problem: Problem, metric: Metric) -> bool:
    """Whether the metric is itself a random estimate."""
    exact = not isinstance(metric, str) or NAMED[metric].quantity == "sq_distance"
    return problem.objective.estimated and not exact


def default_metric(problem: Problem) -> str:
    try:
        optimum = problem.constants.optimum
    except TracedError:
        optimum = None
    if problem.objective.has_loss:
        return "value" if optimum is None or optimum.lower is None else "gap"
    return "sq_grad_norm" if optimum is None or optimum.x is None else "sq_distance"


def _check_measurable(problem: Problem, name: str) -> None:
    quantity, at, _ = NAMED[name]
    objective = problem.objective
    missing = ""
    if quantity in ("gap", "value") and objective.estimated and not objective.has_loss:
        missing = "a loss, and this problem has only grad. Measure 'sq_distance'"
    elif quantity == "gap" and problem.constants.f_star is None:
        missing = "F*. Pass constants={'f_star': ...}, or measure 'value' or 'sq_grad_norm'"
    elif quantity == "sq_distance" and problem.constants.x_star is None:
        missing = "x*. Pass x_star= to the problem"
    elif quantity == "sq_grad_norm" and problem.penalty is not None:
        missing = "a smooth objective, since ∇F is not 0 at x*. Measure 'gap' or 'sq_distance'"
    elif at in ("mean", "weighted", "least") and objective.estimated:
        missing = "F itself. Pass value= to the problem"
    if missing and needs_optimum(name) and problem.analysis.convex:
        if not problem.unconstrained and problem.domain is not problem.ball:
            missing = (
                "x* and F* of the constrained problem, and none was certified. That takes a known "
                "L, or the hinge or absolute loss; and mu above 0, a bounded domain or with_l1. "
                "Standardise the columns, set l2 above 0, or measure 'value'"
            )
        elif problem.analysis.non_negative:
            missing = (
                "x* and F*, which float64 cannot resolve on columns so nearly dependent. "
                "Standardise them, set l2 above 0, or measure 'value'"
            )
    if missing:
        raise ValueError(f"the metric {name!r} needs {missing}.")


def resolve(problem: Problem, metrics: Metrics) -> dict[str, Metric]:
    """The checked metrics, by name."""
    if metrics is None:
        metrics = default_metric(problem)
    if callable(metrics):
        metrics = {"metric": metrics}
    if isinstance(metrics, str):
        metrics = [metrics]
    if not isinstance(metrics, Mapping):
        metrics = {checks.one_of("a metric's name", name, NAMED): name for name in metrics}
    if not metrics:
        raise checks.refuse("metrics", "at least one name or function", metrics)
    for metric in metrics.values():
        if not callable(metric):
            _check_measurable(problem, checks.one_of("a metric's name", metric, NAMED))
    return dict(metrics)


def resolve_one(problem: Problem, metric: Metric | None) -> tuple[str, Metric]:
    """One checked metric, and its name."""
    if not (metric is None or isinstance(metric, str) or callable(metric)):
        raise checks.refuse("metric", "one name or function", metric)
    return next(iter(resolve(problem, metric).items()))


class Yardstick(NamedTuple):
    """What the named quantities are computed from, on the device."""

    objective: Objective
    penalty: Penalty | None
    optimum: Optimum | None

    def evaluate(self, quantity: str, x: Params, key: jax.Array | None = None) -> jax.Array:
        """Only an objective that must be estimated uses `key`."""
        if quantity == "sq_distance" or not self.objective.estimated:
            return quantity_at(quantity, *self, x)
        assert key is not None
        estimate = _estimate(quantity, self.objective, self.optimum, x, key)
        return estimate if self.penalty is None else estimate + self.penalty.value(x)


def _estimate(
    quantity: str, objective: Objective, optimum: Optimum | None, x: Params, key: jax.Array
) -> jax.Array:
    block = objective.draw(key, 2, _ESTIMATE_SAMPLES // 2)
    halves = jax.vmap(sample_at, (None, 0))(block, jnp.arange(2))
    if quantity == "sq_grad_norm":
        # The product of two independent estimates has no variance in its mean; a square would.
        grads = jax.vmap(objective.grad, (None, 0))(x, halves)
        return sum(jnp.vdot(*leaf) for leaf in jax.tree.leaves(grads))  # type: ignore[return-value]
    value = jax.vmap(objective.loss, (None, 0))(x, halves).mean()
    return value if optimum is None or quantity == "value" else value - optimum.lower


def sure_limit(problem: Problem, metric: Metric, reach: Floats) -> Floats | None:
    """An upper limit on the metric while ‖x‖ ≤ reach, or None if none is known."""
    if not isinstance(metric, str) or not needs_optimum(metric):
        return None
    if NAMED[metric].quantity == "gap":
        return None if problem.penalty else problem.analysis.gap_limit(problem.domain, reach)
    return (reach + distance(problem.constants.x_star)) ** 2
