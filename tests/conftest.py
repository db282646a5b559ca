import gc
import inspect
import io
import os
import random
import sys
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import TINY_RUN
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

import lingerstone

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # scores of child processes import the package
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# Hypothesis also draws constants from whichever of our modules have been imported, so its examples
# would depend on the tests that ran before. It has no setting for that.
providers.is_local_module_file = lambda _path: False


def pytest_collection_finish():
    """Spare every later garbage collection a walk through torch and all else that was imported."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _seeded(request):
    """Each test has a seed of its own. A common one, such as 0, could hide code that reseeds."""
    seed = zlib.crc32(request.node.nodeid.encode())
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.manual_seed(seed)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    """No later test can import a module that this one wrote there."""

    def is_there(path):
        return Path(path).is_relative_to(tmp_path)

    monkeypatch.chdir(tmp_path)
    imported = set(sys.modules)
    yield
    sys.path[:] = [entry for entry in sys.path if not is_there(entry)]
    for name in set(sys.modules) - imported:
        if is_there(inspect.getattr_static(sys.modules[name], "__file__", None) or ""):
            del sys.modules[name]


@pytest.fixture
def write_module(tmp_path):
    """Puts a user's module in the current folder, for the product itself to import afresh."""

    def write(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        sys.modules.pop(name, None)

    return write


@pytest.fixture
def reports_without_curves(monkeypatch):
    """For tests of many tiny runs, where drawing the report's plot would take most of the time."""
    monkeypatch.setattr("lingerstone.evaluation.results.report.plot", lambda _chart: b"")


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command line in this process. An exception that escapes it fails the test."""
    from lingerstone.cli import main

    def run(*arguments, typed="", status=0):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert exit_info.value.code == status, err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture(scope="session")
def trained_run(tmp_path_factory):
    return lingerstone.train("linger4", tmp_path_factory.mktemp("run"), TINY_RUN, quiet=True).folder
