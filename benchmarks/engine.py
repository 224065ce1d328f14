"""Times `simulate` beside plain JAX, Numba and a ceiling.
Run: python benchmarks/engine.py [headline] [methods] [shapes] [settings]"""

import statistics
import sys

import jax
import numpy as np
from ceiling import least_work
from jax_peer import plain_jax
from numba_peer import threaded_numba
from timing import environment, print_header, print_row, race
from workloads import HEADLINE, METHODS, SETTINGS, SHAPES, Workload

import jsgd

TABLES = {"headline": HEADLINE, "methods": METHODS, "shapes": SHAPES, "settings": SETTINGS}


def check_agreement(run: jsgd.Run, values: np.ndarray, name: str) -> None:
    """Within six standard errors, since a long table makes thousands of comparisons."""
    ours = run["value"]
    error = np.hypot(ours.stderr, values.std(axis=0, ddof=1) / np.sqrt(len(values)))
    if not np.all(np.abs(ours.mean - values.mean(axis=0)) <= 6 * error + 1e-12 * ours.mean):
        raise SystemExit(f"{name} disagrees: {values.mean(axis=0)} against {ours.mean}")


def compare(work: Workload) -> float:
    problem = work.problem()
    options = {"steps": work.steps, "seeds": work.seeds, "record": work.record, "metrics": "value"}
    timings = race(
        {
            "ceiling": least_work(work),
            "plain JAX": plain_jax(work),
            "Numba": threaded_numba(work),
            "jsgd": lambda: jsgd.simulate(problem, work.transformation(), **options),
        },
        rounds=2,
    )
    ceiling, *peers, ours = timings.values()
    for name in ("plain JAX", "Numba"):
        check_agreement(ours.result, timings[name].result, name)
    ratio = min(peer.warm for peer in peers) / ours.warm
    costs = (t.warm / work.seeds / work.steps * 1e9 for t in (*peers, ours, ceiling))
    print_row(
        work,
        f"{work.seeds:,} × {work.steps:,}",
        *(f"{float(f'{cost:.3g}'):g}" for cost in costs),
        f"{ratio:.1f}×",
        f"{ceiling.warm / ours.warm:.0%}",
        f"{max(0, ours.first - ours.warm):.1f} s",
    )
    return ratio


def summary(name: str, ratios: list[float]) -> str:
    return (
        f"{name}: geometric mean {statistics.geometric_mean(ratios):.1f}×, worst {min(ratios):.1f}×"
    )


if __name__ == "__main__":
    print(f"Nanoseconds per seed-step; {environment()}\n")
    costs = ("plain JAX", "Numba", "jsgd", "ceiling")
    print_header("workload", "seeds × steps", *costs, "ratio", "of ceiling", "compiling")
    with jax.enable_x64(True):
        ratios = {name: list(map(compare, TABLES[name])) for name in sys.argv[1:] or TABLES}
    ratios["all"] = [ratio for table in ratios.values() for ratio in table]
    print("", *(summary(*entry) for entry in ratios.items()), sep="\n")
