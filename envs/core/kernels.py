"""The compiled functions by which Python acts on a `GameStore`'s arrays, and on seats' logs.

`states`, `spans` and `words` are the store's arrays of those names. `rows` (int64) chooses some of
its games, and `seats` (int64) has a seat for each of those. Nothing here is checked.
"""

import numpy as np

from lingerstone.envs.engine import log, log_words, news, scoring, seat_log
from lingerstone.envs.engine.bits import CARDS, Seat
from lingerstone.envs.engine.dealing import deal_deck, start_episode
from lingerstone.envs.engine.intrinsics import copy_record
from lingerstone.envs.engine.jit import inline, kernel
from lingerstone.envs.engine.observation import (
    around,
    forget_hidden,
    write_hidden,
    write_mask,
    write_observation,
)
from lingerstone.envs.engine.policies import call_policy
from lingerstone.envs.engine.state import Array
from lingerstone.envs.engine.streams import FOR_NEXT_EPISODE, Seed, random_member, substream

from .moves import deal_next, is_legal, move

# What `play_if_legal` returns in place of news.
REFUSED = -1
NO_ROOM = -2

DEALER_BY_RULE = -1  # in place of a seat, for `start`

HISTORY_COLUMNS = ("seat", "card", "place", "outcome", "taker", "drawn", "deal_over")
_SEAT, _CARD, _PLACE, _OUTCOME, _TAKER, _DRAWN, _DEAL_OVER = range(len(HISTORY_COLUMNS))
_TRICK_WON, _PICKED_UP = 1, 2  # outcomes
NO_ENTRY = -1  # in a history


# A store of one game.


@kernel(hot=True, holds_gil=True)
def following_seed(states: Array) -> Seed:
    """The seed of the episode that comes after this one."""
    return substream(states[0].seed, FOR_NEXT_EPISODE)


@kernel(hot=True, holds_gil=True)
def start_following(states: Array, spans: Array, words: Array) -> Seat:
    """Deal the next episode over this one, and return the seat to move."""
    log.clear_episode(spans[0], words)
    start_episode(states[0], substream(states[0].seed, FOR_NEXT_EPISODE))
    log.note_deal(states[0], spans[0], words)
    return states[0].player


@kernel(hot=True, holds_gil=True)
def play_if_legal(states: Array, spans: Array, words: Array, card: int, deal_on: bool) -> int:
    """Play a card and return the news; or change nothing, and return REFUSED or NO_ROOM."""
    if not is_legal(states[0], card):
        return REFUSED
    if log.lacks_room(spans[0], words):
        return NO_ROOM
    return move(states[0], spans[0], words, card, deal_on)


@kernel(hot=True, holds_gil=True)
def observe_one(states: Array, seat: Seat, observation: Array, mask: Array) -> None:
    """Fill in a seat's observation, int8 `[size]`, and its mask, int8 `[52]`."""
    write_observation(states[0], seat, observation)
    write_mask(states[0], seat, mask)


@kernel
def deal_on(states: Array, spans: Array, words: Array) -> None:
    deal_next(states[0], spans[0], words)


@kernel
def redraw(states: Array, spans: Array, words: Array, stock: Array) -> None:
    """Take back the draw just made, put the stock in this order, and draw its top card instead."""
    state = states[0]
    for depth in range(len(stock)):
        state.deck[state.stock_top - 1 + depth] = stock[depth]
    last_play = spans[0].base + spans[0].end - 1
    words[last_play] = log.redraw(state, words[last_play])


@kernel(allocates=True)
def open_log(states: Array, words: Array) -> Array:
    """A game's log in the form of a seat's, but with every draw showing, and no hand."""
    seen = np.empty(len(words), np.int64)
    length = seat_log.censor(states[0], words, 0, len(words), seat_log.EVERYBODY, seen, 0)
    return seen[:length]


# A store of any number of games.


@kernel(hot=True, holds_gil=True)
def start(
    states: Array, spans: Array, words: Array, seed: Seed, dealer: int, plans: int, deal: int
) -> None:
    """Deal game i from `seed + i`, as deal number `deal` of its match.

    Each game gets an equal share of `words`, which must already begin with its `plans` entries.
    """
    capacity = len(words) // len(states)
    for row in range(len(states)):
        state = states[row]
        start_episode(state, seed + np.uint64(row))
        state.deal = deal
        if dealer != DEALER_BY_RULE:
            state.dealer = dealer
            deal_deck(state)
        span = spans[row]
        span.base = row * capacity
        span.capacity = capacity
        span.plans = plans
        span.end = plans * log_words.ENTRY_WORDS
        span.whole = 1
        log.note_deal(state, span, words)


@kernel
def forfeit(states: Array) -> None:
    """End every game as a forfeit by its seat to move."""
    for row in range(len(states)):
        scoring.forfeit(states[row])


@kernel
def replay(states: Array, spans: Array, words: Array, cards: Array) -> None:
    """Play the same legal cards in every game. Each log must have room for them."""
    for row in range(len(states)):
        for card in cards:
            move(states[row], spans[row], words, card, True)


@kernel(allocates=True)
def random_legal(states: Array, rows: Array) -> Array:
    """int64 `[rows]`: a random legal card in each row, drawn from that game's own stream."""
    cards = np.empty(len(rows), np.int64)
    for index, row in enumerate(rows):
        cards[index] = random_member(states[row].player_stream, states[row].legal)
    return cards


@kernel(allocates=True)
def ask_policy(states: Array, rows: Array, function: int, parameters: int) -> Array:
    """int64 `[rows]`: the card that a `CompiledPolicy`, given by its addresses, plays in each."""
    cards = np.empty(len(rows), np.int64)
    for index, row in enumerate(rows):
        cards[index] = call_policy(function, states[row], parameters)
    return cards


@kernel
def observe(states: Array, rows: Array, seats: Array, observations: Array, masks: Array) -> None:
    """Fill in `observations`, int8 `[rows, size]`, and `masks`, int8 `[rows, 52]`."""
    for index in range(len(rows)):
        write_observation(states[rows[index]], seats[index], observations[index])
        write_mask(states[rows[index]], seats[index], masks[index])


@kernel
def observe_everything(states: Array, observation_size: int, out: Array) -> None:
    """Fill each row of `out` with seat 0's observation, and then all that is hidden."""
    for row in range(len(states)):
        write_observation(states[row], 0, out[row])
        write_hidden(states[row], out[row], observation_size)


@kernel(allocates=True)
def legal_masks(states: Array) -> Array:
    """int8 `[games, 52]`: the legal cards of the seat to move in every game."""
    masks = np.empty((len(states), CARDS), np.int8)
    for row in range(len(states)):
        write_mask(states[row], states[row].player, masks[row])
    return masks


@kernel
def note_fresh_deals(states: Array, spans: Array, words: Array) -> None:
    """Begin the log of each game that has been dealt, but whose episode has had no play yet."""
    for row in range(len(states)):
        state = states[row]
        has_been_dealt = state.active != 0
        if has_been_dealt and state.deal == 0 and state.plays == 0:
            log.note_deal(state, spans[row], words)


@kernel
def clear_episode(spans: Array, words: Array, row: int) -> None:
    log.clear_episode(spans[row], words)


@kernel(hot=True, holds_gil=True)
def relocate(spans: Array, rows: Array, capacities: Array, old: Array, new: Array, top: int) -> int:
    """Copy these rows' logs from `old` into spans of these capacities, from `new[top]` on.

    Returns the index in `new` at which the last of those spans ends.
    """
    for index in range(len(rows)):
        span = spans[rows[index]]
        for place in range(span.end):
            new[top + place] = old[span.base + place]
        span.base = top
        span.capacity = capacities[index]
        top += span.capacity
    return top


# It holds the GIL so that no other thread plays on between the counting and the writing.
@kernel(allocates=True, holds_gil=True)
def censor(
    states: Array, spans: Array, words: Array, rows: Array, seats: Array, seen_states: Array
) -> tuple[Array, Array]:
    """Copy what each seat may know of its game's state into `seen_states`, and return its log.

    The logs leave out what has been sealed. They are returned as `seen` and `starts`; see below.
    """
    keeps_history = len(words) > 0
    most_words = 0
    if keeps_history:
        for index in range(len(rows)):
            span = spans[rows[index]]
            most_words += span.end - span.begin - span.sealed[seats[index]]
    seen = np.empty(most_words, np.int64)
    starts = np.zeros(len(rows) + 1, np.int64)
    for index in range(len(rows)):
        state = states[rows[index]]
        seat = seats[index]
        copy_record(seen_states[index], state)
        forget_hidden(seen_states[index], seat)
        if keeps_history:
            span = spans[rows[index]]
            first = span.base + span.begin + span.sealed[seat]
            stop = span.base + span.end
            at = starts[index]
            starts[index + 1] = seat_log.censor(state, words, first, stop, seat, seen, at)
    seen[starts[-1] :] = 0  # unwritten memory could hold anything, another seat's log included
    return seen, starts


# Seats' logs, laid end to end: log i is `seen[starts[i] : starts[i + 1]]`, and is that of seats[i].


@kernel
def write_history(seen: Array, starts: Array, seats: Array, players: int, out: Array) -> None:
    """Write each log's last plays at the end of its row of `out`, int8 `[logs, length, columns]`.

    `out` must start full of NO_ENTRY.
    """
    for index in range(len(out)):
        unfilled = out.shape[1]
        for at in range(starts[index + 1] - 1, starts[index] - 1, -1):
            if unfilled == 0:
                break
            if seat_log.is_play(seen[at]):
                unfilled -= 1
                write_play(seen[at], seats[index], players, out[index, unfilled])


@inline
def write_play(play: int, me: Seat, players: int, columns: Array) -> None:
    """Fill in the HISTORY_COLUMNS of one play, with seats counted leftward from `me`."""
    # Arithmetic, because this runs for every play of every history, and branches would mispredict.
    won = (play & news.TRICK_WON) != 0
    picked_up = (play & news.PICKED_UP) != 0
    outcome = _TRICK_WON * won + _PICKED_UP * picked_up
    taker = around(players, news.taker_of(play) + players - me)
    drawn = news.drawn_of(play)
    saw_draw = ((play & news.DREW) != 0) & (drawn != news.UNSEEN)
    columns[_SEAT] = around(players, news.seat_of(play) + players - me)
    columns[_CARD] = news.card_of(play)
    columns[_PLACE] = log_words.place_of(play)
    columns[_OUTCOME] = outcome
    columns[_TAKER] = taker if outcome else NO_ENTRY
    columns[_DRAWN] = drawn if saw_draw else NO_ENTRY
    columns[_DEAL_OVER] = (play & news.DEAL_OVER) != 0


@kernel(allocates=True)
def count_new_plays(
    seen: Array, starts: Array, seats: Array, skips_forced: bool
) -> tuple[Array, Array]:
    """Count back through each log, up to and including the last play that its seat was asked for.

    With `skips_forced` a seat is not asked for a forced play. Returns the counts, int64 `[logs]`,
    and whether each log has no such play at all, bool `[logs]`.
    """
    counts = np.zeros(len(seats), np.int64)
    never_asked = np.ones(len(seats), np.bool_)
    for index in range(len(seats)):
        for at in range(starts[index + 1] - 1, starts[index] - 1, -1):
            word = seen[at]
            if not seat_log.is_play(word):
                continue
            counts[index] += 1
            skipped = skips_forced and (word & log_words.FORCED) != 0
            if news.seat_of(word) == seats[index] and not skipped:
                never_asked[index] = False
                break
    return counts, never_asked


@kernel(allocates=True)
def keep_last_deals(seen: Array, starts: Array) -> tuple[Array, Array, Array]:
    """Cut from each log all that comes before its last deal.

    Returns the new `seen` and `starts`, and whether each log has the start of a deal in it, bool
    `[logs]`. One that has not is kept whole.
    """
    logs = len(starts) - 1
    kept = np.zeros(starts[-1], np.int64)
    kept_starts = np.zeros(logs + 1, np.int64)
    has_deal = np.zeros(logs, np.bool_)
    for index in range(logs):
        stop = starts[index + 1]
        first = stop
        while first > starts[index] and not has_deal[index]:
            first -= 1
            has_deal[index] = seat_log.is_deal(seen[first])
        for offset in range(stop - first):
            kept[kept_starts[index] + offset] = seen[first + offset]
        kept_starts[index + 1] = kept_starts[index] + stop - first
    return kept, kept_starts, has_deal
