"""A problem as calls that can be run or printed."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jsgd import problems
from jsgd._core.types import Tree

_ROOTS = {"jsgd.problems": problems, "np": np}


@dataclasses.dataclass(frozen=True)
class NormalStart:
    """A start that prints as the function that it is."""

    mean: float
    deviation: float
    size: int

    def __call__(self, key: jax.Array) -> jax.Array:
        return self.mean + self.deviation * jax.random.normal(key, (self.size,))

    def __repr__(self) -> str:
        draw = f"jax.random.normal(key, ({self.size},))"
        return f"lambda key: {self.mean!r} + {self.deviation!r} * {draw}"


@dataclasses.dataclass(frozen=True)
class Recipe:
    """A call to a function of `root`, and then to methods of its result. Recipes can nest."""

    calls: tuple[tuple[str, tuple[Tree, ...], dict[str, Tree]], ...] = ()
    root: str = "jsgd.problems"

    def call(self, name: str, *args: object, **kwargs: object) -> Recipe:
        call = (name, _tidy(args), {k: _tidy(v) for k, v in kwargs.items()})
        return Recipe((*self.calls, call), self.root)

    def built(self) -> Tree:
        def run(value: object) -> object:
            return value.built() if isinstance(value, Recipe) else value

        result = _ROOTS[self.root]
        for name, args, kwargs in self.calls:
            result = getattr(result, name)(
                *map(run, args), **{k: run(v) for k, v in kwargs.items()}
            )
        return result

    def __repr__(self) -> str:
        return ".".join([self.root, *(call_source(*call) for call in self.calls)])


NUMPY = Recipe(root="np")


def call_source(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
    return f"{name}({', '.join([*map(repr, args), *(f'{k}={v!r}' for k, v in kwargs.items())])})"


def _tidy(value: Any) -> Any:
    """Drops the last digits, which only show the rounding of 0.1 × 3."""
    if isinstance(value, list | tuple):
        return type(value)(map(_tidy, value))
    return float(f"{value:.14g}") if isinstance(value, float) else value
