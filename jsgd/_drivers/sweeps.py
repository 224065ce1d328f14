"""One method over a grid of hyperparameters and batch sizes."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from jsgd import metrics
from jsgd._core import checks
from jsgd._core.closures import signature_of
from jsgd._core.progress import shows_progress
from jsgd._core.steps import recorded_steps
from jsgd._core.types import Average, Floats, Iterate, KeyLike, Method, Progress, Record, Steps
from jsgd._drivers.provenance import run_settings, versions
from jsgd._engine.ensemble import Ensemble, share_of
from jsgd._engine.methods import as_method
from jsgd._linear.noise import NotExactError
from jsgd._linear.recursion import Recursion
from jsgd._results.grid import COLUMNS, Sweep
from jsgd._stats.summary import Summary
from jsgd.claims import Claim
from jsgd.metrics import Metric
from jsgd.problems import Problem
from jsgd.problems.problem import as_problem
from jsgd.problems.quadratics.approximation import linearised_at_optimum

MAX_CELLS = 100_000
_DRIFT = 0.05  # the change over the second half of a run that still counts as settled
_COUPLED_SEEDS = 64
_LONG_RUN = 2**20
_STEP_SIZE_NAMES = {"step_size", "learning_rate", "lr", "eta"}  # of one and the same thing


def _cells(grid: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    if not isinstance(grid, Mapping) or not grid:
        raise checks.refuse("grid", "a dict of lists, such as {'step_size': [0.1, 0.01]}", grid)
    axes = {}
    for name, values in grid.items():
        if name in COLUMNS:
            raise checks.refuse("a name in grid", f"none of {COLUMNS}", name)
        values = values.tolist() if hasattr(values, "tolist") else values
        if not isinstance(values, list | tuple | range) or not len(values):
            raise checks.refuse(f"grid[{name!r}]", "a list of at least one value", values)
        axes[name] = values
    if (count := math.prod(map(len, axes.values()))) > MAX_CELLS:
        raise checks.refuse("the number of cells in grid", f"at most {MAX_CELLS:,}", count)
    return [dict(zip(axes, cell, strict=True)) for cell in itertools.product(*axes.values())]


def _is_steady(late: Summary) -> bool:
    """Whether the mean and the spread are the same halfway and at the end. A run that has barely
    left its start has a flat mean too, but its spread grows as √t."""
    if not (np.isfinite(late.mean).all() and np.all(late.spread > 0)):
        return False
    allowed = _DRIFT * abs(late.mean[1]) + 3 * np.hypot(*late.stderr)
    growth = abs(math.log(late.spread[1] / late.spread[0]))
    return bool(
        abs(late.mean[1] - late.mean[0]) <= allowed
        and growth <= 0.15 + 6 / math.sqrt(late.seeds[0])
    )


def _forgot_its_start(from_x0: Floats, from_optimum: Floats) -> bool:
    """Runs that share their samples meet, unless a slow direction still remembers x⁰."""
    difference = Summary.of(from_x0 - from_optimum)
    allowed = _DRIFT * abs(from_x0.mean()) + 3 * np.nan_to_num(difference.stderr)
    return bool(abs(difference.mean) <= allowed)


def _claim_of(theorem: Callable[..., Claim], problem: Problem, values: dict[str, Any]) -> Claim:
    signature = signature_of(theorem)
    taken = _STEP_SIZE_NAMES & signature.parameters.keys()
    given = _STEP_SIZE_NAMES & values.keys()
    if len(taken) == len(given) == 1:
        values = {min(taken) if name in given else name: value for name, value in values.items()}
    try:
        signature.bind(problem, **values)
    except TypeError as error:
        raise ValueError(
            f"theorem must take the grid's names, {', '.join(values)}, as keywords; {error}"
        ) from None
    return theorem(problem, **values)


def _theorem_floor(claim: Claim) -> float:
    if not claim.applicable:
        return np.nan
    floor = claim.parameters.get("floor")
    return float(claim.bound_at([_LONG_RUN])[0] if floor is None else floor)


def _stationary(
    problem: Problem, method: Method, metric: Metric, iterate: Iterate, steps: int
) -> float:
    """The exact mean once it has stopped changing, or NaN if it does not."""
    try:
        recursion = Recursion(problem, method, {"floor": metric}, iterate, None)
    except NotExactError as error:
        raise NotExactError(f"linearised=True needs an exact expectation, but {error}") from None
    while True:
        half, end = recursion.curves(np.array([steps // 2, steps]))["floor"].tolist()
        if abs(end - half) <= 1e-3 * end < np.inf:
            return end
        if steps >= _LONG_RUN:
            return np.nan
        steps *= 4


@shows_progress
def sweep(
    problem: Problem,
    factory: Callable[..., Method],
    grid: Mapping[str, Sequence[Any]],
    *,
    steps: int,
    seeds: int = 1024,
    key: KeyLike = 0,
    record: Record = 2,
    metric: Metric | None = None,
    iterate: Iterate = None,
    average: Average = None,
    theorem: Callable[..., Claim] | None = None,
    linearised: bool = False,
    progress: Progress = None,
) -> Sweep:
    """Runs `factory(**cell)` for every cell of a grid, on shared samples.

    It compiles once for each batch size, and not for each value, even inside a schedule.

    Args:
        problem: from `jsgd.problems`.
        factory: builds a method from the grid's names, as keywords. It may be any Python.
        grid: the values for each name. "batch_size" goes to the problem instead.
        record: the steps of each cell's curve. The middle and last steps are always recorded.
        metric: one name or function.
        theorem: adds the floor of `theorem(problem, **cell)`, such as `theorems.fixed_step`.
        linearised: adds the floor of the quadratic problem that matches this one at x*.
        progress: as for `simulate`.
        steps: the number of updates.
        seeds: the number of trajectories.
        key: an integer or a JAX key.
        iterate: as for `simulate`.
        average: as for `simulate`.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0], noise=1.0)
    >>> result = sweep(problem, jsgd.sgd, {"step_size": [0.02, 0.04, 0.08]}, steps=1000)
    >>> round(result.fit_floor().exponents["step_size"].exponent)
    1
    """
    steps = checks.integer("steps", steps, 2)
    seeds = checks.integer("seeds", seeds, 2)
    if not callable(factory):
        raise checks.refuse(
            "factory", "a function that returns a method, such as jsgd.sgd", factory
        )
    name, chosen = metrics.resolve_one(as_problem(problem), metric)
    stops = np.union1d(recorded_steps(record, steps), [steps // 2, steps])
    cells = _cells(grid)
    sizes = dict.fromkeys(cell.get("batch_size") for cell in cells)
    by_size = {size: problem if size is None else problem.with_batch_size(size) for size in sizes}
    arguments = [{k: v for k, v in cell.items() if k != "batch_size"} for cell in cells]
    # Everything that can be refused is built before the first run.
    runs = [
        (by_size[cell.get("batch_size")], as_method(factory(**values)))
        for cell, values in zip(cells, arguments, strict=True)
    ]
    floors: dict[str, list[float]] = {}
    if theorem is not None:
        claims = [
            _claim_of(theorem, p, values) for (p, _), values in zip(runs, arguments, strict=True)
        ]
        if other := {claim.metric for claim in claims if claim.applicable} - {chosen}:
            raise checks.refuse("theorem", f"about the sweep's metric, {name!r}", other.pop())
        floors["theorem_floor"] = list(map(_theorem_floor, claims))
    if linearised:
        local = {p: linearised_at_optimum(p) for p in by_size.values()}
        floors["linearised_floor"] = [
            _stationary(local[p], m, chosen, iterate, steps) for p, m in runs
        ]

    def run_cell(index: int) -> tuple[Summary, int, bool]:
        cell_problem, method = runs[index]

        def ensemble(problem: Problem) -> Ensemble:
            return Ensemble(problem, method, key, {name: chosen}, iterate, average)

        report = share_of(progress, index, len(runs))
        return _run_cell(ensemble, cell_problem, stops, seeds, report)

    summaries, diverged, settled = zip(*map(run_cell, range(len(runs))), strict=True)
    curves = Summary(*map(np.stack, zip(*summaries, strict=True)))
    settings = run_settings(problem, steps=steps, seeds=seeds, key=key)
    return Sweep.of(cells, name, stops, curves, diverged, settled, floors, settings, versions())


def _run_cell(
    ensemble: Callable[[Problem], Ensemble],
    problem: Problem,
    stops: Steps,
    seeds: int,
    progress: Progress,
) -> tuple[Summary, int, bool]:
    main = ensemble(problem)
    coupled = range(min(seeds, _COUPLED_SEEDS))
    summary, first_seeds, totals = main.summaries(
        range(seeds), stops, kept=len(coupled), progress=progress
    )
    summary = summary.select(np.s_[:, 0])
    half = int(np.searchsorted(stops, stops[-1] // 2))
    settled = not totals.diverged and _is_steady(summary.select([half, -1]))
    if settled and any(map(metrics.needs_optimum, main.dynamics.metrics.values())):
        x_star = problem.constants.x_star
        if x_star is not None:
            from_optimum = ensemble(problem.starting_at(x_star)).values(coupled, stops[-1:])
            settled = _forgot_its_start(first_seeds[-1, 0], from_optimum[0, 0])
    return summary, totals.diverged, settled
