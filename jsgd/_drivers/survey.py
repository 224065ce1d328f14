"""Which theorems apply to a problem."""

from collections.abc import Callable, Sequence

from jsgd._core import checks
from jsgd._results.listing import Listing, Survey
from jsgd.claims import Claim
from jsgd.problems.classes import as_problem_or_class
from jsgd.problems.problem import Problem
from jsgd.theorems import CATALOGUE
from jsgd.theorems.decorator import Theorem


def applicable_theorems(
    problem: Problem, steps: int = 1000, *, also: Sequence[Callable[..., Claim | None]] = ()
) -> Survey:
    """Every theorem whose hypotheses the problem meets, with parameters chosen for this horizon.

    Args:
        problem: from `jsgd.problems`.
        steps: the horizon.
        also: your own theorems, to list beside the catalogue. `jsgd.theorem` says how their
            parameters are chosen.

    >>> import jsgd
    >>> claims = applicable_theorems(jsgd.problems.quadratic([1.0, 4.0], noise=1.0))
    >>> "fixed_step" in claims, "weighted_average" in claims
    (True, False)
    """
    steps = checks.integer("steps", steps, 2, 10**7)
    entries = dict(CATALOGUE)
    for own in [also] if callable(also) else also:
        checks.function("each of also", own, "a theorem")
        entry = own if isinstance(own, Theorem) else Theorem(own, getattr(own, "__name__", "claim"))
        if entries.setdefault(entry.name, entry) is not entry:
            raise checks.refuse("each of also", "a theorem with a name of its own", entry.name)
    claims = {
        name: entry.claim(as_problem_or_class(problem), steps) for name, entry in entries.items()
    }
    unmet = {name: claim.unmet for name, claim in claims.items() if not claim.applicable}
    listings = {name: Listing.of(claims[name], steps) for name in claims if name not in unmet}
    survey = Survey(str(problem), steps, listings, unmet)
    survey.update({name: claims[name] for name in listings})
    return survey
