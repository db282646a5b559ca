"""Turning many transcripts into arrays, with a row for each card played.

One compiled pass plays every episode again, and so also checks it against the rules. It can only
say which episode is at fault. `Record.replay` says where and why.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from lingerstone.envs.core.layout import observation_size
from lingerstone.envs.core.moves import is_legal
from lingerstone.envs.core.public_state import ENDINGS
from lingerstone.envs.engine import log, news
from lingerstone.envs.engine.bits import CARDS, CardSet, count, has, only
from lingerstone.envs.engine.dealing import deal_deck
from lingerstone.envs.engine.jit import inline, kernel, outline
from lingerstone.envs.engine.log_words import play_word
from lingerstone.envs.engine.observation import write_mask, write_observation
from lingerstone.envs.engine.scoring import ending, forfeit
from lingerstone.envs.engine.state import (
    BETWEEN_DEALS,
    FORFEITED,
    MAX_PLAYERS,
    PLAYING,
    POINT,
    STATE,
    Array,
    State,
)
from lingerstone.envs.games.play import play
from lingerstone.envs.games.rules import Rules, blank_state

from .extras import NO_EXTRAS, Extras, Trail, extra_arrays
from .transcripts import (
    DEALT_BY,
    END_OF_EPISODE,
    PLAYS,
    RESHUFFLE,
    STATED_RESULT,
    UNREADABLE,
    Transcript,
    count_plays,
    tokenize,
)

Arrays: TypeAlias = dict[str, np.ndarray]  # columns by name, each with a row for every play

TOTALS_TOLERANCE = 0.005  # a record may round its totals to two places
FAULT = -1  # in place of a position in the tokens, once an episode has broken the rules

_ENDING_OF_STATUS = np.array([ENDINGS.get(status, "") for status in range(max(ENDINGS) + 1)])


class Columns(NamedTuple):
    """The arrays that the kernel fills. docs/data.md says what each holds."""

    observation: Array
    action_mask: Array
    action: Array
    seat: Array
    episode: Array
    deal: Array
    reward: Array
    returns: Array
    terminated: Array
    truncated: Array
    forced: Array

    @classmethod
    def blank(cls, rows: int, players: int) -> "Columns":
        return cls(
            observation=np.empty((rows, observation_size(players)), np.int8),
            action_mask=np.empty((rows, CARDS), np.int8),
            action=np.empty(rows, np.int64),
            seat=np.empty(rows, np.int64),
            episode=np.empty(rows, np.int64),
            deal=np.empty(rows, np.int64),
            reward=np.empty(rows, np.float32),
            returns=np.empty(rows, np.float32),
            terminated=np.zeros(rows, bool),
            truncated=np.zeros(rows, bool),
            forced=np.zeros(rows, bool),
        )


class Decoded(NamedTuple):
    """What came of decoding some transcripts."""

    arrays: Arrays  # the plays of every episode before the first faulty one
    faulty: int | None  # that episode's index among the transcripts, if there is one


def decode(
    rules: Rules,
    transcripts: Sequence[Transcript],
    first_episode: int = 0,
    extras: Extras = NO_EXTRAS,
) -> Decoded:
    """Decode episodes that share these rules, and number them from `first_episode`."""
    (arrays, faulty), trail = _run_decoder(rules, transcripts, keep_trail=any(extras))
    episodes = arrays["episode"]
    statuses = _stated_results(transcripts)["status"]
    names = _seat_names(transcripts)
    arrays["ending"] = _ENDING_OF_STATUS.take(statuses).take(episodes)
    arrays["agent"] = names.take(episodes * rules.players + arrays["seat"])
    if any(extras):
        set_up = np.array([bool(one.start) for one in transcripts])
        arrays |= extra_arrays(extras, rules, trail, episodes, names, set_up)
    arrays["episode"] += first_episode
    return Decoded(arrays, faulty)


def _stated_results(transcripts: Sequence[Transcript]) -> np.ndarray:
    return np.frombuffer(bytearray().join([one.result for one in transcripts]), STATED_RESULT)


def _seat_names(transcripts: Sequence[Transcript]) -> np.ndarray:
    """str `[episodes, players]`. Few tables differ, and converting each only once saves time."""
    tables: dict[tuple[str, ...], int] = {}
    numbers = [tables.setdefault(one.seats, len(tables)) for one in transcripts]
    return np.array(list(tables), str).take(numbers, axis=0)


def decode_numbers(rules: Rules, transcripts: Sequence[Transcript]) -> Decoded:
    """Like `decode`, but without the two columns of text, `ending` and `agent`."""
    decoded, _trail = _run_decoder(rules, transcripts, keep_trail=False)
    return decoded


def _run_decoder(
    rules: Rules, transcripts: Sequence[Transcript], keep_trail: bool
) -> tuple[Decoded, Trail]:
    tokens = tokenize(transcripts)
    blank = blank_state(rules)
    states = np.frombuffer(bytearray().join([one.start or blank for one in transcripts]), STATE)
    results = _stated_results(transcripts)
    columns = Columns.blank(count_plays(tokens), rules.players)
    trail = Trail.blank(len(columns.action) if keep_trail else 0)

    rows, episodes = decode_episodes(tokens, states, results, columns, trail)

    arrays = {name: column[:rows] for name, column in columns._asdict().items()}
    return Decoded(arrays, episodes if episodes < len(transcripts) else None), trail


@kernel(allocates=True)
def decode_episodes(
    tokens: Array, states: Array, results: Array, columns: Columns, trail: Trail
) -> tuple[int, int]:
    """Play the episodes, and fill the columns, and the trail unless it is empty. Stop at a fault.

    `states` has each episode's state before its first deal, and `results` its STATED_RESULT.
    Returns how many rows are good, and how many episodes.
    """
    total_before = np.empty(len(columns.action), np.int64)  # of each row's seat, as it played
    total_at_next_play = np.empty(MAX_PLAYERS, np.int64)
    position = 0  # in the tokens
    row = 0
    for episode in range(len(states)):
        state = states[episode]
        first_row = row
        position, row = play_episode(state, tokens, position, columns, trail, total_before, row)
        if results[episode].status == FORFEITED and state.status == PLAYING:
            forfeit(state)
        if position == FAULT or not ends_as_stated(state, results[episode]):
            return first_row, episode
        columns.episode[first_row:row] = episode
        write_outcomes(state, columns, total_before, total_at_next_play, first_row, row)
    return row, len(states)


@inline
def play_episode(
    state: State,
    tokens: Array,
    position: int,
    columns: Columns,
    trail: Trail,
    total_before: Array,
    row: int,
) -> tuple[int, int]:
    """Returns the position of the next episode's tokens, or FAULT; and the next free row."""
    already_dealt = state.active != 0  # it begins from a position
    while tokens[position] != END_OF_EPISODE:
        if not already_dealt and not deal_as_written(state, tokens, position):
            return FAULT, row
        already_dealt = False
        after_deck = position + 1 + count(state.pack)
        position, row = play_deal(state, tokens, after_deck, columns, trail, total_before, row)
        if position == FAULT:
            return FAULT, row
    return position + 1, row


@outline
def deal_as_written(state: State, tokens: Array, position: int) -> bool:
    """Deal from the dealer's mark at `position` and the deck after it, if the rules allow that."""
    dealer = tokens[position] - DEALT_BY
    follows_a_deal = state.active != 0
    if follows_a_deal:
        if state.status != BETWEEN_DEALS or dealer != (state.dealer + 1) % state.players:
            return False
        state.deal += 1
    if not 0 <= dealer < state.players:
        return False
    if not stack_deck(state, tokens, position + 1, state.pack):
        return False
    state.dealer = dealer
    deal_deck(state)
    return True


@inline
def stack_deck(state: State, tokens: Array, position: int, cards: CardSet) -> bool:
    """Copy tokens from `position` into the deck. Returns whether they were exactly these cards."""
    remaining = cards
    for place in range(count(cards)):
        card = tokens[position + place]
        if card >= CARDS or not has(remaining, card):
            return False
        state.deck[place] = card
        remaining ^= only(card)
    return True


@outline
def play_deal(
    state: State,
    tokens: Array,
    after_deck: int,
    columns: Columns,
    trail: Trail,
    total_before: Array,
    row: int,
) -> tuple[int, int]:
    """Returns the position of the mark after the deal's plays, or FAULT; and the next free row."""
    next_stock = after_deck
    position = after_deck
    while tokens[position] < PLAYS:  # pass over the reshuffled stocks
        position += 1
    position += 1

    while tokens[position] <= UNREADABLE:
        card = np.int64(tokens[position])
        if not is_legal(state, card):
            return FAULT, row
        write_decision(state, card, columns, row)
        total_before[row] = state.totals[state.player]
        if len(trail.plays):
            trail.states[row] = state
        place = count(state.trick)
        out_of_play = state.gone | state.trick | only(card)
        happened = play(state, card)
        if happened & news.RESHUFFLED:
            # The engine has shuffled and drawn at random. Redo that in the recorded order.
            reshuffled = out_of_play & ~state.gone
            if tokens[next_stock] != RESHUFFLE:
                return FAULT, row
            if not stack_deck(state, tokens, next_stock + 1, reshuffled):
                return FAULT, row
            happened = log.redraw(state, happened)
            next_stock += 1 + state.stock_end
        if len(trail.plays):
            trail.plays[row] = play_word(happened, place, columns.forced[row])
        position += 1
        row += 1

    if tokens[next_stock] != PLAYS:  # a reshuffle is listed that never happened
        return FAULT, row
    return position, row


@inline
def write_decision(state: State, card: int, columns: Columns, row: int) -> None:
    """Fill in what is known of a row before its card is played."""
    seat = state.player
    write_observation(state, seat, columns.observation[row])
    write_mask(state, seat, columns.action_mask[row])
    columns.action[row] = card
    columns.seat[row] = seat
    columns.deal[row] = state.deal
    columns.forced[row] = count(state.legal) == 1


@inline
def write_outcomes(
    final: State,
    columns: Columns,
    total_before: Array,
    total_at_next_play: Array,
    first_row: int,
    end_row: int,
) -> None:
    """Fill in the rewards, returns and endings of an episode's rows, working back from its end."""
    for seat in range(MAX_PLAYERS):
        total_at_next_play[seat] = final.totals[seat]
    later_seats = 0  # the seats that have a row after this one
    for row in range(end_row - 1, first_row - 1, -1):
        seat = columns.seat[row]
        columns.reward[row] = (total_at_next_play[seat] - total_before[row]) / POINT
        columns.returns[row] = final.totals[seat] / POINT - total_before[row] / POINT
        if not has(later_seats, seat):
            columns.terminated[row], columns.truncated[row] = ending(final)
        total_at_next_play[seat] = total_before[row]
        later_seats |= only(seat)


@inline
def ends_as_stated(final: State, stated: np.void) -> bool:
    """Whether the episode came out as its STATED_RESULT says."""
    if final.status != stated["status"] or final.winners != stated["winners"]:
        return False
    if final.players != stated["players"]:
        return False
    agreeing = 0
    for seat in range(final.players):
        if abs(final.totals[seat] / POINT - stated["totals"][seat]) < TOTALS_TOLERANCE:
            agreeing += 1
    return agreeing == final.players
