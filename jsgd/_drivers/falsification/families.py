"""Which families are searched."""

from collections.abc import Sequence

from jsgd._core import checks
from jsgd._drivers.falsification.crossed_families import CROSSED_FAMILIES, ORDERED_FAMILIES
from jsgd._drivers.falsification.family import Family
from jsgd._drivers.falsification.small_families import SMALL_FAMILIES

FAMILIES = {one.name: one for one in (*SMALL_FAMILIES, *CROSSED_FAMILIES, *ORDERED_FAMILIES)}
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
