"""Turning an agent's spec, such as `basic` or `search:samples=400`, into the agent."""

import importlib
import inspect
import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from lingerstone.envs.batched.seating import Lineup
from lingerstone.envs.core.agents import Agent
from lingerstone.envs.core.view import View
from lingerstone.helpers.errors import InputError, brief, plain_name, require_extra, unknown
from lingerstone.helpers.seeds import checked_seed, derive_seed
from lingerstone.helpers.validation import plain_keys
from lingerstone.helpers.workers import CARRIED_FILES

from .scripted.agent import ScriptedAgent
from .scripted.policies import SCRIPTED
from .search.agent import SEARCHES

BUILT_IN = (*SCRIPTED, *SEARCHES, "pretrained")
AGENT_FILE = "agent.safetensors"
Spec = str | os.PathLike[str] | Agent


def make_agent(spec: Spec, seed: int = 0) -> Agent:
    """The agent that `spec` names. An object with `act(view)` comes back as it is.

    A spec is a built-in name, a run folder, an agent file, or `package.module:name`.
    """
    seed = checked_seed(seed)
    if not isinstance(spec, str | os.PathLike):
        if inspect.isclass(spec) or not callable(getattr(spec, "act", None)):
            raise InputError(
                f"{brief(spec)} is not an agent: give a name, or an object with act(view)"
            )
        return spec
    text = os.fspath(spec).strip()
    head, _, tail = text.partition(":")
    name = plain_name(head) if isinstance(spec, str) else None
    if name in BUILT_IN and not tail.isidentifier():
        return _built_in(name, tail, seed)
    if path := agent_file(text):
        require_extra("train", "a trained agent", "torch", "safetensors")
        from .neural.trained import load_agent

        return load_agent(path, text, seed)
    if re.fullmatch(r"\w+(\.\w+)*:\w+", text):
        return _UsersAgent(text, seed)
    others = "a run folder, an agent file, or package.module:name"
    raise InputError(f"{unknown('agent', text, BUILT_IN)}, {others}")


def agent_file(spec: str) -> Path | None:
    """The file that a spec points to, if it points to one."""
    if spec in CARRIED_FILES.get({}):
        return CARRIED_FILES.get()[spec]
    if not spec or not os.path.exists(path := os.path.expanduser(spec)):
        return None
    return Path(path, AGENT_FILE) if os.path.isdir(path) else Path(path)


def agent_files(specs: Iterable[str]) -> dict[str, Path]:
    return {spec: path for spec in specs if (path := agent_file(spec)) and path.is_file()}


def split_specs(text: str) -> list[str]:
    """`basic, random` names two agents, unless it is the path of one."""
    return [text] if agent_file(text) else [spec.strip() for spec in text.split(",")]


def make_agents(specs: Spec | Sequence[Spec], seed: int = 0) -> list[Agent]:
    """One agent for each spec, each with a seed of its own."""
    listed = specs if isinstance(specs, Sequence) and not isinstance(specs, str) else [specs]
    return [
        make_agent(spec, derive_seed(seed, "agent", index)) for index, spec in enumerate(listed)
    ]


def make_pool(specs: Spec | Sequence[Spec], players: int) -> list[Lineup]:
    """Each agent is as likely to be drawn, and takes all the other seats."""
    if not (agents := make_agents(specs)):
        raise InputError("opponents must name at least one agent")
    return [Lineup(dict.fromkeys(range(1, players), agent)) for agent in agents]


def _built_in(name: str, settings: str, seed: int) -> Agent:
    if name in SEARCHES:
        if settings and "=" not in settings:
            raise InputError(f"name the setting, as in {name}:samples=400")
        pairs = [pair.partition("=")[::2] for pair in settings.split(",") if pair.strip()]
        return SEARCHES[name](plain_keys(pairs), seed)
    if settings:
        raise InputError(f"the agent {name} takes no settings; {' and '.join(SEARCHES)} do")
    if name in SCRIPTED:
        return ScriptedAgent(name, seed)
    require_extra("train", "the pretrained agent", "torch", "safetensors")
    from .neural.pretrained import PretrainedAgent

    return PretrainedAgent(seed)


class _UsersAgent:
    """`package.module:name` is an agent, or a class or function that makes one."""

    def __init__(self, spec: str, seed: int) -> None:
        self.name = spec
        module, _, attribute = spec.partition(":")
        if os.getcwd() not in sys.path:  # as `python -m` has it; an installed command does not
            sys.path.append(os.getcwd())
        try:
            found = getattr(importlib.import_module(module), attribute)
            if inspect.isclass(found) or (callable(found) and not hasattr(found, "act")):
                takes_seed = "seed" in inspect.signature(found).parameters
                found = found(seed=seed % 2**32) if takes_seed else found()  # as numpy requires
        except (Exception, SystemExit) as error:
            raise InputError(
                f"cannot load the agent {spec}: {type(error).__name__}: {error}"
            ) from error
        if not callable(getattr(found, "act", None)):
            raise InputError(f"{spec} is not an agent: it has no act(view) method")
        self._agent: Any = found
        if hasattr(found, "scores"):
            self.scores = found.scores

    def act(self, view: View) -> int:
        return self._agent.act(view)
