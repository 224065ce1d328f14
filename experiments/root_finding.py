"""Does Robbins–Monro find a root whenever g is unbiased?

Here h(x) = μx + (x turned by 90°), which is the gradient of nothing. Only μ > 0 pulls inwards.
"""

import jax
import numpy as np
from common import Findings, Result, late_rate, log_steps, mark_ends, path_of, publish

import jsgd
from jsgd import plots

SCHEDULE, STEPS = jsgd.schedules.inverse_time(4.0, offset=20), 4000
FIELDS = {"inward spiral": 0.5, "rotation": 0.0, "outward spiral": -0.125}
NOISE = 0.1  # in each coordinate


def field(mu: float) -> jsgd.Problem:
    matrix = np.array([[mu, 1.0], [-1.0, mu]])
    return jsgd.problems.stochastic(
        lambda key: NOISE**0.5 * jax.random.normal(key, (2,)),
        grad=lambda x, noise: matrix @ x + noise,
        x0=[1.0, 1.0],
        x_star=[0.0, 0.0],
        constants={"mu": max(mu, 0.0), "L": np.hypot(mu, 1), "variance": 2 * NOISE},
    )


def run() -> Result:
    figure, (plane, curves) = plots.panels(2)
    findings: Findings = {}
    t, method = log_steps(1, STEPS), jsgd.sgd(SCHEDULE)
    for index, (name, mu) in enumerate(FIELDS.items()):
        problem, style = field(mu), plots.series(index)
        claim = jsgd.theorems.root_finding(problem, SCHEDULE)
        # The bound is an equality here, and samples can confirm that only up to a slack.
        findings[name] = jsgd.verify(claim, steps=STEPS, record=t, slack=0.1)
        options = {"steps": STEPS, "record": t, "metrics": "sq_distance"}
        distance = jsgd.simulate(problem, method, seeds=1024, **options)["sq_distance"]
        findings[f"{name}: exponent"] = late_rate(t, distance.mean, distance.stderr)
        curves.loglog(t, distance.mean, label=f"{name}, μ = {mu:g}".replace("-", "−"), **style)
        if claim.applicable:
            curves.loglog(t[::3], claim.bound_at(t[::3]), "kv", markersize=4, label="its bound")
        plane.plot(*path_of(problem, method, 150).T, **style)
    mark_ends(plane, problem)
    plane.set_aspect("equal", "datalim")
    plots.finish(plane, "x₁", "x₂", "One path in each field")
    curves.set_ylim(top=1e5)  # room for the legend
    plots.finish(curves, "step $t$", plots.metric_label("sq_distance"), "ηₜ = 4/(t + 20)")
    return figure, findings


if __name__ == "__main__":
    publish(run)
