"""Choosing a card from a network's logits."""

import numpy as np

from lingerstone.envs.core.features import EMPTY_SLOT
from lingerstone.envs.engine.jit import inline, kernel
from lingerstone.envs.engine.state import Array, State
from lingerstone.envs.engine.streams import uniform

NO_SLOT = -1


@kernel(allocates=True)
def pick_slots(
    states: Array, rows: Array, logits: Array, cards: Array, temperature: float
) -> tuple[Array, Array]:
    """`pick_slot` for each of `states[rows]`, given `logits` and `cards` [game, slot].

    Returns the slots, int64 [game], and their log probabilities, float32 [game].
    """
    slots = np.empty(len(rows), np.int64)
    log_probs = np.zeros(len(rows), np.float32)
    size = cards.shape[1]
    for index, game in enumerate(rows):
        slot, log_prob = pick_slot(states[game], logits[index], cards[index], size, temperature)
        slots[index] = slot
        log_probs[index] = log_prob
    return slots, log_probs


@inline
def pick_slot(
    state: State, logits: Array, cards: Array, size: int, temperature: float
) -> tuple[int, float]:
    """One of the first `size` slots that has a legal card, or NO_SLOT, and its log probability.

    At temperature 0 it is the slot with the highest logit. Otherwise it is drawn from the softmax
    of `logits / temperature`, by the game's own random stream.
    """
    best = NO_SLOT
    for slot in range(size):
        if cards[slot] != EMPTY_SLOT and (best == NO_SLOT or logits[slot] > logits[best]):
            best = slot
    if temperature == 0 or best == NO_SLOT:
        return best, 0.0

    # A weighted choice in one pass: each slot takes over with its share of the weight so far.
    chosen = best
    total = 0.0
    for slot in range(size):
        if cards[slot] != EMPTY_SLOT:
            weight = np.exp((logits[slot] - logits[best]) / np.float64(temperature))
            total += weight
            if uniform(state.player_stream) * total < weight:
                chosen = slot
    return chosen, (logits[chosen] - logits[best]) / np.float64(temperature) - np.log(total)
