"""The examples in the README and the docs run as written, and so do the released ones."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import jsgd
from jsgd.cli import app

ROOT = Path(__file__).parent.parent
PAGES = {
    str(path.relative_to(ROOT)): path.read_text("utf-8")
    for pattern in ("*.md", "docs/**/*.md", "tests/released/*/*.txt")
    for path in sorted(ROOT.glob(pattern))
}
MODULES = {
    module.__name__: module
    for module in (jsgd, jsgd.plots, *(getattr(jsgd, name) for name in jsgd.__all__))
    if inspect.ismodule(module)
}
PUBLIC = [getattr(module, name) for module in MODULES.values() for name in module.__all__]
PUBLIC += [
    f
    for name, f in inspect.getmembers(jsgd.Problem, inspect.isfunction)
    if name[0] != "_" and f.__doc__
]


def examples(page):
    def blocks(language):
        return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)

    commands = re.findall(r"^jsgd (.*)", "".join(blocks("sh")), re.MULTILINE)
    return "\n".join(blocks("python")), tuple(commands)


# A released page whose examples are today's too runs once.
EXAMPLES = {examples(page): page for page in reversed(PAGES) if any(examples(page))}


@pytest.mark.parametrize(("code", "commands"), EXAMPLES, ids=EXAMPLES.values())
@pytest.mark.slow
def test_examples_run(code, commands, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile(code, "the page", "exec"), {"__name__": "__main__"})
    for command in commands:
        result = CliRunner().invoke(app, command, catch_exceptions=False)
        assert result.exit_code == 0, result.output


@pytest.mark.slow
def test_the_training_loops_run_on_two_devices(tmp_path):
    """They choose the devices, so they need a process of their own."""
    blocks = re.findall(r"^```py\n(.*?)^```", PAGES["docs/pipelines.md"], re.DOTALL | re.MULTILINE)
    subprocess.run([sys.executable, "-c", "\n".join(blocks)], cwd=tmp_path, check=True)
    assert {path.suffix for path in tmp_path.iterdir()} == {".msgpack", ".eqx"}


def test_the_reference_has_every_public_module():
    assert set(re.findall(r"^::: (.*)", "\n".join(PAGES.values()), re.MULTILINE)) == set(MODULES)


def test_every_public_function_has_its_arguments_and_an_example():
    functions = [f for f in PUBLIC if callable(f) and not inspect.isclass(f)]
    assert len(functions) > 100
    for function in functions:
        described = re.findall(r"^    \*?(\w+): ", inspect.getdoc(function), re.MULTILINE)
        assert inspect.signature(function).parameters.keys() <= {"self", *described}, function
        assert ">>> " in function.__doc__, function


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        folder = (ROOT / page).parent
        for target in re.findall(r"\]\((?!http)([^)#]+)", text):
            assert (folder / target).exists(), f"{page} links to {target}"
