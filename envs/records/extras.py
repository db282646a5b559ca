"""The arrays that a data set gives on request: each seat's history, other inputs and labels.

The decoder has just played every card, so it has the legal cards already. A row's history and
options are those of the rows before it.
"""

from typing import NamedTuple

import numpy as np

from lingerstone.envs.core.features import features_of
from lingerstone.envs.core.forecasts.of_views import (
    DEALS_REMEMBERED,
    forecasts_from,
    require_forecasts,
)
from lingerstone.envs.core.kernels import HISTORY_COLUMNS, NO_ENTRY, write_play
from lingerstone.envs.core.labels import as_masks, going_left
from lingerstone.envs.core.views import checked_history
from lingerstone.envs.engine import news
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.engine.jit import kernel
from lingerstone.envs.engine.log_words import FORCED
from lingerstone.envs.engine.seat_log import SEEN_DEAL, SEEN_SETUP, censored_play
from lingerstone.envs.engine.state import STATE, Array
from lingerstone.envs.games.rules import Rules


class Extras(NamedTuple):
    """Which of them are wanted. `read_arrays` explains them."""

    history: int = 0
    labels: bool = False
    features: bool = False
    forecasts: bool = False


NO_EXTRAS = Extras()


class Trail(NamedTuple):
    """What the decoder notes of each of `n` plays, with nothing hidden."""

    plays: Array  # int64 [n]: its PLAY word, as in a game's log
    states: Array  # STATE [n]: the game, just before it

    @classmethod
    def blank(cls, rows: int) -> "Trail":
        return cls(np.empty(rows, np.int64), np.empty(rows, STATE))


def extra_arrays(
    wanted: Extras,
    rules: Rules,
    trail: Trail,
    episodes: np.ndarray,
    names: np.ndarray,
    set_up: np.ndarray,
) -> dict[str, np.ndarray]:
    """The wanted arrays by name.

    Args:
        wanted: Which.
        rules: Those of the episodes.
        trail: Of whole episodes.
        episodes: int64 `[n]`: the episode of each play, from 0 up.
        names: str `[episodes, players]`: who had each seat.
        set_up: bool `[episodes]`: whether it began from a position.
    """
    rows = len(episodes)
    states = trail.states[:rows]
    seats = states["player"].astype(np.int64)
    length = checked_history(rows, wanted.history, CARDS if wanted.labels else len(HISTORY_COLUMNS))
    options = np.zeros((rows, length), np.int64)
    arrays: dict[str, np.ndarray] = {}
    if length:
        history = np.full((rows, length, len(HISTORY_COLUMNS)), NO_ENTRY, np.int8)
        new_plays = np.empty(rows, np.int64)
        write_histories(trail, rules.players, episodes, history, options, new_plays)
        arrays |= {"history": history, "new_plays": new_plays}
    if wanted.labels:
        table = going_left(seats, rules.players)
        arrays["hands"] = as_masks(states["hands"][np.arange(rows)[:, None], table]).view(np.int8)
        arrays["rivals"] = names[episodes[:, None], table[:, 1:]]
        arrays["options"] = as_masks(options)
    if wanted.features:
        arrays["features"] = features_of(rules, states, seats)
    if wanted.forecasts:
        arrays["forecasts"] = _forecasts(rules, states, trail.plays[:rows], episodes, set_up)
    return arrays


def _forecasts(
    rules: Rules, states: Array, plays: Array, episodes: Array, set_up: Array
) -> np.ndarray:
    """Write out a log for each seat, with a word for each deal among the plays, and read those."""
    require_forecasts(rules)
    begins_episode = np.diff(episodes, prepend=-1) != 0
    begins_deal = begins_episode | (np.diff(states["deal"], prepend=-1) != 0)
    # A deal that began in progress is known by its second word, and the rest of it is not read.
    plays = np.where(begins_episode & set_up[episodes], SEEN_SETUP, plays)
    [firsts] = begins_deal.nonzero()
    hands = states["hands"][firsts]
    logs = [np.insert(plays, firsts, SEEN_DEAL | hands[:, seat]) for seat in range(rules.players)]

    # For each row, the three places that `find_deals` would give. Each deal so far adds one word.
    deal = begins_deal.cumsum() - 1
    first_of_episode = np.maximum.accumulate(deal * begins_episode)
    oldest = np.maximum(first_of_episode, deal - DEALS_REMEMBERED + 1)
    ends = np.arange(len(plays)) + deal + 1
    places = np.stack([firsts[oldest] + oldest, firsts[deal] + deal, ends], axis=1)
    places += states["player"][:, None].astype(np.int64) * len(logs[0])
    return forecasts_from(rules, states.copy(), np.concatenate(logs), places)


@kernel(allocates=True)
def write_histories(
    trail: Trail, players: int, episodes: Array, history: Array, options: Array, new_plays: Array
) -> None:
    """Fill the arrays as `Views.history`, `options_in` and `Views.new_plays` do in training."""
    length = history.shape[1]
    last_choice = np.zeros(players, np.int64)  # each seat's row, or else the episode's first
    first_row = 0
    for row in range(len(episodes)):
        if episodes[row] != episodes[first_row]:
            first_row = row
            last_choice[:] = row
        seat = news.seat_of(trail.plays[row])
        for earlier in range(max(first_row, row - length), row):
            place = length - (row - earlier)
            seen = censored_play(trail.plays[earlier], seat)
            write_play(seen, seat, players, history[row, place])
            options[row, place] = trail.states[earlier].legal
        new_plays[row] = row - last_choice[seat]
        if not trail.plays[row] & FORCED:
            last_choice[seat] = row
