"""What a learner trains: our own network or a user's, behind one interface.

Our own network exists twice. `neural/network.py` defines it in torch, and all learning goes through
that. `neural/inference.py` is a compiled copy of its forward pass, which plays the rollouts
(`OwnModel.decide`), the snapshots and the saved agent. A change to one needs the same change to the
other, and tests/test_inference.py compares them. To try out another network, write it as a user's,
which runs in torch alone.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from lingerstone.agents.neural.files import CRITIC, AgentFile, UsersNetwork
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
from lingerstone.envs.core import features
from lingerstone.envs.core.bots import Bot
from lingerstone.envs.core.memory import Memory, fits_a_checkpoint
from lingerstone.envs.core.store import GameStore
from lingerstone.envs.core.views import Views
from lingerstone.envs.engine.bits import CARDS, SUITS
from lingerstone.helpers.errors import InputError, UsersCodeError
from lingerstone.helpers.seeds import derive_seed
from lingerstone.helpers.users_code import users_code
from lingerstone.training.settings import Config

ADAM_EPSILON = 1e-5
# Rollouts are compiled while `network.width * threads` is at most this. Past it, torch is faster.
WIDEST_COMPILED = 256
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
    """

    networks: nn.ModuleDict
    network: nn.Module
    input_specs: dict[str, InputSpec]
    slots: int
    slots_are_cards: bool
    needs_history: bool
    has_memory = False

    def __init__(self, config: Config, device: torch.device) -> None:
        self.rules = config.resolved_rules
        self.device = device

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

    @abstractmethod
    def encode(self, store: GameStore, inputs: Inputs, cards: np.ndarray) -> None:
        """Fill the arrays from `blank(games)` for the seat to move in every game of the store."""

    @abstractmethod
    def encode_endings(self, store: GameStore, rows: np.ndarray, seats: np.ndarray) -> Inputs:
        """Inputs from which the critic can value these truncated games, each for one seat."""

    def tensor(self, array: np.ndarray) -> Tensor:
        """The array on the model's device. On the CPU the two share their memory."""
        return torch.from_numpy(array).to(self.device)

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
        # They are joined so that there is only one copy from a GPU to wait for.
        joined = torch.cat([outputs.logits, outputs.values.unsqueeze(1)], dim=1).cpu().numpy()
        return Predictions(np.ascontiguousarray(joined[:, :-1]), joined[:, -1], outputs.memory)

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

    def trainable_parameters(self) -> list[nn.Parameter]:
        return [parameter for parameter in self.networks.parameters() if parameter.requires_grad]

    @abstractmethod
    def make_optimizer(self) -> torch.optim.Adam:
        """Adam, over the trainable parameters."""

    def require_finite_weights(self) -> None:
        if not all(parameter.isfinite().all() for parameter in self.trainable_parameters()):
            raise InputError(
                "training diverged: the weights are no longer finite; lower ppo.learning_rate"
            )

    # Agent files.

    def weights(self) -> dict[str, np.ndarray]:
        """A copy of the weights, named as an agent file names them."""
        return weights_of(self.policy)

    def start_from(self, file: AgentFile) -> None:
        """Take the weights of an agent file."""
        load_weights(self.policy, file.policy_weights, "init does not fit the network")


class OwnModel(Model):
    """Our own network. Its inputs and slots are those of `core/features.py`."""

    needs_history = False
    slots_are_cards = False

    def __init__(self, config: Config, device: torch.device) -> None:
        super().__init__(config, device)
        width = config.network.width
        self._critic_sees_all = config.selfplay.critic == "all_hands"
        self._compiled = width * config.threads <= WIDEST_COMPILED and not self._critic_sees_all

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

    def encode(self, store: GameStore, inputs: Inputs, cards: np.ndarray) -> None:
        rows = np.arange(len(cards))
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
        logits, suits = network.policy(inputs["features"])  # the policy never sees a hidden card
        values = network.critic(suits, inputs.get("hidden_features"))
        return NetworkOutputs(logits, values, others={"suits": suits})

    def make_optimizer(self) -> torch.optim.Adam:
        """The fused Adam is faster, but is safe only for parameters whose layout we know."""
        all_are_ours = LOSS not in self.networks
        return torch.optim.Adam(self.trainable_parameters(), eps=ADAM_EPSILON, fused=all_are_ours)

    def weights(self) -> dict[str, np.ndarray]:
        critic = {CRITIC + name: array for name, array in weights_of(self._critic).items()}
        return super().weights() | critic

    def start_from(self, file: AgentFile) -> None:
        """Take the file's policy, and its critic too if it has one of the same kind."""
        super().start_from(file)
        if file.weights.keys() == self.weights().keys():
            critic = {name: file.weights[CRITIC + name] for name in self._critic.state_dict()}
            load_weights(self._critic, critic, "init does not fit the critic")


class _UsersSnapshot(TorchAgent):
    """It calls its network just as `forward_of` says, which a plain `TorchAgent` need not."""

    _offers_history = True


class UsersModel(Model):
    """A user's module. Its inputs are those that its `forward` takes, and its slots are cards."""

    needs_history = True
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
        self.has_memory = self._forward.has_memory
        if self.has_memory and not fits_a_checkpoint(self.first_memory(self.network, np.arange(1))):
            raise InputError(
                f"the memory of the network {network.name} must be made of tensors, or arrays of "
                "numbers, so that a checkpoint can hold it; in place of a list of them, use a tuple"
            )

        example = self._forward.arrays(opening_views(self.rules, games=1))
        self.input_specs = {
            name: InputSpec(array.shape[1:], array.dtype.type) for name, array in example.items()
        }
        self._input_types = {name: torch.from_numpy(array).dtype for name, array in example.items()}

    def _build(self) -> nn.Module:
        return build_network(
            self._network, self.rules, self._seed, self._network_class, self.device
        )

    def encode(self, store: GameStore, inputs: Inputs, cards: np.ndarray) -> None:
        views = Views.in_rows(store, np.arange(len(cards)), skips_forced=True)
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
        # These are copies, so that a network which works in place cannot spoil the rollout.
        copies = {name: one.to(self._input_types[name], copy=True) for name, one in inputs.items()}
        with users_code(f"the network {self._network.name} failed"):
            returned = self._forward(network, copies, memory)
            named = self._forward.named_outputs(returned, rows=len(copies["observation"]))
            outputs = NetworkOutputs(
                logits=named.pop("logits").float(),
                values=named.pop("values").float(),
                memory=named.pop("memory") if self.has_memory else None,
                others=named,
            )
        # A logit of -inf only rules a card out, so it is each row's largest that must be finite.
        self._require_finite("returned NaN or infinite logits", outputs.logits.detach().amax(1))
        self._require_finite("returned NaN or infinite values", outputs.values.detach())
        return outputs

    def make_optimizer(self) -> torch.optim.Adam:
        """This is torch's default Adam, which takes parameters of any layout in memory.

        The fused one pairs a parameter with its gradient and moments by their places in memory.
        """
        parameters = self.trainable_parameters()
        if not parameters:
            raise InputError(f"the network {self._network.name} has no parameters to learn")

        def check_gradient(*_: object) -> None:
            gradients = [one.grad for one in parameters if one.grad is not None]
            norm = nn.utils.get_total_norm(gradients)
            self._require_finite("gave a NaN or infinite gradient", norm)

        optimizer = torch.optim.Adam(parameters, eps=ADAM_EPSILON)
        optimizer.register_step_pre_hook(check_gradient)
        return optimizer

    def _require_finite(self, failure: str, tensor: Tensor) -> None:
        """Say what went wrong where it starts, before it spreads to the weights."""
        if tensor.isfinite().all():
            return
        self.require_finite_weights()
        doing = "learning" if self.policy.training else "playing"
        raise UsersCodeError(
            f"the network {self._network.name} {failure} while {doing}, though its weights are "
            "finite; look for an overflow, or for a division, log or square root at 0"
        )


def make_model(config: Config, device: torch.device) -> Model:
    """The config's network, newly initialised, on this device."""
    if device.type == "cuda":
        torch.cuda.set_device(device)  # so that a plain "cuda" in a user's code means this GPU
    network = config.network.users
    if network:
        return UsersModel(config, device, network)
    return OwnModel(config, device)
