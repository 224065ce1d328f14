"""One potential for all steps, where the coefficients do not depend on the step."""

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from jsgd._core.storage import stored
from jsgd._core.types import Floats, Steps
from jsgd._sdp.blocks import Block
from jsgd._sdp.checking import is_certificate, rounded_up
from jsgd._sdp.forms import Tracked
from jsgd._sdp.programs import SDP, Entries, joined
from jsgd._sdp.questions import Question, Tilt
from jsgd._sdp.sizes import guess_for
from jsgd._sdp.solving import solve
from jsgd._sdp.walks import UNBOUNDED, Frame, Point, Vector, Walk

_BISECTIONS = 18
_EXTREME = 14.0
_SLOWER = 1 - np.array([1e-4, 1e-2, 0.1, 0.3, 0.5, 0.75, 0.9, 0.97, 0.99, 0.997, 0.999])
_PRICE_OF_SIMPLICITY = 0.05  # in the logarithm of the bound
_PRICE_OF_OFFSET = 1e3  # it is there only to leave the check room
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


@stored("Potential")
class Potential(NamedTuple):
    """E V⁺ ≤ rate·E V + increment, V⁰ ≤ start, and the metric is at most V + offset.

    Attributes:
        terms: the coefficient of each term of V.
    """

    terms: dict[str, float]
    rate: float
    start: float
    increment: float
    offset: float
    multipliers: Floats

    @property
    def floor(self) -> float:
        """What the bound tends to."""
        return self.increment / (1 - self.rate) + self.offset

    def bound(self, t: Floats) -> Floats:
        """On the metric, at any steps."""
        return (
            self.rate**t * self.start
            + (1 - self.rate**t) * (self.floor - self.offset)
            + self.offset
        )

    def __str__(self) -> str:
        V = " + ".join(f"{c:.6g}·{term}" for term, c in self.terms.items()).replace("+ -", "− ")
        added = f" + {self.increment:.6g}" * (self.increment > 1e-290)
        floor = f" + {self.floor:.6g}" * (self.floor > 1e-290)
        bound = f"{self.start:.6g}·{self.rate:.6g}ᵗ{floor}"
        return f"V = {V} has E V⁺ ≤ {self.rate:.6g}·V{added}. So the metric is at most {bound}."


def _any_frame(question: Question, start: Frame) -> Frame:
    """In which nothing is known to coincide."""
    numbers = itertools.count()

    def vector() -> Vector:
        return ((next(numbers), Fraction(1)),)

    def like(point: Point) -> Point:
        is_flat = question.is_anchored and (question.every.mu or 0.0) == question.every.L
        rise = next(numbers) if question.tilt == Tilt.FREE else None
        rise = UNBOUNDED if point.rise == UNBOUNDED else rise
        return Point((), rise=rise) if is_flat else Point((), vector(), next(numbers), rise)

    readout = question.method.readout[0]
    slots = tuple(vector() if k or question.is_anchored else () for k in range(len(readout)))
    query = like(start.query)
    measured = like(start.query) if readout[1:].any() else query
    return Frame(slots, query, measured, tilt=start.tilt and vector()).renamed(
        readout, question.centring[0]
    )


def _terms(block: Block, frame: Frame) -> dict[str, Tracked]:
    """All that V may be made of. x is where the gradient is drawn, and z what is measured."""
    question, unknowns = block.walk.question, block.unknowns
    readout = question.method.readout[0]
    points = {"x": frame.query} | ({"z": frame.measured} if readout[1:].any() else {})
    vectors = {}
    for k, slot in enumerate(frame.slots):
        name = "x" if k == 0 else "z" if readout[k] == 1 else f"s{k}".translate(_SUBSCRIPTS)
        share = question.method.origin[0, k]
        centre = "x" if question.centring[0, k] else "x*"
        if k or question.is_anchored:
            shift = (
                "" if not share else f" − {centre}" if share == 1 else f" − {share:.6g}·{centre}"
            )
            vectors[name + shift] = unknowns.coordinates([slot])
    tilt = unknowns.coordinates([frame.tilt])
    for name, point in points.items():
        label = f"∇F({name})" + " − ∇F(x*)" * (question.tilt != Tilt.NONE)
        vectors[label] = block.places([point]).gradient.minus(tilt)
    terms = {f"‖{name}‖²": unknowns.square(vector) for name, vector in vectors.items()}
    if question.tilt != Tilt.FREE or question.every.initial_gap is not None:
        terms |= {f"(F({name}) − F*)": block.quantity("gap", [p]) for name, p in points.items()}
    for a, b in itertools.combinations(vectors, 2):
        terms[f"⟨{a}, {b}⟩"] = unknowns.inner(vectors[a], vectors[b])
    return terms


class Potentials:
    """A program of three blocks: the start, a step from any frame, and any frame by itself.
    The multipliers of the rows that link them are V's coefficients."""

    def __init__(self, question: Question) -> None:
        self._question = question
        start = Block(Walk(question, 0, 0, None))
        frame = _any_frame(question, start.walk.entry)
        step, still = (Block(Walk(question, 0, last, frame)) for last in (1, 0))
        self._blocks = [start, step, still]
        self._ends = np.cumsum([len(block.limits) for block in self._blocks])
        self._terms = [_terms(start, start.walk.exit), _terms(step, frame)]
        self._terms += [_terms(step, step.walk.exit), _terms(still, frame)]

    @staticmethod
    def exist_for(question: Question) -> bool:
        method = question.method
        is_unbounded = question.tilt == Tilt.FREE and question.every.initial_gap is None
        is_steady = method.is_steady and bool(np.all(method.origin == method.origin[0]))
        is_steady &= question.tilt == Tilt.NONE or bool(
            len(method.travel) > method.origin.shape[1]
            and np.all(method.travel == method.travel[0])
        )
        return (
            is_steady
            and bool(question.every.mu)
            and not question.is_sum
            and not (is_unbounded and question.quantity == "gap")
        )

    def _program(self, names: Sequence[str], rate: float) -> SDP:
        first, now, then, alone = (
            Tracked.stacked([part[n] for n in names]) for part in self._terms
        )
        forms = [first.times(-1.0), now.times(rate).minus(then), alone]
        links = Entries.of(Tracked(*map(np.hstack, zip(*forms, strict=True))))
        measuring = self._blocks[2]
        objective = [one.measures.at(0).times(float(one is measuring)) for one in self._blocks]
        return joined(self._blocks, [links], len(names), objective)

    def _from(self, names: Sequence[str], rate: float, y: Floats) -> Potential:
        *own, coefficients = np.split(y, self._ends)
        sums = (
            rounded_up(block.limits, part) for block, part in zip(self._blocks, own, strict=True)
        )
        return Potential(dict(zip(names, coefficients.tolist(), strict=True)), rate, *sums, y)  # type: ignore[call-arg, arg-type]

    def holds(self, potential: Potential) -> bool:
        names, y = list(potential.terms), potential.multipliers
        if not is_certificate(self._program(names, potential.rate), y):
            return False
        return self._from(names, potential.rate, y)[:-1] == potential[:-1]

    def _solved(self, names: Sequence[str], rate: float, guess: Floats) -> Potential | None:
        program = self._program(names, rate)
        span = 1 / (1 - rate)
        weights = np.repeat(
            [1 / span, 1.0, _PRICE_OF_OFFSET, 0.0], np.diff([0, *self._ends, len(program.limits)])
        )
        solution = solve(program._replace(limits=weights * program.limits), guess, attempts=3)
        if solution.bound == math.inf or not len(solution.multipliers):
            return None
        return self._from(names, rate, solution.multipliers)

    def best(self, sizes: Floats, steps: Steps) -> Potential | None:
        """The one with the lowest bound over these steps, in as few terms as that allows."""
        later = range(min(len(sizes), 32))
        guess = np.stack([guess_for(sizes, self._blocks, [t] * 3) for t in later]).max(axis=0)
        names = list(self._terms[0])

        def solved(rate: float, chosen: Sequence[str] = names) -> Potential | None:
            return self._solved(chosen, rate, guess)

        def height(potential: Potential | None) -> float:
            if potential is None:
                return math.inf
            return float(np.mean(np.log(potential.bound(steps.astype(float)) + 1e-300)))

        low, high = -_EXTREME, _EXTREME  # the logit of the rate
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            low, high = (middle, high) if solved(expit(middle)) is None else (low, middle)
        rates = (1 - expit(-high) * _SLOWER).tolist() if high < _EXTREME else []
        if (best := min(map(solved, rates), key=height, default=None)) is None:
            return None
        for span in (0.5, 0.1, 0.02) * (best.rate > rates[1]):
            nearby = 1 - (1 - best.rate) * np.exp(span * np.linspace(-2, 2, 9))
            best = min(best, *map(solved, nearby[nearby > 0].tolist()), key=height) or best
        rate = best.rate
        plain = [name for name in names if "⟨" not in name]
        without_slopes = [name for name in names if "∇" not in name]
        supports = [
            *([name] for name in plain),
            *itertools.combinations(plain, 2),
            without_slopes,
            plain,
        ]
        simpler = (solved(rate, chosen) for chosen in supports if chosen)
        return next((p for p in simpler if height(p) <= height(best) + _PRICE_OF_SIMPLICITY), best)
