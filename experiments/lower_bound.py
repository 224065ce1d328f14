"""Are both terms of the lower bound attained: s²/(με) by SGD, and √κ by Nesterov's method?

A worst case over a class cannot be tested on one problem. That a method matches its order can.
"""

import numpy as np
from common import Result, log_steps, publish

import jsgd
from jsgd import plots

MU, NOISE, ACCURACY = 2.0, 3.0, 1e-10
KAPPAS = 4.0 ** np.arange(2, 8)


def steps_needed(curve: np.ndarray) -> int:
    """The step from which the gap stays under `ACCURACY` times its start."""
    return int(np.flatnonzero(curve > ACCURACY * curve[0])[-1]) + 1


def race(kappa: float) -> tuple[int, int, bool]:
    """The steps of GD and of Nesterov's method, and whether the latter's bound holds."""
    hessian = np.geomspace(1, kappa, 8)
    problem = jsgd.problems.quadratic(hessian, x0=hessian**-0.5)  # an equal gap in each direction
    k, root = problem.constants, np.sqrt(kappa)
    steps = round(-kappa * np.log(ACCURACY))
    plain = jsgd.expect(problem, jsgd.sgd(1 / k.L), steps=steps, record=np.arange(steps + 1))
    claim = jsgd.Claim(
        problem,
        jsgd.nesterov(1 / k.L, (root - 1) / (root + 1)),
        lambda t: (1 - 1 / root) ** t * (k.initial_gap + k.mu * k.initial_distance**2 / 2),
        iterate=jsgd.nesterov_iterate,
    )
    steps = round(-root * np.log(ACCURACY))
    t = np.arange(steps + 1)
    fast = jsgd.expect(problem, claim.method, steps=steps, record=t, iterate=claim.iterate)["gap"]
    return steps_needed(plain["gap"]), steps_needed(fast), bool(np.all(fast <= claim.bound_at(t)))


def run() -> Result:
    t, method = log_steps(1, 10**5, 16), jsgd.sgd(jsgd.schedules.inverse_time(1 / MU))
    gap = jsgd.expect(jsgd.problems.quadratic([MU], noise=NOISE), method, steps=t[-1], record=t)
    formula = NOISE / (2 * MU * t)
    plain, fast, held = np.array([race(kappa) for kappa in KAPPAS]).T

    figure, (noisy, noiseless) = plots.panels(2)
    points = plots.series(0, markers=True) | {"linestyle": ""}
    noisy.loglog(t, formula, label="s²/(2μt)", **plots.BOUND)
    noisy.loglog(t, gap["gap"], label="SGD, exact mean", **points)
    plots.finish(noisy, "step $t$", plots.metric_label("gap"), "With noise: ηₜ = 1/(μ(t + 1))")
    noiseless.loglog(KAPPAS, plain, label="gradient descent", **plots.series(0, markers=True))
    noiseless.loglog(KAPPAS, fast, label="Nesterov", **plots.series(1, markers=True))
    ylabel = f"steps to gain {-np.log10(ACCURACY):.0f} digits"
    plots.finish(noiseless, "condition number κ", ylabel, "Without noise: η = 1/L")
    return figure, {
        "SGD: exponent in t": jsgd.fit_rate(t, gap["gap"]),
        "SGD: largest relative distance from s²/(2μt)": np.abs(gap["gap"] / formula - 1).max(),
        "GD: exponent of the steps in κ": jsgd.fit_rate(KAPPAS, plain),
        "Nesterov: exponent of the steps in κ": jsgd.fit_rate(KAPPAS, fast),
        "Nesterov: under (1 − 1/√κ)ᵗ(Δ₀ + μR²/2) throughout": bool(held.all()),
    }


if __name__ == "__main__":
    publish(run)
