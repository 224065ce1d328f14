"""Checked bounds at given steps, and the choice of each one's window."""

import functools
import itertools
import math
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from jsgd._core.storage import stored
from jsgd._core.types import Floats, Progress, Steps
from jsgd._engine.run.planning import worker_count
from jsgd._sdp.checking import checked_bound
from jsgd._sdp.instances import Instances
from jsgd._sdp.programs import Chains
from jsgd._sdp.questions import Question
from jsgd._sdp.sizes import guess_for, sizes_of
from jsgd._sdp.solving import solve

MAX_STEPS = 10_000
MAX_SECONDS = 120.0  # by `seconds`, for the windows of one step
TIGHT = 1e-3  # how near to what is attained the true worst case is
_AGREED = 1e-4
_MOST_VECTORS = 64
_WORTH_IT = 0.99
_RECHECKED = 1 + 1e-12


@stored("Certificate")
class Certificate(NamedTuple):
    """`multipliers` prove `bound` at `step`. `attained` is roughly reached in the class."""

    step: int
    window: int
    bound: float
    multipliers: Floats
    attained: float

    @property
    def is_tight(self) -> bool:
        return self.bound <= self.attained * (1 + TIGHT)


def all_hold(question: Question, certificates: Iterable[Certificate]) -> bool:
    """Builds each program again and checks its multipliers. No solver is used."""
    chains = Chains(question)

    def holds(one: Certificate) -> bool:
        program = chains.program(one.step, one.window)
        return program is not None and checked_bound(program, one.multipliers) <= one.bound

    question.check()
    return all(holds(one) for one in certificates if one.bound != math.inf)


class Bounds:
    def __init__(self, question: Question) -> None:
        self.question = question
        self.chains = Chains(question)
        self.instances = Instances(question)
        self.sizes = sizes_of(question, self.instances)
        self.worst_instance = functools.cache(self.instances.worst)

    def _vectors(self, window: int) -> int:
        question, every = self.question, self.question.every
        readout = question.method.readout
        measures = bool(readout[:, 1:].any())
        each = 1 + (not every.noiseless) + question.has_smooth_samples + every.projected
        return readout.shape[1] + 1 + 2 * measures + window * (each + measures * question.is_sum)

    def seconds(self, step: int, window: int) -> float:
        """A model of one core's time. A clock would make results differ from run to run."""
        if (size := self._vectors(min(window, step))) > _MOST_VECTORS:
            return math.inf
        return math.ceil(step / window) * (8e-4 * (size / 4) ** 2 + 2.5 * (size / 52) ** 4)

    def _is_exact(self) -> bool:
        """Whether one window over the whole horizon loses nothing."""
        every = self.question.every
        is_implied = self.question.initial_gap != every.initial_gap
        return (
            every.noiseless and not every.projected and not is_implied and every.within_pl is every
        )

    def at(self, step: int, window: int) -> Certificate:
        window = max(1, min(window, step))
        if (program := self.chains.program(step, window)) is None:
            return Certificate(step, window, math.inf, np.zeros(0), math.inf)
        guess = guess_for(self.sizes, program.blocks, itertools.count(0, window))
        is_rough = self.question.every.L is None and self.question.quantity == "gap"
        solution = solve(program, guess, (step + 1) ** -0.5 if is_rough else 1.0)
        attained = solution.estimate if window >= step and self._is_exact() else 0.0
        return Certificate(
            step, window, solution.bound * _RECHECKED, solution.multipliers, attained
        )

    def narrow(self, steps: Steps, progress: Progress = None) -> list[Certificate]:
        """From windows of one step."""
        if (seconds := sum(self.seconds(int(step), 1) for step in steps)) > MAX_SECONDS:
            raise ValueError(
                f"the programs for these {len(steps)} steps are too large: they would take about "
                f"{seconds / 60:.0f} minutes. Ask for fewer steps, or earlier ones."
            )
        found: list[Certificate] = []
        shares = np.cumsum(steps + 1) / np.sum(steps + 1)
        with ThreadPoolExecutor(worker_count(), "jsgd") as pool:
            try:
                for one in pool.map(lambda step: self.at(step, 1), steps.tolist()):
                    if progress:
                        progress(float(shares[len(found)]))
                    found.append(one)
                return found
            finally:
                pool.shutdown(cancel_futures=True)

    def widened(
        self, best: Certificate, budget: float, enough: float = 0.0
    ) -> tuple[Certificate, float]:
        """A wider window if that lowers a bound above `enough`; and what is left of the budget."""
        step, window = best.step, best.window
        best = best._replace(attained=max(best.attained, self.worst_instance(step)[0]))
        while window < step and best.bound > max(enough, best.attained * (1 + _AGREED)):
            whole = self.seconds(step, step)
            goes_whole = whole <= budget and (
                not enough or whole < 4 * self.seconds(step, 2 * window)
            )
            window = step if goes_whole else 2 * window
            if (cost := self.seconds(step, window)) > budget:
                break
            budget -= cost
            wider, before = self.at(step, window), best.bound
            attained = max(best.attained, wider.attained)
            best = min(best, wider, key=lambda one: one.bound)._replace(attained=attained)
            if _WORTH_IT * before < wider.bound and window > 2 and not (enough and whole <= budget):
                break
        return best, budget
