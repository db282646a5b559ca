"""A trained network, read from its agent file, as an agent."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import numpy as np

from lingerstone.envs.core.features import row_size, slot_count
from lingerstone.envs.core.scores import Scores
from lingerstone.envs.engine.bits import SUITS
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import View
from lingerstone.envs.players.bots import Bot, BuiltInAgent, PolicyAddress, require_turn
from lingerstone.envs.players.identity import Identity, TrainingRecord
from lingerstone.helpers.errors import InputError, brief, require_extra
from lingerstone.helpers.probes import FAILED, Probe
from lingerstone.helpers.users_code import Reference
from lingerstone.helpers.validation import real_number

from .files import AgentFile, read_agent_file, require_same_table
from .forward import Forward
from .inference import (
    TEMPERATURE,
    has_plain_critic,
    infer_rows,
    network_advice,
    network_card,
    pack_weights,
)
from .wrappers import TorchAgent, probabilities


class _FromFile(Bot):
    """What an agent knows from its file: its table, its weights' identity, and whom it has met."""

    temperature: float

    def _read_description(self, file: AgentFile) -> None:
        self.rules = self.home_rules = file.rules
        self.trained_against = file.trained_against
        self._record = TrainingRecord(file.trained_against, file.met, file.config or None)
        self._identity = file.identity

    def check_fit(self, rules: Rules) -> list[str]:
        """It can play at any table that has the same shape as the one that it was trained at."""
        if rules == self.rules:
            return []
        require_same_table(self.name, self.rules, rules)
        trained_with, here = self.rules.options, rules.options
        changes = [
            f"{option}={trained_with.get(option)} (here {here.get(option)})"
            for option in trained_with | here
            if trained_with.get(option) != here.get(option)
        ]
        return [f"{self.name} was trained with {', '.join(changes)}"]

    def identity(self, rules: Rules) -> Identity:
        """A network is the same opponent at any temperature."""
        return Identity((self._identity,), f"temperature {float(self.temperature)}")

    def training_record(self, rules: Rules) -> TrainingRecord:
        return self._record._replace(opponents=self.trained_against)


class TrainedAgent(_FromFile, BuiltInAgent):
    """Our own network, compiled. At temperature 0 it plays its favourite card; at 1 it samples."""

    scores_are = "probability"

    def __init__(self, name: str, file: AgentFile, seed: int = 0) -> None:
        super().__init__(seed)
        self.name = name
        self.packed = pack_weights(file.rules, file.weights, file.temperature)
        self._has_critic = has_plain_critic(file.weights)
        self._read_description(file)

    @property
    def temperature(self) -> float:
        return float(self.packed[TEMPERATURE])

    @temperature.setter
    def temperature(self, temperature: float) -> None:
        self.packed[TEMPERATURE] = real_number("temperature", temperature, 0, 10)

    def compiled_policy(self, rules: Rules) -> PolicyAddress:
        return network_card.addresses(self.packed)

    def compiled_adviser(self, rules: Rules) -> tuple[PolicyAddress, float]:
        return network_advice.addresses(self.packed), self.temperature

    def scores(self, view: View) -> Scores:
        """The network's probability for each legal card, before any temperature."""
        require_turn(view)
        self.check_fit(view.rules)
        slots = SUITS * slot_count(self.rules)
        features = np.empty((1, SUITS, row_size(self.rules)), np.float32)
        cards = np.empty((1, slots), np.int8)
        logits = np.empty((1, slots), np.float32)
        values = np.empty(1 if self._has_critic else 0, np.float32)
        infer_rows(view.stored().states, self.packed, features, cards, logits, values)
        value = values.item() if self._has_critic else None
        return Scores(probabilities(cards[0], logits[0]), value=value)


class TrainedTorchAgent(_FromFile, TorchAgent):
    """A user's network, built afresh from its class and given the file's weights."""

    def __init__(
        self,
        name: str,
        file: AgentFile,
        seed: int = 0,
        network_class: Reference | None = None,
        device: Any = "cpu",
    ) -> None:
        require_extra("train", f"the agent {name}", "torch")
        from .users_network import build_network, load_weights

        assert file.network
        module = build_network(
            file.network, file.rules, 0, network_class=network_class, device=device
        )
        load_weights(module, file.weights, f"the weights of {name} do not fit {file.network.name}")
        if file.answers:
            class_probe(file, network_class).require(
                file.answers,
                work=f"{name} holds trained weights",
                otherwise="Put the class back as it was, or name the old one after class=",
                say_so="add :assume_unchanged=true to the agent's path",
            )
        self._network = file.network
        super().__init__(module.eval(), file.network.history, file.temperature, name, seed)
        self._read_description(file)

    def _forward_of(self, module: Any, name: str) -> Forward:
        """It is called as the learners called it."""
        from .users_network import forward_of

        return dataclasses.replace(forward_of(module, self._network), name=name, of_sequence=None)


def class_probe(file: AgentFile, network_class: Reference | None) -> Probe:
    """Of a user's class, with the weights of this file."""
    from .answers import answers_with_weights

    assert file.network
    questions = functools.partial(answers_with_weights, file, network_class)
    return Probe(f"the class {file.network.name}", questions)


def with_answers(file: AgentFile, network_class: Reference | None) -> AgentFile:
    """The file as it should be written: a user's class is then held to play as it does now."""
    if not file.network:
        return file
    answers = class_probe(file, network_class).answers
    return file if FAILED in answers else dataclasses.replace(file, answers=answers)


def agent_from(
    name: str,
    file: AgentFile,
    seed: int = 0,
    network_class: Reference | None = None,
    device: Any = "cpu",
) -> TrainedAgent | TrainedTorchAgent:
    """The agent in a file that is trusted: a user's class that it names will be imported."""
    if file.network:
        return TrainedTorchAgent(name, file, seed, network_class, device)
    return TrainedAgent(name, file, seed)


def read_trusting(
    path: Path,
    allowed: str | None,
    temperature: float | None = None,
    assume_unchanged: bool = False,
) -> AgentFile:
    """Read an agent file that may be a stranger's.

    Loading a user's network runs its class's code, so the file's own word for that class is not
    taken. `allowed` is the class that the caller has named, and it takes that word's place.
    """
    file = read_agent_file(path)
    if file.network:
        if allowed is None:
            raise InputError(
                f"{path} holds the weights of the class {brief(file.network.name)}, and loading it "
                f"would run that code. If you trust it, give {path}:class={file.network.name}"
            )
        file = dataclasses.replace(file, network=file.network.model_copy(update={"name": allowed}))
    if assume_unchanged:
        file = dataclasses.replace(file, answers=None)
    return file if temperature is None else dataclasses.replace(file, temperature=temperature)


def load_agent(
    path: Path,
    name: str,
    seed: int,
    temperature: float | None = None,
    allowed: str | Reference | None = None,
    device: Any = "cpu",
) -> TrainedAgent | TrainedTorchAgent:
    """The agent of a run whose code has been probed. `allowed` is the class that it may import."""
    if isinstance(allowed, str):
        allowed = Reference.named(allowed)
    file = read_trusting(
        path, allowed.name if allowed else None, temperature, assume_unchanged=True
    )
    return agent_from(name, file, seed, allowed, device)
