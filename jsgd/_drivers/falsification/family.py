"""What users give `falsify` to search."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from jsgd._drivers.falsification.recipes import Recipe
from jsgd.problems.problem import Problem


@dataclasses.dataclass(frozen=True)
class Family:
    """Problems for `falsify` to search.

    Args:
        name: how results refer to it.
        build: makes a problem from keywords. Its shapes should not depend on those in `ranges`.
        ranges: as for `falsify`.
        variants: keywords that override those. Each variant is searched by itself, so they may
            change shapes.
        simpler: overrides to try on a counterexample, such as fewer dimensions.
    """

    name: str
    build: Callable[..., Problem | Recipe]
    ranges: Mapping[str, Any]
    variants: Sequence[Mapping[str, Any]] = ({},)
    simpler: Sequence[Mapping[str, Any]] = ()
