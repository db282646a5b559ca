"""Settings given from Python, turned into the text that a config can hold."""

import os
import re
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from lingerstone.agents.specs import make_agent
from lingerstone.envs.core.agents import is_agent, name_of


def as_settings(value: Any, things: dict[str, Any]) -> Any:
    """Agents and classes become names, which `things` gains as stand-ins for them."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, str):
        for name in re.findall(r"\b__main__:(\w+)", value):  # a worker has another __main__
            if hasattr(sys.modules["__main__"], name):
                things[f"__main__:{name}"] = getattr(sys.modules["__main__"], name)
        return value
    if isinstance(value, Mapping):
        return {_as_key(key, things): as_settings(item, things) for key, item in value.items()}
    if isinstance(value, list | tuple | range | np.ndarray):
        return [as_settings(item, things) for item in value]
    if isinstance(value, type):
        return _named(f"{value.__module__}:{value.__name__}", "_{}", value, things)
    if is_agent(value) or hasattr(value, "forward") or hasattr(value, "predict"):
        label = re.sub(r"[^\w.-]", "_", name_of(make_agent(value)))
        return _named(f"<{label}>", "-{}>", value, things)
    return value.item() if isinstance(value, np.generic) else value


def _as_key(key: Any, things: dict[str, Any]) -> Any:
    plain = as_settings(key, things)
    return tuple(plain) if isinstance(plain, list) else plain


def _named(name: str, ending: str, thing: Any, things: dict[str, Any]) -> str:
    unique, number = name, 1
    while things.setdefault(unique, thing) is not thing:
        number += 1
        unique = name.removesuffix(">") + ending.format(number)
    return unique
