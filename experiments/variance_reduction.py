"""On real data, what does each method reach for the same number of gradient evaluations?"""

from common import Findings, Result, publish

import jsgd
from jsgd import Contender, plots

EPOCHS = 40


def run() -> Result:
    features, labels = jsgd.datasets.load("breast_cancer", standardize=True)
    problem, rows = jsgd.problems.logistic(features, labels, l2=0.1), len(labels)
    size = 1 / (3 * problem.constants.L_max)  # one step size for all: that of SAGA's theorem
    tail = jsgd.average_iterates(jsgd.schedules.polynomial(3))
    methods = {
        "SGD": jsgd.sgd(size),
        "averaged": Contender(jsgd.sgd(size), metric="gap_of_average", average=tail),
        "reshuffled": Contender(jsgd.sgd(size), problem.reshuffled()),
        "SVRG": jsgd.svrg(size, 2 * rows),
        "SAGA": jsgd.saga(size),
    }
    budgets = range(0, EPOCHS * rows + 1, rows)
    result = jsgd.compare(problem, methods, evaluations=budgets[-1], record=budgets, seeds=256)

    figure, (ax,) = plots.panels()
    result.plot(ax)
    ax.set_title(rf"Logistic loss on {rows} tumours, $\eta = 1/(3L_\mathrm{{max}})$", fontsize=9)
    findings: Findings = {f"{name}: last gap": result[name].mean[-1] for name in methods}
    findings["better than SGD, by a paired 95% interval"] = [
        name for name in methods if result.difference(name).high[-1] < 0
    ]
    return figure, findings


if __name__ == "__main__":
    publish(run)
