"""Theorem 1: how fast is the linear phase, and where is the floor?"""

import numpy as np
from common import Result, publish

import jsgd
from jsgd import plots

HESSIAN, NOISE, STEP_SIZE, STEPS = [1.0, 2.0], 0.01, 0.05, 250
PROBLEM = jsgd.problems.quadratic(HESSIAN, noise=NOISE)
SIZES, BATCHES = np.geomspace(0.001, 0.1, 7), 4 ** np.arange(5)


def floors(problem: jsgd.Problem, step_size: float) -> tuple[float, float]:
    """The true floor and the theorem's. A small step needs about 1/(ημ) steps to forget x⁰."""
    claim = jsgd.theorems.fixed_step(problem, step_size)
    steps = round(25 / (step_size * problem.constants.mu))
    settled = jsgd.expect(problem, claim.method, steps=steps, metrics="gap")["gap"][-1]
    return settled, claim.parameters["floor"]


def run() -> Result:
    noisy, noiseless = (
        jsgd.verify(jsgd.theorems.fixed_step(p, STEP_SIZE), steps=STEPS, record=range(STEPS + 1))
        for p in (PROBLEM, PROBLEM.full_batch())
    )
    by_size = np.array([floors(PROBLEM, size) for size in SIZES]).T
    by_batch = np.array([floors(PROBLEM.minibatch(size), STEP_SIZE) for size in BATCHES]).T
    clean = noiseless.mean if noiseless.exact is None else noiseless.exact
    excess = noisy.exact - by_batch[0, 0]

    figure, (curves, sizes, batches) = plots.panels(3)
    curves.semilogy(noisy.steps, noisy.exact, label="with noise", **plots.series(0))
    curves.semilogy(noisy.steps, noisy.bound, label="bound with noise", **plots.BOUND)
    curves.semilogy(noisy.steps, clean, label="without noise", **plots.series(2))
    curves.semilogy(noisy.steps, noiseless.bound, label="bound without", **plots.series(3))
    curves.set_ylim(1e-8, 10)
    plots.finish(curves, "step $t$", plots.metric_label("gap"), f"Exact means, η = {STEP_SIZE}")
    for ax, x, (true, claimed), label, title in (
        (sizes, SIZES, by_size, "step size η", "The floor at B = 1"),
        (batches, BATCHES, by_batch, "batch size B", f"The floor at η = {STEP_SIZE}"),
    ):
        ax.loglog(x, true, label="exact", **plots.series(0, markers=True))
        ax.loglog(x, claimed, label="ηLσ²/(2μ)", **plots.BOUND)
        plots.finish(ax, label, "settled gap", title)
    return figure, {
        "with noise": noisy,
        "without noise": noiseless,
        "factor per step above the floor": excess[101] / excess[100],
        "factor per step without noise": clean[-1] / clean[-2],
        "factor per step of the bound": noiseless.bound[-1] / noiseless.bound[-2],
        "floors against η": by_size[0],
        "exponent of the floor in η": jsgd.fit_rate(SIZES, by_size[0]),
        "exponent of the floor in B": jsgd.fit_rate(BATCHES, by_batch[0]),
    }


if __name__ == "__main__":
    publish(run)
