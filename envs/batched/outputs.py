"""The arrays that a step of an arena fills."""

import sys
from typing import Any, NamedTuple

import numpy as np

from lingerstone.envs.core.layout import observation_size
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.games.rules import Rules

_UNWANTED = np.empty((0, 0), np.int8)  # the kernel writes no observations into an empty array
# numpy allocates a little more quickly by these than by the types.
_BOOL, _INT8, _INT64, _FLOAT32 = map(np.dtype, (bool, np.int8, np.int64, np.float32))
_UNUSED = [np.empty(0)]
_REFERENCES_IF_UNUSED = sys.getrefcount(_UNUSED[0])  # of an array that only a list holds


class Outputs(NamedTuple):
    """What a step tells the caller. The first six fields are those of a batch's `Step`.

    Attributes:
        observation: int8 `[n, size]`.
        action_mask: int8 `[n, 52]`.
        player: int64 `[n]`: the caller's seat that is to move, or that moved last.
        rewards: float32 `[n, players]`.
        terminated: bool `[n]`.
        truncated: bool `[n]`.
        earned: float64 `[n]`: the reward of the caller's seat that moved last.
        illegal: bool `[n]`: whether the caller's card was illegal.
    """

    observation: np.ndarray
    action_mask: np.ndarray
    player: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    earned: np.ndarray
    illegal: np.ndarray

    @property
    def ended(self) -> np.ndarray:
        return self.terminated | self.truncated

    @property
    def seen(self) -> dict[str, np.ndarray]:
        """The observations as Gymnasium has them."""
        return {"observation": self.observation, "action_mask": self.action_mask}


class OutputMaker:
    """Hands out new outputs, reusing an observation array only when nothing else refers to it.

    A large new array comes straight from the system, and touching its pages for the first time
    costs more than the step that fills them.
    """

    def __init__(self, rules: Rules, size: int) -> None:
        self._rules = rules
        self._size = size
        self._observation_arrays: list[np.ndarray] = []  # the last two that were made

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts empty: an unpickled array may not own its data, and so not count views."""
        return OutputMaker, (self._rules, self._size)

    def __call__(self, observe: bool = True) -> Outputs:
        earned = np.zeros(self._size)
        illegal = np.zeros(self._size, _BOOL)
        return Outputs._make((*self.for_a_step(observe), earned, illegal))

    def for_a_step(self, observe: bool = True) -> tuple[np.ndarray, ...]:
        """Only the arrays of a batch's `Step`."""
        size = self._size
        return (
            self._observations() if observe else _UNWANTED,
            np.empty((size, CARDS), _INT8) if observe else _UNWANTED,
            np.empty(size, _INT64),
            np.zeros((size, self._rules.players), _FLOAT32),
            np.zeros(size, _BOOL),
            np.zeros(size, _BOOL),
        )

    def _observations(self) -> np.ndarray:
        """A view of a free array. Whatever the user makes from a view refers to that array too."""
        arrays = self._observation_arrays
        for index in range(len(arrays)):
            if sys.getrefcount(arrays[index]) == _REFERENCES_IF_UNUSED:
                return arrays[index][:]
        shape = self._size, observation_size(self._rules.players)
        self._observation_arrays = [*arrays[-1:], np.empty(shape, np.int8)]
        return self._observation_arrays[-1][:]
