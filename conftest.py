import os

import jax
import matplotlib
import pytest
from hypothesis import settings

# Most of the suite's time is compilation, and its workers already use every core.
QUICK_TO_COMPILE = ["--xla_cpu_parallel_codegen_split_count=1"]
QUICK_TO_COMPILE += ["--xla_cpu_use_fusion_emitters=false"] * (jax.__version_info__ < (0, 11))
os.environ.setdefault("XLA_FLAGS", " ".join(QUICK_TO_COMPILE))

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    matplotlib.pyplot.close("all") if hasattr(matplotlib, "pyplot") else None


@pytest.fixture(autouse=True)
def _examples_write_to_a_scratch_folder(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
