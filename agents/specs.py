"""Turning an agent's spec, such as `basic` or `search:samples=400`, into the agent."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from lingerstone.envs.core.agents import AnyAgent, is_agent
from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import InputError, brief, plain_name, unknown
from lingerstone.helpers.seeds import checked_seed
from lingerstone.helpers.stand_ins import stand_ins
from lingerstone.helpers.validation import Settings, plain_keys, real, validate
from lingerstone.helpers.yaml_files import read_yaml

from .neural.files import AGENT_FILE, CLASS_NAME, CONFIG_FILE
from .neural.pretrained import SHIPPED, PretrainedAgent, shipped_file
from .neural.trained import load_agent
from .population.agent import Population, StyleAgent
from .population.styles import BY_NAME
from .scripted.agent import ScriptedAgent
from .scripted.policies import SCRIPTED
from .search.adaptive import AdaptiveSearch
from .search.agent import FlatSearch, TreeSearch
from .users import UsersAgent

SEARCHES = {search.kind: search for search in (FlatSearch, TreeSearch, AdaptiveSearch)}
# A later name gives way to a saved agent at that path, so that no released program changes.
FIRST_NAMES = (*SCRIPTED, "search", "ismcts", "pretrained")
BUILT_IN = (*SCRIPTED, *SEARCHES, *SHIPPED, "population")
MAX_SPEC_LENGTH = 10_000
Spec: TypeAlias = str | os.PathLike[str] | AnyAgent
"""A name, a run folder, an agent file, `package.module:name`, or an agent itself."""
_SETTING = r"\s*[\w.-]+\s*="


class _NetworkSettings(Settings):
    temperature: Annotated[Any, real(0, 10)] = None


def make_agent(spec: Spec, seed: int = 0) -> Any:
    """The agent that `spec` names. An object with `act` or `act_batch` comes back as it is.

    Args:
        spec: A built-in name, a run folder, an agent file, or `package.module:name`. Arguments
            follow a colon: `search:samples=400`, `mynet:Mine:path=a.pt,temperature=0.5`.
        seed: Fixes the agent's own random choices.
    """
    seed = checked_seed(seed)
    if not isinstance(spec, str | os.PathLike):
        if not is_agent(spec):
            raise InputError(f"{brief(spec)} is not an agent: {_how_to_wrap(spec)}")
        return spec
    text = os.fsdecode(spec).strip()
    if is_agent(given := stand_ins().get(text)):
        return given
    head, settings = split_settings(text)
    name, _, tail = head.partition(":")
    if isinstance(spec, str) and is_built_in(name) and not tail.isidentifier():
        return _built_in(plain_name(name), tail, plain_keys(settings), seed)
    if place := _place(head):
        return _trained(place, text, plain_keys(settings), seed)
    if re.fullmatch(CLASS_NAME, head):
        return UsersAgent(text, head, settings, seed)
    if re.fullmatch("<.*>", text):
        raise InputError(f"the agent {text} was an object in memory; give it again, from Python")
    others = "a style such as ducker, a run folder, an agent file, or package.module:name"
    if len(split_table(text)) > 1:
        raise InputError(f"{brief(text)} is a table of agents, and just one is wanted here")
    raise InputError(f"{unknown('agent', text, BUILT_IN)}, {others}")


def is_built_in(name: str) -> bool:
    saved = (place := _place(name)) and _file_in(place).is_file()
    return plain_name(name) in (FIRST_NAMES if saved else (*BUILT_IN, *BY_NAME))


def _how_to_wrap(thing: object) -> str:
    if hasattr(thing, "predict") and hasattr(thing, "policy"):
        return "wrap an SB3 model as lingerstone.SB3Agent(model)"
    if hasattr(thing, "forward") and not isinstance(thing, type):
        return "wrap a torch module as lingerstone.TorchAgent(module)"
    return "give a name, or an object with act(view) or act_batch(views)"


def _built_in(name: str, stray: str, settings: dict[str, str], seed: int) -> AnyAgent:
    if name in SCRIPTED or name in BY_NAME:
        if stray or settings:
            raise InputError(f"the agent {name} takes no settings")
        return (ScriptedAgent if name in SCRIPTED else StyleAgent)(name, seed)
    if stray:
        example = "samples=400" if name in SEARCHES else "temperature=0.5"
        example = "split=test" if name == "population" else example
        raise InputError(f"name the setting, as in {name}:{example}")
    if name == "population":
        return Population(settings, seed)
    if name in SEARCHES:
        return SEARCHES[name](settings, seed)
    temperature = validate(_NetworkSettings, settings, f"the agent {name}").temperature
    return PretrainedAgent(seed, temperature, name)


def _trained(place: Path, name: str, settings: dict[str, str], seed: int) -> AnyAgent:
    allowed = settings.pop("class", None) or class_named_in(place)
    temperature = validate(_NetworkSettings, settings, f"the agent {name}").temperature
    return load_agent(_file_in(place), name, seed, temperature, allowed)


def class_named_in(place: Path) -> str | None:
    """A run folder's config names its network's class. A bare file is not trusted to."""
    if not (place / CONFIG_FILE).is_file():
        return None
    network = read_yaml(place / CONFIG_FILE).get("network")
    return network.get("class") if isinstance(network, dict) else None


def _place(text: str) -> Path | None:
    """The file or folder that a text names, if any."""
    if isinstance(carried := stand_ins().get(text), Path):
        return carried
    try:
        return Path(path) if text and os.path.exists(path := os.path.expanduser(text)) else None
    except ValueError:  # a null character
        return None


def _file_in(place: Path) -> Path:
    return place / AGENT_FILE if place.is_dir() else place


def place_of(spec: str) -> Path | None:
    """The run folder or file that a spec points to, if it points to one."""
    return _place(split_settings(spec)[0])


def agent_file(spec: str) -> Path | None:
    return _file_in(place) if (place := place_of(spec)) else None


def network_file(spec: str, rules: Rules) -> Path | None:
    """Of a shipped network too."""
    head = split_settings(spec)[0]
    shipped = plain_name(head) in SHIPPED and is_built_in(head)
    return shipped_file(plain_name(head), rules) if shipped else agent_file(spec)


def files_to_carry(specs: Iterable[str]) -> dict[str, bytes | dict[str, bytes]]:
    """What a cluster's workers need in order to make these agents."""
    carried: dict[str, bytes | dict[str, bytes]] = {}
    for head in {split_settings(spec)[0] for spec in specs}:
        if (place := _place(head)) and _file_in(place).is_file():
            inside = [place / name for name in (AGENT_FILE, CONFIG_FILE) if (place / name).exists()]
            carried[head] = {path.name: path.read_bytes() for path in inside} or place.read_bytes()
    return carried


def split_settings(text: str) -> tuple[str, list[tuple[str, str]]]:
    """`name:a=1,b=2` as its name and pairs. A path may look like that, and stays whole."""
    if len(text) > MAX_SPEC_LENGTH:
        raise InputError(f"an agent's spec is over the limit of {MAX_SPEC_LENGTH:,} characters")
    found = None if _place(text) else re.search(f":(?={_SETTING})", text)
    if not found:
        return text, []
    pairs = [one.partition("=") for one in re.split(f",(?={_SETTING})", text[found.end() :])]
    return text[: found.start()], [(key.strip(), value.strip(" ,")) for key, _, value in pairs]


def split_table(text: str) -> list[str]:
    """`basic+random` is a table of two, unless it is a path. `1e+6` is a number."""
    head = split_settings(text)[0]
    if text in stand_ins() or ("+" in head and _place(head)):
        return [text]
    return [part.strip() for part in re.split(r"(?<!\d[eE])\+|\+(?!\d)", text)]


def split_specs(text: str) -> list[str]:
    """`basic, random` names two opponents, unless it is the path of one."""
    return [text] if _place(text) else rejoin_settings([part.strip() for part in text.split(",")])


def rejoin_settings(parts: Iterable[str]) -> list[str]:
    """A comma also parts a spec's arguments, so `b=2` belongs to the `name:a=1` before it."""
    specs: list[str] = []
    for part in parts:
        if (
            specs
            and "=" in specs[-1]
            and re.match(rf"{_SETTING}|\d{{3}}$", part)
            and not _place(part)
        ):
            specs[-1] += f",{part}"
        else:
            specs.append(part)
    return specs
