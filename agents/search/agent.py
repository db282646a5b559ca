"""Agents that sample the hidden cards and look ahead."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

import numpy as np

from lingerstone.envs.core.agents import require_turn
from lingerstone.envs.core.evidence import sample_packs
from lingerstone.envs.core.game import View
from lingerstone.envs.games.rules import copy_states
from lingerstone.helpers.seeds import derive_seed, seed_range
from lingerstone.helpers.validation import Settings, validate, whole

from .kernels import flat_search, tree_search

MAX_SAMPLES = 200_000


class _Budget(Settings):
    samples: Annotated[Any, whole(1, MAX_SAMPLES)] = None


class _Searcher:
    """A move depends on the view and the seed alone, so the order of the games does not matter."""

    scores_are = "value"
    kind: str
    default_samples: Mapping[str, int]
    _search: Callable[..., tuple[np.ndarray, np.ndarray]]

    def __init__(self, settings: Mapping[str, Any], seed: int) -> None:
        self._samples = validate(_Budget, settings, f"the agent {self.kind}").samples
        self._seed = seed
        self.name = f"{self.kind}:samples={self._samples}" if self._samples else self.kind

    def act(self, view: View) -> int:
        require_turn(view)
        legal = view.legal
        if len(legal) == 1:
            return legal[0]
        playouts, values = self._think(view)
        return max(legal, key=lambda card: (playouts[card], values[card]))

    def scores(self, view: View) -> dict[int, float]:
        """Each legal card's chance to win the deal, or under card scorings its mean payoff."""
        require_turn(view)
        _, values = self._think(view)
        return {card: float(values[card]) for card in view.legal}

    def _think(self, view: View) -> tuple[np.ndarray, np.ndarray]:
        """By card id: the playouts that it was given, and their mean value."""
        seed = derive_seed(self._seed, view.seat, view.deal, tuple(view._deals[-1]))
        samples = self._samples or self.default_samples[view.rules.game]
        return self._search(sample_worlds(view, samples, seed), np.uint64(seed))


class FlatSearch(_Searcher):
    kind = "search"
    default_samples = {"linger_longer": 1600, "rolling_stone": 800}  # noqa: RUF012
    _search = staticmethod(flat_search)


class TreeSearch(_Searcher):
    kind = "ismcts"
    default_samples = {"linger_longer": 1700, "rolling_stone": 1150}  # noqa: RUF012
    _search = staticmethod(tree_search)


SEARCHES = {searcher.kind: searcher for searcher in (FlatSearch, TreeSearch)}


def sample_worlds(view: View, samples: int, seed: int) -> np.ndarray:
    """Engine states for the present position of `view.sample`, without replaying the past."""
    orders, unseen = sample_packs(
        view.rules, view.seat, view._deals[-1], seed, samples, with_past=False
    )
    worlds = copy_states(view._state, samples)
    worlds["hands"] |= unseen | view._state["known"]
    worlds["deck"][:, : orders[-1].shape[1]] = orders[-1]
    worlds["shuffle_stream"][:, 0] = seed_range(derive_seed(seed, "reshuffles"), samples)
    return worlds
