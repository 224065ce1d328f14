"""Constants of linear models."""

import functools
import math
from collections.abc import Callable

import jax
import numpy as np

from jsgd._core.precision import EPSILON, ROUNDING
from jsgd._core.trees import digest
from jsgd._core.types import Floats
from jsgd.problems.analysis import Analysis, Frontier, SlopeLimit
from jsgd.problems.domains import EVERYWHERE, Ball, Box, Domain, Everywhere, Simplex
from jsgd.problems.linear.design import Design
from jsgd.problems.linear.losses import Logistic
from jsgd.problems.linear.objective import LinearModel
from jsgd.problems.linear.solver import Solver
from jsgd.problems.objective import Minorant, Optimum
from jsgd.problems.penalties import Penalty
from jsgd.problems.quadratics import grading
from jsgd.problems.quadratics.analysis import QuadraticAnalysis, QuadraticVariance
from jsgd.problems.quadratics.spectrum import Spectrum, ThinSpectrum


def _squared_norms(features: Floats) -> Floats:
    return np.einsum("ij,ij->i", features, features)


def _variance(A: Floats, slopes: Floats, mean: Floats, weights: Floats | float) -> float:
    """Of weightᵢ·slopeᵢ·aᵢ about its mean, when row i has the probability 1/(n·weightᵢ)."""
    return float(np.mean(_squared_norms((weights * slopes)[:, None] * A - mean) / weights))


def analyse_least_squares(features: Floats, targets: Floats, l2: float) -> Analysis:
    rows, size = features.shape
    # Singular values, not eigenvalues of AᵀA, so that ill-conditioned data keeps its μ.
    triangle = np.column_stack([features, targets])
    if not grading.is_thin(features):
        triangle = np.asarray(np.linalg.qr(triangle, "r"))[:size]
    triangle /= np.sqrt(rows)
    factors = grading.factorise(triangle[:, :size], rows, l2, may_be_thin=True)
    if factors is None or _has_lost_rank(features, int(np.sum(factors.singular > 0))):
        return UnresolvedLeastSquares(features, triangle[:, :size], l2)
    return LeastSquaresAnalysis(features, targets, l2, factors, triangle[:, size] @ factors.left)


def _has_lost_rank(features: Floats, rank: int) -> bool:
    is_in_doubt = rank < min(features.shape) and grading.is_graded(features.T)
    return is_in_doubt and grading.rank_with_rows_alike(features) > rank


class UnresolvedLeastSquares(Analysis):
    """Columns so nearly dependent that float64 cannot find x*. Only the curvature is bounded."""

    non_negative = True
    convex = True
    lower_bound = 0.0

    def __init__(self, features: Floats, root: Floats, l2: float) -> None:
        self._sizes = _squared_norms(features)
        self._root = root
        self._l2 = l2
        self.mu = l2

    @functools.cached_property
    def L(self) -> float:  # type: ignore[override]
        return float(np.linalg.norm(self._root, 2)) ** 2 + self._l2

    def importance(self) -> Floats:
        return self._sizes + self._l2


class LeastSquaresAnalysis(QuadraticAnalysis):
    non_negative = True

    def __init__(
        self, features: Floats, targets: Floats, l2: float, factors: grading.Factors, along: Floats
    ) -> None:
        """`along` has the targets' root mean square along each left singular vector."""
        rows = len(features)
        (_, singular, right) = factors
        h = singular**2 + l2
        pull = singular * along
        minimiser = (pull / np.where(h > 0, h, 1.0)) @ right
        residuals = features @ minimiser - targets
        terms = np.abs(features) @ np.abs(minimiser)
        if np.abs(residuals).max() <= 64 * EPSILON * terms.max():  # the model interpolates
            residuals = np.zeros(rows)
        minimum = float(residuals @ residuals / rows + l2 * minimiser @ minimiser) / 2
        self._rows_in_basis: Floats | None = None
        if grading.is_thin(features):
            self._rows_in_basis = np.pad(np.sqrt(rows) * factors.left * singular, ((0, 0), (0, 1)))
            singular = np.append(singular, 0.0)
            super().__init__(ThinSpectrum(singular**2 + l2, right.T), minimiser, minimum)
        else:
            super().__init__(Spectrum(h, right.T), minimiser, minimum)
        self.features = features
        self.residuals = residuals
        self.l2 = l2
        self.mu_each = l2
        self.data_curvatures = singular**2  # the Hessian's eigenvalues without the l2 term

    def rows_in_basis(self) -> Floats:
        """Along a direction in which the data is flat, they are 0 and not rounding."""
        if self._rows_in_basis is not None:
            return self._rows_in_basis
        return self.hessian.into_basis(self.features) * (self.data_curvatures > 0)

    @functools.cached_property
    def L_max(self) -> float:  # type: ignore[override]
        return float(np.max(self.weights * _squared_norms(self.features))) + self.l2

    def importance(self) -> Floats:
        return _squared_norms(self.features) + self.l2

    def gradient_bound(self, ball: Ball) -> float | None:
        if not ball.bounded:
            return None
        offset = (0.0 if ball.center is None else ball.center) - self.minimiser
        norms = np.sqrt(_squared_norms(self.features))
        residuals = np.abs(self.residuals + self.features @ offset) + norms * ball.radius
        return float(np.max(self.weights * norms * residuals)) + self.l2 * ball.farthest

    @functools.cached_property
    def noise(self) -> QuadraticVariance:
        A = self.rows_in_basis()
        r = self.residuals
        h = self.data_curvatures
        sizes = self.weights * _squared_norms(A)
        mean = -self.l2 * self.hessian.into_basis(self.minimiser)
        fourth = (A.T * sizes) @ A / len(A)
        Q = fourth - np.diag(h**2)
        spreads = np.sqrt(np.diag(fourth))
        if np.all(np.abs(Q) <= ROUNDING * np.outer(spreads, spreads)):  # all rows are alike
            Q = np.zeros_like(Q)
        b = (sizes * r) @ A / len(A) - h * mean
        return QuadraticVariance(Q, b, _variance(A, r, mean, self.weights))


class LipschitzAnalysis(Analysis):
    """For a loss whose slope is at most γ in size."""

    non_negative = True
    lower_bound = 0.0

    def __init__(self, model: LinearModel) -> None:
        self._A = model.features
        self._loss = model.link
        self._l2 = model.l2
        self._b = np.zeros(model.rows) if model.offsets is None else model.offsets
        self._norms = np.sqrt(_squared_norms(self._A))
        self._gamma = max(map(abs, self._loss.slope_range))
        self._solutions: dict[str, Optimum | None] = {}
        self.convex = self._loss.convex
        self.mu = self.mu_each = self._l2 if self.convex else None

    @functools.cached_property
    def _top_eigenvalue(self) -> float:
        return self._design.top_eigenvalue / len(self._A)

    @functools.cached_property
    def _design(self) -> Design:
        return Design(self._A)

    @property
    def _data_gradient(self) -> float:
        """D, which bounds the norm of the gradient of the mean loss."""
        return self._gamma * float(min(self._norms.mean(), np.sqrt(self._top_eigenvalue)))

    @functools.cached_property
    def slope_limit(self) -> SlopeLimit:  # type: ignore[override]
        return SlopeLimit(self._data_gradient, self._l2)

    def importance(self) -> Floats:
        curvature = self._loss.max_curvature
        return self._norms if curvature is None else curvature * self._norms**2 + self._l2

    @functools.cached_property
    def L(self) -> float | None:  # type: ignore[override]
        curvature = self._loss.max_curvature
        return None if curvature is None else self._l2 + curvature * self._top_eigenvalue

    @functools.cached_property
    def L_max(self) -> float | None:  # type: ignore[override]
        curvature = self._loss.max_curvature
        return (
            None
            if curvature is None
            else self._l2 + curvature * float(np.max(self.weights * self._norms**2))
        )

    def minimum_everywhere(self) -> Optimum | None:
        # Without l2 there may be none, though there is one on any ball.
        return self.minimum_on_ball(Ball(math.inf)) if self._l2 > 0 else None

    def optimum(self, domain: Domain) -> Optimum | None:
        if not isinstance(domain, Box | Simplex) or domain.diameter == math.inf:
            return super().optimum(domain)
        # The ball around it is slower to solve on than the set itself, and seldom the answer.
        has_one = self._l2 > 0 or not isinstance(self._loss, Logistic)
        free = self.minimum_on_ball(Ball(math.inf)) if has_one else None
        return free if free is not None and domain.keeps(free.x) else None

    def minimum_on_ball(self, ball: Ball) -> Optimum | None:
        if self.convex and (key := digest(ball)) not in self._solutions:
            self._solutions[key] = Solver(self._loss, self._design, self._b, self._l2, ball).solve()
        return self._solutions[key] if self.convex else None

    @functools.cached_property
    def variance_at_optimum(self) -> float | None:  # type: ignore[override]
        optimum = None if self.L is None else self.optimum(EVERYWHERE)
        return None if optimum is None else self.variance_at(optimum.x)

    def variance(self, beta: float, ball: Ball) -> float:
        return beta * self._gamma**2 * float(np.mean(self.weights * self._norms**2))

    def variance_at(self, x: Floats) -> float:
        with jax.enable_x64(True):
            slopes = np.asarray(self._loss.slope(self._A @ x - self._b))
        return _variance(self._A, slopes, slopes @ self._A / len(slopes), self.weights)

    def frontier(self, beta: float) -> Frontier:
        anywhere = self.variance(beta, Ball(math.inf))

        def least_sigma2(c: float) -> float:
            # Expected smoothness gives a second pair, from the noise at the minimiser.
            if self.L is None or self.L_max is None or self.variance_at_optimum is None:
                return anywhere
            if c * self._l2 < 2 * ((1 - beta) * self.L + beta * self.L_max):
                return anywhere
            return min(anywhere, 2 * beta * self.variance_at_optimum)

        return Frontier(1.0, least_sigma2 if self._l2 > 0 else lambda c: anywhere)

    def second_moment(self, beta: float, ball: Ball) -> float | None:
        if not ball.bounded and self._l2 > 0:
            return None
        D = self._data_gradient
        decay = self._l2 and self._l2 * ball.farthest
        return (1 - beta) * D**2 + self.variance(beta, ball) + 2 * D * decay + decay**2

    def gradient_bound(self, ball: Ball) -> float:
        decay = self._l2 and self._l2 * ball.farthest
        return self._gamma * float(np.max(self.weights * self._norms)) + decay

    def minorant(self, domain: Domain, penalty: Penalty | None) -> Minorant | None:
        from jsgd.problems.linear import kinked  # its solver is slow to load

        return kinked.minorant(self._loss, self._A, self._b, self._l2, domain, penalty)

    def gap_limit(self, domain: Domain, reach: Floats) -> Floats | None:
        is_ball = isinstance(domain, Ball | Everywhere)
        if (optimum := self.optimum(domain) if is_ball else None) is None and is_ball:
            return None
        at_origin = float(self._loss.value(-self._b).mean()) - (optimum.lower if optimum else 0.0)
        return at_origin + self._data_gradient * reach + self._l2 * reach**2 / 2

    def invariant_radius(self, start: float, step_size: float) -> float | None:
        if not 0 < step_size * self._l2 <= 1 + ROUNDING:
            return None
        return max(start, self._gamma * float(np.max(self.weights * self._norms)) / self._l2)

    def reach(self, start: float, step_sizes: Callable[[], Floats]) -> Floats:
        limits = step_sizes().copy()
        push = self._gamma * float(np.max(self.weights * self._norms))
        for t, step_size in enumerate(limits.tolist()):
            limits[t] = start = abs(1 - step_size * self._l2) * start + step_size * push
        return limits
