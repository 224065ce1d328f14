"""Which theorems apply to a problem."""

from typing import TYPE_CHECKING, Any

from jsgd._core import checks
from jsgd._engine.dynamics import as_problem
from jsgd._results.display import Rows, Tabular, assignments
from jsgd.claims import Claim
from jsgd.problems import Problem
from jsgd.theorems.catalogue import CATALOGUE, last_bound

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Survey(Tabular, dict[str, Claim]):
    """The claims that apply, by the theorem's name. `unmet` says why each other does not."""

    def __init__(self, problem: Problem, steps: int, claims: dict[str, Claim]) -> None:
        super().__init__({name: claim for name, claim in claims.items() if claim.applicable})
        self.problem, self.steps = problem, steps
        self.unmet = {name: claim.unmet for name, claim in claims.items() if not claim.applicable}

    def _table(self) -> tuple[str, Rows]:
        rows: list[list[Any]] = [["theorem", "metric", "bound", "with"]]
        for name, claim in self.items():
            given = {k: v for k, v in list(claim.parameters.items())[:1] if v is not None}
            rows.append(
                [name, claim.metric_name, last_bound(claim, self.steps), assignments(given)]
            )
        return (
            f"Theorems for {self.problem}, with their bounds by step {self.steps}",
            rows,
        )

    def plot(self) -> "Figure":
        """The bounds, with one panel for each quantity that they are about."""
        from jsgd.plots.bounds import plot_bounds

        return plot_bounds(self, self.steps, str(self.problem))


def applicable_theorems(problem: Problem, steps: int = 1000) -> Survey:
    """Every theorem whose hypotheses the problem meets, with parameters chosen for this horizon.

    >>> import jsgd
    >>> claims = applicable_theorems(jsgd.problems.quadratic([1.0, 4.0], noise=1.0))
    >>> "fixed_step" in claims, "weighted_average" in claims
    (True, False)
    """
    steps = checks.integer("steps", steps, 2, 10**7)
    claims = {name: entry.claim(as_problem(problem), steps) for name, entry in CATALOGUE.items()}
    return Survey(problem, steps, claims)
