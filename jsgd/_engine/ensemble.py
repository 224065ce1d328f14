"""Many seeds of one run, over all cores, devices and hosts."""

import functools
import threading
from collections.abc import Callable, Hashable
from typing import Any

import jax
import numpy as np

from jsgd._core import checks
from jsgd._core.memory import check_memory
from jsgd._core.trees import digest, is_traced
from jsgd._core.types import (
    Average,
    Floats,
    Iterate,
    KeyLike,
    Method,
    PathLike,
    Progress,
    Steps,
    Tree,
)
from jsgd._engine import seeding
from jsgd._engine.compile import inspection
from jsgd._engine.compile.kernel import Kernel, build_kernel, check_repeats
from jsgd._engine.compile.tiles import Tiling
from jsgd._engine.dynamics import Dynamics
from jsgd._engine.keys import as_key
from jsgd._engine.run import hosts, plain
from jsgd._engine.run.checkpoints import Checkpoint, Saver
from jsgd._engine.run.dispatch import run_locally
from jsgd._engine.run.groups import GroupRunner, Pace, Totals
from jsgd._engine.run.planning import for_run, plan, worker_count
from jsgd._engine.suitability import check_penalty_is_met
from jsgd._stats.summary import Summary
from jsgd.metrics import Metrics
from jsgd.problems import Problem
from jsgd.problems.tracing import TracedError

_BYTES_PER_STOP = 80  # of one group's statistics for one metric, in pieces and joined
_PROBED_STEPS = 32


def _reporter(progress: Progress, total: int) -> Callable[[int], None]:
    lock = threading.Lock()
    done = 0

    def report(amount: int) -> None:
        nonlocal done
        if progress:
            with lock:
                done += amount
                progress(done / total)

    return report


def share_of(progress: Progress, part: int, parts: int) -> Progress:
    """Reports the progress of one part as progress of the whole."""
    return (lambda share: progress((part + share) / parts)) if progress else None


class Ensemble:
    """A problem and a method, traced in float64 and ready to run any seeds for any steps."""

    def __init__(
        self,
        problem: Problem,
        method: Method,
        key: KeyLike,
        metrics: Metrics = None,
        iterate: Iterate = None,
        average: Average = None,
    ) -> None:
        if is_traced(problem):
            raise TracedError("running many seeds")
        with jax.enable_x64(True):
            self.key = as_key(key)
            self.dynamics = Dynamics(problem, method, metrics, iterate, average)
            check_penalty_is_met(self.dynamics, self.key)
        self._is_plain = plain.is_selected.get()
        if self._is_plain:
            return
        self._check_sample_is_keyed()
        # A second trace costs little beside compiling, but much beside a short, warm run.
        if (traced := ("traced twice", self.kernel.programs, self.tiling)) not in self._memo:
            self.check_repeats()
            self._memo[traced] = True

    @functools.cached_property
    def kernel(self) -> Kernel:
        with jax.enable_x64(True):
            return build_kernel(self.dynamics, self.key)

    @functools.cached_property
    def tiling(self) -> Tiling:
        with jax.enable_x64(True):
            return plan(self.dynamics, self.kernel)

    @property
    def _memo(self) -> dict[Hashable, Any]:
        return self.kernel.step.program.memo

    @functools.cached_property
    def precision(self) -> inspection.Precision:
        with jax.enable_x64(True):
            return inspection.precision(self.dynamics, self.kernel)

    @functools.cached_property
    def work(self) -> inspection.Work:
        return inspection.work(self.kernel, self.tiling.varies, self.tiling.block_steps)

    @functools.cached_property
    def is_indicator(self) -> bool:
        """Whether the first metric is a boolean."""
        with jax.enable_x64(True):
            return inspection.is_indicator(self.dynamics, self.key)

    def _check_sample_is_keyed(self) -> None:
        problem = self.dynamics.problem
        is_random = problem.unbiased and not problem.noiseless
        if not any(self.tiling.varies.samples) and is_random:
            raise seeding.keyless_sample()

    def check_repeats(self) -> None:
        """Refuses functions that draw on the host, whether when traced or in a callback."""
        self._check_sample_is_keyed()
        with jax.enable_x64(True), seeding.no_host_draws(self.dynamics.functions):
            check_repeats(self.kernel, build_kernel(self.dynamics.afresh(), self.key))
        if self.kernel.calls_back:
            first, second = (self.first_steps(_PROBED_STEPS) for _ in range(2))
            if not np.array_equal(first, second, equal_nan=True):
                raise seeding.unrepeatable("a callback")

    def first_steps(self, steps: int) -> Floats:
        """A quick look at one tile of seeds, from step 0 to `steps`, as [step, metric, seed]."""
        stops = np.arange(steps + 1)
        if self._is_plain:
            return self.values(range(self.tiling.tile), stops)
        runner = GroupRunner(self.tiling, self.kernel, self.key, stops, steps)
        return runner.first_steps(range(self.tiling.tile), stops)

    def run(
        self,
        seeds: range,
        stops: Steps,
        steps: int,
        summarise: Callable[[Floats, slice], tuple[Any, ...]],
        *,
        progress: Progress = None,
        checkpoint: PathLike | None = None,
        kept: int = 0,
        context: Tree = (),
    ) -> tuple[Totals, Floats]:
        """The merged statistics, and the first `kept` seeds' values as [stop, metric, seed].

        `context` has whatever numbers `summarise` depends on, so that a checkpoint can tell.
        """
        shape = (len(stops), len(self.dynamics.metrics), kept)
        each_stop = 8 * kept + _BYTES_PER_STOP * (2 * worker_count() + 1)
        check_memory(
            shape[0] * shape[1] * each_stop, "Record fewer steps, or keep fewer seeds' values."
        )
        table = np.empty(shape)

        def summarise_and_keep(values: Floats, rows: slice, chosen: slice) -> tuple[Any, ...]:
            part = table[rows, :, chosen.start - seeds.start : chosen.stop - seeds.start]
            part[...] = values[..., : part.shape[-1]]
            return summarise(values, rows)

        if self._is_plain:
            if checkpoint is not None:
                raise checks.refuse("checkpoint", "None under plain_engine", checkpoint)
            report = _reporter(progress, len(seeds) * steps)
            arguments = (seeds, stops, steps, summarise_and_keep, report)
            return plain.run_plainly(self.dynamics, self.key, *arguments), table
        tiling = for_run(self.tiling, len(seeds), steps, self.dynamics.problem.rows)
        small = len(seeds) <= max(tiling.tile, jax.process_count() - 1)
        share = seeds if small else hosts.own_share(seeds)
        pace = self._memo.setdefault((self.kernel.programs, tiling), Pace())
        report = _reporter(progress, len(share) * steps)
        runner = GroupRunner(
            tiling, self.kernel, self.key, stops, steps, summarise_and_keep, report, pace
        )
        if len(seeds) <= tiling.tile and checkpoint is None:
            return runner.run(seeds), table
        alone = checkpoint is None and share == seeds
        identity = (
            {} if alone else self._identity([seeds.start, seeds.stop, steps, kept, stops, context])
        )
        own = table[..., share.start - seeds.start : share.stop - seeds.start]

        def work() -> tuple[Totals, Floats]:
            state = Checkpoint(identity, worker_count(), kept=own)
            saver = None if checkpoint is None else Saver(checkpoint, self.kernel.calls_back)
            return run_locally(
                runner, share, state if saver is None else saver.resumed(state), saver
            ), own

        if share == seeds:
            return work()
        parts, tables = zip(*hosts.on_every_host(identity, work), strict=True)
        return functools.reduce(Totals.merge, parts), np.concatenate(tables, axis=-1)

    def _identity(self, settings: Tree) -> dict[str, str]:
        with jax.enable_x64(True):
            return {
                "data": self.dynamics.problem.fingerprint,
                "settings (steps, seeds, key, recorded steps or bound)": digest(
                    [settings, self.key]
                ),
                "functions (the method, metrics or loss) or library versions": " ".join(
                    [*(staged.fingerprint for staged in self.kernel), str(self.tiling[:4])]
                ),
            }

    def summaries(
        self, seeds: range, stops: Steps, steps: int = 1, **options: Any
    ) -> tuple[Summary, Floats, Totals]:
        """As `run`, for statistics as [stop, metric]."""
        steps = max(steps, int(stops[-1]))
        totals, table = self.run(
            seeds, stops, steps, lambda values, rows: (Summary.of(values),), **options
        )
        return totals.statistics[0], table, totals

    def values(self, seeds: range, stops: Steps) -> Floats:
        """Every value of every seed, as [stop, metric, seed]."""
        return self.summaries(seeds, stops, kept=len(seeds))[1]
