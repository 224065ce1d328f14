"""Objectives, the ways to sample them, and their proved constants."""

from jsgd.problems.analysis import Analysis, NoMinimiserError
from jsgd.problems.constants import Constants
from jsgd.problems.custom.functions import finite_sum, stochastic
from jsgd.problems.domains import Ball, Domain
from jsgd.problems.linear.models import absolute, hinge, huber, least_squares, logistic, sigmoid
from jsgd.problems.objective import Objective, Optimum
from jsgd.problems.polyhedra import max_affine
from jsgd.problems.problem import Problem
from jsgd.problems.quadratics.models import quadratic, streaming_regression
from jsgd.problems.quadratics.one_dimensional import piecewise_quadratic, two_sided
from jsgd.problems.quadratics.sums import quadratic_sum
from jsgd.problems.sampling.randomness import Batch, discrete, student_t
from jsgd.problems.sampling.samplers import Sampler

__all__ = [
    "Analysis",
    "Ball",
    "Batch",
    "Constants",
    "Domain",
    "NoMinimiserError",
    "Objective",
    "Optimum",
    "Problem",
    "Sampler",
    "absolute",
    "discrete",
    "finite_sum",
    "hinge",
    "huber",
    "least_squares",
    "logistic",
    "max_affine",
    "piecewise_quadratic",
    "quadratic",
    "quadratic_sum",
    "sigmoid",
    "stochastic",
    "streaming_regression",
    "student_t",
    "two_sided",
]
