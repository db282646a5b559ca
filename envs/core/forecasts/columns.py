"""The columns of `Views.forecasts`: what the rivals' models expect of this trick and the next.

Each suit has a row, about *a trick in that suit*. That is the trick on the table if it is of that
suit, and otherwise one that the seat itself would lead. A seat that cannot follow is *stuck*. Slots
are the first four of `features.py`. Rivals count left from the seat.

    | PER_SLOT x SLOTS | PER_RIVAL x rivals | PER_HABIT x rivals | ALIKE |
    |<-------- about this suit ------------>|<-- the same in all four -->|

They are worked out by formula. No hand is sampled, and no card is tried.
"""

import numpy as np

from lingerstone.envs.engine.bits import (
    RANKS,
    SUITS,
    Card,
    Seat,
    Suit,
    above,
    count,
    has,
    highest,
    lowest,
    only,
    suit_cards,
)
from lingerstone.envs.engine.intrinsics import stack_floats
from lingerstone.envs.engine.jit import inline, outline
from lingerstone.envs.engine.observation import seat_at
from lingerstone.envs.engine.state import MAX_PLAYERS, Array, State

from .habits import (
    ONE_WINS,
    ONE_WINS_LAST,
    PAIRS,
    chance_alike,
    chance_of_higher,
    liking_for_length,
    mixed,
    write_lead_chances,
)
from .holdings import HOLDING_SIZE, TINY, Holding, chance_of_none, write_holdings
from .cues import CARDS_A_UNIT, CUES, Cue, write_cues, write_last_suits, write_own_cards

# The columns for each slot. Each is a chance, if that card is played to the trick.
TAKES = 0  # all follow, and the card wins the trick
STUCK_NEXT = 1  # a rival leads the next trick, and this seat is stuck in it
FOLLOWS_NEXT = 2  # a rival leads it, and this seat gets to follow
RIVAL_OUT_NEXT = 3  # a rival leads it, and goes out before it comes to this seat
PER_SLOT = 4
SLOTS = 4

# The columns for each rival, about this suit.
VOID = 0  # the chance that it has none
EXPECTED_CARDS = 1
SINGLETON = 2
LEADS = 3  # the chance that it would lead the suit, if it had the lead now
STUCK = 4  # the chance that it picks the trick up
STUCK_AND_LEADS_BACK = 5  # and then leads this suit
STUCK_AND_STICKS_ME = 6  # and then leads one that this seat is stuck with
LEADS_AGAIN = 7  # the chance that it leads this suit, if it wins the trick
STICKS_ME = 8  # or one that this seat is stuck with
TAKES_FROM_LOWEST = 9  # the chance that it wins the trick, if this seat plays its lowest card
PER_RIVAL = 10

# The columns for each rival's habit. The first PAIRS are its chances of playing the higher card.
LIKES_LENGTH = PAIRS  # this and the next three are from -1 to 1
LIKES_PICKED_UP = PAIRS + 1
LIKES_OWN_LAST = PAIRS + 2
LIKES_NEXT_LACKING = PAIRS + 3
FORESEEABLE = PAIRS + 4  # how much better than chance its leads have been forecast, in nats a lead
PER_HABIT = PAIRS + 5

# What a rival's next lead would bring, as the columns of `outlooks` below.
SAME_SUIT = 0  # and STUCK_NEXT, FOLLOWS_NEXT and RIVAL_OUT_NEXT
OUTLOOK_SIZE = 4


@inline
def suit_size(players: int) -> int:
    """How many columns at the start of a row are about its suit."""
    return SLOTS * PER_SLOT + (players - 1) * PER_RIVAL


def row_size(players: int) -> int:
    return suit_size(players) + (players - 1) * PER_HABIT + 1


@outline
def write_rows(picture: State, chances: Array, habits: Array, rows: Array) -> None:
    """Fill `rows` [suit, column], which start as zeros, for the seat to move in the picture."""
    me = picture.player
    alike = chance_alike(habits, me)
    all_holdings = stack_floats(MAX_SUIT_ROWS, HOLDING_SIZE)
    for seat in range(picture.players):
        write_holdings(picture, chances, seat, all_holdings[seat * SUITS :])

    # [seat * SUITS + suit, outlook]: after that seat picks up a trick in that suit, or wins it.
    if_stuck = stack_floats(MAX_SUIT_ROWS, OUTLOOK_SIZE)
    if_taker = stack_floats(MAX_SUIT_ROWS, OUTLOOK_SIZE)
    overtaking = stack_floats(MAX_PLAYERS, PAIRS)
    weights = stack_floats(1, CUES)[0]
    common = rows[0, suit_size(picture.players) :]
    for place in range(1, picture.players):
        rival = seat_at(picture, me, place)
        own, shared = habits[rival], habits[me]
        for cue in range(CUES):
            weights[cue] = mixed(own.weights[cue], shared.weights[cue], alike)
        of_habit = common[(place - 1) * PER_HABIT :]
        for kind in range(PAIRS):
            higher = (1 - alike) * chance_of_higher(own, kind)
            overtaking[rival, kind] = higher + alike * chance_of_higher(shared, kind)
            of_habit[kind] = 2 * overtaking[rival, kind] - 1
        write_likings(weights, of_habit)
        foreseen = (1 - alike) * own.lead_evidence / (own.leads + 4)
        of_habit[FORESEEABLE] = 2 * (foreseen + alike * shared.lead_evidence / (shared.leads + 4))
        write_leads(picture, place, weights, all_holdings, if_stuck, if_taker, rows)
    common[len(common) - 1] = alike

    for suit in range(SUITS):
        if picture.hands[me] & suit_cards(suit):
            write_trick(
                picture, chances, suit, all_holdings, overtaking, if_stuck, if_taker, rows[suit]
            )
        for column in range(len(common)):
            rows[suit, suit_size(picture.players) + column] = common[column]


MAX_SUIT_ROWS = MAX_PLAYERS * SUITS


@inline
def write_likings(weights: Array, of_habit: Array) -> None:
    lacking = weights[Cue.NEXT_LACKS.value] + weights[Cue.LACKING.value]
    of_habit[LIKES_LENGTH] = squashed(liking_for_length(weights))
    of_habit[LIKES_PICKED_UP] = squashed(weights[Cue.PICKED_UP.value])
    of_habit[LIKES_OWN_LAST] = squashed(weights[Cue.OWN_LAST.value])
    of_habit[LIKES_NEXT_LACKING] = squashed(lacking - weights[Cue.NEXT_HOLDS.value])


@inline
def squashed(weight: float) -> float:
    return weight / (1 + abs(weight))


@inline
def first_of_rival(place: int) -> int:
    return SLOTS * PER_SLOT + (place - 1) * PER_RIVAL


@inline
def is_to_play(picture: State, seat: Seat, suit: Suit) -> bool:
    """Whether a rival is yet to play to the trick in this suit."""
    return suit != picture.led or has(picture.waiting, seat)


@outline
def write_leads(
    picture: State,
    place: int,
    weights: Array,
    all_holdings: Array,
    if_stuck: Array,
    if_taker: Array,
    rows: Array,
) -> None:
    """Forecast one rival's lead: as things stand, and after a trick in each suit that I hold."""
    me = picture.player
    rival = seat_at(picture, me, place)
    holdings = all_holdings[rival * SUITS :]
    cues, leads = stack_floats(SUITS, CUES), stack_floats(1, SUITS)[0]
    write_cues(picture, rival, holdings, cues)
    write_lead_chances(weights, holdings, cues, leads)
    for suit in range(SUITS):
        out = rows[suit, first_of_rival(place) :]
        holds = holdings[suit, Holding.ANY.value]
        out[VOID] = 1 - holds
        out[EXPECTED_CARDS] = holds * holdings[suit, Holding.LENGTH.value] / 2
        out[SINGLETON] = holds * holdings[suit, Holding.SINGLETON.value]
        out[LEADS] = leads[suit]

    then_held, then_cues = stack_floats(SUITS, HOLDING_SIZE), stack_floats(SUITS, CUES)
    for suit in range(SUITS):
        if not picture.hands[me] & suit_cards(suit):
            continue
        for picks_up in (False, True):
            outlook = (if_stuck if picks_up else if_taker)[rival * SUITS + suit]
            for column in range(OUTLOOK_SIZE):
                outlook[column] = 0
            holds = holdings[suit, Holding.ANY.value] if is_to_play(picture, rival, suit) else 1
            if (1 - holds if picks_up else holds) < 0.01:
                continue
            for one in range(SUITS):
                for column in range(HOLDING_SIZE):
                    then_held[one, column] = holdings[one, column]
                for cue in range(CUES):
                    then_cues[one, cue] = cues[one, cue]
            size = picture.hand_sizes[rival]
            if picks_up:
                size += after_picking_up(picture, place, suit, all_holdings, then_held, then_cues)
            else:
                size -= after_winning(picture, rival, suit, then_held, then_cues)
            write_lead_chances(weights, then_held, then_cues, leads)
            write_outlook(picture, place, size, suit, leads, all_holdings, outlook)


@inline
def after_picking_up(
    picture: State, place: int, suit: Suit, all_holdings: Array, holdings: Array, cues: Array
) -> int:
    """Change a rival's holdings and cues, as picking up the trick would. Returns its size."""
    size = place + (count(picture.trick) if suit == picture.led else 0)
    my_rank = all_holdings[picture.player * SUITS + suit, Holding.MEAN_RANK.value]
    holding, row = holdings[suit], cues[suit]
    holding[Holding.ANY.value] = 1
    holding[Holding.LENGTH.value] = size
    holding[Holding.SINGLETON.value] = size == 1
    holding[Holding.TOP.value] = min(my_rank + size - 1, RANKS - 1)
    holding[Holding.BOTTOM.value] = my_rank - size + 1
    holding[Holding.MEAN_RANK.value] = my_rank
    holding[Holding.MASTER.value] = size / count(picture.pack & ~picture.gone & suit_cards(suit))
    in_play = row[Cue.ELSEWHERE.value] + row[Cue.LENGTH.value]
    write_own_cards(holding, row)
    row[Cue.PICKED_UP.value] = row[Cue.LENGTH.value]
    row[Cue.ELSEWHERE.value] = in_play - row[Cue.LENGTH.value]
    for one in range(SUITS):
        cues[one, Cue.RIGHTS_LAST.value] = one == suit
    return size


@inline
def after_winning(picture: State, rival: Seat, suit: Suit, holdings: Array, cues: Array) -> int:
    """The same for winning it. Returns how many cards the rival has yet to play to it."""
    holding, row = holdings[suit], cues[suit]
    in_play = row[Cue.ELSEWHERE.value] + row[Cue.LENGTH.value] - picture.players / CARDS_A_UNIT
    plays = is_to_play(picture, rival, suit)
    if plays:
        holding[Holding.ANY.value] = max(0.0, 0.999 - holding[Holding.SINGLETON.value])
        length = (holding[Holding.LENGTH.value] - 1) / (holding[Holding.ANY.value] + 0.001)
        holding[Holding.LENGTH.value] = min(max(length, 1.0), RANKS)
        holding[Holding.SINGLETON.value] = max(0.0, 2 - holding[Holding.LENGTH.value])
        holding[Holding.TOP.value] = holding[Holding.MEAN_RANK.value]
        holding[Holding.MASTER.value] /= 2
        write_own_cards(holding, row)
        row[Cue.PICKED_UP.value] = max(0.0, row[Cue.PICKED_UP.value] - 0.7 / CARDS_A_UNIT)
    row[Cue.ELSEWHERE.value] = in_play - row[Cue.LENGTH.value]
    row[Cue.GONE.value] += 1
    write_last_suits(suit, suit, cues)
    return int(plays)


@inline
def write_outlook(
    picture: State,
    place: int,
    size: int,
    trick_suit: Suit,
    leads: Array,
    all_holdings: Array,
    outlook: Array,
) -> None:
    """Follow a rival's lead round to me, once I have played a card of `trick_suit`."""
    me = picture.player
    if size <= 1:
        outlook[RIVAL_OUT_NEXT] = 1
        return
    outlook[SAME_SUIT] = leads[trick_suit]
    for suit in range(SUITS):
        reaches = np.float64(leads[suit])
        for later in range(place + 1, picture.players):
            seat = seat_at(picture, me, later)
            reaches *= all_holdings[seat * SUITS + suit, Holding.ANY.value]
            if picture.hand_sizes[seat] == 1:
                outlook[RIVAL_OUT_NEXT] += reaches
                reaches = 0
        can_follow = count(picture.hands[me] & suit_cards(suit)) > (suit == trick_suit)
        outlook[FOLLOWS_NEXT if can_follow else STUCK_NEXT] += reaches


@outline
def write_trick(
    picture: State,
    chances: Array,
    suit: Suit,
    all_holdings: Array,
    overtaking: Array,
    if_stuck: Array,
    if_taker: Array,
    row: Array,
) -> None:
    """Forecast how a trick in this suit ends, and what follows, for each of my slots."""
    me = picture.player
    held = picture.hands[me] & suit_cards(suit)
    slots = min(count(held), SLOTS)
    all_follow = 1.0
    for place in range(1, picture.players):
        rival = seat_at(picture, me, place)
        out = row[first_of_rival(place) :]
        out[LEADS_AGAIN] = if_taker[rival * SUITS + suit, SAME_SUIT]
        out[STICKS_ME] = if_taker[rival * SUITS + suit, STUCK_NEXT]
        if is_to_play(picture, rival, suit):
            stuck = all_follow * (1 - all_holdings[rival * SUITS + suit, Holding.ANY.value])
            all_follow -= stuck
            outlook = if_stuck[rival * SUITS + suit]
            out[STUCK] = stuck
            out[STUCK_AND_LEADS_BACK] = stuck * outlook[SAME_SUIT]
            out[STUCK_AND_STICKS_ME] = stuck * outlook[STUCK_NEXT]
            for slot in range(slots):
                add_outlook(outlook, stuck, row[slot * PER_SLOT :])

    takers = stack_floats(1, MAX_PLAYERS)[0]
    for slot in range(slots if all_follow > 0.001 else 0):
        card = lowest(held) if slot % 2 == 1 else highest(held)
        held ^= only(card)
        write_takers(picture, chances, card, suit, overtaking, takers)
        row[slot * PER_SLOT + TAKES] = all_follow * takers[me]
        for place in range(1, picture.players):
            rival = seat_at(picture, me, place)
            takes = all_follow * takers[rival]
            add_outlook(if_taker[rival * SUITS + suit], takes, row[slot * PER_SLOT :])
            if slot <= 1:
                row[first_of_rival(place) + TAKES_FROM_LOWEST] = takes


@inline
def add_outlook(outlook: Array, chance: float, of_slot: Array) -> None:
    for column in (STUCK_NEXT, FOLLOWS_NEXT, RIVAL_OUT_NEXT):
        of_slot[column] += chance * outlook[column]


@inline
def write_takers(
    picture: State, chances: Array, card: Card, suit: Suit, overtaking: Array, takers: Array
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
            chooses = overtaking[rival, ONE_WINS_LAST if is_last else ONE_WINS]
            overtakes = (1 - no_higher) * (no_lower + (1 - no_lower) * chooses)
            takers[rival] = overtakes / (1 - no_higher * no_lower + TINY)
            stands *= 1 - takers[rival]
            total += takers[rival]
    for seat in range(picture.players):
        takers[seat] *= (1 - stands) / total
    takers[picture.taker if beaten else me] = stands
