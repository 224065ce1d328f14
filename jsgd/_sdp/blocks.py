"""What the assumptions say of a walk. docs/proofs.md has each of these inequalities.

Each holds on every path or given the past, and is linear in the unknowns, so it holds for their
expectations.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jsgd._sdp.forms import Tracked, Unknowns, triangle
from jsgd._sdp.questions import Tilt
from jsgd._sdp.walks import UNBOUNDED, Point, Walk


class Constraints(NamedTuple):
    """form ≤ limit, or form = limit."""

    forms: Tracked
    limit: float = 0.0
    is_equality: bool = False
    is_convexity: bool = False


class Places(NamedTuple):
    """Some points, with one row for each."""

    x: Tracked
    slope: Tracked
    height: Tracked
    gradient: Tracked
    rise: Tracked


class Block:
    """A walk's unknowns, the rows that constrain them, and the forms that it hands on."""

    def __init__(self, walk: Walk) -> None:
        self.walk = walk
        self._question = walk.question
        self._every = walk.question.every
        self._mu = self._every.mu or 0.0
        self.unknowns = Unknowns(len(walk.vectors), len(walk.values))
        groups = [*self._of_function(), *self._of_noise(), *self._of_start(), *self._of_domain()]
        groups += self._of_pl()
        forms = Tracked.stacked([group.forms for group in groups])
        counts = [len(group.forms.value) for group in groups]
        is_used = forms.value.any(axis=1)
        self.forms = forms.at(is_used)
        self.limits = np.repeat([group.limit for group in groups], counts)[is_used]
        self.is_equality = np.repeat([group.is_equality for group in groups], counts)[is_used]
        self.is_convexity = np.repeat([group.is_convexity for group in groups], counts)[is_used]

    def places(self, points: Sequence[Point]) -> Places:
        unknowns = self.unknowns
        x = unknowns.coordinates([point.x for point in points])
        slope = unknowns.coordinates([point.slope for point in points])
        tilt = unknowns.coordinates([self.walk.entry.tilt] * len(points))
        rise = unknowns.value([point.rise for point in points]).plus(unknowns.inner(tilt, x))
        height = unknowns.value([point.height for point in points])
        return Places(x, slope, height, slope.plus(x, self._mu).plus(tilt), rise)

    def quantity(self, name: str, points: Sequence[Point]) -> Tracked:
        at, square = self.places(points), self.unknowns.square
        if name == "gap":
            return at.height.plus(square(at.x), self._mu / 2).plus(at.rise)
        return square(at.x if name == "sq_distance" else at.gradient)

    @functools.cached_property
    def measures(self) -> Tracked:
        """The question's quantity at each of the walk's measured points."""
        return self.quantity(self._question.quantity, list(self.walk.measured.values()))

    @functools.cached_property
    def handed_on(self) -> Tracked:
        """The forms that equal the next block's first products, and then its first values."""
        vectors, values = self.walk.exit.carried()
        carried = self.unknowns.coordinates(list(vectors))
        i, j = triangle(len(vectors))
        products = self.unknowns.inner(carried.at(i), carried.at(j))
        return Tracked.stacked([products, self.unknowns.value(list(values))])

    def _of_function(self) -> Iterator[Constraints]:
        every, inner, square = self._every, self.unknowns.inner, self.unknowns.square
        at = self.places(self.walk.points)
        p, q = np.nonzero(~np.eye(len(self.walk.points), dtype=bool))
        move, turn = at.x.at(p).minus(at.x.at(q)), at.slope.at(p).minus(at.slope.at(q))
        under = at.height.at(q).plus(inner(at.slope.at(q), move)).minus(at.height.at(p))
        if every.L is not None and self._mu < every.L:
            bend = 0.0 if every.convex else -every.L  # the least curvature of φ
            under = under.plus(square(move), bend / 2) if bend else under
            under = under.plus(square(turn.plus(move, -bend)), 0.5 / (every.L - self._mu - bend))
            if not self._question.is_anchored:
                yield Constraints(square(at.slope).times(0.5 / every.L).minus(at.height))
        elif every.L is not None:
            yield Constraints(square(at.slope))
        yield Constraints(under, is_convexity=True)
        if every.second_moment is not None:
            yield Constraints(square(at.gradient), every.second_moment)
        if every.diameter is not None:
            yield Constraints(square(move.at(p < q)), every.diameter**2)

    def _of_noise(self) -> Iterator[Constraints]:
        every, unknowns, draws = self._every, self.unknowns, self.walk.draws
        if not draws:
            return
        queries = [draw.query for draw in draws]
        at = self.places(queries)
        elsewhere = unknowns.coordinates([draw.elsewhere for draw in draws])
        at_optimum = unknowns.coordinates([draw.at_optimum for draw in draws])
        noise, gradient = unknowns.square(elsewhere.plus(at_optimum)), unknowns.square(at.gradient)
        for sigma2, c in self._question.noise_pairs:
            yield Constraints(noise.plus(gradient, 1 - c), sigma2)
        if every.second_moment is not None:
            yield Constraints(noise.plus(gradient), every.second_moment)
        if self._question.has_smooth_samples:
            L_max = every.L_max or 0.0
            yield Constraints(unknowns.square(at_optimum), every.variance_at_optimum or 0.0)
            excess = unknowns.square(elsewhere).plus(gradient, every.beta)
            gap = self.quantity("gap", queries)
            if every.mu_each is None:
                yield Constraints(excess.plus(unknowns.square(at.x), -every.beta * L_max**2))
            else:
                yield Constraints(excess.plus(gap, -2 * every.beta * L_max))
            if every.mu_each is not None and self._question.is_anchored:
                behind = unknowns.inner(at.gradient, at.x).minus(gap)
                yield Constraints(excess.plus(behind, -2 * every.beta * L_max))
        fresh = [(v[0][0], d.past) for d in draws for v in (d.elsewhere, d.at_optimum) if v]
        products = [new * (new + 1) // 2 + old for new, past in fresh for old in range(past)]
        picked = np.zeros((len(products), unknowns.count))
        picked[np.arange(len(products)), products] = 1.0
        yield Constraints(Tracked.of(picked), is_equality=True)

    def _of_start(self) -> Iterator[Constraints]:
        if not self.walk.is_start:
            return
        start, distance = [self.walk.entry.query], self._every.initial_distance
        if distance is not None:
            yield Constraints(self.quantity("sq_distance", start), distance**2)
        if self._question.initial_gap is not None:
            yield Constraints(self.quantity("gap", start), self._question.initial_gap)

    def _of_domain(self) -> Iterator[Constraints]:
        if not self._every.projected:
            return
        walk, unknowns = self.walk, self.unknowns
        at = self.places(walk.points)
        is_finite = np.array([point.rise != UNBOUNDED for point in walk.points])
        if self._question.tilt == Tilt.VECTOR:
            yield Constraints(at.rise.times(-1.0))
        for frame in walk.normals:
            own = np.full(len(walk.points), walk.points.index(frame.query))
            normal = unknowns.coordinates([frame.normal] * len(own))
            outward = unknowns.inner(normal, at.x.minus(at.x.at(own)))
            descent = at.rise.at(own).minus(at.rise)
            yield Constraints(
                outward.plus(descent, frame.travel).at(is_finite | (frame.travel == 0))
            )
        last = walk.exit.measured
        if self._question.tilt == Tilt.FREE and last.rise != UNBOUNDED and last not in walk.mixture:
            parts = self.places(list(walk.mixture)).rise
            weights = np.array([list(walk.mixture.values())], float)
            mixed = Tracked(weights @ parts.value, weights @ parts.size)
            yield Constraints(self.places([last]).rise.minus(mixed))

    def _of_pl(self) -> Iterator[Constraints]:
        if (pl := self._every.pl) and pl > self._mu:
            gap, slope = (self.quantity(name, self.walk.points) for name in ("gap", "sq_grad_norm"))
            yield Constraints(gap.times(2 * pl).minus(slope))
