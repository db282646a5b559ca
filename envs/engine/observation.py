"""Writing what a seat is given as an int8 row. `core/layout.py` names the parts, in this order.

Parts that have an entry for each seat go leftward round the table, starting with the observer,
`me`. A seat's *place* is how far to the left of `me` it is.

A *plane* is 52 entries, with a 1 for each card of a set. Parts shorter than eight entries are each
built in one word, a byte for an entry, and written at once. With four players:

    byte            0    1    2    3    4    5    6    7
    hand_sizes      me   +1   +2   +3   spare               and likewise the next four parts
    trump and led   C    D    H    S    C    D    H    S    a 1 for the suit of each

A word's spare bytes spill into the parts after it, as do a plane's. So the parts are written in
order, and each then overwrites what was spilt on it. `write_planes` has an order of its own.
"""

from .bits import CARDS, SUITS, CardSet, Seat, has
from .intrinsics import (
    COPIED_AT_ONCE,
    WIDE_PLANE,
    address_of,
    copy_entries,
    read_word,
    write_plane,
    write_wide_plane,
    write_word,
)
from .jit import inline
from .state import MAX_DEALS, MAX_PLAYERS, PLAYING, Array, State

INT8_MAX = 127
FOUR_BYTES = 0xFFFFFFFF


@inline
def write_observation(state: State, me: Seat, row: Array) -> None:
    """Fill `row`, int8 `[observation_size]`, with what seat `me` may know."""
    write_parts(state, state.players, me, row)


@inline
def write_parts(state: State, players: int, me: Seat, row: Array) -> None:
    """`write_observation`, for a caller that gives `players` as a constant, to unroll the loops.

    Each step writes its parts from `row[at]` on, and returns where the next ones start.
    """
    at = write_planes(state, players, me, row)
    at = write_by_suit(state.shown_out, players, me, row, at)
    at = write_by_suit(state.draws_since, players, me, row, at)
    at = write_by_seat(state, players, me, row, at)
    write_table(state, row, at)


@inline
def write_planes(state: State, players: int, me: Seat, row: Array) -> int:
    """Write `hand`, `trick`, `known` and `gone`.

    Some processors are slow to store a vector at an address that is no multiple of four. So each
    store begins up to three entries early, and writes the end of the plane before over again.
    """
    early = address_of(row) & 3  # the same for every plane, since 52 is a multiple of four

    # The planes of `trick` are zeros for now. They get their cards at the end.
    tricks_end = CARDS + players * CARDS
    for at in range(CARDS, tricks_end, WIDE_PLANE):
        write_wide_plane(row, at - early, 0)

    at = tricks_end
    before = 0
    for place in range(players):
        known = state.known[around(players, me + place)]
        write_plane_early(row, at, early, before, known)
        before = known
        at += CARDS
    write_plane_early(row, at, early, before, state.gone)

    # These go last, since the early stores reach back into them.
    write_wide_plane(row, 0, state.hands[me])
    in_trick = state.active & ~state.waiting
    for place in range(players):
        seat = around(players, me + place)
        last_card = state.played[seat] & 63  # the mask spares numba its test for a negative index
        row[CARDS + place * CARDS + last_card] = has(in_trick, seat)
    return at + CARDS


@inline
def write_plane_early(row: Array, at: int, early: int, before: CardSet, cards: CardSet) -> None:
    """Write `cards` from `row[at]` on, along with the last `early` entries of the plane before."""
    write_wide_plane(row, at - early, (before >> (CARDS - early)) | (cards << early))


@inline
def write_by_suit(values: Array, players: int, me: Seat, row: Array, at: int) -> int:
    """Write a part that has an entry for each seat and suit."""
    size = players * SUITS
    before_me = me * SUITS
    # First the seats from `me` to the last, and then, over what those spill, the seats from 0.
    for done in range(0, size, COPIED_AT_ONCE):
        copy_entries(row, at + done, values, before_me + done)
    for done in range(0, size, COPIED_AT_ONCE):
        copy_entries(row, at + size - before_me + done, values, done)
    return at + size


@inline
def write_by_seat(state: State, players: int, me: Seat, row: Array, at: int) -> int:
    """Write `hand_sizes`, `dealer`, `leader`, `to_move` and `totals`."""
    sizes = read_word(state.hand_sizes, 0) & ((1 << (8 * players)) - 1)
    write_word(row, at, from_my_place(players, me, sizes))
    at += players
    write_word(row, at, from_my_place(players, me, 1 << (8 * state.dealer)))
    at += players

    # Arithmetic, because this runs on every step, and a branch on the trick would mispredict.
    leader = (state.trick != 0) << (8 * state.leader)
    to_move = (state.status == PLAYING) << (8 * state.player)
    write_word(row, at, from_my_place(players, me, leader))
    at += players
    write_word(row, at, from_my_place(players, me, to_move))
    at += players

    write_word(row, at, 0)
    if state.deal > 0 or state.status != PLAYING:  # until then every total is 0
        for place in range(players):
            row[at + place] = binned_total(state, around(players, me + place))
    return at + players


@inline
def write_table(state: State, row: Array, at: int) -> None:
    """Write `trump`, `led`, `stock_size`, `plays_left` and `deals_left`."""
    trump = (1 << (8 * state.trump)) & FOUR_BYTES  # NO_SUIT falls outside, and leaves zeros
    led = (1 << (8 * state.led)) & FOUR_BYTES
    write_word(row, at, trump | (led << (8 * SUITS)))
    at += 2 * SUITS
    row[at] = state.stock_end - state.stock_top
    row[at + 1] = max(0, min(state.max_plays - state.plays, INT8_MAX))
    row[at + 2] = min(deals_left(state), INT8_MAX)


@inline
def around(players: int, seat: int) -> Seat:
    """The same as `seat % players`, for a number below `2 * players`."""
    # Arithmetic, as this runs in every loop here. The mask spares a test for a negative index.
    return (seat - players * (seat >= players)) & 7


@inline
def seat_at(state: State, me: Seat, place: int) -> Seat:
    """The seat so many places to the left of `me`."""
    return around(state.players, me + place)


@inline
def from_my_place(players: int, me: Seat, by_seat: int) -> int:
    """Turn a word that has a byte for each seat so that it starts with the byte of `me`."""
    return (by_seat >> (8 * me)) | (by_seat << (8 * (players - me)))


@inline
def binned_total(state: State, seat: Seat) -> int:
    """A seat's total as the nearest whole number of steps, clipped to fit an int8."""
    nearest = (state.totals[seat] + state.total_step // 2) // state.total_step
    return max(-INT8_MAX, min(nearest, INT8_MAX))


@inline
def deals_left(state: State) -> int:
    """At most how many deals follow this one."""
    most_deals = state.deals if state.deals else MAX_DEALS
    return most_deals - state.deal - 1


@inline
def write_mask(state: State, me: Seat, row: Array) -> None:
    """Fill `row`, int8 `[52]`, with the legal cards; or with zeros unless `me` is to move."""
    write_plane(row, 0, state.legal if me == state.player else 0)


@inline
def write_hidden(state: State, row: Array, at: int) -> None:
    """From `row[at]` on, write a plane for every hand, then each card's place in the stock."""
    for seat in range(state.players):
        write_plane(row, at, state.hands[seat])
        at += CARDS
    write_plane(row, at, 0)
    for place in range(state.stock_top, state.stock_end):
        row[at + state.deck[place]] = place - state.stock_top + 1


@inline
def forget_hidden(state: State, me: Seat) -> None:
    """Erase all that seat `me` may not know, with the seed and streams that would give it away.

    Every other field of the state reaches users' agents. So a new secret field must be erased here.
    """
    for seat in range(MAX_PLAYERS):
        if seat != me:
            state.hands[seat] = 0
    if me != state.player:
        state.legal = 0
    for place in range(CARDS):
        state.deck[place] = 0
    state.seed = 0
    state.shuffle_stream[0] = 0
    state.player_stream[0] = 0
