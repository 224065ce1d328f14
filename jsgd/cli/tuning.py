"""Chooses a batch and a horizon at which a theorem says something about a user's data."""

import dataclasses
import itertools
from typing import NamedTuple

from jsgd import metrics
from jsgd._results.display import assignments
from jsgd._stats.rule import MIN_EMPIRICAL_SEEDS
from jsgd.claims import Claim, last_bound
from jsgd.cli import cases
from jsgd.cli.data_options import DataOptions
from jsgd.problems import Problem

USUAL_SEEDS = 4096
_BATCHES = (1, 4, 16, 64, 256, 1024)
_HORIZONS = (1000, 2000, 5000, 10_000, 20_000, 50_000, 100_000)
_AIM, _ENOUGH = 0.1, 0.5  # the bound at the horizon, as a share of the starting value
# In numbers read over all seeds and steps: about five seconds on two cores.
_BUDGET = 3e10
_PER_STEP = 200
_SHORTEST_ROW = 16
_COST_OF_ONE_SEED = 8  # it runs on one core, and reads each row for both ∇F and F


class Job(NamedTuple):
    claim: Claim
    steps: int
    seeds: int


class Asked(NamedTuple):
    """None where the user left the choice to us."""

    options: DataOptions
    step_size: float | None
    steps: int | None
    seeds: int | None

    def job(self, theorem: str, on: Problem | str | None) -> Job:
        steps = self.steps or cases.default_steps(theorem)
        claim = cases.build_claim(theorem, on, self.options, steps, self.step_size)
        return Job(claim, steps, USUAL_SEEDS if self.seeds is None else self.seeds)


def _fall(job: Job) -> float | None:
    """The last bound over the starting value, or None if the claim has no such figure."""
    claim = job.claim
    k = job.claim.problem.constants
    named = metrics.named(claim.metric)
    if not claim.applicable or named is None or (claim.at is not None and claim.at[-1] == 1):
        return None
    start = k.initial_gap if named.quantity == "gap" else None
    if named.quantity == "sq_distance" and k.initial_distance:
        start = k.initial_distance**2
    return last_bound(claim, job.steps) / start if start else None


def _horizons(asked: Asked) -> tuple[int, ...]:
    return _HORIZONS if asked.steps is None else (asked.steps,)


def _candidates(problem: Problem, asked: Asked) -> list[Asked]:
    """Those within the budget, the cheapest first."""
    rows = problem.rows or 1
    columns = max(problem.x0.size, _SHORTEST_ROW)
    given = asked.options.batch_size
    batches = [b for b in _BATCHES if b <= rows] if given is None else [given]
    costs = {
        (b, t): t * (_PER_STEP + b * columns)
        for b, t in itertools.product(batches, _horizons(asked))
    }
    chosen: list[Asked] = []
    for batch, steps in sorted(costs, key=costs.__getitem__):
        cost = costs[batch, steps]
        seeds = USUAL_SEEDS if cost * USUAL_SEEDS <= _BUDGET / 2 else MIN_EMPIRICAL_SEEDS
        if cost * MIN_EMPIRICAL_SEEDS <= _BUDGET or not chosen:
            options = dataclasses.replace(asked.options, batch_size=batch)
            seeds = seeds if asked.seeds is None else asked.seeds
            chosen.append(Asked(options, asked.step_size, steps, seeds))
    return chosen


def _why_not(problem: Problem, asked: Asked) -> str:
    k = problem.constants
    facts = []
    if k.mu and k.L:
        facts.append(f"κ = L/μ is {k.L / k.mu:.3g}, and a linear rate needs a few times κ steps")
    noise = k.variance_at_optimum if k.L else k.variance
    if k.mu and k.initial_gap and noise is not None:
        size = noise / k.beta / (k.mu * k.initial_gap) if k.beta else 0.0
        facts.append(f"the noise of one row's gradient is {size:.3g} times μΔ₀")
    if not k.mu:
        facts.append("μ is 0, so the bound falls only as 1/√t")
    remedies = ["--standardize"] * (not asked.options.standardize) + ["a larger --l2"]
    remedies += ["more --steps with a larger --batch-size"]
    remedies += ["another --step-size"] * (asked.step_size is not None)
    return f"{'; '.join(facts)}. What would help: {', '.join(remedies)}."


def _described(job: Job) -> str:
    claim = job.claim
    names = ("step_size", "theta", "schedule")
    step = {name: claim.parameters[name] for name in names if name in claim.parameters}
    seeds = f"{job.seeds} seeds" if job.seeds else "exactly"
    sizes = f"{claim.problem.sampler}, {job.steps} steps, {seeds}"
    return f"{claim.name}: {', '.join(filter(None, [assignments(step), sizes]))}."


def _best(problem: Problem, theorem: str, candidates: list[Asked]) -> tuple[float | None, Job]:
    """The cheapest run whose bound falls tenfold, or else the one where it falls most."""
    tried: list[tuple[float, Job]] = []
    for candidate in candidates:
        job = candidate.job(theorem, problem)
        if (fall := _fall(job)) is not None:
            tried.append((fall, job))
        if job.claim.applicable and (fall is None or fall <= _AIM):
            return fall, job
    return (
        min(tried, key=lambda entry: entry[0])
        if tried
        else (None, candidates[0].job(theorem, problem))
    )


def _without_noise(problem: Problem, asked: Asked) -> list[Asked]:
    """Gradient descent needs no seeds, which pays for reading every row."""
    if asked.options.batch_size is not None or asked.options.sampling is not None:
        return []
    each_step = _COST_OF_ONE_SEED * (problem.rows or 1) * problem.x0.size
    horizons = [t for t in _horizons(asked) if t * each_step <= _BUDGET]
    return [asked._replace(steps=t, seeds=0) for t in horizons]


def chosen_for(problem: Problem, theorem: str, asked: Asked) -> tuple[Job, str]:
    """The run, and an account of the choice."""
    candidates = _candidates(problem, asked)
    fall, job = _best(problem, theorem, candidates)
    if fall is None:
        return job, _described(job)
    if fall <= _ENOUGH:
        return job, f"{_described(job)} The bound falls to {fall:.2g} of the starting value."
    why = (
        f"no run of seconds brings the bound under {fall:.2g} times the starting value: "
        f"{_why_not(job.claim.problem, asked)}"
    )
    if quiet := _without_noise(problem, asked):
        fall, descent = _best(problem.full_batch(), theorem, quiet)
        if fall is not None and fall <= _ENOUGH:
            return descent, (
                f"{_described(descent)} The bound falls to {fall:.2g} of the starting value. "
                f"With a smaller batch, {why}"
            )
    jobs = (candidate.job(theorem, problem) for candidate in candidates)
    cheapest = next(job for job in jobs if job.claim.applicable)
    return cheapest, f"{_described(cheapest)} Here {why}"
