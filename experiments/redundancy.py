"""Does SGD gain from redundant data, and does it start faster than GD?

Copying every row leaves F and SGD's path as they are, but a step of GD must read every copy.
"""

import numpy as np
from common import Findings, Result, publish

import jsgd
from jsgd import plots

ROWS, COPIES, GRADIENTS, GD_STEPS = 200, (1, 10, 100), 20_000, 60
REDUCTION = 10  # of the gap, that counts as early progress


def data() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    features = rng.normal(size=(ROWS, 5)) * np.linspace(0.5, 1.5, 5)
    return features, features @ (1 / np.linspace(0.5, 1.5, 5)) + 0.3 * rng.normal(size=ROWS)


def gaps(problem: jsgd.Problem, step_size: float, steps: int) -> np.ndarray:
    method = jsgd.sgd(step_size)
    return jsgd.expect(problem, method, steps=steps, record=steps + 1, metrics="gap")["gap"]


def cost_of_reduction(gap: np.ndarray) -> int:
    return int(np.argmax(gap <= gap[0] / REDUCTION))


def run() -> Result:
    figure, (ax,) = plots.panels(1)
    features, targets = data()
    copied = [
        jsgd.problems.least_squares(np.tile(features, (k, 1)), np.tile(targets, k)) for k in COPIES
    ]
    step_size = 1 / (2 * copied[0].constants.L_max)
    sgd = gaps(copied[0], step_size, GRADIENTS)
    ax.loglog(np.arange(1, len(sgd)), sgd[1:], label="SGD, any number of copies", **plots.series(0))
    descents = [gaps(p.full_batch(), 1 / p.constants.L, GD_STEPS) for p in copied]
    for index, (k, gap) in enumerate(zip(COPIES, descents, strict=True), 1):
        spent = k * ROWS * np.arange(1, GD_STEPS + 1)
        ax.loglog(spent, gap[1:], label=f"GD, each row × {k}", **plots.series(index))
    ax.set_ylim(1e-5, 1e2)
    plots.finish(ax, "gradients of single rows", "E[F(x) − F*]", "Redundant data and a fast start")
    findings: Findings = {
        "copies of each row": list(COPIES),
        "SGD's gradients to cut the gap tenfold": [
            cost_of_reduction(gaps(p, step_size, ROWS)) for p in copied
        ],
        "GD's gradients to cut the gap tenfold": [
            k * ROWS * cost_of_reduction(gap) for k, gap in zip(COPIES, descents, strict=True)
        ],
        "SGD's gap after one pass, over the first": sgd[ROWS] / sgd[0],
        "GD's gap after one pass, over the first": descents[0][1] / descents[0][0],
        "passes after which GD is ahead": int(np.argmax(descents[0] < sgd[-1])),
    }
    return figure, findings


if __name__ == "__main__":
    publish(run)
