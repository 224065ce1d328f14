"""Methods that use the fact that the rows come round again."""

import math

import numpy as np

from jsgd import assumptions as need
from jsgd._core import checks
from jsgd.assumptions import Hypothesis
from jsgd.claims import Claim
from jsgd.problems import Problem
from jsgd.theorems.decorator import theorem
from jsgd.theorems.smooth_samples import smooth_sample_setting
from jsgd.theorems.tools import vouched_constants
from jsgd.transforms.descent import sgd
from jsgd.transforms.variance_reduction import saga, svrg

MAX_EPOCHS = 10_000


def _each_strongly_convex(problem: Problem) -> Hypothesis:
    text = "every row's loss must be strongly convex"
    return Hypothesis(text, bool(problem.constants.mu_each), "set l2 above 0")


def _epoch_ends(length: int, epochs: int) -> np.ndarray:
    ends = length * np.arange(checks.integer("epochs", epochs, 1, MAX_EPOCHS) + 1)
    return ends[ends <= 10**9]


@theorem("SVRG", natural_step=lambda problem, steps: 0.1 / (problem.constants.L_max or 1))
def svrg_epochs(
    problem: Problem, step_size: float, epoch_length: int | None = None, epochs: int = 10
) -> Claim:
    """SVRG converges linearly with a fixed step: there is no floor.

    Setting: each fᵢ is convex and L_max-smooth, F is μ-strongly convex; q = 1 − 2ηL_max.
    Hypotheses: ϱ = 1/(μηqm) + 2ηL_max/q < 1. By default m = `epoch_length` makes 1/(μηqm) half
        of what that allows.
    Method: `svrg` with `anchor="random"`. The bound is asserted after each of `epochs` epochs.
    Guarantee: E[F(xᵗ) − F*] ≤ ϱʲΔ₀ at t = jm.
    Tightness: loose by a factor in each epoch.
    Source: Johnson and Zhang, 2013.

    Args:
        problem: from `jsgd.problems`.
        step_size: η, above 0.
        epoch_length: m, the steps for each full gradient.
        epochs: how many are asserted.

    >>> import jsgd
    >>> problem = jsgd.problems.least_squares([[1.0], [2.0]], [1.0, -1.0], l2=1.0)
    >>> claim = svrg_epochs(problem, 0.02)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([96])[0]:.3g} at t = 96")
    gap ≤ 0.0138 at t = 96
    """
    eta = checks.positive("step_size", step_size)
    k = vouched_constants(problem)
    hypotheses = smooth_sample_setting(
        problem, need.unbiased(problem), need.strongly_convex(problem)
    )
    limit = need.at_most("step_size", eta, (1 - 1e-9) / (4 * k.L_max), "just under 1/(4L_max)")
    hypotheses.require(need.known_gap(problem), limit)
    q = 1 - 2 * eta * k.L_max
    shortest = 1 / (k.mu * eta * (2 * q - 1))
    m = (
        math.ceil(2 * shortest)
        if epoch_length is None
        else checks.integer("epoch_length", epoch_length, 1)
    )
    hypotheses.require(
        need.above("epoch_length", m, shortest, "where ϱ = 1"),
        Hypothesis("an epoch must end within 10⁹ steps", m <= 10**9, "raise step_size"),
    )
    rho = 1 / (k.mu * eta * q * m) + (1 - q) / q
    return Claim(
        problem,
        svrg(eta, m, anchor="random"),
        lambda t: rho ** (t / m) * k.initial_gap,
        "gap",
        hypotheses,
        at=_epoch_ends(m, epochs)[1:],
        parameters={"epoch_length": m, "rho": rho},
    )


@theorem("SAGA")
def saga_rate(problem: Problem) -> Claim:
    """SAGA converges linearly with one gradient a step.

    Setting: each of the n fᵢ is μ-strongly convex and L_max-smooth. For a linear model, μ is l2.
    Hypotheses: single rows, drawn uniformly; unconstrained.
    Method: `saga` with η = 1/(3L_max).
    Guarantee: E‖xᵗ − x*‖² ≤ (1 − min{1/(4n), μ/(3L_max)})ᵗ(R² + 2nΔ₀/(3L_max)).
    Tightness: the rate is within a small factor on quadratics.
    Source: Defazio, Bach and Lacoste-Julien, 2014.

    Args:
        problem: from `jsgd.problems`.

    >>> import jsgd
    >>> problem = jsgd.problems.least_squares([[1.0], [2.0]], [1.0, -1.0], l2=1.0)
    >>> claim = saga_rate(problem)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    sq_distance ≤ 3.02e-05 at t = 100
    """
    k = vouched_constants(problem)
    n = problem.rows or 0
    uniform = n > 1 and problem.sampler.uniform and problem.sampler.gradients == 1
    hypotheses = smooth_sample_setting(
        problem,
        Hypothesis("single rows must be drawn uniformly", uniform),
        _each_strongly_convex(problem),
    )
    hypotheses.require(need.known_gap(problem))
    eta = 1 / (3 * k.L_max)
    rate = 1 - min(1 / (4 * n), k.mu_each * eta)
    start = k.initial_distance**2 + 2 * n * eta * k.initial_gap
    return Claim(
        problem,
        saga(eta),
        lambda t: rate**t * start,
        "sq_distance",
        hypotheses,
        parameters={"step_size": eta},
    )


@theorem("Random reshuffling")
def random_reshuffling(problem: Problem, step_size: float, epochs: int = 20) -> Claim:
    """Passing through the rows in a random order gives a floor in η², where SGD's is in η.

    Setting: each of the n fᵢ is μ-strongly convex and L_max-smooth. For a linear model, μ is l2.
    Hypotheses: η ≤ 1/L_max; single rows, reshuffled or shuffled once; unconstrained.
    Method: SGD with the step η. The bound is asserted after each of `epochs` epochs.
    Guarantee: E‖xᵗ − x*‖² ≤ (1 − ημ)ᵗR² + η²L_max·nσ*²/(2μ) at t = jn.
    Tightness: the order η² is attained.
    Source: Mishchenko, Khaled and Richtárik, 2020.

    Args:
        problem: from `jsgd.problems`.
        step_size: η, above 0.
        epochs: how many are asserted.

    >>> import jsgd
    >>> problem = jsgd.problems.least_squares([[1.0], [2.0]], [1.0, -1.0], l2=1.0).reshuffled()
    >>> claim = random_reshuffling(problem, 0.1)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([4])[0]:.3g} at t = 4")
    sq_distance ≤ 0.096 at t = 4
    """
    eta = checks.positive("step_size", step_size)
    k = vouched_constants(problem)
    shuffled = problem.order in ("reshuffled", "shuffled once") and problem.sampler.gradients == 1
    order = Hypothesis("single rows must be taken in a random order", shuffled, "use reshuffled")
    hypotheses = smooth_sample_setting(problem, order, _each_strongly_convex(problem))
    hypotheses.require(
        need.noise_at_optimum(problem), need.at_most("step_size", eta, 1 / k.L_max, "1/L_max")
    )
    n = problem.rows or 0
    floor = eta**2 * k.L_max * n * k.variance_at_optimum / (2 * k.mu_each)
    return Claim(
        problem,
        sgd(eta),
        lambda t: max(0.0, 1 - eta * k.mu_each) ** t * k.initial_distance**2 + floor,
        "sq_distance",
        hypotheses,
        at=_epoch_ends(n, epochs)[1:],
        parameters={"floor": floor},
    )
