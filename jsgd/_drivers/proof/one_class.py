"""Proves or refutes one claim about one class."""

import dataclasses
import math
from collections.abc import Iterator
from typing import cast

import numpy as np

from jsgd._core.exports import plain
from jsgd._core.steps import log_spaced
from jsgd._core.types import Floats, Progress, Steps
from jsgd._drivers.falsification.scoring import PLAINLY_BROKEN
from jsgd._drivers.proof.counterexamples import Counterexample, confirmed, of_instance, of_program
from jsgd._drivers.proof.worst_cases import question_of, why_infinite
from jsgd._drivers.provenance import versions
from jsgd._drivers.verification.driver import horizon_of
from jsgd._engine.ensemble import share_of
from jsgd._results.proofs import PROVED, REFUTED, UNPROVED, Proof
from jsgd._sdp.bounds import Bounds
from jsgd._sdp.potentials import Potentials
from jsgd._sdp.questions import Question
from jsgd._stats.rule import Verdict
from jsgd.claims import Claim, OneStep
from jsgd.metrics import NAMED
from jsgd.problems.classes import ProblemClass

_EVERY_STEP_UP_TO = 50
_STEPS_PER_DECADE = 4
_DIPS = 4
_BUDGET = 25.0  # by the model in `Bounds.seconds`, for wider windows
_RESOLUTION = 1e-185
UNNAMED_CLAIM = "# claim is the one that was given to prove"


def _sharpest_turns(curve: Floats, steps: Steps) -> Steps:
    """Where it turns most sharply upwards, after the first steps."""
    turns = np.nan_to_num(np.diff(np.log(np.maximum(curve, _RESOLUTION)), 2))
    turns *= steps[1:-1] > _EVERY_STEP_UP_TO
    sharpest = np.argsort(-turns)[:_DIPS]
    return steps[1:-1][sharpest[turns[sharpest] > 1e-2]]


def _steps_to_cover(claim: Claim, bounds: Bounds, horizon: int) -> Steps:
    every = np.arange(horizon + 1)
    bound = claim.bound_at(every)
    asserted = every[bound < np.inf]
    if not len(asserted):
        raise ValueError("bound must be finite at some step; got infinity at all")
    later = asserted[asserted > _EVERY_STEP_UP_TO]
    if claim.at is not None or not len(later):
        return asserted
    count = math.ceil(_STEPS_PER_DECADE * math.log10(later[-1] / _EVERY_STEP_UP_TO)) + 1
    ladder = np.geomspace(_EVERY_STEP_UP_TO, later[-1], count)[1:] - 1e-6
    with np.errstate(all="ignore"):
        # A claim is weakest where its bound dips, after a long step, or where a quadratic peaks.
        dips = _sharpest_turns(bound[asserted], asserted)
        jumps = _sharpest_turns(1 / np.abs(bounds.question.method.push[:, 0]), every[1:])
        shares = bounds.instances.on_quadratics()[later] / bound[later]
    peak = later[[np.argmax(np.nan_to_num(shares))]] if np.any(shares > 1) else later[:0]
    first = asserted[asserted <= _EVERY_STEP_UP_TO]
    chosen = np.concatenate([first, later[np.searchsorted(later, ladder)], dips, jumps, peak])
    return np.intersect1d(chosen, asserted)


def _ratios(worst: Floats, bound: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.where((worst == 0) & (bound >= 0), 0.0, worst / np.maximum(bound, 0.0))


class _Attempt:
    """Windows of one step come first. Only where those fall short is more tried."""

    def __init__(
        self, claim: Claim, question: Question, horizon: int, tolerance: float, progress: Progress
    ) -> None:
        self._claim = claim
        self._question = question
        self.bounds = Bounds(question)
        steps = _steps_to_cover(claim, self.bounds, horizon)
        self.found = {one.step: one for one in self.bounds.narrow(steps, progress)}
        self._allowed = dict(zip(self.found, claim.bound_at(steps) * (1 + tolerance), strict=True))
        self.left_out = list(filter(self._is_beyond_floats, self._open()))
        for step in self.left_out:
            del self.found[step]

    def _is_beyond_floats(self, step: int) -> bool:
        allowed = self._allowed[step]
        return 0 <= allowed < self.found[step].bound < _RESOLUTION or allowed > 1 / _RESOLUTION

    def _open(self) -> list[int]:
        return [step for step, one in self.found.items() if not one.bound <= self._allowed[step]]

    def _excess(self, step: int, value: float) -> float:
        return float(_ratios(np.array(value), self._allowed[step]))

    def _by_simple_problem(self) -> Counterexample | None:
        every, steps = self._question.every, np.array(self._open())
        some = steps[log_spaced(len(steps), 8) - 1].tolist()
        some.append(max(steps.tolist(), key=lambda t: self._excess(t, self.found[t].bound)))
        excess = {t: self._excess(t, self.bounds.worst_instance(t)[0]) for t in some}
        for step in sorted(excess, key=lambda t: -min(excess[t], PLAINLY_BROKEN))[:2]:
            scaled = of_instance(every.within_pl, self.bounds.worst_instance(step)[1])
            if excess[step] > 1 and (found := confirmed(self._claim, every, scaled, step)):
                return found
        return None

    def counterexample(self, progress: Progress) -> Counterexample | None:
        """On the way, it closes what steps it can with wider windows."""
        if not self._open():
            return None
        if found := self._by_simple_problem():
            return found
        budget, failures = _BUDGET, 0
        steps = self._open()
        for number, step in enumerate(steps):
            if progress:
                progress(number / len(steps))
            self.found[step], budget = self.bounds.widened(
                self.found[step], budget, self._allowed[step]
            )
            if self.found[step].bound <= self._allowed[step]:
                continue
            scaled = of_program(self._question, step) if step else None
            if found := confirmed(self._claim, self._question.every, scaled, step):
                return found
            budget -= self.bounds.seconds(max(step, 1), max(step, 1))
            if (failures := failures + 1) >= 8 or budget < 0:
                break
        return None

    def why_unproved(self, step: int) -> str:
        one = self.found[step]
        if one.bound == math.inf:
            return f"At step {step}: {why_infinite(self._question, [one])}."
        attained = max(one.attained, self.bounds.worst_instance(step)[0])
        if attained > self._allowed[step]:
            return (
                f"At step {step} the class appears to reach {attained:.5g}, so the claim is "
                "probably false, but no problem was built that verify confirms. Try falsify."
            )
        return (
            f"At step {step} the best proof found, with windows of {one.window}, gives "
            f"{one.bound:.5g}, and the worst problem found {attained:.5g}. The claim may be true."
        )


def _by_markov(claim: Claim, steps: int | None, tolerance: float, progress: Progress) -> Proof:
    """A mean of at most δ times the bound is over it with a chance of at most δ."""
    rate = 1 - (claim.probability or 0.0)
    of_mean = dataclasses.replace(
        claim, bound=lambda t: rate * np.asarray(claim.bound(t)), probability=None
    )
    proof = prove_claim(of_mean, steps, tolerance, progress)
    note = f"By Markov's inequality: the mean is compared with δ = {rate:.3g} times the bound."
    proof = dataclasses.replace(
        proof, notes=[note, *proof.notes], problem=None, code="", report=None
    )
    reason = "A bound on the mean is too weak to prove it. The claim may be true; try falsify."
    return proof if proof else dataclasses.replace(proof, verdict=UNPROVED, reason=reason)


def prove_claim(
    claim: Claim, steps: int | None, tolerance: float, progress: Progress = None
) -> Proof:
    every = cast(ProblemClass, claim.problem)
    blank = Proof(
        claim=claim.name,
        problems=str(every),
        metric=claim.metric_name,
        verdict=Verdict.NOT_APPLICABLE.value,
        reason=claim.why_inapplicable,
        tolerance=tolerance,
        parameters=plain(claim.parameters),
        versions=versions(),
    )
    if not claim.applicable:
        return blank
    if isinstance(claim, OneStep) or (claim.simultaneous and not every.noiseless):
        raise ValueError(
            "prove bounds the mean at each step, which decides no such claim. Use falsify."
        )
    if claim.probability is not None and not every.noiseless:
        return _by_markov(claim, steps, tolerance, progress)
    horizon = horizon_of(claim, steps)
    question = question_of(every, claim.method, horizon, claim.metric, claim.iterate, claim.average)
    if claim.pathwise and not every.noiseless:
        raise ValueError(
            "prove bounds means, so a pathwise claim needs variance=0. Use falsify instead."
        )
    if question.missing():
        reason = f"The worst case is {why_infinite(question, [])}."
        return dataclasses.replace(blank, verdict=UNPROVED, reason=reason, ratio=math.inf)
    attempt = _Attempt(claim, question, horizon, tolerance, share_of(progress, 0, 2))
    if not attempt.found:
        raise ValueError("bound must be from 1e-185 to 1e185 at some step, to be checked")
    counterexample = attempt.counterexample(share_of(progress, 1, 2))
    covered = np.array(list(attempt.found))
    worst, bound = np.array([one.bound for one in attempt.found.values()]), claim.bound_at(covered)
    ratios = _ratios(worst, bound)
    step = int(covered[np.argmax(ratios)])
    is_proved = bool(np.all(worst <= bound * (1 + tolerance)))
    proof = dataclasses.replace(
        blank,
        verdict=PROVED if is_proved else UNPROVED,
        reason="" if is_proved or counterexample else attempt.why_unproved(step),
        steps=covered,
        bound=bound,
        worst=worst,
        ratio=float(ratios.max()),
        step=step,
        notes=list(_notes(claim, horizon, attempt.left_out)),
        question=question,
        certificates=list(attempt.found.values()),
    )
    if counterexample is not None:
        problem, code, report = counterexample
        reason = f"A problem of the class breaks it ({problem}). {report.reason}"
        code = f"import dataclasses\nimport jsgd\n{UNNAMED_CLAIM}\n{code}"
        return dataclasses.replace(
            proof, verdict=REFUTED, reason=reason, problem=problem, code=code, report=report
        )
    if Potentials.exist_for(question):
        potential = Potentials(question).best(attempt.bounds.sizes, covered)
        return dataclasses.replace(proof, potential=potential)
    return proof


def _notes(claim: Claim, horizon: int, left_out: list[int]) -> Iterator[str]:
    if left_out:
        yield f"From step {left_out[0]}, a bound under 1e-185 or over 1e185 is not covered."
    if claim.at is not None and claim.at[-1] > horizon:
        yield f"The claim is also asserted after step {horizon}, which is not covered."
    if claim.average is not None and NAMED[str(claim.metric)].at not in ("average", "weighted"):
        yield f"The metric {claim.metric_name!r} does not use average=; 'gap_of_average' does."
