"""Generalised advantage estimation when one game's steps belong to several seats."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lingerstone.envs.engine.jit import kernel
from lingerstone.envs.engine.state import Array
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.validation import real_number


class _Steps(NamedTuple):
    """The arrays that `seat_advantages` takes, checked and in the types that its kernel takes."""

    seats: Array
    values: Array
    rewards: Array
    terminated: Array
    truncated: Array


def seat_advantages(
    seats: ArrayLike,
    values: ArrayLike,
    rewards: ArrayLike,
    terminated: ArrayLike,
    truncated: ArrayLike,
    gamma: float = 1.0,
    gae_lambda: float = 0.8,
) -> tuple[np.ndarray, np.ndarray]:
    """Work out advantages along each seat's own decisions, from a rollout of a batch.

    A seat's next value is that of its own next decision, and its reward is all that it earned
    until then, whoever moved. Its last decision before a truncation or the end of the rollout has
    no known outcome: that one is not usable, and earlier ones bootstrap from its value.

    A seat that has lost waits longest for its outcome, so dropping what is not usable would favour
    good moves. Give a rollout's last steps again in front of the next one, and learn from each
    decision when it is first usable.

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
    steps = _checked_steps(seats, values, rewards, terminated, truncated)
    gamma = float(real_number("gamma", gamma, 0, 1))
    gae_lambda = float(real_number("gae_lambda", gae_lambda, 0, 1))
    advantages = np.zeros_like(steps.values)
    usable = np.zeros(steps.values.shape, bool)
    _work_backward(steps, gamma, gae_lambda, advantages, usable)
    return advantages, usable


@kernel(allocates=True)
def _work_backward(
    steps: _Steps, gamma: float, gae_lambda: float, advantages: Array, usable: Array
) -> None:
    """Fill `advantages` and `usable`, going through each game from its last step to its first."""
    length, games, players = steps.rewards.shape
    for game in range(games):
        # What lies ahead of each seat, seen from the step that the loop has come back to.
        earned = np.zeros(players)  # its rewards, up to its next decision
        next_value = np.zeros(players)  # of that decision
        next_advantage = np.zeros(players)
        has_outcome = np.zeros(players, np.bool_)  # it decides again, or its episode terminates

        for step in range(length - 1, -1, -1):
            terminated = steps.terminated[step, game]
            if terminated or steps.truncated[step, game]:  # all that followed was another episode
                earned[:] = 0
                next_value[:] = 0
                next_advantage[:] = 0
                has_outcome[:] = terminated
            for seat in range(players):
                earned[seat] += steps.rewards[step, game, seat]

            mover = steps.seats[step, game]
            value = steps.values[step, game]
            if has_outcome[mover]:
                td_error = earned[mover] + gamma * next_value[mover] - value
                advantages[step, game] = td_error + gamma * gae_lambda * next_advantage[mover]
                usable[step, game] = True

            earned[mover] = 0
            next_value[mover] = value
            next_advantage[mover] = advantages[step, game]
            has_outcome[mover] = True


def _checked_steps(*given: ArrayLike) -> _Steps:
    """Refuse what the kernel, which checks no bounds, could not safely read."""
    steps = _Steps(*map(_as_array, given))
    shape = steps.seats.shape
    other_shapes = (
        steps.values.shape,
        steps.rewards.shape[:-1],
        steps.terminated.shape,
        steps.truncated.shape,
    )
    if len(shape) != 2 or any(other != shape for other in other_shapes):
        raise InputError(
            "seats, values and the flags must be [steps, games], and rewards [steps, games, "
            f"players], not {', '.join(str(list(array.shape)) for array in steps)}"
        )

    players = steps.rewards.shape[2]
    are_whole = steps.seats.dtype.kind in "iu"
    if not are_whole or (steps.seats < 0).any() or (steps.seats >= players).any():
        raise InputError(f"seats must be whole numbers from 0 to {players - 1}")

    real = np.float32 if steps.values.dtype == np.float32 else np.float64
    return _Steps(
        seats=np.ascontiguousarray(steps.seats, np.int64),
        values=np.ascontiguousarray(steps.values, real),
        rewards=np.ascontiguousarray(steps.rewards, real),
        terminated=np.ascontiguousarray(steps.terminated, bool),
        truncated=np.ascontiguousarray(steps.truncated, bool),
    )


def _as_array(given: Any) -> np.ndarray:
    if hasattr(given, "detach"):  # a torch tensor, perhaps on a GPU
        given = given.detach().cpu()
    return np.asarray(given)
