"""Imports point down the layout, and `import jsgd` stays light."""

import ast
import subprocess
import sys
from pathlib import Path

import jsgd

LAYERS = """
    _core _engine.compile.jaxprs _engine.compile.polynomials schedules transforms problems _stats
    metrics _engine _linear _sdp assumptions claims theorems plots _results
    _drivers datasets __init__ cli __main__
""".split()  # noqa: SIM905
ROOT = Path(jsgd.__file__).parent
SOURCES = {".".join(p.relative_to(ROOT).with_suffix("").parts): p for p in ROOT.rglob("*.py")}


def imported(source):
    """Every name that it imports, inside functions too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def rank(name):
    layers = [layer for layer in LAYERS if f"{name}.".startswith(f"{layer}.")]
    return LAYERS.index(max(layers, key=len, default="__init__"))


def upward(name, source):
    ours = (other[5:] for other in imported(source) if other.split(".")[0] == "jsgd")
    return [other for other in ours if rank(other) > rank(name)]


def test_imports_point_down():
    assert {name.split(".")[0] for name in SOURCES} <= set(LAYERS)
    assert [(n, up) for n, path in SOURCES.items() if (up := upward(n, path.read_bytes()))] == []


def test_a_lazy_import_is_seen():
    assert upward("claims", "def draw():\n    from jsgd import plots") == ["plots"]


def test_what_a_new_jax_may_break_is_fenced_in():
    def users_of(prefix):
        return {
            name.removesuffix(f".{path.stem}") if ".compile." in name else name
            for name, path in SOURCES.items()
            if any(other.startswith(prefix) for other in imported(path.read_bytes()))
        }

    assert users_of("jax.extend") == {"_engine.compile", "_linear.linearity"}
    assert users_of("jax.experimental") == {"_core.xla", "_engine.run.hosts"}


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
