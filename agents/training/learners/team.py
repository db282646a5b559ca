"""The processes that share one run, and what they do together. A team of one does nothing."""

import datetime
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import safetensors.numpy
import torch

from lingerstone.helpers.errors import InputError

TIMEOUT = datetime.timedelta(minutes=5)  # for a worker that neither answers nor dies
_BETWEEN_SIGNALS = datetime.timedelta(seconds=0.25)
Arrays = Mapping[str, np.ndarray]


class WorkerLostError(InputError):
    """Another process of the run has died, or has stopped answering."""


class Team:
    """Every member must make the same calls in the same order. Rank 0 leads."""

    def __init__(self, group: Any = None) -> None:
        self._group = group
        self.rank: int = group.rank() if group else 0
        self.size: int = group.size() if group else 1
        self.label = ("worker", self.rank) if self.rank else ()  # for deriving its seeds

    def total(self, *numbers: float) -> list[float]:
        tensor = torch.tensor(np.array(numbers, float))
        if self._group:
            self._wait(self._group.allreduce([tensor]))
        return tensor.tolist()

    def average(self, tensor: torch.Tensor) -> torch.Tensor:
        """In place."""
        if self._group:
            self._wait(self._group.allreduce([tensor.div_(self.size)]))
        return tensor

    def share(self, tensors: Sequence[torch.Tensor], sender: int = 0) -> None:
        """Overwrite everybody's with the sender's."""
        for tensor in tensors if self._group else ():
            self._wait(self._group.broadcast(tensor, sender))

    def send(self, facts: Any, arrays: Arrays, sender: int = 0) -> tuple[Any, Arrays]:
        """The sender's JSON and arrays, for everybody. Nothing is pickled."""
        if not self._group:
            return facts, arrays
        contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
        parts = [json.dumps(facts).encode(), safetensors.numpy.save(contiguous)]
        sizes = self.total(*(len(part) * (self.rank == sender) for part in parts))
        message = bytearray(b"".join(parts) if self.rank == sender else int(sum(sizes)))
        self.share([torch.frombuffer(message, dtype=torch.uint8)], sender)
        cut = int(sizes[0])
        return json.loads(message[:cut]), safetensors.numpy.load(bytes(message[cut:]))

    def gather(self, arrays: Arrays) -> list[Any]:
        return [self.send(None, arrays, sender)[1] for sender in range(self.size)]

    def _wait(self, work: Any) -> None:
        """In short spells, since Python hears no signal during one."""
        while True:
            done = work.is_completed()
            try:
                work.wait(_BETWEEN_SIGNALS)
                return
            except RuntimeError:
                if done:
                    raise WorkerLostError("another worker of this run was lost") from None
