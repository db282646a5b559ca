"""What a rival may notice about each suit when it leads, as the watching seat estimates it."""

from enum import IntEnum

from lingerstone.envs.engine.bits import (
    CARDS,
    SUITS,
    CardSet,
    Seat,
    Suit,
    count,
    suit_cards,
    suit_of,
)
from lingerstone.envs.engine.jit import inline, outline
from lingerstone.envs.engine.state import Array, State

from .holdings import Holding


class Cue(IntEnum):
    """Each is divided so that a difference of 1 between two suits is a clear one."""

    LENGTH = 0  # the first six are as in `Holding`
    SINGLETON = 1
    TOP = 2
    BOTTOM = 3
    MEAN_RANK = 4
    MASTER = 5
    PICKED_UP = 6  # how many of its cards of the suit everybody has seen
    ELSEWHERE = 7  # how many are in other hands
    GONE = 8  # how many tricks of it have left play
    NEXT_HOLDS = 9  # how many the next seat has been seen to hold
    NEXT_LACKS = 10  # whether that seat surely has none
    LACKING = 11  # how many seats surely have none
    FIRST_LACKING = 12  # how far to the left the first of those sits
    SHORTEST_LACKS = 13  # whether the seat with the fewest cards is one of them
    LETS_OUT = 14  # whether a seat with one card left may be able to follow
    RIGHTS_LAST = 15  # whether the last card of the seat on its right was of the suit
    OWN_LAST = 16  # whether its own was. The next three are for the suits after that one, in turn
    CLUBS = 20  # and then one for each of the other suits


CUES = Cue.CLUBS + SUITS
CARDS_A_UNIT = 1.5
RANKS_A_UNIT = 2.0
SEATS_A_UNIT = 1.5


@outline
def write_cues(picture: State, seat: Seat, holdings: Array, cues: Array) -> None:
    """Fill `cues` [suit, Cue] for a seat that has these `holdings`."""
    players = picture.players
    hidden = picture.pack & ~(picture.gone | picture.trick | picture.hands[seat])  # from that seat
    for other in range(players):
        hidden &= ~picture.known[other]
    for suit in range(SUITS):
        row = cues[suit]
        in_suit = suit_cards(suit)
        write_own_cards(holdings[suit], row)
        gone = count(picture.gone & in_suit)
        in_play = count(picture.pack & in_suit) - gone
        row[Cue.PICKED_UP.value] = count(picture.known[seat] & in_suit) / CARDS_A_UNIT
        row[Cue.ELSEWHERE.value] = in_play / CARDS_A_UNIT - row[Cue.LENGTH.value]
        row[Cue.GONE.value] = gone / players
        write_other_seats(picture, seat, suit, hidden, row)
        for other_suit in range(SUITS):
            row[Cue.CLUBS.value + other_suit] = suit == other_suit
    right = seat - 1 if seat else players - 1
    # A seat that has not yet played in this deal counts as having played a club.
    write_last_suits(suit_of(picture.played[seat]), suit_of(picture.played[right]), cues)


@inline
def write_own_cards(holding: Array, row: Array) -> None:
    row[Cue.LENGTH.value] = holding[Holding.LENGTH.value] / CARDS_A_UNIT
    row[Cue.SINGLETON.value] = holding[Holding.SINGLETON.value]
    row[Cue.TOP.value] = holding[Holding.TOP.value] / RANKS_A_UNIT
    row[Cue.BOTTOM.value] = holding[Holding.BOTTOM.value] / RANKS_A_UNIT
    row[Cue.MEAN_RANK.value] = holding[Holding.MEAN_RANK.value] / RANKS_A_UNIT
    row[Cue.MASTER.value] = holding[Holding.MASTER.value]


@inline
def write_last_suits(own_last: Suit, rights_last: Suit, cues: Array) -> None:
    for suit in range(SUITS):
        cues[suit, Cue.RIGHTS_LAST.value] = suit == rights_last
        for step in range(SUITS):
            cues[suit, Cue.OWN_LAST.value + step] = suit == (own_last + step) & 3


@inline
def write_other_seats(picture: State, seat: Seat, suit: Suit, hidden: CardSet, row: Array) -> None:
    """Write the cues from NEXT_HOLDS to LETS_OUT, going left round the table."""
    in_suit = suit_cards(suit)
    lacking = first_lacking = 0
    lets_out = False
    fewest = CARDS + 1
    other = seat
    for place in range(1, picture.players):
        other = other + 1 if other + 1 < picture.players else 0
        size = picture.hand_sizes[other]
        may_hide_one = (
            (size > count(picture.known[other]))
            & (picture.shown_out[other * SUITS + suit] == 0)
            & (hidden & in_suit != 0)
        )
        lacks = (picture.known[other] & in_suit == 0) & ~may_hide_one
        if place == 1:
            row[Cue.NEXT_HOLDS.value] = count(picture.known[other] & in_suit) / CARDS_A_UNIT
            row[Cue.NEXT_LACKS.value] = lacks
        if size < fewest:
            fewest = size
            row[Cue.SHORTEST_LACKS.value] = lacks
        first_lacking += place * (lacks & (lacking == 0))
        lacking += lacks
        lets_out |= (size == 1) & (lacking == 0)
    row[Cue.LACKING.value] = lacking
    row[Cue.FIRST_LACKING.value] = first_lacking / SEATS_A_UNIT
    row[Cue.LETS_OUT.value] = lets_out
