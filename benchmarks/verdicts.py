"""Tests `verify` on random claims whose truth is known, and counts its verdicts.
Run: python benchmarks/verdicts.py [draws] [first]"""

import collections
import dataclasses
import multiprocessing
import sys

import numpy as np
from random_claims import Case

import jsgd

SEEDS = 2048
# A verdict is compared between forms of a run only where its curve stays within this factor.
RESOLVED = 1e-6


def verdict(case: Case, factors: np.ndarray, truth: np.ndarray, key: int) -> jsgd.Report:
    claim = case.claim(factors, truth)
    return jsgd.verify(claim, steps=case.horizon, seeds=SEEDS, key=key, exact=case.exact)


def is_left_out(report: jsgd.Report, step: int) -> bool:
    return any(first <= step <= last for first, last in report.coverage.get("left out", []))


def trial(number: int) -> tuple[list[str], list[str]]:
    """What happened in one draw, and which of that is a fault."""
    rng = np.random.default_rng(number)
    case = Case.drawn(rng)
    truth, step = case.truth(), rng.integers(1, case.horizon + 1)
    if not truth.max() < 1e100:
        return ["the run diverges"], []
    is_deep = truth < RESOLVED * truth.max()

    true = verdict(case, np.full(len(truth), 1.05), truth, number)
    events = [f"1.05 times the truth: {true.outcome}"]
    faults = ["a true bound is violated"] * (true.verdict == "violated")

    if true.verdict == "inconclusive":
        events[0] += ", by rounding" if "rounding" in true.reason else ", by sampling"

    factors = np.where(np.arange(len(truth)) == step, 0.8, 2.0)
    false = verdict(case, factors, truth, number)
    excused = bool(false and is_deep[step] and is_left_out(false, step))
    events.append(f"0.8 times at one step: {'that step is left out' if excused else false.outcome}")
    faults += ["a false bound holds"] * (bool(false) and not excused)

    other = "optax" if case.library == "jsgd" else "jsgd"
    forms = {"moved": case.moved(rng), "library": dataclasses.replace(case, library=other)}
    for name, form in forms.items():
        changed = verdict(form, factors, truth, number).verdict != false.verdict
        is_rounded = bool(is_deep.any()) or case.precision in ("bfloat16 state", "float32 loss")
        events.append(f"{name}: {'changed' + ' by rounding' * is_rounded if changed else 'same'}")
        faults += [f"the verdict changes: {name}"] * (changed and not is_rounded)
    return events, faults


def program_of(number: int) -> tuple:
    """Draws that agree in this share what is compiled."""
    case = Case.drawn(np.random.default_rng(number))
    return case.kind, case.schedule, case.momentum, case.precision, case.metric


def guarded(number: int) -> tuple[list[str], list[str]]:
    try:
        return trial(number)
    except Exception as error:
        return [], [repr(error)]


if __name__ == "__main__":
    draws, first = map(int, [*sys.argv[1:], *["5000", "0"][len(sys.argv) - 1 :]])
    numbers, counts = sorted(range(first, first + draws), key=program_of), collections.Counter()
    # Fresh workers, since each compiled program holds memory maps for as long as its process.
    with multiprocessing.get_context("spawn").Pool(maxtasksperchild=1) as pool:
        results = pool.imap(guarded, numbers, chunksize=250)
        for number, (events, faults) in zip(numbers, results, strict=True):
            counts.update(events + [f"FAULT: {fault}" for fault in faults])
            if faults:
                print(f"draw {number}: {'; '.join(faults)}", flush=True)
    for event, count in sorted(counts.items()):
        print(f"{count:6}  {event}")
