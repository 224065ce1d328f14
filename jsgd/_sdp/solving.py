"""Finds multipliers with Clarabel. Nothing here is trusted: `checking` has the last word.

The solver is accurate only relative to its largest numbers, so every unknown is scaled to about 1.
A small reward on the traces leaves the dual point strictly feasible, so that it can be checked.
"""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import clarabel
import numpy as np
import scipy.sparse

from jsgd._core.types import Floats
from jsgd._sdp.checking import checked_bound
from jsgd._sdp.forms import Unknowns, triangle
from jsgd._sdp.programs import SDP

_ATTEMPTS = 5
_ACCURACY = 5e-5
_SMALLEST, _LARGEST = 1e-200, 1e200


class Solution(NamedTuple):
    """`bound` is checked. `estimate` and `unknowns` are only what the solver thinks is attained."""

    bound: float = math.inf
    multipliers: Floats = np.zeros(0)
    estimate: float = 0.0
    unknowns: Floats = np.zeros(0)


class _Cones:
    """Where each block's matrix and values are among a program's unknowns."""

    def __init__(self, program: SDP) -> None:
        self.shapes = [block.unknowns for block in program.blocks]
        left, right, owners = [], [], []
        for number, (shape, start) in enumerate(zip(self.shapes, program.starts, strict=False)):
            own, other = _diagonals(shape)
            left.append(start + own)
            right.append(start + other)
            owners.append(np.full(shape.count, number))
        self.left, self.right, self.owners = map(np.concatenate, (left, right, owners))
        self.is_diagonal = self.left == self.right

    def scales(self, diagonal: Floats) -> Floats:
        lengths = np.sqrt(np.clip(diagonal, _SMALLEST, _LARGEST))
        return lengths[self.left] * lengths[self.right]

    def of_clarabel(self) -> Iterator[object]:
        for shape in self.shapes:
            yield from [clarabel.PSDTriangleConeT(shape.vectors)] * bool(shape.vectors)
            yield from [clarabel.NonnegativeConeT(shape.values)] * bool(shape.values)


@functools.cache
def _diagonals(shape: Unknowns) -> tuple[np.ndarray, ...]:
    """For each unknown, the two on the diagonal whose geometric mean bounds it."""
    values = shape.products + np.arange(shape.values)
    return tuple(np.append(k * (k + 3) // 2, values) for k in triangle(shape.vectors))


def _solve_once(
    program: SDP, cones: _Cones, scales: Floats, size: float, reward: float
) -> tuple[Floats, Floats, bool]:
    """The multipliers, the unknowns, and whether the program looks unbounded.

    Clarabel is given the dual, since each large block then costs it one dense matrix and not two.
    """
    matrix = program.matrix.value @ scipy.sparse.diags_array(scales)
    heights = np.maximum(abs(matrix).max(axis=1).toarray().ravel(), program.limits)
    heights = np.where(heights > 0, heights, 1.0)
    packing = np.where(cones.is_diagonal, 1.0, math.sqrt(0.5))
    matrix = scipy.sparse.diags_array(1 / heights) @ matrix @ scipy.sparse.diags_array(packing)
    signs = scipy.sparse.eye_array(len(heights), format="csr")[~program.is_equality]
    objective = packing * program.objective.value * scales / size + reward * cones.is_diagonal
    settings = clarabel.DefaultSettings()
    settings.verbose = settings.equilibrate_enable = settings.chordal_decomposition_enable = False
    settings.tol_feas = reward / 1000
    settings.tol_gap_abs = settings.tol_gap_rel = _ACCURACY / 50
    settings.max_iter = 80
    found = clarabel.DefaultSolver(
        scipy.sparse.csc_matrix((len(heights), len(heights))),
        program.limits / heights,
        scipy.sparse.csc_matrix(-scipy.sparse.vstack([matrix.T, signs])),
        np.append(-objective, np.zeros(signs.shape[0])),
        [*cones.of_clarabel(), clarabel.NonnegativeConeT(signs.shape[0])],
        settings,
    ).solve()
    y = np.where(program.is_equality, found.x, np.maximum(found.x, 0.0)) * (size / heights)
    return y, packing * scales * found.z[: len(scales)], "PrimalInfeasible" in str(found.status)


def _rescaled(cones: _Cones, scales: Floats, unknowns: Floats) -> Floats:
    """An unknown that is small here may be large at little cost, and the reward would then make it
    so. So each grows by itself, but a block shrinks only as a whole."""
    shares = np.where(cones.is_diagonal, unknowns / scales, 0.0)
    largest = np.zeros(len(cones.shapes))
    np.maximum.at(largest, cones.owners, shares)
    return cones.scales(scales * np.maximum(shares, np.clip(largest[cones.owners], 1e-6, 1)))


def _mixed(program: SDP, near: Solution, safe: Solution) -> Solution:
    """Multipliers that only just fail often pass with a share of some that have room."""
    for share in (1e-3, 1e-2, 0.1, 0.4):
        y = (1 - share) * near.multipliers + share * safe.multipliers
        if (bound := checked_bound(program, y)) < safe.bound:
            return near._replace(bound=bound, multipliers=y)
    return safe


def solve(program: SDP, guess: Floats, share: float = 1.0, attempts: int = _ATTEMPTS) -> Solution:
    """`guess` has the size of each square and value. The objective is near `share` of theirs."""
    if not program.objective.size.any():
        return Solution(0.0)
    cones = _Cones(program)
    scales = cones.scales(guess)
    reward = float(np.clip(_ACCURACY / 4 / cones.is_diagonal.sum(), 1e-9, 1e-7))
    size = share * float(np.abs(program.objective.value) @ scales)
    best, failed = Solution(), None
    with np.errstate(all="ignore"):
        for _ in range(attempts):
            y, unknowns, is_unbounded = _solve_once(program, cones, scales, size, reward)
            estimate = float(program.objective.value @ unknowns)
            found = Solution(checked_bound(program, y), y, estimate, unknowns)
            was_passed = best.bound < math.inf
            best = min(best, found, key=lambda one: one.bound)
            is_scaled = 0.05 < estimate / size < 20
            failed = found if found.bound == math.inf and is_scaled else failed
            if failed is not None and best.bound < math.inf:
                return _mixed(program, failed, best)
            if best.bound <= best.estimate * (1 + _ACCURACY) or (was_passed and is_scaled):
                break
            if is_unbounded or not np.isfinite(unknowns).all():
                break
            scales = _rescaled(cones, scales, unknowns)
            size = max(estimate, 1e-8 * size)
            reward *= 30 if failed is found else 1
    return best
