"""How many wrong theorems `falsify` catches, and how many true ones it accuses.
Run: python benchmarks/search.py [unseen] [planted] [catalogue]"""

import multiprocessing
import statistics
import sys
from collections.abc import Callable

import jax
import planted
import unseen
from timing import environment, print_header, print_row

import jsgd
from jsgd.theorems import CATALOGUE

KEYS, CATALOGUE_EVALUATIONS = 5, 700
Theorems = dict[str, tuple[Callable, dict]]
SETS: dict[str, tuple[Theorems, Theorems]] = {
    "unseen": ({name: entry[:2] for name, entry in unseen.WRONG.items()}, unseen.TRUE),
    "planted": ({name: entry[:2] for name, entry in planted.PLANTED.items()}, planted.CORRECT),
}


def cold_search(job: tuple[str, str]) -> tuple[bool, float]:
    """Each search pays for its own compilation."""
    group, name = job
    wrong, true = SETS[group]
    jax.clear_caches()
    result = jsgd.falsify(*(wrong | true)[name])
    where = f"{result.tightness:.4g} in {result.family}"
    print_row(name, result.outcome, where, result.evaluated, f"{result.seconds:.1f}")
    return result.found, result.seconds


def accusations(name: str) -> int:
    """Of one of our theorems, under several keys."""
    theorem, options = CATALOGUE[name], {"steps": 200, "evaluations": CATALOGUE_EVALUATIONS}
    results = [jsgd.falsify(theorem, theorem.ranges, key=key, **options) for key in range(KEYS)]
    print(name, *(result if result.found else "none found" for result in results), flush=True)
    return sum(result.found for result in results)


def summarise(label: str, results: list[tuple[bool, float]]) -> None:
    found, seconds = zip(*results, strict=True)
    times = f"median {statistics.median(seconds):.1f} s, longest {max(seconds):.1f} s"
    print(f"\n{label}: {sum(found)} of {len(found)}; {times}\n", flush=True)


if __name__ == "__main__":
    print(f"{environment()}; two searches at a time\n")
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        for group in sys.argv[1:] or [*SETS, "catalogue"]:
            if group == "catalogue":
                count = sum(pool.map(accusations, CATALOGUE, chunksize=1))
                print(f"accusations: {count} in {KEYS * len(CATALOGUE)} searches")
                continue
            for label, theorems in zip(("caught", "accused"), SETS[group], strict=True):
                print_header("theorem", "falsify", "measured/bound", "instances", "seconds")
                summarise(label, pool.map(cold_search, [(group, n) for n in theorems], chunksize=1))
