"""Families that are searched on request, since a theorem may take their absence for granted."""

from jsgd._core.types import Tree
from jsgd._drivers.falsification.family import Family
from jsgd._drivers.falsification.recipes import NormalStart, Recipe
from jsgd._drivers.falsification.small_families import SCALE, SHARE, SIGNED

_NOISES: list[dict[str, Tree]] = [{"law": "two_point"}, {"law": None, "noise": 0.0}]
_BOWL = {
    "curvature": (0.03, 30.0),
    "ratio": (1.0, 100.0),
    "start": (0.03, 30.0),
    "tilt": SHARE,
    "noise": (1e-3, 1e3),
}
_PLAINER = [{"law": None, "noise": 0.0}]


def _bowl(
    curvature: float,
    ratio: float,
    start: float,
    tilt: float,
    noise: float,
    law: str | None,
    **more: Tree,
) -> Recipe:
    """In the plane, with its flat axis along the first coordinate."""
    variance = noise * (curvature * start) ** 2
    options = {"x0": [start * (1 - tilt), start * tilt]} | more
    options |= {"noise": variance, "noise_law": law} if law else {}
    return Recipe().call("quadratic", [curvature / ratio, curvature], **options)


def _three_rows(curvature: float, odd: float, first: float, second: float, start: float) -> Recipe:
    rows = [[curvature * share] for share in (3 * odd, 1.5 * (1 - odd), 1.5 * (1 - odd))]
    centres = [[start * place] for place in (first, second, -first - second)]
    return Recipe().call("quadratic_sum", rows, centres, x0=[start])


def _with_l1(strength: float, first: float, second: float, rows: bool, **bowl: Tree) -> Recipe:
    curvature, start = bowl["curvature"], bowl["start"]
    if rows:
        recipe = _three_rows(curvature, bowl["tilt"], 4 * first, 4 * second, start)
    else:
        recipe = _bowl(**bowl, x_star=[4 * start * first, 4 * start * second])
    return recipe.call("with_l1", strength * curvature * start)


def _on_polytope(first: float, second: float, is_simplex: bool, **bowl: Tree) -> Recipe:
    size = 1.0 if is_simplex else bowl["start"]
    bowl["start"] = size
    recipe = _bowl(**bowl, x_star=[4 * size * first, 4 * size * second])
    return recipe.call("on_simplex") if is_simplex else recipe.call("on_box", 0.0, size)


def _from_random_start(spread: float, **bowl: Tree) -> Recipe:
    return _bowl(**bowl, x0=NormalStart(bowl["start"], spread * bowl["start"], 2))


def _shared(workers: int, bend: float, is_bent: bool, **bowl: Tree) -> Recipe:
    if not is_bent:
        return _bowl(**bowl).call("across", workers)
    curvature, start = bowl["curvature"], bowl["start"]
    sides = (curvature, curvature / bowl["ratio"])
    noise = bowl["noise"] * (curvature * start) ** 2
    recipe = Recipe().call("two_sided", sides, noise=noise, x0=start * bend, noise_law="two_point")
    return recipe.call("across", workers)


def _split(is_paired: bool, spread: float, **rows: float) -> Recipe:
    rows |= {name: spread * rows[name] for name in ("first", "second")}
    return _three_rows(**rows).call("across", [0, 0, 1] if is_paired else [0, 1, 2])


_PLACE = {"first": SIGNED, "second": SIGNED}

PENALISED_FAMILIES = [
    Family(
        "l1",
        _with_l1,
        _BOWL | _PLACE | {"strength": (0.003, 10.0)},
        [*({"rows": False} | noise for noise in _NOISES), {"rows": True} | _PLAINER[0]],
        _PLAINER,
    ),
    Family(
        "box_and_simplex",
        _on_polytope,
        _BOWL | _PLACE,
        [{"is_simplex": flag} | _NOISES[0] for flag in (False, True)],
        _PLAINER,
    ),
]
RANDOM_START_FAMILIES = [
    Family("random_start", _from_random_start, _BOWL | {"spread": SCALE}, _NOISES, _PLAINER)
]
WORKER_FAMILIES = [
    Family(
        "workers",
        _shared,
        _BOWL | {"bend": SIGNED},
        [
            {"workers": count, "is_bent": is_bent, "law": "two_point"}
            for count, is_bent in ((2, False), (16, True), (16, False))
        ],
        [{"workers": 2}],
    )
]
SPLIT_FAMILIES = [
    Family(
        "split",
        _split,
        {"curvature": (0.03, 30.0), "start": (0.03, 30.0), "odd": SHARE, "spread": SCALE} | _PLACE,
        [{"is_paired": False}, {"is_paired": True}],
    )
]
