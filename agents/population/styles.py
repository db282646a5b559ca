"""Every style by name and family. A released one never changes, and nor do the two splits."""

import functools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lingerstone.agents.scripted.habits import Rank, Trumps
from lingerstone.agents.scripted.suit_keys import in_turn, weighing

from . import kernels
from .kernels import CARD_FEATURES

Fields = dict[str, Any]  # of a STYLE record
NETWORKS_FILE = Path(__file__).parents[1] / "weights" / "styles.json"


def _habit(suit: str, lead: str, follow: str, trumps: str = "SAVES PLAYS") -> list[int]:
    """`trumps` is what it does with them on the lead, and when it cannot follow suit."""
    ranks = [kernels.ANY if name == "ANY" else Rank[name] for name in (lead, follow)]
    return [*weighing(in_turn(*suit.split())), *ranks, *(Trumps[one] for one in trumps.split())]


def _thumb(noise: float, *habit: str) -> Fields:
    return {"kind": kernels.HABITUAL, "noise": noise, "habits": _habit(*habit)}


def _moody(noise: float, usual: Sequence[str], mood: int, then: Sequence[str]) -> Fields:
    return _thumb(noise, *usual) | {"variant": mood, "habits": [_habit(*usual), _habit(*then)]}


def _weighted(temperature: float, lead: dict[str, float], **follow: float) -> Fields:
    weights = np.zeros(kernels.NETWORK_WEIGHTS)
    for start, named in ((0, lead), (len(CARD_FEATURES), follow)):
        weights[[start + CARD_FEATURES.index(name) for name in named]] = list(named.values())
    return {"kind": kernels.WEIGHTED, "noise": 0.04, "temperature": temperature, "weights": weights}


def _one_of(kind: int, variant: int, noise: float) -> Fields:
    return {"kind": kind, "variant": variant, "noise": noise}


_ALIKE, _BOLD, _MEEK = "IGNORES IGNORES", "PLAYS PLAYS", "SAVES SAVES"

# fmt: off
_TRAINING: dict[str, dict[str, Fields]] = {
    "rules of thumb": {
        "ducker": _thumb(0.1, "LENGTH -BOTTOM", "LOW", "LOW", _ALIKE),
        "shortsuit": _thumb(0.1, "-LENGTH TOP", "HIGH", "HIGH", _ALIKE),
        "thrifty": _thumb(0.1, "-ELSEWHERE -BOTTOM", "LOW", "CHEAP_WIN", _ALIKE),
        "topper": _thumb(0, "TOP LENGTH", "HIGH", "HIGH_IF_WINNING", _BOLD),
        "crawler": _thumb(0.05, "-BOTTOM", "LOW", "LOW", _MEEK),
        "runner": _thumb(0, "LENGTH TOP", "HIGH", "CHEAP_WIN"),
        "middler": _thumb(0.1, "LENGTH -TOP", "MIDDLE", "MIDDLE"),
        "stripper": _thumb(0.05, "-LENGTH -BOTTOM", "LOW", "DUCKS"),
        "casher": _thumb(0.1, "MASTER LENGTH -BOTTOM", "HIGH_IF_MASTER", "HIGH_IF_MASTER"),
        "needler": _thumb(0.1, "NEXT_LACKS LENGTH -BOTTOM", "LOW", "HIGH"),
        "sniper": _thumb(0.05, "SHORTEST_LACKS -ELSEWHERE TOP", "HIGH", "CHEAP_WIN_WHEN_LAST"),
        "opener": _thumb(0.1, "ELSEWHERE TOP", "HIGH", "HIGH_WHEN_LAST", _BOLD),
        "sorter": _thumb(0.05, "-ORDER", "LOW", "HIGH_UNTIL_LAST", _ALIKE),
        "spader": _thumb(0.1, "ORDER", "HIGH", "DUCKS_OR_HIGH", _MEEK),
        "digger": _thumb(0.15, "GONE LENGTH TOP", "SECOND_HIGH", "SECOND_HIGH"),
        "slugger": _thumb(0.03, "TOP ORDER", "HIGH", "HIGH", _ALIKE),
        "tidier": _thumb(0.1, "-MEAN_RANK", "HIGH", "SECOND_LOW"),
        "trapper": _thumb(0.1, "FIRST_LACKING LENGTH TOP", "KEEPS_MASTER", "LOW"),
    },
    "last move": {
        "repeater": _thumb(0.1, "MY_LAST LENGTH TOP", "HIGH", "HIGH", _BOLD),
        "plodder": _thumb(0.05, "MY_LAST -BOTTOM", "LOW", "CHEAP_WIN"),
        "switcher": _thumb(0.1, "-MY_LAST LENGTH -BOTTOM", "LOW", "HIGH_IF_WINNING"),
        "rotator": _thumb(0.05, "-AFTER_MY_LAST", "HIGH", "LOW"),
        "returner": _thumb(0.1, "RIGHTS_LAST -LENGTH TOP", "HIGH", "DUCKS", _ALIKE),
        "contrarian": _thumb(0.1, "-RIGHTS_LAST TOP", "HIGH", "CHEAP_WIN_OR_HIGH"),
        "seesaw": _thumb(0.05, "LENGTH ORDER", "SEESAW", "SEESAW"),
        "unloader": _thumb(0.1, "PICKED_UP -LENGTH TOP", "SEEN_FIRST", "SEEN_FIRST", _MEEK),
    },
    "sloppy": {
        "dozer": _thumb(0.4, "LENGTH TOP", "HIGH", "HIGH"),
        "tipsy": _thumb(0.3, "-ELSEWHERE TOP", "HIGH", "LOW_WHEN_LAST", _BOLD),
        "fumbler": _thumb(0.65, "-BOTTOM LENGTH", "LOW", "CHEAP_WIN"),
        "drifter": _thumb(0.05, "", "HIGH", "HIGH_IF_WINNING"),
        "wanderer": _thumb(0.05, "", "LOW", "LOW", _ALIKE),
        "shrugger": _thumb(0.05, "LENGTH -BOTTOM", "ANY", "ANY"),
    },
    "weighted scores": {
        "prudent": _weighted(
            0, {"length": 1, "singleton": -1, "next_lacks": 0.5, "first_lacking": 1.5,
                "lets_out": -2, "strength": -0.4, "trump": -1},
            strength=-1, wins_last=0.8, wins=0.3, trump=-0.1),
        "bully": _weighted(
            0, {"rank": 1, "next_lacks": 1, "length": 0.6, "trump": 0.5}, rank=0.5, wins=1),
        "miser": _weighted(
            0.03, {"rank": -1, "length": 1.2, "singleton": -0.5, "trump": -2},
            rank=-1, wins_last=2, trump=-0.5),
        "pruner": _weighted(
            0, {"rank": 0.7, "length": -1, "elsewhere": 0.8}, rank=1, wins=-0.6, length=-1),
        "squeezer": _weighted(
            0.05, {"elsewhere": -2, "strength": -0.5, "singleton": -0.6, "lets_out": -1},
            strength=-1, wins=0.6),
        "bluffer": _weighted(
            0, {"picked_up": -1, "rank": 0.6, "elsewhere": -0.8}, picked_up=-1, rank=-0.5, wins=1),
        "dreamer": _weighted(0.25, {"strength": 1, "length": 1, "trump": -1}, strength=1, wins=0.5),
        "keeper": _weighted(
            0.05, {"picked_up": 0.8, "singleton": -1.5, "first_lacking": 1, "rank": -0.3},
            picked_up=0.7, rank=0.4, wins_last=1),
    },
}
_TEST: dict[str, dict[str, Fields]] = {
    "who is ahead": {
        "frontrunner": _moody(
            0.1, ("-ELSEWHERE -TOP", "LOW", "DUCKS"),
            kernels.SHORTEST_HAND, ("ELSEWHERE LENGTH", "HIGH", "HIGH", _BOLD)),
        "underdog": _moody(
            0.05, ("-LENGTH BOTTOM", "LOW", "HIGH", _MEEK),
            kernels.LONGEST_HAND, ("LENGTH BOTTOM", "HIGH", "LOW")),
        "spoiler": _moody(
            0.1, ("MEAN_RANK", "LOW", "LOW_WHEN_LAST", _MEEK),
            kernels.RIVAL_NEARLY_OUT, ("SHORTEST_LACKS LACKING LENGTH", "HIGH", "HIGH", _BOLD)),
        "neighbour": _moody(
            0.2, ("-NEXT_HOLDS -TOP", "HIGH", "CHEAP_WIN"),
            kernels.SHORTER_THAN_NEXT, ("-TOP", "LOW", "DUCKS_OR_HIGH", _ALIKE)),
    },
    "careful": {
        "hunter": _one_of(kernels.CAREFUL, kernels.HUNTER, 0.05),
        "banker": _one_of(kernels.CAREFUL, kernels.BANKER, 0.05),
        "hermit": _one_of(kernels.CAREFUL, kernels.HERMIT, 0.05),
        "actuary": _one_of(kernels.CAREFUL, kernels.ACTUARY, 0.05),
    },
    "quirks": {
        "mimic": _one_of(kernels.QUIRKY, kernels.MIMIC, 0.1),
        "redhead": _one_of(kernels.QUIRKY, kernels.COLOURS, 0.05),
        "courtier": _one_of(kernels.QUIRKY, kernels.COURTIER, 0.15),
        "clockwork": _one_of(kernels.QUIRKY, kernels.CLOCKWORK, 0.05),
    },
    "small networks": {
        name: _one_of(kernels.NETWORK, 0, 0.05) for name in ("gnat", "midge", "moth", "wasp")
    },
}
# fmt: on


class Style(NamedTuple):
    """One scripted player of the population. It plays both games, at any table.

    Attributes:
        name: Its spec, as in `evaluate(agent, game, against=style.name)`.
        family: The kind of player that it is.
        split: `training` or `test`, which is the same for a whole family.
    """

    name: str
    family: str
    split: str


_SPLITS = {"training": _TRAINING, "test": _TEST}
STYLES = tuple(
    Style(name, family, split)
    for split, families in _SPLITS.items()
    for family, members in families.items()
    for name in members
)
BY_NAME = {style.name: style for style in STYLES}


def names_in(split: str) -> tuple[str, ...]:
    return tuple(style.name for style in STYLES if style.split == split)


@functools.cache
def records_of(names: tuple[str, ...], game: str, mixed: float = 0) -> np.ndarray:
    """What `style_card` takes. The cache keeps it alive for whoever holds its address."""
    records = np.zeros(len(names), kernels.STYLE)
    records["among"], records["mixed"] = len(names), mixed
    for record, (name, family, split) in zip(records, map(BY_NAME.__getitem__, names), strict=True):
        for field, value in _SPLITS[split][family][name].items():
            record[field] = value
        if record["kind"] == kernels.NETWORK:
            record["weights"] = json.loads(NETWORKS_FILE.read_bytes())[game][name]
    return records
