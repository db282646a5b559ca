"""Training sets torch up its own way, and leaves the process as it found it."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from lingerstone.helpers.errors import InputError

_TOO_LARGE = "lower ppo.games, ppo.rollout, ppo.minibatch, network.history or the network's size"


@contextlib.contextmanager
def torch_settings(threads: int) -> Iterator[None]:
    distribution, gpus = torch.distributions.Distribution, range(torch.cuda.device_count())
    with contextlib.ExitStack() as undo:
        undo.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        undo.enter_context(torch.random.fork_rng(gpus if torch.cuda.is_initialized() else []))
        for context in (torch.inference_mode(False), torch.enable_grad()):
            undo.enter_context(context)
        for device in ("cpu", "cuda") if gpus else ("cpu",):
            undo.enter_context(torch.autocast(device, enabled=False))
        if torch.get_default_device().type != "cpu":
            undo.enter_context(torch.device("cpu"))  # only then, since it slows every call
        flushing = sys.float_info.min / 2 == 0
        changes: Any = (
            (torch.set_num_threads, threads, torch.get_num_threads()),
            (torch.set_default_dtype, torch.float32, torch.get_default_dtype()),
            (torch.set_flush_denormal, True, flushing),  # tiny numbers are otherwise very slow
            (distribution.set_default_validate_args, False, vars(distribution)["_validate_args"]),
        )
        for change, now, before in changes:
            undo.callback(change, before)
            change(now)
        yield


@contextlib.contextmanager
def explaining_memory() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError, InputError) as error:
        words = "out of memory", "can't allocate memory", "bad_alloc"
        if isinstance(error, MemoryError) or any(one in str(error) for one in words):
            if isinstance(error, InputError) and not error.__cause__:
                raise
            raise InputError(f"training ran out of memory; {_TOO_LARGE}") from None
        raise
