import gc
import io
import os
import sys
from types import SimpleNamespace

import pytest
from helpers import TINY_RUN
from hypothesis import HealthCheck, settings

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


def pytest_collection_finish():
    """Spare every later garbage collection a walk through torch and all else that was imported."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    """Puts a user's module in the current folder, for the product itself to find."""
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def write(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        monkeypatch.delitem(sys.modules, name, raising=False)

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
