"""What a seat is given. `envs.layout` names the slices, in the order written here."""

from .bits import CARDS, SUITS, write_plane
from .jit import inline
from .state import LINGER_LONGER, MAX_DEALS, MAX_PLAYERS, PLAYING, Array, State

INT8_MAX = 127


@inline
def write_observation(g: State, me: int, row: Array) -> None:
    players = g.players
    trick_at = CARDS
    known_at = trick_at + players * CARDS
    gone_at = known_at + players * CARDS
    shown_out_at = gone_at + CARDS
    draws_at = shown_out_at + players * SUITS
    sizes_at = draws_at + players * SUITS
    rest_at = sizes_at + 5 * players
    played = g.active & ~g.waiting
    mover = g.player if g.status == PLAYING else -1
    leader = g.leader if g.trick else -1
    scored = g.deal > 0 or g.status != PLAYING

    write_plane(row, 0, g.hands[me])
    write_plane(row, gone_at, g.gone)
    for place in range(players):
        seat = me + place - (players if me + place >= players else 0)
        write_plane(row, trick_at + place * CARDS, (played >> seat & 1) << g.table[seat])
        write_plane(row, known_at + place * CARDS, g.known[seat])
        for suit in range(SUITS):
            row[shown_out_at + place * SUITS + suit] = g.shown_out[seat * SUITS + suit]
            row[draws_at + place * SUITS + suit] = g.draws_since[seat * SUITS + suit]
        row[sizes_at + place] = g.hand_sizes[seat]
        row[sizes_at + players + place] = seat == g.dealer
        row[sizes_at + 2 * players + place] = seat == leader
        row[sizes_at + 3 * players + place] = seat == mover
        row[sizes_at + 4 * players + place] = binned_total(g, seat) if scored else 0
    for suit in range(SUITS):
        row[rest_at + suit] = suit == g.trump
        row[rest_at + SUITS + suit] = suit == g.led
    plays_left = 0 if g.game == LINGER_LONGER else g.max_plays - g.plays
    row[rest_at + 2 * SUITS] = g.stock_end - g.stock_top
    row[rest_at + 2 * SUITS + 1] = min(plays_left, INT8_MAX)
    row[rest_at + 2 * SUITS + 2] = min(deals_left(g), INT8_MAX)


@inline
def write_mask(g: State, me: int, row: Array) -> None:
    write_plane(row, 0, g.legal if me == g.player else 0)


@inline
def binned_total(g: State, seat: int) -> int:
    nearest = (g.totals[seat] + g.total_step // 2) // g.total_step
    return max(-INT8_MAX, min(nearest, INT8_MAX))


@inline
def deals_left(g: State) -> int:
    """At most how many deals follow this one."""
    return (g.deals if g.deals else MAX_DEALS) - g.deal - 1


@inline
def forget_hidden(g: State, me: int) -> None:
    """Erase all that seat `me` may not know."""
    for seat in range(MAX_PLAYERS):
        if seat != me:
            g.hands[seat] = 0
    if me != g.player:
        g.legal = 0
    for position in range(CARDS):
        g.deck[position] = 0
    g.seed = g.shuffle_stream[0] = g.player_stream[0] = 0
