"""`search` and `ismcts`, and the base class of every agent that searches sampled worlds."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np

from lingerstone.envs.core.events import SeenDeal, last_deal, seen_deals
from lingerstone.envs.core.scores import Scores
from lingerstone.envs.engine.bits import CARDS, Card
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import View
from lingerstone.envs.players.bots import NO_CARD, BuiltInAgent, Turns, require_turn
from lingerstone.envs.players.identity import Identity
from lingerstone.envs.players.memory import Memory
from lingerstone.helpers.seeds import derive_seed
from lingerstone.helpers.threads import map_on_threads
from lingerstone.helpers.validation import Settings, validate, whole

from .kernels import Tally, flat_search, tree_search
from .worlds import sample_worlds

MAX_SAMPLES = 200_000
SAMPLES_IN_OTHER_GAMES = 1000
NO_BONUS = np.zeros(CARDS)


class _Budget(Settings):
    samples: Annotated[Any, whole(1, MAX_SAMPLES)] = None


@dataclass
class SearchResult:
    """What a search found in one position."""

    tally: Tally
    bonus: np.ndarray  # [CARDS]: added to each card's mean value to choose among them


class Searcher(BuiltInAgent):
    """An agent that searches. A subclass gives its `kind`, its `default_samples` and `_search`.

    A move depends on the view and the agent's seed alone. So moves may be made in any order, and
    on any thread.
    """

    scores_are = "value"
    needs_history = True
    takes_batches = False

    kind: ClassVar[str]  # its spec
    default_samples: ClassVar[Mapping[str, int]]  # by game; any other has SAMPLES_IN_OTHER_GAMES

    def __init__(self, settings: Mapping[str, Any], seed: int) -> None:
        super().__init__(seed)
        self._seed = seed
        self._samples = validate(_Budget, settings, f"the agent {self.kind}").samples
        self.name = f"{self.kind}:samples={self._samples}" if self._samples else self.kind

    def choose(self, turns: Turns, memory: Memory) -> tuple[np.ndarray, Memory]:
        cards = map_on_threads(self._best_card, list(turns.views), turns.threads)
        return np.array(cards, np.int64), memory

    def choose_one(self, view: View, memory: Memory) -> tuple[Card, Memory]:
        return self._best_card(view), memory

    def reads_earlier_deals(self, rules: Rules) -> bool:
        return False

    def identity(self, rules: Rules) -> Identity:
        """A search is the same opponent on any budget."""
        return Identity((self.kind,), self.name)

    def scores(self, view: View) -> Scores:
        """Each legal card's chance to win the deal, or under card scorings its mean payoff."""
        require_turn(view)
        return self._scores(view, self._result_for(view))

    def _best_card(self, view: View) -> Card:
        """The best of the cards that were tried most. One tried less may only have been lucky."""
        legal = view.legal
        if not legal:
            return NO_CARD
        if len(legal) == 1:
            return legal[0]
        result = self._result_for(view)
        values = result.tally.means() + result.bonus
        return max(legal, key=lambda card: (result.tally.playouts[card], values[card]))

    def _scores(self, view: View, result: SearchResult) -> Scores:
        means = result.tally.means().tolist()
        errors = result.tally.errors().tolist()
        return Scores(
            {card: means[card] for card in view.legal},
            errors={card: errors[card] for card in view.legal},
        )

    def _result_for(self, view: View) -> SearchResult:
        [deal] = seen_deals(last_deal(view.log()))
        seen = (deal.dealer, deal.hand, deal.shown, deal.news, *(deal.setup or ()))
        seed = derive_seed(self._seed, view.seat, view.deal, seen)
        samples = self._samples or self._usual_samples(view.rules)
        return self._search(view, deal, samples, seed)

    def _usual_samples(self, rules: Rules) -> int:
        return self.default_samples.get(rules.game, SAMPLES_IN_OTHER_GAMES)

    @abstractmethod
    def _search(self, view: View, deal: SeenDeal, samples: int, seed: int) -> SearchResult:
        """Search `samples` worlds. `deal` is what the view has seen of the deal in progress."""


class FlatSearch(Searcher):
    """Plays each legal card out in the same sampled worlds."""

    kind = "search"
    default_samples: ClassVar = {"linger_longer": 1600, "rolling_stone": 800}

    def _search(self, view: View, deal: SeenDeal, samples: int, seed: int) -> SearchResult:
        worlds = sample_worlds(view, deal, samples, seed)
        return SearchResult(flat_search(worlds, np.uint64(seed), NO_BONUS), NO_BONUS)


class TreeSearch(Searcher):
    """Grows one tree over all the sampled worlds."""

    kind = "ismcts"
    default_samples: ClassVar = {"linger_longer": 1700, "rolling_stone": 1150}

    def _search(self, view: View, deal: SeenDeal, samples: int, seed: int) -> SearchResult:
        worlds = sample_worlds(view, deal, samples, seed)
        return SearchResult(tree_search(worlds, np.uint64(seed)), NO_BONUS)
