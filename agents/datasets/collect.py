"""Playing distinct deals, and writing them down."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lingerstone.agents.evaluation.duplicate import MAX_DEALS_PLAYED, play_episodes
from lingerstone.agents.evaluation.results import document, seat_agents
from lingerstone.agents.opponents import Table
from lingerstone.agents.population.agent import Population
from lingerstone.agents.specs import Spec, make_agent
from lingerstone.envs.core.agents import AnyAgent, name_of, table_name
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.records.decoding import Script, decode
from lingerstone.envs.records.files import record_writer
from lingerstone.envs.records.record import Record
from lingerstone.helpers.errors import InputError, whole_number
from lingerstone.helpers.seeds import derive_seed
from lingerstone.helpers.workers import OnProgress

from .arrays import ROWS, scores_of
from .parquet import parquet_writer

RECORD_ENDINGS = (".jsonl", ".ndjson", ".json")


def collect_games(
    agent: Spec,
    against: Table,
    rules: Rules,
    episodes: int,
    seed: int,
    path: Path,
    scores: bool,
    threads: int,
    on_progress: OnProgress,
) -> None:
    """In episode `i` the agent has seat `i % players`."""
    episodes = whole_number("episodes", episodes, 1, MAX_DEALS_PLAYED)
    lineup = seat_agents(agent, against, rules, seed)
    if scores and isinstance(lineup[0], Population):
        raise InputError("population is many players, and so has no scores; name one style")
    writer: Any
    if path.suffix.lower() == ".parquet":
        seated = {"agent": name_of(lineup[0]), "against": table_name(lineup[1:])}
        teacher = make_agent(agent, derive_seed(seed, "agent")) if scores else None
        writer = _rows_writer(path, rules, document("data set", rules, seed, **seated), teacher)
    elif path.suffix.lower() not in RECORD_ENDINGS:
        raise InputError(f"cannot tell what to write to {path}; end its name in .jsonl or .parquet")
    elif scores:
        raise InputError(
            "records hold no scores; write .parquet, or read them with read_arrays(teacher=...)"
        )
    else:
        writer = record_writer(path)
    with writer as write:
        play_episodes(lineup, rules, episodes, 1, seed, "collect", write, threads, on_progress)


@contextlib.contextmanager
def _rows_writer(
    path: Path, rules: Rules, about: dict[str, Any], teacher: AnyAgent | None
) -> Iterator[Callable[[Record], None]]:
    scripts, scores, episodes, rows = list[Script](), list[np.ndarray](), 0, 0

    def add(record: Record) -> None:
        nonlocal episodes, rows
        if rows >= ROWS:
            flush()
            rows = 0
        scripts.append(record.script())
        if teacher:
            scores.append(scores_of(teacher, record, episodes % rules.players))
        episodes, rows = episodes + 1, rows + sum(len(deal.plays) for deal in record.deals)

    def flush() -> None:
        arrays, _ = decode(rules, scripts, episodes - len(scripts))
        write(arrays | ({"scores": np.concatenate(scores)} if teacher else {}))
        del scripts[:], scores[:]

    with parquet_writer(path, about) as write:
        yield add
        flush()
