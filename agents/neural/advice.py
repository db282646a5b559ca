"""Advice: the chance of each card, from a model of a player that a search can consult.

An *adviser* is a `CompiledPolicy` whose parameter is the address of an ADVICE record. It reads the
first two fields and fills in the others. What it returns is not used.
"""

from typing import Any, TypeAlias

import numpy as np

from lingerstone.envs.engine.bits import CARDS, CardSet, lowest, without_lowest
from lingerstone.envs.engine.intrinsics import record_reader
from lingerstone.envs.engine.jit import outline
from lingerstone.envs.engine.state import Array

AdviceRecord: TypeAlias = Any  # one ADVICE record

ADVICE = np.dtype(
    [
        ("model", "i8"),  # the address of the adviser's weights
        ("temperature", "f4"),  # at 0, the favourite card gets all the chance
        ("value", "f4"),  # the critic's, to the seat to move; NaN where there is none
        ("chances", "f4", CARDS),  # by card; only the legal cards' entries mean anything
    ],
    align=True,
)

advice_at = record_reader(ADVICE)


@outline
def softmax_in_place(scores: Array, legal: CardSet, temperature: float) -> None:
    """Turn the logits of the legal cards, in float32 `scores` [CARDS], into their chances."""
    best = lowest(legal)
    cards = legal
    while cards:
        if scores[lowest(cards)] > scores[best]:
            best = lowest(cards)
        cards = without_lowest(cards)

    top = scores[best]
    total = 0.0
    cards = legal
    while cards:
        card = lowest(cards)
        if card == best or temperature == 0:
            scores[card] = card == best
        else:
            scores[card] = np.exp(np.float32((scores[card] - top) / temperature))
        total += scores[card]
        cards = without_lowest(cards)

    cards = legal
    while cards:
        scores[lowest(cards)] /= total
        cards = without_lowest(cards)
