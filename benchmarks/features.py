"""Times each feature at one size and at ten times that, from Python and from the shell.
Run: python benchmarks/features.py [words in a name ...]"""

import functools
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from timing import environment, print_header, print_row, timed

import jsgd
from jsgd import problems, theorems


class Case(NamedTuple):
    name: str
    unit: str
    size: int
    run: Callable[[int], object]


@functools.cache
def table(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(17)
    features = rng.normal(size=(rows, columns)) * rng.uniform(0.3, 3, columns) / columns**0.5
    return features, np.sign(features @ rng.normal(size=columns) + rng.normal(size=rows))


def logistic(rows: int = 700, columns: int = 24) -> jsgd.Problem:
    return problems.logistic(*table(rows, columns), l2=0.05)


def bowl(size: int = 6) -> jsgd.Problem:
    return problems.quadratic(np.geomspace(0.2, 3, size), noise=1 / size)


def simulated(problem: jsgd.Problem, method: object = None, **options: object) -> jsgd.Run:
    return jsgd.simulate(
        problem, method or jsgd.sgd(0.05), **{"steps": 300, "seeds": 512} | options
    )


def likely(steps: int, simultaneous: bool) -> jsgd.Report:
    options = {"probability": 0.95, "simultaneous": simultaneous}
    claim = jsgd.Claim(bowl(), jsgd.sgd(0.05), lambda t: 8 + 0 * t, "sq_distance", **options)
    return jsgd.verify(claim, steps=steps)


def one_step(problem: jsgd.Problem, steps: int = 100) -> jsgd.Report:
    k = problem.constants

    def distance(x: jax.Array, state: object, t: jax.Array) -> jax.Array:
        return jnp.sum((x - k.x_star) ** 2)

    def bound(*now: object) -> jax.Array:
        return distance(*now) + 0.05**2 * 2 * k.variance

    return jsgd.verify(jsgd.OneStep(problem, jsgd.sgd(0.05), bound, distance), steps=steps)


def from_a_draw(problem: jsgd.Problem) -> jsgd.Report:
    drawn = problem.starting_at(lambda key: jax.random.normal(key, problem.x0.shape))
    return jsgd.verify(theorems.fixed_step(drawn, 0.01), steps=300)


def compressed(compressor: optax.GradientTransformation, columns: int) -> jsgd.Run:
    method = jsgd.error_feedback(jsgd.sgd(0.05), compressor)
    return simulated(logistic(columns=columns).across(4), method, seeds=128)


def rounds(workers: int) -> jsgd.Comparison:
    methods = {"minibatch": jsgd.sgd(0.05), "local": jsgd.local_sgd(0.05, 5)}
    split = logistic().across(np.arange(700) % workers)
    return jsgd.compare(split, methods, rounds=60, seeds=256)


def over_data_sets(count: int) -> np.ndarray:
    features, labels = table(30 * count, 5)
    stack = jax.vmap(problems.least_squares)(features.reshape(-1, 30, 5), labels.reshape(-1, 30))
    return np.asarray(_last_gaps(stack))


@jax.jit
@jax.vmap
def _last_gaps(problem: jsgd.Problem) -> jax.Array:
    return jsgd.trajectory(problem, jsgd.sgd(0.05), 0, steps=300, record=1)["gap"]


@jax.jit
@jax.grad
def _slope_of_error(sizes: jax.Array) -> jax.Array:
    method = jsgd.sgd(lambda t: sizes[t])
    return jsgd.expect(bowl(), method, steps=len(sizes), record=1)["gap"][0]


def exported(steps: int) -> None:
    run = simulated(bowl(), steps=steps, record=range(steps), seeds=16)
    with tempfile.TemporaryDirectory() as folder:
        run.to_csv(Path(folder) / "run.csv")
        run.to_json(Path(folder) / "run.json")
        run.save(Path(folder) / "run.jsgd")
        jsgd.load(Path(folder) / "run.jsgd").plot()


def on_plain_engine(seeds: int) -> jsgd.Run:
    with jsgd.plain_engine():
        return simulated(logistic(), seeds=seeds)


def in_shell(line: str, rows: int = 0, columns: int = 24) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if rows:
            data = np.column_stack(table(rows, columns))
            np.savetxt(Path(folder) / "my.csv", data, "%.6g", ",")
        command = [sys.executable, "-m", "jsgd", *line.split()]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)


def solved(restrict: Callable[[jsgd.Problem], jsgd.Problem], build: Callable, *shape: int) -> None:
    assert restrict(build(*table(*shape), l2=0.01)).constants.f_star is not None


EVERY = jsgd.ProblemClass(mu=0.07, L=1.3, variance=0.6, initial_gap=2.0)
SETS = {
    "box": lambda problem: problem.on_box(-0.3, 0.5),
    "simplex": jsgd.Problem.on_simplex,
    "ℓ1": lambda problem: problem.with_l1(0.002),
}
CASES = [
    *(
        Case(
            f"F*, {build.__name__}, {name}",
            unit,
            size,
            lambda n, r=restrict, b=build, u=unit: solved(
                r, b, *((n, 24) if u == "rows" else (700, n))
            ),
        )
        for build, names in [
            (problems.least_squares, ["ℓ1"]),
            (problems.logistic, SETS),
            (problems.hinge, ["box", "ℓ1"]),
        ]
        for name, restrict in SETS.items()
        if name in names
        for unit, size in [("rows", 3000), ("columns", 100)]
    ),
    Case(
        "verify, every step",
        "steps",
        2000,
        lambda n: jsgd.verify(theorems.fixed_step(logistic(), 0.01), steps=n),
    ),
    Case(
        "verify, proximal",
        "rows",
        3000,
        lambda n: jsgd.verify(theorems.proximal_step(logistic(n).with_l1(0.002), 0.05)),
    ),
    Case("probability, each step", "steps", 2000, lambda n: likely(n, False)),
    Case("probability, all steps", "steps", 2000, lambda n: likely(n, True)),
    Case("OneStep, exact", "rows", 300, lambda n: one_step(logistic(n))),
    Case("OneStep, sampled", "columns", 10, lambda n: one_step(bowl(n))),
    Case("OneStep, sampled", "steps", 300, lambda n: one_step(bowl(), n)),
    Case("random start, exact", "columns", 100, lambda n: from_a_draw(bowl(n))),
    Case("random start, sampled", "rows", 1000, lambda n: from_a_draw(logistic(n))),
    Case("simplex, simulate", "columns", 30, lambda n: simulated(logistic(columns=n).on_simplex())),
    Case(
        "local_sgd",
        "workers",
        10,
        lambda n: simulated(logistic().across(n), jsgd.local_sgd(0.05, 5)),
    ),
    Case("compare by rounds, split rows", "workers", 7, rounds),
    Case("top_k", "columns", 50, lambda n: compressed(jsgd.top_k(n // 10), n)),
    Case("random_k", "columns", 50, lambda n: compressed(jsgd.random_k(n // 10), n)),
    Case("least_gap", "rows", 300, lambda n: simulated(logistic(n), metrics="least_gap")),
    Case(
        "max_affine",
        "pieces",
        30,
        lambda n: simulated(problems.max_affine(table(n, 10)[0], l2=0.1, noise=0.1)),
    ),
    Case(
        "piecewise_quadratic",
        "knots",
        20,
        lambda n: simulated(
            problems.piecewise_quadratic(np.linspace(-2, 2, n), 1 + np.arange(n + 1) % 3, noise=1.0)
        ),
    ),
    Case(
        "quadratic_sum",
        "rows",
        3000,
        lambda n: simulated(problems.quadratic_sum(1 + table(n, 8)[0] / 2, table(n, 8)[0])),
    ),
    Case("check_contract", "rows", 3000, lambda n: jsgd.check_contract(logistic(n))),
    Case("check_contract", "columns", 100, lambda n: jsgd.check_contract(logistic(columns=n))),
    Case("plain_engine", "seeds", 1000, on_plain_engine),
    Case("vmap over problems", "data sets", 1000, over_data_sets),
    Case("grad of expect", "steps", 1000, lambda n: np.asarray(_slope_of_error(jnp.full(n, 0.05)))),
    Case("save, export and plot", "records", 3000, exported),
    Case(
        "worst_case",
        "steps",
        200,
        lambda n: jsgd.worst_case(EVERY, optax.sgd(0.4), steps=n, record=1),
    ),
    Case("prove", "steps", 200, lambda n: jsgd.prove(theorems.fixed_step(EVERY, 0.4), steps=n)),
    Case(
        "falsify",
        "instances",
        100,
        lambda n: jsgd.falsify(theorems.fixed_step, {"step_size": (1e-3, 2)}, evaluations=n),
    ),
    Case("jsgd prove", "steps", 100, lambda n: in_shell(f"prove fixed_step --steps {n}")),
    Case("jsgd constants", "rows", 10_000, lambda n: in_shell("constants my.csv", n)),
    Case("jsgd constants", "columns", 300, lambda n: in_shell("constants my.csv", 700, n)),
    Case(
        "jsgd verify --data",
        "rows",
        10_000,
        lambda n: in_shell("verify --data my.csv --theorem 1", n),
    ),
]


def report(case: Case) -> None:
    """A first call compiles. Each command of the shell is a first call."""
    calls = 1 if case.name.startswith("jsgd") else 2
    small, large = (
        [timed(functools.partial(case.run, size))[0] for _ in range(calls)]
        for size in (case.size, 10 * case.size)
    )
    times = (" / ".join(f"{float(f'{t:.2g}'):g}" for t in both) for both in (small, large))
    print_row(case.name, f"{case.size:,} {case.unit}", *times, f"{large[-1] / small[-1]:.1f}")


if __name__ == "__main__":
    print(f"Seconds, first call / second; {environment()}\n")
    print_header("feature", "size", "at that size", "at ten times", "growth")
    with jax.enable_x64(True):
        for case in CASES:
            if any(word in case.name for word in sys.argv[1:] or [""]):
                report(case)
