"""Knowing an agent by what it is, however it was named."""

import os
from typing import Any

from lingerstone.envs.core.agents import AnyAgent, EngineAgent, name_of
from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import InputError

from .neural.files import identity_of_weights, read_agent_file
from .neural.pretrained import PretrainedAgent, pretrained_file
from .neural.trained import TrainedAgent, TrainedTorchAgent
from .neural.wrappers import LogitsAgent
from .search.agent import SEARCHES
from .specs import agent_file, split_settings
from .users import UsersAgent, identity_of_class

_TRAINED = TrainedAgent, TrainedTorchAgent


def _seated(agent: AnyAgent, rules: Rules) -> Any:
    return agent.at_table(rules) if isinstance(agent, PretrainedAgent) else agent


def identity_of(agent: AnyAgent, rules: Rules) -> str:
    """A network is its weights, at any temperature, and a search its method, on any budget."""
    seated = _seated(agent, rules)
    if isinstance(seated, (*_TRAINED, UsersAgent, *SEARCHES.values())):
        return vars(seated)["identity"]
    if isinstance(seated, LogitsAgent):
        parameters = seated.module.named_parameters()
        return identity_of_weights(
            {key: one.detach().float().cpu().numpy() for key, one in parameters}
        )
    return seated.name if isinstance(seated, EngineAgent) else identity_of_class(type(seated))


def what_plays(agent: AnyAgent, rules: Rules) -> object:
    """Equal for two agents that are sure to play alike."""
    seated = _seated(agent, rules)
    return (seated.identity, seated.temperature) if isinstance(seated, _TRAINED) else name_of(agent)


def has_met(agent: AnyAgent, opponent: AnyAgent, rules: Rules) -> bool:
    """Whether the agent trained against this opponent."""
    seated = _seated(agent, rules)
    names = [str(name) for name in getattr(seated, "trained_against", ())]
    if isinstance(seated, _TRAINED) and seated.met is not None:
        return identity_of(opponent, rules) in seated.met
    if os.path.normpath(name_of(opponent)) in map(os.path.normpath, names):
        return True
    return bool(names) and identity_of(opponent, rules) in identities_of_names(names, rules)


def identities_of_names(names: Any, rules: Rules) -> list[str]:
    """For a file that has only the names. They may be a stranger's, so nothing is imported."""
    found = []
    for name in names:
        try:
            head = split_settings(name)[0]
            path = pretrained_file(rules) if head == "pretrained" else agent_file(name)
            found.append(read_agent_file(path).identity if path else head)
        except InputError:
            found.append(name)
    return found
