"""Every setting of an experiment, with its default and its limits."""

import functools
import json
import re
from collections.abc import Mapping
from typing import Annotated, Any

import pydantic

from lingerstone.agents.evaluation.duplicate import MAX_DEALS_PLAYED
from lingerstone.agents.neural.files import CLASS_NAME, MAX_HISTORY, UsersNetwork
from lingerstone.agents.neural.inference import MAX_LAYERS, MAX_WIDTH
from lingerstone.agents.opponents import weighted
from lingerstone.agents.scripted.policies import SCRIPTED
from lingerstone.agents.specs import FIRST_NAMES, rejoin_settings, split_specs
from lingerstone.envs.games.rules import GAMES, Rules, make_rules
from lingerstone.helpers.errors import InputError, brief, plain_name
from lingerstone.helpers.seeds import MAX_SEED
from lingerstone.helpers.validation import (
    Flag,
    Settings,
    choice,
    read_number,
    real,
    whole,
)
from lingerstone.helpers.workers import MAX_WORKERS
from lingerstone.helpers.yaml_files import to_yaml

VERSION = 1
MAX_ROLLOUT_DECISIONS = 2**20


def _read_table(table: Any) -> str:
    members = table if isinstance(table, list | tuple) else [table]
    if not members or not all(isinstance(spec, str) and spec for spec in members):
        raise InputError(f"must be an agent or a list of agents, not {brief(table)}")
    plain = [plain_name(spec) if plain_name(spec) in FIRST_NAMES else spec for spec in members]
    return "+".join(plain)


def _read_tables(value: Any) -> tuple[str, ...]:
    tables = split_specs(value) if isinstance(value, str) else value or ()
    if not isinstance(tables, list | tuple):
        raise InputError(f"must be an agent or a list of agents, not {brief(value)}")
    return tuple(rejoin_settings(map(_read_table, tables)))


def _read_pool(value: Any) -> tuple[str, ...] | dict[str, float]:
    if not isinstance(value, Mapping) or not value:
        return _read_tables(value)
    pool = {_read_table(table): read_number(weight) for table, weight in value.items()}
    if len(pool) < len(value):
        raise InputError("an agent is repeated")
    return dict(weighted(pool))


def _read_class(value: Any) -> str | None:
    if value is not None and not (isinstance(value, str) and re.fullmatch(CLASS_NAME, value)):
        raise InputError(f"must be of the form package.module:Class, not {brief(value)}")
    return value


def _read_arguments(value: Any) -> dict[str, Any]:
    try:
        return json.loads(json.dumps({**(value or {})}, allow_nan=False))
    except (TypeError, ValueError):
        raise InputError(f"must be names for numbers, text and lists, not {brief(value)}") from None


class Network(Settings):
    width: Annotated[int, whole(2, MAX_WIDTH)] = 48
    layers: Annotated[int, whole(1, MAX_LAYERS)] = 1
    temperature: Annotated[float, real(0, 10)] = 0
    name: Annotated[Any, pydantic.PlainValidator(_read_class)] = pydantic.Field(
        default=None, alias="class"
    )
    arguments: Annotated[Any, pydantic.PlainValidator(_read_arguments)] = pydantic.Field(
        default_factory=dict
    )
    history: Annotated[int, whole(0, MAX_HISTORY)] = 0

    @property
    def users(self) -> UsersNetwork | None:
        given = {"class": self.name, "arguments": self.arguments, "history": self.history}
        return UsersNetwork.model_validate(given) if self.name else None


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
    draw: Annotated[str, choice("seat", "table")] = "seat"
    snapshot_share: Annotated[float, real(0, 1)] = 0
    snapshots: Annotated[int, whole(1, 16)] = 2
    snapshot_every: Annotated[int, whole(1, 10**6)] = 20


class Validation(Settings):
    times: Annotated[int, whole(1, 1000)] = 10
    deals: Annotated[int, whole(2, MAX_DEALS_PLAYED)] = 500
    keep: Annotated[str, choice("best", "last")] = "best"


class Evaluation(Settings):
    against: Annotated[tuple[str, ...], pydantic.BeforeValidator(_read_tables)] = tuple(SCRIPTED)
    deals: Annotated[int, whole(2, MAX_DEALS_PLAYED)] = 5000
    seed: Annotated[int, whole(0, MAX_SEED)] = 0


class Config(Settings):
    version: Annotated[int, whole(1, VERSION)] = VERSION
    game: Annotated[str, choice(*GAMES)]
    rules: Any = None
    algorithm: Annotated[str, choice("maskable_ppo", "selfplay")] = "maskable_ppo"
    opponents: Annotated[Any, pydantic.PlainValidator(_read_pool)] = ()
    init: str | None = None
    steps: Annotated[int, whole(1, 10**12)] = 5_000_000
    seed: Annotated[int, whole(0, MAX_SEED)] = 0
    device: Annotated[str, choice("auto", "cpu", "cuda")] = "auto"
    threads: Annotated[int, whole(1, 256)] = 1
    workers: Annotated[int, whole(1, MAX_WORKERS)] = 1
    keep_snapshots: Flag = False
    network: Network = Network()
    ppo: Ppo = Ppo()
    selfplay: SelfPlay = SelfPlay()
    validation: Validation = Validation()
    evaluation: Evaluation = Evaluation()

    @functools.cached_property
    def resolved_rules(self) -> Rules:
        return make_rules(self.game, self.rules)

    @property
    def steps_per_iteration(self) -> int:
        return self.ppo.games * self.ppo.rollout

    @property
    def iterations(self) -> int:
        return -(-self.steps // self.steps_per_iteration)

    @property
    def weights(self) -> dict[str, float]:
        """Of the opponents."""
        return (
            self.opponents if isinstance(self.opponents, dict) else dict.fromkeys(self.opponents, 1)
        )

    def to_dict(self) -> dict[str, Any]:
        return _plain(self)

    def to_yaml(self) -> str:
        return to_yaml(self.to_dict())


def _plain(value: Any) -> Any:
    if isinstance(value, Settings):
        fields = type(value).model_fields.items()
        return {field.alias or name: _plain(getattr(value, name)) for name, field in fields}
    return list(value) if isinstance(value, tuple) else value
