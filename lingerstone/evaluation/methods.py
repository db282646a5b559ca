"""Reading whom a suite is to measure: one agent, several runs of one method, or a sweep."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from lingerstone.agents.names import is_built_in
from lingerstone.agents.neural.files import SWEEP_FILE
from lingerstone.agents.spec_text import existing_path
from lingerstone.agents.specs import Recipe, Spec, recipe_for
from lingerstone.helpers.errors import InputError, brief
from lingerstone.helpers.seeds import is_list

from .results.stored import read_json
from .results.sweep import SweepResults

RUN_RESULTS = "results.json"

Entrants: TypeAlias = Spec | Sequence[Spec] | Mapping[str, Spec | Sequence[Spec]]
"""An agent or a sweep; a list of runs; or a dict of any of those, to name several methods."""


@dataclass(frozen=True)
class Method:
    """Agents that differ only in the seed of their training, or just one agent.

    Attributes:
        runs: The agents.
        name: If the user or a sweep gave it one.
        notes: Cautions on the choice of runs.
    """

    runs: tuple[Recipe, ...]
    name: str | None = None
    notes: tuple[str, ...] = ()


def methods_from(given: Entrants) -> list[Method]:
    """Each point of a sweep is a method. All the other agents in a list make one together."""
    if (isinstance(given, Mapping) or is_list(given)) and len(given) == 0:
        raise InputError(f"a suite needs an agent, not {brief(given)}")
    if isinstance(given, Mapping):
        return [method for name, runs in given.items() for method in _named(str(name), runs)]

    methods = []
    agents: list[Any] = []
    for spec in given if is_list(given) else [given]:
        folder = _sweep_folder(spec)
        if folder:
            methods += _methods_of_sweep(folder)
        else:
            agents.append(spec)
    return [Method(_distinct_runs(agents)), *methods] if agents else methods


def _named(name: str, given: Any) -> list[Method]:
    methods = methods_from(given)
    if len(methods) == 1:
        return [replace(methods[0], name=name)]
    return [replace(method, name=f"{name}: {method.name or 'runs'}") for method in methods]


def _distinct_runs(specs: Sequence[Spec]) -> tuple[Recipe, ...]:
    """Refuse an agent that is listed twice, which would count as two seeds that agree."""
    recipes = tuple(recipe_for(spec) for spec in specs)
    seen = set()
    for spec, recipe in zip(specs, recipes, strict=True):
        key = (recipe.file.identity, recipe.file.temperature) if recipe.file else recipe.text
        if (key or id(spec)) in seen:
            raise InputError(f"the agent {brief(recipe.text or spec)} is among the runs twice")
        seen.add(key or id(spec))
    return recipes


def _sweep_folder(spec: object) -> Path | None:
    if not isinstance(spec, str | os.PathLike):
        return None
    if isinstance(spec, str) and is_built_in(spec):  # `recipe_for` refuses it if it is ambiguous
        return None
    path = existing_path(os.fsdecode(spec))
    return path if path and (path / SWEEP_FILE).is_file() else None


def _methods_of_sweep(folder: Path) -> list[Method]:
    """Return a method for each point of the grid, with the runs that the sweep's summary lists."""
    sweep = SweepResults.read(folder / SWEEP_FILE)
    if not sweep.points:
        raise InputError(f"the sweep in {folder} has no finished runs to sum up; run it again")
    finished = sorted(folder.glob(f"*/{RUN_RESULTS}"))
    configs = {path.parent: read_json(path).get("config") for path in finished}
    notes = tuple(f"{name} failed in training, and is left out." for name in sweep.failed)

    methods = []
    sweep_name = folder.resolve().name
    for point in sweep.points:
        wanted = [(point.config or {}) | {"seed": seed} for seed in point.seeds]
        runs = [run for config in wanted for run in configs if _agree(configs[run], config)]
        if len(runs) != len(wanted):
            raise InputError(
                f"the sweep in {folder} lists {len(wanted)} runs for {point.label}, but has "
                f"{len(runs)}; run it again, or give the runs themselves"
            )
        name = f"{sweep_name}: {point.label}" if point.settings else sweep_name
        methods.append(Method(tuple(map(recipe_for, runs)), name, notes))
    return methods


def _agree(first: Any, second: Any) -> bool:
    """Whether two configs are the same, but for settings that the release of one did not have."""
    if not (isinstance(first, dict) and isinstance(second, dict)):
        return False
    return all(first[key] == second[key] for key in first.keys() & second.keys())


def told_apart(names: Sequence[str]) -> list[str]:
    """Number the names that are repeated, as in `Mine (1)` and `Mine (2)`."""
    totals = Counter(names)
    so_far: Counter[str] = Counter()
    distinct_names = []
    for name in names:
        so_far[name] += 1
        distinct_names.append(f"{name} ({so_far[name]})" if totals[name] > 1 else name)
    return distinct_names
