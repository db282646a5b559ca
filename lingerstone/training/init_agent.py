"""`init`: the agent whose weights a run starts from."""

from typing import Annotated, Any

import pydantic

from lingerstone.agents.names import is_built_in
from lingerstone.agents.neural.files import AgentFile, read_agent_file, table_shape
from lingerstone.agents.saved import class_named_in, network_file, place_of
from lingerstone.agents.spec_text import split_settings
from lingerstone.helpers.errors import InputError, brief
from lingerstone.helpers.validation import Settings, plain_keys, real, validate

from .settings import ClassName, Config, Network


class InitSettings(Settings):
    """What may follow the agent's name, as in `init: theirs.safetensors:class=mynet:Net`."""

    temperature: Annotated[Any, real(0, 10)] = None
    class_name: ClassName = pydantic.Field(default=None, alias="class")


def init_settings(init: str) -> InitSettings:
    _, pairs = split_settings(init)
    return validate(InitSettings, plain_keys(pairs), "init")


def init_file(config: Config) -> AgentFile | None:
    """The agent file that the config starts from, if any. It must fit the config's table."""
    if config.init is None:
        return None
    if config.objects.init is not None:
        return config.objects.init

    rules = config.resolved_rules
    path = network_file(config.init, rules)
    if path is None:
        raise InputError(
            "init must be pretrained, generalist, watcher, a run folder or an agent file, "
            f"not {brief(config.init)}"
        )
    file = read_agent_file(path)
    if table_shape(file.rules) != table_shape(rules):
        raise InputError(f"init plays {table_shape(file.rules)}, not {table_shape(rules)}")
    return file.blind_to_matches() if rules.is_match else file


def network_to_train(config: Config) -> Network:
    """The config's network settings. Those that it does not give are taken from `init`."""
    file = init_file(config)
    if config.init is None or file is None:
        return config.network

    given = config.network.model_dump(by_alias=True, exclude_unset=True)
    named_class = _class_named_by_user(config.init, config.network)
    if file.network is None:
        _require_same_network_of_ours(file, given, named_class)
        return validate(Network, file.sizes | given)

    trusted_class = named_class or _class_to_trust(config.init, file.network.name)
    if trusted_class is None:
        raise InputError(
            f"init holds the weights of the class {brief(file.network.name)}, and loading it "
            "would run that code. If you trust it, name it as network.class"
        )
    inherited = file.network.model_dump(by_alias=True) | {"class": trusted_class}
    not_null = {key: value for key, value in given.items() if value is not None}
    return validate(Network, inherited | not_null)


def _class_named_by_user(init: str, network: Network) -> str | None:
    in_init = init_settings(init).class_name
    if in_init and network.name and in_init != network.name:
        raise InputError(f"init names the class {in_init}, but network.class is {network.name}")
    return network.name or in_init


def _class_to_trust(init: str, class_in_file: str) -> str | None:
    """A shipped agent's own class, or the one that a run folder names. A bare file has none."""
    name, _settings = split_settings(init)
    if is_built_in(name):
        return class_in_file
    place = place_of(init)
    return None if place is None else class_named_in(place)


def _require_same_network_of_ours(
    file: AgentFile, given: dict[str, Any], named_class: str | None
) -> None:
    if named_class is not None:
        raise InputError(
            f"init is an agent of our own network, not of {named_class}. To build on it, leave "
            "out init, and call lingerstone.load_network in the __init__ of your class"
        )
    for key, size in file.sizes.items():
        if key in given and given[key] != size:
            raise InputError(f"network.{key} is {given[key]}, but init has {size}")
