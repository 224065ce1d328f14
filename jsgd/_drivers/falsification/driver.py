"""Searches small problems for one that breaks a theorem."""

import inspect
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jsgd._core import checks
from jsgd._core.exports import plain
from jsgd._drivers.falsification.candidates import Candidate, Workshop
from jsgd._drivers.falsification.evolution import Evolution
from jsgd._drivers.falsification.families import (
    RESHUFFLED,
    Family,
    Recipe,
    as_families,
    call_source,
)
from jsgd._drivers.falsification.scoring import BROKEN, PLAINLY_BROKEN, score
from jsgd._drivers.falsification.simplification import simplify
from jsgd._drivers.falsification.spaces import dimensions
from jsgd._drivers.provenance import versions
from jsgd._drivers.verification.driver import verify
from jsgd._engine.ensemble import Progress
from jsgd._engine.keys import as_key, describe_key
from jsgd._results.falsification import Falsification
from jsgd._results.report import Report
from jsgd._stats.rule import Verdict
from jsgd.claims import Claim

# One search may test many candidates, so each test has a tiny chance of a false accusation.
_CONFIRMING = {"seeds": 32_768, "alpha": 1e-6}
_POLISHING_GENERATIONS = 24
_MIN_TRIES = 5000  # enough for a look at every family, though most instances fail the hypotheses
_MAX_RESTARTS = 1000


class _Search:
    def __init__(
        self, workshop: Workshop, families: list[Family], rng: np.random.Generator
    ) -> None:
        self.workshop, self._rng = workshop, rng
        # The first variant of every family comes before the second of any.
        ranked = [(rank, f, variant) for f in families for rank, variant in enumerate(f.variants)]
        ranked.sort(key=lambda entry: entry[0])
        self.arms = [Evolution(workshop, family, variant, rng) for _, family, variant in ranked]
        self.confirmed: tuple[Candidate, dict[str, Any], Report] | None = None

    def fresh_key(self) -> int:
        return int(self._rng.integers(2**32))

    def check_of(self, found: Candidate) -> dict[str, Any]:
        """The arguments with which `verify` tests a candidate afresh."""
        step = found.score.step
        if found.score.exact:
            return {"steps": max(1, step), "seeds": 0}
        return {"steps": max(1, step), **_CONFIRMING, "key": self.fresh_key()}

    def confirm(self, found: Candidate) -> bool:
        if found.score.ratio <= BROKEN:
            return False
        check = self.check_of(found)
        report = verify(found.claim, **check)
        if report.verdict == Verdict.VIOLATED:
            self.confirmed = found, check, report
        return report.verdict == Verdict.VIOLATED

    def run(self, evaluations: int, progress: Progress) -> None:
        most_tries = self.workshop.tried + max(10 * evaluations, _MIN_TRIES)
        for arm, generations in self._turns():
            if self.workshop.scored >= evaluations or self.workshop.tried >= most_tries:
                return
            arm.evolve(generations, self.confirm) if generations else arm.restart(self.confirm)
            if self.confirmed is not None:
                return self._improve(arm)
            if progress is not None:
                progress(min(1.0, self.workshop.scored / evaluations))

    def _turns(self) -> Iterator[tuple[Evolution, int]]:
        """Every variant gets a first look, and the nearer it comes, the longer it is pursued.
        Then all start again, since a true tight case can hide a false one nearby."""
        arms = self.arms
        for _ in range(_MAX_RESTARTS):
            yield from ((arm, 0) for arm in arms)
            arms = [arm for arm in arms if arm.best is not None]
            if not arms:
                return
            for generations, count in ((4, len(arms)), (8, (len(arms) + 1) // 2), (12, 2)):
                arms.sort(key=lambda arm: -arm.ratio)
                yield from ((arm, generations) for arm in arms[:count])

    def _improve(self, arm: Evolution) -> None:
        """Nears the worst case, and then rounds it. Each stage is kept only if it is confirmed."""
        if arm.ratio < PLAINLY_BROKEN:
            arm.evolve(_POLISHING_GENERATIONS, lambda found: found.score.ratio >= PLAINLY_BROKEN)
        assert arm.best is not None
        if not self.confirm(simplify(self.workshop, arm.best)):
            self.confirm(arm.best)


def _name_in_code(function: Callable[..., Any], fallback: str) -> tuple[list[str], str]:
    """Any import that is needed, and the name."""
    name, module = getattr(function, "__qualname__", ""), getattr(function, "__module__", "")
    if module.startswith("jsgd.theorems."):
        return [], f"jsgd.theorems.{name}"
    if name.isidentifier() and module != "__main__":
        return [f"from {module} import {name}"], name
    short = getattr(function, "__name__", "")
    return [], short if short.isidentifier() else fallback


def _code(theorem: Callable[..., Any], found: Candidate, check: Mapping[str, Any]) -> str:
    imports, name = _name_in_code(theorem, "theorem")
    built: Any = found.family.build(**found.shape)
    if not isinstance(built, Recipe):
        more, builder = _name_in_code(found.family.build, "build")
        imports, built = imports + more, call_source(builder, (), found.shape)
    keywords = "".join(f", {key}={value!r}" for key, value in found.parameters.items())
    arguments = "".join(f", {key}={value!r}" for key, value in check.items())
    lines = [
        f"problem = {built}",
        f"claim = {name}(problem{keywords})",
        f"print(jsgd.verify(claim{arguments}))",
    ]
    return "\n".join(["import jsgd", *imports, *lines])


def falsify(
    theorem: Callable[..., Claim | None],
    ranges: Mapping[str, Any],
    *,
    families: Sequence[str | Family] | str | Family | None = None,
    steps: int = 1000,
    key: Any = 0,
    evaluations: int = 3000,
    progress: Progress = None,
) -> Falsification:
    """Searches for a problem and parameters that break `theorem(problem, **parameters)`.

    It maximises measured/bound over the instances that meet the claim's own hypotheses. A
    counterexample is confirmed, exactly or on fresh samples, and then simplified.

    Args:
        theorem: any Python function from a problem and keywords to a `Claim`.
        ranges: for each keyword, a pair (low, high), a `range` or a list of values. A positive
            pair is searched on a log scale. Whole ends mean whole numbers, except for a step size.
        families: names from `jsgd.FAMILIES`, or your own `Family`. The default is all of ours.
        steps: the horizon.
        key: an integer or a JAX key.
        evaluations: about how many instances to measure before giving up.
        progress: is called with the share of those that is done.

    >>> import jsgd
    >>> def too_fast(problem, step_size):
    ...     k = problem.constants
    ...     bound = lambda t: (1 - step_size * k.L) ** t * k.initial_gap
    ...     conditions = {"no noise": k.variance == 0, "η < 1/L": step_size < 1 / k.L}
    ...     return jsgd.Claim(problem, jsgd.sgd(step_size), bound, hypotheses=conditions)
    >>> falsify(too_fast, {"step_size": (1e-3, 2)}, families="quadratic").found
    True
    """
    began = time.perf_counter()
    if not callable(theorem):
        raise checks.refuse(
            "theorem", "a function from a problem and parameters to a Claim", theorem
        )
    steps, evaluations = (
        checks.integer("steps", steps, 1, 10**6),
        checks.integer("evaluations", evaluations, 1),
    )
    chosen, space = as_families(families), dimensions(theorem, ranges)
    try:
        inspect.signature(theorem).bind(None, **space)
    except TypeError as error:
        raise ValueError(
            f"ranges must give the theorem's parameters after the problem; {error}"
        ) from None
    with jax.enable_x64(True):  # for the theorem's own arithmetic too
        workshop = Workshop(theorem, space, steps, as_key(key))
        rng = np.random.default_rng(describe_key(key))
        search = _Search(workshop, chosen, rng)
        search.run(evaluations, progress)
        if families is None and not workshop.scored:
            chosen, search = [*chosen, RESHUFFLED], _Search(workshop, [RESHUFFLED], rng)
            search.run(evaluations, progress)
        fields = _findings(search)
    settings = plain(
        {"ranges": ranges, "steps": steps, "key": describe_key(key), "evaluations": evaluations}
    )
    return Falsification(
        theorem=getattr(theorem, "__name__", "theorem"),
        families=[family.name for family in chosen],
        applicable=[f.name for f in chosen if any(a.best and a.family is f for a in search.arms)],
        evaluated=workshop.scored,
        seconds=time.perf_counter() - began,
        settings=settings,
        versions=versions(),
        **fields,
    )


def _findings(search: _Search) -> dict[str, Any]:
    workshop, report = search.workshop, None
    failures = workshop.failures
    if not workshop.scored:
        if failures.counts and (workshop.applicable or not workshop.unmet):
            cause = failures.examples[failures.counts.most_common(1)[0][0]]
            raise ValueError(
                f"the theorem raised an error on every instance. {failures}"
            ) from cause
        return {"found": False, "remark": f"For example: {workshop.unmet}. {failures}".strip()}
    if search.confirmed is not None:
        best, check, report = search.confirmed
        tightness = report.tightness if report.tightness > 1 else best.score.ratio
    else:
        # The best of many sampled scores is too high, so each is taken again on fresh samples.
        finalists = [_rescored(search, arm.best) for arm in search.arms if arm.best is not None]
        best = max(finalists, key=lambda found: (found.score.ratio, found.score.exact))
        if search.confirm(best):
            return _findings(search)
        best = simplify(workshop, best) if best.score.exact else best
        # An excess that a larger sample does not confirm is put down to chance.
        check, tightness = search.check_of(best), min(best.score.ratio, 1.0)
    return {
        "found": report is not None,
        "tightness": tightness,
        "step": best.score.step,
        "family": best.family.name,
        "parameters": plain(best.parameters),
        "code": _code(workshop.theorem, best, check),
        "report": report,
        "claim": best.claim,
        "remark": str(failures),
    }


def _rescored(search: _Search, found: Candidate) -> Candidate:
    if found.score.exact:
        return found
    return found._replace(score=score(found.claim, search.workshop.steps, 4096, search.fresh_key()))
