"""The network's inputs: one row for each suit, so that its weights can be shared across suits.

Ranks are counted among the cards still in play. Each card in hand gets a *slot* in its suit's row:
highest, lowest, second highest and so on. The network chooses a slot. Agent files depend on all
of this, so a change here needs a new agent format version.
"""

from typing import Any

import numpy as np

from lingerstone.agents.scripted.beliefs import (
    ODDS_SHAPE,
    chance_of_none,
    chance_unbeaten,
    fill_odds,
    known_to_others,
    unseen_cards,
)
from lingerstone.envs.engine.bits import SUITS, above, count, highest, lowest, suit_cards
from lingerstone.envs.engine.jit import inline, kernel
from lingerstone.envs.engine.observation import deals_left, seat_at
from lingerstone.envs.engine.state import LINGER_LONGER, POINT, Array, State
from lingerstone.envs.engine.streams import uniform
from lingerstone.envs.games.play import beating
from lingerstone.envs.games.rules import Rules

PER_SLOT, PER_RIVAL, PER_SUIT, PER_SEAT, PER_TABLE = 4, 4, 10, 6, 4
HIDDEN_PER_RIVAL = 4
NO_CARD = -1


def slot_count(rules: Rules) -> int:
    """The most cards of one suit that a hand can hold."""
    return min(rules.ranks, rules.hand_size) if rules.game == "linger_longer" else rules.ranks


def row_size(rules: Rules) -> int:
    seats = (rules.players - 1) * PER_RIVAL + rules.players * PER_SEAT
    return slot_count(rules) * PER_SLOT + seats + PER_SUIT + PER_TABLE


def hidden_row_size(rules: Rules) -> int:
    return (rules.players - 1) * HIDDEN_PER_RIVAL + 2


def encode(rules: Rules, states: Array, rows: Array) -> tuple[Array, Array]:
    """Features [game, suit, :], and the legal card in each slot [game, suit * slot] or NO_CARD."""
    features = np.empty((len(rows), SUITS, row_size(rules)), np.float32)
    cards = np.empty((len(rows), SUITS * slot_count(rules)), np.int8)
    write_features(rules.is_match, states, rows, features, cards)
    return features, cards


@kernel
def write_features(
    for_matches: bool, states: Array, rows: Array, features: Array, cards: Array
) -> None:
    odds = np.empty(ODDS_SHAPE, np.float32)
    slots = cards.shape[1] // SUITS
    features[:] = 0
    cards[:] = NO_CARD
    for index, row in enumerate(rows):
        g = states[row]
        fill_odds(g, odds)
        unseen = unseen_cards(g)
        for suit in range(SUITS):
            out = features[index, suit]
            write_slots(g, odds, unseen, suit, out, cards[index], slots)
            at = write_suit(g, odds, unseen, suit, out, slots * PER_SLOT)
            if suit == 0:
                write_table(g, for_matches, out, at)
            else:
                for column in range(at, len(out)):
                    out[column] = features[index, 0, column]


@inline
def write_slots(
    g: State, odds: Array, unseen: int, suit: int, out: Array, cards: Array, slots: int
) -> None:
    held = g.hands[g.player] & suit_cards(suit)
    elsewhere = (unseen | known_to_others(g)) & suit_cards(suit)
    for slot in range(count(held)):
        card = lowest(held) if slot & 1 else highest(held)
        held ^= 1 << card
        legal = g.legal >> card & 1
        rivals = (g.waiting if legal else g.active) ^ 1 << g.player
        out[slot * PER_SLOT] = 1
        out[slot * PER_SLOT + 1] = legal and g.trick != 0 and beating(g) >> card & 1
        out[slot * PER_SLOT + 2] = count(elsewhere & above(card)) / 4
        out[slot * PER_SLOT + 3] = chance_unbeaten(g, odds, unseen, card, rivals)
        if legal:
            cards[suit * slots + slot] = card


@inline
def write_suit(g: State, odds: Array, unseen: int, suit: int, out: Array, at: int) -> int:
    cards = suit_cards(suit)
    held = g.hands[g.player] & cards
    higher = above(highest(held)) if held else cards
    for place in range(1, g.players):
        seat = seat_at(g, g.player, place)
        out[at] = count(g.known[seat] & cards) / 2
        out[at + 1] = odds[seat, suit] * count(unseen & cards) / 2
        out[at + 2] = chance_of_none(g, odds, unseen, seat, suit, cards)
        out[at + 3] = chance_of_none(g, odds, unseen, seat, suit, higher)
        at += PER_RIVAL
    out[at] = suit == g.trump
    out[at + 1] = suit == g.led
    out[at + 2] = g.legal & cards != 0
    out[at + 3] = count(held) / 2
    out[at + 4] = count(held) == 1
    out[at + 5] = count(unseen & cards) / 4
    out[at + 6] = count(g.known[g.player] & cards) / 2
    out[at + 7] = g.shown_out[g.player * SUITS + suit]
    out[at + 8] = count(g.trick & cards) / 2
    out[at + 9] = (unseen | known_to_others(g)) & cards == 0
    return at + PER_SUIT


@inline
def write_table(g: State, for_matches: bool, out: Array, at: int) -> None:
    """A network trained on single deals has never seen totals, so in a match it is spared them."""
    scale = g.goal if g.goal else POINT * g.hand_size * g.players
    for place in range(g.players):
        seat = seat_at(g, g.player, place)
        size = g.hand_sizes[seat]
        out[at] = size / g.hand_size
        out[at + 1] = size == 1
        out[at + 2] = size == 2
        out[at + 3] = g.waiting >> seat & 1
        out[at + 4] = g.trick != 0 and seat == g.taker
        out[at + 5] = for_matches * max(-2.0, min(g.totals[seat] / scale, 2.0))
        at += PER_SEAT
    out[at] = g.trick == 0
    out[at + 1] = count(g.active) == 2
    out[at + 2] = (g.stock_top == g.stock_end) if g.game == LINGER_LONGER else g.plays / g.max_plays
    out[at + 3] = for_matches * min(deals_left(g), 10) / 5


@kernel
def write_hidden_features(states: Array, rows: Array, features: Array) -> None:
    """What the seat to move can NOT see. For a critic in training, never for a policy."""
    for index, row in enumerate(rows):
        g = states[row]
        stock_top = 1 << g.deck[g.stock_top] if g.stock_top < g.stock_end else 0
        for suit in range(SUITS):
            out, cards = features[index, suit], suit_cards(suit)
            mine = g.hands[g.player] & cards
            for place in range(1, g.players):
                held, at = (
                    g.hands[seat_at(g, g.player, place)] & cards,
                    (place - 1) * HIDDEN_PER_RIVAL,
                )
                out[at] = count(held) / 2
                out[at + 1] = held == 0
                out[at + 2] = held > mine
                out[at + 3] = held > g.trick & cards
            out[-2] = stock_top & cards != 0
            out[-1] = stock_top & cards > mine


@kernel
def pick_slots(states: Array, rows: Array, logits: Array, cards: Array, temperature: float) -> Any:
    """A legal slot for each game, drawn by the game's own stream, and its log probability."""
    slots, log_chances = np.empty(len(rows), np.int64), np.zeros(len(rows), np.float32)
    for index, row in enumerate(rows):
        chosen = -1
        for slot in range(cards.shape[1]):
            if cards[index, slot] != NO_CARD and (
                chosen < 0 or logits[index, slot] > logits[index, chosen]
            ):
                chosen = slot
        if temperature > 0:
            top, total = logits[index, chosen], 0.0
            for slot in range(cards.shape[1]):
                if cards[index, slot] != NO_CARD:
                    weight = np.exp((logits[index, slot] - top) / temperature)
                    total += weight
                    chosen = slot if uniform(states[row].player_stream) * total < weight else chosen
            log_chances[index] = (logits[index, chosen] - top) / temperature - np.log(total)
        slots[index] = chosen
    return slots, log_chances
