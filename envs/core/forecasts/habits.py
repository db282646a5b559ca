"""The model of how one rival plays, and how it learns from one choice.

**Which suit it leads.** Each suit scores a weighted sum of its cues, and is led by the softmax of
the scores. The weights come from two learners, which are added together:

- A logistic regression, with a Gaussian belief about each weight. It suits a rival that weighs
  many things against each other.
- A belief about which *rule* the rival follows, where a rule is to lead the suit with the most, or
  the least, of one cue. It needs only a few leads to recognise a rule of thumb.

**Which rank it plays.** The card that it played is compared with each other that it held in that
suit. The model counts how often it chose the higher, for each kind of pair.

The constants were set by how well they forecast strangers of the training families.
"""

from typing import Any, TypeAlias

import numpy as np

from lingerstone.envs.engine.bits import SUITS, Card, Seat, Suit, only
from lingerstone.envs.engine.intrinsics import stack_floats
from lingerstone.envs.engine.jit import inline, outline
from lingerstone.envs.engine.state import Array, State
from lingerstone.envs.engine.vectors import add_scaled, dot

from .cues import CARDS_A_UNIT, CUES, Cue
from .holdings import TINY, Holding

Habit: TypeAlias = Any  # one HABIT record

# The kinds of pair. In the last two only the higher card would take over the trick.
ON_LEAD, BOTH_LOSE, BOTH_WIN, ONE_WINS, ONE_WINS_LAST = range(5)
PAIRS = 5
MOST, LEAST = range(2)

HABIT = np.dtype(
    [
        ("weights", "f4", CUES),  # the regression's and the rules' together
        ("means", "f4", CUES),  # of the regression's weights
        ("variances", "f4", CUES),
        ("rules", "f4", (2, CUES)),  # [MOST or LEAST, cue]: the chance that this is its rule
        ("no_rule", "f4"),  # the chance that it has none
        ("higher", "f4", PAIRS),  # how often it chose the higher card
        ("pairs", "f4", PAIRS),  # out of how many
        ("leads", "f4"),  # how many it has been seen to choose
        ("lead_evidence", "f4"),  # how much better than chance they were forecast, in nats
        ("evidence", "f4"),  # the same for its leads and its ranks together
    ]
)

# What is believed of a rival that has not yet played.
FIRST_LIKING_FOR_LENGTH = 0.6
FIRST_VARIANCE = 1.0
FIRST_NO_RULE = 0.1
FIRST_RULE = (1 - FIRST_NO_RULE) / (2 * CUES)
FIRST_PAIRS = 0.3  # of each outcome

REGRESSION_WEIGHT = 0.5
RULE_WEIGHT = 2.0
LAPSES = 0.15  # the share of leads that are taken to be made at random
LEAST_CURVATURE = 0.02  # keeps the step after a great surprise in bounds
LAST_SEAT_LIKENESS = 0.7  # what a pair of ONE_WINS counts for ONE_WINS_LAST, and the reverse
EVIDENCE_SCALE = 0.5  # choices are not independent, so their evidence is counted for less

# A rival may change its habit. So after each deal, beliefs go some way back to the first ones.
FADING = 0.06
FADING_OF_RULES = 0.02
FADING_OF_COUNTS = 0.1


def first_habits(players: int) -> Array:
    """HABIT `[players]`: one for each rival's seat, and one that is *shared*.

    The shared habit is in the row of the watching seat. It learns from all the rivals, in case
    they are alike.
    """
    habits = np.zeros(players, HABIT)
    habits["means"][:, Cue.LENGTH] = FIRST_LIKING_FOR_LENGTH
    habits["weights"] = REGRESSION_WEIGHT * habits["means"]
    habits["variances"] = FIRST_VARIANCE
    habits["rules"] = FIRST_RULE
    habits["no_rule"] = FIRST_NO_RULE
    return habits


@inline
def chance_alike(habits: Array, me: Seat) -> float:
    """The chance that the rivals all play alike, by whether the shared habit forecast better."""
    log_odds = 0.0
    for seat in range(len(habits)):
        log_odds += habits[seat].evidence * (1 if seat == me else -1)
    return 1 / (1 + np.exp(-EVIDENCE_SCALE * log_odds))


@inline
def mixed(by_own: float, by_shared: float, alike: float) -> float:
    return (1 - alike) * by_own + alike * by_shared


@inline
def liking_for_length(weights: Array) -> float:
    """Roughly what one more card of a suit adds to its score."""
    by_length = (weights[Cue.LENGTH.value] - weights[Cue.ELSEWHERE.value]) / CARDS_A_UNIT
    return by_length - weights[Cue.SINGLETON.value] / 3


# Leads


@outline
def write_lead_chances(weights: Array, holdings: Array, cues: Array, out: Array) -> None:
    """Fill `out` [suit] with the chance that each suit is led."""
    scores = stack_floats(1, SUITS)[0]
    best = np.float32(-np.inf)
    for suit in range(SUITS):
        scores[suit] = dot(weights, cues[suit], CUES)
        if holdings[suit, Holding.ANY.value] > 0:
            best = max(best, scores[suit])
    total = np.float32(TINY * TINY)
    for suit in range(SUITS):
        holds = holdings[suit, Holding.ANY.value]
        out[suit] = holds * np.exp(scores[suit] - best) if holds > 0 else np.float32(0)
        total += out[suit]
    for suit in range(SUITS):
        out[suit] /= total


@outline
def write_rule_fits(holdings: Array, cues: Array, led: Suit, options: float, fits: Array) -> None:
    """Fill `fits` [MOST or LEAST, cue]: how likely each rule makes this lead, beside chance.

    A rule has soft edges, since the cues are only estimates.
    """
    one, two, zero = np.float32(1), np.float32(2), np.float32(0)
    contenders = stack_floats(2, CUES)  # how many suits a rule likes as well as the one led
    for cue in range(CUES):
        contenders[MOST, cue] = contenders[LEAST, cue] = 1
    for suit in range(SUITS):
        holds = holdings[suit, Holding.ANY.value]
        if suit != led and holds > 0:
            for cue in range(cues.shape[1]):  # LLVM would unroll a constant, and not use vectors
                excess = two * (cues[suit, cue] - cues[led, cue])
                contenders[MOST, cue] += holds * fourth_power(max(one + excess, zero))
                contenders[LEAST, cue] += holds * fourth_power(max(one - excess, zero))
    if_alone = np.float32((1 - LAPSES) * options)
    for way in range(2):
        for cue in range(cues.shape[1]):
            fits[way, cue] = if_alone / contenders[way, cue] + np.float32(LAPSES)


@inline
def fourth_power(number: float) -> float:
    return (number * number) * (number * number)


@outline
def learn_lead(
    habit: Habit, holdings: Array, cues: Array, led: Suit, options: float, fits: Array, out: Array
) -> None:
    """Learn from a lead that was one of so many `options`. `out` gets what was forecast of it."""
    write_lead_chances(habit.weights, holdings, cues, out)
    evidence = np.log((1 - LAPSES) * out[led] * options + LAPSES)
    habit.evidence += evidence
    habit.lead_evidence += evidence
    habit.leads += 1

    update_regression(habit, holdings, cues, led)
    update_rules(habit, fits)
    add_learners(habit)


@inline
def update_rules(habit: Habit, fits: Array) -> None:
    """Bayes's rule. No chance is let fall to 0."""
    by_rules = dot(habit.rules[MOST], fits[MOST], CUES) + dot(habit.rules[LEAST], fits[LEAST], CUES)
    scale = np.float32(1) / (habit.no_rule + by_rules)
    habit.no_rule = max(habit.no_rule * scale, TINY)
    for way in range(2):
        for cue in range(fits.shape[1]):
            chance = habit.rules[way, cue] * fits[way, cue] * scale
            habit.rules[way, cue] = max(chance, np.float32(TINY))


@inline
def update_regression(habit: Habit, holdings: Array, cues: Array, led: Suit) -> None:
    """One step of an extended Kalman filter, on the led suit's margin over the others."""
    chances = stack_floats(1, SUITS)[0]
    write_lead_chances(habit.means, holdings, cues, chances)
    others = 0.0
    for suit in range(SUITS):
        others += chances[suit] * (suit != led)
    if others < TINY:  # it was sure, and it was right
        return

    margins, step = stack_floats(1, CUES)[0], stack_floats(1, CUES)[0]
    for cue in range(CUES):
        margins[cue] = cues[led, cue]
    for suit in range(SUITS):
        if suit != led:
            add_scaled(margins, np.float32(-chances[suit] / others), cues[suit], CUES)
    for cue in range(cues.shape[1]):
        step[cue] = habit.variances[cue] * margins[cue]
    variance = dot(step, margins, CUES)

    # The less sure the weights are, the nearer to even the chance is (MacKay, 1992).
    log_odds = np.log((chances[led] + TINY * TINY) / others) / np.sqrt(1 + np.pi / 8 * variance)
    chance = 1 / (1 + np.exp(-log_odds))
    curvature = max(chance * (1 - chance), LEAST_CURVATURE)
    gain = np.float32((1 - chance) / (1 + variance * curvature))
    narrowing = np.float32(curvature / (1 + variance * curvature))
    add_scaled(habit.means, gain, step, CUES)
    for cue in range(cues.shape[1]):
        habit.variances[cue] -= narrowing * step[cue] * step[cue]


@inline
def add_learners(habit: Habit) -> None:
    for cue in range(CUES):
        habit.weights[cue] = 0
    add_scaled(habit.weights, np.float32(REGRESSION_WEIGHT), habit.means, CUES)
    add_scaled(habit.weights, np.float32(RULE_WEIGHT), habit.rules[MOST], CUES)
    add_scaled(habit.weights, np.float32(-RULE_WEIGHT), habit.rules[LEAST], CUES)


# Ranks


@inline
def kind_of_pair(picture: State, card: Card, other: Card) -> int:
    """Of two cards of one suit, which the seat to move chooses between."""
    if picture.trick == 0:
        return ON_LEAD
    if max(card, other) < picture.best:
        return BOTH_LOSE
    if min(card, other) > picture.best:
        return BOTH_WIN
    return ONE_WINS_LAST if picture.waiting == only(picture.player) else ONE_WINS


@inline
def chance_of_higher(habit: Habit, kind: int) -> float:
    higher = habit.higher[kind] + FIRST_PAIRS
    pairs = habit.pairs[kind] + 2 * FIRST_PAIRS
    if kind >= ONE_WINS:
        twin = ONE_WINS + ONE_WINS_LAST - kind
        higher += LAST_SEAT_LIKENESS * habit.higher[twin]
        pairs += LAST_SEAT_LIKENESS * habit.pairs[twin]
    return higher / pairs


@inline
def learn_pair(habit: Habit, kind: int, chose_higher: bool, weight: float) -> None:
    chance = chance_of_higher(habit, kind)
    habit.evidence += weight * np.log(np.float32(2 * (chance if chose_higher else 1 - chance)))
    habit.higher[kind] += weight * chose_higher
    habit.pairs[kind] += weight


@outline
def fade(habit: Habit) -> None:
    for cue in range(CUES):
        habit.means[cue] *= 1 - FADING
        habit.variances[cue] += FADING * (FIRST_VARIANCE - habit.variances[cue])
        for way in (MOST, LEAST):
            habit.rules[way, cue] += FADING_OF_RULES * (FIRST_RULE - habit.rules[way, cue])
    habit.no_rule += FADING_OF_RULES * (FIRST_NO_RULE - habit.no_rule)
    add_learners(habit)
    for kind in range(PAIRS):
        habit.higher[kind] *= 1 - FADING_OF_COUNTS
        habit.pairs[kind] *= 1 - FADING_OF_COUNTS
    habit.leads *= 1 - FADING_OF_COUNTS
    habit.lead_evidence *= 1 - FADING_OF_COUNTS
    habit.evidence *= 1 - FADING_OF_COUNTS
