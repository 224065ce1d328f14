"""How far do the workers of local SGD drift apart, by the period and by how their data differs?"""

import jax.numpy as jnp
import numpy as np
from common import Findings, Result, publish

import jsgd
from jsgd import plots

STEP_SIZE, WORKERS, ROWS = 0.002, 8, 16
PERIODS = np.array([3, 5, 9, 17, 33])
SPREADS = np.array([0.0, 1.0, 2.0, 4.0, 8.0])


def split_problem(spread: float) -> jsgd.Problem:
    """Each worker's rows have the variance 1 about its own centre, which is ±spread."""
    sides = np.resize([1.0, -1.0], WORKERS)[:, None]
    centres = (spread * sides + np.resize([1.0, -1.0], ROWS)).reshape(-1, 1)
    problem = jsgd.problems.quadratic_sum(np.ones_like(centres), centres, x0=[0.0])
    return problem.across(np.repeat(range(WORKERS), ROWS))


def drift(problem: jsgd.Problem, period: int) -> float:
    """The workers' mean squared distance from their mean, just before a round."""
    method = jsgd.local_sgd(STEP_SIZE, period)
    metrics = {"drift": lambda x, state: jnp.mean(state.drift**2)}
    run = jsgd.simulate(problem, method, steps=period - 1, record=1, metrics=metrics)
    return run["drift"].mean[-1]


def predicted(heterogeneity: np.ndarray, steps: np.ndarray) -> np.ndarray:
    rate = 1 - STEP_SIZE
    noise = STEP_SIZE**2 * (1 - 1 / WORKERS) * (1 - rate ** (2 * steps)) / (1 - rate**2)
    return heterogeneity * (1 - rate**steps) ** 2 + noise


def run() -> Result:
    problems = list(map(split_problem, SPREADS))
    zeta2 = np.array([problem.constants.heterogeneity for problem in problems])
    measured = np.array([[drift(problem, period) for period in PERIODS] for problem in problems])
    steps = PERIODS - 1
    truth = predicted(zeta2[:, None], steps)

    figure, (by_period, by_data) = plots.panels(2, height=4.2)
    for index, row in enumerate((0, 1, 3)):
        style = plots.series(index, markers=True) | {"linestyle": ""}
        by_period.loglog(steps, measured[row], label=rf"$\zeta^2 = {zeta2[row]:.0f}$", **style)
        by_period.loglog(steps, truth[row], color=style["color"], linewidth=0.8)
        column = 2 * index
        by_data.loglog(
            zeta2[1:], measured[1:, column], label=rf"$\tau = {PERIODS[column]}$", **style
        )
        by_data.loglog(zeta2[1:], truth[1:, column], color=style["color"], linewidth=0.8)
    title = f"{WORKERS} workers; the lines are the closed form"
    plots.finish(by_period, r"local steps $\tau - 1$", "mean squared drift", title)
    plots.finish(by_data, r"heterogeneity $\zeta^2$", "mean squared drift", title)
    findings: Findings = {
        "exponent in the period, like data": jsgd.fit_rate(steps, measured[0]).exponent,
        "exponent in the period, unlike data": jsgd.fit_rate(steps, measured[-1]).exponent,
        "exponent in the heterogeneity": jsgd.fit_rate(zeta2[1:], measured[1:, -1]).exponent,
        "largest error of the closed form": float(np.abs(measured / truth - 1).max()),
    }
    return figure, findings


if __name__ == "__main__":
    publish(run)
