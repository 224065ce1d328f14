"""Mean curves over many seeds."""

from typing import Any

import jax
import numpy as np

from jsgd._core import checks
from jsgd._core.memory import check_memory
from jsgd._core.progress import shows_progress
from jsgd._core.steps import recorded_steps
from jsgd._core.trees import without_keys
from jsgd._core.types import Average, Iterate, KeyLike, Method, PathLike, Progress, Record
from jsgd._drivers.provenance import run_settings, versions
from jsgd._engine.dynamics import Dynamics
from jsgd._engine.ensemble import Ensemble
from jsgd._engine.keys import as_key, seed_key
from jsgd._engine.paths import path
from jsgd._results.curves import Run
from jsgd.metrics import Metrics, resolve
from jsgd.problems import Problem
from jsgd.problems.problem import as_problem


@shows_progress
def simulate(
    problem: Problem,
    method: Method,
    *,
    steps: int,
    seeds: int = 4096,
    key: KeyLike = 0,
    record: Record = None,
    metrics: Metrics = None,
    iterate: Iterate = None,
    average: Average = None,
    per_seed: bool = False,
    checkpoint: PathLike | None = None,
    progress: Progress = None,
) -> Run:
    """Runs independent seeds on all cores, in float64, and summarises them.

    Memory does not grow with `seeds` or `steps`, and seed k is the same path in every run with
    the same problem and key.

    Args:
        problem: from `jsgd.problems`.
        method: any optax gradient transformation.
        steps: the number of updates.
        seeds: the number of trajectories.
        key: an integer or a JAX key.
        record: a list of steps, or a count of log-spaced ones from 0. The default is 32.
        metrics: names, or a dict of functions of `(x, state)`. The default is "gap" if F* is known.
        iterate: the point measured, as a function of `(params, state)`. The default is `params`.
        average: the weights behind "gap_of_average": a schedule, or `average_iterates(...)`.
        per_seed: whether to keep every seed's values too, which takes memory for each.
        checkpoint: a file from which a run that was killed resumes, if it is called again.
        progress: is called with the share of the work that is done. By default, long work shows a
            bar in a terminal or a notebook; `False` silences it.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0], noise=1.0)
    >>> run = simulate(problem, jsgd.sgd(0.5), steps=50, record=[0, 50])
    >>> run["gap"].mean.round(1).tolist()  # the floor is η/(2(2 − η)) = 1/6
    [0.5, 0.2]
    """
    steps = checks.integer("steps", steps, 1)
    seeds = checks.integer("seeds", seeds, 1)
    stops = recorded_steps(record, steps)
    ensemble = Ensemble(problem, method, key, metrics, iterate, average)
    summary, table, totals = ensemble.summaries(
        range(seeds), stops, steps, kept=seeds * per_seed, progress=progress, checkpoint=checkpoint
    )
    columns = list(enumerate(ensemble.dynamics.metrics))
    return Run(
        stops,
        {name: summary.select(np.s_[:, column]) for column, name in columns},
        seeds,
        totals.diverged,
        totals.first,
        {name: table[:, column] for column, name in columns} if per_seed else None,
        run_settings(problem, key, steps=steps, seeds=seeds),
        versions(),
    )


def trajectory(
    problem: Problem,
    method: Method,
    key: KeyLike,
    *,
    steps: int,
    record: Record = None,
    metrics: Metrics = None,
    iterate: Iterate = None,
    average: Average = None,
) -> dict[str, Any]:
    """Runs one seed, in the caller's precision. It can go under `jit`, `vmap` and `grad`.

    The arguments are those of `simulate`, but here a metric may return any pytree, such as the
    iterate itself: `metrics={"x": lambda x, state: x}`.

    Args:
        problem: from `jsgd.problems`.
        method: any optax gradient transformation.
        key: an integer or a JAX key.
        steps: the number of updates.
        record: as for `simulate`.
        metrics: as for `simulate`.
        iterate: as for `simulate`.
        average: as for `simulate`.

    Returns:
        Each metric by name, with a leading axis over the recorded steps.

    >>> import jsgd
    >>> path = trajectory(jsgd.problems.quadratic([1.0]), jsgd.sgd(0.5), 0, steps=2, record=[0, 2])
    >>> path["gap"].tolist()
    [0.5, 0.03125]
    """
    stops = recorded_steps(record, checks.integer("steps", steps, 1))
    dynamics = Dynamics(problem, method, metrics, iterate, average)
    return path(dynamics, as_key(key), stops)


def replay(
    problem: Problem,
    method: Method,
    seed: int,
    *,
    steps: int,
    key: KeyLike = 0,
    record: Record = None,
    metrics: Metrics = None,
    iterate: Iterate = None,
    average: Average = None,
) -> dict[str, Any]:
    """Runs seed number `seed` of `simulate(problem, method, key=key)` again, in float64.

    Args:
        problem: from `jsgd.problems`.
        method: any optax gradient transformation.
        seed: the seed's number, from 0.
        steps: the number of updates.
        key: an integer or a JAX key.
        record: as for `simulate`.
        metrics: as for `simulate`.
        iterate: as for `simulate`.
        average: as for `simulate`.

    Returns:
        NumPy arrays over every step, or those in `record`: each metric by name, "steps", the
        iterates "x", and the method's "state".

    >>> import jsgd
    >>> replay(jsgd.problems.quadratic([1.0]), jsgd.sgd(0.5), 7, steps=2)["x"].tolist()
    [[1.0], [0.5], [0.25]]
    """
    steps = checks.integer("steps", steps, 1)
    seed = checks.integer("seed", seed, 0)
    wanted = {
        "x": lambda x, state: problem.objective.parameters(x),
        "state": lambda x, state: without_keys(state),
        **resolve(as_problem(problem), metrics),
    }
    options: dict[str, Any] = {
        "steps": steps,
        "metrics": wanted,
        "iterate": iterate,
        "average": average,
    }
    with jax.enable_x64(True):
        own = seed_key(key, seed)
        first = jax.eval_shape(lambda: trajectory(problem, method, own, record=[0], **options))
        count = steps + 1 if record is None else len(recorded_steps(record, steps))
        size = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(first))
        check_memory(3 * count * size, "Record fewer steps.")
        stops = np.arange(steps + 1) if record is None else recorded_steps(record, steps)
        found = jax.jit(lambda key: trajectory(problem, method, key, record=stops, **options))(own)
        return {"steps": stops, **jax.tree.map(np.asarray, found)}
