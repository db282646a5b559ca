"""The `counter` player: it remembers the cards, and scores each legal one.

The weights come from a cross-entropy search at four-player tables,
against `random`, `basic` and itself.
"""

from lingerstone.envs.engine.bits import above, count, lowest, next_seat, suit_cards, suit_of
from lingerstone.envs.engine.jit import inline, outline
from lingerstone.envs.engine.state import LINGER_LONGER, Array, State
from lingerstone.envs.engine.streams import below, random_member
from lingerstone.envs.games.play import beating

from .beliefs import chance_of_none, chance_unbeaten, fill_odds, unseen_cards

LAPS_BEFORE_VARYING = 30


@outline
def counter_card(g: State, odds: Array) -> int:
    best, cards = lowest(g.legal), g.legal
    if count(cards) == 1:
        return best
    if g.plays > LAPS_BEFORE_VARYING * g.players and below(g.player_stream, 6) == 0:
        return random_member(g.player_stream, cards)  # the deal is probably going in circles
    fill_odds(g, odds)
    unseen, best_score = unseen_cards(g), -1e9
    while cards:
        card = lowest(cards)
        cards &= cards - 1
        if g.game == LINGER_LONGER:
            score = linger_longer_score(g, odds, unseen, card)
        else:
            score = rolling_stone_score(g, odds, unseen, card)
        if score > best_score:
            best, best_score = card, score
    return best


@inline
def chance_to_take(g: State, odds: Array, unseen: int, card: int) -> float:
    if g.trick and not beating(g) >> card & 1:
        return 0.0
    return chance_unbeaten(g, odds, unseen, card, g.waiting ^ 1 << g.player)


@inline
def strength(g: State, card: int) -> float:
    """From 1 for the best card left in its suit down toward 0."""
    elsewhere = g.pack & ~(g.gone | g.trick | g.hands[g.player]) & suit_cards(suit_of(card))
    return 1 - count(elsewhere & above(card)) / (count(elsewhere) + 1)


@inline
def linger_longer_score(g: State, odds: Array, unseen: int, card: int) -> float:
    """A trick now, less what the card might have been worth later."""
    suit, hand = suit_of(card), g.hands[g.player]
    last_of_suit = count(hand & suit_cards(suit)) == 1
    if suit == g.trump:
        later = 0.3 + strength(g, card) + 0.13 * last_of_suit
    else:
        spares_a_trump = last_of_suit and hand & suit_cards(g.trump) != 0
        later = 0.15 * strength(g, card) + 0.1 * spares_a_trump
    return chance_to_take(g, odds, unseen, card) - later


@inline
def rolling_stone_score(g: State, odds: Array, unseen: int, card: int) -> float:
    """Keep a card of each suit, and follow the trick round: who will pick it up, and how much?"""
    suit = suit_of(card)
    kept = count(g.hands[g.player] & suit_cards(suit)) - 1
    score = 0.15 * kept - 0.7 * (kept == 0) - 0.22 * strength(g, card)
    reaches, seat, waiting, size = 1.0, g.player, g.waiting ^ 1 << g.player, count(g.trick) + 1
    while waiting:
        seat = next_seat(waiting, seat)
        waiting ^= 1 << seat
        void = chance_of_none(g, odds, unseen, seat, suit, -1)
        score += reaches * void * (0.35 + 0.2 * size + 0.9 / g.hand_sizes[seat])
        reaches *= 1 - void
        score -= reaches * 1.6 * (g.hand_sizes[seat] == 1)  # they would go out
        size += 1
    return score + reaches * 0.18 * chance_to_take(g, odds, unseen, card)
