"""A trained network as an agent, and its file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch

from lingerstone.envs.core.agents import EngineAgent, require_turn
from lingerstone.envs.core.store import FIRST_ROW, GameStore
from lingerstone.envs.core.view import View
from lingerstone.envs.games.rules import Rules, make_rules
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.tensor_files import read_tensors, write_tensors
from lingerstone.helpers.validation import Settings, real, validate, whole

from .features import NO_CARD, encode, pick_slots
from .network import Policy

VERSION = 1
MAX_FILE_BYTES = 128 * 2**20
MAX_WIDTH, MAX_LAYERS = 1024, 8
GAMES_PER_PASS = 1024  # keeps the activations in cache, and memory flat


class TrainedAgent(EngineAgent):
    """At temperature 0 it plays the policy's favourite card; at 1 it samples as in training."""

    scores_are = "probability"

    def __init__(
        self,
        name: str,
        rules: Rules,
        network: Policy,
        temperature: float,
        trained_against: Sequence[str] = (),
        seed: int = 0,
    ) -> None:
        super().__init__(seed)
        self.name, self.rules, self.network = name, rules, network
        self.temperature, self.trained_against = float(temperature), tuple(trained_against)

    def choose(self, store: GameStore, rows: np.ndarray) -> np.ndarray:
        states = store.states
        legal = states["legal"][rows]
        chosen = np.bitwise_count(legal - 1).astype(np.int64)  # right where there is only one
        undecided = np.flatnonzero(legal & (legal - 1))
        for start in range(0, len(undecided), GAMES_PER_PASS):
            part = undecided[start : start + GAMES_PER_PASS]
            logits, cards = self._logits(states, rows[part])
            slots, _ = pick_slots(states, rows[part], logits, cards, self.temperature)
            chosen[part] = cards[np.arange(len(part)), slots]
        return chosen

    def scores(self, view: View) -> dict[int, float]:
        """The policy's probability for each legal card, before any temperature."""
        require_turn(view)
        self.check_fit(view.rules)
        logits, cards = self._logits(view.stored().states, FIRST_ROW)
        probs = torch.from_numpy(logits[cards != NO_CARD]).softmax(0)
        return dict(sorted(zip(cards[cards != NO_CARD].tolist(), probs.tolist(), strict=True)))

    def check_fit(self, rules: Rules) -> list[str]:
        if rules == self.rules:
            return []
        if table_shape(rules) != table_shape(self.rules):
            raise InputError(
                f"the agent {self.name} plays {table_shape(self.rules)}, "
                f"but this table is {table_shape(rules)}"
            )
        mine, theirs = self.rules.options, rules.options
        changes = [
            f"{option}={mine.get(option)} (here {theirs.get(option)})"
            for option in mine | theirs
            if mine.get(option) != theirs.get(option)
        ]
        return [f"{self.name} was trained with {', '.join(changes)}"]

    def save(self, path: Path, provenance: dict[str, Any]) -> None:
        about = {
            "version": VERSION,
            "game": self.rules.game,
            "rules": self.rules.options,
            "width": self.network.width,
            "layers": len(self.network.own),
            "temperature": self.temperature,
            "trained_against": list(self.trained_against),
            "provenance": provenance,
        }
        write_tensors(path, "agent", weights_of(self.network), about)

    def _logits(self, states: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        features, cards = encode(self.rules, states, rows)
        with torch.inference_mode():
            logits, _ = self.network(torch.from_numpy(features).to(self.network.read.weight.device))
        return logits.cpu().numpy(), cards


def table_shape(rules: Rules) -> str:
    """All that has to match between an agent and a table."""
    cards = f"{len(rules.deck)} cards and hands of {rules.hand_size}"
    return f"{rules.game} with {rules.players} players, {cards}"


def weights_of(module: torch.nn.Module) -> dict[str, np.ndarray]:
    return {name: tensor.cpu().numpy().copy() for name, tensor in module.state_dict().items()}


def load_weights(module: torch.nn.Module, arrays: dict[str, np.ndarray]) -> None:
    module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})


class _Description(Settings):
    kind: str
    version: int
    game: str
    rules: dict[str, Any]
    width: Annotated[int, whole(2, MAX_WIDTH)]
    layers: Annotated[int, whole(1, MAX_LAYERS)]
    temperature: Annotated[float, real(0, 10)]
    trained_against: tuple[str, ...]
    provenance: dict[str, Any]


def load_agent(path: Path, name: str, seed: int) -> TrainedAgent:
    arrays, stored = read_tensors(path, "agent", VERSION, MAX_FILE_BYTES)
    about = validate(_Description, stored, f"the agent {path} is damaged")
    rules = make_rules(about.game, about.rules)
    with torch.random.fork_rng(devices=[]):  # loading must not move the user's torch seed
        network = Policy(rules, about.width, about.layers)
    shapes = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
    if shapes != {name: array.shape for name, array in arrays.items()}:
        raise InputError(f"the agent {path} is damaged: its weights do not fit its network")
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise InputError(f"the agent {path} is damaged: some weights are not finite")
    load_weights(network, arrays)
    return TrainedAgent(name, rules, network, about.temperature, about.trained_against, seed)
