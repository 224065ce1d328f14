"""Theorem 2: do steps θ/(t + 1) give the rate 1/t, and what if θ is too small?"""

from common import Findings, Result, late_rate, publish

import jsgd
from jsgd import plots

PROBLEM = jsgd.problems.quadratic([1.0], noise=1.0)  # μ = 1, so the theorem needs θ > ½
THETAS = (0.1, 0.25, 1.0, 2.0)


def run() -> Result:
    # The theorem needs a bound on E‖g‖², which a quadratic has only on a ball.
    ball = PROBLEM.on_ball(1.0)
    report = jsgd.verify(jsgd.theorems.diminishing_step(ball, 1.0), steps=10_000)
    findings: Findings = {
        "on a ball, θ = 1": report,
        "on a ball, θ = 1: exponent": late_rate(report.steps, report.mean, report.stderr),
        "on a ball, θ = 0.25": jsgd.verify(jsgd.theorems.diminishing_step(ball, 0.25)),
    }
    figure, (projected, free) = plots.panels(2)
    report.plot(projected)
    for index, theta in enumerate(THETAS):
        method = jsgd.sgd(jsgd.schedules.inverse_time(theta))
        exact = jsgd.expect(PROBLEM, method, steps=10**6, record=80, metrics="sq_distance")
        rate = late_rate(exact.steps, exact["sq_distance"])
        label = f"θ = {theta:g}: slope −{-rate.exponent:.2f}"
        free.semilogy(exact.steps, exact["sq_distance"], label=label, **plots.series(index))
        findings[f"no ball, θ = {theta:g}: exponent"] = rate
    plots.step_axis(free, exact.steps)
    plots.finish(free, "step $t$", plots.metric_label("sq_distance"), "No ball: exact means, μ = 1")
    return figure, findings


if __name__ == "__main__":
    publish(run)
