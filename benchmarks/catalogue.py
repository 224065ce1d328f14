"""Attacks every theorem with `falsify`, tries to prove it, and writes docs/theorems.md.
Run: python benchmarks/catalogue.py"""

import inspect
import multiprocessing
from pathlib import Path

import jsgd
from jsgd._drivers.proof.ranges import usual_ranges
from jsgd.theorems import CATALOGUE
from jsgd.theorems.decorator import Theorem

PAGE = Path(__file__).parent.parent / "docs" / "theorems.md"
EVALUATIONS = 400
STEPS, POINTS = 100, 4
INTRODUCTION = f"""# Catalogue of theorems

`python benchmarks/catalogue.py` writes this page from the docstrings in `jsgd.theorems`. Each
theorem was attacked with [`falsify`](falsify.md), on about {EVALUATIONS} instances, and none broke.
"Tightest found" is the largest measured/bound that is not trivial. Each was also given to
[`prove`](proofs.md), up to step {STEPS}, at {POINTS} points of the class that `jsgd prove` chooses.

Samples are unbiased given the past unless a theorem says otherwise. Δ₀ = F(x⁰) − F\\*,
R = ‖x⁰ − x\\*‖, and the other symbols are the [constants](constants.md). A source with no theorem
number was not consulted in the original; the result is [derived](derivations.md) instead.

```python
import jsgd

features, labels = jsgd.datasets.load("breast_cancer", standardize=True)
claims = jsgd.applicable_theorems(jsgd.problems.logistic(features, labels, l2=0.5), steps=100_000)
print(claims)  # claims.unmet says why the others do not apply
claims.plot().savefig("bounds.pdf")
assert jsgd.verify(claims["fixed_step"], steps=100)
```
"""


def _escaped(text: str) -> str:
    return text.replace("*", "\\*").replace("|", "\\|")


def statement(entry: Theorem) -> str:
    """A theorem's section, up to its measured ratio."""
    (_, name), (_, summary), *parts = entry.outline.items()
    arguments = ", ".join(inspect.signature(entry).parameters)
    lines = "".join(f"- **{key.capitalize()}:** {_escaped(text)}\n" for key, text in parts)
    return f"\n## {name}\n\n`{name}({arguments})`. {_escaped(summary)}\n\n{lines}"


def proof_of(entry: Theorem) -> str:
    try:
        proof = jsgd.prove(entry, usual_ranges(entry), steps=STEPS, points=POINTS)
    except jsgd.NotExactError:
        return "none, since the method is not linear."
    print(f"{entry.name}: {proof.outcome}; {proof.ratio:.6g}; {proof.seconds:.1f} s", flush=True)
    if proof.verdict == "refuted":
        raise SystemExit(str(proof))
    if entry.name == "high_probability" and not proof:
        return "none, since Markov's inequality is too weak."
    if proof.verdict == "not applicable":
        return "none, since a `ProblemClass` cannot meet its hypotheses."
    proved = sum(point["verdict"] == "proved" for point in proof.points)
    nearest = f"The worst case reaches {proof.ratio:.4g} of the bound, for: {proof.problems}."
    return f"proved at {proved} of {len(proof.points)} points. {nearest}"


def attack(name: str) -> str | None:
    """The theorem's section, or None if it broke or was never tested."""
    entry = CATALOGUE[name]
    result = jsgd.falsify(entry, entry.ranges, evaluations=EVALUATIONS)
    if result.found or not result.evaluated:
        print(result, flush=True)
        return None
    print(f"{name}: none found; tightest {result.tightness:.3g}. {result.remark}", flush=True)
    ratio = f"- **Tightest found:** {result.tightness:.3g}, in the family `{result.family}`.\n"
    return statement(entry) + ratio + f"- **Proof:** {_escaped(proof_of(entry))}\n"


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool() as pool:
        sections = pool.map(attack, CATALOGUE, chunksize=1)
    if None in sections:
        raise SystemExit("The page was not written.")
    PAGE.write_text(INTRODUCTION + "".join(sections), "utf-8")
