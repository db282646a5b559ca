"""What the names in a config stand for, where a name alone is not enough.

A config's settings are text, so that `config.yaml` can hold them. But a user may give an opponent
as an object, or a network or a loss from a notebook, and a cluster's worker cannot open our
files. Such things travel beside the settings, in an `Objects`, under the names that the settings
use for them.
"""

import functools
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from lingerstone.agents.names import spec_of_path
from lingerstone.agents.neural.files import AgentFile
from lingerstone.agents.spec_text import split_table
from lingerstone.agents.specs import make_bot
from lingerstone.envs.players.users_bots import is_agent
from lingerstone.helpers.errors import InputError, plain_name
from lingerstone.helpers.seeds import is_list
from lingerstone.helpers.users_code import Reference

OBJECT_NAME = r"<[\w.-]+>"  # stands for something that cannot be imported, as in <Mine>


@dataclass
class Objects:
    """The things behind a config's names. A name that is not here is read as users type it.

    Attributes:
        agents: An agent object or a `Recipe`, by the name that stands for it among the opponents.
        code: A user's class or loss, by its `package.module:name` or a name such as `<my_loss>`.
        init: The contents of the agent file that `init` names.
    """

    agents: dict[str, Any] = field(default_factory=dict)
    code: dict[str, Reference] = field(default_factory=dict)
    init: AgentFile | None = None

    def members(self, table: str) -> list[str]:
        """The names in a table such as `basic+<Mine>+random`."""
        return [table] if table in self.agents else split_table(table)

    def agent(self, name: str) -> Any:
        """What to make the agent of this name from. It goes wherever a spec goes."""
        if name in self.agents:
            return self.agents[name]
        return self.code.get(name, name)

    def reference(self, name: str) -> Reference:
        """The user's code that is called `package.module:name`."""
        if name in self.code:
            return self.code[name]
        if re.fullmatch(OBJECT_NAME, name):
            raise InputError(
                f"{name} was given from Python, and cannot be imported; give it again in `settings`"
            )
        return Reference.named(name)

    def things(self) -> dict[str, Any]:
        """Each agent, class and loss that was given as itself, by name."""
        return self.agents | {
            name: one.thing for name, one in self.code.items() if one.thing is not None
        }

    def renamed(self, names: Mapping[str, str]) -> "Objects":
        """Only the things whose names are the values of this dict, each under its key."""
        return Objects(
            agents={new: self.agents[old] for new, old in names.items() if old in self.agents},
            code={
                new: Reference(new, self.code[old].thing)
                for new, old in names.items()
                if old in self.code
            },
        )

    def name_all_in(self, value: Any) -> Any:
        """Turn settings given from Python into plain ones, and keep the objects found in them.

        An agent becomes a name such as `<Mine>`, a class becomes `package.module:Class`, a path
        becomes text, and any other sequence a list. For `loss`, see `_name_loss`.
        """
        if not isinstance(value, Mapping):
            return self._named(value)
        return {self._as_key(key): self._name_setting(key, item) for key, item in value.items()}

    def _name_setting(self, key: Any, value: Any) -> Any:
        """Whatever can be called is a loss if it comes under that key, alone or in a grid."""
        if plain_name(key) == "loss" and is_list(value):
            return [self._name_setting(key, item) for item in value]
        if plain_name(key) == "loss" and callable(value):
            return self._name_loss(value)
        return self._named(value)

    def _named(self, value: Any) -> Any:
        if isinstance(value, os.PathLike):
            return spec_of_path(value)
        if isinstance(value, Mapping):
            return {self._as_key(key): self._named(item) for key, item in value.items()}
        if is_list(value):
            return [self._named(item) for item in value]
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, type):
            return self._name_importable(value)
        # A bare torch module or SB3 model is no agent, and `make_bot` says how to wrap it.
        if is_agent(value) or hasattr(value, "forward") or hasattr(value, "predict"):
            return self._name_agent(value)
        return value

    def _as_key(self, key: Any) -> Any:
        """A pool's key may be a table, which must stay hashable."""
        plain = self._named(key)
        return tuple(plain) if isinstance(plain, list) else plain

    def _name_agent(self, agent: Any) -> str:
        """Different agents of one name become `<Mine>`, `<Mine-2>` and so on."""
        name = _object_name(make_bot(agent).name, agent, taken=self.agents)
        self.agents[name] = agent
        return name

    def _name_loss(self, loss: Any) -> str:
        """`package.module:name` if importing that gives this very loss, and otherwise `<name>`.

        So a run whose loss was a closure or a `partial` is never resumed with some other function.
        """
        inner = loss.func if isinstance(loss, functools.partial) else loss
        own_name = getattr(inner, "__name__", type(inner).__name__)
        module = sys.modules.get(getattr(loss, "__module__", ""))
        if getattr(module, own_name, None) is loss:
            return self._name_importable(loss)
        taken = {name: reference.thing for name, reference in self.code.items()}
        name = _object_name(own_name.strip("<>"), loss, taken)  # Python says <lambda>
        self.code[name] = Reference(name, loss)
        return name

    def _name_importable(self, given: Any) -> str:
        """Different classes of one name become `module:Net`, `module:Net_2` and so on."""
        for name, reference in self.code.items():
            if reference.thing is given:
                return name
        usual_name = Reference.to(given).name
        name = usual_name
        number = 1
        while name in self.code:
            number += 1
            name = f"{usual_name}_{number}"
        self.code[name] = Reference(name, given)
        return name


def without_number(name: str) -> str:
    """`<Mine>` for `<Mine-2>`, and `module:Net` for `module:Net_2`."""
    return re.sub(r"-\d+(?=>$)|_\d+$", "", name)


def keywords_of(loss: Any) -> str:
    """The numbers and words that a `partial` binds, as in `weight=0.1`. It is empty for others."""
    keywords = loss.keywords if isinstance(loss, functools.partial) else {}
    return ",".join(
        f"{key}={value}" if isinstance(value, str | bool) else f"{key}={float(value):.12g}"
        for key, value in sorted(keywords.items())
        if isinstance(value, Real | str)
    )


def _object_name(label: str, thing: Any, taken: Mapping[str, Any]) -> str:
    """`<label>`, or `<label-2>` and so on if that name stands for another thing already."""
    for name, named in taken.items():
        if named is thing:
            return name
    label = re.sub(r"[^\w.-]", "_", label)
    name = f"<{label}>"
    number = 1
    while name in taken:
        number += 1
        name = f"<{label}-{number}>"
    return name
