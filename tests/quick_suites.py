"""For tests that run many tiny suites. Importing the fixture turns it on for a test file."""

import pytest

from lingerstone.evaluation import timing
from lingerstone.evaluation.results.stored import StoredResults


@pytest.fixture(autouse=True)
def without_plots_or_long_timing(monkeypatch):
    """These two would take most of such a suite's time. `save` still draws plots."""

    def without_plot(cls):
        return [name for name in names_in_folder(cls) if not name.endswith(".png")]

    names_in_folder = StoredResults.names_in_folder.__func__
    monkeypatch.setattr(timing, "MOVES_TO_TIME", 1)
    monkeypatch.setattr(StoredResults, "names_in_folder", classmethod(without_plot))
