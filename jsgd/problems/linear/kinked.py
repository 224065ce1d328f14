"""The hinge and absolute losses on a box or the simplex, or with an ℓ1 term, as conic programs."""

import clarabel
import numpy as np
import scipy.sparse as sparse

from jsgd._core.types import Floats, Tree
from jsgd.problems.domains import Ball, Box, Domain, Everywhere, Simplex
from jsgd.problems.linear.losses import Loss
from jsgd.problems.objective import Minorant
from jsgd.problems.penalties import L1, Penalty

_TOLERANCE = 1e-12


def _cones(domain: Domain, size: int) -> list[tuple[Tree, Floats, Tree]] | None:
    """Each (M, c, K) says that c − Mx lies in the cone K."""
    eye = sparse.eye_array(size, format="csr")
    if isinstance(domain, Box):
        limits = np.append(domain.upper, -domain.lower)
        rows = sparse.vstack([eye, -eye], "csr")[limits < np.inf]
        return [(rows, limits[limits < np.inf], clarabel.NonnegativeConeT)]
    if isinstance(domain, Simplex):
        total = (np.ones((1, size)), np.ones(1), clarabel.ZeroConeT)
        return [total, (-eye, np.zeros(size), clarabel.NonnegativeConeT)]
    if isinstance(domain, Ball) and domain.center is None:
        rows = sparse.vstack([np.zeros((1, size)), eye])
        return [(rows, np.append(domain.radius, np.zeros(size)), clarabel.SecondOrderConeT)]
    return [] if isinstance(domain, Everywhere) else None


def minorant(
    loss: Loss, A: Floats, b: Floats, l2: float, domain: Domain, penalty: Penalty | None
) -> Minorant | None:
    """From the solver's slopes. Any slopes α give a valid one, since ℓ(u) ≥ αu − ℓ*(α)."""
    rows, size = A.shape
    if (cones := _cones(domain, size)) is None or not isinstance(penalty, L1 | None):
        return None
    ends = np.array(loss.slope_range)
    # The solver's tolerances suit numbers near 1, so it gets margins and x in these units.
    height = float(np.abs(b).mean()) + loss.margin or 1.0
    length = min(height / (float(np.abs(A).max()) or 1.0), domain.enclosing_ball.farthest)
    data = sparse.csr_array(A) * (length / height)
    # The unknowns are x, a bound on each row's loss, and with a penalty one on each |xⱼ|.
    sizes = [size, rows, 0 if penalty is None else size]
    bounded = sparse.eye_array(sizes[2], size)
    blocks = [[slope * data, -sparse.eye_array(rows), None] for slope in ends]
    blocks += [[sign * bounded, None, -sparse.eye_array(sizes[2])] for sign in (1, -1)]
    blocks += [[sparse.csr_array(matrix), None, None] for matrix, _, _ in cones]
    constraints = sparse.block_array(blocks, format="csc")
    constraints.eliminate_zeros()
    limits = [*(ends[:, None] * b + loss.conjugate(ends)[:, None]) / height, np.zeros(2 * sizes[2])]
    limits += [limit / length for _, limit, _ in cones]
    strength = 0.0 if penalty is None else float(penalty.strength)
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = _TOLERANCE
    solution = clarabel.DefaultSolver(
        sparse.diags_array(np.repeat([l2 * length**2 / height, 0.0, 0.0], sizes), format="csc"),
        np.repeat([0.0, 1 / rows, strength * length / height], sizes),
        constraints,
        np.concatenate(limits),
        [clarabel.NonnegativeConeT(2 * sum(sizes[1:])), *(cone(len(c)) for _, c, cone in cones)],
        settings,
    ).solve()
    x = length * np.array(solution.x[:size])
    slopes = np.clip(rows * ends @ np.reshape(solution.z[: 2 * rows], (2, rows)), *ends)
    value = np.mean(slopes * (A @ x - b) - loss.conjugate(slopes)) + l2 * (x @ x) / 2
    return Minorant(x, float(value), slopes @ A / rows + l2 * x, l2)
