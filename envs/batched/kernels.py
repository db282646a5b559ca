"""The loop that steps every arena: play, let compiled agents answer, pay, deal again, observe.

The *caller* is whoever steps the arena from Python. It gives each row an *order*, which is usually
a card. `run` carries out the order, and then plays on in that row for as long as no Python is
needed. A row's SEATING record says who sits where, and whom the row is waiting for.

`play_on` can do all of that, so read it first. Three paths exist only for speed: `play_short_way`,
the copy of the loop for games with no opponents, and the copies in `observe`. Each shows its gain
in `benchmarks/stepping.py`.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from lingerstone.envs.core.moves import deal_next, is_legal, move
from lingerstone.envs.engine import log, news
from lingerstone.envs.engine.bits import Seat, count, lowest
from lingerstone.envs.engine.dealing import start_episode
from lingerstone.envs.engine.intrinsics import copy_record
from lingerstone.envs.engine.jit import cold, inline, kernel, outline
from lingerstone.envs.engine.observation import write_mask, write_parts
from lingerstone.envs.engine.policies import call_policy
from lingerstone.envs.engine.scoring import ending, forfeit
from lingerstone.envs.engine.state import BETWEEN_DEALS, MAX_PLAYERS, PLAYING, POINT, Array, State
from lingerstone.envs.engine.streams import FOR_NEXT_EPISODE, FOR_SEAT, random_bits_at, substream
from lingerstone.envs.games.play import play

Seating: TypeAlias = State  # one SEATING record, passed by reference like a state

# An order is a card to play, or one of these.
WAIT = -1  # play nothing
RESTART = -2  # deal the row's next episode
BEGIN = -3  # take up an episode that has already been dealt
FORFEIT = -4  # the seat to move forfeits
TAKE_OVER = -5  # as BEGIN, but the caller gets the seat to move instead of one that is drawn

# `when_over` is the order that a finished game gets in place of its card, or one of these.
ILLEGAL = -6  # a card for a finished game is illegal; also what `run` says of an illegal order
UNCHECKED = -7  # every order is known to be possible

# Whom a row waits for: the caller, an agent by its number from 1, or nobody.
CALLER = 0
PAUSED = -1  # its log needs more room, or this call has run for long enough

PLAYS_AT_ONCE = 2**20  # then `run` returns, because Python hears signals only between calls
SHORT_WAY_PLAYS = 32  # the most that `play_short_way` makes in a row, since they are not counted

# `policies` has a row for the caller and for each agent, with these columns.
FUNCTION = 0  # the address of its compiled policy, or 0 if it lives in Python
PARAMETERS = 1  # the address of that policy's parameters
SKIPS_FORCED = 2  # whether its only legal card is played without asking it
POLICY_COLUMNS = 3

# `lineups` has a row for each lineup that may be drawn, with these columns. See players/seating.py.
THRESHOLD = 0  # the lineup is drawn by a random number below this, unless an earlier one was
PLACES = 1  # from here on: the agent at each place, counted leftward from the caller's seat
LINEUP_COLUMNS = PLACES + MAX_PLAYERS
CERTAIN = 2**53  # above every random number, and so the threshold of a pool's last lineup
DRAWN_SEAT = MAX_PLAYERS  # in place of the caller's seat: draw one for each episode

SEATING = np.dtype(
    [
        ("next_seed", "u8"),  # of the row's next episode
        ("paid", "i4", MAX_PLAYERS),  # the totals that rewards have accounted for so far
        ("paid_deal", "i2"),  # the deal in which they last did
        ("agents", "i2", MAX_PLAYERS),  # who has each seat
        ("turn", "i2"),  # whom the row waits for
        ("seat", "i1"),  # the caller's seat that is to move, or that moved last
        ("order", "i1"),  # the one that a pause has put off
        ("before_first_turn", "i1"),  # 1 until the caller is first asked in this episode
        ("finished_agents", "i2", MAX_PLAYERS),  # who had each seat in the last finished episode
    ],
    align=True,
)


def policies_for(agents: int, caller_skips_forced: bool) -> np.ndarray:
    """A new array of `policies`, in which the rows of the agents are still blank."""
    policies = np.zeros((agents + 1, POLICY_COLUMNS), np.int64)
    policies[CALLER, SKIPS_FORCED] = caller_skips_forced
    return policies


class Games(NamedTuple):
    """An arena's arrays. The first five have an entry for each row."""

    states: Array
    spans: Array
    finals: Array  # the state in which each row's last episode ended
    seatings: Array
    deal_winners: Array  # int8 [row, deal]: the seats that won each deal; empty if not wanted
    policies: Array
    lineups: Array
    callers_seat: int


class Reports(NamedTuple):
    """What the caller is told of each row. See `outputs.Outputs`."""

    observations: Array  # empty if none are wanted
    masks: Array
    players: Array
    rewards: Array
    terminated: Array
    truncated: Array
    earned: Array


@kernel(hot=True)
def run(
    states: Array,
    spans: Array,
    words: Array,
    finals: Array,
    seatings: Array,
    deal_winners: Array,
    policies: Array,
    lineups: Array,
    callers_seat: int,
    observations: Array,
    masks: Array,
    players: Array,
    rewards: Array,
    terminated: Array,
    truncated: Array,
    earned: Array,
    illegal: Array,
    orders: Array,
    rows: Array,
    when_over: int,
    autoreset: bool,
) -> int:
    """Carry out an order in each of these rows, and play on until the row needs Python.

    The arrays come one by one because numba is slow to unpack a tuple that Python passes.

    Returns:
        How many rows are paused or wait for an agent in Python. If any order is illegal, it is
        marked in `illegal`, nothing is played, and the answer is ILLEGAL.
    """
    if when_over != UNCHECKED and not check_orders(states, orders, illegal, when_over):
        return ILLEGAL
    games = Games(states, spans, finals, seatings, deal_winners, policies, lineups, callers_seat)
    reports = Reports(observations, masks, players, rewards, terminated, truncated, earned)
    caller_plays_all = len(policies) == 1 and not policies[CALLER, SKIPS_FORCED]
    if caller_plays_all and len(lineups) == 0 and len(words) == 0:
        # With these two constants the compiler makes a second, leaner copy of the loop.
        return run_rows(games, words[:0], reports, orders, rows, autoreset, True)
    return run_rows(games, words, reports, orders, rows, autoreset, False)


@inline
def run_rows(
    games: Games,
    words: Array,
    reports: Reports,
    orders: Array,
    rows: Array,
    autoreset: bool,
    no_opponents: bool,
) -> int:
    """Step the chosen rows.

    `no_opponents` means that the caller makes every play of every seat, and that no history is
    kept. A row then never pauses or waits, so all the work of seating agents is skipped.

    Each row is observed just after the next has been played. Its state is then still in the cache,
    and the processor, which can store only so fast, has a card to work on while it does.
    """
    keeps_nothing = len(words) == 0 and len(games.deal_winners) == 0
    short_way = no_opponents or (keeps_nothing and not games.policies[CALLER, SKIPS_FORCED])
    players = games.states[0].players
    waiting_rows = 0
    plays_left = PLAYS_AT_ONCE
    unobserved = -1  # the row that was played last, if it is back with the caller
    for index in range(len(rows) + 1):  # once more, to observe the last
        handed_back = -1
        if index < len(rows):
            row = np.uint64(rows[index])  # unsigned, so that numba does not test for a negative one
            order = orders[index]
            done = False
            if short_way and order >= 0:
                done = play_short_way(games, reports, row, order, no_opponents)
                order = WAIT
            if not done:
                plays_left = play_on(
                    games, words, reports, row, order, autoreset, plays_left, no_opponents
                )
            if done or no_opponents or games.seatings[row].turn == CALLER:
                handed_back = rows[index]
            else:
                waiting_rows += 1
        if unobserved >= 0 and len(reports.observations):
            observe(players, games.states, reports, np.uint64(unobserved))
        unobserved = handed_back
    return waiting_rows


@inline
def play_short_way(games: Games, reports: Reports, row: int, card: int, no_opponents: bool) -> bool:
    """Do only what most rows need: play the card, let compiled agents answer, and hand back.

    `play_on` would do the same, but with many more tests at every play. Returns False as soon as
    anything else is needed, and then `play_on` must take over.
    """
    state = games.states[row]
    seating = games.seatings[row]
    plays = 0
    while True:
        play(state, card)
        plays += 1
        if state.status != PLAYING or has_unpaid_deal(state, seating):
            return False
        agent = CALLER if no_opponents else seating.agents[np.uint8(state.player)]
        if agent == CALLER:
            reports.players[row] = state.player
            if not no_opponents:
                seating.seat = state.player
                hand_back(seating)
            return True
        policy = games.policies[np.uint64(agent)]
        if not policy[FUNCTION] or plays == SHORT_WAY_PLAYS:
            return False
        card = call_policy(policy[FUNCTION], state, policy[PARAMETERS])


@inline
def has_unpaid_deal(state: State, seating: Seating) -> bool:
    """Whether a deal of the match has ended since the caller was last paid."""
    return state.deal > 0 and state.deal != seating.paid_deal  # a single deal reads no seating


@inline
def hand_back(seating: Seating) -> None:
    """Note that a row waits for the caller."""
    seating.turn = CALLER
    seating.before_first_turn = False


@inline
def play_on(
    games: Games,
    words: Array,
    reports: Reports,
    row: int,
    order: int,
    autoreset: bool,
    plays_left: int,
    no_opponents: bool,
) -> int:
    """Carry out an order in one row, and play on until it needs Python. Returns `plays_left`."""
    state = games.states[row]
    seating = games.seatings[row]
    # Without history, all the rows share one span, which is never read.
    span = games.spans[row if len(words) else np.uint64(0)]
    while True:
        plays_left -= 1
        if not no_opponents and (plays_left < 0 or log.lacks_room(span, words)):
            seating.turn = PAUSED
            seating.order = order
            return plays_left

        if order >= 0:
            deal = state.deal
            happened = move(state, span, words, order, deal_on=True)
            if not no_opponents and (happened & news.DEAL_OVER) and len(games.deal_winners):
                games.deal_winners[row, deal] = news.winners_of(happened)
        elif order == FORFEIT:
            forfeit(state)
        elif order != WAIT:
            begin(state, span, words, seating, games.lineups, games.callers_seat, order)
        elif state.status == BETWEEN_DEALS:  # as `play_short_way` leaves it
            deal_next(state, span, words)

        if state.status == PLAYING:
            if not no_opponents:
                agent = seating.agents[np.uint8(state.player)]
                policy = games.policies[np.uint64(agent)]
                if policy[FUNCTION]:
                    order = call_policy(policy[FUNCTION], state, policy[PARAMETERS])
                    continue
                if policy[SKIPS_FORCED] and count(state.legal) == 1:
                    order = lowest(state.legal)
                    continue
                if agent != CALLER:
                    seating.turn = agent
                    return plays_left
                seating.seat = state.player
            if has_unpaid_deal(state, seating):
                pay(state, seating, reports.rewards[row], reports.earned, row)
        else:
            if not seating.before_first_turn:
                pay(state, seating, reports.rewards[row], reports.earned, row)
                reports.terminated[row], reports.truncated[row] = ending(state)
                keep_ending(state, span, words, seating, games.finals[row])
            if autoreset or seating.before_first_turn:
                order = RESTART
                continue

        if not no_opponents:
            hand_back(seating)
        reports.players[row] = state.player if state.status == PLAYING else seating.seat
        return plays_left


@inline
def observe(players: int, states: Array, reports: Reports, row: int) -> None:
    """Write the observation and the mask of a row that is back with the caller."""
    state = states[row]
    seat = reports.players[row] & 7  # the mask spares numba its tests for a negative index
    observation = reports.observations[row]
    # Each traditional table gets a copy of its own, with the loops over its seats unrolled.
    if players == 3:
        write_parts(state, 3, seat, observation)
    elif players == 4:
        write_parts(state, 4, seat, observation)
    elif players == 5:
        write_parts(state, 5, seat, observation)
    elif players == 6:
        write_parts(state, 6, seat, observation)
    else:
        write_parts(state, players, seat, observation)
    write_mask(state, seat, reports.masks[row])


@cold
def check_orders(states: Array, orders: Array, illegal: Array, when_over: int) -> bool:
    """Whether every row's card is legal. Those that are not are marked in `illegal`."""
    all_legal = True
    for row in range(len(orders)):
        if is_legal(states[row], orders[row]):
            continue
        if states[row].status != PLAYING and when_over != ILLEGAL:
            orders[row] = when_over
        else:
            illegal[row] = True
            all_legal = False
    return all_legal


@cold
def pay(state: State, seating: Seating, rewards: Array, earned: Array, row: int) -> None:
    """Report what each seat has earned since the caller last moved.

    `rewards` is float32 `[players]`. `earned[row]` gets the caller's own share, as a float64.
    """
    if not seating.before_first_turn:
        earned[row] = (state.totals[seating.seat] - seating.paid[seating.seat]) / POINT
        for seat in range(state.players):
            rewards[seat] = (state.totals[seat] - seating.paid[seat]) / POINT
    for seat in range(MAX_PLAYERS):
        seating.paid[seat] = state.totals[seat]
    seating.paid_deal = state.deal


@cold
def keep_ending(state: State, span: log.Span, words: Array, seating: Seating, final: State) -> None:
    """Remember a finished episode, since its row may be dealt again at once."""
    copy_record(final, state)
    log.note_finished(span, words)
    for seat in range(MAX_PLAYERS):
        seating.finished_agents[seat] = seating.agents[seat]


@cold
def begin(
    state: State,
    span: log.Span,
    words: Array,
    seating: Seating,
    lineups: Array,
    callers_seat: int,
    order: int,
) -> None:
    """Carry out RESTART, BEGIN or TAKE_OVER.

    If there are lineups, the seats are filled from them. An episode that then ends before the
    caller's first turn is never reported, and the next one is dealt in its place.
    """
    if order == RESTART:
        start_episode(state, seating.next_seed)
        if len(words):
            log.clear_episode(span, words)
            log.note_deal(state, span, words)
    seating.next_seed = substream(state.seed, FOR_NEXT_EPISODE)
    seating.before_first_turn = len(lineups) > 0
    for seat in range(MAX_PLAYERS):
        seating.paid[seat] = state.totals[seat]
    seating.paid_deal = state.deal
    if len(lineups):
        if order == TAKE_OVER and callers_seat == DRAWN_SEAT:
            callers_seat = state.player
        draw_seats(state, seating, lineups, callers_seat)


@outline
def draw_seats(state: State, seating: Seating, lineups: Array, callers_seat: Seat) -> None:
    """Draw the caller's seat if need be, and a lineup from each pool, by the episode's seed."""
    stream = substream(state.seed, FOR_SEAT)
    if callers_seat == DRAWN_SEAT:
        callers_seat = (random_bits_at(stream, 0) * state.players) >> 53
    for seat in range(MAX_PLAYERS):
        seating.agents[seat] = CALLER

    draws = 0
    index = np.uint64(0)  # unsigned, so that numba does not test for a negative index
    while index < len(lineups):  # once for each pool
        draws += 1
        number = random_bits_at(stream, draws)
        while lineups[index, THRESHOLD] <= number:
            index += np.uint64(1)
        seat_lineup(state, seating, lineups[index], callers_seat)
        while lineups[index, THRESHOLD] != CERTAIN:
            index += np.uint64(1)
        index += np.uint64(1)


@inline
def seat_lineup(state: State, seating: Seating, lineup: Array, callers_seat: Seat) -> None:
    """Give a seat to each agent in one row of `lineups`."""
    for place in range(state.players):
        seat = callers_seat + place
        if seat >= state.players:
            seat -= state.players
        if lineup[PLACES + place] != CALLER:
            seating.agents[seat] = lineup[PLACES + place]
