"""One seat's episodes as a Minari data set."""

import itertools
import re
import shutil
import warnings
from collections.abc import Iterator
from os import PathLike
from typing import Any

import gymnasium
import numpy as np

from lingerstone.agents.opponents import Table, specs_in
from lingerstone.agents.specs import is_built_in
from lingerstone.envs.records.decoding import decode
from lingerstone.envs.records.files import read_records
from lingerstone.envs.records.record import Record
from lingerstone.helpers.errors import InputError, brief, require_extra, whole_number
from lingerstone.helpers.files import checked_path

from .parquet import is_parquet

EPISODES_AT_ONCE = 500


def place_for(dataset_id: Any) -> Any:
    """The folder that Minari would give this id, which must be free."""
    require_extra("data", "Minari", "minari", "h5py")
    from minari.storage import get_dataset_path

    if not (isinstance(dataset_id, str) and re.fullmatch(r"([\w-]{2,}/)*[\w-]+-v\d+", dataset_id)):
        raise InputError(f"a Minari id looks like cards/search-v0, not {brief(dataset_id)}")
    if (folder := get_dataset_path(dataset_id)).exists():
        raise InputError(f"Minari has a data set {dataset_id} already; choose another id")
    return folder


def export_minari(
    path: str | PathLike[str],
    dataset_id: str,
    seat: int | None = None,
    opponents: Table | None = None,
) -> Any:
    """Store one seat's side of a file of records in Minari, as our Gymnasium environment gives it.

    Args:
        path: Records of one table. Those in which the seat never plays are left out.
        dataset_id: A new id, such as `cards/search-v0`.
        seat: By default `i % players` in record `i`, which is where `collect` puts its agent.
        opponents: Specs for `recover_environment()`; by default the first record's other seats.
            Those must be built-in agents, so that no name in a file is ever imported.

    Returns:
        The `minari.MinariDataset`.
    """
    if is_parquet(checked_path(path)):
        raise InputError(f"{path} is Parquet, and Minari is made from records; collect as .jsonl")
    folder, records = place_for(dataset_id), read_records(path)
    import minari

    if (first := next(records, None)) is None:
        raise InputError(f"{path} has no records")
    rules = first.rules
    seat = None if seat is None else whole_number("seat", seat, 0, rules.players - 1)
    mine, *others = first.seats[seat or 0 :] + first.seats[: seat or 0]
    if opponents is None and not all(map(_is_one_of_ours, others)):
        raise InputError(
            f"say which opponents the environment has; the records name {brief(others)}"
        )
    specs = specs_in([others if opponents is None else opponents])
    if not all(isinstance(spec, str) for spec in specs):
        raise InputError("Minari can store opponents only by their specs, such as counter")
    table = "+".join(specs[:1] if len(set(specs)) == 1 else specs)
    name = f"lingerstone/{rules.game.title().replace('_', '')}-v0"
    env = gymnasium.make(f"lingerstone:{name}", opponents=table, seat=seat, **rules.options)
    episodes = _episodes(itertools.chain([first], records), first, seat)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`.*` is set to None")  # the author, and the like
            dataset = minari.create_dataset_from_buffers(dataset_id, [], env, algorithm_name=mine)
        while lot := list(itertools.islice(episodes, EPISODES_AT_ONCE)):
            dataset.update_dataset_from_buffer(lot)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)  # it was not there before
        raise
    return dataset


def _is_one_of_ours(name: str) -> bool:
    found = re.fullmatch(r"(\w+)(:\w+=[\w.]+(,\w+=[\w.]+)*)?", name)
    return bool(found and is_built_in(found[1]))


def _episodes(records: Iterator[Record], first: Record, fixed: int | None) -> Iterator[Any]:
    from minari.data_collector import EpisodeBuffer

    for number, record in enumerate(records):
        if record.rules != first.rules:
            raise InputError(f"record {number + 1} is of {record.rules}, not {first.rules}")
        seat = number % record.rules.players if fixed is None else fixed
        arrays, _ = decode(record.rules, [record.script()])
        own = {name: array[arrays["seat"] == seat] for name, array in arrays.items()}
        if not (steps := len(own["action"])):
            continue
        own["truncated"][-1] |= record.ending == "unfinished"
        last = record.replay().store.observe(seat)
        yield EpisodeBuffer(
            observations={name: np.vstack([own[name], last[name]]) for name in last},
            actions=own["action"].tolist(),
            rewards=own["reward"].tolist(),
            terminations=own["terminated"].tolist(),
            truncations=own["truncated"].tolist(),
            infos={"seat": np.full(steps + 1, seat)},
        )
