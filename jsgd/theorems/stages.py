"""Methods that shrink their step in stages."""

import math

import numpy as np

from jsgd import schedules
from jsgd._core import checks
from jsgd.assumptions import Hypothesis
from jsgd.claims import Claim
from jsgd.problems import Problem
from jsgd.theorems.decorator import theorem
from jsgd.theorems.strongly_convex import best_pair, smooth_setting
from jsgd.theorems.tools import sgd_limit, vouched_constants
from jsgd.transforms.descent import sgd

MAX_STAGES = 30


def ends_in_time(lengths: list[int]) -> Hypothesis:
    text = f"the stages must end within 10⁹ steps; got {float(sum(lengths)):.3g}"
    return Hypothesis(text, sum(lengths) <= 10**9, "use fewer")


@theorem("Halving the step")
def halving(problem: Problem, step_size: float, stages: int = 5) -> Claim:
    """Halving the step on a fixed timetable halves the error, in stages that double in length.

    Setting: that of `fixed_step`, with σ² > 0. Stage r has the floor Φᵣ = ηᵣLσ²/(2μ).
    Hypotheses: η₀ ≤ 1/(Lc). The bound is asserted at the end of each stage.
    Method: SGD with ηᵣ = η₀/2ʳ, for ⌈ln(Δ₀/Φ₀)/(η₀μ)⌉ steps and then ⌈ln 4/(ηᵣμ)⌉ a stage.
    Guarantee: E[F − F*] ≤ 2Φᵣ at the end of stage r.
    Tightness: within a factor of about 2 on ½x².
    Source: a provable form of the strategy in T. Chen, lecture 8, derived from Theorem 1.

    Args:
        problem: from `jsgd.problems`.
        step_size: η₀, the first step.
        stages: the number of stages.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
    >>> claim = halving(problem, 0.1)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([47])[0]:.3g} at t = 47")
    gap ≤ 0.4 at t = 47
    """
    eta = checks.positive("step_size", step_size)
    k = vouched_constants(problem)
    sizes = eta / 2.0 ** np.arange(checks.integer("stages", stages, 1, MAX_STAGES))
    hypotheses = smooth_setting(problem)
    sigma2, _ = best_pair(problem, eta, hypotheses)
    hypotheses.require(Hypothesis("σ² must be above 0, or there is no floor to lower", sigma2 > 0))
    floors = sizes * k.L * sigma2 / (2 * k.mu)
    folds = [math.log(max(1.0, k.initial_gap / floors[0]))] + [math.log(4)] * (len(sizes) - 1)
    lengths = [math.ceil(fold / (size * k.mu)) for fold, size in zip(folds, sizes, strict=True)]
    hypotheses.require(ends_in_time(lengths))
    ends = np.cumsum(lengths)
    schedule = schedules.in_stages(sizes, lengths)
    return Claim(
        problem,
        sgd(schedule),
        lambda t: 2 * floors[np.searchsorted(ends, t)],
        "gap",
        hypotheses,
        at=ends,
        limit=sgd_limit(problem, schedule, "gap"),
    )
