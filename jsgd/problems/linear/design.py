"""Linear algebra on a table of data, at a cost that follows its shape and its sparsity."""

import functools

import numpy as np
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg

from jsgd._core.precision import EPSILON
from jsgd._core.types import Floats, Tree

_NARROW = 192  # up to this many columns, the most careful solve is quick
_SPARSE = 0.15
_LARGEST_GRAM = 2500
_RESIDUAL = 1e-6


class Design:
    """`matrix` is the table A itself, as a sparse array if it is large and mostly zeros."""

    def __init__(self, dense: Floats) -> None:
        self.dense = dense
        self.rows, self.size = dense.shape
        self.is_large = self.size > _NARROW
        is_sparse = self.is_large and np.count_nonzero(dense) < _SPARSE * dense.size
        self.matrix: Tree = scipy.sparse.csr_array(dense) if is_sparse else dense
        self._is_stiff = False  # once conjugate gradients have failed

    @functools.cached_property
    def magnitudes(self) -> Tree:
        return abs(self.matrix)

    @functools.cached_property
    def _gram(self) -> Floats:
        """The smaller of AAᵀ and AᵀA."""
        A = self.dense if self.rows < self.size else self.dense.T
        return A @ A.T

    @functools.cached_property
    def top_eigenvalue(self) -> float:
        """Of AᵀA."""
        if min(self.rows, self.size) <= _LARGEST_GRAM:
            return float(np.linalg.eigvalsh(self._gram)[-1])
        A = scipy.sparse.linalg.aslinearoperator(self.matrix)
        start = np.random.default_rng(0).normal(size=self.size)
        (value,), _ = scipy.sparse.linalg.eigsh(A.T @ A, 1, v0=start, tol=_RESIDUAL)
        return float(value) * (1 + 100 * _RESIDUAL)

    def solve(self, weights: Floats, shift: float, spike: Floats, target: Floats) -> Floats:
        """x with (Aᵀ·diag(weights)·A + shift·I + spike·spikeᵀ)x = target."""
        if self.is_large and not self._is_stiff:
            x, self._is_stiff = self._iterated(weights, shift, spike, target)
            if not self._is_stiff:
                return x
        if self.size > max(_NARROW, self.rows):
            return self._through_the_rows(weights, shift, spike, target)
        hessian = (self.dense.T * weights) @ self.dense + np.outer(spike, spike)
        hessian += shift * np.eye(self.size)
        # Scaling first keeps columns of very different size from passing for rank deficiency.
        unit = 1 / np.sqrt(np.where(np.diag(hessian) > 0, np.diag(hessian), 1.0))
        scaled = hessian * np.outer(unit, unit)
        if not self.is_large:
            return unit * np.linalg.lstsq(scaled, unit * target)[0]
        return unit * _by_cholesky(scaled, self.size * EPSILON, unit * target)

    def _iterated(
        self, weights: Floats, shift: float, spike: Floats, target: Floats
    ) -> tuple[Floats, bool]:
        """For about as long as a factorisation would take; and whether that was too short."""
        A = self.matrix

        def product(x: Floats) -> Floats:
            return (weights * (A @ x)) @ A + shift * x + (spike @ x) * spike

        smaller = min(self.rows, self.size)
        is_dense_and_wide = A is self.dense and self.rows < self.size
        most = smaller**2 // (10 * self.size) if is_dense_and_wide else 20 + smaller // 10
        if most < 50 and is_dense_and_wide:
            return target, True
        operator = scipy.sparse.linalg.LinearOperator((self.size,) * 2, product, dtype=float)
        with np.errstate(all="ignore"):
            x, failed = scipy.sparse.linalg.cg(operator, target, rtol=_RESIDUAL, maxiter=most)
        return x, bool(failed)

    def _through_the_rows(
        self, weights: Floats, shift: float, spike: Floats, target: Floats
    ) -> Floats:
        """By Woodbury's identity, and then Sherman and Morrison's."""
        roots = np.sqrt(np.maximum(weights, 0.0))
        inner = self._gram * np.outer(roots, roots)
        shift = max(shift, 1e-11 * float(np.diag(inner).max())) or 1.0
        both = np.column_stack([target, spike])
        along = roots[:, None] * _by_cholesky(inner, shift, roots[:, None] * (self.matrix @ both))
        x, bent = (both.T - along.T @ self.matrix) / shift
        return x - bent * (spike @ x) / (1 + spike @ bent)


def _by_cholesky(matrix: Floats, shift: float, target: Floats) -> Floats:
    matrix[np.diag_indices_from(matrix)] += shift
    factor = scipy.linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False)
    return scipy.linalg.cho_solve(factor, target, check_finite=False)
