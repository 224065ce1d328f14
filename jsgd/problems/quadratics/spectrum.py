"""Symmetric matrices in their eigenbasis. A one-dimensional array stands for a diagonal."""

from typing import Any, NamedTuple

import numpy as np

from jsgd._core import checks
from jsgd._core.precision import EPSILON
from jsgd._core.types import Data, Floats
from jsgd.problems.quadratics import grading


def apply(matrix: Data, vector: Data) -> Any:
    """`matrix @ vector`, where the matrix may be given by its diagonal."""
    return matrix @ vector if matrix.ndim == 2 else matrix * vector


def add(a: Floats, b: Floats) -> Floats:
    """The sum of two matrices, each dense or given by its diagonal."""
    if a.ndim != b.ndim:
        a, b = (matrix if matrix.ndim == 2 else np.diag(matrix) for matrix in (a, b))
    return a + b


class Spectrum(NamedTuple):
    values: Floats
    basis: Floats | None = None  # eigenvectors as columns; None for the coordinate axes

    @classmethod
    def of(cls, matrix: Floats) -> Spectrum:
        return cls(*np.linalg.eigh(matrix)) if matrix.ndim == 2 else cls(matrix)

    def into_basis(self, vector: Floats) -> Floats:
        return vector if self.basis is None else vector @ self.basis

    def out_of_basis(self, vector: Floats, like: Floats | None = None) -> Floats:
        return vector if self.basis is None else self.basis @ vector

    def root(self) -> Floats:
        """R with RᵀR equal to the matrix."""
        roots = np.sqrt(self.values)
        return roots if self.basis is None else roots[:, None] * self.basis.T


class ThinSpectrum(Spectrum):
    """The last value is that of every direction outside the basis. A vector's last coordinate is
    the length of its part there, which is enough wherever those directions never mix."""

    def _outside(self, vector: Floats) -> Floats:
        assert self.basis is not None
        return vector - (vector @ self.basis) @ self.basis.T

    def into_basis(self, vector: Floats) -> Floats:
        length = np.linalg.norm(self._outside(vector), axis=-1, keepdims=True)
        is_rounding = length <= 1e-10 * np.linalg.norm(vector, axis=-1, keepdims=True)
        outside = np.where(is_rounding, 0.0, length)
        return np.concatenate([super().into_basis(vector), outside], axis=-1)

    def out_of_basis(self, vector: Floats, like: Floats | None = None) -> Floats:
        """The part outside has the direction that it has in `like`."""
        inside = super().out_of_basis(vector[:-1])
        if like is None or not vector[-1]:
            return inside
        outside = self._outside(like)
        return inside + vector[-1] * outside / np.linalg.norm(outside)


def square(name: str, value: Data, size: int | None = None) -> Floats:
    """A matrix or its diagonal, from either or from one number for all of that."""
    matrix = checks.finite_array(name, value, (0, 1, 2))
    if matrix.ndim == 0:
        matrix = matrix * np.ones(size or 1)
    size = size or len(matrix)
    if matrix.shape not in ((size,), (size, size)):
        raise ValueError(f"{name} must have shape {(size,)} or {(size, size)}; got {matrix.shape}")
    return matrix


def positive_semidefinite(name: str, value: Data, size: int | None = None) -> Spectrum:
    matrix = square(name, value, size)
    size = len(matrix)
    if matrix.ndim == 2 and np.array_equal(matrix, np.diag(np.diag(matrix))):
        matrix = np.diag(matrix)
    if matrix.ndim == 2:
        asymmetry = np.abs(matrix - matrix.T).max()
        if asymmetry > 1e-6 * np.abs(matrix).max():  # allows for single-precision input
            raise ValueError(f"{name} must be symmetric; got entries that differ by {asymmetry:g}")
        matrix = (matrix + matrix.T) / 2
    values, basis = Spectrum.of(matrix)
    rounding = 0.0 if basis is None else 4 * size * EPSILON * np.abs(values).max()
    if values.min() < -rounding:
        raise ValueError(
            f"{name} must be positive semidefinite; got an eigenvalue of {values.min():g}"
        )
    graded = None if basis is None else _graded_spectrum(matrix)
    return graded or Spectrum(np.where(values > rounding, values, 0.0), basis)


def _graded_spectrum(matrix: Floats) -> Spectrum | None:
    """Where the diagonal spans many scales, `eigh` loses the small eigenvalues to rounding."""
    scales = np.sqrt(np.maximum(np.diag(matrix), 0.0))
    if not grading.is_graded(scales[None]):
        return None
    units = np.where(scales > 0, scales, 1.0)
    values, basis = np.linalg.eigh(matrix / np.outer(units, units))
    rounding = 4 * len(values) * EPSILON * values.max()
    if values.min() < -rounding:  # the small entries are themselves rounding
        return None
    kept = values > rounding
    root = Spectrum(values[kept], basis[:, kept]).root() * scales
    factors = grading.factorise(root, len(values))
    return None if factors is None else Spectrum(factors.singular**2, factors.right.T)


def shift_into_ball(pull: Floats, stiffness: Floats, radius: float) -> float:
    """The least s ≥ 0, rounded up, with ‖pull / (stiffness + s)‖ ≤ radius."""
    stiffness = stiffness[pull != 0]
    pull = np.abs(pull[pull != 0])
    # Newton's method on 1/‖·‖, which is concave and nearly linear, climbs to the root.
    shift = float(np.max(pull / radius - stiffness, initial=0.0))
    for _ in range(100):
        step = pull / (stiffness + shift)
        length = np.linalg.norm(step)
        if length <= radius * (1 + 4 * EPSILON):
            break
        shift += (length / radius - 1) * length**2 / np.sum(step**2 / (stiffness + shift))
    return shift


def max_on_ball(matrix: Floats, linear: Floats, center: Floats, radius: float) -> float:
    """The maximum of eᵀMe + 2·linearᵀe over ‖e − center‖ ≤ radius, by its dual.

    Any multiplier above the top eigenvalue gives an upper bound, so the result is always valid.
    """
    spectrum = Spectrum.of(matrix)
    top = max(spectrum.values.max(), 0.0)
    at_center = center @ (apply(matrix, center) + 2 * linear)
    pull = spectrum.into_basis(apply(matrix, center) + linear)
    stiffness = top - spectrum.values
    shift = shift_into_ball(pull, stiffness, radius)
    pulled = pull != 0
    tail = np.sum(pull[pulled] ** 2 / (stiffness[pulled] + shift))
    return float(at_center + (top + shift) * radius**2 + tail)
