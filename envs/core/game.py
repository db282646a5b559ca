"""One episode, hidden cards and all."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import InputError, whole_number
from lingerstone.helpers.seeds import checked_seed

from . import kernels
from .cards import card_id, members
from .events import Event, RecordedDeal, events_in, last_deal, plan_words, recorded_deals
from .public_state import PublicState
from .setups import Setup
from .store import FIRST_ROW, GameStore
from .view import View, refusal


class Stacking(NamedTuple):
    """A deal's deck and reshuffled stocks, chosen ahead."""

    deck: Sequence[int]
    stocks: Sequence[Sequence[int]] = ()
    setup: Setup | None = None  # only for the first


class Game(PublicState):
    """An episode with nothing hidden. Environments, records and `make_position` make these."""

    store: GameStore  # internal

    def __init__(
        self, rules: Rules, seed: int, dealer: int | None = None, stacked: Sequence[Stacking] = ()
    ) -> None:
        if not isinstance(rules, Rules):
            raise InputError("get a Game from an environment, a record or make_position")
        plans = []
        for deal, (deck, stocks, _) in enumerate(stacked):
            if tuple(sorted(deck)) != rules.deck:
                raise InputError(
                    f"a deck must hold each of the table's {len(rules.deck)} cards once"
                )
            for number, order in enumerate([deck, *stocks][:256]):
                if len(set(order) & set(rules.deck)) == len(order):
                    plans.append(plan_words(deal, number, np.array([order])))
        dealer = -1 if dealer is None else whole_number("dealer", dealer, 0, rules.players - 1)
        setup = stacked[0].setup if stacked else None
        self._attach(GameStore.dealt(rules, 1, checked_seed(seed), dealer, plans, setup=setup))

    @classmethod
    def on(cls, store: GameStore) -> "Game":
        """Internal: the game in a store of one row, which the two then share."""
        return cls.__new__(cls)._attach(store)  # noqa: SLF001

    def detach(self) -> None:
        """Internal: move to a store of its own, before the one that it shares is dealt again."""
        self._attach(self.store.extract())

    def _attach(self, store: GameStore) -> "Game":
        self.store, self.rules, self._state = store, store.rules, store.memory
        return self

    @property
    def hands(self) -> tuple[tuple[int, ...], ...]:
        """Each seat's cards."""
        return tuple(map(members, self._read_each("hands")))

    @property
    def stock(self) -> tuple[int, ...]:
        """The cards left to draw, top card first."""
        return self._read_stock()

    @property
    def deals(self) -> tuple[RecordedDeal, ...]:
        """Each deal so far, with its deck and the cards played."""
        return recorded_deals(self.store.log_of())

    def play(self, card: int | str) -> None:
        """Play a card, by id or name. An illegal one raises `InputError` and changes nothing."""
        card = card_id(card)
        if self.store.try_play(card) == kernels.REFUSED:
            raise InputError(refusal(self.view(), card))

    def view(self, seat: int | None = None) -> View:
        """What a seat knows; by default the seat to move."""
        seat = (
            self.player if seat is None else whole_number("seat", seat, 0, self.rules.players - 1)
        )
        seen = self.store.censor(FIRST_ROW, np.array([seat], np.int64))
        return View.of(self.rules, seat, seen, 0)

    def events(self, seat: int | None = None, this_deal: bool = False) -> list[Event]:
        """Internal: a seat's history, or with no seat one in which every draw shows."""
        if seat is None:
            seen = kernels.open_log(self.store.states, self.store.log_of())
        else:
            seen = self.view(seat).log()
        forfeit = [Event("forfeit", self.player)] * (self.ending == "forfeited")
        return [*events_in(last_deal(seen) if this_deal else seen), *forfeit]

    def copy(self) -> "Game":
        """An independent game that continues identically."""
        return Game.on(self.store.extract())

    __copy__ = copy

    def __deepcopy__(self, _memo: object) -> "Game":
        return Game.on(copy.deepcopy(self.store.extract()))  # one that shares not even its past

    def __repr__(self) -> str:
        turn = "over" if self.is_over else f"player_{self.player} to move"
        return f"<Game: {self.rules}; {turn}>"
