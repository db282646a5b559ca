"""The record of one episode, and replaying it by the rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from lingerstone.envs.core.cards import names
from lingerstone.envs.core.events import RecordedDeal
from lingerstone.envs.core.game import GameBase, Stacking
from lingerstone.envs.core.view import ViewBase, refusal
from lingerstone.envs.engine import news
from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import InputError, brief, whole_number
from lingerstone.helpers.seeds import is_list

from .decoding import TOTALS_TOLERANCE, decode_numbers
from .json_format import read_fields, write_fields
from .transcripts import Transcript, deal_text, pack_result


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
class RecordBase:
    """All of a `Record` but the games that it hands out. See `envs/objects.py`."""

    rules: Rules
    seats: tuple[str, ...]
    deals: tuple[RecordedDeal, ...]
    ending: str
    winners: tuple[int, ...]
    totals: tuple[float, ...]
    subject: int | None = None

    @classmethod
    def of(
        cls, game: GameBase, seats: Sequence[str] | None = None, subject: int | None = None
    ) -> Self:
        """The record of a game so far, with a name for whoever sat in each seat."""
        if not isinstance(game, GameBase):
            raise InputError(f"a record is made of a Game, such as env.game, not {brief(game)}")
        players = game.rules.players
        if seats is None:
            seats = [f"player_{seat}" for seat in range(players)]
        if not is_list(seats) or len(seats) != players:
            raise InputError(f"{players} players need {players} seat names, not {brief(seats)}")
        seat_names = tuple(str(name) for name in seats)
        if subject is not None:
            subject = whole_number("subject", subject, 0, players - 1)
        result = game.ending, game.winners, game.totals
        return cls(game.rules, seat_names, game.deals, *result, subject)

    @property
    def plays(self) -> int:
        """How many cards were played, in all its deals."""
        return sum(len(deal.plays) for deal in self.deals)

    def arrays(self) -> Decisions:
        """Every play as arrays, to learn from."""
        arrays, faulty = decode_numbers(self.rules, [self.transcript()])
        if faulty is not None:
            self._replayed()  # raises, naming the deal and the move
        return Decisions(**{name: arrays[name] for name in Decisions._fields})

    def transcript(self) -> Transcript:
        """Internal: the record in the form that the compiled decoder takes."""
        text = ""
        for deal in self.deals:
            stocks = [names(stock) for stock in deal.reshuffles]
            text += deal_text(deal.dealer, names(deal.deck), names(deal.plays), stocks)
        result = pack_result(self.ending, tuple(self.winners), tuple(self.totals))
        start = bytes(self._game_at_start().store.memory) if self.deals[0].setup else b""
        return Transcript(text, result, self.seats, start)

    def to_json(self) -> str:
        """The record as one line of JSON, with no newline at its end."""
        return write_fields(
            self.rules, self.seats, self.deals, self.ending, self.winners, self.totals, self.subject
        )

    @classmethod
    def from_json(cls, line: str | bytes) -> Self:
        """Read one line, and check it against the rules."""
        if isinstance(line, bytes | bytearray):
            try:
                line = line.decode()
            except UnicodeError:
                raise InputError("a record must be UTF-8 text") from None
        if not isinstance(line, str):
            raise InputError(f"a record is read from a line of text, not {brief(line)}")
        record = cls(**read_fields(line))
        record._replayed()
        return record

    def _replayed(self) -> GameBase:
        game = self._game_at_start()
        for _ in self._play_through(game):
            pass
        return game

    def _game_at_start(self) -> GameBase:
        """The game before its first play, with every deck and reshuffle fixed as recorded."""
        stacked = [Stacking(deal.deck, deal.reshuffles, deal.setup) for deal in self.deals]
        return GameBase(self.rules, seed=0, dealer=self.deals[0].dealer, stacked=stacked)

    def _play_through(self, game: GameBase) -> Iterator[int]:
        """Yield each card and then play it in `game`, checking all that the record says."""
        for number, deal in enumerate(self.deals, 1):
            yield from _play_deal(game, deal, number)
        if game.deal >= len(self.deals):
            raise InputError(f"the match goes on, but deal {game.deal + 1} is missing")
        if self.ending == "forfeited" and not game.is_over:
            game.store.forfeit()
        self._check_result(game)

    def _check_result(self, game: GameBase) -> None:
        totals_agree = len(game.totals) == len(self.totals) and all(
            abs(actual - stated) < TOTALS_TOLERANCE
            for actual, stated in zip(game.totals, self.totals, strict=True)
        )
        if game.ending != self.ending or game.winners != self.winners or not totals_agree:
            raise InputError(
                f"the result should be {game.ending}, winners {list(game.winners)}, "
                f"totals {list(game.totals)}; "
                f"the record says {self.ending}, winners {brief(list(self.winners))}, "
                f"totals {brief(list(self.totals))}"
            )


def _play_deal(game: GameBase, deal: RecordedDeal, number: int) -> Iterator[int]:
    """Yield each card of a deal and then play it. `number` counts the deals from 1."""
    if game.deal + 1 != number:
        why = "the episode is over" if game.is_over else "the deal before it is unfinished"
        raise InputError(f"deal {number} cannot begin: {why}")
    if deal.dealer != game.dealer:
        raise InputError(f"deal {number} is dealt by seat {game.dealer}, not {deal.dealer}")

    stocks_to_come = list(deal.reshuffles)
    deal_is_over = False
    for move, card in enumerate(deal.plays, 1):
        try:
            if deal_is_over:
                raise InputError("the deal is already over")
            if card not in game.legal:
                raise InputError(refusal(ViewBase.in_row(game.store, 0), card))
            yield card
            happened = game.store.try_play(card, deal_on=False)
            deal_is_over = bool(happened & news.DEAL_OVER)
            if happened & news.RESHUFFLED:
                if not stocks_to_come:
                    raise InputError("the stock is reshuffled here, but its order is not given")
                _check_reshuffle((news.drawn_of(happened), *game.stock), stocks_to_come.pop(0))
        except InputError as error:
            raise InputError(f"deal {number}, move {move}: {error}") from None

    if game.between_deals:
        game.store.deal_on()
    if stocks_to_come:
        raise InputError(f"deal {number} lists a reshuffle that never happens")


def _check_reshuffle(actual: Sequence[int], recorded: Sequence[int]) -> None:
    """The engine follows a recorded order only if it has the right cards, and else shuffles."""
    if tuple(actual) != tuple(recorded):
        raise InputError(f"the reshuffled stock must hold just {names(sorted(actual))}")
