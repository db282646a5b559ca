"""How training sets torch up: its device and its global settings, which are put back afterwards."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
import torch
from torch.distributions import Distribution

from lingerstone.agents.neural.torch_modes import outside_autocast
from lingerstone.helpers.errors import InputError, UsersCodeError, is_out_of_memory
from lingerstone.helpers.workers import SLOT

Setting = TypeVar("Setting")


def choose_device(name: str) -> torch.device:
    """The device for a config's `device`. The processes on a machine take its GPUs in turn."""
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("device is cuda, but torch finds no CUDA device; choose auto or cpu")
    if name == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    process_number = int(os.environ.get(SLOT) or os.environ.get("LOCAL_RANK") or 0)
    return torch.device("cuda", process_number % torch.cuda.device_count())


@contextlib.contextmanager
def torch_settings(threads: int) -> Iterator[None]:
    """Within this, training runs alike whatever modes the caller has put torch in.

    Afterwards the caller has its own settings, random streams and current GPU again.
    """
    with contextlib.ExitStack() as undo:

        def change(setter: Callable[[Setting], object], old: Setting, new: Setting) -> None:
            undo.callback(setter, old)
            setter(new)

        undo.enter_context(_keeping_random_streams())
        undo.enter_context(_keeping_current_gpu())

        undo.enter_context(torch.inference_mode(False))
        undo.enter_context(torch.enable_grad())
        undo.enter_context(outside_autocast("cpu", "cuda"))
        if torch.get_default_device().type != "cpu":  # only then, since this slows every call
            undo.enter_context(torch.device("cpu"))

        change(torch.set_num_threads, old=torch.get_num_threads(), new=threads)
        change(torch.set_default_dtype, old=torch.get_default_dtype(), new=torch.float32)
        # Arithmetic on denormal numbers, the very smallest floats, is slow. But the setting is each
        # thread's own, and any that torch started meanwhile would inherit it and keep it for ever.
        if threads == 1:
            change(torch.set_flush_denormal, old=_is_flushing_denormals(), new=True)
        validating = Distribution._validate_args  # noqa: SLF001  # torch has no getter
        change(Distribution.set_default_validate_args, old=validating, new=False)
        yield


@contextlib.contextmanager
def _keeping_random_streams() -> Iterator[None]:
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    numpy_state = np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(gpus):
            yield
    finally:
        np.random.set_state(numpy_state)  # noqa: NPY002


@contextlib.contextmanager
def _keeping_current_gpu() -> Iterator[None]:
    """A process that had not yet used CUDA has no choice to restore, and is left on ours."""
    if not torch.cuda.is_initialized():
        yield
        return
    before = torch.cuda.current_device()
    try:
        yield
    finally:
        torch.cuda.set_device(before)


def _is_flushing_denormals() -> bool:
    return sys.float_info.min / 2 == 0


@contextlib.contextmanager
def explaining_memory() -> Iterator[None]:
    """Turn a lack of memory into an error that says which settings to lower."""
    try:
        yield
    except (MemoryError, RuntimeError, UsersCodeError) as error:
        if not is_out_of_memory(error):
            raise
        raise InputError(
            "training ran out of memory; lower ppo.games, ppo.rollout, ppo.minibatch, "
            "network.history or the network's size"
        ) from None
