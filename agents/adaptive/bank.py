"""The habits that `adaptive` considers, and how likely it takes each to be before any play.

A rival is supposed to narrow its cards down as `scripted/habits.py` describes, which gives five
kinds of choice: CHOICES. For each kind the bank has a list of rules. A *hypothesis* is one rule
together with a level of noise, which is the share of those choices that are made at random instead.

The rules of all five kinds are numbered in one sequence, and so are the hypotheses:

    rule          0 ... 251 | 252 ... 261 | 262 ... 280 | 281  282    | 283  284
    kind          SUIT      | LEAD        | FOLLOW      | LEAD_TRUMPS | VOID_TRUMPS

    hypothesis = rule * NOISE_LEVELS + level

A rival's *model* is int16 [CHOICE_COUNT], with one hypothesis for each kind of choice. A model that
is all NO_FIT says that no rule describes the rival, which then plays as in `search`'s playouts.

The priors below are relative weights, which are normalised within each kind of choice.
"""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from lingerstone.agents.scripted.habits import RankRule, TrumpUse
from lingerstone.agents.scripted.suit_keys import Key, by_priority, make_suit_rule
from lingerstone.envs.engine.state import Array

CHOICES = ("suit", "lead", "follow", "trumps on the lead", "trumps when void")
CHOICE_COUNT = len(CHOICES)
SUIT, LEAD, FOLLOW, LEAD_TRUMPS, VOID_TRUMPS = range(CHOICE_COUNT)

NOISE = (0.03, 0.12, 0.35, 0.8)
NOISE_PRIOR = (0.25, 0.35, 0.25, 0.15)
NOISE_LEVELS = len(NOISE)
NO_FIT = -1
ALIKE_PRIOR = 0.5  # the probability that all the rivals have the same model

# Most suit rules are a first preference, whose prior is shared among the ways to break its ties.
FIRST_PREFERENCES = {
    "LENGTH": 6, "-LENGTH": 4, "TOP": 3, "-BOTTOM": 3, "-ELSEWHERE": 2, "NEXT_LACKS": 2,
    "ELSEWHERE": 1, "GONE": 1, "-GONE": 0.5, "MASTER": 1, "LACKING": 1, "FIRST_LACKING": 1,
    "SHORTEST_LACKS": 1, "MY_LAST": 1, "-MY_LAST": 1, "RIGHTS_LAST": 1, "-RIGHTS_LAST": 1,
    "-AFTER_MY_LAST": 0.5, "PICKED_UP": 0.7, "-PICKED_UP": 0.5, "ORDER": 0.7, "-ORDER": 0.7,
    "-TOP": 0.5, "BOTTOM": 0.5, "MEAN_RANK": 0.5, "-MEAN_RANK": 0.5,
}  # fmt: skip
TIE_BREAKS = (
    "", "ORDER", "TOP", "-BOTTOM", "-TOP", "LENGTH TOP", "LENGTH -BOTTOM", "-LENGTH TOP",
    "-LENGTH -BOTTOM",
)  # fmt: skip
KEYS_THAT_NEVER_TIE = ("ORDER", "AFTER_MY_LAST")

# The other suit rules are blends, each the sum of one entry from each of these rows.
BLEND_PARTS: tuple[tuple[dict[Key, int], ...], ...] = (
    ({Key.LENGTH: 8}, {Key.LENGTH: 6, Key.SINGLETON: -24}, {Key.LENGTH: -8}, {}),
    ({Key.TOP: 3}, {Key.BOTTOM: -3}, {Key.TOP: 1}, {Key.BOTTOM: -1}),
    ({}, {Key.ELSEWHERE: -6}, {Key.NEXT_LACKS: 24}, {Key.FIRST_LACKING: 16, Key.LETS_OUT: -48}),
)
BLENDS_PRIOR = 10  # for all of them together

LEAD_PRIORS = {
    "HIGH": 10, "LOW": 10, "MIDDLE": 1, "MIDDLE_LOW": 0.5, "SECOND_HIGH": 0.5, "SECOND_LOW": 0.5,
    "HIGH_IF_MASTER": 1, "KEEPS_MASTER": 0.5, "SEEN_FIRST": 0.5, "SEESAW": 0.5,
}  # fmt: skip
FOLLOW_PRIORS = {"HIGH": 6, "LOW": 6, "CHEAP_WIN": 4, "DUCKS": 2}  # every other RankRule has 1
SAVES_TRUMPS_ON_LEAD = 0.7
SAVES_TRUMPS_WHEN_VOID = 0.3


class Bank(NamedTuple):
    """The rules and their priors, as compiled code reads them."""

    suit_rules: Array  # TERM [rule, term], for the rules of kind SUIT
    codes: Array  # int64 [rule]: its RankRule, its TrumpUse, or its row of `suit_rules`
    starts: Array  # int64 [choice + 1]: each kind's first rule, and lastly the number of rules
    priors: Array  # float64 [hypothesis]; those of each kind of choice add up to 1
    noise: Array  # float64 [level]
    no_fit_prior: float


class _SuitRule(NamedTuple):
    name: str
    weights: dict[Key, int]
    prior: float


class _Rule(NamedTuple):
    name: str
    code: int
    prior: float


@functools.cache
def make_bank(no_fit_prior: float) -> Bank:
    """The bank, given the probability that no rule describes a rival."""
    by_choice = _rules_by_choice()
    rule_priors = []
    for rules in by_choice:
        total = sum(rule.prior for rule in rules)
        rule_priors += [rule.prior / total for rule in rules]
    return Bank(
        suit_rules=np.array([make_suit_rule(rule.weights) for rule in _suit_rules()]),
        codes=np.array([rule.code for rules in by_choice for rule in rules], np.int64),
        starts=np.cumsum([0, *map(len, by_choice)], dtype=np.int64),
        priors=np.outer(rule_priors, NOISE_PRIOR).ravel(),
        noise=np.array(NOISE),
        no_fit_prior=no_fit_prior,
    )


@functools.cache
def rule_names() -> list[str]:
    """Each rule's name, as `adaptive`'s beliefs give it."""
    return [rule.name.lower() for rules in _rules_by_choice() for rule in rules]


def _rules_by_choice() -> list[list[_Rule]]:
    return [
        [_Rule(rule.name, row, rule.prior) for row, rule in enumerate(_suit_rules())],
        [_Rule(name, RankRule[name], prior) for name, prior in LEAD_PRIORS.items()],
        [_Rule(rule.name, rule, FOLLOW_PRIORS.get(rule.name, 1)) for rule in RankRule],
        _trump_rules(SAVES_TRUMPS_ON_LEAD),
        _trump_rules(SAVES_TRUMPS_WHEN_VOID),
    ]


def _trump_rules(saves: float) -> list[_Rule]:
    return [_Rule("SAVES", TrumpUse.SAVES, saves), _Rule("PLAYS", TrumpUse.PLAYS, 1 - saves)]


def _suit_rules() -> list[_SuitRule]:
    rules = []
    for first, prior in FIRST_PREFERENCES.items():
        tie_breaks = _tie_breaks_after(first)
        for tie_break in tie_breaks:
            preferences = [first, *tie_break.split()]
            name = ", then ".join(preferences)
            rules.append(_SuitRule(name, by_priority(*preferences), prior / len(tie_breaks)))
    blends = [length | rank | rivals for length, rank, rivals in itertools.product(*BLEND_PARTS)]
    for blend in blends:
        name = " ".join(f"{weight:+} {key.name}" for key, weight in blend.items())
        rules.append(_SuitRule(name, blend, BLENDS_PRIOR / len(blends)))
    return rules


def _tie_breaks_after(preference: str) -> list[str]:
    key = preference.removeprefix("-")
    if key in KEYS_THAT_NEVER_TIE:
        return [""]
    return [tie_break for tie_break in TIE_BREAKS if key not in tie_break]
