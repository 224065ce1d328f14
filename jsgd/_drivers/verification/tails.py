"""Finds a mean that is infinite because the noise is known to lack the moment that it needs."""

import dataclasses
from collections.abc import Callable

import numpy as np

from jsgd._core.types import Floats, Mask, Steps
from jsgd._drivers.verification.subject import Subject
from jsgd.problems.objective import AdditiveNoise

_LOUD = 1e24
_LOUDER = 1e30
_SEEDS = 64


def lacks_a_mean(size: Callable[[float], Floats], degrees: float) -> Mask:
    """`size` is that of a metric, when the noise is so many times as large."""
    loud, louder = size(_LOUD), size(_LOUDER)
    with np.errstate(all="ignore"):
        power = np.log(louder / loud) / np.log(_LOUDER / _LOUD)
    return (power >= 0.999 * degrees) | ~np.isfinite(louder)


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

    infinite = lacks_a_mean(means, objective.law.degrees)
    return int(steps[np.argmax(infinite)]) if infinite.any() else None
