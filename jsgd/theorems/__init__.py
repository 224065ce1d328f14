"""Known results. Each is a function from a problem and step-size parameters to a `Claim`."""

from jsgd.theorems.acceleration import accelerated, momentum_average, multistage
from jsgd.theorems.averaging import (
    inverse_time_distance,
    last_iterate_convex,
    last_iterate_strongly_convex,
    polynomial_average,
    suffix_averaging,
    window_average,
)
from jsgd.theorems.composite import proximal_step
from jsgd.theorems.convex import fixed_horizon, weighted_average
from jsgd.theorems.decorator import Theorem
from jsgd.theorems.distributed import compressed_steps, local_steps
from jsgd.theorems.finite_sums import random_reshuffling, saga_rate, svrg_epochs
from jsgd.theorems.lemmas import distance_lemma, expected_descent, pathwise_descent
from jsgd.theorems.lipschitz import adagrad_norm, high_probability, linear_decay
from jsgd.theorems.nonconvex import nonconvex_diminishing_step, nonconvex_fixed_step, pl_fixed_step
from jsgd.theorems.smooth_samples import (
    averaged_least_squares,
    averaging_limit,
    expected_smoothness,
    expected_smoothness_convex,
    polyak_step,
)
from jsgd.theorems.stages import halving
from jsgd.theorems.strongly_convex import (
    diminishing_step,
    diminishing_step_gap,
    diminishing_step_unprojected,
    fixed_step,
    fixed_step_sharp,
    root_finding,
)
from jsgd.theorems.tools import sgd_limit

__all__ = [
    "accelerated",
    "adagrad_norm",
    "averaged_least_squares",
    "averaging_limit",
    "compressed_steps",
    "diminishing_step",
    "diminishing_step_gap",
    "diminishing_step_unprojected",
    "distance_lemma",
    "expected_descent",
    "expected_smoothness",
    "expected_smoothness_convex",
    "fixed_horizon",
    "fixed_step",
    "fixed_step_sharp",
    "halving",
    "high_probability",
    "inverse_time_distance",
    "last_iterate_convex",
    "last_iterate_strongly_convex",
    "linear_decay",
    "local_steps",
    "momentum_average",
    "multistage",
    "nonconvex_diminishing_step",
    "nonconvex_fixed_step",
    "pathwise_descent",
    "pl_fixed_step",
    "polyak_step",
    "polynomial_average",
    "proximal_step",
    "random_reshuffling",
    "root_finding",
    "saga_rate",
    "sgd_limit",
    "suffix_averaging",
    "svrg_epochs",
    "weighted_average",
    "window_average",
]


LECTURES = ("fixed_step", "diminishing_step", "weighted_average", "fixed_horizon")
CATALOGUE: dict[str, Theorem[...]] = {
    name: exported
    for name in (*LECTURES, *__all__)
    if isinstance(exported := globals()[name], Theorem)
}
