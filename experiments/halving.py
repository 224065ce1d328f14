"""Does halving the step on a stall get below the floor of a fixed step?"""

import numpy as np
from common import Result, late_rate, log_steps, publish

import jsgd
from jsgd import plots

PROBLEM = jsgd.problems.quadratic([1.0], noise=1.0, x0=[10.0])
STEP_SIZE, STAGES, WINDOW = 0.25, 12, 10


def run() -> Result:
    claim = jsgd.theorems.halving(PROBLEM, STEP_SIZE, STAGES)
    proved, ends = jsgd.verify(claim, seeds=0), claim.at
    t = log_steps(1, ends[-1], 200)
    options = {"steps": ends[-1], "record": t}
    fixed = jsgd.expect(PROBLEM, jsgd.sgd(STEP_SIZE), **options)["gap"]
    timetable = jsgd.expect(PROBLEM, claim.method, **options)["gap"]
    metrics = {"gap": "gap", "step size": lambda x, state: STEP_SIZE * state.scale}
    method = jsgd.halve_on_stall(STEP_SIZE, window=WINDOW)
    stall = jsgd.simulate(PROBLEM, method, seeds=2048, metrics=metrics, **options)
    gap, size = stall["gap"], stall["step size"]

    figure, (gaps, sizes) = plots.panels(2)
    gaps.loglog(t, gap.mean, label="halve on a stall", **plots.series(0))
    gaps.loglog(t, timetable, label="halve on a timetable", **plots.series(1))
    gaps.loglog(ends, claim.bound_at(ends), "kv", markersize=4, label="the timetable's bound")
    gaps.loglog(t, fixed, label="fixed step", **plots.series(2))
    plots.finish(gaps, "step $t$", plots.metric_label("gap"), "½x² with unit noise")
    sizes.loglog(t, size.mean, label=f"on a stall: mean of {stall.seeds} seeds", **plots.series(0))
    sizes.fill_between(t, size.min, size.max, color="0.87", label="range of the seeds")
    planned = STEP_SIZE / 2.0 ** np.searchsorted(ends[:-1], t, side="right")
    sizes.loglog(t, planned, label="timetable", drawstyle="steps-post", **plots.series(1))
    plots.finish(sizes, "step $t$", "step size η", "Each seed decides for itself")
    return figure, {
        "the timetable's claim": proved,
        "last gap, fixed step": fixed[-1],
        "last gap, timetable": timetable[-1],
        "last gap, on a stall": gap.mean[-1],
        "exponent, timetable": late_rate(ends, proved.exact[np.isin(proved.steps, ends)]),
        "exponent, on a stall": late_rate(t, gap.mean, gap.stderr),
        "least and greatest last step size": [size.min[-1], size.max[-1]],
    }


if __name__ == "__main__":
    publish(run)
