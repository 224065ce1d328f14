"""Mean curves over many seeds."""

import dataclasses
from typing import Any

import numpy as np

from jsgd._core import checks
from jsgd._core.checks import Floats
from jsgd._core.exports import PathLike
from jsgd._core.steps import Record, Steps, recorded_steps
from jsgd._core.storage import Result
from jsgd._drivers.provenance import run_settings, versions
from jsgd._engine.dynamics import Average, Iterate
from jsgd._engine.ensemble import Ensemble, Progress
from jsgd._engine.methods import Method
from jsgd._engine.run.groups import Divergence
from jsgd._stats.summary import Summary
from jsgd.metrics import Metrics
from jsgd.problems import Problem


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Run(Result, tag="Run"):
    """`run[name]` has a metric's `mean`, `stderr`, `min` and `max` at each of `run.steps`.

    Attributes:
        diverged: how many seeds had a non-finite iterate or metric. They stay in the statistics.
        first_diverged: the `step` and `seed` of the first, or None. `replay` shows it in full.
        per_seed: if asked for, each metric as [step, seed].
    """

    steps: Steps
    summaries: dict[str, Summary]
    seeds: int
    diverged: int
    first_diverged: Divergence | None
    per_seed: dict[str, Floats] | None
    settings: dict[str, Any]
    versions: dict[str, str]

    def __getitem__(self, name: str) -> Summary:
        if name not in self.summaries:
            raise KeyError(f"{name!r} was not measured; this run has {list(self.summaries)}")
        return self.summaries[name]

    def __repr__(self) -> str:
        last = ", ".join(
            f"{name} = {summary.mean[-1]:.4g} ± {summary.stderr[-1]:.2g}"
            for name, summary in self.summaries.items()
        )
        return (
            f"Run({self.seeds} seeds, {self.diverged} diverged; at step {self.steps[-1]}, {last})"
        )


def simulate(
    problem: Problem,
    method: Method,
    *,
    steps: int,
    seeds: int = 4096,
    key: Any = 0,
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
        progress: is called with the share of the work that is done.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0], noise=1.0)
    >>> run = simulate(problem, jsgd.sgd(0.5), steps=50, record=[0, 50])
    >>> run["gap"].mean.round(1).tolist()  # the floor is η/(2(2 − η)) = 1/6
    [0.5, 0.2]
    """
    steps, seeds = checks.integer("steps", steps, 1), checks.integer("seeds", seeds, 1)
    stops = recorded_steps(record, steps)
    ensemble = Ensemble(problem, method, key, metrics, iterate, average)
    summary, table, tally = ensemble.summaries(
        range(seeds), stops, steps, kept=seeds * per_seed, progress=progress, checkpoint=checkpoint
    )
    columns = list(enumerate(ensemble.dynamics.metrics))
    return Run(
        stops,
        {name: summary.select(np.s_[:, column]) for column, name in columns},
        seeds,
        tally.diverged,
        tally.first,
        {name: table[:, column] for column, name in columns} if per_seed else None,
        run_settings(problem, key, steps=steps, seeds=seeds),
        versions(),
    )
