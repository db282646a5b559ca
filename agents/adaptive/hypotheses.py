"""What a model of a rival predicts: a card for it to play, or the chance of one that it played.

`bank.py` says what hypotheses and models are. A model picks a card in three steps. Each step sorts
the cards that are left into groups, and keeps one group:

    TRUMP_STEP   trumps, or plain cards
    SUIT_STEP    one suit
    RANK_STEP    one card

With probability `1 - noise` a step keeps the group that its rule picks. Otherwise it keeps the
group of a random card. A step that finds only one group has no choice, and so shows no habit.
"""

import numpy as np

from lingerstone.agents.scripted.basic import basic_linger_longer
from lingerstone.agents.scripted.habits import by_rank, by_trumps
from lingerstone.agents.scripted.suit_keys import (
    KEY_COUNT,
    best_suit,
    by_suit,
    key_values,
    suit_scores,
    suits_in,
)
from lingerstone.agents.search.playouts import RIVAL_NOISE
from lingerstone.envs.engine.bits import Card, CardSet, count, lowest, only, suit_cards, suit_of
from lingerstone.envs.engine.jit import inline, outline
from lingerstone.envs.engine.state import Array, State
from lingerstone.envs.engine.streams import Stream, random_member, uniform
from lingerstone.envs.games.dispatch import for_each_game

from .bank import FOLLOW, LEAD, LEAD_TRUMPS, NO_FIT, NOISE_LEVELS, SUIT, VOID_TRUMPS, Bank

STEP_COUNT = 3
TRUMP_STEP, SUIT_STEP, RANK_STEP = range(STEP_COUNT)


@inline
def choice_at(state: State, step: int) -> int:
    """The kind of choice that this step is, for the seat to move."""
    if step == TRUMP_STEP:
        return VOID_TRUMPS if state.trick else LEAD_TRUMPS
    if step == SUIT_STEP:
        return SUIT
    return FOLLOW if state.trick else LEAD


@inline
def group_of(state: State, step: int, card: Card) -> CardSet:
    """Every card that this step puts in the same group as `card`."""
    if step == TRUMP_STEP:
        trumps = suit_cards(state.trump)
        return trumps if suit_of(card) == state.trump else ~trumps
    if step == SUIT_STEP:
        return suit_cards(suit_of(card))
    return only(card)


@inline
def picked_by(state: State, bank: Bank, step: int, rule: int, cards: CardSet) -> CardSet:
    """The group of `cards` that one of this step's rules picks."""
    if step == TRUMP_STEP:
        return by_trumps(state, bank.codes[rule], cards)
    if step == SUIT_STEP:
        return by_suit(state, bank.suit_rules[rule], cards)
    return only(by_rank(state, bank.codes[rule], cards))


@inline
def predicted_card(state: State, bank: Bank, model: Array, stream: Stream) -> Card:
    """Draw the card that the seat to move plays, if it follows this model and that has a fit."""
    cards = state.legal
    for step in range(STEP_COUNT):
        has_choice = (cards & ~group_of(state, step, lowest(cards))) != 0
        if has_choice:
            hypothesis = model[choice_at(state, step)]
            if uniform(stream) < bank.noise[hypothesis % NOISE_LEVELS]:
                cards &= group_of(state, step, random_member(stream, cards))
            else:
                cards = picked_by(state, bank, step, hypothesis // NOISE_LEVELS, cards)
    return lowest(cards)


@outline
def chance_of(state: State, card: Card, bank: Bank, model: Array) -> float:
    """The probability that the seat to move plays this card, if it follows this model."""
    if model[SUIT] == NO_FIT:
        return no_fit_likelihood(state, card) / count(state.legal)
    chance = 1.0
    cards = state.legal
    for step in range(STEP_COUNT):
        kept = cards & group_of(state, step, card)
        if kept != cards:
            hypothesis = model[choice_at(state, step)]
            noise = bank.noise[hypothesis % NOISE_LEVELS]
            picked = picked_by(state, bank, step, hypothesis // NOISE_LEVELS, cards)
            by_noise = noise * count(kept) / count(cards)
            by_rule = 1 - noise if picked == kept else 0.0
            chance *= by_noise + by_rule
        cards = kept
    return chance


@outline
def weigh_play(state: State, card: Card, bank: Bank, keys: Array, likelihoods: Array) -> None:
    """Take one play into `likelihoods`, float64 [hypothesis].

    Each hypothesis that had a choice to make is multiplied by how many times likelier it made that
    choice than random play would. Such ratios stay nearer to 1 than probabilities do, so that a
    long product of them fits a float. `keys` is int64 [KEY_COUNT], as room to work in.
    """
    cards = state.legal
    for step in range(STEP_COUNT):
        kept = cards & group_of(state, step, card)
        if kept == cards:
            continue
        if step == SUIT_STEP:  # hundreds of rules share a few keys, so work each out only once
            for key in range(KEY_COUNT):
                keys[key] = key_values(state, key)
        suits = suits_in(cards)
        ratio_if_right = count(cards) / count(kept)
        choice = choice_at(state, step)
        for rule in range(bank.starts[choice], bank.starts[choice + 1]):
            if step == SUIT_STEP:
                scores = suit_scores(bank.suit_rules[rule], keys)
                is_right = best_suit(scores, suits) == suit_of(card)
            else:
                is_right = picked_by(state, bank, step, rule, cards) == kept
            for level in range(NOISE_LEVELS):
                # This is the hottest loop of the inference. Multiplying by a flag spares it a
                # branch, and an unsigned index spares it numba's test for a negative one.
                noise = bank.noise[level]
                ratio = noise + (1 - noise) * ratio_if_right * is_right
                likelihoods[np.uint64(rule * NOISE_LEVELS + level)] *= ratio
        cards = kept


@inline
def likelihood_under_basic(state: State, card: Card) -> float:
    if basic_linger_longer(state, state.player_stream) == card:  # which draws nothing from it
        return RIVAL_NOISE + (1 - RIVAL_NOISE) * count(state.legal)
    return RIVAL_NOISE


@inline
def likelihood_under_random(_state: State, _card: Card) -> float:
    return 1.0


# How many times likelier than random play a rival with no fit makes this card. Such a rival plays
# as in `search`'s playouts, and in Rolling Stone those are mostly random.
no_fit_likelihood = for_each_game(
    linger_longer=likelihood_under_basic,
    rolling_stone=likelihood_under_random,
    default=likelihood_under_random,
)
