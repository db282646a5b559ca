"""What scout's model of a rival notices, from that rival's side of a game of Rolling Stone.

Each legal card gets a row of *features*, all roughly from 0 to 1. The position gets a row of
*contexts*, by which the features' weights may vary. A row of features has these columns:

    | CardFeature | a 1 at the card's rank | 3 x COUNTED_KEYS | FLAG_KEYS | SuitFeature |
    |<---- about the card: CARD_WIDTH ---->|<--- about its suit, and only on the lead -->|

Unlike our network's inputs, they say which rank and which suit a card has, and what was played
last, since a rival may go by those even though they do not help it to win. The shipped prior was
learned for these very columns.
"""

from enum import IntEnum

import numpy as np

from lingerstone.agents.scripted.suit_keys import Key, key_values, lane
from lingerstone.envs.engine.beliefs import (
    ODDS_ROWS,
    cards_elsewhere,
    fill_odds,
    unseen_cards,
)
from lingerstone.envs.engine.bits import (
    RANKS,
    SUITS,
    Card,
    CardSet,
    Seat,
    Suit,
    above,
    count,
    has,
    highest,
    lowest,
    next_seat,
    only,
    suit_cards,
    suit_of,
    without_lowest,
)
from lingerstone.envs.engine.intrinsics import stack_floats
from lingerstone.envs.engine.jit import inline, outline
from lingerstone.envs.engine.state import Array, State

LEADING, FOLLOWING = SITUATIONS = range(2)


class CardFeature(IntEnum):
    """Words such as highest compare a card with the others of its suit in the same hand."""

    RANK = 0
    STRENGTH = 1  # the share of its suit's cards elsewhere that it beats
    CARDS_ABOVE = 2  # how many of those beat it
    MASTER = 3  # whether none does
    UNBEATEN = 4  # the chance that no later seat can beat it
    PICKED_UP = 5  # whether everybody has seen it
    HIGHEST = 6
    LOWEST = 7
    SECOND_HIGHEST = 8
    SECOND_LOWEST = 9
    UPPER_MIDDLE = 10
    LOWER_MIDDLE = 11
    PLACE = 12  # from 0 for the lowest to 1 for the highest
    WINS = 13  # whether it would take over the trick
    LOWEST_WINNER = 14
    HIGHEST_LOSER = 15
    HIGHEST_PICKED_UP = 16
    HIGHEST_BEATABLE = 17  # the highest that is no master
    FAR_FROM_OWN_LAST = 18  # in rank. This and the next two have a NEAREST, three columns on
    FAR_FROM_RIGHTS_LAST = 19  # the last card of the seat on the right
    FAR_FROM_WINNING = 20  # the card that is winning the trick
    NEAREST_TO_OWN_LAST = 21
    NEAREST_TO_RIGHTS_LAST = 22
    NEAREST_TO_WINNING = 23
    RANK_IN_CLUBS = 24  # from -0.5 to 0.5 in that suit, and 0 in the others
    RANK_IN_DIAMONDS = 25
    RANK_IN_HEARTS = 26
    RANK_IN_SPADES = 27


class SuitFeature(IntEnum):
    """The first later seat that lacks the suit is *stuck*, and picks the trick up."""

    CLUBS = 0
    DIAMONDS = 1
    HEARTS = 2
    SPADES = 3
    DOUBLETON = 4
    LOG_LENGTH = 5
    NEXT_STUCK = 6  # the chance of that, as are the next three
    SECOND_STUCK = 7
    LATER_STUCK = 8
    NOBODY_STUCK = 9
    CARDS_STUCK_WITH = 10  # how many the stuck seat is expected to pick up
    SHORTEST_STUCK = 11  # the chance that it is a rival with the fewest cards
    ALL_MINE = 12  # whether no card of it is elsewhere


class Context(IntEnum):
    """Those about hands' sizes run from -1 to 1."""

    ALWAYS = 0
    LAST_TO_PLAY = 1
    SECOND_TO_PLAY = 2
    CANNOT_WIN = 3  # it is following, and has no card that would take over the trick
    OWN_LAST_RANK = 4  # -1 if its last card was low, and otherwise 1
    HAND_SIZE = 5
    SHORTEST_RIVAL = 6
    MORE_THAN_SHORTEST = 7
    MORE_THAN_NEXT = 8


# Each of these keys has three columns: its value, whether that is the greatest among the suits in
# hand, and whether it is the least. The number beside it divides the value.
COUNTED_KEYS = np.array(
    [
        (Key.LENGTH, 4),
        (Key.TOP, 8),
        (Key.BOTTOM, 8),
        (Key.MEAN_RANK, 8),
        (Key.ELSEWHERE, 6),
        (Key.GONE, 8),
        (Key.PICKED_UP, 3),
        (Key.NEXT_HOLDS, 3),
        (Key.LACKING, 2),
        (Key.FIRST_LACKING, 3),
        (Key.AFTER_MY_LAST, 3),
        (Key.ORDER, 3),
    ]
)
FLAG_KEYS = np.array(
    [
        Key.SINGLETON,
        Key.MASTER,
        Key.NEXT_LACKS,
        Key.SHORTEST_LACKS,
        Key.LETS_OUT,
        Key.MY_LAST,
        Key.RIGHTS_LAST,
    ]
)

DISTANCES = CardFeature.NEAREST_TO_OWN_LAST - CardFeature.FAR_FROM_OWN_LAST
RANK_COLUMNS = 12  # from the ace down; a two shares the column of a three
FIRST_RANK_COLUMN = len(CardFeature)
CARD_WIDTH = FIRST_RANK_COLUMN + RANK_COLUMNS
FIRST_FLAG = 3 * len(COUNTED_KEYS)  # this and the next count from CARD_WIDTH
FIRST_SUIT_FEATURE = FIRST_FLAG + len(FLAG_KEYS)
SUIT_WIDTH = FIRST_SUIT_FEATURE + len(SuitFeature)
WIDTH = CARD_WIDTH + SUIT_WIDTH
WIDTHS = (WIDTH, CARD_WIDTH)  # the columns that are used, by situation
CONTEXTS = len(Context)

COLUMN_NAMES = tuple(
    name.lower()
    for name in (
        *CardFeature.__members__,
        *(f"rank_{rank}" for rank in ("A", "K", "Q", "J", *range(10, 3, -1), "3_or_2")),
        *(
            f"{extreme}{Key(key).name}"
            for key in COUNTED_KEYS[:, 0]
            for extreme in ("suit_", "suit_of_greatest_", "suit_of_least_")
        ),
        *(f"suit_{Key(key).name}" for key in FLAG_KEYS),
        *(f"suit_{name}" for name in SuitFeature.__members__),
    )
)


@inline
def situation_of(state: State) -> int:
    return FOLLOWING if state.trick else LEADING


@outline
def write_decision(state: State, contexts: Array, features: Array) -> None:
    """Fill `contexts` [CONTEXTS], and a row of `features` [card, WIDTH] for each legal card.

    When the seat is following, only the first CARD_WIDTH columns are written.
    """
    write_contexts(state, contexts)
    odds = stack_floats(ODDS_ROWS, SUITS)
    fill_odds(state, odds)
    of_suits = stack_floats(SUITS, SUIT_WIDTH)
    if not state.trick:
        write_keys(state, of_suits)

    row = 0
    for suit in range(SUITS):
        held = state.legal & suit_cards(suit)
        if not held:
            continue
        write_cards(state, odds, held, features[row:])
        if not state.trick:
            write_suit(state, odds, suit, of_suits[suit, FIRST_SUIT_FEATURE:])
            for place in range(count(held)):
                for column in range(SUIT_WIDTH):
                    features[row + place, np.uint64(CARD_WIDTH + column)] = of_suits[suit, column]
        row += count(held)


@inline
def within_one(value: float) -> float:
    return min(max(value, -1.0), 1.0)


@inline
def fewest_cards_of_a_rival(state: State) -> int:
    fewest = count(state.pack)
    for seat in range(state.players):
        if seat != state.player:
            fewest = min(fewest, state.hand_sizes[seat])
    return fewest


@inline
def write_contexts(state: State, out: Array) -> None:
    me = state.player
    mine = state.hand_sizes[me]
    fewest = fewest_cards_of_a_rival(state)
    was_low = 2 * (state.played[me] % RANKS) < lowest(state.pack) + RANKS
    out[Context.ALWAYS.value] = 1
    out[Context.LAST_TO_PLAY.value] = state.waiting == only(me)
    out[Context.SECOND_TO_PLAY.value] = count(state.trick) == 1
    out[Context.CANNOT_WIN.value] = state.trick != 0 and highest(state.legal) < state.best
    out[Context.OWN_LAST_RANK.value] = -1 if was_low else 1
    out[Context.HAND_SIZE.value] = within_one((mine - 6) / 3)
    out[Context.SHORTEST_RIVAL.value] = within_one((fewest - 4) / 2)
    out[Context.MORE_THAN_SHORTEST.value] = within_one((mine - fewest - 1) / 2)
    next_size = state.hand_sizes[next_seat(state.active, me)]
    out[Context.MORE_THAN_NEXT.value] = within_one((mine - next_size) / 2)


@inline
def chance_of_none(state: State, odds: Array, unseen: CardSet, seat: Seat, cards: CardSet) -> float:
    """As `beliefs.chance_of_none`, for some cards of one suit, and with no call to `pow`."""
    if state.known[seat] & cards:
        return 0.0
    chance = 1.0
    for _ in range(count(cards & unseen)):
        chance *= max(0.0, 1.0 - odds[seat, suit_of(lowest(cards))])
    return chance


@inline
def write_cards(state: State, odds: Array, held: CardSet, rows: Array) -> None:
    """Write the card's columns for each of `held`, which are of one suit, from the lowest up."""
    me = state.player
    suit = suit_of(lowest(held))
    size = count(held)
    lowest_rank = lowest(state.pack)
    unseen = unseen_cards(state)
    elsewhere = cards_elsewhere(state) & suit_cards(suit)
    winners = held & above(state.best) if state.trick else 0
    losers = held & ~winners if state.trick else 0
    beatable = held & (only(highest(elsewhere)) - 1) if elsewhere else 0

    cards = held
    for place in range(size):
        card = lowest(cards)
        cards = without_lowest(cards)
        row = rows[place]
        for column in range(CARD_WIDTH):
            row[column] = 0
        rank = (card % RANKS - lowest_rank) / (RANKS - 1 - lowest_rank)
        cards_above = count(elsewhere & above(card))
        unbeaten = 1.0
        for seat in range(state.players):
            if seat != me and has(state.waiting, seat):
                unbeaten *= chance_of_none(state, odds, unseen, seat, above(card))

        row[CardFeature.RANK.value] = rank
        row[CardFeature.STRENGTH.value] = 1 - cards_above / (count(elsewhere) + 1)
        row[CardFeature.CARDS_ABOVE.value] = cards_above / 4
        row[CardFeature.MASTER.value] = cards_above == 0
        row[CardFeature.UNBEATEN.value] = unbeaten if not has(losers, card) else 0.0
        row[CardFeature.PICKED_UP.value] = has(state.known[me], card)
        row[CardFeature.HIGHEST.value] = place == size - 1
        row[CardFeature.LOWEST.value] = place == 0
        row[CardFeature.SECOND_HIGHEST.value] = place == max(size - 2, 0)
        row[CardFeature.SECOND_LOWEST.value] = place == min(1, size - 1)
        row[CardFeature.UPPER_MIDDLE.value] = place == size // 2
        row[CardFeature.LOWER_MIDDLE.value] = place == (size - 1) // 2
        row[CardFeature.PLACE.value] = place / (size - 1) if size > 1 else 0.5
        row[CardFeature.WINS.value] = has(winners, card)
        row[CardFeature.LOWEST_WINNER.value] = card == lowest(winners)
        row[CardFeature.HIGHEST_LOSER.value] = card == highest(losers)
        row[CardFeature.HIGHEST_PICKED_UP.value] = card == highest(held & state.known[me])
        row[CardFeature.HIGHEST_BEATABLE.value] = card == highest(beatable)
        row[CardFeature.RANK_IN_CLUBS.value + suit] = rank - 0.5
        row[FIRST_RANK_COLUMN + min(RANKS - 1 - card % RANKS, RANK_COLUMNS - 1)] = 1

    right = me - 1 if me > 0 else state.players - 1
    write_distances(held, state.played[me], CardFeature.FAR_FROM_OWN_LAST.value, rows)
    write_distances(held, state.played[right], CardFeature.FAR_FROM_RIGHTS_LAST.value, rows)
    if state.trick:
        write_distances(held, state.best, CardFeature.FAR_FROM_WINNING.value, rows)


@inline
def write_distances(held: CardSet, other: Card, column: int, rows: Array) -> None:
    """Write how far in rank each of `held` is from another card, and mark the nearest."""
    size = count(held)
    least = np.inf
    for place in range(size):
        rows[place, column] = abs(lowest(held) % RANKS - other % RANKS) / 4
        least = min(least, rows[place, column])
        held = without_lowest(held)
    nearest_column = column + DISTANCES
    for place in range(size):
        rows[place, nearest_column] = rows[place, column] == least


@inline
def write_keys(state: State, of_suits: Array) -> None:
    """Write the columns of COUNTED_KEYS and FLAG_KEYS in `of_suits` [suit, SUIT_WIDTH]."""
    for number in range(len(COUNTED_KEYS)):
        values = key_values(state, COUNTED_KEYS[number, 0])
        greatest = 0
        least = RANKS
        for suit in range(SUITS):
            if state.legal & suit_cards(suit):
                greatest = max(greatest, lane(values, suit))
                least = min(least, lane(values, suit))
        for suit in range(SUITS):
            of_suits[suit, 3 * number] = lane(values, suit) / COUNTED_KEYS[number, 1]
            of_suits[suit, 3 * number + 1] = lane(values, suit) == greatest
            of_suits[suit, 3 * number + 2] = lane(values, suit) == least
    for number in range(len(FLAG_KEYS)):
        values = key_values(state, FLAG_KEYS[number])
        for suit in range(SUITS):
            of_suits[suit, FIRST_FLAG + number] = lane(values, suit)


@inline
def write_suit(state: State, odds: Array, suit: Suit, out: Array) -> None:
    """Write `out` [SuitFeature], for a lead of this suit."""
    for column in range(len(out)):
        out[column] = 0
    length = count(state.legal & suit_cards(suit))
    out[SuitFeature.CLUBS.value + suit] = 1
    out[SuitFeature.DOUBLETON.value] = length == 2
    out[SuitFeature.LOG_LENGTH.value] = np.log(np.float32(length))
    out[SuitFeature.ALL_MINE.value] = (cards_elsewhere(state) & suit_cards(suit)) == 0

    unseen = unseen_cards(state)
    fewest = fewest_cards_of_a_rival(state)
    gets_this_far = 1.0
    seat = state.player
    for place in range(state.players - 1):
        seat = next_seat(state.active, seat)
        stuck = gets_this_far * chance_of_none(state, odds, unseen, seat, suit_cards(suit))
        gets_this_far -= stuck
        out[min(SuitFeature.NEXT_STUCK.value + place, SuitFeature.LATER_STUCK.value)] += stuck
        out[SuitFeature.CARDS_STUCK_WITH.value] += stuck * (place + 1) / 2
        if state.hand_sizes[seat] == fewest:
            out[SuitFeature.SHORTEST_STUCK.value] += stuck
    out[SuitFeature.NOBODY_STUCK.value] = gets_this_far
