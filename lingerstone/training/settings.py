"""Every setting of an experiment, with its default and its limits.

The API reference takes each key's meaning from its class's docstring. `config.py` makes a `Config`
from what users give.
"""

import copy
import functools
import inspect
import json
import math
import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self

import pydantic

from lingerstone.agents.neural.files import CLASS_NAME, MAX_HISTORY, UsersNetwork
from lingerstone.agents.neural.inference import MAX_LAYERS, MAX_WIDTH
from lingerstone.agents.opponents import weighted
from lingerstone.agents.scripted.policies import BASELINES, SCRIPTED
from lingerstone.agents.spec_text import rejoin_settings, split_settings, split_specs
from lingerstone.agents.specs import Recipe, recipe_for
from lingerstone.envs.games.rules import GAMES, Rules, make_rules
from lingerstone.evaluation.duplicate import MAX_DEALS_PLAYED
from lingerstone.helpers.errors import InputError, brief, plain_name
from lingerstone.helpers.seeds import MAX_SEED, is_list
from lingerstone.helpers.users_code import Reference
from lingerstone.helpers.validation import (
    Flag,
    Settings,
    choice,
    read_number,
    real,
    whole,
)
from lingerstone.helpers.workers import MAX_WORKERS
from lingerstone.helpers.yaml_files import ArgumentReader, read_argument, to_yaml

from .algorithms import LEARNERS
from .config_versions import VERSION, read_argument_of_version_1
from .objects import OBJECT_NAME, Objects

MAX_STEPS = 10**12
MAX_ROLLOUT_DECISIONS = 2**20


def _read_table(table: Any) -> str:
    """One agent, or a list with one for each seat, as a name such as `basic+counter+random`."""
    specs = table if is_list(table) else [table]
    if not specs or not all(isinstance(spec, str) and spec for spec in specs):
        raise InputError(f"must be an agent or a list of agents, not {brief(table)}")
    return "+".join(map(_usual_spelling, specs))


def _usual_spelling(spec: str) -> str:
    """`Basic` becomes `basic`. Stored results have these names so, and any other as typed."""
    name = plain_name(spec)
    return name if name in (*SCRIPTED, "search", "ismcts", "pretrained") else spec


def _read_tables(value: Any) -> tuple[str, ...]:
    """A list of tables, or text such as `basic, random`."""
    if isinstance(value, str):
        value = split_specs(value)
    if not value:
        return ()
    if not is_list(value):
        raise InputError(f"must be an agent or a list of agents, not {brief(value)}")
    # YAML takes the comma of `[mine:Agent:a=1,b=2]` for the end of an item.
    return tuple(rejoin_settings(map(_read_table, value)))


def _read_pool(value: Any) -> tuple[str, ...] | dict[str, float]:
    """Tables that are drawn equally often, or a weight for each."""
    if not isinstance(value, Mapping) or not value:
        return _read_tables(value)
    pool = {_read_table(table): read_number(weight) for table, weight in value.items()}
    if len(pool) < len(value):
        raise InputError("an agent is repeated")
    return dict(weighted(pool))


def _read_class_name(value: Any) -> str | None:
    if value is None or (isinstance(value, str) and re.fullmatch(CLASS_NAME, value)):
        return value
    raise InputError(f"must be of the form package.module:Class, not {brief(value)}")


def _read_loss(value: Any) -> str | None:
    """`package.module:name`, perhaps with arguments, or the name of an object from Python."""
    if value is None:
        return None
    if isinstance(value, str):
        name, _arguments = split_settings(value)
        if re.fullmatch(CLASS_NAME, name) or re.fullmatch(OBJECT_NAME, name):
            return value
    raise InputError(f"must be of the form package.module:function, not {brief(value)}")


def _read_arguments(value: Any) -> dict[str, Any]:
    """Keywords for a user's class. Agent files store them as JSON, so they must survive that."""
    try:
        keywords = {**(value or {})}
        if json.loads(json.dumps(keywords, allow_nan=False)) == keywords:
            return copy.deepcopy(keywords)
    except (TypeError, ValueError):
        pass
    raise InputError(f"must be names for finite numbers, text and lists, not {brief(value)}")


Tables = Annotated[tuple[str, ...], pydantic.BeforeValidator(_read_tables)]
Pool = Annotated[Any, pydantic.PlainValidator(_read_pool)]
ClassName = Annotated[Any, pydantic.PlainValidator(_read_class_name)]
LossName = Annotated[Any, pydantic.PlainValidator(_read_loss)]
Arguments = Annotated[Any, pydantic.PlainValidator(_read_arguments)]


class Network(Settings):
    """The network to train: ours, or else the user's class, whose key in a config is `class`.

    Attributes:
        width: The units for each suit in our network.
        layers: How many layers our network has.
        temperature: How the saved agent plays: 0 takes the likeliest card, and 1 samples as in
            training.
        name: A network of your own, as `package.module:Class`, or in Python the class itself. A
            new one drops any `network.arguments` that the config inherits.
        arguments: The keywords to make it with: numbers, text and lists. A class among them
            arrives as the text `module:Class`.
        history: How many of the latest plays your network sees, up to 4,096.
    """

    width: Annotated[int, whole(2, MAX_WIDTH)] = 48
    layers: Annotated[int, whole(1, MAX_LAYERS)] = 1
    temperature: Annotated[float, real(0, 10)] = 0
    name: ClassName = pydantic.Field(default=None, alias="class")
    arguments: Arguments = pydantic.Field(default_factory=dict)
    history: Annotated[int, whole(0, MAX_HISTORY)] = 0

    @property
    def users(self) -> UsersNetwork | None:
        """The user's network as an agent file describes it, or None for our own."""
        if self.name is None:
            return None
        described = {"class": self.name, "arguments": self.arguments, "history": self.history}
        return UsersNetwork.model_validate(described)


class Ppo(Settings):
    """The settings of PPO, which both learners use.

    Attributes:
        games: How many are played at once.
        rollout: The decisions in each game between updates. Its product with `ppo.games` may be
            up to 1,048,576.
        minibatch: The decisions in each gradient step.
        sequence: For a network with memory but no `forward_sequence`, the most decisions of one
            seat that the gradient flows through. Each call of `forward` has about
            `minibatch / sequence` rows, so a shorter sequence is quicker.
        epochs: Passes over each rollout. Fresh games are cheap, so one is enough.
        learning_rate: At the start. It falls linearly to 0.
        gamma: The discount from each decision to the same seat's next.
        gae_lambda: From 0 for one-step errors, to 1 for whole returns.
        clip: How far the ratio of a card's new probability to its old one may move from 1.
        entropy: The weight of the entropy bonus.
        value_weight: The weight of the critic's loss.
        max_gradient: The norm to which the gradient is clipped.
    """

    games: Annotated[int, whole(1, 65_536)] = 512
    rollout: Annotated[int, whole(2, 4096)] = 64
    minibatch: Annotated[int, whole(2, MAX_ROLLOUT_DECISIONS)] = 2048
    sequence: Annotated[int, whole(1, 4096)] = 32
    epochs: Annotated[int, whole(1, 100)] = 1
    learning_rate: Annotated[float, real(0, 1)] = 0.004
    gamma: Annotated[float, real(0, 1)] = 1
    gae_lambda: Annotated[float, real(0, 1)] = 0.8
    clip: Annotated[float, real(0.001, 10)] = 0.2
    entropy: Annotated[float, real(0, 10)] = 0.03
    value_weight: Annotated[float, real(0, 100)] = 0.5
    max_gradient: Annotated[float, real(0.001, 1000)] = 0.5


class SelfPlay(Settings):
    """What the critic sees in self-play, and who takes seats beside the policy.

    Attributes:
        critic: `own_hand`, or `all_hands` to let the critic see hidden cards, which is slower. The
            policy never sees them.
        horizon: With `episode`, a decision is judged by the rest of its match. With `deal`, by the
            rest of its deal alone, which is less noisy and suits series, where each deal counts
            by itself. Then it learns no play that would pay only in a later deal.
        opponent_share: The chance that a seat goes to one of `opponents`. One seat is always the
            policy's. A seat that draws a table takes the agent at its own distance to the left of
            that seat.
        draw: With `seat`, each seat draws who takes it. With `table`, one draw settles them all.
        snapshot_share: The chance that a seat goes to a past copy of the policy.
        snapshots: How many past copies are kept.
        snapshot_every: The updates between one copy and the next.
    """

    critic: Annotated[str, choice("own_hand", "all_hands")] = "own_hand"
    horizon: Annotated[str, choice("episode", "deal")] = "episode"
    opponent_share: Annotated[float, real(0, 1)] = 0
    draw: Annotated[str, choice("seat", "table")] = "seat"
    snapshot_share: Annotated[float, real(0, 1)] = 0
    snapshots: Annotated[int, whole(1, 16)] = 2
    snapshot_every: Annotated[int, whole(1, 10**6)] = 20


class Validation(Settings):
    """The measurements during training, which draw the learning curves and choose the weights.

    Attributes:
        times: How often the agent is measured after the start. With 0, a run has no curves, keeps
            its last weights, and writes its agent only when training ends.
        deals: How many it plays against each table of `opponents` and of `evaluation.against`. A
            pool of more than 8 tables shares this many out by weight, and has one curve.
        keep: `best` keeps the weights that did best against `opponents`, or against `basic` if
            there are none. `last` keeps the last. In matches with `scoring: win` and no `target`,
            the best are those that won the most deals; in other matches, the most matches.
    """

    times: Annotated[int, whole(0, 1000)] = 10
    deals: Annotated[int, whole(2, MAX_DEALS_PLAYED)] = 500
    keep: Annotated[str, choice("best", "last")] = "best"


class Evaluation(Settings):
    """The measurement of the finished agent.

    Attributes:
        against: The agents or tables that it plays, each in turn.
        deals: How many it plays against each.
        seed: Chooses the deals.
    """

    against: Tables = BASELINES
    deals: Annotated[int, whole(2, MAX_DEALS_PLAYED)] = 5000
    seed: Annotated[int, whole(0, MAX_SEED)] = 0


class Config(Settings):
    """All the settings of one run, with the objects that their names stand for.

    The fields hold only names. Get the agents from `opponent_pool` and `table`, and the user's
    code from `network_class` and `loss_code`, since those also know about the objects.

    Attributes:
        version: The config's format.
        game: `linger_longer` or `rolling_stone`.
        rules: The rule options. A new `rules.preset` resets the inherited options that presets
            govern.
        algorithm: The learner: `maskable_ppo` or `selfplay`.
        opponents: A pool to train against, which replaces an inherited pool whole. Without one,
            MaskablePPO plays `basic`. Paths are relative to the current folder.
        init: An agent to start from: `pretrained`, `generalist`, `watcher`, a run folder or an
            agent file. The run takes its weights, its network's size or class, and its list of
            opponents met, but not its temperature. `pretrained` has no critic, so lower
            `ppo.learning_rate` for it.
        loss: In self-play, a function or a module's class whose terms are added to PPO's loss.
        steps: The decisions to train on, rounded up to whole rollouts.
        seed: Fixes the first weights, and the deals of training and validation.
        device: `cpu`, `cuda`, or `auto`, which takes a GPU unless the network needs under 100,000
            multiplications for a decision, and so is quicker on the CPU.
        precision: `float32`, or `bfloat16` to run the network under `torch.autocast` in training.
            Its weights, the losses and all measurements stay in float32.
        compile: Run the network through `torch.compile` in training. On a CPU that needs a C++
            compiler.
        threads: torch's CPU threads. With 2,048 games or more, they share the games too.
        workers: The processes that share a self-play run.
        keep_snapshots: Save the agent at each validation, as `snapshots/<steps>.safetensors`.
    """

    version: Annotated[int, whole(1, VERSION)] = VERSION
    game: Annotated[str, choice(*GAMES)]
    rules: Any = None
    algorithm: Annotated[str, choice(*LEARNERS)] = "maskable_ppo"
    opponents: Pool = ()
    init: str | None = None
    loss: LossName = None
    steps: Annotated[int, whole(1, MAX_STEPS)] = 5_000_000
    seed: Annotated[int, whole(0, MAX_SEED)] = 0
    device: Annotated[str, choice("auto", "cpu", "cuda")] = "auto"
    precision: Annotated[str, choice("float32", "bfloat16")] = "float32"
    compile: Flag = False
    threads: Annotated[int, whole(1, 256)] = 1
    workers: Annotated[int, whole(1, MAX_WORKERS)] = 1
    keep_snapshots: Flag = False
    network: Network = Network()
    ppo: Ppo = Ppo()
    selfplay: SelfPlay = SelfPlay()
    validation: Validation = Validation()
    evaluation: Evaluation = Evaluation()

    _objects: Objects = pydantic.PrivateAttr(default_factory=Objects)

    def __eq__(self, other: object) -> bool:
        """Configs are equal if they would write the same `config.yaml`."""
        return isinstance(other, Config) and self.to_dict() == other.to_dict()

    @functools.cached_property
    def resolved_rules(self) -> Rules:
        return make_rules(self.game, self.rules)

    @property
    def steps_per_iteration(self) -> int:
        """An iteration plays one rollout in every game, and then learns from it."""
        return self.ppo.games * self.ppo.rollout

    @property
    def iterations(self) -> int:
        return math.ceil(self.steps / self.steps_per_iteration)

    @property
    def objects(self) -> Objects:
        return self._objects

    def with_objects(self, objects: Objects) -> Self:
        """A copy whose names stand for these objects."""
        copy = self.model_copy()
        copy._objects = objects  # noqa: SLF001
        return copy

    @property
    def argument_reader(self) -> ArgumentReader:
        """What reads the arguments of its loss and its opponents."""
        return read_argument_of_version_1 if self.version == 1 else read_argument

    def agent(self, name: str) -> Recipe:
        """One member of a table that `opponents` or `evaluation.against` names."""
        return recipe_for(self.objects.agent(name), self.argument_reader)

    def table(self, name: str) -> tuple[Any, ...]:
        """The specs of one table that `opponents` or `evaluation.against` names."""
        members = self.objects.members(name)
        recipes = {member: self.agent(member) for member in dict.fromkeys(members)}
        return tuple(recipes[member] for member in members)

    @property
    def opponent_pool(self) -> list[tuple[Any, ...]] | dict[tuple[Any, ...], float]:
        """The opponents, as `make_pool` takes them. It is empty if there are none."""
        if isinstance(self.opponents, dict):
            return {self.table(name): weight for name, weight in self.opponents.items()}
        return [self.table(name) for name in self.opponents]

    @property
    def opponent_weights(self) -> dict[str, float]:
        """How often each table of opponents is drawn, by name, for those that ever are."""
        weights = self.opponents if isinstance(self.opponents, dict) else Counter(self.opponents)
        return {name: weight for name, weight in weights.items() if weight > 0}

    @property
    def network_class(self) -> Reference | None:
        """The user's class, or None for our own network."""
        if self.network.name is None:
            return None
        return self.objects.reference(self.network.name)

    @property
    def loss_code(self) -> Reference | None:
        """The function or class that `loss` names, if it names any."""
        if self.loss is None:
            return None
        name, _arguments = split_settings(self.loss)
        return self.objects.reference(name)

    def arguments_for(self, loss: Callable[..., Any]) -> dict[str, Any]:
        """The keywords that follow the loss's name, as in `mynet:my_loss:weight=0.1`."""
        _name, pairs = split_settings(self.loss or "")
        parameters = inspect.signature(loss).parameters
        return {key: self.argument_reader(key, text, parameters.get(key)) for key, text in pairs}

    def to_dict(self) -> dict[str, Any]:
        """Every setting as plain data, under the keys that users type."""
        return _as_plain_data(self)

    def to_yaml(self) -> str:
        return to_yaml(self.to_dict())


def _as_plain_data(value: Any) -> Any:
    if isinstance(value, Settings):
        fields = type(value).model_fields
        return {
            field.alias or name: _as_plain_data(getattr(value, name))
            for name, field in fields.items()
        }
    return list(value) if isinstance(value, tuple) else value
