"""What a few bots can do besides playing. Each is a small protocol, with a test for it.

Who a bot is, and whom it has met, are in `identity.py`.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeGuard

import numpy as np

from lingerstone.envs.engine.bits import Card
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import View
from lingerstone.helpers.errors import InputError

from .bots import Bot, PolicyAddress, Turns
from .memory import Memory


class Scorer(Protocol):
    """It says what it thinks of every legal card, for hints, data sets and the replay page."""

    scores_are: str  # such as "probability"

    def opinion(self, view: View, memory: Memory) -> dict[Card, float]: ...


def has_scores(bot: object) -> TypeGuard[Scorer]:
    return getattr(bot, "scores_are", None) is not None


class Advice(NamedTuple):
    """What a network makes of `n` turns."""

    logits: np.ndarray  # float32 [n, 52], of which only the legal cards' count
    values: np.ndarray  # float32 [n]: its critic's, to the seat to move; NaN if it has none
    memory: Memory


class Adviser(Protocol):
    """It gives a search logits and values in place of a card."""

    temperature: float  # at which it draws its card from those logits

    def advise(self, turns: Turns, memory: Memory) -> Advice: ...


def gives_advice(bot: object) -> TypeGuard[Adviser]:
    return hasattr(bot, "advise")


class CompiledAdviser(Protocol):
    """It does the same for a kernel, as `agents/neural/advice.py` describes."""

    def compiled_adviser(self, rules: Rules) -> tuple[PolicyAddress, float]:
        """Where its machine code is, and its temperature."""


def gives_compiled_advice(bot: object) -> TypeGuard[CompiledAdviser]:
    return hasattr(bot, "compiled_adviser")


class Informed(Protocol):
    """It must be told who its rivals are."""

    def with_rivals(self, rivals: Sequence[Bot]) -> Bot:
        """The bot as it plays against these, going left from it."""


def needs_rivals(bot: object) -> TypeGuard[Informed]:
    return getattr(bot, "needs_rivals", False)


def refuse_if_untold(bot: Bot) -> None:
    """For a place where nobody can tell a bot who its rivals are."""
    name = bot.name
    if needs_rivals(bot):
        raise InputError(
            f"{name} can be told its rivals only as the agent that plays in evaluate, compare, "
            "suite or collect; as an opponent, a teacher or a hint, name them, as in "
            "lookahead:rivals=ducker"
        )


class ManyPlayers(Protocol):
    """It plays each episode as one of many players, who is then its seat's *occupant*.

    They are drawn by the episode's seed, so no observation or view may depend on them.
    """

    def occupant_in(self, seed: int, seat: int) -> Bot:
        """The occupant of one seat of one episode, as a bot that is nobody else."""

    def occupant_names(self, seeds: np.ndarray, seats: np.ndarray) -> list[str]:
        """What records call it, given `[n]` episodes' seeds and `[n]` seats."""


def is_many(bot: object) -> TypeGuard[ManyPlayers]:
    return hasattr(bot, "occupant_in")


def occupant_of(bot: Bot, seed: int, seat: int) -> Bot:
    """Who really plays where any bot sits."""
    return bot.occupant_in(seed, seat) if is_many(bot) else bot
