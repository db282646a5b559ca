"""The scripted baselines as agents."""

from lingerstone.envs.games.rules import Rules
from lingerstone.envs.players.bots import BuiltInAgent, PolicyAddress

from .policies import SCRIPTED


class ScriptedAgent(BuiltInAgent):
    """`random`, `greedy`, `basic` or `counter`."""

    def __init__(self, name: str, seed: int) -> None:
        super().__init__(seed)
        self.name = name

    def compiled_policy(self, rules: Rules) -> PolicyAddress:
        return SCRIPTED[self.name].addresses()
