"""How each kind of claim is tested. Each is a module with these two functions."""

from typing import Protocol

from jsgd._core.types import Steps
from jsgd._drivers.verification import means, one_step, probabilities
from jsgd._drivers.verification.evidence import Plan
from jsgd._drivers.verification.subject import Estimate, Subject
from jsgd._results.report import Report
from jsgd.claims import Claim, OneStep


class Procedure(Protocol):
    def tested(self, subject: Subject, plan: Plan, blank: Report) -> Report:
        """For `verify`: adds the verdict and its evidence to a report."""

    def estimated(self, subject: Subject, stops: Steps, seeds: int) -> Estimate:
        """For `falsify`: a quick look, from about this many seeds."""


def procedure_of(claim: Claim) -> Procedure:
    if isinstance(claim, OneStep):
        return one_step
    return means if claim.probability is None else probabilities
