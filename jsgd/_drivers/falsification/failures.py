"""Exceptions in a theorem: those that only rule out an instance, and plain bugs."""

import collections
import dataclasses
import traceback
from pathlib import Path

from jsgd.problems.analysis import Analysis
from jsgd.problems.objective import Objective

CAUGHT = (ArithmeticError, AssertionError, AttributeError, IndexError, TypeError, ValueError)
_KINDS_SHOWN = 3


def _is_bug(error: Exception) -> bool:
    """A wrong name or type is a bug, unless it comes from a constant that is None, or from a part
    that only some problems have."""
    if isinstance(error, AttributeError):
        return not ("NoneType" in str(error) or isinstance(error.obj, Analysis | Objective))
    return isinstance(error, TypeError) and "None" not in str(error)


def _place(error: Exception) -> str:
    """The innermost line that is neither ours nor a library's, or else the innermost."""
    frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
    ours = str(Path(__file__).parents[2])
    own = [f for f in frames if not f.filename.startswith(ours) and "-packages" not in f.filename]
    frame = (own or frames)[-1]
    return f"{Path(frame.filename).name}, line {frame.lineno}"


@dataclasses.dataclass
class Failures:
    """Counts instances by the type and the place of what they raised."""

    counts: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    examples: dict[str, Exception] = dataclasses.field(default_factory=dict)

    def stop_at_bug(self, error: Exception) -> None:
        if _is_bug(error):
            raise ValueError(
                f"the theorem has a bug, and would fail on every instance that gets to "
                f"{_place(error)}: {type(error).__name__}: {error}"
            ) from error

    def add(self, error: Exception) -> None:
        kind = f"{type(error).__name__} at {_place(error)}"
        self.counts[kind] += 1
        self.examples.setdefault(kind, error)

    def __str__(self) -> str:
        if not self.counts:
            return ""
        commonest = self.counts.most_common(_KINDS_SHOWN)
        kinds = [f"{count} × {kind} ({self.examples[kind]})" for kind, count in commonest]
        others = ["and others"] * (len(self.counts) > _KINDS_SHOWN)
        skipped = f"{self.counts.total()} instances were skipped because the theorem raised"
        return f"{skipped}: {'; '.join(kinds + others)}."
