"""Is a bound loose because its proof is, or because this problem is easy?"""

from common import Result, publish

import jsgd
from jsgd import plots

STEP_SIZE, STEPS = 0.02, 400


def run() -> Result:
    features, labels = jsgd.datasets.load("breast_cancer", standardize=True)
    problem = jsgd.problems.logistic(features, labels, l2=0.5).minibatch(16)
    k = problem.constants
    every = jsgd.ProblemClass(mu=k.mu, L=k.L, variance=k.variance, initial_gap=k.initial_gap)
    claim = jsgd.theorems.fixed_step(every, STEP_SIZE)
    worst = jsgd.worst_case(every, claim.method, steps=STEPS, record=12)
    t = worst.steps
    measured = jsgd.simulate(problem, claim.method, steps=STEPS, record=t)["gap"].mean
    bound = claim.bound_at(t)

    figure, (ax,) = plots.panels()
    ax.semilogy(t, bound, label="Theorem 1", **plots.BOUND)
    ax.semilogy(t, worst["gap"], label="worst case of the class, at most", **plots.series(1))
    ax.semilogy(t, measured, label="measured on 569 tumours", **plots.series(0))
    ax.fill_between(t, worst["gap"], bound, color=plots.series(1)["color"], alpha=0.12, linewidth=0)
    ax.fill_between(
        t, measured, worst["gap"], color=plots.series(0)["color"], alpha=0.12, linewidth=0
    )
    for text, low, high in (
        ("the proof is loose", worst["gap"], bound),
        ("this problem is easy", measured, worst["gap"]),
    ):
        ax.text(
            0.97 * STEPS, (low[-1] * high[-1]) ** 0.5, text, ha="right", va="center", fontsize=8
        )
    ax.set_ylim(top=8 * bound[0])
    plots.finish(ax, "step $t$", plots.metric_label("gap"), f"Logistic loss, η = {STEP_SIZE}")
    return figure, {
        "last bound, worst case and measured gap": [bound[-1], worst["gap"][-1], measured[-1]],
        "the proof is loose by at least": bound[-1] / worst["gap"][-1],
        "this problem is easy by at most": worst["gap"][-1] / measured[-1],
        "a quadratic of the class attains": worst.attained["gap"][-1],
    }


if __name__ == "__main__":
    publish(run)
