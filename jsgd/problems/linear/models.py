"""Linear models on a table of data: the mean loss plus (l2/2)‖x‖², with no intercept."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from jsgd._core import checks
from jsgd._core.trees import is_traced
from jsgd._core.types import Data, Floats, Params
from jsgd.problems.analysis import Analysis
from jsgd.problems.linear import losses
from jsgd.problems.linear.analysis import (
    LeastSquaresAnalysis,
    LipschitzAnalysis,
    analyse_least_squares,
)
from jsgd.problems.linear.objective import LeastSquares, LinearModel, Ridge
from jsgd.problems.objective import Optimum
from jsgd.problems.origins import BuiltIn, on_host, origin
from jsgd.problems.problem import Problem, constructor
from jsgd.problems.quadratics.models import Quadratic
from jsgd.problems.quadratics.spectrum import ThinSpectrum
from jsgd.problems.tracing import TracedAnalysis

# Data is held dense, and the constants of tall least squares take d × d matrices.
MAX_ENTRIES = 2**28
MAX_FEATURES = 10_000


def check_size(name: str, rows: int, columns: int) -> None:
    if rows * columns > MAX_ENTRIES or columns > MAX_FEATURES:
        raise ValueError(
            f"{name} must have at most {MAX_FEATURES:,} columns and {MAX_ENTRIES:,} entries "
            f"({MAX_ENTRIES * 8 // 2**30} GiB as dense float64); got {rows:,} × {columns:,}"
        )


def _features(features: Data) -> Floats:
    if len(getattr(features, "shape", ())) == 2:
        check_size("features", *features.shape)
    dense = features.toarray() if hasattr(features, "toarray") else features
    return checks.finite_array("features", dense, (2,))


def _one_per_row(targets: Data, rows: int) -> Any:
    dense = targets.toarray() if hasattr(targets, "toarray") else targets
    column = jnp.asarray(dense) if is_traced(dense) else np.asarray(dense)
    if column.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"targets must have shape ({rows},), one for each row of features; got {column.shape}"
        )
    return column.ravel()


def _signs(labels: Data) -> Floats:
    """The lower of two label values is −1, and the higher +1."""
    if is_traced(labels):
        low, high = labels.min(), labels.max()
        is_alone = (low == high) & (jnp.abs(labels) == 1)
        cases = [is_alone, low == high, labels == high, labels == low]
        return jnp.select(cases, [1.0 * labels, jnp.nan, 1.0, -1.0], jnp.nan)  # type: ignore[return-value]
    if all(isinstance(label, str) for label in labels):
        labels = labels.astype(str)
    else:
        labels = checks.finite_array("targets", labels)
    classes = np.unique(labels).tolist()
    if classes in ([-1], [1]):
        return labels
    if len(classes) != 2:
        raise checks.refuse("targets", "two distinct labels", classes)
    return np.where(labels == classes[1], 1.0, -1.0)


def _start(name: str, features: Floats, l2: float, x0: Params) -> tuple[str, Floats]:
    zeros = np.zeros(features.shape[1])
    description = f"{name} {len(features)} × {len(zeros)}" + (
        "" if is_traced(l2) or not l2 else f", l2 = {l2:g}"
    )
    return description, checks.conformed("x0", zeros if x0 is None else x0, zeros)


def _lipschitz(
    name: str, loss: losses.Loss, features: Data, targets: Data, l2: float, x0: Params
) -> Problem:
    A = _features(features)
    l2 = checks.non_negative("l2", l2)
    column = _one_per_row(targets, len(A))
    if isinstance(loss, losses.Logistic | losses.Hinge | losses.Sigmoid):
        model = LinearModel(A * _signs(column)[:, None], None, l2, loss)
    else:
        model = LinearModel(A, checks.finite_array("targets", column), l2, loss)
    return _of_model(model, name, x0)


def _of_model(model: LinearModel, name: str, x0: Params = None) -> Problem:
    model = on_host(model)
    description, start = _start(name, model.features, model.l2, x0)
    analysis = TracedAnalysis() if is_traced(model) else LipschitzAnalysis(model)
    source = BuiltIn(_of_model, {"model": model}, (("name", name),))
    return Problem(description, model, analysis, start, origin=source)


def _traced_ridge(A: Floats, y: Floats, l2: float) -> Ridge:
    rows, size = A.shape
    is_plain = l2 == 0
    root = jnp.where(is_plain, 0.0, jnp.sqrt(jnp.where(is_plain, 1.0, l2 * rows)))
    stacked = jnp.vstack([A, root * jnp.eye(size)]) if is_traced(l2) or l2 else A
    inverse = jnp.linalg.pinv(stacked, rtol=size**0.5 * 8 * jnp.finfo(jnp.result_type(float)).eps)
    x = inverse[:, :rows] @ y
    if is_traced(l2):  # the root has no slope at 0, so l2 enters here instead
        shrinking = (jnp.where(is_plain, l2 * rows, 0.0) * inverse) @ inverse.T
        x = jnp.linalg.solve(jnp.eye(size) + shrinking, x)
    return Ridge(A, x, (jnp.mean((A @ x - y) ** 2) + l2 * (x @ x)) / 2, l2)


@constructor
def least_squares(features: Data, targets: Data, *, l2: float = 0.0, x0: Params = None) -> Problem:
    """The loss ½(aᵀx − y)². Where minimisers are not unique, x* is the shortest.

    Args:
        features: one row a for each example: NumPy, JAX, pandas, SciPy sparse or nested lists.
        targets: one y for each row.
        l2: the weight of ½‖x‖².
        x0: the start. By default 0.

    >>> constants = least_squares([[1.0], [1.0]], [-1.0, 3.0]).constants
    >>> round(constants.f_star, 12), constants.x_star.round(12).tolist()
    (2.0, [1.0])
    """
    A = _features(features)
    l2 = checks.non_negative("l2", l2)
    y = checks.finite_array("targets", _one_per_row(targets, len(A)))
    description, start = _start("least squares", A, l2, x0)
    source = origin(least_squares, features=A, targets=y, l2=l2)
    objective = LinearModel(A, y, l2, losses.Squared())
    whole: Quadratic
    analysis: Analysis
    if is_traced(source):
        whole = _traced_ridge(A, y, l2)
        analysis = TracedAnalysis(Optimum(whole.minimiser, whole.minimum, whole.minimum))
    elif isinstance(analysis := analyse_least_squares(A, y, l2), LeastSquaresAnalysis):
        if isinstance(analysis.hessian, ThinSpectrum):
            whole = Ridge(A, analysis.minimiser, analysis.minimum, l2)
        else:
            whole = Quadratic(analysis.hessian.root(), analysis.minimiser, analysis.minimum)
    else:
        return Problem(description, objective, analysis, start, origin=source)
    objective = LeastSquares(A, y, l2, losses.Squared(), whole)
    return Problem(description, objective, analysis, start, origin=source)


@constructor
def logistic(features: Data, targets: Data, *, l2: float = 0.0, x0: Params = None) -> Problem:
    """The loss log(1 + exp(−y·aᵀx)). Any two label values mean y = −1 and +1, in sorted order.

    Args:
        features: one row a for each example, as for `least_squares`.
        targets: one y for each row.
        l2: the weight of ½‖x‖².
        x0: the start. By default 0.

    >>> round(logistic([[1.0], [2.0]], [1.0, -1.0], l2=0.5).constants.L, 4)
    1.125
    """
    return _lipschitz("logistic", losses.Logistic(), features, targets, l2, x0)


@constructor
def hinge(features: Data, targets: Data, *, l2: float = 0.0, x0: Params = None) -> Problem:
    """The loss max(0, 1 − y·aᵀx). Any two label values mean y = −1 and +1, in sorted order.

    Args:
        features: one row a for each example, as for `least_squares`.
        targets: one y for each row.
        l2: the weight of ½‖x‖².
        x0: the start. By default 0.

    >>> round(hinge([[1.0], [2.0]], [1.0, -1.0], l2=0.5).constants.f_star, 4)
    0.8125
    """
    return _lipschitz("hinge", losses.Hinge(), features, targets, l2, x0)


@constructor
def sigmoid(features: Data, targets: Data, *, l2: float = 0.0, x0: Params = None) -> Problem:
    """The smooth, non-convex loss 1/(1 + exp(y·aᵀx)), with labels as for `logistic`.

    F* is unknown. L and the noise constants are proved, and `lower_bound` is 0.

    Args:
        features: one row a for each example, as for `least_squares`.
        targets: one y for each row.
        l2: the weight of ½‖x‖².
        x0: the start. By default 0.

    >>> round(sigmoid([[1.0], [2.0]], [1.0, -1.0], l2=0.5).constants.L, 4)
    0.7406
    """
    return _lipschitz("sigmoid", losses.Sigmoid(), features, targets, l2, x0)


@constructor
def absolute(features: Data, targets: Data, *, l2: float = 0.0, x0: Params = None) -> Problem:
    """The loss |aᵀx − y|, with subgradient 0 at the kink.

    Args:
        features: one row a for each example, as for `least_squares`.
        targets: one y for each row.
        l2: the weight of ½‖x‖².
        x0: the start. By default 0.

    >>> round(absolute([[1.0], [2.0]], [1.0, -1.0], l2=0.5).constants.f_star, 4)
    0.8125
    """
    return _lipschitz("absolute", losses.Absolute(), features, targets, l2, x0)


@constructor
def huber(
    features: Data, targets: Data, *, l2: float = 0.0, x0: Params = None, delta: float = 1.0
) -> Problem:
    """The loss u²/2 for a residual |u| ≤ delta, continued linearly beyond.

    Args:
        features: one row a for each example, as for `least_squares`.
        targets: one y for each row.
        l2: the weight of ½‖x‖².
        x0: the start. By default 0.
        delta: where the loss turns from quadratic to linear.

    >>> round(huber([[1.0], [2.0]], [1.0, -1.0], l2=0.5).constants.L, 4)
    3.0
    """
    loss = losses.Huber(checks.positive("delta", delta))
    return _lipschitz("Huber", loss, features, targets, l2, x0)
