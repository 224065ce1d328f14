"""Several methods on the same samples."""

import dataclasses
import itertools
from collections.abc import Callable, Mapping

import numpy as np

from jsgd import metrics
from jsgd._core import checks
from jsgd._core.progress import shows_progress
from jsgd._core.steps import recorded_steps
from jsgd._core.types import (
    Average,
    Data,
    Floats,
    Iterate,
    KeyLike,
    Method,
    Progress,
    Record,
    Steps,
)
from jsgd._drivers.provenance import run_settings, versions
from jsgd._drivers.spending import Spending, first_state
from jsgd._engine.ensemble import Ensemble, share_of
from jsgd._results.comparison import Comparison
from jsgd._stats.summary import Summary
from jsgd.metrics import Metric
from jsgd.problems import Problem
from jsgd.problems.problem import as_problem
from jsgd.transforms.cost import steps_per_round

_VALUES_HELD = 2**22  # for each method, while the differences are taken


@dataclasses.dataclass(frozen=True)
class Contender:
    """A method in `compare` that needs its own sampling, measured point or metric."""

    method: Method
    problem: Problem | None = None
    metric: Metric | None = None
    iterate: Iterate = None
    average: Average = None


def gradient_evaluations(problem: Problem, method: Method, steps: Data) -> Floats:
    """The single-example gradients that `steps` updates cost, on average.

    Calls of `sample_grad`, `grad_fn` and `full_grad`, and derivatives of `value_fn`, are counted
    in a short run. A `Cost` in the method's state is used where it covers them.

    Args:
        problem: from `jsgd.problems`.
        method: any optax gradient transformation.
        steps: a number of updates, or an array of them.

    >>> import jsgd
    >>> float(gradient_evaluations(jsgd.problems.quadratic([1.0]).minibatch(8), jsgd.sgd(0.1), 5))
    40.0
    """
    return Spending.of(problem, method, float(np.max(steps))).within(steps)


def _steps_within(problem: Problem, method: Method, budgets: Steps) -> Steps:
    """The most updates that each budget pays for."""
    spending = Spending.of(
        problem, method, int(budgets[-1]) // problem.sampler.gradients, int(budgets[-1])
    )
    low, high = np.zeros_like(budgets), budgets + 1
    while np.any(high - low > 1):
        middle = (low + high) // 2
        paid = spending.within(middle) <= budgets
        low, high = np.where(paid, middle, low), np.where(paid, high, middle)
    return low


def _steps_of_rounds(problem: Problem, method: Method, rounds: Steps) -> Steps:
    steps = rounds * steps_per_round(first_state(problem, method))
    checks.integer("the steps that these rounds take", steps[-1], 1)
    return steps


_STEPS_FOR: dict[str, Callable[[Problem, Method, Steps], Steps]] = {
    "steps": lambda problem, method, steps: steps,
    "evaluations": _steps_within,
    "rounds": _steps_of_rounds,
}


@shows_progress
def compare(
    problem: Problem,
    methods: Mapping[str, Method | Contender],
    *,
    steps: int | None = None,
    evaluations: int | None = None,
    rounds: int | None = None,
    seeds: int = 1024,
    key: KeyLike = 0,
    record: Record = None,
    metric: Metric | None = None,
    progress: Progress = None,
) -> Comparison:
    """Runs each method on the same samples, and takes their differences seed by seed.

    Args:
        problem: from `jsgd.problems`.
        methods: optax transformations or `Contender`s, by name. The first is the baseline.
        steps: compares after equal numbers of updates, up to this one.
        evaluations: instead compares after equal numbers of single-example gradients.
        rounds: instead compares after equal numbers of rounds of communication. A step is one
            round, unless a `Cost` in the state says otherwise, as that of `local_sgd` does.
        record: as for `simulate`, in the same unit. Costs are evenly spaced by default.
        metric: one name or function.
        seeds: the number of trajectories.
        key: an integer or a JAX key.
        progress: as for `simulate`.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0], noise=1.0)
    >>> result = compare(problem, {"large": jsgd.sgd(0.5), "small": jsgd.sgd(0.1)}, steps=200)
    >>> bool(result.difference("small").high[-1] < 0)
    True
    """
    limits = {"steps": steps, "evaluations": evaluations, "rounds": rounds}
    given = [unit for unit, limit in limits.items() if limit is not None]
    if len(given) != 1:
        raise ValueError(
            f"compare needs either steps or evaluations or rounds; got {given or 'none'}"
        )
    (against,) = given
    horizon = checks.integer(against, limits[against], 1)
    if record is None and steps is None:  # costs are read on a linear axis
        record = np.linspace(0, horizon, 41).astype(np.int64)
    grid = recorded_steps(record, horizon)
    seeds = checks.integer("seeds", seeds, 2)
    if not isinstance(methods, Mapping) or len(methods) < 2:
        raise checks.refuse("methods", "a dict of at least two methods, by name", methods)
    name, chosen = metrics.resolve_one(as_problem(problem), metric)
    ensembles = {}
    stops = {}
    for label, entry in methods.items():
        one = entry if isinstance(entry, Contender) else Contender(entry)
        own = one.problem or problem
        measured = {name: one.metric or chosen}
        ensembles[str(label)] = Ensemble(own, one.method, key, measured, one.iterate, one.average)
        stops[str(label)] = _STEPS_FOR[against](own, one.method, grid)

    pairs = list(itertools.combinations(ensembles, 2))
    size = max(2, _VALUES_HELD // len(grid))
    chunks = [range(first, min(first + size, seeds)) for first in range(0, seeds, size)]
    totals: list[Summary] = []
    diverged = dict.fromkeys(ensembles, 0)
    for number, chunk in enumerate(chunks):
        values = {}
        for index, (label, ensemble) in enumerate(ensembles.items()):
            distinct, rows = np.unique(stops[label], return_inverse=True)
            report = share_of(
                progress, number * len(ensembles) + index, len(chunks) * len(ensembles)
            )
            _, table, found = ensemble.summaries(chunk, distinct, kept=len(chunk), progress=report)
            values[label] = table[rows, 0]
            diverged[label] += found.diverged
        with np.errstate(invalid="ignore"):
            parts = [
                *map(Summary.of, values.values()),
                *(Summary.of(values[b] - values[a]) for a, b in pairs),
            ]
        totals = list(map(Summary.merge, totals, parts, strict=True)) if totals else parts
    settings = run_settings(problem, **{against: horizon}, seeds=seeds, key=key)
    curves = dict(zip(ensembles, totals, strict=False))
    return Comparison(
        against, grid, name, stops, curves, totals[len(curves) :], diverged, settings, versions()
    )
