"""`worst_case` beside PEPit, and the time of `prove`. Run: python benchmarks/proofs.py"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import optax
from PEPit import PEP, functions
from PEPit.primitive_steps import proximal_step
from timing import environment, print_header, print_row, race, timed

import jsgd
from jsgd import ProblemClass, theorems

EXACT = {"variance": 0.0, "initial_distance": 1.0}
SMOOTH, STRONG = ProblemClass(L=1.0, **EXACT), ProblemClass(mu=0.1, L=1.0, **EXACT)
LIPSCHITZ = ProblemClass(second_moment=1.0, **EXACT)


class Case(NamedTuple):
    """With y = x + ω(x − previous): x⁺ = y − η∇F(y if it looks ahead, else x)."""

    every: ProblemClass
    steps: int
    step_size: Callable[[Any], float]
    momentum: float = 0.0
    looks_ahead: bool = False
    metric: str = "gap"

    def ours(self) -> float:
        build = jsgd.nesterov if self.looks_ahead else jsgd.heavy_ball
        method = build(self.step_size, self.momentum) if self.momentum else jsgd.sgd(self.step_size)
        options = {"steps": self.steps, "record": [self.steps], "metrics": self.metric}
        iterate = jsgd.nesterov_iterate if self.looks_ahead else None
        return jsgd.worst_case(self.every, method, iterate=iterate, **options)[self.metric][0]

    def pepit(self, solver: str | None = None) -> float:
        pep, every = PEP(), self.every
        if every.L is None:
            f = pep.declare_function(functions.ConvexLipschitzFunction, M=1.0)
        elif every.mu:
            f = pep.declare_function(functions.SmoothStronglyConvexFunction, mu=every.mu, L=every.L)
        else:
            f = pep.declare_function(functions.SmoothConvexFunction, L=every.L)
        domain = every.projected and pep.declare_function(functions.ConvexIndicatorFunction)
        best = (f + domain if domain else f).stationary_point()
        x = previous = pep.set_initial_point()
        pep.set_initial_condition((x - best) ** 2 <= 1)
        for t in range(self.steps):
            y = x + self.momentum * (x - previous) if self.momentum else x
            previous, x = x, y - self.step_size(t) * f.gradient(y if self.looks_ahead else x)
            x = proximal_step(x, domain, 1)[0] if domain else x
        if self.metric == "gap":
            pep.set_performance_metric(f(x) - f(best))
        else:
            pep.set_performance_metric(
                (x - best if self.metric == "sq_distance" else f.gradient(x)) ** 2
            )
        return pep.solve(verbose=0, **({"solver": solver} if solver else {}))


AGREEMENT = {
    "gradient descent, η = 1.9": Case(SMOOTH, 12, lambda t: 1.9),
    "steps 1.5/√(t + 1)": Case(SMOOTH, 12, lambda t: 1.5 / (t + 1) ** 0.5),
    "strongly convex, ‖∇F‖²": Case(STRONG, 8, lambda t: 1.5, metric="sq_grad_norm"),
    "heavy ball": Case(STRONG, 10, lambda t: 1.2, 0.6),
    "Nesterov": Case(STRONG, 10, lambda t: 1.0, 0.5, looks_ahead=True),
    "subgradient, last iterate": Case(LIPSCHITZ, 10, lambda t: 10**-0.5),
    "projected gradient": Case(ProblemClass(L=1.0, projected=True, **EXACT), 8, lambda t: 1.0),
}
RACES = {
    "gradient descent, η = 1: windows of one step": Case(SMOOTH, 50, lambda t: 1.0),
    "strongly convex, distance: windows of one step": Case(
        STRONG, 50, lambda t: 0.5, metric="sq_distance"
    ),
    "gradient descent, η = 1.9: one window": Case(SMOOTH, 50, lambda t: 1.9),
    "subgradient, last iterate: one window": Case(LIPSCHITZ, 50, lambda t: 1 / math.sqrt(50)),
}
NOISY = ProblemClass(mu=0.1, L=1.0, variance=1.0, initial_gap=1.0, initial_distance=1.0)
PROJECTED = ProblemClass(second_moment=1.0, initial_distance=1.0, projected=True)


def at_step_1000(every: ProblemClass, step_size: float, metric: str) -> Callable[[], object]:
    method = optax.sgd(step_size)
    return lambda: jsgd.worst_case(every, method, steps=1000, record=[1000], metrics=metric)


ALONE = {
    "`worst_case` at step 1000, gradient descent": at_step_1000(SMOOTH, 1.0, "gap"),
    "the same with noise, for the distance": at_step_1000(NOISY, 0.5, "sq_distance"),
    "the same for the gap, with wider windows": at_step_1000(NOISY, 0.5, "gap"),
    "`prove` Theorem 1 to step 100": lambda: jsgd.prove(theorems.fixed_step(NOISY, 0.5), steps=100),
    "`prove` Theorem 1 to step 1000": lambda: jsgd.prove(theorems.fixed_step(NOISY, 0.5)),
    "`prove` `accelerated` to step 1000": lambda: jsgd.prove(theorems.accelerated(NOISY, 0.5)),
    "`prove` Theorem 3, projected, to step 1000": lambda: jsgd.prove(
        theorems.weighted_average(PROJECTED, 0.1)
    ),
}

if __name__ == "__main__":
    print(f"{environment()}\n")
    print_header("method", "jsgd", "PEPit, with Clarabel", "ratio")
    for name, case in AGREEMENT.items():
        ours, theirs = case.ours(), case.pepit("CLARABEL")
        print_row(name, f"{ours:.7g}", f"{theirs:.7g}", f"{ours / theirs:.6f}")
        if not 1 - 1e-5 <= ours / theirs <= 1 + 1e-3:
            raise SystemExit(f"{name} disagrees")
    print_header("at step 50", "PEPit", "jsgd", "ratio", "PEPit's value over ours")
    for name, case in RACES.items():
        theirs, ours = race({"PEPit": case.pepit, "jsgd": case.ours}, rounds=1).values()
        times = (f"{theirs.warm:.3g} s", f"{ours.warm:.2g} s", f"{theirs.warm / ours.warm:.3g}×")
        print_row(name, *times, f"{theirs.result / ours.result:.4f}")
    print_header("call", "time")
    for name, call in ALONE.items():
        print_row(name, f"{timed(call)[0]:.2g} s")
