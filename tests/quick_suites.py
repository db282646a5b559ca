"""For tests that run many tiny suites. Importing the fixture turns it on for a test file."""

import pytest

from lingerstone.evaluation import timing
from lingerstone.evaluation.results.stored import StoredResults


@pytest.fixture(autouse=True)
def without_plots_or_long_timing(monkeypatch):
    """These two would take most of such a suite's time. `save` still draws plots."""

    def fill_without_plot(results, folder):
        results.save(folder / "suite.csv")
        results.write(folder / "suite.json")

    monkeypatch.setattr(timing, "MOVES_TO_TIME", 1)
    monkeypatch.setattr(StoredResults, "fill_folder", fill_without_plot)
