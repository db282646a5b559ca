"""A style as an agent, and the agent that draws a style for each episode."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np

from lingerstone.envs.core.store import GameStore
from lingerstone.envs.engine.bits import Card
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import View, Views
from lingerstone.envs.players.bots import Bot, BuiltInAgent, PolicyAddress
from lingerstone.envs.players.identity import Identity
from lingerstone.envs.players.memory import Memory
from lingerstone.helpers.seeds import derive_seed
from lingerstone.helpers.validation import Settings, choice, validate

from .kernels import drawn_styles, style_card
from .layout import STYLE
from .styles import names_in, records_of

# For each setting of `tables`, the share of episodes in which each seat draws its own style.
SHARE_MIXED = {"both": 0.5, "uniform": 0.0, "mixed": 1.0}


def checked_seats(seeds: np.ndarray, seats: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Episodes' seeds and seats as a kernel takes them: new uint64 and int64 arrays."""
    if np.ndim(seeds) != 1 or np.shape(seeds) != np.shape(seats):
        raise ValueError("expected as many seats as seeds, in one dimension")
    return np.array(seeds, np.uint64), np.array(seats, np.int64)


class StyleAgent(BuiltInAgent):
    """One named style.

    Attributes:
        styles: The names of all the styles that it may play as.
    """

    def __init__(self, name: str, seed: int) -> None:
        super().__init__(seed)
        self.name = name
        self.styles: tuple[str, ...] = (name,)
        self._share_mixed = 0.0

    def identity(self, rules: Rules) -> Identity:
        return Identity(self.styles, self.name)

    def check_fit(self, rules: Rules) -> list[str]:
        records_of(self.styles, rules.game, self._share_mixed)  # refuses a game with no weights
        return []

    def compiled_policy(self, rules: Rules) -> PolicyAddress:
        return style_card.addresses(records_of(self.styles, rules.game, self._share_mixed))

    def styles_drawn(self, seeds: np.ndarray, seats: np.ndarray) -> np.ndarray:
        first = np.zeros(1, STYLE)  # the draw reads nothing else, and so needs no game's weights
        first["style_count"] = len(self.styles)
        first["share_mixed"] = self._share_mixed
        return drawn_styles(first, *checked_seats(seeds, seats))


class _PopulationSettings(Settings):
    split: Annotated[str, choice("training", "test")] = "training"
    tables: Annotated[str, choice(*SHARE_MIXED)] = "both"


class Population(StyleAgent):
    """Plays each episode as one of a split's styles, drawn by the episode's seed.

    A view does not hold that seed. So `act` and `act_batch` draw by the hand that the seat was
    first dealt, which also stays the same all through an episode.
    """

    def __init__(self, settings: Mapping[str, Any], seed: int) -> None:
        checked = validate(_PopulationSettings, settings, "the agent population")
        changed = checked.model_dump(exclude_defaults=True)
        arguments = ",".join(f"{key}={value}" for key, value in changed.items())
        super().__init__(f"population:{arguments}" if arguments else "population", seed)
        self.styles = names_in(checked.split)
        self._share_mixed = SHARE_MIXED[checked.tables]
        self._seed = seed

    def occupant_in(self, seed: int, seat: int) -> Bot:
        [drawn] = self.styles_drawn(np.array([seed], np.uint64), np.array([seat]))
        return StyleAgent(self.styles[drawn], 0)

    def occupant_names(self, seeds: np.ndarray, seats: np.ndarray) -> list[str]:
        return [self.name] * len(seeds)

    def choose_one(self, view: View, memory: Memory) -> tuple[Card, Memory]:
        cards, memory = self._choose_in_views(Views.of(view), memory)
        return cards.item(), memory

    def _store_for(self, views: Views) -> GameStore:
        store = super()._store_for(views)
        first_deals = [int(view.log()[0]) for view in views]
        store.states["seed"] = [derive_seed(self._seed, deal) for deal in first_deals]
        return store
