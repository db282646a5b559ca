"""What a learner trains: the one interface of `own_model.py` and `users_model.py`."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from lingerstone.agents.neural.files import AgentFile
from lingerstone.agents.neural.users_network import (
    load_weights,
    weights_of,
)
from lingerstone.envs.batched.stepper import GAMES_A_THREAD
from lingerstone.envs.core.store import GameStore
from lingerstone.envs.players.bots import Bot
from lingerstone.envs.players.memory import Memory, is_tensor, map_parts
from lingerstone.helpers.errors import InputError, UsersCodeError
from lingerstone.helpers.threads import run_together
from lingerstone.training.settings import Config

from .finite import FiniteChecks

ADAM_EPSILON = 1e-5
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
