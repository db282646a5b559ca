"""The trained agents that ship with the package, one for each traditional table."""

from pathlib import Path

from lingerstone.envs.core.agents import EngineAgent
from lingerstone.envs.core.scores import Scores
from lingerstone.envs.core.view import View
from lingerstone.envs.games.rules import FACTS, Rules
from lingerstone.helpers.errors import InputError

from .files import read_agent_file
from .trained import TrainedAgent, table_shape

FOLDER = Path(__file__).parents[1] / "weights"
SHIPPED = {"pretrained": "", "generalist": "generalist-"}  # how their files' names begin
AVAILABLE = "agents exist for " + " and ".join(
    f"classic {game} with {facts.traditional_players[0]} to {facts.traditional_players[-1]} players"
    for game, facts in FACTS.items()
)


def shipped_file(kind: str, rules: Rules) -> Path:
    if rules.players not in rules.facts.traditional_players:
        raise _none_for(kind, rules)
    return FOLDER / f"{SHIPPED[kind]}{rules.facts.short_name}{rules.players}.safetensors"


def _none_for(kind: str, rules: Rules) -> InputError:
    return InputError(f"no {kind} agent plays {table_shape(rules)}; {kind} {AVAILABLE}")


class PretrainedAgent(EngineAgent):
    """Takes up the shipped agent of its kind for whichever table it finds itself at."""

    scores_are = TrainedAgent.scores_are

    def __init__(
        self, seed: int, temperature: float | None = None, kind: str = "pretrained"
    ) -> None:
        super().__init__(seed)
        self.name = kind + f":temperature={temperature}" * (temperature is not None)
        self._kind, self._temperature = kind, temperature
        self._loaded: dict[Rules, TrainedAgent] = {}

    def at_table(self, rules: Rules) -> TrainedAgent:
        if (agent := self._loaded.get(rules)) is None:
            file = read_agent_file(shipped_file(self._kind, rules))
            if table_shape(file.rules) != table_shape(rules):
                raise _none_for(self._kind, rules)
            file.temperature = file.temperature if self._temperature is None else self._temperature
            agent = self._loaded.setdefault(rules, TrainedAgent(self.name, file))
        return agent

    def check_fit(self, rules: Rules) -> list[str]:
        notes = self.at_table(rules).check_fit(rules)
        return [f"{note}; {self._kind} {AVAILABLE}" for note in notes]

    def policy(self, rules: Rules) -> tuple[int, int]:
        return self.at_table(rules).policy(rules)

    def scores(self, view: View) -> Scores:
        return self.at_table(view.rules).scores(view)
