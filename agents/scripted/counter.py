"""The `counter` player: it remembers the cards, scores each legal one, and plays the best.

The weights come from a cross-entropy search at four-player tables, against `random`, `basic` and
itself. `odds` and `unseen` are as `engine/beliefs.py` describes them.
"""

import numpy as np

from lingerstone.envs.engine.beliefs import (
    cards_elsewhere,
    chance_unbeaten,
    chance_void,
    fill_odds,
    unseen_cards,
)
from lingerstone.envs.engine.bits import (
    Card,
    CardSet,
    above,
    count,
    has,
    lowest,
    next_seat,
    only,
    suit_cards,
    suit_of,
    without_lowest,
)
from lingerstone.envs.engine.jit import inline, outline
from lingerstone.envs.engine.state import Array, State
from lingerstone.envs.engine.streams import random_below, random_member
from lingerstone.envs.games.dispatch import for_each_game
from lingerstone.envs.games.play import beating

# A deal that has lasted this long is probably going in circles, which random cards break.
PLAYS_PER_SEAT_BEFORE_VARYING = 30
VARIES_ONE_IN = 6

# Linger Longer: what a card may be worth later, in tricks.
TRUMP = 0.3  # any trump, beside its strength
LAST_TRUMP = 0.13  # added for the only trump in hand
PLAIN_STRENGTH = 0.15  # for each unit of a plain card's strength
SPARES_A_TRUMP = 0.1  # added for the last card of a plain suit, in a hand that has trumps

# Rolling Stone: what a play gains.
CARD_KEPT = 0.15  # for each card of its suit that stays in hand
PICK_UP = 0.35  # if a rival picks the trick up
CARD_PICKED_UP = 0.2  # for each card that the rival then takes
SHORT_HAND_PICKS_UP = 0.9  # divided by the size of that rival's hand
LEAD_TAKEN = 0.18  # if everybody follows, and this card takes the trick

# Rolling Stone: what a play costs.
SUIT_EMPTIED = 0.7  # if it is the last card of its suit in hand
STRENGTH_SPENT = 0.22  # for each unit of the card's strength
RIVAL_GOES_OUT = 1.6  # if a rival follows with its last card


@outline
def counter_card(state: State, odds: Array) -> Card:
    """The card that `counter` plays. `odds` is room for it to work in."""
    if count(state.legal) == 1:
        return lowest(state.legal)
    is_long_deal = state.plays > PLAYS_PER_SEAT_BEFORE_VARYING * state.players
    if is_long_deal and random_below(state.player_stream, VARIES_ONE_IN) == 0:
        return random_member(state.player_stream, state.legal)

    fill_odds(state, odds)
    unseen = unseen_cards(state)
    best = lowest(state.legal)
    best_score = -np.inf
    remaining = state.legal
    while remaining:
        card = lowest(remaining)
        remaining = without_lowest(remaining)
        score = score_card(state, odds, unseen, card)
        if score > best_score:
            best = card
            best_score = score
    return best


@inline
def chance_to_take(state: State, odds: Array, unseen: CardSet, card: Card) -> float:
    """The chance that this card wins the trick, if each later seat beats it whenever it can."""
    if state.trick and not has(beating(state), card):
        return 0.0
    later_seats = state.waiting ^ only(state.player)
    return chance_unbeaten(state, odds, unseen, card, later_seats)


@inline
def strength(state: State, card: Card) -> float:
    """1 if no card elsewhere is higher in this card's suit, and nearer 0 the more of them are."""
    elsewhere = cards_elsewhere(state) & suit_cards(suit_of(card))
    return 1 - count(elsewhere & above(card)) / (count(elsewhere) + 1)


@inline
def linger_longer_score(state: State, odds: Array, unseen: CardSet, card: Card) -> float:
    """The chance of this trick, less what the card might have been worth in a later one."""
    suit = suit_of(card)
    hand = state.hands[state.player]
    is_last_of_suit = count(hand & suit_cards(suit)) == 1
    # The flags are multiplied in, because the processor could not predict a branch on them.
    if suit == state.trump:
        worth_later = TRUMP + strength(state, card) + LAST_TRUMP * is_last_of_suit
    else:
        spares_a_trump = is_last_of_suit and (hand & suit_cards(state.trump)) != 0
        worth_later = PLAIN_STRENGTH * strength(state, card) + SPARES_A_TRUMP * spares_a_trump
    return chance_to_take(state, odds, unseen, card) - worth_later


@inline
def rolling_stone_score(state: State, odds: Array, unseen: CardSet, card: Card) -> float:
    """What the card leaves in hand, plus the expected outcome as the trick goes round."""
    suit = suit_of(card)
    kept = count(state.hands[state.player] & suit_cards(suit)) - 1
    score = CARD_KEPT * kept
    if kept == 0:
        score -= SUIT_EMPTIED
    score -= STRENGTH_SPENT * strength(state, card)

    all_follow = 1.0  # the chance that every seat so far has followed suit
    trick_size = count(state.trick) + 1
    seat = state.player
    for _ in range(count(state.waiting) - 1):
        seat = next_seat(state.waiting, seat)
        void = chance_void(state, odds, unseen, seat, suit)
        gain = PICK_UP + CARD_PICKED_UP * trick_size + SHORT_HAND_PICKS_UP / state.hand_sizes[seat]
        score += all_follow * void * gain
        all_follow *= 1 - void
        if state.hand_sizes[seat] == 1:
            score -= all_follow * RIVAL_GOES_OUT
        trick_size += 1
    return score + all_follow * LEAD_TAKEN * chance_to_take(state, odds, unseen, card)


# Linger Longer's score only values tricks, so it serves for a game that has no score here.
score_card = for_each_game(
    linger_longer=linger_longer_score,
    rolling_stone=rolling_stone_score,
    default=linger_longer_score,
)
