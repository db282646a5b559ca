"""What is hidden from the seats to move in an arena, as labels for a loss.

Who sits in a seat can come from the episode's seed, which gives away every card. So none of this
may reach a policy.
"""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

import numpy as np

from lingerstone.envs.batched.batch import SELF
from lingerstone.envs.batched.kernels import CALLER

from .bots import Bot
from .roster import Roster


@runtime_checkable
class PlaysStyles(Protocol):
    """A bot that plays each episode as one of a short list of classes, which a loss can predict."""

    styles: tuple[str, ...]  # the spec of each named style, or family of strangers

    def styles_drawn(self, seeds: np.ndarray, seats: np.ndarray) -> np.ndarray:
        """int64 `[n]`: the index into `styles` in each of these episodes and seats."""


def number_styles(bot: Bot, name: str, labels: dict[str, int]) -> np.ndarray:
    """The label of each of a bot's styles, or else of its name. New ones are added to `labels`."""
    names = bot.styles if isinstance(bot, PlaysStyles) else (name,)
    return np.array([labels.setdefault(name, len(labels)) for name in names])


def labels_of_seats(
    roster: Roster,
    labels_of: Callable[[Bot], np.ndarray],
    agents: np.ndarray,
    seeds: np.ndarray,
    seats: np.ndarray,
) -> np.ndarray:
    """Who sat in some seats, given three arrays of one shape, which the result has too.

    Args:
        roster: Of the arena where they sat.
        labels_of: Gives a bot's labels, as from `number_styles`.
        agents: The number of each seat's agent in the roster.
        seeds: The seed of each seat's episode.
        seats: Which seat it was.
    """
    labels = np.full(agents.shape, SELF, np.int64)
    for number in np.flatnonzero(np.bincount(agents.ravel())).tolist():
        if number != CALLER:
            bot = roster.members[number].bot
            own_labels = labels_of(bot)
            its = agents == number
            if isinstance(bot, PlaysStyles) and len(own_labels) > 1:
                own_labels = own_labels[bot.styles_drawn(seeds[its], seats[its])]
            labels[its] = own_labels
    return labels
