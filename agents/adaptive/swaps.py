"""Changing a world's hidden cards by Metropolis swaps, given a model of each rival.

A proposal picks two unseen cards at random, and has them change places all through the deal. It is
refused if it contradicts anything that the searcher has seen. Otherwise it is accepted with
probability min(1, ratio), where `ratio` is how many times likelier the rivals' traced plays are
with the swap than without it. The proposal is symmetric, and the prior over the deals that fit is
uniform, so neither enters the ratio.

In each function `models` is int16 [seat, choice], as `bank.py` describes.
"""

from lingerstone.envs.engine.bits import Card, CardSet, SeatSet, has, only
from lingerstone.envs.engine.jit import inline, outline
from lingerstone.envs.engine.state import Array, State
from lingerstone.envs.engine.streams import Stream, random_member, uniform

from .bank import Bank
from .hypotheses import chance_of
from .trace import Trace


@inline
def score_plays(trace: Trace, bank: Bank, models: Array) -> None:
    """Note the chance of each traced play. Do this whenever the models change, before any swap."""
    for index in range(len(trace.states)):
        then = trace.states[index]
        play = trace.plays[index]
        play.chance = chance_of(then, play.card, bank, models[then.player])


@outline
def try_swaps(
    state: State,
    trace: Trace,
    unseen: CardSet,
    bank: Bank,
    models: Array,
    proposals: int,
    stream: Stream,
) -> SeatSet:
    """Propose so many swaps among `unseen`. Returns the holders, with IN_STOCK, that changed."""
    changed = 0
    if not unseen:
        return changed
    for _ in range(proposals):
        one = random_member(stream, unseen)
        other = random_member(stream, unseen)
        if trace.holders[one] == trace.holders[other]:
            continue
        # A swap changes each hand all through the deal, so no seat may get a card of a suit that
        # it was seen to lack while it held the other. `trace.replay` has worked those out.
        if has(trace.barred[one], other) or has(trace.barred[other], one):
            continue
        pair = only(one) | only(other)
        holders = only(trace.holders[one]) | only(trace.holders[other])
        ratio = likelihood_ratio(trace, pair, holders, bank, models)
        if uniform(stream) >= ratio:
            continue
        swap_in_trace(trace, one, other, holders)
        swap_in_world(state, one, other, holders)
        changed |= holders
    return changed


@inline
def likelihood_ratio(
    trace: Trace, pair: CardSet, holders: SeatSet, bank: Bank, models: Array
) -> float:
    """How many times likelier the traced plays would be, were this pair of cards swapped.

    It also notes each play's `chance_if_swapped`. A play's chance is taken to change only if one of
    the two cards could have been played instead.
    """
    ratio = 1.0
    for index in range(len(trace.states)):
        then = trace.states[index]
        play = trace.plays[index]
        play.chance_if_swapped = play.chance
        if has(holders, then.player) and play.allowed & pair and then.hands[then.player] & pair:
            swap_in_hand(then, pair, play.allowed)
            play.chance_if_swapped = chance_of(then, play.card, bank, models[then.player])
            swap_in_hand(then, pair, play.allowed)  # and back again
            ratio *= play.chance_if_swapped / play.chance
    return ratio


@inline
def swap_in_hand(then: State, pair: CardSet, allowed: CardSet) -> None:
    """The seat to move holds one card of the pair. Give it the other instead."""
    then.hands[then.player] ^= pair
    then.legal = then.hands[then.player] & allowed


@inline
def swap_in_trace(trace: Trace, one: Card, other: Card, holders: SeatSet) -> None:
    """Make the swap that `likelihood_ratio` has just judged, in each traced play."""
    pair = only(one) | only(other)
    for index in range(len(trace.states)):
        then = trace.states[index]
        play = trace.plays[index]
        play.chance = play.chance_if_swapped
        if has(holders, then.player) and then.hands[then.player] & pair:
            swap_in_hand(then, pair, play.allowed)
    trace.barred[one], trace.barred[other] = trace.barred[other], trace.barred[one]
    trace.holders[one], trace.holders[other] = trace.holders[other], trace.holders[one]


@inline
def swap_in_world(state: State, one: Card, other: Card, holders: SeatSet) -> None:
    """Make a swap in the present position."""
    for seat in range(state.players):
        if has(holders, seat):
            state.hands[seat] ^= only(one) | only(other)
    for place in range(state.stock_top, state.stock_end):
        if state.deck[place] == one:
            state.deck[place] = other
        elif state.deck[place] == other:
            state.deck[place] = one
