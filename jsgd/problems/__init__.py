"""Objectives, the ways to sample them, and their proved constants."""

from jsgd.problems.analysis import NoMinimiserError
from jsgd.problems.constants import Constants
from jsgd.problems.custom.functions import finite_sum, stochastic
from jsgd.problems.linear.models import absolute, hinge, huber, least_squares, logistic, sigmoid
from jsgd.problems.problem import Problem
from jsgd.problems.quadratics.models import quadratic, streaming_regression
from jsgd.problems.quadratics.one_dimensional import two_sided
from jsgd.problems.sampling.randomness import student_t

__all__ = [
    "Constants",
    "NoMinimiserError",
    "Problem",
    "absolute",
    "finite_sum",
    "hinge",
    "huber",
    "least_squares",
    "logistic",
    "quadratic",
    "sigmoid",
    "stochastic",
    "streaming_regression",
    "student_t",
    "two_sided",
]
