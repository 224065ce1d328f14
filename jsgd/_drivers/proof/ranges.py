"""Proofs at points spread over ranges of a class's constants and a theorem's parameters."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import NamedTuple, cast

import numpy as np

from jsgd._core import checks
from jsgd._core.closures import signature_of
from jsgd._core.exports import plain
from jsgd._core.types import KeyLike, Progress
from jsgd._drivers.falsification.candidates import Evaluator, Values
from jsgd._drivers.falsification.printing import name_in_code
from jsgd._drivers.falsification.recipes import call_source
from jsgd._drivers.falsification.spaces import check_parameters, dimensions
from jsgd._drivers.proof.one_class import UNNAMED_CLAIM, prove_claim
from jsgd._drivers.provenance import versions
from jsgd._drivers.verification.driver import DEFAULT_STEPS
from jsgd._engine.keys import as_key, describe_key
from jsgd._results.proofs import PROVED, REFUTED, UNPROVED, Proof
from jsgd._stats.rule import Verdict
from jsgd.assumptions import Hypotheses
from jsgd.claims import Claim
from jsgd.problems.classes import ProblemClass
from jsgd.problems.problem import Problem
from jsgd.theorems.decorator import Theorem

KEYWORDS = {field.name for field in dataclasses.fields(ProblemClass)}
_DRAWS_FOR_EACH_POINT = 16
_ORDER = (Verdict.NOT_APPLICABLE, PROVED, UNPROVED, REFUTED)

_SIZE, _NOISE, _CURVATURE = (0.3, 3.0), (0.01, 1.0), (0.05, 0.9)
_SMOOTH = {"L": (1.0, 4.0), "initial_gap": _SIZE, "variance": _NOISE}
_STRONG = _SMOOTH | {"mu": _CURVATURE, "initial_distance": _SIZE}
_LIPSCHITZ = {"second_moment": _SIZE, "projected": True}
_SAMPLES = {
    "L_max": (1.0, 4.0),
    "mu_each": 0.0,
    "variance_at_optimum": _NOISE,
    "initial_distance": _SIZE,
}
# The widest classes come first.
_USUAL: list[Mapping[str, object]] = [
    _SMOOTH | {"convex": False},
    _SMOOTH | {"convex": False, "pl": _CURVATURE},
    _SMOOTH | {"mu": _CURVATURE, "initial_distance": _SIZE, "penalised": True},
    _SMOOTH | {"initial_distance": _SIZE},
    _LIPSCHITZ | {"initial_distance": _SIZE},
    _LIPSCHITZ | {"diameter": _SIZE},
    _LIPSCHITZ | {"mu": _CURVATURE},
    {"gradient_bound": _SIZE, "diameter": _SIZE},
    _STRONG,
    _SAMPLES,
    _SAMPLES | {"mu": _CURVATURE},
]


class Setting(NamedTuple):
    constants: Values
    parameters: Values
    claim: Claim


def points_in(
    theorem: Callable[..., Claim | None],
    ranges: Mapping[str, object],
    count: int,
    key: KeyLike,
    latest: int = DEFAULT_STEPS,
) -> tuple[list[Setting], Evaluator]:
    """Distinct points that meet the hypotheses, and what tried the others."""
    if not isinstance(ranges, Mapping):
        raise checks.refuse("ranges", "a dict such as {'L': 1.0, 'step_size': (0.1, 1)}", ranges)
    given = {k: v if isinstance(v, tuple | list | range) else [v] for k, v in ranges.items()}
    own = signature_of(theorem).parameters
    of_class = {k: v for k, v in given.items() if k in KEYWORDS and k not in own}
    of_class = {k: tuple(map(float, v)) if isinstance(v, tuple) else v for k, v in of_class.items()}
    spaces = (
        dimensions(ProblemClass, of_class),
        dimensions(theorem, {k: v for k, v in given.items() if k not in of_class}),
    )
    check_parameters(theorem, spaces[1])

    def within_reach(problem: Problem, **parameters: object) -> Claim | None:
        claim = theorem(problem, **parameters)
        if not isinstance(claim, Claim) or claim.at is None or claim.at[0] <= latest:
            return claim
        early = {f"the bound must be asserted by step {latest} (raise steps)": False}
        return dataclasses.replace(claim, hypotheses=Hypotheses(claim.hypotheses, early))

    evaluator = Evaluator(within_reach, spaces[1], 0, as_key(key))
    rng = np.random.default_rng(describe_key(key))
    found: dict[str, Setting] = {}
    refusals = []
    for _ in range(draws := _DRAWS_FOR_EACH_POINT * count):
        constants, parameters = (
            {k: d.at(rng.random()) for k, d in space.items()} for space in spaces
        )
        try:
            every = ProblemClass(**constants)  # type: ignore[arg-type]
        except ValueError as error:  # such as μ above L
            refusals.append(error)
            continue
        if met := evaluator.meeting_hypotheses(cast(Problem, every), parameters):
            found[repr((constants, met[0]))] = Setting(constants, *met)
        if len(found) == count:
            break
    if len(refusals) == draws:
        raise refusals[0]
    return list(found.values()), evaluator


def usual_ranges(theorem: Theorem[...]) -> dict[str, object]:
    """The widest of a few usual classes to which it applies, with its own default ranges."""
    own = {name: (1, 100) if ends[0] == 1 else ends for name, ends in theorem.ranges.items()}
    tried = ({**constants, **own} for constants in _USUAL)
    return next(
        (ranges for ranges in tried if points_in(theorem, ranges, 1, 0)[0]), {**_STRONG, **own}
    )


def prove_over(
    theorem: Callable[..., Claim | None],
    ranges: Mapping[str, object],
    count: int,
    steps: int | None,
    tolerance: float,
    key: KeyLike,
    progress: Progress,
) -> Proof:
    points, evaluator = points_in(theorem, ranges, count, key, max(steps or 0, DEFAULT_STEPS))
    if not points:
        return Proof(
            claim=getattr(theorem, "__name__", "theorem"),
            problems="",
            metric="",
            verdict=Verdict.NOT_APPLICABLE.value,
            reason=f"No point met the hypotheses. {evaluator.remark()}",
            tolerance=tolerance,
            parameters={},
            versions=versions(),
        )
    proofs: list[Proof] = []
    for point in points:
        first = 1 if point.claim.at is None else int(point.claim.at[0])
        proofs.append(prove_claim(point.claim, steps and max(steps, first), tolerance))
        if progress:
            progress(len(proofs) / len(points))
        if proofs[-1].verdict == REFUTED:
            break
    pairs = list(zip(points, proofs, strict=False))
    point, worst = max(pairs, key=lambda pair: (_ORDER.index(pair[1].verdict), pair[1].ratio))
    rows = [
        plain(p.constants | p.parameters | {"verdict": one.verdict, "ratio": one.ratio})
        for p, one in pairs
    ]
    imports, name = name_in_code(theorem, "theorem")
    keywords = "".join(f", {k}={v!r}" for k, v in point.parameters.items())
    built = f"claim = {name}({call_source('jsgd.ProblemClass', (), point.constants)}{keywords})"
    return dataclasses.replace(
        worst,
        claim=getattr(theorem, "__name__", worst.claim) if worst.claim == "claim" else worst.claim,
        parameters=plain(point.parameters) | worst.parameters,
        code=worst.code.replace(UNNAMED_CLAIM, "\n".join([*imports, built])),
        points=rows if len(points) > 1 else [],
    )
