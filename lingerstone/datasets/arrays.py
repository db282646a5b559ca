"""A data set as arrays, from records or from Parquet, with a teacher's scores on request."""

import itertools
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import numpy as np

from lingerstone.agents.specs import Spec, make_bot
from lingerstone.envs.core.views import MAX_HISTORY
from lingerstone.envs.engine.bits import CARDS, Seat
from lingerstone.envs.objects import Record, read_records
from lingerstone.envs.players.asking import BotInOneGame
from lingerstone.envs.players.bots import Bot
from lingerstone.envs.players.memory import SUBJECT
from lingerstone.envs.records.arrays import decode_lines
from lingerstone.envs.records.decoding import Arrays
from lingerstone.envs.records.extras import Extras
from lingerstone.envs.records.files import numbered_lines
from lingerstone.helpers.errors import InputError, flag, whole_number
from lingerstone.helpers.files import checked_path

from .parquet import is_parquet, read_parquet

CHUNK_ROWS = 16_384
MAX_CHUNK_ROWS = 10**7


def read_arrays(
    path: str | PathLike[str],
    rows: int = CHUNK_ROWS,
    teacher: Spec | None = None,
    *,
    history: int = 0,
    features: bool = False,
    forecasts: bool = False,
    labels: bool = False,
) -> Iterator[dict[str, np.ndarray]]:
    """Stream a file of records, or Parquet from `collect`, as arrays with a row for each play.

    Args:
        path: Records are checked against the rules as they are decoded. Parquet may have been
            filtered and written again by another tool.
        rows: About how many to give at a time. Records come as whole episodes.
        teacher: An agent whose `scores` to add for every row of a file of records.
        history: Add `history`, of so many plays, and `new_plays`, as a network gets them in
            training. Like the observation, they hold only what the seat knew.
        features: Add `features`, as in `Views.features`.
        forecasts: Add `forecasts`, as in `Views.forecasts`.
        labels: Add what was hidden from the seat, for a loss and never for a policy: `hands` and
            `options`, as in `Labels`, and `rivals`, which has the name in each other seat.

    Yields:
        A dict of these arrays. None holds Python objects, so `np.savez` can store them.

        - `observation` and `action_mask`, int8: what the seat saw before it played.
        - `action`, int64: the card.
        - `seat`, int64, and `agent`, text: who played it.
        - `episode` and `deal`, int64: their numbers in the file and in the match, from 0.
        - `reward`, float32: what the seat earned until its next play, or until the end.
        - `returns`, float32: what it earned from this play to the end.
        - `terminated` and `truncated`, bool: set on each seat's last row of such an episode.
        - `ending`, text: `finished`, `truncated`, `forfeited` or `unfinished`.
        - `forced`, bool: there was only one legal card.
        - `scores`, float32 `[n, 52]`, if a teacher gave them: NaN for a card that has none.
    """
    file = checked_path(path)
    rows = whole_number("rows", rows, 1, MAX_CHUNK_ROWS)
    history = whole_number("history", history, 0, MAX_HISTORY)
    extras = Extras(
        history, flag("labels", labels), flag("features", features), flag("forecasts", forecasts)
    )
    if is_parquet(file):
        if teacher is not None:
            raise InputError("a teacher needs records; for Parquet, collect with scores=True")
        return read_parquet(file, rows, extras)
    chunks = decode_lines(numbered_lines(file), file, rows, extras)
    if teacher is None:
        return chunks
    if file.is_fifo():
        raise InputError(f"with a teacher the records are read twice, so {path} cannot be a pipe")
    return _with_scores(chunks, file, make_bot(teacher))


def _with_scores(chunks: Iterator[Arrays], file: Path, teacher: Bot) -> Iterator[Arrays]:
    """The decoder makes no views for a teacher to look at, so the records are read beside it."""
    score_rows = itertools.chain.from_iterable(
        scores_of(teacher, record, seed=episode)
        for episode, record in enumerate(read_records(file))
    )
    for chunk in chunks:
        scores = list(itertools.islice(score_rows, len(chunk["action"])))
        yield chunk | {"scores": np.array(scores)}


def scores_of(teacher: Bot, record: Record, seed: int, seat: Seat | None = None) -> np.ndarray:
    """float32 `[plays, 52]`: the teacher's score for each legal card, and NaN for the others.

    A teacher with memory has one for each seat, which `seed` begins. Given a `seat`, the rows of
    every other seat are all NaN.
    """
    teacher.check_fit(record.rules)
    in_game = BotInOneGame(teacher, seed, SUBJECT)
    scores = np.full((record.plays, CARDS), np.nan, np.float32)
    for row, (game, _) in enumerate(record.positions()):
        if seat in (None, game.player):
            for card, score in in_game.advise(game.view()).items():
                scores[row, card] = score
    return scores
