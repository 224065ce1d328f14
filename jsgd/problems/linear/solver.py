"""Reference solutions for linear models with a Lipschitz loss, certified by duality.

Newton's method follows a path of smoothed problems, with a barrier for the ball. The result is
then judged on the true problem, so the certificate does not rely on the solver's convergence.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np

from jsgd._core.precision import EPSILON
from jsgd._core.types import Floats
from jsgd.problems.analysis import NoMinimiserError
from jsgd.problems.domains import Ball
from jsgd.problems.linear.design import Design
from jsgd.problems.linear.interior import interior_path
from jsgd.problems.linear.losses import Logistic, Loss
from jsgd.problems.objective import Optimum
from jsgd.problems.quadratics import grading

_MAX_NEWTON_STEPS = 60
_WIDTHS = 15
# A logistic margin this large has no curvature left in float64 to steer Newton's method by.
_SATURATED_MARGIN = 25.0
_WIDEST = 1e-6  # for a certificate, as a share of F at the centre
_RUNAWAY = 1e3  # times the margins' scale, for the terms of one
_CLEAR = 1e-6  # of the largest margin, for the least to be above 0 beyond rounding
_SEPARABLE = (
    "the labels are separable, wholly or in part, so with l2 = 0 the logistic loss has no "
    "minimiser. Set l2 above 0, or restrict the problem with on_ball(radius)."
)


@dataclasses.dataclass
class Solver:
    """Minimises mean ℓ(Ax − b) + (l2/2)‖x‖² over the ball, or over all of space."""

    loss: Loss
    design: Design
    b: Floats
    l2: float
    ball: Ball

    def __post_init__(self) -> None:
        self.A = self.design.matrix
        given = self.ball.center
        self.center = np.zeros(self.A.shape[1]) if given is None else given

    @property
    def _may_have_no_minimiser(self) -> bool:
        return isinstance(self.loss, Logistic) and not self.ball.bounded and self.l2 == 0

    def solve(self) -> Optimum | None:
        """None if the certificate stays wide, as on columns that are dependent up to rounding."""
        best = self.center
        lower, upper = 0.0, self._value(best)  # every loss is non-negative
        start = upper
        scale = float(np.abs(self.A @ best - self.b).mean()) + self.loss.margin or 1.0
        smooth = isinstance(self.loss, Logistic) and not self.ball.bounded
        seen = []
        for x, slopes in self._path(scale, 1 if smooth else _WIDTHS):
            seen.append(slopes)
            lower = max(lower, self._dual_value(slopes, x))
            if smooth or self._value(x) <= upper:
                best, upper = x, self._value(x)
            if upper - lower <= 8 * EPSILON * start:
                break
        if self._may_have_no_minimiser and (self.A @ best).max() > _SATURATED_MARGIN:
            self._refuse_separable()
        if not smooth and self._has_run_away(best, scale):
            tether = float(np.linalg.norm(self.design.dense) / scale) ** 2 / self.design.rows
            points, more = zip(*self._path(scale, _WIDTHS, tether), strict=True)
            near = min(reversed(points), key=self._value)
            floor = max(0.0, *(self._dual_value(slopes, near) for slopes in (*seen, *more)))
            if found := self._certified(near, floor, start):
                return found
        return self._certified(best, lower, start)

    def _rounding(self, x: Floats) -> float:
        """Of evaluating F, here and on the device: the terms of a margin may cancel."""
        u = self.A @ x - self.b
        blur = 4 * EPSILON * (self.design.magnitudes @ np.abs(x))
        moved = np.maximum(self.loss.value(u - blur), self.loss.value(u + blur))
        return float(np.mean(moved - self.loss.value(u)))

    def _certified(self, x: Floats, lower: float, start: float) -> Optimum | None:
        upper = self._value(x)
        rounding = 64 * EPSILON * (start + upper) + self._rounding(x)
        if not abs(upper - lower) + rounding <= _WIDEST * start + 4 * self._rounding(self.center):
            return None
        lower, upper = min(lower, upper) - rounding, upper + rounding
        return Optimum(x, lower, upper, self._x_error(x, upper - lower))

    def _has_run_away(self, x: Floats, scale: float) -> bool:
        """Where the minimisers form an unbounded set, the path follows it outwards."""
        is_free = self.l2 == 0 and not self.ball.bounded
        return is_free and (self.design.magnitudes @ np.abs(x)).max() > _RUNAWAY * scale

    def _path(
        self, scale: float, widths: int, tether: float = 0.0
    ) -> Iterator[tuple[Floats, Floats]]:
        """Points and slopes that come ever nearer to the solution. A `tether` adds an l2 term that
        shrinks with the smoothing, so that they end at a short minimiser."""
        is_kinked = self.loss.max_curvature is None
        if is_kinked and self.l2 and not self.ball.bounded and self.design.is_large:
            yield from interior_path(self.loss, self.design, self.b, self.l2, scale)
            return
        x = self.center
        for width in scale * 0.1 ** np.arange(widths):
            x, slopes = dataclasses.replace(self, l2=self.l2 + width * tether)._newton(x, width)
            yield x, slopes

    def _value(self, x: Floats) -> float:
        return float(self.loss.value(self.A @ x - self.b).mean() + self.l2 * (x @ x) / 2)

    def _x_error(self, x: Floats, gap: float) -> float:
        if self.l2 == 0:
            return 0.0  # minimisers need not be unique, and bounds hold against this one too
        gradient = self.loss.slope(self.A @ x - self.b) @ self.A / self.design.rows + self.l2 * x
        return float(min(np.sqrt(2 * gap / self.l2), np.linalg.norm(gradient) / self.l2))

    def _room(self, x: Floats) -> float:
        """The barrier is −width·log(room)."""
        return self.ball.radius**2 - float(np.sum((x - self.center) ** 2))

    def _newton(self, x: Floats, width: float) -> tuple[Floats, Floats]:
        """The smoothed problem's minimiser, and the slopes that the last step predicts there."""
        rows = self.design.rows
        for _ in range(_MAX_NEWTON_STEPS):
            u = self.A @ x - self.b
            if self._may_have_no_minimiser and u.min() > _CLEAR * np.abs(u).max():
                raise NoMinimiserError(_SEPARABLE)
            offset = x - self.center
            room = self._room(x)
            slopes, curvatures = self.loss.smoothed(u, width)
            gradient = slopes @ self.A / rows + self.l2 * x + 2 * width / room * offset
            spike = 2 * np.sqrt(width) / room * offset
            step = -self.design.solve(
                curvatures / rows, self.l2 + 2 * width / room, spike, gradient
            )
            change = self.A @ step
            slopes = slopes + curvatures * change
            length = self._step_length(x, step, u, change, width)
            x = x + length * step
            if length == 0 or -(gradient @ step) <= 1e-18 * width:
                break
        return x, slopes

    def _step_length(
        self, x: Floats, step: Floats, u: Floats, change: Floats, width: float
    ) -> float:
        """Halves the step until it does not overshoot. Slopes stay accurate where values do not."""

        def derivative(length: float) -> float:
            moved = x + length * step
            room = self._room(moved)
            if room <= 0:
                return np.inf
            slopes = self.loss.smoothed(u + length * change, width)[0]
            pull = self.l2 * moved + 2 * width / room * (moved - self.center)
            return float(slopes @ change / len(u) + pull @ step)

        allowed = -0.1 * derivative(0.0)
        return next((t for t in 0.5 ** np.arange(40) if derivative(t) <= allowed), 0.0)

    def _dual_value(self, slopes: Floats, near: Floats) -> float:
        """A lower bound on F*: ℓ(u) ≥ αu − ℓ*(α) for every slope α."""
        slopes = np.clip(slopes, *self.loss.slope_range)
        constant = -float(np.mean(self.loss.conjugate(slopes) + slopes * self.b))
        linear = slopes @ self.A / self.design.rows
        # A column's sum that is 0 up to its rounding can be taken at a point `near` x*.
        balanced = (
            np.abs(linear)
            <= 1e3 * EPSILON * (np.abs(slopes) @ self.design.magnitudes) / self.design.rows
        )
        constant += float(linear[balanced] @ near[balanced])
        linear = np.where(balanced, 0.0, linear)
        if not self.ball.bounded and self.l2 == 0:
            return constant if balanced.all() else -np.inf
        # What is left is to minimise linearᵀx + (l2/2)‖x‖² over the domain.
        pull = linear + self.l2 * self.center
        stiffness = self.l2
        if self.ball.bounded:
            stiffness = max(self.l2, float(np.linalg.norm(pull)) / self.ball.radius)
        x = self.center - pull / (stiffness or 1.0)
        return constant + float(linear @ x + self.l2 * (x @ x) / 2)

    def _refuse_separable(self) -> None:
        """The logistic loss has no minimiser if some direction raises a margin and lowers none."""
        import scipy.optimize  # slow to load, and seldom needed

        # The solver's tolerances are absolute, so no column or row may be small.
        rows = grading.whitened(self.design.dense)
        rows /= grading.column_norms(rows.T)[:, None]
        search = scipy.optimize.linprog(
            np.zeros(rows.shape[1]),
            A_ub=-rows,
            b_ub=np.zeros(len(rows)),
            A_eq=rows.mean(axis=0, keepdims=True),
            b_eq=[1.0],
            bounds=(None, None),
        )
        if search.success and (rows @ search.x).min() >= -1e-11 * np.linalg.norm(search.x):
            raise NoMinimiserError(_SEPARABLE)
