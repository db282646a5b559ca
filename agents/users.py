"""A user's agent, from `package.module:name` and its arguments."""

import inspect
from collections.abc import Sequence
from typing import Any

from lingerstone.envs.core.agents import EngineAgent, ask, is_agent, takes_batches
from lingerstone.envs.core.view import View
from lingerstone.helpers.errors import InputError, unknown
from lingerstone.helpers.stand_ins import import_named, users_code
from lingerstone.helpers.validation import read_value


class UsersAgent:
    """The name is of an agent, or of a class or function that makes one."""

    def __init__(self, spec: str, name: str, pairs: Sequence[tuple[str, str]], seed: int) -> None:
        self.name, self._found = spec, import_named(name, "agent")
        if len(dict(pairs)) < len(pairs):
            raise InputError(f"the agent {spec} repeats an argument")
        makes_one = callable(self._found) and not is_agent(self._found)
        if pairs and not makes_one:
            raise InputError(f"{name} is not a class or function, so it takes no arguments")
        self._arguments: dict[str, Any] = {}
        self._takes_seed = False
        if makes_one:
            self._read_arguments(dict(pairs))
            self._make(seed)
        else:
            self._take_up(self._found)
        self.identity = identity_of_class(self._found if makes_one else type(self._found))
        self.identity += "".join(
            f",{key}={value!r}" for key, value in sorted(self._arguments.items())
        )

    def _read_arguments(self, texts: dict[str, str]) -> None:
        """Numbers, true, false and none are read as such, unless the parameter is a `str`."""
        with users_code(f"cannot load the agent {self.name}"):
            parameters = inspect.signature(self._found).parameters
        takes_any = any(one.kind == one.VAR_KEYWORD for one in parameters.values())
        for key, text in texts.items():
            if key not in parameters and not takes_any:
                raise InputError(f"the agent {self.name}: {unknown('argument', key, parameters)}")
            wants_text = key in parameters and parameters[key].annotation in (str, "str")
            self._arguments[key] = text if wants_text else read_value(text)
        self._takes_seed = "seed" in parameters and "seed" not in texts

    def _make(self, seed: int) -> None:
        seeded = {"seed": seed % 2**32} if self._takes_seed else {}  # as numpy requires
        with users_code(f"cannot load the agent {self.name}"):
            made = self._found(**self._arguments, **seeded)
        self._take_up(made)

    def _take_up(self, agent: Any) -> None:
        if not is_agent(agent):
            raise InputError(f"{self.name} is not an agent: it has no act or act_batch method")
        self._agent = agent
        # One of our compiled agents has its seed's moves through `act`, forced ones included.
        compiled = isinstance(agent, EngineAgent) and not agent.needs_history
        offered = ["scores", "scores_are", "trained_against"]
        offered += ["act_batch"] * (takes_batches(agent) and not compiled)
        vars(self).update({name: getattr(agent, name) for name in offered if hasattr(agent, name)})

    def make_again_with_seed(self, seed: int) -> None:
        if self._takes_seed:
            self._make(seed)

    def act(self, view: View) -> int:
        return self._agent.act(view) if hasattr(self._agent, "act") else ask(self._agent, view)


def identity_of_class(made_by: Any) -> str:
    return f"{getattr(made_by, '__module__', '')}:{getattr(made_by, '__qualname__', '')}"
