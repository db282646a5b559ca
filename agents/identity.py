"""Knowing an agent by what it is, however it was named."""

import os
from typing import Any

from lingerstone.envs.core.agents import AnyAgent, EngineAgent, name_of
from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import InputError

from .neural.files import identity_of_weights, read_agent_file
from .neural.pretrained import PretrainedAgent
from .neural.trained import TrainedAgent, TrainedTorchAgent
from .neural.wrappers import LogitsAgent
from .population.agent import Population, StyleAgent
from .search.agent import Searcher
from .specs import network_file, split_settings
from .users import UsersAgent, identity_of_class

_TRAINED = TrainedAgent, TrainedTorchAgent


def _seated(agent: AnyAgent, rules: Rules) -> Any:
    return agent.at_table(rules) if isinstance(agent, PretrainedAgent) else agent


def identity_of(agent: AnyAgent, rules: Rules) -> str:
    """A network is its weights, at any temperature, and a search its method, on any budget."""
    seated = _seated(agent, rules)
    if isinstance(seated, (*_TRAINED, UsersAgent, Searcher)):
        return vars(seated)["identity"]
    if isinstance(seated, LogitsAgent):
        parameters = seated.module.named_parameters()
        return identity_of_weights(
            {key: one.detach().float().cpu().numpy() for key, one in parameters}
        )
    return seated.name if isinstance(seated, EngineAgent) else identity_of_class(type(seated))


def identities_of(agent: AnyAgent, rules: Rules) -> tuple[str, ...]:
    """Of all that it may play as: a population is each of its styles."""
    return agent.styles if isinstance(agent, StyleAgent) else (identity_of(agent, rules),)


def what_plays(agent: AnyAgent, rules: Rules) -> object:
    """Equal for two agents that are sure to play alike."""
    seated = _seated(agent, rules)
    return (seated.identity, seated.temperature) if isinstance(seated, _TRAINED) else name_of(agent)


def has_met(agent: AnyAgent, opponent: AnyAgent, rules: Rules) -> bool:
    """Whether the agent trained against this opponent."""
    seated = _seated(agent, rules)
    names = [str(name) for name in getattr(seated, "trained_against", ())]
    if isinstance(seated, _TRAINED) and seated.met is not None:
        return not set(seated.met).isdisjoint(identities_of(opponent, rules))
    if os.path.normpath(name_of(opponent)) in map(os.path.normpath, names):
        return True
    met = set(identities_of_names(names, rules))
    return bool(met) and not met.isdisjoint(identities_of(opponent, rules))


def is_on_record(agent: AnyAgent, rules: Rules) -> bool:
    """Whether we know all that it has trained against."""
    seated = _seated(agent, rules)
    ours = isinstance(seated, EngineAgent | Searcher) and not isinstance(seated, LogitsAgent)
    return ours or hasattr(seated, "trained_against")


def identities_of_names(names: Any, rules: Rules) -> list[str]:
    """For a file that has only the names. They may be a stranger's, so nothing is imported."""
    found = []
    for name in names:
        try:
            head, settings = split_settings(name)
            if path := network_file(name, rules):
                found.append(read_agent_file(path).identity)
            else:
                found += Population(dict(settings), 0).styles if head == "population" else [head]
        except InputError:
            found.append(name)
    return found
