"""The trained agents that ship with the package, one for each traditional table."""

import dataclasses
import functools
from pathlib import Path

from lingerstone.envs.core.scores import Scores
from lingerstone.envs.games.rules import FACTS, Rules
from lingerstone.envs.objects import View
from lingerstone.envs.players.bots import BuiltInAgent, PolicyAddress
from lingerstone.envs.players.identity import Identity, TrainingRecord
from lingerstone.helpers.errors import InputError

from .files import AgentFile, read_agent_file, table_shape
from .trained import TrainedAgent

FOLDER = Path(__file__).parents[1] / "weights"
SHIPPED = {"pretrained": "", "generalist": "generalist-"}  # how the names of their files begin


def shipped_file(kind: str, rules: Rules) -> Path:
    """The agent file of `pretrained` or `generalist` for this game and number of players."""
    path = _path(kind, rules.game, rules.players)
    if not path.exists():
        raise _none_for(kind, rules)
    return path


def _path(kind: str, game: str, players: int) -> Path:
    return FOLDER / f"{SHIPPED[kind]}{FACTS[game].short_name}{players}.safetensors"


def _available(kind: str) -> str:
    """Says which tables have an agent of this kind."""
    tables = []
    for game, facts in FACTS.items():
        sizes = [size for size in facts.traditional_players if _path(kind, game, size).exists()]
        if sizes:
            tables.append(f"classic {game} with {sizes[0]} to {sizes[-1]} players")
    return f"{kind} agents exist for {' and '.join(tables)}"


def _none_for(kind: str, rules: Rules) -> InputError:
    return InputError(f"no {kind} agent plays {table_shape(rules)}; {_available(kind)}")


class PretrainedAgent(BuiltInAgent):
    """`pretrained` or `generalist`. It plays by the shipped network for the table it is at."""

    scores_are = TrainedAgent.scores_are

    def __init__(
        self, seed: int, temperature: float | None = None, kind: str = "pretrained"
    ) -> None:
        super().__init__(seed)
        self.name = kind if temperature is None else f"{kind}:temperature={temperature}"
        self._kind = kind
        self._temperature = temperature
        self._loaded: dict[Rules, TrainedAgent] = {}

    def at_table(self, rules: Rules) -> TrainedAgent:
        """The network for this table. It is kept once loaded, since kernels hold its address."""
        agent = self._loaded.get(rules)
        if agent is None:
            agent = self._loaded.setdefault(rules, TrainedAgent(self.name, self.file_for(rules)))
        return agent

    def file_for(self, rules: Rules) -> AgentFile:
        """The shipped file for this table, with this agent's temperature."""
        file = read_agent_file(shipped_file(self._kind, rules))
        if table_shape(file.rules) != table_shape(rules):
            raise _none_for(self._kind, rules)
        if self._temperature is not None:
            file = dataclasses.replace(file, temperature=self._temperature)
        return file

    def scores(self, view: View) -> Scores:
        return self.at_table(view.rules).scores(view)

    def compiled_policy(self, rules: Rules) -> PolicyAddress:
        return self.at_table(rules).compiled_policy(rules)

    def compiled_adviser(self, rules: Rules) -> tuple[PolicyAddress, float]:
        return self.at_table(rules).compiled_adviser(rules)

    def check_fit(self, rules: Rules) -> list[str]:
        return self.at_table(rules).check_fit(rules)

    def identity(self, rules: Rules) -> Identity:
        return self.at_table(rules).identity(rules)

    def training_record(self, rules: Rules) -> TrainingRecord:
        return self.at_table(rules).training_record(rules)


@functools.lru_cache(maxsize=64)
def generalist_for(rules: Rules) -> TrainedAgent | None:
    """`generalist`, if one fits this table and all that counts is to win the deal."""
    if rules.scoring not in ("pot", "win"):
        return None
    try:
        return PretrainedAgent(0, kind="generalist").at_table(rules)
    except InputError:
        return None
