"""What a user's agent must be. The library sees every agent through a `Bot`; see `bots.py`."""

from collections.abc import Sequence
from typing import Any, Protocol

from numpy.typing import ArrayLike

from lingerstone.envs.objects import View, Views
from lingerstone.helpers.errors import UsersCodeError


class Agent(Protocol):
    """An agent that is asked for one card at a time, at every one of its turns.

    Each seat of each episode gets a copy of it, which shares its weights. So it may keep anything
    on `self`, and nothing that it keeps there reaches the original.

    It may also have a `name` for reports, and `scores(view)`, a number for each legal card id.
    `trained_against` lists the opponents that it has met, as any spec, table or pool, and
    `trained_on` is the `Rules` that it learned by. If it has `initial_memory(n)`, it is not copied:
    `act` then takes a memory too, and returns the next one beside its card.
    """

    def act(self, view: View) -> int | str:
        """A legal card, by id or name."""


class BatchAgent(Protocol):
    """An agent that is asked for many cards at once. It goes wherever an `Agent` goes."""

    def act_batch(self, views: Views) -> ArrayLike | Sequence[int | str | None]:
        """A legal card for each view, by id or name, in an array, tensor or list.

        No view has a forced play. None, or text that names no card, is an illegal answer.
        """


class AgentWithMemory(Protocol):
    """An agent that is handed its memory of one seat of one game, and returns the next.

    It has `act_batch(views, memory)`, which returns `(cards, memory)`; or `act(view, memory)`,
    which gets a memory of one row and returns `(card, memory)`.
    """

    def initial_memory(self, n: int) -> Any:
        """`n` rows: an array, tensor or list, or a tuple or dict of those."""


AnyAgent = Agent | BatchAgent | AgentWithMemory


class AgentError(UsersCodeError):
    """An agent chose a card that it may not, or raised an exception: this one's cause."""
