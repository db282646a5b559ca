"""Which model a config trains, and on which device."""

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from lingerstone.agents.neural.torch_modes import seeded
from lingerstone.envs.core.store import GameStore
from lingerstone.envs.players.memory import copy_of
from lingerstone.helpers.errors import InputError
from lingerstone.training.settings import Config

from .models import Model
from .own_model import OwnModel
from .users_model import UsersModel

# With fewer multiplications than this for a decision, a GPU would spend longer on being called than
# the CPU does on the work. Our own network has about 30,000 at its default size.
FEWEST_MULTIPLICATIONS_FOR_A_GPU = 100_000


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
