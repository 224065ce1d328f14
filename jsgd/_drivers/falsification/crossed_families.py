"""Families whose variants cross an objective with kinds of noise and of domain.

Every problem has its free minimiser at or near 0, and keeps its shapes as its numbers change.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from jsgd._core.types import Tree
from jsgd._drivers.falsification.family import Family
from jsgd._drivers.falsification.recipes import NUMPY, Recipe
from jsgd._drivers.falsification.small_families import (
    ONE_COLUMN,
    ROWS,
    SCALE,
    SHARE,
    SIGNED,
    SQUARES,
    three_rows,
)

type Cell = dict[str, Tree]
_SIZE, _MANY_ROWS = 30, 100
_QUIET: Cell = {"law": None, "noise": 0.0, "chance": 0.5, "back": 0.0, "sign": 1}
_NOISES: dict[str, Cell] = {
    "none": _QUIET,
    "gaussian": {"law": "gaussian", "chance": 0.5, "back": 0.0, "sign": 1},
    "discrete": {"law": "discrete"},
}
_DOMAINS: dict[str, Cell] = {
    "none": {"domain": None, "room": 0.0},
    "inside": {"domain": "inside"},
    "edge": {"domain": "edge"},
}
_NOISE = {"noise": (1e-3, 1e3), "chance": (0.003, 0.5), "back": (-1.0, 1.0), "sign": [1, -1]}
_SCALES = {"curvature": (0.03, 30.0), "start": (0.03, 30.0), "room": SHARE}
_PLAINER: tuple[Cell, ...] = (_QUIET, _DOMAINS["none"], _NOISES["gaussian"], {"back": 0.0})


def _crossed(objectives: Sequence[Cell], noises: str, domains: str) -> list[Cell]:
    """The plainest come first."""
    axes = (
        [_DOMAINS[name] for name in domains.split()],
        [_NOISES[name] for name in noises.split()],
    )
    return [domain | noise | one for domain, noise, one in itertools.product(*axes, objectives)]


def _noise(
    law: str | None, noise: float, chance: float, back: float, sign: int, unit: float
) -> Cell:
    """`noise` is in squares of `unit`. A discrete law kicks one way, and less often back."""
    if law != "discrete":
        return {"noise": noise * unit**2} if law and noise else {}
    returns = max(back, 1e-3) * chance * (1 - chance)
    atoms = Recipe().call("discrete", [sign, 0, -sign], [chance, 1 - chance - returns, returns])
    return {"noise": noise * unit**2, "noise_law": atoms}


def _within(recipe: Recipe, x0: list[float], domain: str | None, room: float) -> Recipe:
    length = math.hypot(*x0)
    if domain == "inside":
        return recipe.call("on_ball", length * (1 + 1e-9 + 4 * room**2))
    if domain == "edge":
        share = 0.05 + 0.44 * room  # x⁰ is on the far side, and 0 outside
        return recipe.call(
            "on_ball", share * length * (1 + 1e-9), center=[x * (1 - share) for x in x0]
        )
    return recipe


def _piecewise(
    kind: str, curvature: float, ratio: float, start: float, domain: str | None, room: float,
    right: float, left: float, stretch: float, **rest: Tree,
) -> Recipe:  # fmt: skip
    low = {"convex": 0.0, "strongly convex": 1 / ratio, "not convex": -1.0}[kind]
    shares = [min(max(rest.pop(f"bend{k}"), 0.0), 1.0) for k in range(5)]
    bends = [low + (1 - low) * share for share in shares]
    if kind == "not convex":
        bends[0], bends[-1] = 1.0, 1.0
    bends[2] = bends[2] if any(bends) else 1.0
    knots = [start * knot for knot in (-left * stretch, -left, right, right * stretch)]
    noise = _noise(**rest, unit=curvature * start * min(right, 1.0))
    recipe = Recipe().call(
        "piecewise_quadratic", knots, [curvature * b for b in bends], **noise, x0=start
    )
    return _within(recipe, [start], domain, room)


def _direction(turns: float, length: float) -> list[float]:
    return [length * round(part(math.pi * turns), 15) + 0.0 for part in (math.cos, math.sin)]


def _plane(
    kind: str, curvature: float, ratio: float, start: float, domain: str | None, room: float,
    angle: float, opening: float, bearing: float, **noise: Tree,
) -> Recipe:  # fmt: skip
    x0 = _direction(bearing, start)
    if kind == "quadratic":
        steep, flat = np.array(_direction(angle, 1.0)), np.array(_direction(angle + 0.5, 1.0))
        hessian = curvature * (np.outer(steep, steep) + np.outer(flat, flat) / ratio)
        options = _noise(**noise, unit=curvature * start)
        return _within(
            Recipe().call("quadratic", hessian.tolist(), **options, x0=x0), x0, domain, room
        )
    sides = [_direction(angle + turn, curvature) for turn in (0, opening, 1, 1 + opening)]
    options = _noise(**noise, unit=curvature) | (
        {"l2": curvature / (ratio * start)} if kind == "ridge" else {}
    )
    return _within(Recipe().call("max_affine", sides, **options, x0=x0), x0, domain, room)


def _wide(
    kind: str, curvature: float, ratio: float, start: float, tilt: float, domain: str | None,
    room: float, d: int, **noise: Tree,
) -> Recipe:  # fmt: skip
    spectrum = NUMPY.call("geomspace", curvature / ratio, curvature, d)
    x0 = NUMPY.call("geomspace", start, start * tilt, d)
    unit = curvature * (1 if kind == "max_affine" else start)
    first = NUMPY.call("diag", spectrum) if kind == "max_affine" else spectrum
    recipe = Recipe().call(kind, first, **_noise(**noise, unit=unit), x0=x0)
    return _within(recipe, x0.built().tolist(), domain, room)


def _sum(
    terms: str, n: int, curvature: float, start: float, domain: str | None, room: float,
    spread: float, odd: float, even: float, few: int, place: float, order: str | None,
) -> Recipe:  # fmt: skip
    """Three kinds of row, whose curvatures have the mean `curvature`; the first kind is rare."""
    counts = [1, 1, 1] if n == 3 else [few, (n - few) // 2, n - few - (n - few) // 2]
    heavy = odd * n / counts[0] * (1 if terms == "convex" else 4)
    light = (n - counts[0] * heavy) / (n - counts[0])
    swing = light * even * (1 if terms == "convex" else 3)
    h = [heavy, light + swing, light - swing * counts[1] / counts[2]]
    rows = [[curvature * (max(value, 0.0) if terms == "convex" else value)] for value in h]
    centres = [[spread * start * value] for value in (1.0, place, -place - counts[0] / counts[2])]
    tables = [rows, centres] if spread else [rows]
    listed = tables if n == 3 else [NUMPY.call("repeat", table, counts, axis=0) for table in tables]
    recipe = Recipe().call("quadratic_sum", *listed, x0=[start])
    recipe = {None: recipe, "once": recipe.call("reshuffled", once=True)}.get(order) or recipe.call(
        str(order)
    )
    return _within(recipe, [start], domain, room)


_BENDS = {f"bend{k}": (-0.4, 1.4) for k in range(5)}
_KNOTS = {"right": (0.003, 2.0), "left": (0.003, 2.0), "stretch": (1.0, 100.0), "ratio": (1.0, 1e3)}
_CURVED: list[Cell] = [{"kind": kind} for kind in ("convex", "strongly convex", "not convex")]
_ANGLES = {"ratio": (1.0, 1e3), "angle": SHARE, "opening": (0.02, 0.5), "bearing": SIGNED}
_SPREAD = {"ratio": (1.0, 1e3), "tilt": (1e-3, 1.0)}
_TERMS = {"spread": (0.01, 30.0), "odd": SHARE, "even": SIGNED, "few": (1, 30), "place": SIGNED}
_SMALLER: list[Cell] = [{"n": 3}, {"spread": 0.0}, {"terms": "convex"}, _DOMAINS["none"]]


def _sums(order: str | None) -> list[Cell]:
    kinds: list[Cell] = [
        {"terms": "convex", "n": 3},
        {"terms": "any", "n": 3},
        {"terms": "convex", "n": _MANY_ROWS},
        {"terms": "convex", "n": 3, "spread": 0.0},
        {"terms": "convex", "n": _MANY_ROWS, "spread": 0.0},
        {"terms": "any", "n": 3, "spread": 0.0},
    ]
    domains = [kinds[0] | _DOMAINS["inside"], kinds[0] | _DOMAINS["edge"]]
    return [
        cell | {"order": order} for cell in [*(kind | _DOMAINS["none"] for kind in kinds), *domains]
    ]


CROSSED_FAMILIES = [
    Family(
        "piecewise_quadratic",
        _piecewise,
        _SCALES | _KNOTS | _BENDS | _NOISE,
        _crossed(_CURVED, "none discrete", "none inside") + _crossed(_CURVED[:2], "none", "edge"),
        _PLAINER,
    ),
    Family(
        "rotated",
        _plane,
        _SCALES | _ANGLES | _NOISE,
        _crossed([{"kind": "wedge"}, {"kind": "quadratic"}], "none discrete", "none")
        + _crossed([{"kind": "ridge"}], "none", "inside")
        + _crossed([{"kind": "quadratic"}], "none gaussian", "edge"),
        _PLAINER,
    ),
    Family("quadratic_sum", _sum, _SCALES | _TERMS, _sums(None), _SMALLER),
    Family(
        "many_dimensions",
        _wide,
        _SCALES | _SPREAD | _NOISE,
        _crossed([{"kind": "quadratic", "d": _SIZE}], "gaussian none", "none")
        + _crossed([{"kind": "streaming_regression", "d": _SIZE}], "gaussian", "none")
        + _crossed([{"kind": "max_affine", "d": _SIZE}], "none", "none"),
        [*_PLAINER, {"d": 2}],
    ),
    Family(
        "lipschitz_rows",
        three_rows,
        ROWS | {"spread": SCALE},
        [SQUARES | ONE_COLUMN | {"loss": loss, "ridge": 0.0} for loss in ("huber", "absolute")],
        [{"n": 2}],
    ),
]
ORDERED_FAMILIES = [
    Family(name, _sum, _SCALES | _TERMS, _sums(order)[:5] + _sums(order)[6:7], _SMALLER)
    for name, order in {
        "reshuffled": "reshuffled",
        "shuffled_once": "once",
        "in_order": "in_order",
    }.items()
]
