"""Reading stored results of any kind."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lingerstone.helpers.errors import InputError, unknown

from .comparison import ComparisonResults
from .evaluation import EvaluationResults
from .exploit import ExploitResults
from .stored import StoredResults, read_json
from .suite import SuiteResults
from .suite_over_seeds import SuiteOverSeeds
from .sweep import SweepResults
from .tournament import TournamentResults
from .training import TrainingResults

KINDS: tuple[type[StoredResults], ...] = (
    EvaluationResults,
    ComparisonResults,
    TrainingResults,
    ExploitResults,
    TournamentResults,
    SuiteResults,
    SuiteOverSeeds,
    SweepResults,
)


def results_from(stored: Mapping[str, Any]) -> StoredResults:
    """Return the typed results for what a JSON file holds, whichever release wrote it."""
    for results_type in KINDS:
        if stored.get("kind") == results_type.kind:
            return results_type.from_dict(stored)
    kinds = [one.kind for one in KINDS]
    raise InputError(unknown("kind of results", stored.get("kind"), kinds))


def read_results(path: Path) -> StoredResults:
    return results_from(read_json(path))
