"""`adaptive`'s search, in which each rival plays by the model that was sampled with the world.

With no network, the searcher plays by rule of thumb to the end of the deal. With one, the network
makes the searcher's next few choices, and its critic values the position at the choice after those.

Many playouts begin with the same cards, so the network's advice is cached. The key is a hash of the
*line*: each card played since the search's position, with the searcher's hand after it. That is all
that the searcher sees, and so all that the advice depends on.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from lingerstone.agents.neural.inference import advise
from lingerstone.agents.scripted.basic import basic_card, basic_linger_longer
from lingerstone.agents.scripted.habits import RankRule, by_rank
from lingerstone.agents.scripted.suit_keys import Key, by_suit, make_suit_rule
from lingerstone.agents.search.kernels import (
    STAGES,
    Tally,
    add_playout,
    keep_better_half,
    list_cards,
)
from lingerstone.agents.search.playouts import SEARCHER_NOISE, playout_card, value_to
from lingerstone.envs.engine.bits import CARDS, Card, count, lowest
from lingerstone.envs.engine.jit import inline, kernel, outline
from lingerstone.envs.engine.state import PLAYING, Array, State
from lingerstone.envs.engine.streams import (
    Stream,
    random_below,
    random_member,
    scramble,
    substream,
    uniform,
)
from lingerstone.envs.games.dispatch import for_each_game
from lingerstone.envs.games.play import play

from .bank import NO_FIT, SUIT, Bank
from .hypotheses import predicted_card

FEWEST_FOR_ERRORS = 24  # playouts; with fewer, a standard error is too rough to drop a card by
NO_NETWORK = 0  # in place of an address
CARD_WIDTH = 6  # in bits

CACHED_ADVICE = np.dtype([("line", "u8"), ("value", "f4"), ("card", "i4")])
CACHE_SIZE = 4096  # a line has one place, from which it evicts any other
EMPTY_LINE = np.uint64(1)  # not 0, which is the line in every entry of a new cache

ROLLING_STONE_LEAD = make_suit_rule(
    {
        Key.LENGTH: 10,
        Key.SINGLETON: -40,
        Key.ELSEWHERE: -5,
        Key.FIRST_LACKING: 24,
        Key.LETS_OUT: -60,
    }
)


class Guide(NamedTuple):
    """What `adaptive` adds to a flat search. It serves for one search only."""

    bank: Bank
    models: Array  # int16 [world, seat, choice]
    network: int  # the address of a packed network that has a critic, or NO_NETWORK
    network_choices: int  # how many it makes in a playout, before it values the next
    clear_lead: float  # a card that is so many standard errors behind the best drops out
    cache: Array  # as `blank_cache` makes it


def blank_cache() -> Array:
    return np.zeros(CACHE_SIZE, CACHED_ADVICE)


@kernel(allocates=True)
def guided_search(worlds: Array, seed: np.uint64, bonus: Array, guide: Guide) -> Tally:
    """As `flat_search`, but a card also drops out once it is clearly behind the best."""
    tally = Tally(np.zeros(CARDS), np.zeros(CARDS), np.zeros(CARDS))
    start = worlds[0]
    scratch = worlds[:1].copy()
    stream = np.empty(1, np.uint64)
    contenders = np.empty(count(start.legal), np.int64)
    list_cards(start.legal, contenders)
    used = 0
    for share in STAGES:
        stage_start = used
        used = math.ceil(share * len(worlds))
        for card in contenders:
            for world in range(stage_start, used):
                scratch[0] = worlds[world]
                stream[0] = substream(seed, world)
                value = play_out_guided(scratch[0], card, stream, start, guide, world)
                add_playout(tally, card, value)
        contenders = contenders[: keep_better_half(contenders, tally, bonus)]
        if used >= FEWEST_FOR_ERRORS:
            contenders = contenders[: keep_close(contenders, tally, bonus, guide.clear_lead)]
            if len(contenders) == 1:
                break
    return tally


@outline
def keep_close(best_first: Array, tally: Tally, bonus: Array, clear_lead: float) -> int:
    """Move to the front the cards that trail the first by at most `clear_lead` standard errors.

    Returns how many those are. All the cards must have had the same number of playouts.
    """
    totals = tally.totals
    best = best_first[0]
    playouts = tally.playouts[best]
    kept = 1
    for index in range(1, len(best_first)):
        card = best_first[index]
        gap = (totals[best] - totals[card]) / playouts + bonus[best] - bonus[card]
        squares = tally.squares[best] + tally.squares[card]
        squared_deviations = squares - (totals[best] ** 2 + totals[card] ** 2) / playouts
        is_clearly_behind = gap > clear_lead * math.sqrt(max(squared_deviations, 0.0)) / playouts
        if not is_clearly_behind:
            best_first[kept] = card
            kept += 1
    return kept


@outline
def play_out_guided(
    state: State, card: Card, stream: Stream, start: State, guide: Guide, world: int
) -> float:
    """Play `card` and go on from there. Returns the value to the seat that moves at `start`.

    `state` is a copy of the world with this index, and is changed.
    """
    searcher = start.player
    models = guide.models[world]
    careful_rivals = random_below(stream, 2) == 0
    line = EMPTY_LINE
    network_choices = 0
    while True:
        play(state, card)
        line = scramble(line + np.uint64((state.hands[searcher] << CARD_WIDTH) | card))
        if state.status != PLAYING:
            return value_to(state, start, searcher)

        if count(state.legal) == 1:
            card = lowest(state.legal)
        elif state.player != searcher:
            model = models[state.player]
            if model[SUIT] == NO_FIT:
                card = playout_card(state, stream, searcher, careful_rivals)
            else:
                card = predicted_card(state, guide.bank, model, stream)
        elif guide.network != NO_NETWORK:
            is_horizon = network_choices == guide.network_choices
            advice = guide.cache[line % np.uint64(CACHE_SIZE)]
            if advice.line != line:
                advice.line = line
                consult(state, guide.network, is_horizon, advice)
            if is_horizon:
                return advice.value
            card = advice.card
            network_choices += 1
        elif uniform(stream) < SEARCHER_NOISE:
            card = random_member(stream, state.legal)
        else:
            card = searchers_card(state, stream)


@outline
def consult(state: State, network: int, with_value: bool, entry: Any) -> None:
    """Write the network's favourite card, and its value as a chance, into a CACHED_ADVICE."""
    advice = advise(state, network, 0.0, with_value)
    entry.card = advice.card
    entry.value = min(max(advice.value, 0.0), 1.0)


@inline
def searchers_rolling_stone_card(state: State, _stream: Stream) -> Card:
    if state.trick:
        cards = state.legal
        rule = RankRule.CHEAP_WIN_WHEN_LAST.value
    else:
        cards = by_suit(state, ROLLING_STONE_LEAD, state.legal)
        rule = RankRule.SECOND_HIGH.value
    return by_rank(state, rule, cards) if count(cards) > 1 else lowest(cards)


# The searcher's rule of thumb, for when it has no network.
searchers_card = for_each_game(
    linger_longer=basic_linger_longer,
    rolling_stone=searchers_rolling_stone_card,
    default=basic_card,
)
