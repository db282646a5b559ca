"""The arrays that a step of an arena fills."""

import sys
from typing import Any, NamedTuple

import numpy as np

from lingerstone.envs.core.layout import observation_size
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.games.rules import Rules

_UNWANTED = np.empty((0, 0), np.int8)
_UNUSED = [np.empty(0)]
_REFERENCES_IF_UNUSED = sys.getrefcount(_UNUSED[0])


class Outputs(NamedTuple):
    """One entry for each row. The first six are a batch's `Step`."""

    observation: np.ndarray
    action_mask: np.ndarray
    player: np.ndarray  # the caller's seat
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    earned: np.ndarray  # by the caller's seat
    illegal: np.ndarray

    @property
    def ended(self) -> np.ndarray:
        return self.terminated | self.truncated

    @property
    def seen(self) -> dict[str, np.ndarray]:
        return {"observation": self.observation, "action_mask": self.action_mask}


class OutputMaker:
    """Hands out new outputs, reusing an observation array only when nothing else refers to it.

    A large new array comes straight from the system, and faulting it in costs more than a step.
    """

    def __init__(self, rules: Rules, size: int) -> None:
        self._rules, self._size = rules, size
        self._arrays: list[np.ndarray] = []

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts empty: an unpickled array may not own its data, and so not count views."""
        return OutputMaker, (self._rules, self._size)

    def __call__(self, observe: bool = True) -> Outputs:
        size = self._size
        return Outputs._make((*self.for_a_step(observe), np.zeros(size), np.zeros(size, bool)))

    def for_a_step(self, observe: bool = True) -> tuple[np.ndarray, ...]:
        """The first six."""
        size = self._size
        return (
            self._observations() if observe else _UNWANTED,
            np.empty((size, CARDS), np.int8) if observe else _UNWANTED,
            np.empty(size, np.int64),
            np.zeros((size, self._rules.players), np.float32),
            np.zeros(size, bool),
            np.zeros(size, bool),
        )

    def _observations(self) -> np.ndarray:
        for index in range(len(self._arrays)):
            if sys.getrefcount(self._arrays[index]) == _REFERENCES_IF_UNUSED:
                return self._arrays[index][:]
        shape = self._size, observation_size(self._rules.players)
        self._arrays = [*self._arrays[-1:], np.empty(shape, np.int8)]
        return self._arrays[-1][:]  # a view: whatever is made from it keeps the array referred to
