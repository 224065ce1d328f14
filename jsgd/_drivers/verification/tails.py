"""Finds a mean that is infinite because the noise is known to lack the moment that it needs."""

import dataclasses

import numpy as np

from jsgd._core.types import Steps
from jsgd._drivers.verification.subject import Subject
from jsgd.problems.objective import AdditiveNoise

_LOUD = 1e24
_LOUDER = 1e30
_SEEDS = 64


def first_infinite_mean(subject: Subject, steps: Steps) -> int | None:
    """The first of these steps where the metric grows as fast as |noise|^degrees.

    The power is read from two runs with vast noise, so clipping, a ball or a bounded metric counts.
    """
    claim = subject.claim
    objective = subject.claim.problem.objective
    if not isinstance(objective, AdditiveNoise) or objective.law.degrees is None:
        return None
    if claim.problem.noiseless or not len(steps):
        return None

    def means(factor: float) -> np.ndarray:
        scaled = dataclasses.replace(objective, noise_root=factor * objective.noise_root)
        problem = dataclasses.replace(claim.problem, objective=scaled)
        return subject.variant(problem, claim.metric).summaries(range(_SEEDS), steps)[0].mean[:, 0]

    loud, louder = means(_LOUD), means(_LOUDER)
    with np.errstate(all="ignore"):
        power = np.log(louder / loud) / np.log(_LOUDER / _LOUD)
    infinite = (power >= 0.999 * objective.law.degrees) | ~np.isfinite(louder)
    return int(steps[np.argmax(infinite)]) if infinite.any() else None
