"""Conditions that say what must hold, whether it does, and what would help."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jsgd._core import checks


@dataclasses.dataclass(frozen=True)
class Hypothesis:
    """One condition of a theorem.

    Args:
        description: what must hold.
        met: whether it does.
        remedy: what to change if it does not.
    """

    description: str
    met: bool | np.bool_
    remedy: str = ""

    def __post_init__(self) -> None:
        if type(self.met) is bool:
            return
        # A function or a string is always true, so it would never stop a claim.
        if callable(self.met) or isinstance(self.met, str | Mapping) or np.size(self.met) != 1:
            raise checks.refuse("hypotheses", "conditions that are each True or False", self.met)
        object.__setattr__(self, "met", bool(self.met))

    def __bool__(self) -> bool:
        return bool(self.met)

    def __str__(self) -> str:
        return f"{self.description} ({self.remedy})" if self.remedy else self.description


type Given = Hypothesis | Mapping[str, Any] | Sequence[Given]


class Hypotheses(dict[str, bool]):
    """Maps the text of each `Hypothesis` to whether it is met. `unmet` has the failing objects."""

    def __init__(self, *given: Given) -> None:
        self._each: list[Hypothesis] = []
        self._add(given)

    def _add(self, given: Given) -> None:
        if isinstance(given, Hypothesis):
            self._each.append(given)
            self[str(given)] = bool(given) and self.get(str(given), True)
        elif isinstance(given, Mapping):
            objects = {str(one): one for one in getattr(given, "_each", ())}
            for text, met in given.items():
                same = objects.get(text)
                self._add(
                    same if same is not None and same.met is met else Hypothesis(str(text), met)
                )
        elif isinstance(given, list | tuple):
            for part in given:
                self._add(part)
        else:
            allowed = "a dict from each condition to True or False, or Hypothesis objects"
            raise checks.refuse("hypotheses", allowed, given)

    @property
    def unmet(self) -> list[Hypothesis]:
        return [one for one in self._each if not one.met]

    def require(self, *given: Given) -> None:
        """Adds these, and ends the theorem as not applicable if any is unmet."""
        self._add(given)
        if not all(self.values()):
            raise UnmetError(self)


class UnmetError(ValueError):
    def __init__(self, hypotheses: Hypotheses) -> None:
        super().__init__(
            f"the theorem does not apply: {hypotheses.unmet[0]}. Under @jsgd.theorem, it returns "
            "a claim that says so."
        )
        self.hypotheses = hypotheses


def require(*given: Given) -> Hypotheses:
    """Starts a theorem's hypotheses. Under `jsgd.theorem`, an unmet one ends it as not applicable,
    so the lines that follow can use the constants that these vouch for.

    Args:
        *given: `Hypothesis` objects, or dicts from a condition to whether it is met.

    >>> import jsgd
    >>> require(jsgd.assumptions.unbiased(jsgd.problems.quadratic([1.0])), {"η ≤ 1": 0.5 <= 1})
    {'each sample must be unbiased given the past': True, 'η ≤ 1': True}
    """
    hypotheses = Hypotheses()
    hypotheses.require(*given)
    return hypotheses
