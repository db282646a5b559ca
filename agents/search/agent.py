"""Agents that sample the hidden cards and look ahead."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

import numpy as np

from lingerstone.envs.core.agents import require_turn
from lingerstone.envs.core.events import last_deal, seen_deals
from lingerstone.envs.core.view import View
from lingerstone.helpers.seeds import derive_seed
from lingerstone.helpers.validation import Settings, validate, whole

from .kernels import flat_search, tree_search
from .worlds import sample_worlds

MAX_SAMPLES = 200_000


class _Budget(Settings):
    samples: Annotated[Any, whole(1, MAX_SAMPLES)] = None


class _Searcher:
    """A move depends on the view and the seed alone, so the order of the games does not matter."""

    scores_are = "value"
    depends_on_the_view_alone = True
    kind: str
    default_samples: Mapping[str, int]
    _search: Callable[..., tuple[np.ndarray, np.ndarray]]

    def __init__(self, settings: Mapping[str, Any], seed: int) -> None:
        self._samples = validate(_Budget, settings, f"the agent {self.kind}").samples
        self._seed, self.identity = seed, self.kind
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
        [deal] = seen_deals(last_deal(view.log()))
        seed = derive_seed(self._seed, view.seat, view.deal, tuple(deal))
        samples = self._samples or self.default_samples[view.rules.game]
        return self._search(sample_worlds(view, deal, samples, seed), np.uint64(seed))


class FlatSearch(_Searcher):
    kind = "search"
    default_samples = {"linger_longer": 1600, "rolling_stone": 800}  # noqa: RUF012
    _search = staticmethod(flat_search)


class TreeSearch(_Searcher):
    kind = "ismcts"
    default_samples = {"linger_longer": 1700, "rolling_stone": 1150}  # noqa: RUF012
    _search = staticmethod(tree_search)


SEARCHES = {searcher.kind: searcher for searcher in (FlatSearch, TreeSearch)}
