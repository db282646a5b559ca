"""Generalised advantage estimation when one game's steps belong to several seats."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lingerstone.envs.engine.jit import kernel
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.validation import real_number


def seat_advantages(
    seats: ArrayLike,
    values: ArrayLike,
    rewards: ArrayLike,
    terminated: ArrayLike,
    truncated: ArrayLike,
    gamma: float = 1.0,
    gae_lambda: float = 0.8,
) -> tuple[np.ndarray, np.ndarray]:
    """Advantages along each seat's own decisions, from a rollout of a batch.

    A seat's next value is that of its own next decision, and its reward is all that it earned
    until then, whoever moved. Its last decision before a truncation or the end of the rollout has
    no known outcome: that one is not usable, and earlier ones bootstrap from its value.

    Args:
        seats: `[steps, games]`: who chose, which is `step.player` before the step.
        values: `[steps, games]`: the critic's value of that position, to that seat.
        rewards: `[steps, games, players]`: `step.rewards` after the step.
        terminated: `[steps, games]`: `step.terminated` after the step.
        truncated: `[steps, games]`: `step.truncated` after the step.
        gamma: The discount, for each decision of the same seat.
        gae_lambda: From 0 for one-step errors, to 1 for whole returns.

    Returns:
        The advantages, and bool `[steps, games]` for those that are usable. The critic's targets
        are `advantages + values`.
    """
    seats, values, rewards, terminated, truncated = _checked(
        seats, values, rewards, terminated, truncated
    )
    gamma, gae_lambda = (
        real_number("gamma", gamma, 0, 1),
        real_number("gae_lambda", gae_lambda, 0, 1),
    )
    advantages, usable = np.zeros_like(values), np.zeros(values.shape, bool)
    _work_backward(
        seats,
        values,
        rewards,
        terminated,
        truncated,
        1.0 * gamma,
        1.0 * gae_lambda,
        advantages,
        usable,
    )
    return advantages, usable


@kernel
def _work_backward(
    seats: Any, values: Any, rewards: Any, terminated: Any, truncated: Any,
    gamma: float, gae_lambda: float, advantages: Any, usable: Any,
) -> None:  # fmt: skip
    steps, games, players = rewards.shape
    for game in range(games):
        earned, next_value, next_advantage = np.zeros(players), np.zeros(players), np.zeros(players)
        has_outcome = np.zeros(players, np.bool_)
        for step in range(steps - 1, -1, -1):
            for seat in range(players):
                if terminated[step, game] or truncated[step, game]:
                    earned[seat] = next_value[seat] = next_advantage[seat] = 0
                    has_outcome[seat] = terminated[step, game]
                earned[seat] += rewards[step, game, seat]
            mover, value = seats[step, game], values[step, game]
            if has_outcome[mover]:
                delta = earned[mover] + gamma * next_value[mover] - value
                advantages[step, game] = delta + gamma * gae_lambda * next_advantage[mover]
                usable[step, game] = True
            earned[mover], has_outcome[mover] = 0, True
            next_value[mover], next_advantage[mover] = value, advantages[step, game]


def _checked(*given: Any) -> list[np.ndarray]:
    arrays = [np.asarray(one.detach().cpu() if hasattr(one, "detach") else one) for one in given]
    seats, values, rewards, *flags = arrays
    shapes = [seats.shape, values.shape, rewards.shape[:-1], *(flag.shape for flag in flags)]
    if seats.ndim != 2 or len(set(shapes)) > 1:
        raise InputError(
            "seats, values and the flags must be [steps, games], and rewards [steps, games, "
            f"players], not {', '.join(str(list(array.shape)) for array in arrays)}"
        )
    if seats.dtype.kind not in "iu" or ((seats < 0) | (seats >= rewards.shape[2])).any():
        raise InputError(f"seats must be whole numbers from 0 to {rewards.shape[2] - 1}")
    real = np.float32 if values.dtype == np.float32 else np.float64
    kinds = np.int64, real, real, bool, bool
    return [np.ascontiguousarray(array, kind) for array, kind in zip(arrays, kinds, strict=True)]
