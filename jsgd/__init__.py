"""Check convergence bounds for SGD on thousands of trajectories, in JAX."""

import importlib.metadata

from jsgd import assumptions, datasets, problems, schedules, theorems
from jsgd._core.storage import load
from jsgd._drivers.comparisons import Contender, compare, gradient_evaluations
from jsgd._drivers.contracts import check_contract
from jsgd._drivers.expectation import expect
from jsgd._drivers.falsification.driver import falsify
from jsgd._drivers.falsification.families import FAMILIES
from jsgd._drivers.falsification.family import Family
from jsgd._drivers.oracle import check_oracle
from jsgd._drivers.proof.driver import prove
from jsgd._drivers.proof.worst_cases import worst_case
from jsgd._drivers.simulation import replay, simulate, trajectory
from jsgd._drivers.survey import applicable_theorems
from jsgd._drivers.sweeps import sweep
from jsgd._drivers.verification.driver import verify
from jsgd._engine.keys import seed_key
from jsgd._engine.run.plain import plain_engine
from jsgd._linear.noise import NotExactError
from jsgd._results.base import Result
from jsgd._results.comparison import Comparison
from jsgd._results.curves import Expectation, Run
from jsgd._results.falsification import Falsification
from jsgd._results.grid import Sweep
from jsgd._results.listing import Survey
from jsgd._results.oracle_check import OracleCheck
from jsgd._results.proofs import Proof, WorstCase
from jsgd._results.report import Report
from jsgd._stats.fits import Rate, fit_rate
from jsgd._stats.rule import Verdict
from jsgd.claims import Claim, OneStep
from jsgd.problems import Problem
from jsgd.problems.classes import ProblemClass
from jsgd.theorems.decorator import theorem
from jsgd.transforms.averaging import average_iterates, averaged_iterate, suffix_average
from jsgd.transforms.compression import random_k, top_k
from jsgd.transforms.cost import Cost
from jsgd.transforms.descent import sgd
from jsgd.transforms.distributed import error_feedback, local_sgd
from jsgd.transforms.momentum import heavy_ball, multistage_nesterov, nesterov, nesterov_iterate
from jsgd.transforms.polyak import stochastic_polyak
from jsgd.transforms.projection import project
from jsgd.transforms.proximal import proximal_sgd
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
    "OneStep",
    "OracleCheck",
    "Problem",
    "ProblemClass",
    "Proof",
    "Rate",
    "Report",
    "Result",
    "Run",
    "Survey",
    "Sweep",
    "Verdict",
    "WorstCase",
    "applicable_theorems",
    "assumptions",
    "average_iterates",
    "averaged_iterate",
    "check_contract",
    "check_oracle",
    "compare",
    "datasets",
    "error_feedback",
    "expect",
    "falsify",
    "fit_rate",
    "gradient_evaluations",
    "halve_on_stall",
    "heavy_ball",
    "load",
    "local_sgd",
    "loopless_svrg",
    "multistage_nesterov",
    "nesterov",
    "nesterov_iterate",
    "plain_engine",
    "problems",
    "project",
    "prove",
    "proximal_sgd",
    "random_k",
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
    "theorem",
    "theorems",
    "top_k",
    "trajectory",
    "verify",
    "worst_case",
]


def __getattr__(name: str) -> object:
    if name == "plots":  # on first use, since Matplotlib is slow to load
        return importlib.import_module("jsgd.plots")
    raise AttributeError(f"module 'jsgd' has no attribute {name!r}")
