"""One episode, hidden cards and all."""

import copy
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from lingerstone.envs.engine.bits import Card
from lingerstone.envs.engine.log_words import MOST_PLANNED_SHUFFLES
from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import InputError, whole_number
from lingerstone.helpers.seeds import checked_seed

from . import kernels
from .cards import card_id, members
from .events import Event, RecordedDeal, events_in, last_deal, recorded_deals
from .plans import plan_words
from .public_state import PublicState
from .setups import Setup
from .store import GameStore
from .view import ViewBase, refusal

PLAYED_ON = (
    "a card was played on env.game, so the environment has lost its place. "
    "Call reset(), and try cards out on env.game.copy()"
)


class Stacking(NamedTuple):
    """One deal's cards, chosen ahead.

    Attributes:
        deck: Top card first.
        stocks: The order of each reshuffled stock.
        setup: What is public, if the deal begins in progress. Only an episode's first deal can.
    """

    deck: Sequence[Card]
    stocks: Sequence[Sequence[Card]] = ()
    setup: Setup | None = None


class GameBase(PublicState):
    """All of a `Game` but its views. See `envs/objects.py`."""

    store: GameStore  # internal
    played_on = False  # internal: whether `play` has moved it on, which no environment would know

    def __init__(
        self, rules: Rules, seed: int, dealer: int | None = None, stacked: Sequence[Stacking] = ()
    ) -> None:
        if not isinstance(rules, Rules):
            raise InputError("get a Game from an environment, a record or make_position")
        plans = _plans_for(rules, stacked)
        if dealer is None:
            dealer = kernels.DEALER_BY_RULE
        else:
            dealer = whole_number("dealer", dealer, 0, rules.players - 1)
        setup = stacked[0].setup if stacked else None
        self._attach(GameStore.dealt(rules, 1, checked_seed(seed), dealer, plans, setup=setup))

    @classmethod
    def on(cls, store: GameStore) -> Self:
        """Internal: the game in a store of one row. A play in either shows in both."""
        game = cls.__new__(cls)
        game._attach(store)  # noqa: SLF001
        return game

    def detach(self) -> None:
        """Internal: move to a store of its own, before the one that it shares is dealt again."""
        self._attach(self.store.extract())

    def _attach(self, store: GameStore) -> None:
        self.store = store
        self.rules = store.rules
        self._state = store.memory

    @property
    def hands(self) -> tuple[tuple[int, ...], ...]:
        """Each seat's cards."""
        return tuple(map(members, self._read_each("hands")))

    @property
    def stock(self) -> tuple[int, ...]:
        """The cards left to draw, top card first."""
        return self._read_all("deck")[self._read("stock_top") : self._read("stock_end")]

    @property
    def deals(self) -> tuple[RecordedDeal, ...]:
        """Each deal so far, with its deck and the cards played."""
        return recorded_deals(self.store.log_of())

    def play(self, card: int | str) -> None:
        """Play a card, by id or name. An illegal one raises `InputError` and changes nothing."""
        card = card_id(card)
        if self.store.try_play(card) == kernels.REFUSED:
            raise InputError(refusal(ViewBase.in_row(self.store, 0), card))
        self.played_on = True

    def events(self, seat: int | None = None, this_deal: bool = False) -> list[Event]:
        """Internal: a seat's history; or, with no seat, one in which every draw shows."""
        if seat is None:
            seen = kernels.open_log(self.store.states, self.store.log_of())
        else:
            seen = ViewBase.in_row(self.store, 0, seat).log()
        if this_deal:
            seen = last_deal(seen)
        events = list(events_in(seen))
        if self.ending == "forfeited":
            events.append(Event("forfeit", self.player))
        return events

    def copy(self) -> Self:
        """An independent game that continues identically."""
        return self.on(self.store.extract())

    __copy__ = copy

    def __deepcopy__(self, _memo: object) -> Self:
        # A plain copy may share the log so far, which never changes. This one shares nothing.
        return self.on(copy.deepcopy(self.store.extract()))

    def __repr__(self) -> str:
        turn = "over" if self.is_over else f"player_{self.player} to move"
        return f"<Game: {self.rules}; {turn}>"


def _plans_for(rules: Rules, stacked: Sequence[Stacking]) -> list[np.ndarray]:
    """The plans that make a game follow these decks and stocks.

    A stock that is not distinct cards of this table could match no reshuffle, and is left out.
    """
    plans = []
    for deal, stacking in enumerate(stacked):
        if tuple(sorted(stacking.deck)) != rules.deck:
            raise InputError(f"a deck must hold each of the table's {len(rules.deck)} cards once")
        orders = [stacking.deck, *stacking.stocks][:MOST_PLANNED_SHUFFLES]
        for shuffle, order in enumerate(orders):
            if len(set(order) & set(rules.deck)) == len(order):
                plans.append(plan_words(deal, shuffle, np.array([order])))
    return plans
