"""Times each entry point as a user calls it. Run: python benchmarks/jobs.py [part ...]"""

import dataclasses
import functools
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax
from jax_peer import plain_jax
from timing import race, run_parts, timed
from workloads import HEADLINE, Workload

import jsgd


def beside_plain_jax(
    name: str, theirs: Callable[[], Any], ours: Callable[[], Any]
) -> tuple[Any, Any]:
    plain, own = race({"plain": theirs, "jsgd": ours}, rounds=2).values()
    print(
        f"{name}: plain JAX {plain.warm:.3g} s, jsgd {own.warm:.3g} s, {plain.warm / own.warm:.1f}×"
    )
    return plain.result, own.result


def sweep() -> None:
    work, sizes = (
        dataclasses.replace(HEADLINE[1], seeds=1024, steps=1000),
        np.geomspace(1e-3, 0.1, 32),
    )
    jax.clear_caches()
    ours, _ = timed(
        lambda: jsgd.sweep(
            work.problem(),
            optax.sgd,
            {"learning_rate": sizes},
            steps=work.steps,
            seeds=work.seeds,
            record=work.record,
        )
    )
    theirs, _ = timed(
        lambda: [plain_jax(dataclasses.replace(work, base_step=size))() for size in sizes]
    )
    print(
        f"sweep of 32 values, 1024 × 1000, with compilation: "
        f"a loop over plain JAX {theirs:.1f} s, jsgd {ours:.1f} s, {theirs / ours:.1f}×"
    )


def compare() -> None:
    works = [
        Workload("logistic", 30, 569, method=m, seeds=2048, steps=1000) for m in ("sgd", "adam")
    ]
    peers, problem = list(map(plain_jax, works)), works[0].problem()
    options = {"steps": 1000, "seeds": 2048, "record": works[0].record}
    beside_plain_jax(
        "compare SGD and Adam, 2048 × 1000",
        lambda: [peer() for peer in peers],
        lambda: jsgd.compare(problem, {w.method: w.transformation() for w in works}, **options),
    )


def trajectory() -> None:
    for work in (dataclasses.replace(work, steps=512) for work in HEADLINE[:2]):
        problem, options = (
            work.problem(),
            {"steps": work.steps, "record": work.record, "metrics": "value"},
        )
        path = functools.partial(jsgd.trajectory, problem, work.transformation(), **options)
        run, keys = jax.jit(jax.vmap(path)), jax.random.split(jax.random.key(0), work.seeds)
        beside_plain_jax(
            f"vmap(trajectory), {work}, 4096 × 512",
            plain_jax(work),
            lambda run=run, keys=keys: np.asarray(run(keys)["value"]),
        )


def in_fresh_process(code: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", "import time, jsgd\n" + code]
        return subprocess.check_output(command, cwd=folder, text=True).strip()


def verify() -> None:
    code = """
problem = jsgd.problems.quadratic([1.0, 10.0], noise=0.5)
for size, options in [(0.01, {}), (0.02, {"steps": 1500, "seeds": 3000, "key": 1})]:
    start = time.perf_counter()
    jsgd.verify(jsgd.theorems.fixed_step(problem, size), **options)
    print(f"{time.perf_counter() - start:.2f} s", end="; ")
"""
    print("a small verify after import, then with new settings:", in_fresh_process(code))


def scaling() -> None:
    problem = HEADLINE[1].problem()

    def run(seeds: int, steps: int) -> Callable[[], Any]:
        return lambda: jsgd.simulate(problem, optax.sgd(0.01), steps=steps, seeds=seeds, record=8)

    base, seeds, steps = (
        t.warm
        for t in race(
            {"base": run(4096, 2000), "seeds": run(40_960, 2000), "steps": run(4096, 20_000)}, 2
        ).values()
    )
    print(
        f"ten times the seeds takes {seeds / base:.1f}× as long, "
        f"and ten times the steps {steps / base:.1f}×"
    )
    code = """
import psutil
memory, peak = psutil.Process().memory_info, []
problem = jsgd.problems.quadratic(range(1, 11), noise=1.0)
watch = lambda share: peak.append(memory().rss)
jsgd.simulate(problem, jsgd.sgd(0.01), steps=100, seeds=10**6, progress=watch)
print(f"{max(peak) / 1e9:.2f} GB")
"""
    print("peak memory for a million seeds:", in_fresh_process(code))


def commands() -> None:
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder) / "my.csv", np.column_stack(HEADLINE[1].data), delimiter=",")
        for line in (
            "verify",
            "verify --all",
            "verify --data my.csv --theorem 1",
            "constants my.csv",
            "falsify 1 --evaluations 300",
        ):
            command = [sys.executable, "-m", "jsgd", *line.split()]
            seconds, _ = timed(
                functools.partial(
                    subprocess.run, command, cwd=folder, check=True, capture_output=True
                )
            )
            print(f"jsgd {line}: {seconds:.1f} s")


def own_data() -> None:
    code = """
import numpy as np
np.savetxt("my.csv", np.column_stack(jsgd.datasets.load("breast_cancer")), delimiter=",")
start = time.perf_counter()
problem = jsgd.problems.logistic(*jsgd.datasets.load("my.csv", standardize=True), l2=0.1)
report = jsgd.verify(jsgd.theorems.fixed_step(problem, 0.001))
report.plot().figure.savefig("bound.pdf"), report.to_csv("bound.csv")
print(f"{time.perf_counter() - start:.1f} s")
"""
    print("load a file, verify, and save a PDF and a CSV:", in_fresh_process(code))


PARTS = [sweep, compare, trajectory, verify, own_data, scaling, commands]

if __name__ == "__main__":
    run_parts(PARTS)
