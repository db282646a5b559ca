"""The news of a play: all that one card brought about, packed into an integer.

A game's log is mostly news. The functions below work from Python and from compiled code. Those
that end in `_of` read one field. The others each make a piece of news, to be joined with `|`.

    bits 0-5    card         the card played
         6-8    seat         who played it
         9-11   taker        who won the trick or picked it up
         12-17  drawn        the card that the taker drew, or UNSEEN
         18-24  dropped      the seats that went out of the deal
         25-27  next player  who is to move now
         28-34  winners      the seats that won the deal
         35-38  lacked       the suits that the seat, or on a pick-up the taker, was seen to lack
         39-44  flags        TRICK_WON, PICKED_UP, RESHUFFLED, DREW, AT_LIMIT, DEAL_OVER
"""

from typing import TypeAlias

from .bits import Card, Seat, SeatSet
from .jit import inline

News: TypeAlias = int

# The bit at which each field starts.
CARD = 0
SEAT = 6
TAKER = 9
DRAWN = 12
DROPPED = 18
NEXT_PLAYER = 25
WINNERS = 28
LACKED = 35

# A mask as wide as each kind of field.
CARD_BITS = 0b111111
SEAT_BITS = 0b111
SEAT_SET_BITS = 0b1111111
SUIT_SET_BITS = 0b1111

UNSEEN = CARD_BITS  # stands for a card that somebody else drew

TRICK_WON = 1 << 39  # the trick is complete, and has left play
PICKED_UP = 1 << 40  # the taker could not follow, and took the trick into its hand
RESHUFFLED = 1 << 41  # the played cards became a new stock
DREW = 1 << 42  # the taker drew from the stock
AT_LIMIT = 1 << 43  # the deal reached `max_plays`
DEAL_OVER = 1 << 44

TRICK_ENDED = TRICK_WON | PICKED_UP
ALL_FIELDS = (1 << 45) - 1


@inline
def card_of(happened: News) -> Card:
    return (happened >> CARD) & CARD_BITS


@inline
def seat_of(happened: News) -> Seat:
    return (happened >> SEAT) & SEAT_BITS


@inline
def taker_of(happened: News) -> Seat:
    return (happened >> TAKER) & SEAT_BITS


@inline
def drawn_of(happened: News) -> Card:
    return (happened >> DRAWN) & CARD_BITS


@inline
def dropped_of(happened: News) -> SeatSet:
    return (happened >> DROPPED) & SEAT_SET_BITS


@inline
def next_player_of(happened: News) -> Seat:
    return (happened >> NEXT_PLAYER) & SEAT_BITS


@inline
def winners_of(happened: News) -> SeatSet:
    return (happened >> WINNERS) & SEAT_SET_BITS


@inline
def lacked_of(happened: News) -> int:
    return (happened >> LACKED) & SUIT_SET_BITS


@inline
def played(card: Card, seat: Seat, next_player: Seat) -> News:
    return (card << CARD) | (seat << SEAT) | (next_player << NEXT_PLAYER)


@inline
def trick_won_by(seat: Seat) -> News:
    return TRICK_WON | (seat << TAKER)


@inline
def picked_up_by(seat: Seat) -> News:
    return PICKED_UP | (seat << TAKER)


@inline
def seen_to_lack(suits: int) -> News:
    return suits << LACKED


@inline
def dropped_out(seats: SeatSet) -> News:
    return seats << DROPPED


@inline
def deal_won_by(seats: SeatSet) -> News:
    return DEAL_OVER | (seats << WINNERS)


@inline
def with_draw(happened: News, card: Card) -> News:
    """The same news, but that the taker drew this card, in place of any other."""
    return (happened & ~(CARD_BITS << DRAWN)) | DREW | (card << DRAWN)
