"""The choices that the rivals made in one world, as the model's features."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lingerstone.envs.engine.bits import Seat, count, only
from lingerstone.envs.engine.jit import kernel
from lingerstone.envs.engine.state import Array
from lingerstone.envs.games.play import play

from .features import CONTEXTS, WIDTH, situation_of, write_decision

MOST_IN_A_DEAL = 120  # of a deal that goes round in circles, only the first decisions are kept

DECISION = np.dtype(
    [
        ("seat", "i4"),
        ("situation", "i4"),  # LEADING or FOLLOWING
        ("options", "i4"),  # how many cards were legal
        ("chosen", "i4"),  # which of them was played, counting from the lowest
        ("contexts", "f4", CONTEXTS),
    ]
)


class Decisions(NamedTuple):
    """Some decisions, oldest first, and the features of all their options in the same order."""

    records: Array  # DECISION [decision]
    firsts: Array  # int64 [decision]: the row of `features` that has its first option
    features: Array  # float32 [option, WIDTH]

    @classmethod
    def joined(cls, parts: Sequence["Decisions"]) -> "Decisions":
        records = np.concatenate([np.zeros(0, DECISION), *(part.records for part in parts)])
        features = np.vstack([np.zeros((0, WIDTH), np.float32), *(part.features for part in parts)])
        return cls(records, np.cumsum(records["options"]) - records["options"], features)


@kernel(allocates=True)
def decisions_in(starts: Array, row: int, cards: Array, watcher: Seat) -> Decisions:
    """Play one deal's `cards` from the state `starts[row]`, and note all but a seat's choices."""
    before = np.empty(MOST_IN_A_DEAL, starts.dtype)  # the state before each decision
    records = np.zeros(MOST_IN_A_DEAL, DECISION)
    world = starts[row : row + 1].copy()
    made = 0
    for card in cards:
        state = world[0]
        if state.player != watcher and count(state.legal) > 1 and made < MOST_IN_A_DEAL:
            before[made] = state
            record = records[made]
            record.seat = state.player
            record.situation = situation_of(state)
            record.options = count(state.legal)
            record.chosen = count(state.legal & (only(card) - 1))
            made += 1
        play(state, card)

    firsts = np.zeros(made, np.int64)
    options = 0
    for index in range(made):
        firsts[index] = options
        options += records[index].options
    features = np.zeros((options, WIDTH), np.float32)
    for index in range(made):
        write_decision(before[index], records[index].contexts, features[firsts[index] :])
    return Decisions(records[:made], firsts, features)
