"""Drawing a stranger for each seat of an episode, and playing as it, in compiled code.

A stranger is known by its *label*, and everything about it follows from that:

    bits   35-32                        31-0
         | its index in FAMILIES, + 1 | its number |

One whose number is odd changes its habit during a match, to a second style of the same family.

An episode's seed gives each seat a label. A policy may keep nothing between turns, so the style is
invented again from its label, by `inventing.py`, at every turn that offers a choice.

The strangers are a yardstick. No draw in this file may change.
"""

from typing import Any, TypeAlias

import numpy as np

from lingerstone.envs.engine.bits import Card, Seat, count, lowest, nth, select
from lingerstone.envs.engine.intrinsics import record_reader, stack_bytes
from lingerstone.envs.engine.jit import inline, kernel
from lingerstone.envs.engine.policies import CompiledPolicy
from lingerstone.envs.engine.state import MAX_PLAYERS, Array, State
from lingerstone.envs.engine.streams import FOR_STYLES, Seed, random_bits_at, substream

from .inventing import Genome, genome_number, invent
from .kernels import card_of_style, situation_of, style_at
from .layout import FOLLOWING, LEADING, STYLE

Label: TypeAlias = Any  # one label; or, in Python, an int64 array of them
Crowd: TypeAlias = Any  # one CROWD record

NUMBER_BITS = 32
MAX_NUMBER = (1 << NUMBER_BITS) - 1
LAST_CHANGE = 7  # the latest deal, from 0, at which a stranger may change

# The named styles use the draws of an episode's stream for styles before this one. It says whether
# the table is mixed, and each seat has one of those after it:
#
#     bits   52-43                      42-32                31-1                     0
#          | whether it changes habit | which family it is | the rest of its number | unused |
MIXED_DRAW = 1 + MAX_PLAYERS
FAMILY_BITS = 11

# Whom an agent draws its strangers from. Each share is out of 2**RANDOM_BITS.
CROWD = np.dtype(
    [
        ("families", "i8"),  # a set of indices, with a bit for each
        ("share_mixed", "i8"),  # of the episodes, those in which each seat draws its own stranger
        ("share_changing", "i8"),  # of the strangers, those that change their habit
    ]
)
STYLE_BYTES = STYLE.itemsize

crowd_at = record_reader(CROWD)


@inline
def label_of(family: int, number: int) -> Label:
    return ((family + 1) << NUMBER_BITS) | number


@inline
def family_index(label: Label) -> Any:
    return (label >> NUMBER_BITS) - 1


@inline
def number_of(label: Label) -> Any:
    return label & MAX_NUMBER


@inline
def is_changing(label: Label) -> Any:
    return (label & 1) == 1


@CompiledPolicy
def stranger_card(state: State, crowd: int) -> Card:
    """Play as the stranger that this seat has drawn from the CROWD record at this address."""
    if count(state.legal) == 1:
        return lowest(state.legal)
    label = drawn_label(crowd_at(crowd, 0), state.seed, state.player)
    has_changed = is_changing(label) & (state.deal >= deal_of_change(label))  # with no branch
    style = style_at(np.int64(stack_bytes(1, STYLE_BYTES).ctypes.data), 0)
    invent(genome_of(label, has_changed), family_index(label), situation_of(state), style)
    return card_of_style(state, style)


@kernel(allocates=True)
def drawn_labels(crowds: Array, seeds: Array, seats: Array) -> Array:
    """int64 `[n]`: the stranger that each of these seats draws in its episode, from `crowds[0]`."""
    labels = np.empty(len(seeds), np.int64)
    for row in range(len(seeds)):
        labels[row] = drawn_label(crowds[0], seeds[row], seats[row])
    return labels


@kernel
def write_stranger(label: Label, records: Array) -> None:
    """Fill in `records`, a blank STYLE `[2]`, so that `style_card` plays as this stranger."""
    for habit in range(2):
        for situation in (LEADING, FOLLOWING):
            invent(genome_of(label, habit), family_index(label), situation, records[habit])
    records[0].style_count = 1
    if is_changing(label):
        records[0].changes_at = deal_of_change(label)


@inline
def drawn_label(crowd: Crowd, seed: Seed, seat: Seat) -> Label:
    """The seat's stranger. At a table that is not mixed, every seat takes seat 0's."""
    start = substream(seed, FOR_STYLES)
    is_mixed = random_bits_at(start, MIXED_DRAW) < crowd.share_mixed
    bits = random_bits_at(start, MIXED_DRAW + 1 + select(is_mixed, seat, 0))
    family_bits = (bits >> NUMBER_BITS) & ((1 << FAMILY_BITS) - 1)
    family = nth(crowd.families, (family_bits * count(crowd.families)) >> FAMILY_BITS)
    even_number = bits & (MAX_NUMBER - 1)
    return label_of(family, even_number + (bits < crowd.share_changing))


@inline
def genome_of(label: Label, habit: int) -> Genome:
    """That of a stranger's first habit, 0, or of its second, 1."""
    return genome_number(2 * label + habit)


@inline
def deal_of_change(label: Label) -> int:
    """The first deal, from 0, that a changing stranger plays by its second habit."""
    return 1 + number_of(label) % LAST_CHANGE
