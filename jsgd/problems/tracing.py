"""What a problem has under `jit`, `vmap` and `grad`, where nothing can be proved on the host."""

from typing import NoReturn

import jax
import jax.numpy as jnp

from jsgd._core.types import Params, Scalar, Tree
from jsgd.problems.analysis import Analysis
from jsgd.problems.objective import Optimum


class TracedError(ValueError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what} needs concrete numbers, and this problem is traced by jit, vmap or grad. "
            "Read constants outside the trace and pass them in, or close over the problem. Under a "
            "trace, use trajectory, with the metric 'value' or your own where F* has no formula."
        )


class TracedAnalysis(Analysis):
    """`formula` is the minimiser with no constraint, where there is a closed form."""

    def __init__(self, formula: Optimum | None = None) -> None:
        self.formula = formula


class TracedConstants:
    def __init__(self, formula: Optimum | None) -> None:
        self._formula = formula

    @property
    def optimum(self) -> Optimum:
        if self._formula is None:
            raise TracedError("x* or F*")
        return self._formula

    @property
    def f_star(self) -> Scalar:
        return self.optimum.lower

    @property
    def x_star(self) -> Params:
        return self.optimum.x

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise TracedError(f"the constant {name}")


def _roots_and_basis(matrix: jax.Array) -> tuple[jax.Array, jax.Array]:
    values, basis = jnp.linalg.eigh(matrix)
    rounding = 2 * len(values) * jnp.finfo(values.dtype).eps * values.max()
    is_diagonal = jnp.count_nonzero(basis) == len(basis)  # its values are then exact
    return jnp.sqrt(jnp.where(values > rounding * ~is_diagonal, values, 0)), basis


@jax.custom_jvp
def _symmetric_root(matrix: jax.Array) -> jax.Array:
    roots, basis = _roots_and_basis(matrix)
    return basis * roots[None] @ basis.T


@_symmetric_root.defjvp
def _root_and_its_change(primals: Tree, tangents: Tree) -> tuple[jax.Array, jax.Array]:
    """That of the eigenvectors would be NaN where two eigenvalues meet. This keeps the rank."""
    roots, basis = _roots_and_basis(*primals)
    sums = roots[:, None] + roots[None]
    change = basis.T @ (tangents[0] + tangents[0].T) @ basis
    change /= jnp.where(sums > 0, 2 * sums, jnp.inf)
    return _symmetric_root(*primals), basis @ change @ basis.T


def traced_root(matrix: jax.Array) -> jax.Array:
    """As `Spectrum.root` gives it, so that a seed draws the same noise."""
    if matrix.ndim == 1:
        # The slope at 0 is then huge but finite, so a variance that stays 0 adds no NaN.
        tiny = jnp.finfo(jnp.result_type(matrix, float)).tiny
        return jnp.sqrt(matrix + tiny) - jnp.sqrt(tiny)
    fixed = jax.lax.stop_gradient(matrix)
    is_diagonal = jnp.all(fixed == jnp.diag(jnp.diag(fixed)))
    turn = jnp.where(is_diagonal, jnp.eye(len(fixed)), jnp.linalg.eigh(fixed)[1].T)
    return turn @ _symmetric_root(matrix)
