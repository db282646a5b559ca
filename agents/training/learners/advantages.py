"""Generalised advantage estimation when one game's steps belong to several seats."""

import numpy as np


def seat_advantages(
    seats: np.ndarray,
    values: np.ndarray,
    rewards: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    gamma: float,
    gae_lambda: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Advantages along each seat's own decisions, and which of them are usable.

    Arrays are [step, game]; `rewards` is [step, game, seat] and holds what every seat earned
    between one step and the next. A seat's last decision before a truncation or the end of the
    rollout has no known outcome. It is not usable, and earlier ones bootstrap from its value.
    """
    games = np.arange(seats.shape[1])
    advantages, usable = np.zeros_like(values), np.zeros(values.shape, bool)
    earned, next_value, next_advantage = np.zeros((3, *rewards.shape[1:]), values.dtype)
    has_outcome = np.zeros(rewards.shape[1:], bool)
    for step in reversed(range(len(seats))):
        ended = np.flatnonzero(terminated[step] | truncated[step])
        earned[ended] = next_value[ended] = next_advantage[ended] = 0
        has_outcome[ended] = terminated[step, ended, None]
        earned += rewards[step]

        mover = games, seats[step]
        delta = earned[mover] + gamma * next_value[mover] - values[step]
        usable[step] = has_outcome[mover]
        advantages[step] = usable[step] * (delta + gamma * gae_lambda * next_advantage[mover])
        earned[mover], has_outcome[mover] = 0, True
        next_value[mover], next_advantage[mover] = values[step], advantages[step]
    return advantages, usable
