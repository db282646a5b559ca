"""A user's `torch.nn.Module`: building it, checking it, and its weights as arrays."""

import contextlib
import copy
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import torch

from lingerstone.envs.core.store import GameStore
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import Views
from lingerstone.envs.players.memory import copy_of, require_same_form
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.users_code import Reference, users_code

from .files import EarlierNetwork, UsersNetwork
from .forward import BY_NAME_BEFORE_0_4, Forward, any_parameter, checked_logits
from .torch_modes import in_mode, outside_autocast, seeded


def build_network(
    network: UsersNetwork,
    rules: Rules,
    seed: int,
    network_class: Reference | None = None,
    device: torch.device | str = "cpu",
) -> torch.nn.Module:
    """Make the user's module on this device, in evaluation mode, with weights drawn from `seed`.

    Its class is `network_class`, or else the one that `network` names. It is run on a few deals,
    which checks its outputs and gives lazy layers their sizes.
    """
    made_by = (network_class or Reference.named(network.name)).load("network")
    if not (isinstance(made_by, type) and issubclass(made_by, torch.nn.Module)):
        raise InputError(f"the network {network.name} is not a subclass of torch.nn.Module")
    device = torch.device(device)
    with (
        seeded(seed, device),
        outside_autocast(device.type),
        torch.device("cpu"),  # so that a seed gives the same weights on every device
        torch.inference_mode(False),
    ):
        with users_code(f"cannot make the network {network.name}"):
            module = made_by(rules, **network.arguments)
            module.to(device)
            module.eval()
        require_features_meant(forward_of(module, network), module, rules)
        for games in (3, 1):  # a batch of one shows up a squeeze() that drops the batch
            _check_outputs(module, network, opening_views(rules, games), device)
    return module


def forward_of(module: torch.nn.Module, network: UsersNetwork) -> Forward:
    """How the learners, and the agents that they save, call this module."""
    if isinstance(network, EarlierNetwork):
        return Forward.of(module, network.name, network.history, True, BY_NAME_BEFORE_0_4)
    forward = Forward.of(module, network.name, network.history, offer_history=True)
    return forward.with_sequence(module)


def require_features_meant(forward: Forward, module: torch.nn.Module, rules: Rules) -> None:
    """Refuse a first parameter `features` that may be just the user's word for the observation."""
    first, *others = forward.of_step.positional
    if first != "features":
        return
    on_observation = replace(
        forward, of_step=forward.of_step._replace(positional=("observation", *others))
    )
    views = opening_views(rules, games=3)
    device = any_parameter(module).device
    try:
        if any(map(torch.nn.parameter.is_lazy, module.parameters())):
            module = copy.deepcopy(module)  # a call would fix its sizes
        with seeded(0, device), in_mode(module, device, learning=False):
            memory = forward.first_memory(module, np.arange(3)) if forward.has_memory else None
            shape = on_observation.judge(module, views, copy_of(memory)).logits.shape
    except Exception:  # then it cannot mean the observation
        return
    if shape == views.action_mask.shape:
        raise InputError(
            f"the first parameter of {forward.name}.forward is called `features`, but it also runs "
            "on the observation. If that is what it reads, rename it to `observation`. If it reads "
            "views.features, write forward(self, observation, features)"
        )


def opening_views(rules: Rules, games: int) -> Views:
    """The first decision of each of some fixed deals, to try a network on."""
    return Views.in_rows(GameStore.dealt(rules, games, 0), np.arange(games))


def _check_outputs(
    module: torch.nn.Module, network: UsersNetwork, views: Views, device: torch.device
) -> None:
    games = len(views)
    legal = views.action_mask.astype(bool)
    forward = forward_of(module, network)
    arrays = forward.arrays(views)
    inputs = {name: torch.from_numpy(one).to(device) for name, one in arrays.items()}
    memory = copy_of(forward.first_memory(module, np.arange(games))) if forward.has_memory else None
    given = " and ".join(
        f"{name} {array.dtype} {list(array.shape)}" for name, array in arrays.items()
    )
    failure = f"the network {network.name} failed on the tensors {given}"
    with users_code(failure), torch.no_grad():
        returned = forward(module, inputs, memory)

    named = forward.named_outputs(returned, games)
    outputs = [named[name] for name in ("logits", "values") if name in named]
    shapes = [list(one.shape) if torch.is_tensor(one) else type(one).__name__ for one in outputs]
    if shapes != [[games, CARDS], [games]]:
        wanted = f"logits [n, {CARDS}] and values [n]"
        if forward.has_memory:
            wanted += " before its next memory"
        raise InputError(
            f"the network {network.name} must return {wanted}, "
            f"but for n = {games} it returned {' and '.join(map(str, shapes))}"
        )
    if forward.has_memory:
        try:
            require_same_form(named["memory"], memory)
        except InputError as error:
            raise InputError(f"the network {network.name} gave a bad memory: {error}") from None
    logits, values = outputs
    if not (logits.is_floating_point() and values.is_floating_point() and values.isfinite().all()):
        raise InputError(f"the network {network.name} must return finite floats")
    checked_logits(f"the network {network.name}", logits, legal)


def weights_of(module: torch.nn.Module) -> dict[str, np.ndarray]:
    """A copy of the module's `state_dict`, as contiguous arrays."""
    arrays = {}
    for name, tensor in module.state_dict().items():
        try:
            arrays[name] = tensor.cpu().numpy().copy()
        except (TypeError, AttributeError) as error:
            raise InputError(
                f"the network's state must be tensors that NumPy can hold, and {name} is not: "
                f"{error}"
            ) from None
    return arrays


def zero_weights(module: torch.nn.Module) -> list[torch.nn.Parameter]:
    is_lazy = torch.nn.parameter.is_lazy
    return [one for one in module.parameters() if not is_lazy(one) and not one.any()]


@contextlib.contextmanager
def keeping_weights(module: torch.nn.Module) -> Iterator[list[torch.Tensor]]:
    """Lend the weights that learn, to be changed in place, and afterwards put them back.

    Even a module that was built for a check may hold a layer that its user still needs.
    """
    weights = [one.detach() for one in module.parameters() if one.requires_grad]
    before = [weight.clone() for weight in weights]
    try:
        yield weights
    finally:
        for weight, value in zip(weights, before, strict=True):
            weight.copy_(value)


def load_weights(module: torch.nn.Module, arrays: Mapping[str, np.ndarray], failure: str) -> None:
    """Copy arrays from `weights_of` into a module. If they do not fit, say `failure` and why."""
    tensors = {name: torch.from_numpy(np.array(array)) for name, array in arrays.items()}
    try:
        module.load_state_dict(tensors)
    except RuntimeError as error:
        _heading, _, reasons = str(error).partition("\n")
        raise InputError(f"{failure}: {' '.join(reasons.split())}") from None
