"""Exact mean curves."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jsgd._core import checks
from jsgd._core.checks import Floats
from jsgd._core.precision import EPSILON, precision_of
from jsgd._core.steps import Record, Steps, recorded_steps
from jsgd._core.storage import Result
from jsgd._engine import seeding
from jsgd._engine.compile.kernel import check_steady
from jsgd._engine.compile.staging import stage
from jsgd._engine.dynamics import Average, Dynamics, Iterate, State, as_problem
from jsgd._engine.keys import key_type
from jsgd._engine.methods import Method
from jsgd._linear import moments
from jsgd._linear.linearity import LINEAR, ZERO, Unproved, prove
from jsgd._linear.noise import NotExactError, noise_of
from jsgd.metrics import NAMED, Metrics, resolve
from jsgd.problems import Problem
from jsgd.problems.quadratics.analysis import QuadraticAnalysis
from jsgd.transforms.averaging import averaged_iterate

_COLUMNS = {"sq_distance": 0, "gap": 1, "value": 1, "sq_grad_norm": 2}
_JITTER = 1e-11  # far above rounding, and too small to compound
_OVERFLOWING = 1e150


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Expectation(Result, tag="Expectation"):
    """`expectation[name]` is a metric's exact mean at each of `expectation.steps`."""

    steps: Steps
    curves: dict[str, Floats]

    def __getitem__(self, name: str) -> Floats:
        if name not in self.curves:
            raise KeyError(
                f"{name!r} was not computed; pass it in metrics=. Got {list(self.curves)}"
            )
        return self.curves[name]

    def __repr__(self) -> str:
        last = ", ".join(f"{name} = {curve[-1]:.6g}" for name, curve in self.curves.items())
        return f"Expectation(at step {self.steps[-1]}, {last})"


class Recursion:
    """A problem and a method that are proved linear. Raises `NotExactError` otherwise."""

    def __init__(
        self, problem: Problem, method: Method, metrics: Metrics, iterate: Iterate, average: Average
    ) -> None:
        noise = noise_of(as_problem(problem))
        assert isinstance(problem.analysis, QuadraticAnalysis)
        self._analysis, self._named = problem.analysis, {}
        for name, metric in resolve(problem, metrics).items():
            if not isinstance(metric, str):
                raise NotExactError(f"the metric {name!r} is a function, not a named metric")
            if NAMED[metric].at == "weighted":
                raise NotExactError(f"the metric {name!r} is not covered")
            self._named[name] = NAMED[metric]
        averaged = any(metric.at == "average" for metric in self._named.values())
        with jax.enable_x64(True):
            dynamics = Dynamics(
                problem, method, "gap_of_average" if averaged else "value", iterate, average
            )
            staged = _stage(dynamics)
        hessian = self._analysis.hessian
        sizes = np.abs(problem.x0) + np.abs(self._analysis.minimiser)
        self._system = moments.System(
            *staged,
            noise,
            problem.constants.beta,
            hessian.values.copy(),
            hessian.into_basis(problem.x0).copy(),
            hessian.into_basis(self._analysis.minimiser).copy(),
            sizes if hessian.basis is None else np.full_like(sizes, np.linalg.norm(sizes)),
        )

    @property
    def program_epsilon(self) -> float:
        return self._system.transition.program.epsilon

    @property
    def epsilon(self) -> float:
        """Of the narrowest floats that the method computes in, or that its numbers came from."""
        return max(self.program_epsilon, precision_of(self._system.transition.constants))

    def check_repeats(self, again: "Recursion") -> None:
        """Refuses a method that gave other numbers when it was traced again."""
        ours, theirs = self._system, again._system
        if not (ours.start.repeats(theirs.start) and ours.transition.repeats(theirs.transition)):
            raise seeding.unrepeatable("the method")

    def rounding(
        self, stops: Steps, curve: Floats, epsilon: float, start_epsilon: float
    ) -> tuple[Floats, Floats]:
        """What one rounding of each term does to the first metric, whose values are `curve`.

        The recursion is run again with noise in their place, so errors fade as the method's do.

        Returns:
            The mean square that they add to the iterate, in the metric's units. And what
            cancellation can add to the metric itself, which is infinite if it overflowed and may
            have come back.
        """

        def response(jitter: moments.Jitter) -> tuple[Floats, Floats]:
            twin, *_ = self.curves(stops, jitter).values()
            with np.errstate(invalid="ignore"):
                return np.nan_to_num(np.maximum(twin - curve, 0.0)) / _JITTER, twin

        copies, start = (_JITTER * (e / epsilon) ** 2 for e in (EPSILON, start_epsilon))
        products, _ = response(moments.Jitter(copies=copies, products=_JITTER, start=start))
        sums, twin = response(moments.Jitter(sums=_JITTER))
        is_lost = ~np.isfinite(curve) & ~(twin > _OVERFLOWING)
        return epsilon**2 * products, np.where(is_lost, np.inf, EPSILON * sums)

    @property
    def cost(self) -> float:
        """Roughly, the multiplications in one step."""
        system, size = self._system, len(self._system.x0)
        return system.noise.cost() + len(system.slots) ** 3 * size ** (1 + system.noise.dense)

    def curves(self, stops: Steps, jitter: moments.Jitter | None = None) -> dict[str, Floats]:
        system, peaks = dataclasses.replace(self._system, jitter=jitter), np.zeros(())
        curves = {name: np.empty(len(stops)) for name in self._named}
        state, totals, end = None, np.zeros(3), int(stops[-1]) + 1
        length = int(np.clip(1e9 // self.cost, 1, moments.CHUNK))  # short enough to interrupt
        for first in range(0, end, length):
            count = min(length, end - first)
            with jax.enable_x64(True):
                state, table = moments.advance(system, state, count)
            values = np.asarray(table)[:count]
            if not np.isfinite(values).all():  # NaN is an overflow only after vast values
                vast = np.fmax.accumulate(np.fmax(values, peaks)) > _OVERFLOWING
                values = np.where(np.isnan(values) & vast, np.inf, values)
            peaks = np.fmax(peaks, values[-1])
            with np.errstate(over="ignore"):
                sums = np.cumsum(np.concatenate([totals[None], values[:, 0]]), axis=0)
            totals, t = sums[-1], np.arange(first, first + count)[:, None]
            means = np.where(t > 0, sums[:-1] / np.maximum(t, 1), values[:, 0])
            by_point = {"last": values[:, 0], "average": values[:, -1], "mean": means}
            rows = slice(*np.searchsorted(stops, [first, first + count]))
            for name, (quantity, at, _) in self._named.items():
                offset = self._analysis.minimum if quantity == "value" else 0.0
                curves[name][rows] = by_point[at][stops[rows] - first, _COLUMNS[quantity]] + offset
        return curves


def _stage(dynamics: Dynamics) -> tuple[Any, Any, tuple[int, ...]]:
    """The method's start and transition, and which leaves of its state are linear."""

    def transition(state: State, grads: jax.Array, sample: Any) -> tuple[State, list[jax.Array]]:
        points = [dynamics.point(state.params, state.method)]
        if state.average is not None:
            points.append(averaged_iterate(state.average))
        return dynamics.update(state, grads, sample), points

    x = jax.ShapeDtypeStruct(dynamics.problem.x0.shape, jnp.float64)
    start, state = stage(dynamics.start, jax.ShapeDtypeStruct((), key_type()), x)
    step, (following, points) = stage(transition, state, x, dynamics.sample_shapes())
    check_steady(state, following)
    kinds = prove(start, step)
    parameters = 1  # the leaf after t
    for kind in (kinds[parameters], *kinds[-len(points) :]):
        if kind not in (LINEAR, ZERO):
            why = kind.why if isinstance(kind, Unproved) else "measures a point that is a constant"
            raise NotExactError(f"the method is not proved linear: it {why}")
    return start, step, tuple(k for k, kind in enumerate(kinds[: -len(points)]) if kind == LINEAR)


def expect(
    problem: Problem,
    method: Method,
    *,
    steps: int,
    record: Record = None,
    metrics: Metrics = None,
    iterate: Iterate = None,
    average: Average = None,
) -> Expectation:
    """Exact expectations, for a linear method on a quadratic, streaming or least-squares problem.

    The recurrence is read off the transformation itself, so your own linear method is exact too.
    The arguments are those of `simulate`. By default it gives every named metric of the last
    iterate, and with `average`, those of the average too.

    Raises:
        NotExactError: if linearity is not proved, as for Adam, clipping or projection.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0], noise=1.0)
    >>> expect(problem, jsgd.sgd(0.5), steps=100, record=[0, 100])["gap"].round(12).tolist()
    [0.5, 0.166666666667]
    """
    stops = recorded_steps(record, checks.integer("steps", steps, 1))
    if metrics is None:
        points = ("last", "mean") if average is None else ("last", "mean", "average")
        metrics = [name for name, metric in NAMED.items() if metric.at in points]
    try:
        recursion = Recursion(problem, method, metrics, iterate, average)
    except NotExactError as error:
        raise NotExactError(f"No exact expectation: {error}. Use simulate instead.") from None
    with seeding.no_host_draws([method, iterate, average]):
        recursion.check_repeats(Recursion(problem, method, metrics, iterate, average))
    return Expectation(stops, recursion.curves(stops))
