"""How each kind of style chooses its card, from a STYLE record as `layout.py` describes it.

The named styles and the strangers are yardsticks, so what an existing kind plays may never change.
"""

import math
from typing import NamedTuple

import numpy as np

from lingerstone.agents.scripted.counter import chance_to_take, strength
from lingerstone.agents.scripted.habits import by_rank, by_trumps
from lingerstone.agents.scripted.suit_keys import (
    Key,
    Lanes,
    by_suit,
    lane,
    rival_key_values,
    suit_lengths,
)
from lingerstone.envs.engine.beliefs import (
    ODDS_ROWS,
    cards_elsewhere,
    chance_void,
    fill_odds,
    unseen_cards,
)
from lingerstone.envs.engine.bits import (
    CARDS,
    RANKS,
    SUITS,
    Card,
    CardSet,
    Seat,
    Suit,
    count,
    has,
    lowest,
    next_seat,
    nth,
    only,
    select,
    suit_cards,
    suit_of,
    without_lowest,
)
from lingerstone.envs.engine.intrinsics import record_reader, stack_bytes, stack_floats
from lingerstone.envs.engine.jit import inline, kernel, outline
from lingerstone.envs.engine.policies import CompiledPolicy
from lingerstone.envs.engine.state import Array, State
from lingerstone.envs.engine.streams import (
    FOR_STYLES,
    RANDOM_BITS,
    Seed,
    random_bits_at,
    random_member,
    substream,
    uniform,
)
from lingerstone.envs.games.play import beating

from .layout import (
    ANY_RANK,
    BIASES,
    FEATURE_COUNT,
    FOLLOWING,
    HIDDEN_UNITS,
    LEADING,
    OUTPUT_WEIGHT,
    STYLE,
    Care,
    Cue,
    Feature,
    Kind,
    Mood,
    Pattern,
    Playbook,
    Prospect,
    Quirk,
    StyleRecord,
)

NEARLY_OUT = 3  # cards in hand
DIAMONDS, HEARTS = 1, 2
JACK, KING = 9, 11  # as ranks, which count from 0 for a two
FAVOURITE = 2 * RANKS  # what a favourite card scores beyond any other
TIE_BREAK = 0.01  # too little to outweigh a difference of rank

# Two sets of features, with a bit for each: those that differ within a suit, and all the others.
CARD_FEATURES = sum(
    1 << Feature[name] for name in ("RANK", "STRENGTH", "PICKED_UP", "WINS", "WINS_LAST")
)
SUIT_FEATURES = (1 << FEATURE_COUNT) - 1 - CARD_FEATURES

# Room for the score of each legal card, in their order, and for each suit's part in those.
SCRATCH = np.dtype([("scores", "f8", CARDS), ("suit_scores", "f8", SUITS)])
SCRATCH_BYTES = SCRATCH.itemsize

scratch_at = record_reader(SCRATCH)
style_at = record_reader(STYLE)


@CompiledPolicy
def style_card(state: State, styles: int) -> Card:
    """Play as the style that this seat has drawn from the array of STYLE at this address."""
    if count(state.legal) == 1:
        return lowest(state.legal)
    index = drawn_style(style_at(styles, 0), state.seed, state.player)
    while 0 < style_at(styles, index).changes_at <= state.deal:
        index += 1
    return card_of_style(state, style_at(styles, index))


@inline
def card_of_style(state: State, style: StyleRecord) -> Card:
    """The card that this style plays, where it has a choice."""
    if uniform(state.player_stream) < style.noise:
        return random_member(state.player_stream, state.legal)
    if style.kind == Kind.HABITUAL:
        playbook = style.in_mood if is_in_mood(state, style.mood) else style.usual
        return habitual_card(state, playbook)
    return best_scoring_card(state, style)


@inline
def drawn_style(first: StyleRecord, seed: Seed, seat: Seat) -> int:
    """The index of the seat's style, which depends only on the seat and the episode's seed.

    Draw 0 of the episode's stream says whether the table is mixed, and draw 1 + s is for seat s.
    At a table that is not mixed, every seat takes seat 0's draw.
    """
    if first.style_count == 1:
        return 0
    stream = substream(seed, FOR_STYLES)
    is_mixed = random_bits_at(stream, 0) * 2.0**-RANDOM_BITS < first.share_mixed
    draw = 1 + seat if is_mixed else 1
    return (random_bits_at(stream, draw) * first.style_count) >> RANDOM_BITS


@kernel(allocates=True)
def drawn_styles(styles: Array, seeds: Array, seats: Array) -> Array:
    """int64 `[n]`: the index in `styles` that each of these seats draws in its episode."""
    indices = np.empty(len(seeds), np.int64)
    for row in range(len(seeds)):
        indices[row] = drawn_style(styles[0], seeds[row], seats[row])
    return indices


@inline
def habitual_card(state: State, playbook: Playbook) -> Card:
    """Narrow the legal cards down to trumps or not, then to one suit, then to one card."""
    stream = state.player_stream
    trump_use = playbook.void_trumps if state.trick else playbook.lead_trumps
    cards = by_trumps(state, trump_use, state.legal)

    has_suit_rule = playbook.suit_rule[0].weight != 0
    if not has_suit_rule:
        cards &= suit_cards(suit_of(random_member(stream, cards)))
    elif not is_one_suit(cards):
        cards = by_suit(state, playbook.suit_rule, cards)

    rank_rule = playbook.follow_rank if state.trick else playbook.lead_rank
    if rank_rule == ANY_RANK or count(cards) == 1:
        return random_member(stream, cards)
    return by_rank(state, rank_rule, cards)


@inline
def is_one_suit(cards: CardSet) -> bool:
    return (cards & ~suit_cards(suit_of(lowest(cards)))) == 0


@inline
def is_in_mood(state: State, mood: int) -> bool:
    """Whether a `Mood` holds for the seat to move. Only rivals that are still in count."""
    if mood == Mood.NEVER:
        return False
    mine = state.hand_sizes[state.player]
    fewest = CARDS
    most = 0
    for seat in range(state.players):
        if seat != state.player and has(state.active, seat):
            fewest = min(fewest, state.hand_sizes[seat])
            most = max(most, state.hand_sizes[seat])
    if mood == Mood.SHORTEST_HAND:
        return mine <= fewest
    if mood == Mood.LONGEST_HAND:
        return mine > most
    if mood == Mood.RIVAL_NEARLY_OUT:
        return fewest <= NEARLY_OUT
    return mine < state.hand_sizes[next_seat(state.active, state.player)]  # SHORTER_THAN_NEXT


@inline
def best_scoring_card(state: State, style: StyleRecord) -> Card:
    """The card of a style of any kind but HABITUAL. Of equal scores, the lowest card id wins."""
    scratch = scratch_at(np.int64(stack_bytes(1, SCRATCH_BYTES).ctypes.data), 0)
    scores = scratch.scores
    if style.kind == Kind.WEIGHTED:
        write_weighted_scores(state, style.linear[situation_of(state)], scratch.suit_scores, scores)
    elif style.kind == Kind.NETWORK:
        write_network_scores(state, style.network, scores)
    else:
        write_formula_scores(state, style, scores)

    best = 0
    best_score = -np.inf
    for place in range(count(state.legal)):
        score = scores[place]
        if style.temperature:  # the best score plus Gumbel noise is a sample from the softmax
            score -= style.temperature * math.log(-math.log(uniform(state.player_stream)))
        best = select(score > best_score, place, best)
        best_score = max(best_score, score)
    return nth(state.legal, best)


@inline
def situation_of(state: State) -> int:
    return FOLLOWING if state.trick else LEADING


@inline
def write_weighted_scores(state: State, weights: Array, suit_scores: Array, scores: Array) -> None:
    """Give each legal card the sum of its features, by these weights [Feature]."""
    features = stack_floats(1, FEATURE_COUNT)[0]
    suit_scores[suit_of(lowest(state.legal))] = 0.0
    if not is_one_suit(state.legal):  # else the suit's features would add the same to every card
        keys = suit_keys_of(state)
        for suit in range(SUITS):
            write_suit_features(state, keys, suit, features)
            suit_scores[suit] = weighted_sum(weights, features, SUIT_FEATURES)

    remaining = state.legal
    for place in range(count(state.legal)):
        card = lowest(remaining)
        remaining = without_lowest(remaining)
        write_card_features(state, card, features)
        scores[place] = suit_scores[suit_of(card)] + weighted_sum(weights, features, CARD_FEATURES)


@inline
def weighted_sum(weights: Array, features: Array, which: int) -> float:
    """The sum over `which`, a set of features."""
    total = 0.0
    for feature in range(FEATURE_COUNT):
        if has(which, feature):  # `which` is a constant, so the compiler decides this
            total += weights[feature] * features[feature]
    return total


@outline
def write_network_scores(state: State, network: Array, scores: Array) -> None:
    """Give each legal card the output of a network with these weights."""
    features = stack_floats(1, FEATURE_COUNT)[0]
    keys = suit_keys_of(state)
    biases = BIASES + situation_of(state)
    remaining = state.legal
    for place in range(count(state.legal)):
        card = lowest(remaining)
        remaining = without_lowest(remaining)
        write_suit_features(state, keys, suit_of(card), features)
        write_card_features(state, card, features)
        score = 0.0
        for unit in range(HIDDEN_UNITS):
            total = network[unit, biases]
            for feature in range(FEATURE_COUNT):
                total += network[unit, feature] * features[feature]
            score += network[unit, OUTPUT_WEIGHT] * total / (1 + abs(total))  # a softsign
        scores[place] = score


@outline
def write_formula_scores(state: State, style: StyleRecord, scores: Array) -> None:
    """Give each legal card a CAREFUL or a QUIRKY style's score."""
    odds = stack_floats(ODDS_ROWS, SUITS)
    if style.kind == Kind.CAREFUL:
        fill_odds(state, odds)
    remaining = state.legal
    for place in range(count(state.legal)):
        card = lowest(remaining)
        remaining = without_lowest(remaining)
        if style.kind == Kind.CAREFUL:
            scores[place] = careful_score(state, style, odds, card)
        else:
            scores[place] = quirky_score(state, style.quirks[situation_of(state)], card)


class SuitKeys(NamedTuple):
    """The values, for all four suits, of the keys that features are made from."""

    length: Lanes
    elsewhere: Lanes
    next_lacks: Lanes
    first_lacking: Lanes
    lets_out: Lanes


@inline
def suit_keys_of(state: State) -> SuitKeys:
    return SuitKeys(
        suit_lengths(state.hands[state.player]),
        suit_lengths(cards_elsewhere(state)),
        rival_key_values(state, Key.NEXT_LACKS.value),
        rival_key_values(state, Key.FIRST_LACKING.value),
        rival_key_values(state, Key.LETS_OUT.value),
    )


@inline
def write_suit_features(state: State, keys: SuitKeys, suit: Suit, out: Array) -> None:
    """Fill in the SUIT_FEATURES of `out` [Feature], which all the cards of this suit share."""
    out[Feature.LENGTH.value] = lane(keys.length, suit) / 4
    out[Feature.SINGLETON.value] = lane(keys.length, suit) == 1
    out[Feature.ELSEWHERE.value] = lane(keys.elsewhere, suit) / 8
    out[Feature.NEXT_LACKS.value] = lane(keys.next_lacks, suit)
    out[Feature.FIRST_LACKING.value] = lane(keys.first_lacking, suit) / 3
    out[Feature.LETS_OUT.value] = lane(keys.lets_out, suit)
    out[Feature.TRUMP.value] = suit == state.trump


@inline
def write_card_features(state: State, card: Card, out: Array) -> None:
    """Fill in the CARD_FEATURES of `out` [Feature]."""
    lowest_rank = lowest(state.pack)
    winners = select(state.trick != 0, beating(state), 0)
    last_winners = select(state.waiting == only(state.player), winners, 0)
    out[Feature.RANK.value] = (card % RANKS - lowest_rank) / (RANKS - lowest_rank)
    out[Feature.STRENGTH.value] = strength(state, card)
    out[Feature.PICKED_UP.value] = has(state.known[state.player], card)
    out[Feature.WINS.value] = has(winners, card)
    out[Feature.WINS_LAST.value] = has(last_winners, card)


@outline
def careful_score(state: State, style: StyleRecord, odds: Array, card: Card) -> float:
    """A CAREFUL style's score for this card, from the terms that `Prospect` describes."""
    unseen = unseen_cards(state)
    suit = suit_of(card)
    takes = chance_to_take(state, odds, unseen, card)
    kept = count(state.hands[state.player] & suit_cards(suit)) - 1
    power = strength(state, card)
    if suit == state.trump:
        power += 1

    all_follow = 1.0
    stuck_with = 0.0
    short_hand_stuck = 0.0
    trick_size = count(state.trick) + 1
    seat = state.player
    for _ in range(count(state.waiting) - 1):
        seat = next_seat(state.waiting, seat)
        stuck = all_follow * chance_void(state, odds, unseen, seat, suit)
        stuck_with += stuck * trick_size
        short_hand_stuck += stuck / state.hand_sizes[seat]
        all_follow -= stuck
        trick_size += 1

    care = style.care
    if care == Care.BLEND:
        weights = style.linear[situation_of(state)]
        return (
            weights[Prospect.TAKES.value] * takes
            + weights[Prospect.ALL_FOLLOW.value] * all_follow
            + weights[Prospect.SWEEPS.value] * takes * all_follow
            + weights[Prospect.STUCK_WITH.value] * stuck_with
            + weights[Prospect.SHORT_HAND_STUCK.value] * short_hand_stuck
            + weights[Prospect.POWER.value] * power
            + weights[Prospect.KEPT.value] * min(kept, 2)
            + weights[Prospect.EMPTIES.value] * (kept == 0)
        )
    if care == Care.HUNTER:
        return short_hand_stuck + 0.01 * power
    if care == Care.BANKER:
        return all_follow * (0.2 + takes) - 0.1 * power
    if care == Care.HERMIT:
        return min(kept, 2) - takes + 0.3 * power + 0.1 * all_follow
    emptying_cost = 0.3 if kept == 0 else 0.0
    return stuck_with + 0.5 * takes - 0.4 * power - emptying_cost  # ACTUARY


@outline
def quirky_score(state: State, quirk: Quirk, card: Card) -> float:
    """A QUIRK record's score for this card."""
    pattern = quirk.pattern
    rank = card % RANKS
    if pattern == Pattern.MIMIC:
        copied = state.best if state.trick else state.played[state.player]
        return -abs(rank - copied % RANKS - 0.25)  # of two that are as near, the higher
    if pattern == Pattern.COLOURS:
        is_red = DIAMONDS <= suit_of(card) <= HEARTS
        return rank if is_red else -rank
    if pattern == Pattern.COURTIER:
        return rank if JACK <= rank <= KING else -rank
    if pattern == Pattern.CLOCKWORK:
        return 1.0 if is_counted_to(state, card, state.hand_sizes[state.player]) else 0.0

    tie_break = -TIE_BREAK * ((suit_of(card) - quirk.first_suit) % SUITS)
    if pattern == Pattern.FAVOURITES:
        if has(quirk.favourites, card):
            return FAVOURITE + quirk.favourites_way * rank + tie_break
        return quirk.others_way * rank + tie_break
    number = quirk.stride * cue_value(state, quirk.cue) + quirk.offset
    if pattern == Pattern.COUNTING:
        return 1.0 if is_counted_to(state, card, number) else 0.0
    lowest_rank = lowest(state.pack)  # ECHO, which counts round the ranks that the pack has
    wanted = lowest_rank + number % (RANKS - lowest_rank)
    return -abs(rank - wanted - 0.25) + tie_break


@inline
def is_counted_to(state: State, card: Card, number: int) -> bool:
    """Whether counting to `number` round the legal cards, from 0, ends at this one."""
    return card == nth(state.legal, number % count(state.legal))


@inline
def cue_value(state: State, cue: int) -> int:
    """The number that a `Cue` stands for, to the seat to move."""
    me = state.player
    if cue == Cue.NOTHING:
        return 0
    if cue == Cue.HAND_SIZE:
        return state.hand_sizes[me]
    if cue == Cue.NEXT_HAND_SIZE:
        return state.hand_sizes[next_seat(state.active, me)]
    if cue == Cue.TRICK_SIZE:
        return count(state.trick)
    if cue == Cue.PLAYS:
        return state.plays
    if cue == Cue.RIGHTS_LAST_RANK:
        card = state.played[me - 1 if me > 0 else state.players - 1]
    elif cue == Cue.WINNING_RANK and state.trick:
        card = state.best
    else:
        card = state.played[me]
    return max(0, card % RANKS - lowest(state.pack))  # 0 before that seat has played
