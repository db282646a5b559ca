"""A data set as arrays, from records or from Parquet, with a teacher's scores on request."""

import itertools
from collections.abc import Iterator
from os import PathLike

import numpy as np

from lingerstone.agents.specs import Spec, make_agent
from lingerstone.envs.core.agents import AnyAgent, check_fit, opinion
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.records.arrays import Arrays, decode_file
from lingerstone.envs.records.files import read_records
from lingerstone.envs.records.record import Record
from lingerstone.helpers.errors import InputError, whole_number
from lingerstone.helpers.files import checked_path

from . import parquet

ROWS, MOST_ROWS = 16_384, 10**7


def read_arrays(
    path: str | PathLike[str], rows: int = ROWS, teacher: Spec | None = None
) -> Iterator[dict[str, np.ndarray]]:
    """Stream a file of records, or Parquet from `collect`, as arrays with a row for each play.

    Args:
        path: Records are checked against the rules as they are decoded.
        rows: About how many to give at a time. Records come as whole episodes.
        teacher: An agent whose `scores` to add for every row of a file of records.

    Yields:
        A dict of `observation`, `action_mask`, `action`, `seat`, `agent`, `episode`, `deal`,
        `reward`, `returns`, `terminated`, `truncated`, `ending`, `forced`, and perhaps `scores`.
    """
    file, rows = checked_path(path), whole_number("rows", rows, 1, MOST_ROWS)
    if parquet.is_parquet(file):
        if teacher is not None:
            raise InputError("a teacher needs records; for Parquet, collect with scores=True")
        return parquet.read_parquet(file, rows)
    lots = decode_file(file, rows)
    return lots if teacher is None else _with_scores(lots, read_records(file), make_agent(teacher))


def _with_scores(
    lots: Iterator[Arrays], records: Iterator[Record], teacher: AnyAgent
) -> Iterator[Arrays]:
    scores = itertools.chain.from_iterable(scores_of(teacher, record) for record in records)
    for lot in lots:
        yield lot | {"scores": np.array([*itertools.islice(scores, len(lot["action"]))])}


def scores_of(teacher: AnyAgent, record: Record, seat: int | None = None) -> np.ndarray:
    """float32 [play, card]: NaN for an illegal card, and for the plays of any other seat."""
    check_fit(teacher, record.rules)
    plays = sum(len(deal.plays) for deal in record.deals)
    scores = np.full((plays, CARDS), np.nan, np.float32)
    for row, (game, _) in zip(scores, record.positions(), strict=True):
        if seat in (None, game.player):
            thought = opinion(teacher, game.view())
            row[list(thought)] = list(thought.values())
    return scores
