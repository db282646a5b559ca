"""Playing distinct deals, and writing them down."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lingerstone.agents.opponents import Table, pool_name
from lingerstone.agents.specs import Spec, make_bot
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import Record
from lingerstone.envs.players.abilities import is_many, needs_rivals
from lingerstone.envs.players.bots import Bot
from lingerstone.envs.players.seating import Pool
from lingerstone.envs.records.decoding import decode
from lingerstone.envs.records.files import record_writer
from lingerstone.evaluation.duplicate import MAX_DEALS_PLAYED, Conditions, play_deals
from lingerstone.evaluation.measure import seat_agents
from lingerstone.evaluation.results.stored import versions
from lingerstone.helpers.errors import InputError, whole_number
from lingerstone.helpers.progress import OnProgress
from lingerstone.helpers.seeds import MAX_SEED, derive_seed

from .arrays import CHUNK_ROWS, scores_of
from .parquet import Writer, parquet_writer

RECORD_SUFFIXES = (".jsonl", ".ndjson", ".json")

PURPOSE = (
    "collect"  # mixed into the seed, so that these deals are not those of training or evaluation
)

OnRecord = Callable[[Record], object]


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
    """Play the episodes, and write a new file of the kind that the suffix of `path` names."""
    episodes = whole_number("episodes", episodes, 1, MAX_DEALS_PLAYED)
    bot, pool = seat_agents(agent, against, rules, seed)
    name = bot.name
    if needs_rivals(bot) and against is agent:
        raise InputError(f"{name} cannot be its own opponent; say whom it plays against")
    if scores and is_many(bot):
        raise InputError(f"{name} is many players, and so has no scores; name one style")

    writer: contextlib.AbstractContextManager[OnRecord]
    if path.suffix.lower() == ".parquet":
        # The teacher is a second copy, so that asking it for scores does not change the play.
        teacher = make_bot(agent, derive_seed(seed, "agent")) if scores else None
        writer = _rows_writer(path, rules, seed, _description(bot, pool, rules, seed), teacher)
    elif path.suffix.lower() not in RECORD_SUFFIXES:
        raise InputError(f"cannot tell what to write to {path}; end its name in .jsonl or .parquet")
    elif scores:
        raise InputError(
            "records hold no scores; write .parquet, or read them with read_arrays(teacher=...)"
        )
    else:
        writer = record_writer(path)
    with writer as write:
        _play(bot, pool, rules, episodes, seed, write, threads, on_progress)


def confirm_collected(
    agent: Spec,
    against: Table,
    rules: Rules,
    episodes: int,
    seed: int,
    path: Path,
    threads: int,
    on_progress: OnProgress,
) -> None:
    """Refuse an existing file unless it holds the very records that `collect_games` would write.

    The games are played again to find out. Any other file is refused at its first difference,
    which is nearly always its length or its first record.
    """
    refusal = InputError(f"{path} already exists, with other games; choose another name")
    if not path.is_file():
        raise refusal
    with path.open("rb") as file:
        if sum(1 for _ in file) != episodes:
            raise refusal
        file.seek(0)

        def compare(record: Record) -> None:
            if file.readline().rstrip() != record.to_json().encode():
                raise refusal

        bot, pool = seat_agents(agent, against, rules, seed)
        _play(bot, pool, rules, episodes, seed, compare, threads, on_progress)


def _play(
    bot: Bot,
    pool: Pool,
    rules: Rules,
    episodes: int,
    seed: int,
    on_record: OnRecord,
    threads: int,
    on_progress: OnProgress,
) -> None:
    """Each episode has a deal of its own. In episode `i`, the bot has seat `i % players`."""
    play_deals(
        bot,
        pool,
        rules,
        episodes,
        seed,
        PURPOSE,
        Conditions(duplicate=False),
        on_record=on_record,
        threads=threads,
        on_progress=on_progress,
    )


def _description(agent: Bot, pool: Pool, rules: Rules, seed: int) -> dict[str, Any]:
    """What a Parquet file says of itself: enough to collect it again."""
    return {
        "kind": "data set",
        "game": rules.game,
        "rules": rules.options,
        "seed": seed,
        "agent": agent.name,
        "against": pool_name(pool),
        "versions": versions(),
    }


@contextlib.contextmanager
def _rows_writer(
    path: Path, rules: Rules, seed: int, description: dict[str, Any], teacher: Bot | None
) -> Iterator[OnRecord]:
    """Gives a function that adds a record's rows to a new Parquet file."""
    with parquet_writer(path, description) as write:
        chunker = _Chunker(rules, seed, teacher, write)
        yield chunker.add
        chunker.flush()


class _Chunker:
    """Gathers records, and hands them on as arrays of about CHUNK_ROWS rows."""

    def __init__(self, rules: Rules, seed: int, teacher: Bot | None, write: Writer) -> None:
        self._rules = rules
        self._first_episode_seed = derive_seed(seed, PURPOSE)
        self._teacher = teacher
        self._write = write
        self._episodes_written = 0
        # Of the episodes that are waiting:
        self._records: list[Record] = []
        self._scores: list[np.ndarray] = []
        self._rows = 0

    def add(self, record: Record) -> None:
        if self._rows >= CHUNK_ROWS:
            self.flush()
        if self._teacher is not None:
            episode = self._episodes_written + len(self._records)
            # With the episode's own seed, the teacher's memory begins as the agent's did.
            episode_seed = (self._first_episode_seed + episode) % (MAX_SEED + 1)
            self._scores.append(scores_of(self._teacher, record, episode_seed, record.subject))
        self._records.append(record)
        self._rows += record.plays

    def flush(self) -> None:
        transcripts = [record.transcript() for record in self._records]
        arrays = decode(self._rules, transcripts, self._episodes_written).arrays
        if self._teacher is not None:
            arrays["scores"] = np.concatenate(self._scores)
        self._write(arrays, self._records)
        self._episodes_written += len(self._records)
        self._records = []
        self._scores = []
        self._rows = 0
