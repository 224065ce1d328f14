"""Factorisations that stay accurate when columns differ vastly in scale.

The usual SVD is accurate only relative to the largest column, so beside a column of timestamps
it takes an ordinary one for rounding.
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from jsgd._core.precision import EPSILON
from jsgd._core.types import Floats

_ALIKE = 1e3  # the ratio of column norms up to which the usual, faster SVD loses little
_APART = 1e-3
_NARROW = 256  # up to this many columns, a square `right` costs nothing
_CLEAR_IN_A_GRAM = 1e-5
_CLEAR_OF_ROUNDING = 1e3


class Factors(NamedTuple):
    """matrix = left·diag(singular)·right. Unless it is thin, `right` is square."""

    left: Floats
    singular: Floats
    right: Floats


def column_norms(matrix: Floats) -> Floats:
    """With 1 for a column of zeros, so that they can be divided by."""
    norms = np.linalg.norm(matrix, axis=0)
    return np.where(norms > 0, norms, 1.0)


def is_graded(matrix: Floats) -> bool:
    norms = column_norms(matrix)[matrix.any(axis=0)]
    return bool(len(norms) and norms.max() > _ALIKE * norms.min())


def _jacobi_svd(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    rows, size = matrix.shape
    square = np.pad(matrix, ((0, size - rows), (0, 0)))
    # Accurate for any scaling of the rows and the columns, with no column set to zero.
    singular, left, right, scales, _, failed = scipy.linalg.lapack.dgejsv(square, joba=2, jobr=0)
    if failed:
        raise np.linalg.LinAlgError("the SVD did not converge; standardise the features")
    return left[:rows, :rows], singular[:rows] * (scales[0] / scales[1]), right.T


def is_thin(matrix: Floats) -> bool:
    """Whether its `right` has only as many rows as it has."""
    return matrix.shape[1] > max(len(matrix), _NARROW)


def _thin_svd(matrix: Floats, graded: bool) -> tuple[Floats, Floats, Floats]:
    if graded:
        singular, right, left, scales, _, failed = scipy.linalg.lapack.dgejsv(
            matrix.T, joba=2, jobr=0
        )
        if failed:
            raise np.linalg.LinAlgError("the SVD did not converge; standardise the features")
        return left, singular * (scales[0] / scales[1]), right.T
    # The Gram matrix is several times cheaper, and as good if no singular value is nearly 0.
    squares, left = np.linalg.eigh(matrix @ matrix.T)
    left = np.ascontiguousarray(left[:, ::-1])
    right = left.T @ matrix
    singular = np.linalg.norm(right, axis=1)
    is_clear = squares[::-1] > _CLEAR_IN_A_GRAM * squares[-1]
    if np.all(is_clear | (singular <= _rank_tolerance(*matrix.shape) * singular[0])):
        right *= np.divide(1, singular, out=np.zeros_like(singular), where=is_clear)[:, None]
        return left, singular, right
    return np.linalg.svd(matrix, full_matrices=False)


def _rank_tolerance(rows: int, columns: int) -> float:
    terms = max(rows, columns)
    return min(terms, 16 * np.sqrt(terms)) * EPSILON


def factorise(
    matrix: Floats, rows_summed: int, ridge: float = 0.0, may_be_thin: bool = False
) -> Factors | None:
    """The SVD of a matrix that is not tall. Singular values that are only rounding become 0.

    Rounding is judged column by column, and grows with the `rows_summed` into the matrix. The
    result is None if it cannot be told from the data, unless `ridge`, which will be added to the
    squares, hides it.
    """
    graded = is_graded(matrix)
    if may_be_thin and is_thin(matrix):
        left, singular, right = _thin_svd(matrix, graded)
    else:
        left, singular, right = _jacobi_svd(matrix) if graded else np.linalg.svd(matrix)
    norms = column_norms(matrix) * matrix.any(axis=0)
    reach = np.linalg.norm(right[: len(singular)] * norms, axis=1) if graded else singular[0]
    rounding = _rank_tolerance(rows_summed, matrix.shape[1]) * reach
    kept = singular > rounding
    if np.any(kept & (np.sqrt(singular**2 + ridge) < _CLEAR_OF_ROUNDING * rounding)):
        return None
    # The rounding of large, dependent columns would pass for part of a small one.
    dropped = EPSILON * np.max(reach * ~kept)
    if graded and dropped > _APART * min(singular[kept].min(), norms[norms > 0].min()):
        return None
    singular = np.where(kept, singular, 0.0)
    missing = len(right) - len(singular)
    return Factors(np.pad(left, ((0, 0), (0, missing))), np.pad(singular, (0, missing)), right)


def rank_with_rows_alike(matrix: Floats) -> int:
    """The rank once the rows are of one size. Beside a vast row, others look like rounding."""
    unit = matrix / column_norms(matrix.T)[:, None]
    tolerance = _CLEAR_OF_ROUNDING * _rank_tolerance(*matrix.shape)
    return int(np.linalg.matrix_rank(unit / column_norms(unit), rtol=tolerance))


def whitened(matrix: Floats) -> Floats:
    """The same column space, with orthonormal columns. Small rows keep their relative accuracy."""
    unit = matrix / column_norms(matrix)
    _, singular, right = np.linalg.svd(unit, full_matrices=False)
    kept = singular > _rank_tolerance(*matrix.shape) * singular[0]
    return unit @ (right[kept].T / singular[kept])
