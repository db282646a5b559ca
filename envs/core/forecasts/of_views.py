"""From seats' logs to `Views.forecasts`. They depend on the view, and on nothing else."""

import functools

import numpy as np

from lingerstone.envs.core.events import last_deal
from lingerstone.envs.core.features import with_the_move
from lingerstone.envs.core.seen import Seen
from lingerstone.envs.core.store import GameStore
from lingerstone.envs.engine import seat_log
from lingerstone.envs.engine.bits import CARDS, SUITS, Seat
from lingerstone.envs.engine.intrinsics import copy_record, stack_floats
from lingerstone.envs.engine.jit import kernel
from lingerstone.envs.engine.state import MAX_PLAYERS, STATE, Array
from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import InputError

from .columns import row_size, write_rows
from .habits import HABIT, fade, first_habits
from .hindsight import learn_from_deal
from .holdings import fit_chances

DEALS_REMEMBERED = 10  # with the current one
SEATS_CACHED = 8192  # each takes a few kB. With more games at once, it is slower but the same
FIRST, CURRENT, END = range(3)  # the columns of `find_deals`


def forecasts_of(rules: Rules, seen: Seen, seats: Array) -> Array:
    """`Views.forecasts`, for `seats[i]` and what it has seen."""
    require_forecasts(rules)
    states = with_the_move(np.frombuffer(seen.states, STATE).copy(), seats)
    assert rules.max_plays  # Rolling Stone always has a limit
    longest_deal = rules.max_plays + 2  # in words: its heading and its plays, with one to spare
    words, starts = seen.last_words(DEALS_REMEMBERED * longest_deal)
    return forecasts_from(rules, states, words, find_deals(words, starts))


def require_forecasts(rules: Rules) -> None:
    if not rules.facts.picks_up_tricks:
        raise InputError(f"forecasts exist only for rolling_stone, and this is {rules.game}")


def forecasts_from(rules: Rules, states: Array, words: Array, deals: Array) -> Array:
    """The same for the seat to move in each of `states`, which are overwritten.

    `words` has those seats' logs, and `deals` says where, as `find_deals` would. The states and
    the plays need not be censored, since nothing that is hidden from the seat is read.
    """
    seats = states["player"]
    any_state = _any_state_of(rules)
    joined = b"".join(
        _habits_after(any_state, seat, words[first:current].tobytes())
        for seat, (first, current, _end) in zip(seats.tolist(), deals.tolist(), strict=True)
    )
    habits = np.frombuffer(bytearray(joined), HABIT).reshape(-1, rules.players)

    forecasts = np.zeros((len(states), SUITS, row_size(rules.players)), np.float32)
    write_forecasts(states, words, deals, habits, forecasts)
    return forecasts


@functools.lru_cache
def _any_state_of(rules: Rules) -> bytes:
    """A state to picture finished deals in. Only its rules count, and its cards are overwritten."""
    return GameStore.dealt(rules, 1, 0).states.tobytes()


@functools.lru_cache(SEATS_CACHED)
def _habits_after(any_state: bytes, seat: Seat, finished_deals: bytes) -> bytes:
    """The bytes of HABIT `[players]`, once the seat has learned from these words of its log.

    A seat needs the same ones at each of its turns in a deal, and builds on them in the next. They
    depend on the arguments alone, so the cache changes no forecast.
    """
    pictures = np.frombuffer(bytearray(any_state), STATE)
    if not finished_deals:
        return first_habits(int(pictures["players"][0])).tobytes()
    words = np.frombuffer(finished_deals, np.int64)
    last = last_deal(words).copy()
    before = _habits_after(any_state, seat, words[: -len(last)].tobytes())
    habits = np.frombuffer(bytearray(before), HABIT)
    learn_from_finished(pictures, seat, last, habits)
    return habits.tobytes()


@kernel(allocates=True)
def find_deals(words: Array, starts: Array) -> Array:
    """int64 `[logs, 3]`: where in `words` each log's remembered deals lie.

    The columns are the start of the first of them, the start of the current one, and the log's end.
    """
    deals = np.empty((len(starts) - 1, 3), np.int64)
    for log in range(len(deals)):
        deals[log, FIRST] = deals[log, CURRENT] = deals[log, END] = starts[log + 1]
        found = 0
        for index in range(starts[log + 1] - 1, starts[log] - 1, -1):
            if seat_log.is_deal(words[np.uint64(index)]) and found < DEALS_REMEMBERED:
                deals[log, FIRST] = index
                if found == 0:
                    deals[log, CURRENT] = index
                found += 1
    return deals


@kernel
def learn_from_finished(pictures: Array, me: Seat, deal: Array, habits: Array) -> None:
    leanings = stack_floats(MAX_PLAYERS, CARDS)  # of no use once a deal is over
    learn_from_deal(pictures[0], me, deal, habits, leanings)
    for habit in habits:
        fade(habit)


@kernel(allocates=True)
def write_forecasts(states: Array, words: Array, deals: Array, habits: Array, out: Array) -> None:
    """Learn from each current deal, and then forecast. `states` and `habits` are changed."""
    picture = np.empty(1, states.dtype)[0]
    chances = stack_floats(MAX_PLAYERS, CARDS)
    for game in range(len(states)):
        state = states[game]
        copy_record(picture, state)
        deal = words[deals[game, CURRENT] : deals[game, END]]
        learn_from_deal(picture, state.player, deal, habits[game], chances)

        # `chances` now holds the leanings, which are the weights that the fit starts from. The
        # state becomes a picture of the position, in which a rival has only what it picked up.
        for seat in range(state.players):
            if seat != state.player:
                state.hands[seat] = state.known[seat]
        fit_chances(state, chances)
        write_rows(state, chances, habits[game], out[game])
