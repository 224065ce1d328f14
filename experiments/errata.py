"""Is the constant of Theorem 2 right as printed?

F is ½x² to the right of 0 and 50x² to the left, on [−0.01, 1], so μ = G = 1. With θ = 2 the first
step lands on the steep side, and the second throws x across the domain. Nothing is random.
"""

import dataclasses

from common import Result, publish

import jsgd
from jsgd import plots

PROBLEM = jsgd.problems.two_sided(curvature=(100.0, 1.0), x0=0.01).on_ball(0.505, center=0.495)
THETA, STEPS = 2.0, 6


def run() -> Result:
    k, claim = PROBLEM.constants, jsgd.theorems.diminishing_step(PROBLEM, THETA)
    C = max(2 * THETA**2 * k.second_moment / (2 * k.mu * THETA - 1), k.initial_distance**2)
    as_printed = dataclasses.replace(
        claim, bound=lambda t: C / (t + 1), name="Theorem 2 as printed"
    )
    printed, corrected = (jsgd.verify(c, steps=STEPS) for c in (as_printed, claim))
    t, worst = printed.steps, printed.tightest_step

    figure, (values, shares) = plots.panels(2)
    values.plot(t, printed.mean, label="gradient descent", **plots.series(0, markers=True))
    for index, (name, report) in enumerate({"printed": printed, "corrected": corrected}.items(), 1):
        values.plot(t, report.bound, label=f"{name} bound", **plots.series(index))
        label = f"{name}: {report.verdict}"
        shares.plot(t, report.mean / report.bound, label=label, **plots.series(index, True))
    shares.axhline(1, color="black", linewidth=0.8)
    shares.set_ylim(top=1.45)
    plots.finish(values, "step $t$", "‖xᵗ − x*‖²", "The counterexample to Theorem 2")
    plots.finish(shares, "step $t$", "measured / bound", "Above 1, the bound is false")
    return figure, {
        "as printed": printed,
        "corrected": corrected,
        "worst step": worst,
        "distance², printed bound and corrected bound there": [
            curve[worst] for curve in (printed.mean, printed.bound, corrected.bound)
        ],
    }


if __name__ == "__main__":
    publish(run)
