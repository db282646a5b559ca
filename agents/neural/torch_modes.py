"""Torch's global modes, set for the length of a block and then put back."""

import contextlib
import random
from collections.abc import Iterator

import numpy as np
import torch


@contextlib.contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Within this, torch, NumPy and Python draw from `seed`. The caller's streams do not move.

    `torch.manual_seed` would seed every other device too, even one that has not been started.
    """
    gpus = [device] if device.type == "cuda" else []
    numpy_state = np.random.get_state()  # noqa: NPY002
    python_state = random.getstate()
    try:
        with torch.random.fork_rng(gpus):
            random.seed(seed)
            np.random.seed(seed % 2**32)  # noqa: NPY002
            torch.default_generator.manual_seed(seed)
            for gpu in gpus:
                with torch.cuda.device(gpu):
                    torch.cuda.manual_seed(seed)
            yield
    finally:
        np.random.set_state(numpy_state)  # noqa: NPY002
        random.setstate(python_state)


@contextlib.contextmanager
def in_mode(module: torch.nn.Module, device: torch.device, learning: bool) -> Iterator[None]:
    """Within this, the module is as it is when it learns, or else as it is when it plays.

    Afterwards each part is in the mode that it was in, which `module.train()` would not give.
    """
    changed = [part for part in module.modules() if part.training != learning]
    try:
        if learning:
            module.train()  # a user's own `train` may keep some part in evaluation mode
        else:
            for part in changed:
                part.training = False
        with torch.set_grad_enabled(learning), outside_autocast(device.type):
            yield
    finally:
        for part in changed:
            part.training = not learning


@contextlib.contextmanager
def outside_autocast(*device_types: str) -> Iterator[None]:
    """Within this, torch behaves as if no `torch.autocast` had been entered.

    `autocast(enabled=False)` would not do. Torch drops the weights that it has cast only on leaving
    the outermost `autocast`, so a network with one of its own would go on using stale weights.
    """
    were_enabled = [torch.is_autocast_enabled(one) for one in device_types]
    depth = torch.autocast_increment_nesting() - 1  # torch has no getter
    for _ in range(depth + 1):
        torch.autocast_decrement_nesting()
    torch.clear_autocast_cache()
    try:
        for one in device_types:
            torch.set_autocast_enabled(one, False)
        yield
    finally:
        for one, was_enabled in zip(device_types, were_enabled, strict=True):
            torch.set_autocast_enabled(one, was_enabled)
        for _ in range(depth):
            torch.autocast_increment_nesting()
