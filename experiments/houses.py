"""Why does the three-house model need scaling?

Three rows fix three weights, so the fit is perfect and there is no noise floor. All of the
difficulty is in the units of the columns.
"""

import numpy as np
from common import Findings, Result, publish

import jsgd
from jsgd import plots

HOUSES = np.array([[1200.0, 3, 10], [2000, 4, 5], [800, 2, 25]])  # square feet, bedrooms, age
PRICES = np.array([250.0, 350, 150])
STEPS = 20_000


def run() -> Result:
    figure, (ax,) = plots.panels()
    findings: Findings = {}
    tables = {"raw": HOUSES, "scaled": HOUSES / np.sqrt(np.mean(HOUSES**2, axis=0))}
    for index, (name, features) in enumerate(tables.items()):
        problem = jsgd.problems.least_squares(features, PRICES)
        k = problem.constants
        allowed = 1 / (k.L * k.c_min)
        # No row overshoots at 1/L_max, so that step is stable though Theorem 1 does not cover it.
        sizes = {"1/(Lc)": allowed, "1/Lₘₐₓ": 1 / k.L_max}
        findings[f"{name}: κ"] = k.L / k.mu
        findings[f"{name}: largest step of Theorem 1"] = allowed
        findings[f"{name}: steps for its bound to fall by e"] = 1 / (allowed * k.mu)
        for offset, (rule, size) in enumerate(sizes.items()):
            exact = jsgd.expect(problem, jsgd.sgd(size), steps=STEPS, record=200, metrics="gap")
            style = plots.series(3 - 2 * index - offset)
            ax.plot(exact.steps, exact["gap"], label=f"{name}, η = {rule}", **style)
        findings[f"{name}: last gap at η = 1/Lₘₐₓ"] = exact["gap"][-1]
    centred = jsgd.problems.least_squares(HOUSES - HOUSES.mean(axis=0), PRICES)
    findings["centred: μ"] = centred.constants.mu
    ax.set(yscale="log", ylim=(1e-6, 2e5))
    plots.step_axis(ax, exact.steps)
    plots.finish(ax, "step $t$", plots.metric_label("gap"), "SGD on three houses, exact means")
    return figure, findings


if __name__ == "__main__":
    publish(run)
