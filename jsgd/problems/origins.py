"""A problem's leaves are the numbers that it was built from, so that no constant can go stale."""

import dataclasses
from collections.abc import Hashable

import jax
import jax.numpy as jnp
import numpy as np

from jsgd._core.trees import Node, is_traced, static, without_keys
from jsgd._core.types import Function, Tree
from jsgd.problems.analysis import Analysis
from jsgd.problems.custom.supplied import SuppliedAnalysis
from jsgd.problems.objective import Objective, Optimum
from jsgd.problems.tracing import TracedAnalysis

_MIXER = np.uint32(0x9E3779B1)


class Origin(Node):
    """`build(**numbers, **settings)` has the `name`, `objective`, `analysis` and `origin`."""

    build: Function = static()
    numbers: dict[str, Tree]
    settings: tuple[tuple[str, Hashable], ...] = static(default=())

    def with_penalty(self) -> Origin:
        """What was supplied about the minimiser is about F alone."""
        if self.build is not _of_supplied:
            return self
        return dataclasses.replace(self, numbers=self.numbers | {"given": {}, "x_star": None})

    def built(self) -> Tree:
        return self.build(**self.numbers, **dict(self.settings))


def origin(build: Function, **numbers: Tree) -> Origin:
    return Origin(build, numbers)


@dataclasses.dataclass(frozen=True)
class _Built:
    name: str
    objective: Objective = dataclasses.field(compare=False)
    analysis: Analysis = dataclasses.field(compare=False)
    origin: Origin | None = dataclasses.field(default=None, compare=False)


def _of_a_users_kind(objective: Objective, before: _Built) -> _Built:
    """Their analysis is about the numbers that it was made for, and no others."""
    if is_traced(objective):
        return _Built(before.name, objective, TracedAnalysis())
    structures = {jax.tree.structure(one) for one in (objective, before.objective)}
    pairs = zip(*map(jax.tree.leaves, (objective, before.objective)), strict=False)
    if len(structures) == 1 and all(np.array_equal(*pair) for pair in pairs):
        return before
    return _Built(before.name, on_host(objective), Analysis())


def _seal(objective: Objective) -> Tree:
    """24 bits of a hash of its numbers. As a leaf, it can be traced, stacked and made float32."""
    xp: Tree = jnp if is_traced(objective) else np
    total = xp.zeros(1, np.uint32)
    for leaf in jax.tree.leaves(without_keys(objective)):
        with np.errstate(over="ignore"):
            words = xp.asarray(leaf).astype(np.float32).ravel().view(np.uint32)
        places = 2 * xp.arange(len(words), dtype=np.uint32) + 1
        total = (total + xp.sum((words ^ words >> 15) * places, dtype=np.uint32)) * _MIXER
    return (total[0] >> 8).astype(np.float32)


def _of_supplied(
    objective: Objective,
    given: dict[str, Tree],
    x_star: Tree,
    seal: Tree,
    name: str,
    convex: bool | None,
) -> _Built:
    """What was supplied is about the data that was sealed with it, and no other."""
    is_intact = seal is None or seal == _seal(objective)
    if is_traced((objective, given, x_star, seal)):
        given, x_star = jax.tree.map(lambda a: jnp.where(is_intact, a, jnp.nan), (given, x_star))
        f_star = given.get("f_star")
        numbers = {"objective": objective, "given": given, "x_star": x_star, "seal": seal}
        source = Origin(_of_supplied, numbers, (("name", name), ("convex", convex)))
        return _Built(name, objective, TracedAnalysis(Optimum(x_star, f_star, f_star)), source)
    if not is_intact:
        return _Built(name, on_host(objective), SuppliedAnalysis({}, None))
    analysis = SuppliedAnalysis(given | {"convex": convex}, on_host(x_star))
    return _Built(name, on_host(objective), analysis)


def origin_of_own(name: str, objective: Objective, analysis: Analysis) -> Origin:
    """For a problem that is made from a user's functions or classes."""
    if isinstance(analysis, SuppliedAnalysis):
        return supplied_origin(name, objective, analysis.given, analysis.x_star_given)
    before = _Built(name, objective, analysis)
    return Origin(_of_a_users_kind, {"objective": objective}, (("before", before),))


def supplied_origin(
    name: str, objective: Objective, given: dict[str, Tree], x_star: Tree
) -> Origin:
    numbers = {key: value for key, value in given.items() if key != "convex" and value is not None}
    seal = _seal(objective) if given or x_star is not None else None
    return Origin(
        _of_supplied,
        {"objective": objective, "given": numbers, "x_star": x_star, "seal": seal},
        (("name", name), ("convex", given.get("convex"))),
    )


def on_host(tree: Tree) -> Tree:
    """With NumPy's float64 in place of JAX's floats. Tracers stay."""

    def leaf(value: Tree) -> Tree:
        if not isinstance(value, jax.Array) or is_traced(value):
            return value
        return np.array(value, np.float64 if value.dtype.kind == "f" else None)[()]

    return jax.tree.map(leaf, tree)
