"""Game records: one episode as one line of JSON. docs/records.md describes the format."""

import functools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np

from lingerstone.envs.core.cards import (
    NAMES,
    SUIT_LETTERS,
    card_id,
    distinct_cards,
    members,
    names,
    split_cards,
)
from lingerstone.envs.core.decks import checked_deck
from lingerstone.envs.core.events import RecordedDeal, SetUpDeal, unpack
from lingerstone.envs.core.game import Game, Stacking
from lingerstone.envs.core.mid_deal import read_position
from lingerstone.envs.core.public_state import ENDINGS
from lingerstone.envs.core.view import refusal
from lingerstone.envs.engine import news
from lingerstone.envs.games.rules import Rules, make_rules
from lingerstone.helpers.errors import InputError, brief
from lingerstone.helpers.seeds import is_list
from lingerstone.helpers.validation import (
    Settings,
    choice,
    plain_keys,
    real,
    require_version,
    validate,
    whole,
)

from .decoding import Script, deal_script, decode, stated_result

VERSION = 2  # only a record that begins from a position needs it; others are written as 1


class Position(NamedTuple):
    """A `game` just before a card was played, and that `card`."""

    game: Game
    card: int


class Decisions(NamedTuple):
    """One row for each of the `n` cards played.

    Attributes:
        observation: int8 `[n, size]`, for the seat that played.
        action_mask: int8 `[n, 52]`.
        action: int64 `[n]`: the card.
        seat: int64 `[n]`.
        returns: float32 `[n]`: what that seat earned from this play to the end of the record.
    """

    observation: np.ndarray
    action_mask: np.ndarray
    action: np.ndarray
    seat: np.ndarray
    returns: np.ndarray


@dataclass(frozen=True)
class Record:
    """One episode, finished or not, with every card. It replays without the random generator.

    Attributes:
        rules: The table's rules.
        seats: A name for each seat.
        deals: Each deal's dealer, deck, plays and reshuffles.
        ending: `finished`, `truncated`, `forfeited` or `unfinished`.
        winners: The seats that won the episode.
        totals: Each seat's payoffs.
    """

    rules: Rules
    seats: tuple[str, ...]
    deals: tuple[RecordedDeal, ...]
    ending: str
    winners: tuple[int, ...]
    totals: tuple[float, ...]

    @classmethod
    def of(cls, game: Game, seats: Sequence[str] | None = None) -> "Record":
        """The record of a game so far, with a name for whoever sat in each seat."""
        if not isinstance(game, Game):
            raise InputError(f"a record is made of a Game, such as env.game, not {brief(game)}")
        players = game.rules.players
        seats = [f"player_{seat}" for seat in range(players)] if seats is None else seats
        if not is_list(seats) or len(seats) != players:
            raise InputError(f"{players} players need {players} seat names, not {brief(seats)}")
        return cls(game.rules, tuple(map(str, seats)), game.deals, *_result(game))

    def replay(self) -> Game:
        """The game at the end of the record. Raises ValueError where it breaks the rules."""
        game = self._start()
        for _ in self._moves(game):
            pass
        return game

    def positions(self) -> Iterator[Position]:
        """Each position in turn, as a game of its own, with the card played from it."""
        game = self._start()
        return (Position(game.copy(), card) for card in self._moves(game))

    def arrays(self) -> Decisions:
        """Every play as arrays, to learn from."""
        columns, faulty = decode(
            self.rules, [self.script()._replace(seats=("",) * self.rules.players)]
        )
        if faulty >= 0:
            self.replay()  # says where
        return Decisions(*(columns[name] for name in Decisions._fields))

    def script(self) -> Script:
        """Internal: in the form that `decode` takes."""
        text = [
            deal_script(
                deal.dealer, names(deal.deck), names(deal.plays), map(names, deal.reshuffles)
            )
            for deal in self.deals
        ]
        start = bytes(self._start().store.memory) if self.deals[0].setup else b""
        result = stated_result(self.ending, tuple(self.winners), tuple(self.totals))
        return Script("".join(text), result, self.seats, start)

    def to_json(self) -> str:
        """One line, with no newline at its end."""
        deals = [_written(self.rules, deal) for deal in self.deals]
        version = VERSION if self.deals[0].setup else 1
        result = {"ending": self.ending, "winners": self.winners, "totals": self.totals}
        table = {"game": self.rules.game, "rules": self.rules.options, "seats": self.seats}
        return json.dumps({"version": version, **table, "deals": deals, "result": result})

    @classmethod
    def from_json(cls, line: str | bytes) -> "Record":
        """Read one line, and check it against the rules."""
        if not isinstance(line, str | bytes | bytearray):
            raise InputError(f"a record is read from a line of text, not {brief(line)}")
        line = line if isinstance(line, str) else line.decode(errors="replace")
        try:
            fields = json.loads(line.lstrip("\ufeff"), object_pairs_hook=plain_keys)
        except json.JSONDecodeError as error:
            hint = ""
            if line.count("{") > line.count("}"):
                hint = "; the line seems to be cut off, and a record takes just one line"
            elif line.rstrip().endswith(",") and error.msg == "Extra data":
                hint = "; remove the comma at the end of the line"
            raise InputError(
                f"not valid JSON at column {error.colno} ({error.msg}){hint}"
            ) from None
        except (RecursionError, ValueError) as error:
            raise InputError(f"not a record: {error}") from None
        require_version(fields, VERSION, "record")
        stored = validate(_Stored, fields)
        rules = _rules_from(json.dumps([stored.game, stored.rules]))
        if len(stored.seats) != rules.players or not stored.deals:
            raise InputError(f"a record needs {rules.players} seat names and at least one deal")
        deals = tuple(
            _read_deal(rules, deal, number) for number, deal in enumerate(stored.deals, 1)
        )
        result = stored.result
        record = cls(
            rules, stored.seats, deals, result.ending, tuple(sorted(result.winners)), result.totals
        )
        record.replay()
        return record

    def _start(self) -> Game:
        stacked = [Stacking(deal.deck, deal.reshuffles, deal.setup) for deal in self.deals]
        return Game(self.rules, 0, self.deals[0].dealer, stacked)

    def _moves(self, game: Game) -> Iterator[int]:
        """Yield each card and then play it, checking all that the record says on the way."""
        for number, deal in enumerate(self.deals, 1):
            if game.deal + 1 != number:
                why = "the episode is over" if game.is_over else "the deal before it is unfinished"
                raise InputError(f"deal {number} cannot begin: {why}")
            if deal.dealer != game.dealer:
                raise InputError(f"deal {number} is dealt by seat {game.dealer}, not {deal.dealer}")
            reshuffles = happened = 0
            for move, card in enumerate(deal.plays, 1):
                try:
                    if happened & news.DEAL_OVER:
                        raise InputError("the deal is already over")
                    if card not in game.legal:
                        raise InputError(refusal(game.view(), card))
                    yield card
                    happened = game.store.try_play(card, deal_on=False)
                    if happened & news.RESHUFFLED:
                        stock = unpack(happened).drawn, *game.stock
                        _check_reshuffle(stock, deal.reshuffles[reshuffles:])
                        reshuffles += 1
                except InputError as error:
                    raise InputError(f"deal {number}, move {move}: {error}") from None
            if game.between_deals:
                game.store.deal_on()
            if reshuffles < len(deal.reshuffles):
                raise InputError(f"deal {number} lists a reshuffle that never happens")
        if game.deal >= len(self.deals):
            raise InputError(f"the match goes on, but deal {game.deal + 1} is missing")
        if self.ending == "forfeited" and not game.is_over:
            game.store.forfeit()
        self._check_result(game)

    def _check_result(self, game: Game) -> None:
        ending, winners, totals = _result(game)
        close = len(totals) == len(self.totals) and all(
            abs(true - stated) < 0.005 for true, stated in zip(totals, self.totals, strict=True)
        )
        if (ending, winners) != (self.ending, self.winners) or not close:
            raise InputError(
                f"the result should be {ending}, winners {list(winners)}, totals {list(totals)}; "
                f"the record says {self.ending}, winners {brief(list(self.winners))}, "
                f"totals {brief(list(self.totals))}"
            )


def _check_reshuffle(made: Sequence[int], given: Sequence[Sequence[int]]) -> None:
    if not given:
        raise InputError("the stock is reshuffled here, but its order is not given")
    if tuple(made) != tuple(given[0]):
        raise InputError(f"the reshuffled stock must hold just {names(sorted(made))}")


def _result(game: Game) -> tuple[str, tuple[int, ...], tuple[float, ...]]:
    return game.ending, game.winners, game.totals


class _StoredPosition(Settings):
    hands: Any
    stock: Any = None
    to_move: Any
    known: Any = None
    gone: Any = None
    shown: Any = None
    shown_out: Any = None
    plays: Any = None


class _StoredDeal(Settings):
    dealer: Annotated[int, whole(0, 6)]
    deck: Any = None
    position: _StoredPosition | None = None
    plays: Any
    reshuffles: tuple[Any, ...] = ()


class _StoredResult(Settings):
    ending: Annotated[str, choice(*ENDINGS.values())]
    winners: tuple[Annotated[int, whole(0, 6)], ...]
    totals: tuple[Annotated[float, real(-1e9, 1e9)], ...]


class _Stored(Settings):
    version: Any
    game: str
    rules: dict[str, Any]
    seats: tuple[str, ...]
    deals: tuple[_StoredDeal, ...]
    result: _StoredResult


@functools.lru_cache(maxsize=64)
def _rules_from(text: str) -> Rules:
    return make_rules(*json.loads(text))


def _read_deal(rules: Rules, deal: _StoredDeal, number: int) -> RecordedDeal:
    if deal.dealer >= rules.players:
        raise InputError(f"deal {number}: there is no seat {deal.dealer} to deal")
    if (deal.deck is None) == (deal.position is None) or (deal.position and number > 1):
        raise InputError(f"deal {number} needs a deck" + ", or else a position" * (number == 1))
    if deal.position:
        (deck, _, setup), *_ = read_position(rules, dict(deal.position), deal.dealer, rules.deck)
    else:
        deck, setup = checked_deck(rules, deal.deck, f"the deck of deal {number}"), None
    stocks = [distinct_cards(stock, f"a reshuffle of deal {number}") for stock in deal.reshuffles]
    plays = []
    for move, name in enumerate(split_cards(deal.plays), 1):
        try:
            plays.append(card_id(name))
        except InputError as error:
            raise InputError(f"deal {number}, move {move}: {error}") from None
    read = RecordedDeal(deal.dealer, tuple(deck), tuple(plays), tuple(map(tuple, stocks)))
    return SetUpDeal.of(read, setup) if setup else read


def _written(rules: Rules, deal: RecordedDeal) -> dict[str, Any]:
    start: dict[str, Any] = {"deck": names(deal.deck)}
    if setup := deal.setup:
        position = {
            "hands": [names(deal.hand(rules, seat)) for seat in range(rules.players)],
            "stock": names(setup.stock_in(deal.deck)),
            "to_move": setup.leader,
            "known": [names(members(cards)) for cards in setup.known],
            "gone": names(members(setup.gone)),
            "shown": NAMES[setup.shown] if setup.shown >= 0 else None,
            "shown_out": [
                {SUIT_LETTERS[suit]: since for suit, since in enumerate(draws) if since >= 0}
                for draws in setup.draws
            ],
            "plays": setup.plays,
        }
        start = {"position": position}
    stocks = {"reshuffles": [*map(names, deal.reshuffles)]} if deal.reshuffles else {}
    return {"dealer": deal.dealer, **start, "plays": names(deal.plays), **stocks}
