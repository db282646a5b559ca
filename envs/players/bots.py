"""The one interface through which the library asks any agent for its cards.

Users write `act` or `act_batch`, with or without memory. `users_bots.as_bot` wraps such an agent
in a `Bot` once, where it enters the library, and our own agents are bots from the start. All other
code reads what a bot declares, and never looks at what kind of agent is behind it.

A bot only plays, and holds nothing about any game. It is handed a memory and returns the next one,
and the classes in `asking.py` keep those memories between turns. What a few bots can do besides is
in `abilities.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from lingerstone.envs.core import kernels
from lingerstone.envs.core.store import FIRST_ROW, GameStore
from lingerstone.envs.engine.bits import Card
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import View, Views
from lingerstone.helpers.errors import InputError, brief
from lingerstone.helpers.seeds import checked_seed

from .copying import HoldsNoGame
from .memory import Memory, join_rows, take_rows

NO_CARD = -1
PolicyAddress: TypeAlias = tuple[int, int]  # of a CompiledPolicy, and of its parameters


@dataclass
class Turns:
    """The games in which a bot is asked to move now.

    Attributes:
        store: The games. It may hold every hand, so it is never shown to a user's code.
        rows: int64 `[n]`: which of the store's games are meant.
        views: What each seat to move knows, if the bot `needs_history`.
        threads: How many the bot may use.
        strict: Whether an illegal answer is an error. If not, the bot gives NO_CARD for it.
        rivals: Only for a bot that `needs_rivals`: who really has the other seats of each game,
            going left. It is None where that is not known.
    """

    store: GameStore
    rows: np.ndarray
    views: Any = None
    threads: int = 1
    strict: bool = True
    rivals: "Sequence[Sequence[Bot]] | None" = None


class Bot(ABC):
    """An agent as the library sees it: how to ask it, and its cards. All this is internal."""

    name: str
    needs_history: bool = True  # whether it reads views, and not only the engine's states
    takes_batches: bool = True  # whether it gains from being asked about many games at once
    largest_batch: int | None = None
    asked_when_forced: bool = False  # whether it is asked when only one card is legal
    has_memory: bool = False
    home_rules: Rules | None = None  # of the table that it was trained at, if that is known

    @property
    def agent(self) -> Any:
        """Internal: the object that plays. Two bots for the same object are the same opponent."""
        return self

    @abstractmethod
    def choose(self, turns: Turns, memory: Memory) -> tuple[np.ndarray, Memory]:
        """Internal: a card for each of `n` turns, as int64 `[n]`, and the next memory."""

    @abstractmethod
    def choose_one(self, view: View, memory: Memory) -> tuple[Card, Memory]:
        """Internal: a legal card for a game that no arena runs, and the next memory."""

    def first_memory(self, seeds: np.ndarray) -> Memory:
        """Internal: a row of memory for each of these games, whose seeds tell nothing of cards."""
        return None

    def compiled_policy(self, rules: Rules) -> PolicyAddress | None:
        """Internal: where its machine code is, if a kernel can ask it without Python."""
        return None

    def reads_earlier_deals(self, rules: Rules) -> bool:
        """Internal: whether what it saw before the deal in progress could change its card."""
        return self.needs_history and not self.knows_only_single_deals(rules)

    def knows_only_single_deals(self, rules: Rules) -> bool:
        """Internal: whether it would be shown a match here, having been trained on single deals.

        It only ever saw zeros for the totals and the deals left, and no earlier deal. Shown more it
        would play worse, by chance, and its curve would seem to rise or fall.
        """
        home = self.home_rules
        return home is not None and self.needs_history and rules.is_match and not home.is_match

    def check_fit(self, rules: Rules) -> list[str]:
        """Internal: refuse a table that it cannot play, and give notes on one that it can."""
        return []

    def reseeded(self, seed: int) -> "Bot":
        """Internal: the bot to seat after a seeded reset. Most are the same as before."""
        return self


class BuiltInAgent(Bot, HoldsNoGame):
    """One of our own agents. A subclass gives `compiled_policy`, or else overrides `choose`.

    In an arena its random choices come from each game's own stream, so that a game's result
    depends on that game's seed alone. In `act` and `act_batch` they come from the agent's seed.
    """

    needs_history = False
    scores_are: str | None = None  # what its public `scores` gives, if it has that

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng(checked_seed(seed))

    def act(self, view: View, memory: Memory = None) -> Any:
        """A legal card for the seat whose view this is; with memory, `(card, memory)`."""
        require_turn(view)
        self.check_fit(view.rules)
        if self.knows_only_single_deals(view.rules):
            [view], memory = self._as_in_training(Views.of(view), memory)
        card, memory = self.choose_one(view, memory)
        return (card, memory) if self.has_memory else card

    def act_batch(self, views: Views, memory: Memory = None) -> Any:
        """int64 `[n]`: a legal card for each view, or -1 where it has none.

        With memory, `(cards, memory)`.
        """
        if not isinstance(views, Views):
            raise InputError(f"act_batch takes Views, as from batch.views(), not {brief(views)}")
        self.check_fit(views.rules)
        cards, memory = self._choose_in_views(*self._as_in_training(views, memory))
        return (cards, memory) if self.has_memory else cards

    def choose(self, turns: Turns, memory: Memory) -> tuple[np.ndarray, Memory]:
        """Internal: ask the compiled policy, in the games that are not over."""
        states = turns.store.states
        policy = self.compiled_policy(turns.store.rules)
        assert policy, "an agent that is not compiled must override this method"
        playing = states["legal"][turns.rows] != 0
        cards = np.full(len(turns.rows), NO_CARD)
        cards[playing] = kernels.ask_policy(states, turns.rows[playing], *policy)
        return cards, memory

    def choose_one(self, view: View, memory: Memory) -> tuple[Card, Memory]:
        """Internal: as `Bot.choose_one`."""
        policy = self.compiled_policy(view.rules)
        if policy:  # the common case, which is spared the making of Views
            states = view.stored().states
            states["player_stream"] = self._random.bit_generator.random_raw()
            return kernels.ask_policy(states, FIRST_ROW, *policy).item(), memory
        cards, memory = self._choose_in_views(Views.of(view), memory)
        return cards.item(), memory

    def opinion(self, view: View, memory: Memory) -> dict[Card, float]:
        """Internal: what the agent's public `scores` gives."""
        scores = self.scores  # type: ignore[attr-defined]
        found = scores(view, memory) if self.has_memory else scores(view)
        return {card: float(found[card]) for card in view.legal}

    def _as_in_training(self, views: Views, memory: Memory) -> tuple[Views, Memory]:
        """What `asking.py` does for a bot of single deals, where its owner asks it directly."""
        if not self.knows_only_single_deals(views.rules):
            return views, memory
        views = views.asked_with(skips_forced=not self.asked_when_forced)
        alone = views.as_if_alone()
        begins = alone.first_ask & ~views.first_ask
        if memory is not None and begins.any():
            first = self.first_memory(self._random.integers(2**32, size=len(views)))
            rows = np.arange(len(views)) + len(views) * begins
            memory = take_rows(join_rows([memory, first]), rows)
        return alone, memory

    def _choose_in_views(self, views: Views, memory: Memory) -> tuple[np.ndarray, Memory]:
        store = self._store_for(views)
        return self.choose(Turns(store, np.arange(len(views)), views), memory)

    def _store_for(self, views: Views) -> GameStore:
        """The states behind some views. A view has no random stream, so each gets one of ours."""
        store = views.stored()
        store.states["player_stream"][:, 0] = self._random.bit_generator.random_raw(len(views))
        return store


def require_turn(view: View) -> None:
    """Refuse anything but the view of a seat that is to move."""
    if not isinstance(view, View):
        raise InputError(
            f"an agent acts on a View, as from env.view(), not a {type(view).__name__}"
        )
    if view.is_over or view.player != view.seat:
        why = "the game is over" if view.is_over else f"player_{view.player} is to move"
        raise InputError(f"player_{view.seat} cannot act: {why}")


def table_name(bots: Sequence[Bot]) -> str:
    """`basic` if one agent has all these seats, and otherwise `basic+counter+random`."""
    if all(bot.agent is bots[0].agent for bot in bots):
        bots = bots[:1]
    return "+".join(bot.name for bot in bots)
