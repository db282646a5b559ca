"""One episode with its history: `Game` holds all of it, `View` one seat's share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from lingerstone.envs.engine import news
from lingerstone.envs.engine.bits import CARDS, RANKS
from lingerstone.envs.engine.state import BETWEEN_DEALS, FORFEITED
from lingerstone.envs.games.rules import Rules, blank_states, copy_states
from lingerstone.helpers.errors import InputError, whole_number
from lingerstone.helpers.seeds import checked_seed, derive_seed

from . import kernels as single
from .cards import NAMES, SUIT_WORDS, card_id, members, names
from .events import Event, SeenDeal, hide_draw, unpack
from .evidence import sample_packs
from .layout import observation_size
from .public_state import Table


class Stacking(NamedTuple):
    """A deal's deck and reshuffled stocks, chosen ahead."""

    deck: Sequence[int]
    stocks: Sequence[Sequence[int]] = ()


@dataclass
class Deal:
    dealer: int
    deck: list[int]
    shown: int
    news: list[int] = field(default_factory=list)
    stocks: list[list[int]] = field(default_factory=list)
    seen: dict[int, SeenDeal] = field(default_factory=dict)


class Game(Table):
    """An episode, hidden cards and all. Environments, records and `make_position` make these."""

    def __init__(
        self, rules: Rules, seed: int, dealer: int | None = None, stacked: Sequence[Stacking] = ()
    ) -> None:
        if not isinstance(rules, Rules):
            raise InputError("get a Game from an environment, a record or make_position")
        if any(tuple(sorted(one.deck)) != rules.deck for one in stacked):
            raise InputError(f"a deck must hold each of the table's {len(rules.deck)} cards once")
        self.rules = rules
        self._state = blank_states(rules, 1)
        self._stacked = stacked
        self._deals: list[Deal] = []
        self._next_seed = single.start(self._state, np.uint64(checked_seed(seed)))
        if dealer is not None:
            self._state["dealer"] = whole_number("dealer", dealer, 0, rules.players - 1)
            single.deal_deck(self._state)
        self._open_deal()

    @property
    def hands(self) -> tuple[tuple[int, ...], ...]:
        return tuple(map(members, self._read("hands")[: self.rules.players]))

    @property
    def stock(self) -> tuple[int, ...]:
        """Top card first."""
        return tuple(self._read("deck")[self._read("stock_top") : self._read("stock_end")])

    def play(self, card: int | str) -> None:
        """Play a card, by id or name. An illegal one raises ValueError and changes nothing."""
        card = card_id(card)
        if self._try(card) == single.REFUSED:
            raise InputError(refusal(self, card))

    def view(self, seat: int | None = None) -> "View":
        """What a seat knows; by default the seat to move."""
        seat = (
            self.player if seat is None else whole_number("seat", seat, 0, self.rules.players - 1)
        )
        state = copy_states(self._state)
        single.censor(state, seat)
        return View(self.rules, seat, state, tuple(self._seen(deal, seat) for deal in self._deals))

    def copy(self) -> "Game":
        """An independent game that continues identically."""
        twin = Game.__new__(Game)
        twin.__dict__.update(self.__dict__)
        twin._state = copy_states(self._state)
        last = self._deals[-1]
        current = Deal(last.dealer, last.deck, last.shown, [*last.news], [*last.stocks])
        twin._deals = [*self._deals[:-1], current]
        return twin

    __copy__ = copy

    def __deepcopy__(self, _memo: object) -> "Game":
        return self.copy()

    def __repr__(self) -> str:
        turn = "over" if self.is_over else f"player_{self.player} to move"
        return f"<Game: {self.rules}; {turn}>"

    def _try(self, card: int, deal_on: bool = True) -> int:
        """Play if legal, and return the engine's news or REFUSED."""
        happened = single.play_if_legal(self._state, card)
        if happened == single.REFUSED:
            return happened
        if happened & news.RESHUFFLED:
            happened = self._note_reshuffle(happened)
        self._deals[-1].news.append(happened)
        if happened & news.DEAL_OVER and deal_on:
            self._deal_on()
        return happened

    def _deal_on(self) -> None:
        if self._read("status") == BETWEEN_DEALS:
            single.next_deal(self._state)
            self._open_deal()

    def _open_deal(self) -> None:
        size = len(self.rules.deck)
        if len(self._deals) < len(self._stacked):
            self._state["deck"][0, :size] = self._stacked[len(self._deals)].deck
            single.deal_deck(self._state)
        self._deals.append(Deal(self.dealer, self._read("deck")[:size], self._read("shown")))

    def _note_reshuffle(self, happened: int) -> int:
        deal, number = self._deals[-1], len(self._deals) - 1
        stock = self._read("deck")[: self._read("stock_end")]
        chosen = self._stacked[number].stocks if number < len(self._stacked) else ()
        # Play that has left the recorded line may reshuffle other cards.
        if len(deal.stocks) < len(chosen) and sorted(chosen[len(deal.stocks)]) == sorted(stock):
            stock = list(chosen[len(deal.stocks)])
            happened = self._redraw(happened, stock)
        deal.stocks.append(stock)
        return happened

    def _redraw(self, happened: int, stock: Sequence[int]) -> int:
        single.redraw(self._state, unpack(happened).taker, np.array(stock, np.int8))
        return happened & ~(news.CARD_BITS << news.DRAWN) | stock[0] << news.DRAWN

    def _seen(self, deal: Deal, seat: int) -> SeenDeal:
        seen = deal.seen.get(seat)
        if seen is None:
            players = self.rules.players
            first = (seat - deal.dealer - 1) % players
            hand = sorted(deal.deck[first : players * self.rules.hand_size : players])
            seen = deal.seen[seat] = SeenDeal(deal.dealer, tuple(hand), deal.shown, ())
        if len(seen.news) < len(deal.news):
            fresh = tuple(hide_draw(happened, seat) for happened in deal.news[len(seen.news) :])
            seen = deal.seen[seat] = SeenDeal(*seen[:3], seen.news + fresh)
        return seen


class View(Table):
    """What one seat knows, and no more. It keeps no link to the game that it came from."""

    def __init__(
        self, rules: Rules, seat: int, state: np.ndarray, deals: tuple[SeenDeal, ...]
    ) -> None:
        self.rules, self.seat, self._state, self._deals = rules, seat, state, deals

    @property
    def hand(self) -> tuple[int, ...]:
        return members(self._read("hands")[self.seat])

    @property
    def observation(self) -> np.ndarray:
        return observe(self, self.seat)["observation"]

    @property
    def action_mask(self) -> np.ndarray:
        return observe(self, self.seat)["action_mask"]

    @property
    def history(self) -> tuple[Event, ...]:
        """Everything that this seat has seen in the episode, oldest first."""
        return tuple(self._events())

    def sample(self, seed: int | None = None) -> Game:
        """A game that this seat cannot tell from the real one, uniform over the deck orders."""
        seed = checked_seed(seed)
        stacked = []
        for number, deal in enumerate(self._deals):
            orders, _ = sample_packs(
                self.rules, self.seat, deal, derive_seed(seed, "past", number), 1
            )
            deck, *stocks = (order[0].tolist() for order in orders)
            stacked.append(Stacking(deck, stocks))
        game = Game(self.rules, derive_seed(seed, "future"), self._deals[0].dealer, stacked)
        for deal in self._deals:
            for happened in deal.news:
                game.play(unpack(happened).card)
        if self._read("status") == FORFEITED:
            single.forfeit(game._state)
        return game

    def __repr__(self) -> str:
        return f"<View of player_{self.seat}: {self.rules}; holding {names(self.hand)}>"

    def _events(self, first_deal: int = 0) -> Iterator[Event]:
        for deal in self._deals[first_deal:]:
            yield from deal.events()
        if self._read("status") == FORFEITED:
            yield Event("forfeit", self.player)


def observe(table: Table, seat: int) -> dict[str, Any]:
    observation = np.empty(observation_size(table.rules.players), np.int8)
    mask = np.empty(CARDS, np.int8)
    single.observe(table._state, seat, observation, mask)
    return {"observation": observation, "action_mask": mask}


def why_not(table: Table, card: int) -> str:
    """Which rule stops the seat to move from playing this card."""
    led = table._read("led")
    if not table._read("hands")[table.player] >> card & 1:
        return "it is not in the hand"
    if not table.trick:
        return "the first lead must be a trump"
    if table.legal[0] // RANKS == led:
        return f"{SUIT_WORDS[led]} were led, and a player who can follow suit must"
    return f"a player with no {SUIT_WORDS[led]} must play a trump"


def refusal(table: Table, card: int) -> str:
    if table.is_over:
        return f"cannot play {NAMES[card]}: the game is over"
    legal = ", ".join(f"{NAMES[card]} ({card})" for card in table.legal)
    problem = f"cannot play {NAMES[card]} ({card}): {why_not(table, card)}"
    return f"player_{table.player} {problem}; legal cards: {legal}"
