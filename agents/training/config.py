"""Making an experiment's config: finding the file, inheriting, overriding and checking."""

import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lingerstone import configs
from lingerstone.agents.evaluation.results import seat_agents
from lingerstone.agents.neural.files import AgentFile, read_agent_file
from lingerstone.agents.neural.trained import table_shape
from lingerstone.agents.specs import class_named_in, network_file, place_of
from lingerstone.envs.games.rules import OPTION_NAMES, before_new_preset, read_options
from lingerstone.helpers.errors import InputError, brief, plain_name, unknown
from lingerstone.helpers.validation import require_version, validate
from lingerstone.helpers.yaml_files import USERS_KEYS, key_path, read_yaml

from .settings import MAX_ROLLOUT_DECISIONS, VERSION, Config, Network, SelfPlay

__all__ = ["SHIPPED", "Config", "check_agents", "init_file", "load_config", "make_config"]

SHIPPED = Path(configs.__file__).parent
MAX_EXTENDS, MAX_PARENTS = 6, 3


def load_config(
    source: str | os.PathLike[str] | Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    resolved: bool = False,
) -> Config:
    """From a path, a shipped config's name or a dict. `overrides` has keys like `rules.players`."""
    if isinstance(source, Mapping):
        return make_config(_with_parents(_nested(source), Path("config"), ()), overrides)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a config is a file, a shipped name or a dict, not {brief(source)}")
    settings = _inherited(find_config(os.fspath(source), Path()), ())
    return make_config(settings, overrides, os.fspath(source), resolved)


def make_config(
    settings: dict[str, Any],
    overrides: Mapping[str, Any] | None = None,
    where: str = "",
    resolved: bool = False,
) -> Config:
    """A `resolved` config has been through here before, and has no more need of its `init`."""
    try:
        for key, value in (overrides or {}).items():
            settings = _merged(settings, _nested({key: value}))
        if stray := sorted(OPTION_NAMES & set(settings)):
            raise InputError(f"{stray[0]} belongs under rules, as in --set rules.{stray[0]}=...")
        require_version({"version": settings.get("version", VERSION)}, VERSION, "config")
        config = _completed(validate(Config, settings))
        return config if resolved else _with_network_of_init(config)
    except InputError as error:
        error.args = (f"{where}: {error}" if where else str(error),)
        raise


def _nested(settings: Mapping[Any, Any]) -> dict[str, Any]:
    """With dotted keys unfolded, and all keys in their plain spelling but for the user's own."""
    nested: dict[str, Any] = {}
    for key, value in settings.items():
        path = key_path(str(key))
        if "opponents" in path[:-1]:
            raise InputError("give a pool whole, as in opponents={basic: 0.7, counter: 0.3}")
        if isinstance(value, Mapping):
            value = dict(value) if set(path) & set(USERS_KEYS) else _nested(value)
        branch = functools.reduce(lambda inner, part: {part: inner}, reversed(path), value)
        nested = _merged(nested, branch)
    return nested


def find_config(name: str | Path, folder: Path) -> Path:
    if os.path.isfile(local := folder / os.path.expanduser(name)):
        return local
    if os.path.isfile(local / "config.yaml"):
        raise InputError(f"{local} is a run folder; use --resume, or name its config.yaml")
    shipped = {
        path.relative_to(SHIPPED).as_posix(): path for path in sorted(SHIPPED.rglob("*.yaml"))
    }
    wanted = Path(name).as_posix().lower().removesuffix(".yaml").removesuffix(".yml") + ".yaml"
    if wanted not in shipped:
        runnable = [known for known in shipped if not known.startswith("base/")]
        raise InputError(
            f"there is no file {local}, and {unknown('shipped config', str(name), runnable)}"
        )
    return shipped[wanted]


def _inherited(path: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    if path.resolve() in children or len(children) > MAX_EXTENDS:
        raise InputError(
            f"{path}: `extends` goes round in a circle, or deeper than {MAX_EXTENDS} files"
        )
    return _with_parents(read_yaml(path), path, children)


def _with_parents(
    settings: dict[str, Any], path: Path, children: tuple[Path, ...]
) -> dict[str, Any]:
    parents = settings.pop("extends", None) or []
    parents = parents if isinstance(parents, list) else [parents]
    if len(parents) > MAX_PARENTS or not all(isinstance(parent, str) for parent in parents):
        raise InputError(f"{path}: `extends` must name up to {MAX_PARENTS} config files")
    inherited: dict[str, Any] = {}
    for parent in parents:
        found = find_config(parent, path.parent)
        if found.resolve() == path.resolve():  # a user's linger4.yaml may extend the shipped one
            found = find_config(parent, SHIPPED)
        inherited = _merged(inherited, _inherited(found, (*children, path.resolve())))
    return _merged(inherited, settings)


def _merged(base: Any, changes: Any, game: object = None) -> Any:
    if isinstance(base, dict) and isinstance(changes, dict):
        game = changes.get("game", base.get("game", game))
        if _replaces("preset", base, changes, plain_name):
            base = before_new_preset(game, base)
        gone = {"opponents"} & set(changes)  # a pool is replaced whole
        gone |= {"arguments"} if _replaces("class", base, changes, str) else set()
        base = {key: None if key in gone else value for key, value in base.items()}
        return base | {key: _merged(base.get(key), value, game) for key, value in changes.items()}
    return base if changes is None and isinstance(base, dict) else changes


def _replaces(key: str, base: dict[str, Any], changes: dict[str, Any], spelling: Any) -> bool:
    return key in base and key in changes and spelling(base[key]) != spelling(changes[key])


def _completed(config: Config) -> Config:
    """Check what no one setting shows, and spell out the defaults that depend on others."""
    mixing, opponents = config.selfplay, config.opponents
    if config.resolved_rules.hand_size == 1:
        raise InputError("with one card each there is no decision to learn; raise hand_size")
    if config.steps_per_iteration > MAX_ROLLOUT_DECISIONS:
        raise InputError(f"ppo.games * ppo.rollout is over the limit of {MAX_ROLLOUT_DECISIONS:,}")
    if not config.evaluation.against:
        raise InputError("evaluation.against must name at least one agent")
    if config.network.name is None and (config.network.arguments or config.network.history):
        raise InputError("network.arguments and network.history need network.class")
    if config.network.name and mixing.critic != "own_hand":
        raise InputError("selfplay.critic is for our own network; yours gives its own values")
    if config.workers > config.ppo.games:
        raise InputError("the workers share ppo.games, so there cannot be more of them than that")
    if config.algorithm == "maskable_ppo":
        if config.workers > 1:
            raise InputError("workers needs `algorithm: selfplay`")
        opponents = opponents or ("basic",)
        if mixing != SelfPlay():
            raise InputError("the selfplay settings need `algorithm: selfplay`")
        if config.steps_per_iteration % config.ppo.minibatch == 1:
            raise InputError(
                "ppo.minibatch would leave a last minibatch of one decision; change it"
            )
    elif bool(opponents) != (mixing.opponent_share > 0):
        raise InputError(
            "in self-play, opponents and selfplay.opponent_share go together: "
            "set both, or `opponents: []`"
        )
    elif mixing.opponent_share + mixing.snapshot_share > 1:
        raise InputError(
            "selfplay.opponent_share and selfplay.snapshot_share add up to more than 1"
        )
    rules = read_options(config.game, config.rules)
    return config.model_copy(update={"opponents": opponents, "rules": rules})


def _with_network_of_init(config: Config) -> Config:
    """Whatever the config leaves unsaid about its network is as the agent that it starts from."""
    if config.init is None:
        return config
    file, said = _read_init(config), config.network.model_dump(by_alias=True, exclude_unset=True)
    theirs: dict[str, Any] = dict(file.sizes)
    if file.network:
        place = place_of(config.init)
        trusted = config.network.name or (place and class_named_in(place))
        if not trusted:
            raise InputError(
                f"init holds the weights of the class {brief(file.network.name)}, and loading it "
                "would run that code. If you trust it, name it as network.class"
            )
        theirs = file.network.model_dump(by_alias=True) | {"class": trusted}
        said = {key: value for key, value in said.items() if value is not None}
    elif config.network.name:
        raise InputError(f"init is an agent of our own network, not of {config.network.name}")
    for key in file.sizes:
        if said.get(key, theirs[key]) != theirs[key]:
            raise InputError(f"network.{key} is {said[key]}, but init has {theirs[key]}")
    return _completed(config.model_copy(update={"network": validate(Network, theirs | said)}))


def init_file(config: Config) -> AgentFile | None:
    return None if config.init is None else _read_init(config)


def _read_init(config: Config) -> AgentFile:
    rules, init = config.resolved_rules, config.init or ""
    path = network_file(init, rules)
    if path is None:
        raise InputError(
            f"init must be pretrained, generalist, a run folder or an agent file, not {brief(init)}"
        )
    file = read_agent_file(path)
    if table_shape(file.rules) != table_shape(rules):
        raise InputError(f"init plays {table_shape(file.rules)}, not {table_shape(rules)}")
    return file


def check_agents(config: Config) -> None:
    for table in (*config.opponents, *config.evaluation.against):
        seat_agents("random", table, config.resolved_rules, config.seed)
