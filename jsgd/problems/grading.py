"""Factorisations that stay accurate when columns differ vastly in scale.

The usual SVD is accurate only relative to the largest column, so beside a column of timestamps
it takes an ordinary one for rounding.
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from jsgd.checks import Floats
from jsgd.precision import EPSILON

_ALIKE = 1e3  # the ratio of column norms up to which the usual, faster SVD loses little
_APART = 1e-3


class Factors(NamedTuple):
    """matrix = left·diag(singular)·right. `right` is square, and `singular` padded with zeros."""

    left: Floats
    singular: Floats
    right: Floats


def column_norms(matrix: Floats) -> Floats:
    """With 1 for a column of zeros, so that they can be divided by."""
    norms = np.hypot.reduce(matrix, axis=0, initial=0.0)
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


def factorise(name: str, matrix: Floats, rows_summed: int) -> Factors:
    """The SVD of a matrix that is not tall. Singular values that are only rounding become 0.

    Rounding is judged column by column, and grows with the `rows_summed` into the matrix.
    """
    graded = is_graded(matrix)
    left, singular, right = _jacobi_svd(matrix) if graded else np.linalg.svd(matrix)
    norms = column_norms(matrix) * matrix.any(axis=0)
    reach = np.linalg.norm(right[: len(singular)] * norms, axis=1) if graded else singular[0]
    kept = singular > max(rows_summed, len(right)) * EPSILON * reach
    # The rounding of large, dependent columns would pass for part of a small one.
    rounding = EPSILON * np.max(reach * ~kept)
    if graded and rounding > _APART * min(singular[kept].min(), norms[norms > 0].min()):
        raise ValueError(
            f"{name} must be resolvable in float64; some columns are dependent, and far larger "
            "than others. Standardise them, or leave out the redundant ones."
        )
    singular = np.where(kept, singular, 0.0)
    missing = len(right) - len(singular)
    return Factors(np.pad(left, ((0, 0), (0, missing))), np.pad(singular, (0, missing)), right)


def whitened(matrix: Floats) -> Floats:
    """The same column space, with orthonormal columns. Small rows keep their relative accuracy."""
    unit = matrix / column_norms(matrix)
    _, singular, right = np.linalg.svd(unit, full_matrices=False)
    kept = singular > max(matrix.shape) * EPSILON * singular[0]
    return unit @ (right[kept].T / singular[kept])
