"""Making a run's `Config` from what the user gives.

The settings are gathered by `config_layers.py`, read one by one by `settings.py`, and checked
against each other by `config_checks.py`.
"""

import os
from collections.abc import Mapping
from typing import Any

from lingerstone.agents.spec_text import refuse_unclear_table
from lingerstone.agents.specs import built_in
from lingerstone.envs.games.rules import OPTION_NAMES, read_options
from lingerstone.evaluation.measure import seat_agents
from lingerstone.helpers.errors import InputError, brief
from lingerstone.helpers.validation import require_version, validate
from lingerstone.helpers.yaml_files import MAX_CHARACTERS, parse_yaml

from .algorithms import LEARNERS
from .config_checks import refuse_clashes
from .config_layers import settings_of_dict, settings_of_file, with_overrides
from .config_versions import VERSION, upgraded
from .init_agent import init_file, network_to_train
from .objects import Objects
from .settings import Config

__all__ = ["Config", "agent_names", "check_agents", "load_config", "make_config", "self_contained"]


def load_config(
    source: str | os.PathLike[str] | Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    resolved: bool = False,
    objects: Objects | None = None,
) -> Config:
    """The config in a file, a shipped config or a dict, with all that it extends.

    The other arguments are as for `make_config`.
    """
    if isinstance(source, Mapping):
        return make_config(settings_of_dict(source), overrides, "", resolved, objects)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a config is a file, a shipped name or a dict, not {brief(source)}")
    name = os.fspath(source)
    return make_config(settings_of_file(name), overrides, name, resolved, objects)


def make_config(
    settings: dict[str, Any],
    overrides: Mapping[str, Any] | None = None,
    where: str = "",
    resolved: bool = False,
    objects: Objects | None = None,
) -> Config:
    """A checked config, with every default filled in.

    Args:
        settings: Nested settings, with no `extends` left in them.
        overrides: Changes to them, with keys such as `rules.players`.
        where: The file that they came from, which an error's message then begins with.
        resolved: Whether they were stored by a run. Then they describe the network in full, so
            the agent that `init` names is not read, and need not exist any more.
        objects: What names among them stand for.
    """
    try:
        config = _read(with_overrides(settings, overrides or {}))
        config = config.with_objects(objects or Objects())
        refuse_clashes(config)
        if not resolved:
            for name in _table_names(config):
                refuse_unclear_table(name)
            config = config.model_copy(update={"network": network_to_train(config)})
            refuse_clashes(config)  # `init` may have brought a user's class
        config = _with_dependent_defaults(config)
        if not resolved:
            _require_same_when_stored(config)
        return config
    except InputError as error:
        if where:
            error.args = (f"{where}: {error}",)
        raise


def _read(settings: dict[str, Any]) -> Config:
    misplaced = sorted(OPTION_NAMES & set(settings))
    if misplaced:
        rule = misplaced[0]
        raise InputError(f"{rule} belongs under rules, as in --set rules.{rule}=...")
    require_version({"version": settings.get("version", VERSION)}, VERSION, "config")
    return validate(Config, upgraded(settings))


def _with_dependent_defaults(config: Config) -> Config:
    """Spell out the defaults that depend on the game or on the learner."""
    defaults: dict[str, Any] = {"rules": read_options(config.game, config.rules)}
    if not LEARNERS[config.algorithm].self_play and not config.opponents:
        defaults["opponents"] = ("basic",)
    return config.model_copy(update=defaults)


def _require_same_when_stored(config: Config) -> None:
    """A run is resumed from its `config.yaml`, and Python can give what no such file may hold."""
    text = config.to_yaml()
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"it is larger than the limit of {MAX_CHARACTERS:,} characters")
    if make_config(parse_yaml(text), resolved=True) != config:
        raise InputError("it would not read back the same; look for spaces at the ends of a name")


def check_agents(config: Config) -> None:
    """Refuse any opponent that cannot be made, or cannot play at the config's table."""
    for name in _table_names(config):
        seat_agents(built_in("random"), config.table(name), config.resolved_rules, config.seed)


def self_contained(config: Config, with_init: bool = True) -> Config:
    """A copy that holds all that its names stand for, so that its pickle is all a worker needs.

    Every file is read now. Code that can be imported is still known only by its name.
    `with_init` may be false for a run that is past its start.
    """
    given = config.objects
    complete = Objects(code=dict(given.code), init=given.init)
    for name in agent_names(config):
        complete.agents[name] = config.agent(name)
    if config.network_class is not None:
        complete.code[config.network.name] = config.network_class
    if config.loss_code is not None:
        complete.code[config.loss_code.name] = config.loss_code
    if with_init:
        complete.init = init_file(config)
    return config.with_objects(complete)


def agent_names(config: Config) -> list[str]:
    """Each agent that the run trains or is measured against."""
    members = (name for table in _table_names(config) for name in config.objects.members(table))
    return list(dict.fromkeys(members))


def _table_names(config: Config) -> list[str]:
    return list(dict.fromkeys([*config.opponents, *config.evaluation.against]))
