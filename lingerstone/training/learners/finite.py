"""Finding the first number of an iteration that was NaN or infinite, without waiting for a GPU."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from lingerstone.helpers.errors import InputError


class FiniteChecks:
    """Numbers are noted where they arise, and are looked at together.

    By then a NaN may have spread to the weights. The run stops, and its last checkpoint stands.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._numbers: list[Tensor] = []
        self._errors: list[Callable[[float], InputError]] = []

    def note(self, number: Tensor, error: Callable[[float], InputError]) -> None:
        """Note a scalar, and how to make the error from its value."""
        self._numbers.append(number.detach().to(self._device, torch.float32, non_blocking=True))
        self._errors.append(error)

    def require(self) -> None:
        """Raise the error of the first number noted since the last call that is not finite."""
        numbers, errors = self._numbers, self._errors
        self._numbers, self._errors = [], []
        values = torch.stack(numbers).cpu().tolist() if numbers else []
        for value, error in zip(values, errors, strict=True):
            if not math.isfinite(value):
                raise error(value)
