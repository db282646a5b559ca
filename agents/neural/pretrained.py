"""The trained agents that ship with the package, one for each traditional table."""

from pathlib import Path

import numpy as np

from lingerstone.envs.core.agents import EngineAgent
from lingerstone.envs.core.store import GameStore
from lingerstone.envs.core.view import View
from lingerstone.envs.games.rules import FACTS, Rules
from lingerstone.helpers.errors import InputError

from .trained import TrainedAgent, load_agent, table_shape

FOLDER = Path(__file__).parents[1] / "weights"
AVAILABLE = "pretrained agents exist for " + " and ".join(
    f"classic {game} with {facts.traditional_players[0]} to {facts.traditional_players[-1]} players"
    for game, facts in FACTS.items()
)


class PretrainedAgent(EngineAgent):
    """Takes up the shipped agent for whichever table it finds itself at."""

    name = "pretrained"
    scores_are = TrainedAgent.scores_are

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._loaded: dict[tuple[str, int], TrainedAgent] = {}

    def at_table(self, game: str, players: int) -> TrainedAgent:
        if (game, players) not in self._loaded:
            path = FOLDER / f"{FACTS[game].short_name}{players}.safetensors"
            self._loaded[game, players] = load_agent(path, self.name, 0)
        return self._loaded[game, players]

    def check_fit(self, rules: Rules) -> list[str]:
        if rules.players in rules.facts.traditional_players:
            agent = self.at_table(rules.game, rules.players)
            if table_shape(agent.rules) == table_shape(rules):
                return [f"{note}; {AVAILABLE}" for note in agent.check_fit(rules)]
        raise InputError(f"no pretrained agent plays {table_shape(rules)}; {AVAILABLE}")

    def choose(self, store: GameStore, rows: np.ndarray) -> np.ndarray:
        return self.at_table(store.rules.game, store.rules.players).choose(store, rows)

    def scores(self, view: View) -> dict[int, float]:
        self.check_fit(view.rules)
        return self.at_table(view.rules.game, view.rules.players).scores(view)
