"""Sampled worlds: whole games that the searching seat cannot tell from the real one."""

import numpy as np

from lingerstone.envs.core.events import SeenDeal
from lingerstone.envs.core.evidence import sample_packs
from lingerstone.envs.core.view import View
from lingerstone.helpers.seeds import derive_seed, seed_range


def sample_worlds(view: View, deal: SeenDeal, samples: int, seed: int) -> np.ndarray:
    """Engine states for the present position of `view.sample`, without replaying the past."""
    orders, unseen = sample_packs(view.rules, view.seat, deal, seed, samples, with_past=False)
    worlds = view.stored(samples).states
    worlds["hands"] |= unseen | worlds["known"][0]
    worlds["deck"][:, : orders[-1].shape[1]] = orders[-1]
    worlds["shuffle_stream"][:, 0] = seed_range(derive_seed(seed, "reshuffles"), samples)
    return worlds
