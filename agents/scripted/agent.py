"""The scripted baselines as agents."""

from lingerstone.envs.core.agents import EngineAgent
from lingerstone.envs.games.rules import Rules

from .policies import SCRIPTED


class ScriptedAgent(EngineAgent):
    def __init__(self, name: str, seed: int) -> None:
        super().__init__(seed)
        self.name = name

    def policy(self, rules: Rules) -> tuple[int, int]:
        return SCRIPTED[self.name].addresses()
