"""Agent files: a network's weights, with the rules and the opponents that it trained with."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pydantic

from lingerstone.envs.core.features import match_columns
from lingerstone.envs.games.rules import Rules, make_rules
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.probes import Answers
from lingerstone.helpers.tensor_files import read_tensors, write_tensors
from lingerstone.helpers.validation import Settings, real, validate, whole

from .inference import MAX_LAYERS, MAX_WIDTH, network_sizes, weight_shapes

AGENT_FILE = "agent.safetensors"
CONFIG_FILE = "config.yaml"
SWEEP_FILE = "sweep.json"
VERSION = 2
MAX_FILE_BYTES = 2**30
MAX_HISTORY = 4096
CLASS_NAME = r"\w+(\.\w+)*:\w+"  # as in package.module:Class
CRITIC = "critic."  # in our own network, the names of the critic's weights begin with this


class UsersNetwork(Settings):
    """How to build a network of a user's own class, and how many plays of history it is shown."""

    name: str = pydantic.Field(alias="class", pattern=f"^{CLASS_NAME}$")
    arguments: dict[str, Any]
    history: Annotated[int, whole(0, MAX_HISTORY)]


class EarlierNetwork(UsersNetwork):
    """One that was stored before version 0.4, and is still called as it was trained.

    The names `features` and `forward_sequence` meant nothing to us then.
    """


@dataclass
class AgentFile:
    """The contents of an agent file.

    Attributes:
        rules: Those that it trained under.
        weights: By the names that torch gives them.
        temperature: The one that it plays at, unless its spec gives another.
        network: A user's class. It is None for our own network, whose weights show its sizes.
        trained_against: The names of its opponents in training.
        met: The identities of those opponents. It is None in files of version 1.
        provenance: How it was made, such as its config.
        answers: What a user's class answered to a probe with these weights, if that was kept.
    """

    rules: Rules
    weights: Mapping[str, np.ndarray]
    temperature: float
    network: UsersNetwork | None = None
    trained_against: tuple[str, ...] = ()
    met: tuple[str, ...] | None = None
    provenance: dict[str, Any] = field(default_factory=dict)
    answers: Answers | None = None

    @property
    def policy_weights(self) -> dict[str, np.ndarray]:
        """The weights that decide its cards: all of a user's network, or ours less its critic."""
        if self.network:
            return dict(self.weights)
        return {name: array for name, array in self.weights.items() if not name.startswith(CRITIC)}

    @property
    def config(self) -> dict[str, Any]:
        """That of the run that trained it. It is empty if the file does not say."""
        config = self.provenance.get("config")
        return config if isinstance(config, dict) else {}

    @property
    def sizes(self) -> dict[str, int]:
        """The `width` and `layers` of our own network. It is empty for a user's."""
        return {} if self.network else network_sizes(self.weights)

    @property
    def identity(self) -> str:
        """A name that is the same for every copy of these weights, whatever the file is called."""
        return identity_of_weights(self.policy_weights)

    def blind_to_matches(self) -> "AgentFile":
        """For a learner to start from: the same network, which now plays alike when shown a match.

        If ours was trained on single deals, it has only ever had 0 in the columns about the match.
        So their weights are still as they were drawn, and here they are 0.
        """
        if self.network or self.rules.is_match:
            return self
        read = self.weights["read.weight"].copy()
        read[:, match_columns(self.rules)] = 0
        return replace(self, weights={**self.weights, "read.weight": read})

    def write(self, path: Path) -> None:
        architecture: Mapping[str, Any] = self.sizes
        if self.network:
            architecture = {"network": self.network.model_dump(by_alias=True)}
        description = {
            "version": VERSION,
            "game": self.rules.game,
            "rules": self.rules.options,
            **architecture,
            "temperature": float(self.temperature),
            "trained_against": list(self.trained_against),
            "met": self.met,
            "provenance": self.provenance | ({"answers": self.answers} if self.answers else {}),
        }
        write_tensors(path, "agent", self.weights, description)


def table_shape(rules: Rules) -> str:
    """All that has to match between a network and a table."""
    cards = f"{len(rules.deck)} cards and hands of {rules.hand_size}"
    return f"{rules.game} with {rules.players} players, {cards}"


def require_same_table(name: str, trained_at: Rules, rules: Rules) -> None:
    """A network can play at any table that has the shape of the one that it was trained at."""
    if table_shape(rules) != table_shape(trained_at):
        raise InputError(
            f"the agent {name} plays {table_shape(trained_at)}, "
            f"but this table is {table_shape(rules)}"
        )


def identity_of_weights(weights: Mapping[str, np.ndarray]) -> str:
    """A digest of the weights' names and values. Agent files store these, so it cannot change."""
    digest = hashlib.sha256()
    for name, array in sorted(weights.items()):
        digest.update(name.encode() + array.tobytes())
    return f"weights {digest.hexdigest()[:24]}"


class _Description(Settings):
    """What a file says beside its weights. Only our own network has a `width` and `layers`."""

    kind: str
    version: int
    game: str
    rules: dict[str, Any]
    width: Annotated[int, whole(2, MAX_WIDTH)] = 0
    layers: Annotated[int, whole(1, MAX_LAYERS)] = 0
    network: UsersNetwork | None = None
    temperature: Annotated[float, real(0, 10)]
    trained_against: tuple[str, ...]
    met: tuple[str, ...] | None = None
    provenance: dict[str, Any]


def read_agent_file(path: Path) -> AgentFile:
    """Read and check an agent file, without importing or running anything that it names."""
    damaged = f"the agent {path} is damaged"
    weights, stored = read_tensors(path, "agent", VERSION, MAX_FILE_BYTES)
    description = validate(_Description, stored, damaged)
    file = AgentFile(
        rules=make_rules(description.game, description.rules),
        weights=weights,
        temperature=description.temperature,
        network=_network_in(description),
        trained_against=description.trained_against,
        met=description.met,
        answers=description.provenance.pop("answers", None),
        provenance=description.provenance,
    )
    if file.network:  # its weights are checked when they are loaded into the user's class
        return file
    if not _fits_our_network(file, description.width, description.layers):
        raise InputError(f"{damaged}: its weights do not fit its network")
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise InputError(f"{damaged}: some weights are not finite")
    return file


def _network_in(description: _Description) -> UsersNetwork | None:
    network, versions = description.network, description.provenance.get("versions")
    release = str(versions.get("lingerstone")) if isinstance(versions, dict) else ""
    if network and release.startswith(("0.1.", "0.2.", "0.3.")):
        return EarlierNetwork(**network.model_dump(by_alias=True))
    return network


def _fits_our_network(file: AgentFile, width: int, layers: int) -> bool:
    """Whether the file has exactly the weights that compiled code will read, unchecked."""
    if not width or not layers:
        return False
    weights = file.weights
    expected = weight_shapes(file.rules, width, layers)
    if f"{CRITIC}peek.bias" in weights:
        # Only torch reads a critic that sees the hidden cards, and it checks the shapes then.
        weights = file.policy_weights
    elif any(name.startswith(CRITIC) for name in weights):
        expected[f"{CRITIC}value.0.weight"] = (width, width)
        expected[f"{CRITIC}value.0.bias"] = (width,)
        expected[f"{CRITIC}value.2.weight"] = (1, width)
        expected[f"{CRITIC}value.2.bias"] = (1,)
    return {name: array.shape for name, array in weights.items()} == expected
