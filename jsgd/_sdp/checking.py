"""Checks multipliers, wherever they came from. It is all that turns a program into a bound.

Take y that is not negative on the inequalities, and let r = matrixᵀy − objective. If each block's
part of r is a positive semidefinite matrix and values that are not negative, then r·u ≥ 0, and so
objective·u ≤ y·matrix·u ≤ y·limits for every feasible u.

Rounding: a sum of k products, in any order, is within k·ε of its terms' total size. That holds
for k·ε < 1, since ε is twice the unit roundoff.
"""

import math

import numpy as np

from jsgd._core.precision import EPSILON
from jsgd._core.types import Floats
from jsgd._sdp.forms import triangle
from jsgd._sdp.programs import SDP

_OPERATIONS = 256  # behind one entry of a program: under 32, and one for each step of a window
_UNDERFLOW = 1e-300


def _are_positive(matrices: Floats, errors: Floats) -> bool:
    """Whether every symmetric matrix within `errors` of each of these is positive semidefinite.

    Each is LLᵀ, which is, plus a remainder whose diagonal dominates. Any L will do for that.
    """
    size = matrices.shape[-1]
    powers = 2.0 ** -(np.frexp(np.diagonal(matrices, axis1=1, axis2=2))[1] // 2)
    matrices, errors = (part * powers[:, :, None] * powers[:, None] for part in (matrices, errors))
    try:
        half = np.linalg.eigvalsh(matrices)[:, :1, None] / 2
        L = np.linalg.cholesky(matrices - half * np.eye(size))
    except np.linalg.LinAlgError:
        return False
    remainder = matrices - L @ L.mT
    errors = errors + (size + 2) * EPSILON * (np.abs(matrices) + np.abs(L) @ np.abs(L).mT)
    against = np.sum(np.abs(remainder) * (1 - np.eye(size)) + errors + _UNDERFLOW, axis=2)
    return bool(
        np.all(np.diagonal(remainder, axis1=1, axis2=2) > against * (1 + 2 * size * EPSILON))
    )


def is_certificate(program: SDP, y: Floats) -> bool:
    if y.shape != program.limits.shape or not np.all(program.is_equality | (y >= 0)):
        return False
    (matrix, sizes), objective = program.matrix, program.objective
    with np.errstate(all="ignore"):
        r = matrix.T @ y - objective.value
        terms = np.bincount(sizes.indices, minlength=len(r))  # type: ignore[attr-defined]
        errors = (_OPERATIONS + terms) * EPSILON * (sizes.T @ np.abs(y) + objective.size)
        errors += _UNDERFLOW
        if not np.isfinite(r + errors).all():
            return False
        shapes, starts = [block.unknowns for block in program.blocks], program.starts
        for shape in set(shapes):
            columns = starts[:-1][[one == shape for one in shapes], None] + np.arange(shape.count)
            products, values = np.split(columns, [shape.products], axis=1)
            i, j = triangle(shape.vectors)
            pair = np.zeros((2, len(columns), shape.vectors, shape.vectors))
            halves = np.where(i == j, 1.0, 0.5)  # an entry off the diagonal stands in two places
            pair[..., i, j] = pair[..., j, i] = halves * np.stack([r[products], errors[products]])
            if np.any(r[values] < errors[values]) or (shape.vectors and not _are_positive(*pair)):
                return False
    return True


def rounded_up(limits: Floats, y: Floats) -> float:
    """y·limits. No limit is negative, nor is a y whose limit is not 0."""
    return math.fsum(limits * y) * (1 + 8 * EPSILON) + _UNDERFLOW * bool(limits.any())


def checked_bound(program: SDP, y: Floats) -> float:
    """An upper bound on the program's value: infinite unless y passes."""
    if not program.objective.size.any():
        return 0.0
    return rounded_up(program.limits, y) if is_certificate(program, y) else math.inf
