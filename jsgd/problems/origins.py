"""A problem's leaves are the numbers that it was built from, so that no constant can go stale."""

import dataclasses
from collections.abc import Hashable

import jax
import jax.numpy as jnp
import numpy as np

from jsgd._core.seals import seal_of
from jsgd._core.trees import Node, is_traced, static
from jsgd._core.types import Function, Tree
from jsgd.problems.analysis import Analysis
from jsgd.problems.custom.supplied import SuppliedAnalysis
from jsgd.problems.domains import Domain
from jsgd.problems.objective import Objective, Optimum
from jsgd.problems.tracing import TracedAnalysis


class Origin(Node):
    """`build(**numbers, **settings)` has the `name`, `objective`, `analysis` and `origin`."""

    build: Function = static()
    numbers: dict[str, Tree]
    settings: tuple[tuple[str, Hashable], ...] = static(default=())

    @property
    def has_supplied(self) -> bool:
        if self.build is not _of_supplied:
            return False
        is_convex = dict(self.settings)["convex"]
        return bool(self.numbers["given"] or is_convex) or self.numbers["x_star"] is not None

    def without_supplied(self) -> Origin:
        if not self.has_supplied:
            return self
        return supplied_origin(
            str(dict(self.settings)["name"]), self.numbers["objective"], {}, None
        )

    def seal(self, domain: Domain) -> Tree:
        """Of the data and the domain, which is all that supplied constants are about."""
        return seal_of((self.numbers["objective"], domain)) if self.has_supplied else None

    def held_to(self, seal: Tree, domain: Domain) -> Origin:
        """Without what was supplied, if the seal is broken. Under a trace, that becomes NaN."""
        if (now := self.seal(domain)) is None:
            return self
        supplied = {name: self.numbers[name] for name in ("given", "x_star")}
        if is_traced((now, seal, supplied)):  # a caller's float32 does not break it
            marked = jax.tree.map(lambda a: jnp.where(now[0] == seal[0], a, jnp.nan), supplied)
            return dataclasses.replace(self, numbers=self.numbers | marked)
        is_marked = any(np.isnan(leaf).any() for leaf in jax.tree.leaves(supplied))
        return self if np.array_equal(now, seal) and not is_marked else self.without_supplied()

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


def _of_supplied(
    objective: Objective, given: dict[str, Tree], x_star: Tree, name: str, convex: bool | None
) -> _Built:
    if is_traced((objective, given, x_star)):
        f_star = given.get("f_star")
        source = supplied_origin(name, objective, given | {"convex": convex}, x_star)
        return _Built(name, objective, TracedAnalysis(Optimum(x_star, f_star, f_star)), source)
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
    return Origin(
        _of_supplied,
        {"objective": objective, "given": numbers, "x_star": x_star},
        (("name", name), ("convex", given.get("convex"))),
    )


def on_host(tree: Tree) -> Tree:
    """With NumPy's float64 in place of JAX's floats. Tracers stay."""

    def leaf(value: Tree) -> Tree:
        if not isinstance(value, jax.Array) or is_traced(value):
            return value
        return np.array(value, np.float64 if value.dtype.kind == "f" else None)[()]

    return jax.tree.map(leaf, tree)
