"""Imports point down the layout, and `import jsgd` stays light."""

import ast
import subprocess
import sys
from pathlib import Path

import jsgd

LAYERS = [
    "checks",
    "closures",
    "precision",
    "jaxprs",
    "curves",
    "memory",
    "exports",
    "storage",
    "schedules",
    "transforms",
    "problems",
    "stats",
    "metrics",
    "engine",
    "exact",
    "claims",
    "theorems",
    "results",
    "jobs",
    "datasets",
    "plots",
    "cli",
    "__init__",
    "__main__",
]
ROOT = Path(jsgd.__file__).parent


def imported(path):
    """The layers that a module imports when it is loaded."""
    for node in ast.parse(path.read_bytes()).body:
        if isinstance(node, ast.ImportFrom) and node.module == "jsgd":
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("jsgd."):
            yield node.module.split(".")[1]


def test_imports_point_down():
    for path in ROOT.rglob("*.py"):
        layer = path.relative_to(ROOT).parts[0].removesuffix(".py")
        for other in imported(path):
            assert LAYERS.index(other) <= LAYERS.index(layer), f"{path} imports {other}"


def test_no_module_shares_its_name_with_a_public_function():
    packages = (jsgd, jsgd.problems, jsgd.theorems, jsgd.datasets)
    functions = {name for p in packages for name in p.__all__ if callable(getattr(p, name))}
    assert not functions & {path.stem for path in ROOT.rglob("*.py")}


def test_importing_loads_no_edge_library_and_sets_nothing():
    script = (
        "import os, sys, jax, optax; before = dict(os.environ), dict(jax.config.values); "
        "loaded = set(sys.modules); import jsgd; "
        "assert before == (dict(os.environ), dict(jax.config.values)); "
        "print({'matplotlib', 'pandas', 'sklearn', 'typer', 'rich'} & set(sys.modules) - loaded)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
