"""What a learner trains: our own network or a user's, behind one interface.

Our own network exists twice. `neural/network.py` defines it in torch, and all learning goes through
that. `neural/inference.py` is a compiled copy of its forward pass, which plays the rollouts
(`OwnModel.decide`), the snapshots and the saved agent. A change to one needs the same change to the
other, and tests/test_inference.py compares them. To try out another network, write it as a user's,
which runs in torch alone.
"""

import contextlib
import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from lingerstone.agents.neural.files import CRITIC, AgentFile, UsersNetwork
from lingerstone.agents.neural.forward import Forward
from lingerstone.agents.neural.inference import infer_rows, pack_weights
from lingerstone.agents.neural.network import Critic, Policy
from lingerstone.agents.neural.torch_modes import seeded
from lingerstone.agents.neural.trained import TrainedAgent
from lingerstone.agents.neural.users_network import (
    build_network,
    forward_of,
    load_weights,
    opening_views,
    weights_of,
)
from lingerstone.agents.neural.wrappers import TorchAgent, legal_cards
from lingerstone.envs.batched.stepper import GAMES_A_THREAD
from lingerstone.envs.core import features
from lingerstone.envs.core.store import GameStore
from lingerstone.envs.engine.bits import CARDS, SUITS
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import Views
from lingerstone.envs.players.bots import Bot
from lingerstone.envs.players.memory import Memory, copy_of, fits_a_checkpoint, is_tensor, map_parts
from lingerstone.helpers.errors import InputError, UsersCodeError
from lingerstone.helpers.seeds import derive_seed
from lingerstone.helpers.threads import run_together
from lingerstone.helpers.users_code import users_code
from lingerstone.training.settings import Config

from .finite import FiniteChecks

ADAM_EPSILON = 1e-5
# Rollouts are compiled while `network.width * threads` is at most this. Past it, torch is faster.
WIDEST_COMPILED = 256
# With fewer multiplications than this for a decision, a GPU would spend longer on being called than
# the CPU does on the work. Our own network has about 30,000 at its default size.
FEWEST_MULTIPLICATIONS_FOR_A_GPU = 100_000
LOSS = "loss"  # in `Model.networks`, a user's loss that is a module

Inputs = Mapping[str, np.ndarray]


class InputSpec(NamedTuple):
    """The shape and type of one of a network's inputs, for a single decision."""

    shape: tuple[int, ...]
    dtype: type[np.generic]


class Encoded(NamedTuple):
    """Positions as a network reads them, and the legal card in each of its slots, or EMPTY_SLOT."""

    inputs: dict[str, np.ndarray]
    cards: np.ndarray


@dataclass
class NetworkOutputs:
    """What a network makes of `n` decisions.

    Attributes:
        logits: float32 `[n, slots]`, with no mask applied.
        values: float32 `[n]`: the critic's value of each position to the seat that is to move.
        memory: That seat's next memory, if the network has any.
        others: Whatever else it gives, by name, for a user's loss.
    """

    logits: Tensor
    values: Tensor
    memory: Memory = None
    others: dict[str, Any] = field(default_factory=dict)


class Predictions(NamedTuple):
    """The same for playing a rollout: arrays on the CPU, and a memory that stays on the device."""

    logits: np.ndarray
    values: np.ndarray
    memory: Memory = None


class Model(ABC):
    """A policy and its critic, with the way to turn games into their inputs.

    Attributes:
        networks: All the modules that a checkpoint holds, on `device`. One is called `policy`.
        network: The policy with its critic, as one module. A user's loss is handed this.
        input_specs: The network's inputs, by name.
        slots: How many actions it has.
        slots_are_cards: If not, which card a slot stands for depends on the hand.
        needs_history: Whether its games must keep a log of their plays.
        has_memory: Whether it is handed a memory at each decision, and returns the next.
        has_sequence: Whether it learns through `run_sequence`.
        playing_device: Where its rollouts are played.
        checks: Finds what has turned NaN. A learner adds to it with `expect_finite`.
    """

    networks: nn.ModuleDict
    network: nn.Module
    input_specs: dict[str, InputSpec]
    slots: int
    slots_are_cards: bool
    needs_history: bool
    has_memory = False
    has_sequence = False

    def __init__(self, config: Config, device: torch.device) -> None:
        self.rules = config.resolved_rules
        self.device = self.playing_device = device
        self.checks = FiniteChecks(device)
        self._config = config

    @property
    def policy(self) -> nn.Module:
        return self.networks["policy"]

    # From games to inputs.

    def blank(self, *shape: int) -> Encoded:
        """Uninitialised room for an array of decisions of this shape."""
        inputs = {
            name: np.empty((*shape, *spec.shape), spec.dtype)
            for name, spec in self.input_specs.items()
        }
        return Encoded(inputs, cards=np.empty((*shape, self.slots), np.int8))

    def encode(
        self, store: GameStore, inputs: Inputs, cards: np.ndarray, first_game: int = 0
    ) -> None:
        """Fill the arrays from `blank(n)` for the seat to move in `n` games of the store."""
        threads = max(1, min(self._config.threads, len(cards) // GAMES_A_THREAD))
        calls = []
        for thread in range(threads):
            start, stop = (len(cards) * edge // threads for edge in (thread, thread + 1))
            share = {name: array[start:stop] for name, array in inputs.items()}
            games = first_game + np.arange(start, stop)
            calls.append(partial(self._encode, store, games, share, cards[start:stop]))
        run_together(calls)

    @abstractmethod
    def _encode(
        self, store: GameStore, rows: np.ndarray, inputs: Inputs, cards: np.ndarray
    ) -> None:
        """The same for these rows of the store, on one thread."""

    @abstractmethod
    def encode_endings(self, store: GameStore, rows: np.ndarray, seats: np.ndarray) -> Inputs:
        """Inputs from which the critic can value these truncated games, each for one seat."""

    def tensor(self, array: np.ndarray | Tensor) -> Tensor:
        """The array on the model's device, with no wait. On the CPU the two share their memory."""
        tensor = torch.from_numpy(array) if isinstance(array, np.ndarray) else array
        return tensor.to(self.device, non_blocking=True)

    def tensors(self, inputs: Inputs) -> dict[str, Tensor]:
        return {name: self.tensor(array) for name, array in inputs.items()}

    # Playing.

    def begin_rollout(self) -> None:
        """Call this before `decide`, and again whenever the weights have changed."""
        self.networks.eval()

    def first_memory(self, network: nn.Module, seeds: np.ndarray) -> Memory:
        """The initial memory of `self.network`, or of a copy of it, with a row for each seed."""
        return None

    def decide(
        self, store: GameStore, inputs: Inputs, cards: np.ndarray, memory: Memory = None
    ) -> Predictions:
        """Fill the arrays as `encode` does, and run the network on them."""
        self.encode(store, inputs, cards)
        with torch.no_grad():
            outputs = self(self.tensors(inputs), memory)
        logits, values = outputs.logits.detach(), outputs.values.detach()
        if self.device.type != "cpu":  # they are joined so that there is only one copy to wait for
            joined = torch.cat([logits, values.unsqueeze(1)], dim=1).cpu()
            logits, values = joined[:, :-1], joined[:, -1]
        return Predictions(np.ascontiguousarray(logits.numpy()), values.numpy(), outputs.memory)

    @abstractmethod
    def copy_policy(self) -> nn.Module:
        """A separate module with the policy's present weights, in evaluation mode."""

    @abstractmethod
    def snapshot_agent(self, policy: nn.Module) -> Bot:
        """An agent that samples its cards from such a copy."""

    # Learning.

    def begin_learning(self) -> None:
        self.policy.train()
        if LOSS in self.networks:
            self.networks[LOSS].train()

    def __call__(self, inputs: Mapping[str, Tensor], memory: Memory = None) -> NetworkOutputs:
        """Run the network in torch, on inputs that are each `[n, ...]`."""
        return self.run(self.network, inputs, memory)

    @abstractmethod
    def run(
        self, network: nn.Module, inputs: Mapping[str, Tensor], memory: Memory = None
    ) -> NetworkOutputs:
        """The same for `self.network` or any copy of it."""

    def run_sequence(
        self, network: nn.Module, inputs: Mapping[str, Tensor], valid: Tensor
    ) -> NetworkOutputs:
        """The same through `forward_sequence`. Inputs and outputs are each `[n, T, ...]`."""
        raise NotImplementedError

    def _sped_up(self, call: Callable[..., Any]) -> Callable[..., Any]:
        """A function that calls a network, with the config's `compile` and `precision`."""
        if self._config.compile:
            # Minibatches differ in size. Were torch left to find that out, it would compile other
            # code after a resume, which might round differently.
            call = torch.compile(call, dynamic=True)
        if self._config.precision == "bfloat16":
            call = _in_bfloat16(self.device)(call)
        return call

    def _outputs(self, named: dict[str, Any], memory_before: Memory = None) -> NetworkOutputs:
        """From a network's outputs by name. Whatever `precision` has narrowed is widened again."""
        memory = None if memory_before is None else named.pop("memory")
        if self._config.precision == "bfloat16":
            named = map_parts(_widened, named)
            memory = map_parts(_widened, memory, memory_before)
        logits, values = named.pop("logits").float(), named.pop("values").float()
        return NetworkOutputs(logits, values, memory, others=named)

    def trainable_parameters(self) -> list[nn.Parameter]:
        return [parameter for parameter in self.networks.parameters() if parameter.requires_grad]

    def make_optimizer(self) -> torch.optim.Adam:
        """Adam, over the trainable parameters.

        The fused one is faster. But it pairs a parameter with its gradient and moments by their
        places in memory, so it is only for parameters of the plainest kind.
        """
        parameters = self.trainable_parameters()
        if not parameters:
            raise InputError(f"the network {self._config.network.name} has no parameters to learn")
        are_plain = all(one.dtype == torch.float32 and one.is_contiguous() for one in parameters)
        return torch.optim.Adam(parameters, eps=ADAM_EPSILON, fused=are_plain)

    def expect_finite(self, number: Tensor, what: str) -> None:
        """Have `checks` blame the network if this scalar, made from `what`, is not finite."""
        name = self._config.network.name
        message = (
            f"{f'the network {name}' if name else 'our network'} gave NaN or infinite {what}, "
            "though its weights were finite; look for an overflow, or for a division, log or "
            "square root at 0"
        )
        self.checks.note(number, lambda _value: UsersCodeError(message))

    def expect_finite_weights(self) -> None:
        message = "training diverged: the weights are no longer finite; lower ppo.learning_rate"
        norm = nn.utils.get_total_norm(self.trainable_parameters())
        self.checks.note(norm, lambda _value: InputError(message))

    # Agent files.

    def weights(self) -> dict[str, np.ndarray]:
        """A copy of the weights, named as an agent file names them."""
        return weights_of(self.policy)

    def start_from(self, file: AgentFile) -> None:
        """Take the weights of an agent file."""
        load_weights(self.policy, file.policy_weights, "init does not fit the network")


@contextlib.contextmanager
def _in_bfloat16(device: torch.device) -> Iterator[None]:
    """Under a CPU's autocast, the fast path of torch's attention layers fails."""
    had_fast_path = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with torch.autocast(device.type, torch.bfloat16):
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(had_fast_path)


def _widened(output: Any, before: Any = None) -> Any:
    """In place of bfloat16, float32, unless it is a part of a memory that was bfloat16 before."""
    is_narrow = [is_tensor(one) and one.dtype == torch.bfloat16 for one in (output, before)]
    return output.float() if is_narrow == [True, False] else output


class OwnModel(Model):
    """Our own network. Its inputs and slots are those of `core/features.py`."""

    needs_history = False
    slots_are_cards = False

    def __init__(self, config: Config, device: torch.device) -> None:
        super().__init__(config, device)
        width = config.network.width
        self._critic_sees_all = config.selfplay.critic == "all_hands"
        self._compiled = width * config.threads <= WIDEST_COMPILED and not self._critic_sees_all
        if self._compiled:
            self.playing_device = torch.device("cpu")
        self._call = self._sped_up(_call_own_network)

        with seeded(derive_seed(config.seed, "weights"), torch.device("cpu")):
            policy = Policy(self.rules, width, config.network.layers)
            self._critic = Critic(self.rules, width, self._critic_sees_all)
        self.networks = nn.ModuleDict({"policy": policy, "critic": self._critic}).to(device)
        self.network = nn.ModuleDict(dict(self.networks))  # without what is added to those later

        self.slots = SUITS * features.slot_count(self.rules)
        shape = (SUITS, features.row_size(self.rules))
        self.input_specs = {"features": InputSpec(shape, np.float32)}
        if self._critic_sees_all:
            shape = (SUITS, features.hidden_row_size(self.rules))
            self.input_specs["hidden_features"] = InputSpec(shape, np.float32)

    def _encode(
        self, store: GameStore, rows: np.ndarray, inputs: Inputs, cards: np.ndarray
    ) -> None:
        features.write_features(self.rules.is_match, store.states, rows, inputs["features"], cards)
        if self._critic_sees_all:
            features.write_hidden_features(store.states, rows, inputs["hidden_features"])

    def encode_endings(self, store: GameStore, rows: np.ndarray, seats: np.ndarray) -> Inputs:
        states = features.as_if_to_lead(store.states[rows], seats)
        encoded, _cards = features.encode(self.rules, states, np.arange(len(rows)))
        return {"features": encoded}

    def begin_rollout(self) -> None:
        super().begin_rollout()
        if self._compiled:
            self._packed_weights = pack_weights(self.rules, self.weights(), temperature=1)

    def decide(
        self, store: GameStore, inputs: Inputs, cards: np.ndarray, memory: Memory = None
    ) -> Predictions:
        """The compiled network runs on the CPU, so a GPU is used only between rollouts."""
        if not self._compiled:
            return super().decide(store, inputs, cards)
        logits = np.empty(cards.shape, np.float32)
        values = np.empty(len(cards), np.float32)
        infer_rows(store.states, self._packed_weights, inputs["features"], cards, logits, values)
        return Predictions(logits, values)

    def copy_policy(self) -> nn.Module:
        return copy.deepcopy(self.policy).eval()

    def snapshot_agent(self, policy: nn.Module) -> Bot:
        return TrainedAgent("snapshot", AgentFile(self.rules, weights_of(policy), temperature=1))

    def run(
        self, network: Any, inputs: Mapping[str, Tensor], memory: Memory = None
    ) -> NetworkOutputs:
        return self._outputs(self._call(network, inputs))

    def weights(self) -> dict[str, np.ndarray]:
        critic = {CRITIC + name: array for name, array in weights_of(self._critic).items()}
        return super().weights() | critic

    def start_from(self, file: AgentFile) -> None:
        """Take the file's policy, and its critic too if it has one of the same kind."""
        super().start_from(file)
        if file.weights.keys() == self.weights().keys():
            critic = {name: file.weights[CRITIC + name] for name in self._critic.state_dict()}
            load_weights(self._critic, critic, "init does not fit the critic")


def _call_own_network(network: Any, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
    logits, suits = network.policy(inputs["features"])  # the policy never sees a hidden card
    values = network.critic(suits, inputs.get("hidden_features"))
    return {"logits": logits, "values": values, "suits": suits}


class _UsersSnapshot(TorchAgent):
    """A copy of the policy, which is made anew in every iteration."""

    def _forward_of(self, module: Any, name: str) -> Forward:
        """It is offered the history, as the policy is."""
        return Forward.of(module, name, self.history, offer_history=True)

    def _require_sound(self, rules: Rules) -> None:
        """The trial has checked the network once for all its copies."""


class UsersModel(Model):
    """A user's module. Its inputs are those that its `forward` takes, and its slots are cards."""

    slots = CARDS
    slots_are_cards = True

    def __init__(self, config: Config, device: torch.device, network: UsersNetwork) -> None:
        super().__init__(config, device)
        self._network = network
        self._network_class = config.network_class
        self._seed = derive_seed(config.seed, "weights")
        self.network = self._build()
        self.networks = nn.ModuleDict({"policy": self.network})
        self._forward = forward_of(self.network, network)
        self._call = self._sped_up(self._forward.__call__)
        self._call_on_sequences = self._sped_up(self._forward.sequence)
        self.has_memory = self._forward.has_memory
        self.has_sequence = self._forward.has_sequence
        if self.has_memory and not fits_a_checkpoint(self.first_memory(self.network, np.arange(1))):
            raise InputError(
                f"the memory of the network {network.name} must be made of tensors, or arrays of "
                "numbers, so that a checkpoint can hold it; in place of a list of them, use a tuple"
            )

        example = self._forward.arrays(opening_views(self.rules, games=1))
        self.input_specs = {
            name: InputSpec(array.shape[1:], array.dtype.type) for name, array in example.items()
        }
        self.needs_history = "new_plays" in example or network.history > 0
        as_given = self._forward.cast(self.network, self.tensors(example))
        self._input_types = {name: tensor.dtype for name, tensor in as_given.items()}

    def _build(self) -> nn.Module:
        return build_network(
            self._network, self.rules, self._seed, self._network_class, self.device
        )

    def _encode(
        self, store: GameStore, rows: np.ndarray, inputs: Inputs, cards: np.ndarray
    ) -> None:
        views = Views.in_rows(store, rows, skips_forced=True)
        for name, array in self._forward.arrays(views).items():
            inputs[name][:] = array
        cards[:] = legal_cards(views.action_mask)

    def encode_endings(self, store: GameStore, rows: np.ndarray, seats: np.ndarray) -> Inputs:
        return self._forward.arrays(Views.in_rows(store, rows, seats, skips_forced=True))

    def first_memory(self, network: nn.Module, seeds: np.ndarray) -> Memory:
        return self._forward.first_memory(network, seeds) if self.has_memory else None

    def copy_policy(self) -> nn.Module:
        """It is built afresh, since `copy.deepcopy` mishandles many modules.

        A deep copy fails on a lock or a computed weight, leaves a closure pointing at the
        original, and scatters a recurrent layer's weights over a GPU's memory.
        """
        module = self._build()
        module.load_state_dict(self.policy.state_dict())
        return module

    def snapshot_agent(self, policy: nn.Module) -> Bot:
        return _UsersSnapshot(policy, self._network.history, temperature=1, name="snapshot")

    def run(
        self, network: nn.Module, inputs: Mapping[str, Tensor], memory: Memory = None
    ) -> NetworkOutputs:
        with users_code(f"the network {self._network.name} failed"):
            before = map_parts(lambda part: part, memory)  # the network may change a dict
            returned = self._call(network, self._copies(inputs), memory)
            named = self._forward.named_outputs(returned, rows=len(inputs["observation"]))
            return self._outputs(named, before)

    def run_sequence(
        self, network: nn.Module, inputs: Mapping[str, Tensor], valid: Tensor
    ) -> NetworkOutputs:
        with users_code(f"the network {self._network.name} failed in forward_sequence"):
            named = self._call_on_sequences(network, self._copies(inputs), valid.clone())
            return self._outputs(named)

    def _copies(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """So that a network which works in place cannot spoil the rollout."""
        return {name: one.to(self._input_types[name], copy=True) for name, one in inputs.items()}


def make_model(config: Config, device: torch.device) -> Model:
    """The config's network, newly initialised, on this device."""
    if device.type == "cuda":
        torch.cuda.set_device(device)  # so that a plain "cuda" in a user's code means this GPU
    network = config.network.users
    if network:
        return UsersModel(config, device, network)
    return OwnModel(config, device)


def device_for(config: Config) -> str:
    """The config's `device`, except that `auto` leaves a small network on the CPU."""
    if config.device != "auto" or not torch.cuda.is_available():
        return config.device
    plain = config.model_copy(update={"compile": False, "precision": "float32"})
    try:
        model = make_model(plain, torch.device("cpu"))
    except InputError:  # it may need the GPU. If it fails there too, that is reported.
        return "cuda"
    return "cuda" if _multiplications(model) >= FEWEST_MULTIPLICATIONS_FOR_A_GPU else "cpu"


def _multiplications(model: Model) -> int:
    """For one decision. Torch cannot count some layers, but each weight is used at least once."""
    inputs, cards = model.blank(1)
    model.encode(GameStore.dealt(model.rules, 1, 0), inputs, cards)
    with seeded(0, model.device), torch.no_grad(), FlopCounterMode(display=False) as counter:
        model(model.tensors(inputs), copy_of(model.first_memory(model.network, np.arange(1))))
    weights = sum(parameter.numel() for parameter in model.network.parameters())
    return max(counter.get_total_flops() // 2, weights)
