"""Small problems to search, with proved constants.

Each is described by scales and ratios, so that the ends of its ranges are the extreme cases: equal
curvatures, a start on the boundary, all the noise in one direction.
"""

from typing import Any

from jsgd._drivers.falsification.family import Family
from jsgd._drivers.falsification.recipes import Recipe


def _noise(variance: float | list[float], law: str | None) -> dict[str, Any]:
    if law is None:
        return {}
    return {"noise": variance} | ({} if law == "gaussian" else {"noise_law": law})


def _finished(recipe: Recipe, batch: int, radius: float | None = None) -> Recipe:
    recipe = recipe if batch == 1 else recipe.call("minibatch", batch)
    return recipe if radius is None else recipe.call("on_ball", radius)


def _plane(
    d: int, curvature: float, ratio: float, start: float, tilt: float
) -> tuple[list[float], list[float]]:
    """The Hessian's diagonal and x⁰. In one dimension, the axis that x⁰ leans towards."""
    if d == 1:
        return [curvature * (ratio if tilt > 0.5 else 1)], [start]
    return [curvature, curvature * ratio], [start * (1 - tilt), start * tilt]


def _quadratic(
    noise: float, noise_tilt: float, law: str | None, batch: int, room: float | None, **plane: Any
) -> Recipe:
    hessian, x0 = _plane(**plane)
    variance = noise if len(x0) == 1 else [noise * (1 - noise_tilt), noise * noise_tilt]
    recipe = Recipe().call("quadratic", hessian, **_noise(variance, law), x0=x0)
    return _finished(recipe, batch, room and room * plane["start"])


def _streaming(noise: float, law: str | None, batch: int, **plane: Any) -> Recipe:
    covariance, x0 = _plane(**plane)
    return _finished(
        Recipe().call("streaming_regression", covariance, **_noise(noise, law), x0=x0), batch
    )


def three_rows(
    d: int, n: int, scale: float, spread: float, ridge: float, start: float, tilt: float,
    batch: int, room: float | None, loss: str, order: str | None, **cells: float,
) -> Recipe:  # fmt: skip
    rows = [[1.0, 0.0], [cells["a1"], cells["b1"]], [cells["a2"], cells["b2"]]][:n]
    features = [[scale * entry for entry in row[:d]] for row in rows]
    targets = [scale * spread * y for y in (1.0, cells["y1"], cells["y2"])[:n]]
    x0 = [start] if d == 1 else [start * (1 - tilt), start * tilt]
    targets = [1] * n if loss == "sigmoid" else targets  # the rows' signs serve as labels
    recipe = Recipe().call(loss, features, targets, l2=ridge * scale**2, x0=x0)
    recipe = recipe if batch == 1 else recipe.call("minibatch", batch, replace=False)
    recipe = recipe if order is None else recipe.call(order)
    return _finished(recipe, 1, room and room * max(start, 2 * spread))  # the ball holds x*


def _on_interval(recipe: Recipe, left: float, right: float) -> Recipe:
    return recipe.call("on_ball", (left + right) / 2, center=(right - left) / 2)


def _two_curvatures(
    curvature: float, ratio: float, reach: float, balance: float, position: float,
    noise: float, law: str | None, batch: int, bounded: bool,
) -> Recipe:  # fmt: skip
    left = reach * balance / ratio  # at a balance of 1, both ends are equally steep
    x0 = position * (reach if position > 0 else left)
    variance = noise * (curvature * reach) ** 2
    sides = (curvature * ratio, curvature)
    recipe = _finished(Recipe().call("two_sided", sides, **_noise(variance, law), x0=x0), batch)
    return _on_interval(recipe, left, reach) if bounded else recipe


def _piecewise_linear(
    slope: float, balance: float, bend: float, reach: float, other_reach: float, position: float,
    noise: float, law: str | None, batch: int, bounded: bool,
) -> Recipe:  # fmt: skip
    curved = {"curvature": (bend * slope / reach,) * 2} if bend else {}
    left = reach * other_reach
    options = curved | {"slope": (slope * balance, slope)} | _noise(noise * slope**2, law)
    x0 = position * (reach if position > 0 else left)
    recipe = _finished(Recipe().call("two_sided", **options, x0=x0), batch)
    return _on_interval(recipe, left, reach) if bounded else recipe


SCALE = (0.01, 100.0)
SHARE = (0.0, 1.0)
SIGNED = (-1.0, 1.0)
_PLANE = {"curvature": SCALE, "ratio": (1.0, 1000.0), "start": SCALE, "tilt": SHARE}
_LINE = {"reach": SCALE, "position": SIGNED, "noise": (1e-3, 1e3), "batch": [1, 8]}
_QUIET = {"law": None, "noise": 0.0}
_PLAINER = (_QUIET, {"batch": 1})

ROWS = dict.fromkeys(("a1", "b1", "a2", "b2", "y1", "y2"), SIGNED) | {
    "scale": (0.1, 10.0),
    "ridge": (1e-3, 10.0),
    "start": SCALE,
    "tilt": SHARE,
}
SQUARES: dict[str, Any] = {"loss": "least_squares", "n": 3, "room": None, "order": None}
ONE_COLUMN: dict[str, Any] = {"d": 1, "b1": 0.0, "b2": 0.0, "tilt": 0.0, "batch": 1}

SMALL_FAMILIES = [
    Family(
        "quadratic",
        _quadratic,
        _PLANE | {"noise": (1e-4, 1e4), "noise_tilt": SHARE, "batch": [1, 8], "room": (1.0, 10.0)},
        [
            {"d": 2, "law": "gaussian", "room": None},
            {"d": 2, "room": None, "noise_tilt": 0.0} | _QUIET,
            {"d": 2, "law": "two_point", "batch": 1},
        ],
        [*_PLAINER, {"room": None}, {"d": 1}],
    ),
    Family(
        "two_curvatures",
        _two_curvatures,
        _LINE | {"curvature": SCALE, "ratio": (1.0, 1e4), "balance": (0.1, 1.0)},
        [
            {"bounded": True} | _QUIET,
            {"bounded": True, "law": "two_point", "batch": 1},
            {"bounded": False, "law": "gaussian", "batch": 1},
        ],
        [*_PLAINER, {"bounded": False}],
    ),
    Family(
        "piecewise_linear",
        _piecewise_linear,
        _LINE
        | {"slope": SCALE, "balance": (0.01, 1.0), "other_reach": (0.01, 1.0), "bend": (0.0, 2.0)},
        [
            {"bounded": False, "bend": 0.0} | _QUIET,
            {"bounded": True} | _QUIET,
            {"bounded": False, "bend": 0.0, "law": "gaussian", "batch": 1},
            {"bounded": True, "law": "two_point", "batch": 1},
        ],
        [*_PLAINER, {"bend": 0.0}, {"bounded": False}],
    ),
    Family(
        "streaming",
        _streaming,
        _PLANE | {"noise": (1e-4, 1e4), "batch": [1, 4]},
        [{"d": 2, "law": "gaussian"}],
        [*_PLAINER, {"d": 1}],
    ),
    Family(
        "finite_sum",
        three_rows,
        ROWS | {"spread": SCALE, "batch": [1, 2], "room": (1.0, 10.0)},
        [
            SQUARES | ONE_COLUMN,
            SQUARES | {"d": 2, "batch": 2},
            {k: v for k, v in (SQUARES | ONE_COLUMN).items() if k != "room"},
        ],
        [{"batch": 1}, {"room": None}, {"d": 1}, {"n": 2}, {"ridge": 0.0}],
    ),
    Family(
        "nonconvex",
        three_rows,
        ROWS,
        [SQUARES | ONE_COLUMN | {"loss": "sigmoid", "spread": 1.0, "y1": 0.0, "y2": 0.0}],
        [{"n": 2}, {"ridge": 0.0}],
    ),
]
