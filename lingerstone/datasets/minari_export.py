"""One agent's side of a file of records, as a Minari data set."""

import itertools
import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from typing import Any

import gymnasium
import numpy as np

from lingerstone.agents.names import is_built_in
from lingerstone.agents.opponents import Table, members_of
from lingerstone.envs.engine.bits import Seat
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import Record, read_records
from lingerstone.envs.records.decoding import decode_numbers
from lingerstone.helpers.errors import InputError, brief, flag, whole_number

from .flat import FlatObservation, flatten
from .minari_writer import dataset_writer, free_folder_for
from .seats import agents_seat, names_from

MAX_TABLES = 1000  # in the pool of a recovered environment

# A name, and perhaps settings whose values are plain words or numbers.
_PLAIN_SPEC = re.compile(r"(?P<name>\w+)(:\w+=[\w.]+(,\w+=[\w.]+)*)?")


def export_minari(
    path: str | PathLike[str],
    dataset_id: str,
    seat: int | None = None,
    opponents: Table | None = None,
    *,
    agent: str | None = None,
    flat: bool = False,
) -> Any:
    """Store one agent's side of a file of records in Minari, as our Gymnasium environment gives it.

    The data set appears whole or not at all, under `MINARI_DATASETS_PATH` or else `~/.minari`.

    Args:
        path: Records that share their rules. Those in which the agent never plays are left out.
        dataset_id: A new id, such as `cards/search-v0`.
        seat: Take this seat of every record, whoever has it, instead of following one agent.
        opponents: Specs for `recover_environment()`; by default the tables that the records name.
            Those must be built-in agents, so that no name in a file is ever imported. If they
            name over 1,000, as against `strangers`, it is those of 1,000 records drawn at random.
        agent: The name to follow from seat to seat. By default each record gives the seat of its
            `subject`, or of the user of the environment that made it.
        flat: Make each observation one float32 vector that ends with the action mask, in a `Box`.

    Returns:
        The `minari.MinariDataset`.
    """
    flat = flag("flat", flat)
    if seat is not None and agent is not None:
        raise InputError("give either a seat or an agent to follow, not both")
    free_folder_for(dataset_id)
    records = read_records(path)
    first = next(records, None)
    if first is None:
        raise InputError(f"{path} has no records")
    rules = first.rules
    if seat is not None:
        seat = whole_number("seat", seat, 0, rules.players - 1)

    given_table = None if opponents is None else _table_text(members_of(opponents))
    # Without a table given, the opponents are known only at the end. Any will do for the spaces.
    env = _environment(rules, given_table or "random", seat, flat)
    agents_seen: Counter[str] = Counter()
    tables: list[str] = []

    def episodes() -> Iterator[Any]:
        for record, own_seat in _with_seats(path, first, records, seat, agent):
            name, *others = names_from(record, own_seat)
            agents_seen[name] += 1
            tables.append(given_table or _built_in_table(others))
            episode = _episode(record, own_seat, flat)
            if episode is not None:
                yield episode

    with dataset_writer(dataset_id, env) as writer:
        if writer.add_episodes(episodes()) == 0:
            raise InputError(f"{' and '.join(agents_seen)} never plays a card in {path}")
        writer.describe(", ".join(agents_seen), _environment(rules, _pool_of(tables), seat, flat))

    import minari

    return minari.load_dataset(dataset_id)


def check_export(dataset_id: str, rules: Rules, opponents: Table) -> None:
    """Refuse, before any game is played, what `export_minari` would refuse afterwards."""
    free_folder_for(dataset_id)
    _environment(rules, _table_text(members_of(opponents)), seat=None, flat=False)


def _with_seats(
    path: str | PathLike[str],
    first: Record,
    later: Iterable[Record],
    seat: Seat | None,
    agent: str | None,
) -> Iterator[tuple[Record, Seat]]:
    """Each record with the seat to export: `seat` if there is one, or else the agent's."""
    for number, record in enumerate(itertools.chain([first], later), 1):
        if record.rules != first.rules:
            raise InputError(f"{path}, record {number} is of {record.rules}, not {first.rules}")
        try:
            own_seat = agents_seat(record, agent, number - 1) if seat is None else seat
        except InputError as error:
            raise InputError(f"{path}, record {number}: {error}") from None
        yield record, own_seat


def _pool_of(tables: list[str]) -> str | dict[str, int]:
    """The records' only table, or else a pool with the weight that each has among them."""
    counts = Counter(tables)
    if len(counts) > MAX_TABLES:
        counts = Counter(random.Random(0).sample(tables, MAX_TABLES))
    return dict(counts) if len(counts) > 1 else tables[0]


def _built_in_table(names: Sequence[str]) -> str:
    """The table that a record's names stand for. Any other name could make us import a module."""
    for name in names:
        spec = _PLAIN_SPEC.fullmatch(name)
        if not (spec and is_built_in(spec["name"])):
            raise InputError(
                f"say which opponents the environment has; the records name {brief(names)}"
            )
    return _table_text(names)


def _table_text(specs: Sequence[Any]) -> str:
    """A table as an environment's spec stores it: `basic`, or `basic+counter+random`."""
    if not all(isinstance(spec, str) for spec in specs):
        raise InputError("Minari can store opponents only by their specs, such as counter")
    return specs[0] if len(set(specs)) == 1 else "+".join(specs)


def _environment(
    rules: Rules, opponents: str | dict[str, int], seat: Seat | None, flat: bool
) -> gymnasium.Env:
    name = rules.title.replace(" ", "")
    env_id = f"lingerstone:lingerstone/{name}-v0"  # the prefix makes Gymnasium import the package
    try:
        env = gymnasium.make(env_id, opponents=opponents, seat=seat, **rules.options)
    except InputError as error:
        raise InputError(f"a Minari data set needs a Gymnasium environment, but {error}") from None
    return FlatObservation(env) if flat else env


def _episode(record: Record, seat: Seat, flat: bool) -> Any:
    """One seat's steps as a `minari.EpisodeBuffer`, or None if it never plays."""
    from minari.data_collector import EpisodeBuffer

    arrays = decode_numbers(record.rules, [record.transcript()]).arrays
    own = {name: array[arrays["seat"] == seat] for name, array in arrays.items()}
    steps = len(own["action"])
    if steps == 0:
        return None
    if record.ending == "unfinished":
        own["truncated"][-1] = True  # in Minari every episode ends one way or the other
    final_view = record.replay().view(seat)
    observations = {
        "observation": np.vstack([own["observation"], final_view.observation]),
        "action_mask": np.vstack([own["action_mask"], final_view.action_mask]),
    }
    return EpisodeBuffer(
        observations=flatten(observations) if flat else observations,
        actions=own["action"].tolist(),
        rewards=own["reward"].tolist(),
        terminations=own["terminated"].tolist(),
        truncations=own["truncated"].tolist(),
        infos={"seat": np.full(steps + 1, seat)},
    )
