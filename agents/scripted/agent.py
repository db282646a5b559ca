"""The scripted baselines as agents."""

import numpy as np

from lingerstone.envs.core.agents import BatchAgent

from . import basic as scripted


class ScriptedAgent(BatchAgent):
    def __init__(self, name: str, seed: int) -> None:
        super().__init__(seed)
        self.name, self._style = name, scripted.STYLES.index(name)

    def choose(self, states: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return scripted.choose(states, rows, self._style)

    def take_turns(self, states: np.ndarray, rows: np.ndarray, seats: np.ndarray) -> None:
        scripted.take_turns(states, rows, seats, self._style)
