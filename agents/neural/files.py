"""Agent files: a network's weights, with its table and what it has met."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pydantic

from lingerstone.envs.games.rules import Rules, make_rules
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.tensor_files import read_tensors, write_tensors
from lingerstone.helpers.validation import Settings, real, validate, whole

from .inference import MAX_LAYERS, MAX_WIDTH, weight_shapes

AGENT_FILE, CONFIG_FILE = "agent.safetensors", "config.yaml"
VERSION = 2
MAX_FILE_BYTES = 2**30
MAX_HISTORY = 4096
CLASS_NAME = r"\w+(\.\w+)*:\w+"
CRITIC = "critic."  # begins the names of our own network's critic


class UsersNetwork(Settings):
    name: str = pydantic.Field(alias="class", pattern=f"^{CLASS_NAME}$")
    arguments: dict[str, Any]
    history: Annotated[int, whole(0, MAX_HISTORY)]


@dataclass
class AgentFile:
    rules: Rules
    weights: Mapping[str, np.ndarray]
    temperature: float
    network: UsersNetwork | None = None  # for our own, the weights' shapes say it all
    trained_against: tuple[str, ...] = ()
    met: tuple[str, ...] | None = None  # the same by identity; version 1 has only the names
    provenance: dict[str, Any] = field(default_factory=dict)

    @property
    def policy_weights(self) -> dict[str, np.ndarray]:
        return {k: v for k, v in self.weights.items() if self.network or not k.startswith(CRITIC)}

    @property
    def sizes(self) -> dict[str, int]:
        if self.network:
            return {}
        layers = sum(name.startswith("own.") for name in self.weights)
        return {"width": len(self.weights["read.bias"]), "layers": layers}

    @property
    def identity(self) -> str:
        """The same for every copy of these weights, whatever it is called."""
        return identity_of_weights(self.policy_weights)

    def write(self, path: Path) -> None:
        about = {
            "version": VERSION,
            "game": self.rules.game,
            "rules": self.rules.options,
            **({"network": self.network.model_dump(by_alias=True)} if self.network else self.sizes),
            "temperature": float(self.temperature),
            "trained_against": list(self.trained_against),
            "met": self.met,
            "provenance": self.provenance,
        }
        write_tensors(path, "agent", self.weights, about)


def identity_of_weights(weights: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(weights.items()):
        digest.update(name.encode() + array.tobytes())
    return f"weights {digest.hexdigest()[:24]}"


class _Description(Settings):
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
    """Checked, and without importing or running anything that it names."""
    arrays, stored = read_tensors(path, "agent", VERSION, MAX_FILE_BYTES)
    about = validate(_Description, stored, f"the agent {path} is damaged")
    rules, facts = make_rules(about.game, about.rules), (about.trained_against, about.met)
    file = AgentFile(rules, arrays, about.temperature, about.network, *facts, about.provenance)
    if not about.network:
        width = about.width
        critic = {"value.0.weight": (width, width), "value.0.bias": (width,)}
        critic |= {"value.2.weight": (1, width), "value.2.bias": (1,)}
        shapes = {name: array.shape for name, array in arrays.items()}
        expected = weight_shapes(rules, width, about.layers)
        if f"{CRITIC}peek.bias" in arrays:  # only torch reads such a critic, and checks it then
            shapes = {name: shapes[name] for name in file.policy_weights}
        elif len(arrays) > len(file.policy_weights):
            expected |= {CRITIC + name: shape for name, shape in critic.items()}
        if shapes != expected or not width or not about.layers:
            raise InputError(f"the agent {path} is damaged: its weights do not fit its network")
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise InputError(f"the agent {path} is damaged: some weights are not finite")
    return file
