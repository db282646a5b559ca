"""A user's agent that is named as `package.module:name`, perhaps with arguments."""

import copy
import inspect
from collections.abc import Mapping
from typing import Any

from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import View
from lingerstone.envs.players.bots import Bot
from lingerstone.envs.players.identity import Identity
from lingerstone.envs.players.memory import Memory
from lingerstone.envs.players.users_bots import UsersBot, identity_of_code, is_agent
from lingerstone.helpers.errors import InputError, unknown
from lingerstone.helpers.users_code import Reference, users_code
from lingerstone.helpers.yaml_files import ArgumentReader

# What `make_agent("module:name")` offers of the user's own object, besides `act`.
PASSED_ON = ("act_batch", "initial_memory", "scores", "trained_against")


class ImportedAgent(UsersBot):
    """The name is that of an agent, or of a class or function that makes one."""

    def __init__(
        self,
        spec: str,
        reference: Reference,
        texts: Mapping[str, str],
        read: ArgumentReader,
        seed: int,
    ) -> None:
        self._spec = spec
        self._found = reference.load("agent")
        self._is_factory = callable(self._found) and not is_agent(self._found)
        if texts and not self._is_factory:
            raise InputError(
                f"{reference.name} is not a class or function, so it takes no arguments"
            )
        self._arguments: dict[str, Any] = {}
        self._takes_seed = False
        if self._is_factory:
            self._read_arguments(texts, read)
        self._make(seed)

    def _read_arguments(self, texts: Mapping[str, str], read: ArgumentReader) -> None:
        """Numbers, flags, none and lists are read as such, unless the parameter is for text."""
        with users_code(f"cannot load the agent {self._spec}"):
            parameters = inspect.signature(self._found).parameters
        takes_any = any(one.kind == one.VAR_KEYWORD for one in parameters.values())
        for key, text in texts.items():
            if key not in parameters and not takes_any:
                raise InputError(f"the agent {self._spec}: {unknown('argument', key, parameters)}")
            self._arguments[key] = read(key, text, parameters.get(key))
        self._takes_seed = "seed" in parameters and "seed" not in texts

    def _make(self, seed: int) -> None:
        agent = self._found
        if self._is_factory:
            seeded = {"seed": seed % 2**32} if self._takes_seed else {}  # as numpy requires
            with users_code(f"cannot load the agent {self._spec}"):
                agent = self._found(**self._arguments, **seeded)
        if not is_agent(agent):
            raise InputError(f"{self._spec} is not an agent: it has no act or act_batch method")
        super().__init__(agent)
        self.name = self._spec
        if isinstance(agent, Bot) and not agent.needs_history:
            # One of our compiled agents. Its seed gives its cards only if it sees every turn.
            self.takes_batches = False
            self.asked_when_forced = True
        for member in PASSED_ON:
            if hasattr(agent, member):
                setattr(self, member, getattr(agent, member))

    @property
    def agent(self) -> Any:
        """Two specs may name one object, and reports must still tell them apart."""
        return self

    def act(self, view: View, memory: Memory = None) -> Any:
        """The agent's own `act`, or else its `act_batch` for this one view."""
        if hasattr(self.original, "act"):
            return self.original.act(view, *self._with(memory))
        card, memory = self.choose_one(view, memory)
        return (card, memory) if self.has_memory else card

    def reseeded(self, seed: int) -> Bot:
        if not self._takes_seed:
            return self
        twin = copy.copy(self)
        twin._make(seed)
        return twin

    def identity(self, rules: Rules) -> Identity:
        code = identity_of_code(self._found if self._is_factory else type(self._found))
        arguments = [f"{key}={value!r}" for key, value in sorted(self._arguments.items())]
        return Identity((",".join([code, *arguments]),), self.name)
