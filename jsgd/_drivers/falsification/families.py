"""Which families are searched."""

import contextlib
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from jsgd._core import checks
from jsgd._drivers.falsification.asked_families import (
    PENALISED_FAMILIES,
    RANDOM_START_FAMILIES,
    SPLIT_FAMILIES,
    WORKER_FAMILIES,
)
from jsgd._drivers.falsification.crossed_families import CROSSED_FAMILIES, ORDERED_FAMILIES
from jsgd._drivers.falsification.failures import CAUGHT
from jsgd._drivers.falsification.family import Family
from jsgd._drivers.falsification.small_families import SMALL_FAMILIES
from jsgd._drivers.falsification.spaces import Dimension
from jsgd.problems.quadratics.models import quadratic
from jsgd.problems.quadratics.sums import quadratic_sum

# By the attribute of a problem, or of its constants, that a theorem reads to ask for them.
ON_REQUEST = {
    "order": ORDERED_FAMILIES,
    "penalised": PENALISED_FAMILIES,
    "random_start": RANDOM_START_FAMILIES,
    "workers": WORKER_FAMILIES,
    "heterogeneity": SPLIT_FAMILIES,
}
FAMILIES = {
    one.name: one for one in itertools.chain(SMALL_FAMILIES, CROSSED_FAMILIES, *ON_REQUEST.values())
}
"""Our families, by name."""


def as_families(families: Sequence[str | Family] | str | Family | None) -> list[Family]:
    if families is None:
        return [*SMALL_FAMILIES, *CROSSED_FAMILIES]
    listed = [families] if isinstance(families, str | Family) else list(families)
    if not listed:
        raise checks.refuse("families", "at least one name or Family", families)
    return [
        entry
        if isinstance(entry, Family)
        else FAMILIES[checks.one_of("a family's name", entry, FAMILIES)]
        for entry in listed
    ]


def asked_for_by(theorem: Callable[..., object], space: dict[str, Dimension]) -> list[Family]:
    """It is tried on a few problems, which note what it reads."""
    read: set[str] = set()

    def watched(base: type) -> type:
        def attribute(self: object, name: str) -> object:
            read.add(name)
            return object.__getattribute__(self, name)

        return type(base.__name__, (base,), {"__getattribute__": attribute})

    rows = quadratic_sum([[1.0], [2.0]], [[1.0], [-1.0]])
    bowl = quadratic([1.0, 2.0], noise=1.0, noise_law="two_point")
    shared = (problem.across(2) for problem in (rows, bowl))
    for problem in [rows.reshuffled(), rows.on_ball(2.0), rows, bowl, *shared]:
        for part in (problem.constants, problem):
            object.__setattr__(part, "__class__", watched(type(part)))
        for share in (0.0, 0.5):
            with contextlib.suppress(*CAUGHT), np.errstate(all="ignore"):
                theorem(problem, **{name: one.at(share) for name, one in space.items()})
    return [family for name in ON_REQUEST if name in read for family in ON_REQUEST[name]]
