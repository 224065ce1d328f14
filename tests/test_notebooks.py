"""The notebooks run from top to bottom, and are committed small, clean and with their outputs."""

import json
import re
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

pytestmark = pytest.mark.slow

NOTEBOOKS = sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def outputs(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


def shown(notebook, kind):
    return [output.data[kind] for output in outputs(notebook) if kind in output.get("data", {})]


def verdicts(notebook):
    """The heading of each report that is displayed as a table."""
    return re.findall(r'<th colspan="2"[^>]*>(.*?)</th>', "".join(shown(notebook, "text/html")))


def warnings(notebook):
    return [output.text for output in outputs(notebook) if output.get("name") == "stderr"]


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    """The name of a kernel that uses this interpreter, and none of the user's settings."""
    folder = tmp_path / "kernels" / "under-test"
    folder.mkdir(parents=True)
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (folder / "kernel.json").write_text(json.dumps({"argv": argv, "language": "python"}))
    for variable in ("JUPYTER_PATH", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    return folder.name


def test_the_notebooks_are_found():
    assert len(NOTEBOOKS) >= 3


@each_notebook
def test_a_fresh_run_gives_the_committed_verdicts(path, kernel, tmp_path):
    committed, fresh = nbformat.read(path, 4), nbformat.read(path, 4)
    resources = {"metadata": {"path": tmp_path}}
    client = NotebookClient(fresh, kernel_name=kernel, timeout=300, resources=resources)
    client.km = client.create_kernel_manager()
    client.km.ip = "127.0.0.1"
    client.execute()
    assert not warnings(fresh)
    assert verdicts(fresh) == verdicts(committed) != []
    assert len(shown(fresh, "image/png")) == len(shown(committed, "image/png")) > 0


@each_notebook
def test_the_committed_copy_is_small_clean_and_complete(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    assert path.stat().st_size < 300_000
    counts = [cell.execution_count for cell in code_cells(notebook)]
    assert counts == list(range(1, len(counts) + 1))
    assert not warnings(notebook)
    assert not any(cell.metadata for cell in notebook.cells)
    for output in outputs(notebook):
        assert output.output_type != "error"
        output.get("data", {}).pop("image/png", None)
    assert not re.findall(r"/(?:tmp|home|Users|usr|opt|var)/|site-packages", json.dumps(notebook))
