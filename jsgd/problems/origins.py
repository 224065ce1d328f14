"""A problem's leaves are the numbers that it was built from, so that no constant can go stale."""

import abc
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


class Origin(Node, abc.ABC):
    @abc.abstractmethod
    def built(self) -> Tree:
        """Something with the problem's `name`, `objective`, `analysis` and `origin`."""

    def without_supplied(self) -> Origin:
        return self

    def seal(self, domain: Domain) -> Tree:
        """Of all that supplied constants are about, if there are any."""
        return None

    def held_to(self, seal: Tree, domain: Domain) -> Origin:
        """Without what was supplied, if the seal is broken. Under a trace, that becomes NaN."""
        return self


class BuiltIn(Origin):
    build: Function = static()
    arguments: dict[str, Tree]
    settings: tuple[tuple[str, Hashable], ...] = static(default=())

    def built(self) -> Tree:
        return self.build(**self.arguments, **dict(self.settings))


def origin(build: Function, **arguments: Tree) -> Origin:
    return BuiltIn(build, arguments)


@dataclasses.dataclass(frozen=True)
class _Built:
    name: str
    objective: Objective = dataclasses.field(compare=False)
    analysis: Analysis = dataclasses.field(compare=False)
    origin: Origin | None = dataclasses.field(default=None, compare=False)


class _OwnKind(Origin):
    """A user's analysis is about the numbers that it was made for, and no others."""

    objective: Objective
    before: _Built = static()

    def built(self) -> _Built:
        objective, before = self.objective, self.before
        if is_traced(objective):
            return _Built(before.name, objective, TracedAnalysis())
        structures = {jax.tree.structure(one) for one in (objective, before.objective)}
        pairs = zip(*map(jax.tree.leaves, (objective, before.objective)), strict=False)
        if len(structures) == 1 and all(np.array_equal(*pair) for pair in pairs):
            return before
        return _Built(before.name, on_host(objective), Analysis())


class Supplied(Origin):
    """A user's functions, with the constants that they gave."""

    name: str
    objective: Objective
    given: dict[str, Tree]
    x_star: Tree = None
    convex: bool | None = static(default=None)

    @classmethod
    def of(cls, name: str, objective: Objective, given: dict[str, Tree], x_star: Tree) -> Supplied:
        numbers = {k: v for k, v in given.items() if k != "convex" and v is not None}
        return cls(name, objective, numbers, x_star, given.get("convex"))

    def built(self) -> _Built:
        if is_traced(self):
            f_star = self.given.get("f_star")
            formula = Optimum(self.x_star, f_star, f_star)
            return _Built(self.name, self.objective, TracedAnalysis(formula), self)
        analysis = SuppliedAnalysis(self.given | {"convex": self.convex}, on_host(self.x_star))
        return _Built(self.name, on_host(self.objective), analysis)

    def without_supplied(self) -> Origin:
        return Supplied(self.name, self.objective, {})

    def seal(self, domain: Domain) -> Tree:
        has_any = self.given or self.convex or self.x_star is not None
        return seal_of((self.objective, domain)) if has_any else None

    def held_to(self, seal: Tree, domain: Domain) -> Origin:
        if (now := self.seal(domain)) is None:
            return self
        supplied = {"given": self.given, "x_star": self.x_star}
        if is_traced((now, seal, supplied)):
            is_intact = jnp.all(now == seal) if jax.config.jax_enable_x64 else now[0] == seal[0]
            marked = jax.tree.map(lambda a: jnp.where(is_intact, a, jnp.nan), supplied)
            return dataclasses.replace(self, **marked)
        is_marked = any(np.isnan(leaf).any() for leaf in jax.tree.leaves(supplied))
        return self if np.array_equal(now, seal) and not is_marked else self.without_supplied()


def origin_of_own(name: str, objective: Objective, analysis: Analysis) -> Origin:
    """For a problem that is made from a user's functions or classes."""
    if isinstance(analysis, SuppliedAnalysis):
        return Supplied.of(name, objective, analysis.given, analysis.x_star_given)
    return _OwnKind(objective, _Built(name, objective, analysis))


def on_host(tree: Tree) -> Tree:
    """With NumPy's float64 in place of JAX's floats. Tracers stay."""

    def leaf(value: Tree) -> Tree:
        if not isinstance(value, jax.Array) or is_traced(value):
            return value
        return np.array(value, np.float64 if value.dtype.kind == "f" else None)[()]

    return jax.tree.map(leaf, tree)
