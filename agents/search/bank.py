"""The habits that `adaptive` considers, and how likely it takes each to be before any play.

A rival's habits are one *guess* for each kind of choice: a rule, and how often it strays from it.
"""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from lingerstone.agents.scripted.habits import Rank, Trumps
from lingerstone.agents.scripted.suit_keys import Key, in_turn, weighing
from lingerstone.envs.engine.state import Array

CHOICES = ("suit", "lead", "follow", "trumps on the lead", "trumps when void")
SUIT, LEAD, FOLLOW, LEAD_TRUMPS, VOID_TRUMPS = range(len(CHOICES))
NOISE, NOISE_PRIOR = (0.03, 0.12, 0.35, 0.8), (0.25, 0.35, 0.25, 0.15)
LEVELS = len(NOISE)  # guess g is rule g // LEVELS, at noise g % LEVELS
NO_FIT = -1  # in place of a seat's guesses: it is taken to play as `search` expects

FIRST_KEYS = {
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
BLENDS: tuple[tuple[dict[Key, int], ...], ...] = (
    ({Key.LENGTH: 8}, {Key.LENGTH: 6, Key.SINGLETON: -24}, {Key.LENGTH: -8}, {}),
    ({Key.TOP: 3}, {Key.BOTTOM: -3}, {Key.TOP: 1}, {Key.BOTTOM: -1}),
    ({}, {Key.ELSEWHERE: -6}, {Key.NEXT_LACKS: 24}, {Key.FIRST_LACKING: 16, Key.LETS_OUT: -48}),
)  # one of each, added up
BLENDS_PRIOR = 10
RANK_PRIOR: dict[int, dict[str, float]] = {
    LEAD: {"HIGH": 10, "LOW": 10, "MIDDLE": 1, "MIDDLE_LOW": 0.5, "SECOND_HIGH": 0.5,
           "SECOND_LOW": 0.5, "HIGH_IF_MASTER": 1, "KEEPS_MASTER": 0.5, "SEEN_FIRST": 0.5,
           "SEESAW": 0.5},
    FOLLOW: {rank.name: 1 for rank in Rank} | {"HIGH": 6, "LOW": 6, "CHEAP_WIN": 4, "DUCKS": 2},
}  # fmt: skip
ALIKE = 0.5  # the prior that all the rivals play alike


class Bank(NamedTuple):
    suit_rules: Array  # [rule, term]
    codes: Array  # [rule]: which Rank or Trumps it is, or which row of suit_rules
    firsts: Array  # [choice + 1]: where each choice's rules begin
    priors: Array  # [guess]
    noise: Array  # [level]
    no_fit: float  # the prior that no habit fits a rival


def _suit_rules() -> dict[str, tuple[dict[Key, int], float]]:
    rules: dict[str, tuple[dict[Key, int], float]] = {}
    for first, prior in FIRST_KEYS.items():
        chains = [[first, *rest.split()] for rest in TIE_BREAKS if first.lstrip("-") not in rest]
        chains = chains[: 1 if "ORDER" in first or "AFTER" in first else None]  # they never tie
        rules |= {", then ".join(keys): (in_turn(*keys), prior / len(chains)) for keys in chains}
    blends = [a | b | c for a, b, c in itertools.product(*BLENDS)]
    for blend in blends:
        name = " ".join(f"{weight:+} {key.name}" for key, weight in blend.items())
        rules[name] = blend, BLENDS_PRIOR / len(blends)
    return rules


@functools.cache
def make_bank(no_fit: float) -> tuple[Bank, list[str]]:
    """With a name for each rule."""
    suits = _suit_rules()
    rules = [[(name, code, prior) for code, (name, (_, prior)) in enumerate(suits.items())]]
    for choice in (LEAD, FOLLOW):
        rules.append([(name, Rank[name], prior) for name, prior in RANK_PRIOR[choice].items()])
    for saves in (0.7, 0.3):
        rules.append([("SAVES", Trumps.SAVES, saves), ("PLAYS", Trumps.PLAYS, 1 - saves)])
    priors = [prior / sum(one[2] for one in own) for own in rules for _, _, prior in own]
    bank = Bank(
        np.array([weighing(weights) for weights, _ in suits.values()]),
        np.array([code for own in rules for _, code, _ in own], np.int64),
        np.cumsum([0, *map(len, rules)], dtype=np.int64),
        np.outer(priors, NOISE_PRIOR).ravel(),
        np.array(NOISE),
        no_fit,
    )
    return bank, [name.lower() for own in rules for name, _, _ in own]
