"""The columns of `Views.forecasts`: what the rivals' models expect of this trick and the next.

Each suit has a row, about *the trick in that suit*. That is the trick on the table if it is of that
suit, and otherwise one that I, the watching seat, would lead. A seat that cannot follow is *stuck*.
The *slots* are my highest card of the suit, my lowest, my second highest and my second lowest, as
in `features.py`. Rivals count to my left. In a suit that I lack, what is about the trick is 0.

    | PER_SLOT x SLOTS | PER_RIVAL x rivals | next leads | PER_HABIT x rivals | chance alike |
    |<---------- about this suit ---------->|<--- 4 ---->|<----- the same in all four ------>|

The *next leads* have a column for each suit: the chance that a rival gets the lead, and that the
next trick to reach me is in that suit, if I play my lowest card. The last column is the chance that
the rivals all play alike.

All of these are worked out by formula. No hand is sampled, and no game is played forward.
"""

import numpy as np

from lingerstone.envs.engine.bits import (
    SUITS,
    Card,
    Suit,
    above,
    count,
    highest,
    lowest,
    only,
    suit_cards,
)
from lingerstone.envs.engine.intrinsics import stack_floats
from lingerstone.envs.engine.jit import inline, outline
from lingerstone.envs.engine.observation import seat_at
from lingerstone.envs.engine.state import MAX_PLAYERS, Array, State

from .cues import CUES, Cue, write_cues
from .habits import (
    ONE_WINS,
    ONE_WINS_LAST,
    PAIRS,
    Habit,
    chance_alike,
    chance_of_higher,
    liking_for_length,
    mixed,
    write_lead_chances,
)
from .holdings import HOLDING_SIZE, TINY, Holding, chance_of_none, write_holdings
from .next_lead import CARDS_IN_IT, OUTLOOK_SIZE, REACHES_ME, is_to_play, write_outlooks

# The columns for each slot, if I play that card to the trick. The first four add up to 1, unless
# the slot has no card.
TAKES = 0  # the chance that all follow, and the card wins
STUCK_NEXT = 1  # that a rival gets the lead, and I am stuck in the next trick to reach me
FOLLOWS_NEXT = 2  # that I can follow to it
RIVAL_OUT = 3  # that a rival goes out before then
CARDS_NEXT = 4  # how many cards I expect to pick up in it, divided by 2
PER_SLOT = 5
SLOTS = 4

# The columns for each rival, about this suit.
VOID = 0  # the chance that it has none
EXPECTED_CARDS = 1  # divided by 2
SINGLETON = 2  # the chance that it has just one
LEADS = 3  # the chance that it would lead the suit, if it had the lead now
STUCK = 4  # the chance that it picks the trick up
STUCK_AND_SUIT_RETURNS = 5  # and the next trick to reach me is in this suit again
STUCK_AND_STICKS_ME = 6  # and I am stuck in the next trick to reach me
SUIT_RETURNS = 7  # the chance that the next to reach me is in this suit, if it wins the trick
STICKS_ME = 8  # or that I am stuck in that one
TAKES_FROM_LOWEST = 9  # the chance that it wins the trick, if I play my lowest card
PER_RIVAL = 10

# The columns for each rival's habit. The first PAIRS say how it prefers the higher of two cards.
LIKES_LENGTH = PAIRS  # those, this and the next three are from -1 to 1
LIKES_PICKED_UP = PAIRS + 1
LIKES_OWN_LAST = PAIRS + 2
LIKES_NEXT_LACKING = PAIRS + 3
FORESEEABLE = PAIRS + 4  # how much better than chance its leads have been forecast; about 0 to 1
PER_HABIT = PAIRS + 5

SEAT_SUITS = MAX_PLAYERS * SUITS  # the rows of an array that is by seat and suit
DOUBTFUL_LEADS = 4  # FORESEEABLE counts so many more leads, as if they were no better than chance


@inline
def first_of_rival(place: int) -> int:
    return SLOTS * PER_SLOT + (place - 1) * PER_RIVAL


@inline
def suit_size(players: int) -> int:
    """How many columns come before the next leads."""
    return first_of_rival(players)


@inline
def habits_size(players: int) -> int:
    """How many come after them."""
    return (players - 1) * PER_HABIT + 1


def row_size(players: int) -> int:
    return suit_size(players) + SUITS + habits_size(players)


@outline
def write_rows(picture: State, chances: Array, habits: Array, rows: Array) -> None:
    """Fill `rows` [suit, column], which start as zeros, for the seat to move in the picture."""
    me = picture.player
    all_holdings = stack_floats(SEAT_SUITS, HOLDING_SIZE)
    for seat in range(picture.players):
        write_holdings(picture, chances, seat, all_holdings[seat * SUITS :])

    if_taker = stack_floats(SEAT_SUITS, OUTLOOK_SIZE)
    if_stuck = stack_floats(SEAT_SUITS, OUTLOOK_SIZE)
    if_stuck_by_rival = stack_floats(SEAT_SUITS, OUTLOOK_SIZE)
    higher = stack_floats(MAX_PLAYERS, PAIRS)
    weights, cues = stack_floats(1, CUES)[0], stack_floats(SUITS, CUES)
    first_common = suit_size(picture.players) + SUITS
    common = rows[0, first_common:]
    alike = chance_alike(habits, me)
    common[len(common) - 1] = alike
    for place in range(picture.players - 1, 0, -1):  # an outlook needs those further to my left
        rival = seat_at(picture, me, place)
        of_habit = common[(place - 1) * PER_HABIT :]
        write_habit(habits[rival], habits[me], alike, weights, higher[rival], of_habit)
        write_cues(picture, rival, all_holdings[rival * SUITS :], cues)
        write_as_things_stand(place, weights, all_holdings[rival * SUITS :], cues, rows)
        write_outlooks(
            picture, place, weights, cues, all_holdings, if_taker, if_stuck, if_stuck_by_rival
        )

    for suit in range(SUITS):
        if picture.hands[me] & suit_cards(suit):
            row = rows[suit]
            all_follow = write_if_stuck(picture, suit, all_holdings, if_stuck, row)
            write_if_all_follow(picture, chances, suit, all_follow, higher, if_taker, row)
        for column in range(len(common)):
            rows[suit, first_common + column] = common[column]


@inline
def write_habit(
    own: Habit, shared: Habit, alike: float, weights: Array, higher: Array, out: Array
) -> None:
    """Mix a rival's two habits into `weights` and `higher` [kind of pair], and describe that."""
    for cue in range(CUES):
        weights[cue] = mixed(own.weights[cue], shared.weights[cue], alike)
    for kind in range(PAIRS):
        higher[kind] = mixed(chance_of_higher(own, kind), chance_of_higher(shared, kind), alike)
        out[kind] = 2 * higher[kind] - 1
    lacking = weights[Cue.NEXT_LACKS.value] + weights[Cue.LACKING.value]
    out[LIKES_LENGTH] = squashed(liking_for_length(weights))
    out[LIKES_PICKED_UP] = squashed(weights[Cue.PICKED_UP.value])
    out[LIKES_OWN_LAST] = squashed(weights[Cue.OWN_LAST.value])
    out[LIKES_NEXT_LACKING] = squashed(lacking - weights[Cue.NEXT_HOLDS.value])
    by_own = own.lead_evidence / (own.leads + DOUBTFUL_LEADS)
    by_shared = shared.lead_evidence / (shared.leads + DOUBTFUL_LEADS)
    out[FORESEEABLE] = 2 * mixed(by_own, by_shared, alike)


@inline
def squashed(weight: float) -> float:
    return weight / (1 + abs(weight))


@inline
def write_as_things_stand(
    place: int, weights: Array, holdings: Array, cues: Array, rows: Array
) -> None:
    """Write one rival's columns from VOID to LEADS, in every row."""
    leads = stack_floats(1, SUITS)[0]
    write_lead_chances(weights, holdings, cues, leads)
    for suit in range(SUITS):
        out = rows[suit, first_of_rival(place) :]
        holds = holdings[suit, Holding.ANY.value]
        out[VOID] = 1 - holds
        out[EXPECTED_CARDS] = holds * holdings[suit, Holding.LENGTH.value] / 2
        out[SINGLETON] = holds * holdings[suit, Holding.SINGLETON.value]
        out[LEADS] = leads[suit]


@inline
def write_if_stuck(
    picture: State, suit: Suit, all_holdings: Array, if_stuck: Array, row: Array
) -> float:
    """Add what follows if a rival is stuck, or goes out. Returns the chance of neither."""
    me = picture.player
    all_follow = 1.0
    for place in range(1, picture.players):
        rival = seat_at(picture, me, place)
        if is_to_play(picture, rival, suit):
            stuck = all_follow * (1 - all_holdings[rival * SUITS + suit, Holding.ANY.value])
            all_follow -= stuck
            outlook = if_stuck[rival * SUITS + suit]
            out = row[first_of_rival(place) :]
            out[STUCK] = stuck
            out[STUCK_AND_SUIT_RETURNS] = stuck * outlook[REACHES_ME + suit]
            out[STUCK_AND_STICKS_ME] = stuck * sum_where_stuck(picture, suit, outlook[REACHES_ME:])
            add_next_leads(outlook, stuck, row[suit_size(picture.players) :])
            goes_out = all_follow * (picture.hand_sizes[rival] == 1)
            all_follow -= goes_out
            for slot in range(min(count(picture.hands[me] & suit_cards(suit)), SLOTS)):
                add_outlook(picture, suit, outlook, stuck, row[slot * PER_SLOT :])
                row[slot * PER_SLOT + RIVAL_OUT] += goes_out
    return all_follow


@outline
def write_if_all_follow(
    picture: State,
    chances: Array,
    suit: Suit,
    all_follow: float,
    higher: Array,
    if_taker: Array,
    row: Array,
) -> None:
    """Add what follows if the trick is completed, which depends on my card."""
    me = picture.player
    for place in range(1, picture.players):
        outlook = if_taker[seat_at(picture, me, place) * SUITS + suit]
        out = row[first_of_rival(place) :]
        out[SUIT_RETURNS] = outlook[REACHES_ME + suit]
        out[STICKS_ME] = sum_where_stuck(picture, suit, outlook[REACHES_ME:])
    if all_follow < TINY:
        return

    held = picture.hands[me] & suit_cards(suit)
    my_lowest = lowest(held)
    takers = stack_floats(1, MAX_PLAYERS)[0]
    for slot in range(min(count(held), SLOTS)):
        card = lowest(held) if slot % 2 == 1 else highest(held)
        held ^= only(card)
        write_takers(picture, chances, card, suit, higher, takers)
        row[slot * PER_SLOT + TAKES] = all_follow * takers[me]
        for place in range(1, picture.players):
            rival = seat_at(picture, me, place)
            takes = all_follow * takers[rival]
            outlook = if_taker[rival * SUITS + suit]
            add_outlook(picture, suit, outlook, takes, row[slot * PER_SLOT :])
            if card == my_lowest:
                row[first_of_rival(place) + TAKES_FROM_LOWEST] = takes
                add_next_leads(outlook, takes, row[suit_size(picture.players) :])


@inline
def sum_where_stuck(picture: State, played: Suit, by_suit: Array) -> float:
    """The sum over the suits that I will lack, once I have played a card of this one."""
    total = 0.0
    for suit in range(SUITS):
        left = count(picture.hands[picture.player] & suit_cards(suit)) - (suit == played)
        total += by_suit[suit] * (left == 0)
    return total


@inline
def add_outlook(
    picture: State, played: Suit, outlook: Array, chance: float, of_slot: Array
) -> None:
    reaches_me = 0.0
    for suit in range(SUITS):
        reaches_me += outlook[REACHES_ME + suit]
    stuck = sum_where_stuck(picture, played, outlook[REACHES_ME:])
    of_slot[STUCK_NEXT] += chance * stuck
    of_slot[FOLLOWS_NEXT] += chance * (reaches_me - stuck)
    of_slot[RIVAL_OUT] += chance * (1 - reaches_me)
    of_slot[CARDS_NEXT] += chance * sum_where_stuck(picture, played, outlook[CARDS_IN_IT:]) / 2


@inline
def add_next_leads(outlook: Array, chance: float, next_leads: Array) -> None:
    for suit in range(SUITS):
        next_leads[suit] += chance * outlook[REACHES_ME + suit]


@inline
def write_takers(
    picture: State, chances: Array, card: Card, suit: Suit, higher: Array, takers: Array
) -> None:
    """Fill `takers` [seat] with the chance that each wins the trick, if all follow my card."""
    me = picture.player
    beaten = suit == picture.led and card < picture.best
    best = np.int64(picture.best) if beaten else card
    for seat in range(picture.players):
        takers[seat] = 0
    stands = 1.0
    total = TINY
    for place in range(1, picture.players):
        rival = seat_at(picture, me, place)
        if is_to_play(picture, rival, suit):
            no_higher = chance_of_none(picture, chances, rival, above(best))
            no_lower = chance_of_none(picture, chances, rival, suit_cards(suit) & ~above(best))
            is_last = place == picture.players - 1 - count(picture.trick & suit_cards(suit))
            chooses = higher[rival, ONE_WINS_LAST if is_last else ONE_WINS]
            overtakes = (1 - no_higher) * (no_lower + (1 - no_lower) * chooses)
            takers[rival] = overtakes / (1 - no_higher * no_lower + TINY)
            stands *= 1 - takers[rival]
            total += takers[rival]
    for seat in range(picture.players):
        takers[seat] *= (1 - stands) / total
    takers[picture.taker if beaten else me] = stands
