"""Exact mean curves."""

import jax
import jax.numpy as jnp

from jsgd._core import checks
from jsgd._core.progress import shows_progress
from jsgd._core.steps import recorded_steps
from jsgd._core.trees import is_traced
from jsgd._core.types import Average, Iterate, Method, Progress, Record
from jsgd._engine import seeding
from jsgd._linear.noise import NotExactError
from jsgd._linear.recursion import Recursion
from jsgd._results.curves import Expectation
from jsgd.metrics import NAMED, Metrics
from jsgd.problems.problem import Problem


@shows_progress
def expect(
    problem: Problem,
    method: Method,
    *,
    steps: int,
    record: Record = None,
    metrics: Metrics = None,
    iterate: Iterate = None,
    average: Average = None,
    progress: Progress = None,
) -> Expectation:
    """Exact expectations, for a linear method on a quadratic, streaming or least-squares problem.

    The recurrence is read off the transformation itself, so your own linear method is exact too.
    The arguments are those of `simulate`. By default it gives every named metric of the last
    iterate, and with `average`, those of the average too.

    It returns NumPy's float64. If the method's numbers or the start are traced, by `jit`, `vmap`
    or `grad`, it returns JAX arrays in the caller's precision.

    Args:
        problem: from `jsgd.problems`.
        method: any optax gradient transformation.
        steps: the number of updates.
        record: as for `simulate`.
        metrics: as for `simulate`.
        iterate: as for `simulate`.
        average: as for `simulate`.
        progress: as for `simulate`.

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
    arguments = (problem, method, metrics, iterate, average)
    try:
        with jax.core.eval_context():
            if not (is_traced(problem) or (recursion := Recursion(*arguments)).is_traced):
                with seeding.no_host_draws([method, iterate, average]):
                    recursion.method.check_repeats(Recursion(*arguments).method)
                return Expectation(stops, recursion.curves(stops, progress=progress))
        recursion = Recursion(*arguments, x64=jnp.result_type(float) == jnp.float64)
    except NotExactError as error:
        raise NotExactError(f"No exact expectation: {error}. Use simulate instead.") from None
    return Expectation(stops, recursion.traced_curves(stops))
