"""The processes that share one run, and the collective operations between them.

The words are those of `torch.distributed`. Each of the `world_size` workers has a `rank`, counted
from 0. An *all-reduce* combines a value from every worker and gives them all the result. A
*broadcast* gives them all one worker's value. An *all-gather* gives them all every worker's value.
"""

import datetime
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import safetensors.numpy
import torch

from lingerstone.helpers.errors import InputError

TIMEOUT = datetime.timedelta(minutes=5)  # for a worker that neither answers nor dies
_LONGEST_WAIT_UNHEARD = datetime.timedelta(seconds=0.25)

Arrays = Mapping[str, np.ndarray]


class WorkerLostError(InputError):
    """Another process of the run has died, or has stopped answering."""


class WorkerGroup:
    """One worker's end of a gloo process group. Without one, it is a worker that is alone.

    Every worker must make the same calls in the same order. Nothing that they send is pickled.
    """

    def __init__(self, process_group: Any = None) -> None:
        self._process_group = process_group
        self.rank: int = process_group.rank() if process_group else 0
        self.world_size: int = process_group.size() if process_group else 1

    @property
    def seed_label(self) -> tuple[str | int, ...]:
        """Add this to `derive_seed`'s labels to give each worker a seed of its own."""
        return () if self.rank == 0 else ("worker", self.rank)

    def all_reduce_sum(self, *numbers: float) -> list[float]:
        """The sum of each of these numbers over the workers."""
        tensor = torch.from_numpy(np.array(numbers, np.float64))
        if self.world_size > 1:
            self._wait(self._process_group.allreduce([tensor]))
        return tensor.tolist()

    def all_reduce_mean(self, tensor: torch.Tensor) -> torch.Tensor:
        """Overwrite a contiguous tensor of floats with its mean over the workers, and return it."""
        if self.world_size > 1:
            tensor /= self.world_size
            self._wait(self._process_group.allreduce([tensor]))
        return tensor

    def all_reduce_gradients(self, parameters: Sequence[torch.nn.Parameter]) -> None:
        """Replace each parameter's gradient with its mean over the workers, in one exchange.

        A parameter that no worker has used keeps a gradient of None, so that Adam leaves it alone.
        """
        if self.world_size == 1:
            return
        was_used = torch.tensor(
            [parameter.grad is not None for parameter in parameters],
            dtype=torch.float32,
            device=parameters[0].device,
        )
        gradients = [torch.zeros_like(one) if one.grad is None else one.grad for one in parameters]
        parts = [torch.view_as_real(one) if one.is_complex() else one for one in gradients]
        parts.append(was_used)

        means = self.all_reduce_mean(torch.cat([part.flatten() for part in parts]))
        for part, mean in zip(parts, means.split([part.numel() for part in parts]), strict=True):
            part.copy_(mean.view(part.shape))
        for parameter, gradient, used in zip(parameters, gradients, was_used.tolist(), strict=True):
            parameter.grad = gradient if used else None

    def broadcast_json(self, value: Any = None) -> Any:
        """The value that rank 0 gives, which must be one that JSON can hold."""
        if self.world_size == 1:
            return value
        return json.loads(self._broadcast_bytes(json.dumps(value).encode(), source=0))

    def broadcast_arrays(self, arrays: Arrays, source: int = 0) -> Arrays:
        """The arrays that the rank `source` gives. They may have any layout and type."""
        if self.world_size == 1:
            return arrays
        message = b""
        if self.rank == source:
            contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
            message = safetensors.numpy.save(contiguous)
        return safetensors.numpy.load(self._broadcast_bytes(message, source))

    def all_gather(self, arrays: Arrays) -> list[Arrays]:
        """The arrays that each worker gives, in the order of their ranks."""
        return [self.broadcast_arrays(arrays, source) for source in range(self.world_size)]

    def _broadcast_bytes(self, message: bytes, source: int) -> bytes:
        size = torch.tensor([len(message)])
        self._wait(self._process_group.broadcast(size, source))
        buffer = bytearray(message) if self.rank == source else bytearray(int(size))
        tensor = torch.frombuffer(buffer, dtype=torch.uint8)
        self._wait(self._process_group.broadcast(tensor, source))
        return bytes(buffer)

    def _wait(self, work: Any) -> None:
        """Wait for an operation in short spells, since Python hears no signal during one."""
        while True:
            was_over = work.is_completed()
            try:
                work.wait(_LONGEST_WAIT_UNHEARD)
                return
            except RuntimeError:
                if was_over:  # otherwise it may be only the spell that ran out
                    raise WorkerLostError("another worker of this run was lost") from None
