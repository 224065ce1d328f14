"""The moment recursion of one problem and method."""

import dataclasses

import jax
import numpy as np

from jsgd._core.precision import EPSILON, precision_of
from jsgd._core.trees import is_traced, to_device
from jsgd._core.types import Average, Floats, Iterate, Method, Progress, Steps, Tree
from jsgd._engine.dynamics import Dynamics
from jsgd._linear import moments
from jsgd._linear.noise import NotExactError, noise_of
from jsgd._linear.staged import LinearMethod
from jsgd.metrics import NAMED, Metrics, resolve
from jsgd.problems import Problem
from jsgd.problems.problem import as_problem
from jsgd.problems.quadratics.analysis import QuadraticAnalysis
from jsgd.problems.quadratics.spectrum import Spectrum
from jsgd.problems.starts import spread_at_start

_COLUMNS = {"sq_distance": 0, "gap": 1, "value": 1, "sq_grad_norm": 2}
_JITTER = 1e-11  # far above rounding, and too small to compound
_OVERFLOWING = 1e150


def _start_of(problem: Problem, hessian: Spectrum, is_dense: bool) -> tuple[Floats, Floats | None]:
    """Its mean, and any covariance in the eigenbasis."""
    if problem.start is None:
        return problem.x0, None
    if (spread := spread_at_start(problem)) is None:
        raise NotExactError(
            "the start's moments are unknown; give starting_at its mean and covariance"
        )
    root = hessian.into_basis(spread.root)
    return spread.mean, root.T @ root if is_dense else np.sum(root**2, axis=0)


class Recursion:
    """A problem and a method that are proved linear. Raises `NotExactError` otherwise."""

    def __init__(
        self,
        problem: Problem,
        method: Method,
        metrics: Metrics,
        iterate: Iterate,
        average: Average,
        x64: bool = True,
    ) -> None:
        problem = as_problem(problem)
        noise = noise_of(problem)
        assert isinstance(problem.analysis, QuadraticAnalysis)
        self._analysis = problem.analysis
        self._named = {}
        for name, metric in resolve(problem, metrics).items():
            if not isinstance(metric, str):
                raise NotExactError(f"the metric {name!r} is a function, not a named metric")
            if NAMED[metric].at in ("weighted", "least"):
                raise NotExactError(f"the metric {name!r} is not covered")
            self._named[name] = NAMED[metric]
        averaged = any(metric.at == "average" for metric in self._named.values())
        with jax.enable_x64(x64):
            dynamics = Dynamics(
                problem, method, "gap_of_average" if averaged else "value", iterate, average
            )
            self.method = LinearMethod.of(dynamics)
        hessian = self._analysis.hessian
        x0, scatter = _start_of(problem, hessian, noise.dense)
        sizes = np.abs(self._analysis.minimiser) + (0.0 if is_traced(x0) else np.abs(x0))
        self._system = moments.System(
            self.method,
            noise,
            problem.constants.exact_beta or 0.0,
            hessian.values.copy(),
            hessian.into_basis(x0).copy(),
            scatter,
            hessian.into_basis(self._analysis.minimiser).copy(),
            sizes if hessian.basis is None else np.full_like(hessian.values, np.linalg.norm(sizes)),
        )

    @property
    def program_epsilon(self) -> float:
        return self.method.transition.program.epsilon

    @property
    def epsilon(self) -> float:
        """Of the narrowest floats that the method computes in, or that its numbers came from."""
        return max(self.program_epsilon, precision_of(self.method.transition.constants))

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
        system = self._system
        size = len(self._system.x0)
        return system.noise.cost() + len(self.method.slots) ** 3 * size ** (1 + system.noise.dense)

    def curves(
        self, stops: Steps, jitter: moments.Jitter | None = None, progress: Progress = None
    ) -> dict[str, Floats]:
        system = dataclasses.replace(self._system, jitter=jitter)
        peaks = np.zeros(())
        curves = {name: np.empty(len(stops)) for name in self._named}
        state = None
        totals = np.zeros(3)
        end = int(stops[-1]) + 1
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
            rows = slice(*np.searchsorted(stops, [first, first + count]))
            with np.errstate(over="ignore"):
                found, totals = self._picked(values, totals, first, stops[rows])
            for name, curve in found.items():
                curves[name][rows] = curve
            if progress:
                progress((first + count) / end)
        return curves

    @property
    def is_traced(self) -> bool:
        return is_traced(self._system)

    def traced_curves(self, stops: Steps) -> dict[str, Tree]:
        values = moments.all_values(to_device(self._system), int(stops[-1]) + 1)
        return self._picked(values, np.zeros(3), 0, stops)[0]

    def _picked(
        self, values: Tree, totals: Floats, first: int, stops: Steps
    ) -> tuple[dict[str, Tree], Floats]:
        """From the values of the steps from `first`, in NumPy or JAX; and the totals after them."""
        xp = values.__array_namespace__()
        sums = xp.cumsum(xp.concatenate([totals[None], values[:, 0]]), axis=0)
        t = np.arange(first, first + len(values))[:, None]
        means = xp.where(t > 0, sums[:-1] / np.maximum(t, 1), values[:, 0])
        by_point = {"last": values[:, 0], "average": values[:, -1], "mean": means}
        return {
            name: by_point[at][stops - first, _COLUMNS[quantity]]
            + (self._analysis.minimum if quantity == "value" else 0.0)
            for name, (quantity, at, _) in self._named.items()
        }, sums[-1]
