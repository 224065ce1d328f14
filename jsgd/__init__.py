"""Check convergence bounds for SGD on thousands of trajectories, in JAX."""

import importlib.metadata

from jsgd import datasets, problems, schedules, theorems
from jsgd.claims import Claim
from jsgd.engine.keys import seed_key
from jsgd.engine.many import Run, simulate
from jsgd.engine.replays import replay
from jsgd.engine.single import trajectory
from jsgd.exact.expectation import Expectation, expect
from jsgd.exact.noise import NotExactError
from jsgd.jobs.comparisons import Contender, compare, gradient_evaluations
from jsgd.jobs.falsification import falsify
from jsgd.jobs.oracle import OracleCheck, check_oracle
from jsgd.jobs.search.families import FAMILIES, Family
from jsgd.jobs.survey import Survey, applicable_theorems
from jsgd.jobs.sweeps import sweep
from jsgd.jobs.verification.driver import verify
from jsgd.problems import Problem
from jsgd.results.comparison import Comparison
from jsgd.results.falsification import Falsification
from jsgd.results.grid import Sweep
from jsgd.results.report import Report
from jsgd.stats.fits import Rate, fit_rate
from jsgd.stats.rule import Verdict
from jsgd.storage import load
from jsgd.transforms.averaging import average_iterates, averaged_iterate, suffix_average
from jsgd.transforms.cost import Cost
from jsgd.transforms.descent import sgd
from jsgd.transforms.momentum import heavy_ball, multistage_nesterov, nesterov, nesterov_iterate
from jsgd.transforms.polyak import stochastic_polyak
from jsgd.transforms.projection import project
from jsgd.transforms.stall import halve_on_stall
from jsgd.transforms.variance_reduction import loopless_svrg, saga, svrg

__version__ = importlib.metadata.version("jsgd")

__all__ = [
    "FAMILIES",
    "Claim",
    "Comparison",
    "Contender",
    "Cost",
    "Expectation",
    "Falsification",
    "Family",
    "NotExactError",
    "OracleCheck",
    "Problem",
    "Rate",
    "Report",
    "Run",
    "Survey",
    "Sweep",
    "Verdict",
    "applicable_theorems",
    "average_iterates",
    "averaged_iterate",
    "check_oracle",
    "compare",
    "datasets",
    "expect",
    "falsify",
    "fit_rate",
    "gradient_evaluations",
    "halve_on_stall",
    "heavy_ball",
    "load",
    "loopless_svrg",
    "multistage_nesterov",
    "nesterov",
    "nesterov_iterate",
    "problems",
    "project",
    "replay",
    "saga",
    "schedules",
    "seed_key",
    "sgd",
    "simulate",
    "stochastic_polyak",
    "suffix_average",
    "svrg",
    "sweep",
    "theorems",
    "trajectory",
    "verify",
]
