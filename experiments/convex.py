"""How tight are Theorem 3, Proposition 4 and Lemmas 2 and 3?"""

import numpy as np
from common import Findings, Result, late_rate, publish
from matplotlib.axes import Axes

import jsgd
from jsgd import plots, theorems

HORIZONS, SLACK = 4 ** np.arange(2, 7), 0.05
SIZES = np.array([0.1, 0.3, 1.0, 3.0])


def theorem_3(ax: Axes) -> Findings:
    # A lopsided kink keeps the iterates about ηₖ to one side, and Σηₖ² is the logarithm.
    problem = jsgd.problems.two_sided(slope=(1.0, 0.25), noise=0.25, x0=0.5)
    claim = theorems.weighted_average(problem, jsgd.schedules.inverse_sqrt(1.0))
    report = jsgd.verify(claim, steps=30_000, seeds=2048)
    report.plot(ax)
    t, log = report.steps, 1 + np.log1p(report.steps)
    return {
        "Theorem 3": report,
        "Theorem 3: exponent": late_rate(t, report.mean, report.stderr),
        "Theorem 3: exponent without 1 + ln t": late_rate(
            t, report.mean / log, report.stderr / log
        ),
    }


def proposition_4(ax: Axes) -> Findings:
    """The step depends on the horizon, so each point is a run of its own."""
    findings: Findings = {}
    for index, (name, noise) in enumerate({"no noise": 0.0, "unit noise": 1.0}.items()):
        problem = jsgd.problems.two_sided(slope=(1.0, 1.0), noise=noise)
        claims = [theorems.fixed_horizon(problem, T) for T in HORIZONS]
        # The bound is nearly attained with noise too, so samples need a slack to confirm it.
        reports = [jsgd.verify(claim, slack=SLACK if noise else 0) for claim in claims]
        mean, stderr, bound = np.array([(r.mean[-1], r.stderr[-1], r.bound[-1]) for r in reports]).T
        ax.loglog(HORIZONS, bound, label=f"GR/√T, {name}", **plots.series(index))
        ax.loglog(HORIZONS, mean, label=name, **plots.series(index, True) | {"linestyle": ""})
        label = f"Proposition 4, {name}"
        findings[label] = sorted({report.outcome for report in reports})
        findings[f"{label}: share of the bound"] = mean / bound
        findings[f"{label}: exponent"] = jsgd.fit_rate(HORIZONS, mean, stderr if noise else None)
    plots.finish(ax, "horizon T", "mean of E[F(xᵏ) − F*], k < T", "Ren, Proposition 4, on |x|")
    return findings


def lemmas(ax: Axes) -> Findings:
    problem = jsgd.problems.quadratic([0.5, 1.0], noise=1.0)
    claims = {
        "Lemma 2, worst path": theorems.pathwise_descent,
        "Lemma 2, mean": theorems.expected_descent,
        "Lemma 3": theorems.distance_lemma,
    }
    findings: Findings = {"η": SIZES}
    for index, (name, lemma) in enumerate(claims.items()):
        reports = [jsgd.verify(lemma(problem, size), steps=1, seeds=1024) for size in SIZES]
        shares = np.array([report.last_ratio[1] for report in reports])
        ax.semilogx(SIZES, shares, label=name, **plots.series(index, markers=True))
        findings[name] = sorted({report.outcome for report in reports})
        findings[f"{name}: share of the bound"] = shares
    ax.set_ylim(0, 1.05)
    plots.finish(ax, "step size η", "left side / right side", "Ren's lemmas, on a noisy quadratic")
    return findings


def run() -> Result:
    figure, axes = plots.panels(3)
    return figure, theorem_3(axes[0]) | proposition_4(axes[1]) | lemmas(axes[2])


if __name__ == "__main__":
    publish(run)
