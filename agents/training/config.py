"""An experiment's settings: finding the file, inheriting, overriding and checking."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import pydantic
import yaml

from lingerstone import configs
from lingerstone.agents.evaluation.duplicate import MAX_DEALS_PLAYED
from lingerstone.agents.scripted.policies import SCRIPTED
from lingerstone.agents.specs import BUILT_IN, split_specs
from lingerstone.envs.games.rules import (
    GAMES,
    OPTION_NAMES,
    Rules,
    before_new_preset,
    make_rules,
    read_options,
)
from lingerstone.helpers.errors import InputError, brief, plain_name, unknown
from lingerstone.helpers.seeds import MAX_SEED
from lingerstone.helpers.validation import Settings, choice, real, require_version, validate, whole
from lingerstone.helpers.yaml_files import read_yaml

VERSION = 1
SHIPPED = Path(configs.__file__).parent
MAX_EXTENDS, MAX_PARENTS = 6, 3
MAX_ROLLOUT_DECISIONS = 2**20


def _read_specs(value: Any) -> tuple[str, ...]:
    specs = split_specs(value) if isinstance(value, str) else value or ()
    if not isinstance(specs, list | tuple) or not all(
        isinstance(spec, str) and spec for spec in specs
    ):
        raise InputError(f"must be an agent or a list of agents, not {brief(value)}")
    return tuple(plain_name(spec) if plain_name(spec) in BUILT_IN else spec for spec in specs)


Specs = Annotated[tuple[str, ...], pydantic.BeforeValidator(_read_specs)]


class Network(Settings):
    width: Annotated[int, whole(2, 1024)] = 48
    layers: Annotated[int, whole(1, 8)] = 1
    temperature: Annotated[float, real(0, 10)] = 0


class Ppo(Settings):
    games: Annotated[int, whole(1, 65_536)] = 512
    rollout: Annotated[int, whole(2, 4096)] = 64
    minibatch: Annotated[int, whole(2, MAX_ROLLOUT_DECISIONS)] = 2048
    epochs: Annotated[int, whole(1, 100)] = 1
    learning_rate: Annotated[float, real(0, 1)] = 0.004
    gamma: Annotated[float, real(0, 1)] = 1
    gae_lambda: Annotated[float, real(0, 1)] = 0.8
    clip: Annotated[float, real(0.001, 10)] = 0.2
    entropy: Annotated[float, real(0, 10)] = 0.03
    value_weight: Annotated[float, real(0, 100)] = 0.5
    max_gradient: Annotated[float, real(0.001, 1000)] = 0.5


class SelfPlay(Settings):
    critic: Annotated[str, choice("own_hand", "all_hands")] = "own_hand"
    opponent_share: Annotated[float, real(0, 1)] = 0
    snapshot_share: Annotated[float, real(0, 1)] = 0
    snapshots: Annotated[int, whole(1, 16)] = 2
    snapshot_every: Annotated[int, whole(1, 10**6)] = 20


class Validation(Settings):
    times: Annotated[int, whole(1, 1000)] = 10
    deals: Annotated[int, whole(2, MAX_DEALS_PLAYED)] = 500
    keep: Annotated[str, choice("best", "last")] = "best"


class Evaluation(Settings):
    against: Specs = tuple(SCRIPTED)
    deals: Annotated[int, whole(2, MAX_DEALS_PLAYED)] = 5000
    seed: Annotated[int, whole(0, MAX_SEED)] = 0


class Config(Settings):
    version: Annotated[int, whole(1, VERSION)] = VERSION
    game: Annotated[str, choice(*GAMES)]
    rules: Any = None
    algorithm: Annotated[str, choice("maskable_ppo", "selfplay")] = "maskable_ppo"
    opponents: Specs = ()
    steps: Annotated[int, whole(1, 10**12)] = 5_000_000
    seed: Annotated[int, whole(0, MAX_SEED)] = 0
    device: Annotated[str, choice("auto", "cpu", "cuda")] = "auto"
    threads: Annotated[int, whole(1, 256)] = 1
    network: Network = Network()
    ppo: Ppo = Ppo()
    selfplay: SelfPlay = SelfPlay()
    validation: Validation = Validation()
    evaluation: Evaluation = Evaluation()

    @functools.cached_property
    def resolved_rules(self) -> Rules:
        return make_rules(self.game, self.rules)

    @property
    def iterations(self) -> int:
        return -(-self.steps // (self.ppo.games * self.ppo.rollout))

    def to_dict(self) -> dict[str, Any]:
        return _plain(self)

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.to_dict(), sort_keys=False, allow_unicode=True)


def _plain(value: Any) -> Any:
    if isinstance(value, Settings):
        return {name: _plain(getattr(value, name)) for name in type(value).model_fields}
    return list(value) if isinstance(value, tuple) else value


def load_config(name: str | Path, overrides: Mapping[str, Any] | None = None) -> Config:
    """From a path or a shipped config's name. `overrides` has keys such as `rules.players`."""
    return make_config(_inherited(find_config(name, Path()), ()), overrides, str(name))


def make_config(
    settings: dict[str, Any], overrides: Mapping[str, Any] | None = None, where: str = ""
) -> Config:
    for key, value in (overrides or {}).items():
        nested = functools.reduce(
            lambda inner, part: {part: inner}, reversed(key.split(".")), value
        )
        settings = _merged(settings, nested)
    try:
        if stray := sorted(OPTION_NAMES & set(settings)):
            raise InputError(f"{stray[0]} belongs under rules, as in --set rules.{stray[0]}=...")
        require_version({"version": settings.get("version", VERSION)}, VERSION, "config")
        return _completed(validate(Config, settings))
    except InputError as error:
        raise InputError(f"{where}: {error}" if where else str(error)) from None


def find_config(name: str | Path, folder: Path) -> Path:
    if (local := folder / Path(name).expanduser()).is_file():
        return local
    if (local / "config.yaml").is_file():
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
    settings = read_yaml(path)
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
        if "preset" in base and changes.get("preset", base["preset"]) != base["preset"]:
            base = before_new_preset(game, base)
        return base | {key: _merged(base.get(key), value, game) for key, value in changes.items()}
    return base if changes is None and isinstance(base, dict) else changes


def _completed(config: Config) -> Config:
    """Check what no one setting shows, and spell out the defaults that depend on others."""
    mixing, opponents = config.selfplay, config.opponents
    if config.resolved_rules.hand_size == 1:
        raise InputError("with one card each there is no decision to learn; raise hand_size")
    if config.ppo.games * config.ppo.rollout > MAX_ROLLOUT_DECISIONS:
        raise InputError(f"ppo.games * ppo.rollout is over the limit of {MAX_ROLLOUT_DECISIONS:,}")
    if not config.evaluation.against:
        raise InputError("evaluation.against must name at least one agent")
    if config.algorithm == "maskable_ppo":
        opponents = opponents or ("basic",)
        if mixing != SelfPlay():
            raise InputError("the selfplay settings need `algorithm: selfplay`")
        if config.ppo.games * config.ppo.rollout % config.ppo.minibatch == 1:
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
    return config.model_copy(
        update={"opponents": opponents, "rules": read_options(config.game, config.rules)}
    )
