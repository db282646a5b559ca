"""A user's `torch.nn.Module`: building it, checking it, and its weights as arrays."""

from collections.abc import Mapping

import numpy as np
import torch

from lingerstone.envs.core.store import GameStore
from lingerstone.envs.core.views import Views
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.stand_ins import import_named, users_code

from .files import UsersNetwork


def build_network(network: UsersNetwork, rules: Rules, seed: int) -> torch.nn.Module:
    """Tried on a few deals, which also gives lazy layers their sizes."""
    made_by = import_named(network.name, "network")
    if not (isinstance(made_by, type) and issubclass(made_by, torch.nn.Module)):
        raise InputError(f"the network {network.name} is not a subclass of torch.nn.Module")
    with (
        torch.random.fork_rng(devices=[]),  # the caller's random stream must not move
        torch.autocast("cpu", enabled=False),
        torch.device("cpu"),
        torch.inference_mode(False),
    ):
        torch.default_generator.manual_seed(seed)
        with users_code(f"cannot make the network {network.name}"):
            module = made_by(rules, **network.arguments).eval()
        for games in (3, 1):  # one game shows a squeeze() that takes too much
            _try_on(module, network, GameStore.dealt(rules, games, 0))
    return module


def _try_on(module: torch.nn.Module, network: UsersNetwork, store: GameStore) -> None:
    views = Views.in_rows(store, np.arange(len(store.states)))
    inputs = [torch.from_numpy(one) for one in (views.observation, views.history(network.history))]
    given = f"int8 tensors of shapes {' and '.join(str(list(one.shape)) for one in inputs)}"
    with users_code(f"the network {network.name} failed on {given}"), torch.no_grad():
        output = module(*inputs)
    parts = list(output) if isinstance(output, tuple | list) else [output]
    shapes = [list(one.shape) if torch.is_tensor(one) else type(one).__name__ for one in parts]
    if shapes != [[len(views), CARDS], [len(views)]]:
        raise InputError(
            f"the network {network.name} must return logits [n, {CARDS}] and values [n], "
            f"but for n = {len(views)} it returned {' and '.join(map(str, shapes))}"
        )
    if not all(one.is_floating_point() and one.isfinite().all() for one in parts):
        raise InputError(f"the network {network.name} must return finite floats, with no mask")


def weights_of(module: torch.nn.Module) -> dict[str, np.ndarray]:
    try:
        return {name: one.cpu().numpy().copy() for name, one in module.state_dict().items()}
    except (TypeError, AttributeError) as error:
        raise InputError(
            f"the network's state must be tensors that NumPy can hold: {error}"
        ) from None


def load_weights(module: torch.nn.Module, arrays: Mapping[str, np.ndarray], failure: str) -> None:
    try:
        module.load_state_dict(
            {name: torch.from_numpy(np.array(one)) for name, one in arrays.items()}
        )
    except RuntimeError as error:
        raise InputError(f"{failure}: {' '.join(str(error).split()[5:])}") from None
