"""What a result records so that its run can be repeated."""

import functools
import importlib.metadata
import platform
from typing import Any

import jax

from jsgd._core.exports import plain
from jsgd._core.types import KeyLike
from jsgd._engine.keys import describe_key
from jsgd.problems import Problem


@functools.cache
def _installed() -> dict[str, str]:
    names = ("jsgd", "jax", "jaxlib", "optax", "numpy")
    return {name: importlib.metadata.version(name) for name in names}


def versions() -> dict[str, str]:
    return {**_installed(), "python": platform.python_version(), "backend": jax.default_backend()}


def run_settings(problem: Problem, key: KeyLike, **options: object) -> dict[str, Any]:
    described = {
        "problem": str(problem),
        "batch_size": problem.batch_size,
        "radius": problem.ball and problem.ball.radius,
        "problem_fingerprint": problem.fingerprint,
    }
    return plain({**options, "key": describe_key(key), **described})
