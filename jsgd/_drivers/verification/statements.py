"""What a claim can say of its metric: one object for each kind."""

import abc
from typing import ClassVar

import numpy as np

from jsgd._core.types import Floats
from jsgd._stats import bands, rule
from jsgd._stats.rule import Decision, Sample, Verdict
from jsgd._stats.summary import Summary
from jsgd.claims import Claim


class Statement(abc.ABC):
    is_about_mean: ClassVar[bool]

    @abc.abstractmethod
    def measured(self, summary: Summary) -> Floats:
        """What is compared with the bound."""

    @abc.abstractmethod
    def upper_limit(self, summary: Summary, alpha: float) -> Floats:
        """How large that may be, on the word of these seeds."""

    @abc.abstractmethod
    def band(self, summary: Summary, alpha: float) -> tuple[Floats, Floats]:
        """What a figure shades."""

    @abc.abstractmethod
    def decide(self, sample: Sample, alpha: float, may_certify: bool = True) -> Decision: ...


class BoundOnMean(Statement):
    is_about_mean = True

    def measured(self, summary: Summary) -> Floats:
        return summary.mean

    def upper_limit(self, summary: Summary, alpha: float) -> Floats:
        is_trusted = bands.share_of_mean(summary) <= bands.MAX_SHARE
        return np.where(is_trusted, summary.mean + bands.margin(summary, alpha), np.inf)

    def band(self, summary: Summary, alpha: float) -> tuple[Floats, Floats]:
        return bands.band(summary, alpha)

    def decide(self, sample: Sample, alpha: float, may_certify: bool = True) -> Decision:
        return rule.decide_from_sample(sample, alpha, may_certify)


class BoundOnPaths(Statement):
    """One path refutes it, and no number of them proves it."""

    is_about_mean = False

    def measured(self, summary: Summary) -> Floats:
        return summary.max

    def upper_limit(self, summary: Summary, alpha: float) -> Floats:
        return summary.max

    def band(self, summary: Summary, alpha: float) -> tuple[Floats, Floats]:
        return summary.min, summary.max

    def decide(self, sample: Sample, alpha: float, may_certify: bool = True) -> Decision:
        decision = rule.decide_exactly(sample.thresholds, sample.summary.max, "one path")
        is_proof = decision.verdict == Verdict.VIOLATED
        return decision._replace(evidence="exact" if is_proof else "empirical")


def statement_of(claim: Claim) -> Statement:
    return BoundOnPaths() if claim.pathwise else BoundOnMean()
