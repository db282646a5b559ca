"""Sampled worlds: whole games that the searching seat cannot tell from the real one."""

import numpy as np

from lingerstone.envs.core.events import SeenDeal
from lingerstone.envs.core.evidence import sample_packs
from lingerstone.envs.objects import View
from lingerstone.helpers.seeds import derive_seed, seed_range


def sample_worlds(view: View, deal: SeenDeal, samples: int, seed: int) -> np.ndarray:
    """STATE [samples]: the view's position, with its hidden cards filled in uniformly at random.

    These are distributed as the positions of `view.sample` are. They are quicker to make, because
    they have no history to replay.
    """
    orders, unseen = sample_packs(view.rules, view.seat, deal, seed, samples, with_past=False)
    current_order = orders[-1]  # [sample, place]: of the deck, or of the last reshuffled stock
    worlds = view.stored(samples).states
    worlds["hands"] |= unseen | worlds["known"]
    worlds["deck"][:, : current_order.shape[1]] = current_order
    worlds["shuffle_stream"][:, 0] = seed_range(derive_seed(seed, "reshuffles"), samples)
    return worlds
