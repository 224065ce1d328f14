"""Constants of problems whose objective and gradient variance are both quadratic in x."""

import functools
from typing import NamedTuple

import numpy as np

from jsgd._core.precision import ROUNDING
from jsgd._core.trees import distance
from jsgd._core.types import Floats
from jsgd.problems.analysis import Analysis, Frontier
from jsgd.problems.domains import Ball, Domain
from jsgd.problems.objective import Optimum
from jsgd.problems.quadratics.spectrum import Spectrum, add, apply, max_on_ball, shift_into_ball


class QuadraticVariance(NamedTuple):
    """V(x) = eᵀQe + 2bᵀe + σ*² for one draw, with e = x − x* in the eigenbasis of H."""

    Q: Floats
    b: Floats
    at_optimum: float


class QuadraticAnalysis(Analysis):
    """F(x) = minimum + ½eᵀHe. Subclasses say what the noise is."""

    convex = True
    is_quadratic = True
    mu: float
    L: float

    def __init__(self, hessian: Spectrum, minimiser: Floats, minimum: float) -> None:
        self.hessian = hessian
        self.minimiser = minimiser
        self.minimum = minimum
        self.mu = float(hessian.values.min())
        self.L = float(hessian.values.max())
        self.pl = float(hessian.values.min(where=hessian.values > 0, initial=self.L))
        self.lower_bound = minimum

    @functools.cached_property
    def noise(self) -> QuadraticVariance | None:
        raise NotImplementedError

    @functools.cached_property
    def variance_at_optimum(self) -> float | None:  # type: ignore[override]
        return None if self.noise is None else self.noise.at_optimum

    def _center(self, ball: Ball) -> Floats:
        center = 0.0 if ball.center is None else ball.center
        return self.hessian.into_basis(center - self.minimiser)

    def minimum_everywhere(self) -> Optimum:
        return Optimum(self.minimiser, self.minimum, self.minimum)

    def minimum_on_ball(self, ball: Ball) -> Optimum:
        if ball.contains(self.minimiser):
            return self.minimum_everywhere()
        h = self.hessian.values
        center = self._center(ball)
        stiffness = h + shift_into_ball(h * center, h, ball.radius)
        e = center - h * center / np.where(stiffness > 0, stiffness, 1.0)
        value = self.minimum + float(h @ e**2) / 2
        x = self.hessian.out_of_basis(e, ball.center)
        gradient = self.hessian.out_of_basis(h * e, ball.center)
        return Optimum(self.minimiser + x, value, value, gradient=gradient)

    def frontier(self, beta: float) -> Frontier | None:
        if self.noise is None:
            return None
        Q, b, at_optimum = self.noise
        if beta == 0:
            return Frontier(1.0, lambda c: 0.0)
        # Maximise βV(x) − (c − 1)‖He‖² over He. Q and b vanish wherever H does.
        h = self.hessian.values
        inverse = np.divide(1, h, out=np.zeros_like(h), where=h > 0)
        growth = Spectrum.of(Q * (np.outer(inverse, inverse) if Q.ndim == 2 else inverse**2))
        pull = growth.into_basis(inverse * b)
        top = max(float(growth.values.max()), 0.0)
        pulled = np.abs(pull) > ROUNDING * np.sqrt(at_optimum * (1 + top))

        def least_sigma2(c: float) -> float:
            room = (c - 1) / beta - growth.values[pulled]
            if np.any(room <= 0):
                return np.inf
            return beta * (at_optimum + float(np.sum(pull[pulled] ** 2 / room)))

        return Frontier(1 + beta * top, least_sigma2)

    def _largest(self, exact: Floats, beta: float, ball: Ball) -> float | None:
        """The supremum over the domain of eᵀ·diag(exact)·e + βV(x)."""
        if self.noise is None:
            return None
        Q, b, at_optimum = self.noise
        matrix = add(exact, beta * Q)
        if not ball.bounded:
            return None if matrix.any() else beta * at_optimum
        return beta * at_optimum + max_on_ball(matrix, beta * b, self._center(ball), ball.radius)

    def variance(self, beta: float, ball: Ball) -> float | None:
        return self._largest(np.zeros_like(self.hessian.values), beta, ball)

    def variance_at(self, x: Floats) -> float | None:
        if self.noise is None:
            return None
        Q, b, at_optimum = self.noise
        e = self.hessian.into_basis(x - self.minimiser)
        return float(e @ (apply(Q, e) + 2 * b)) + at_optimum

    def second_moment(self, beta: float, ball: Ball) -> float | None:
        return self._largest(self.hessian.values**2, beta, ball)

    def gap_limit(self, domain: Domain, reach: Floats) -> Floats:
        return self.L * (reach + distance(self.minimiser)) ** 2 / 2
