"""The facts that everybody at the table knows."""

import struct
from typing import Any

from lingerstone.envs.engine.state import (
    BETWEEN_DEALS,
    FINISHED,
    FORFEITED,
    NO_SUIT,
    PLAYING,
    POINT,
    STATE,
    TRUNCATED,
)
from lingerstone.envs.games.rules import Rules

from .cards import members

ENDINGS = {
    PLAYING: "unfinished",
    FINISHED: "finished",
    TRUNCATED: "truncated",
    FORFEITED: "forfeited",
}
_CODES = {"i1": "b", "i2": "h", "i4": "i", "i8": "q", "u8": "Q"}
# Several times quicker than numpy's own way into a record.
_READERS = {
    name: struct.Struct(
        f"<{offset}x{kind.itemsize // kind.base.itemsize}{_CODES[kind.base.str[1:]]}"
    ).unpack_from
    for name, (kind, offset, *_) in (STATE.fields or {}).items()
}


class PublicState:
    """What a `Game` and a `View` have in common. Cards are ids, and sets of them ascend."""

    rules: Rules
    _state: bytes | bytearray

    def _read(self, field: str) -> int:
        return _READERS[field](self._state)[0]

    def _read_each(self, field: str) -> tuple[Any, ...]:
        return _READERS[field](self._state)[: self.rules.players]

    def _read_stock(self) -> tuple[int, ...]:
        return _READERS["deck"](self._state)[self._read("stock_top") : self._read("stock_end")]

    @property
    def is_over(self) -> bool:
        """Whether the episode has ended, in any way."""
        return self._read("status") != PLAYING

    @property
    def truncated(self) -> bool:
        """Whether it was stopped with no winner, at the limit of plays or of deals."""
        return self._read("status") == TRUNCATED

    @property
    def ending(self) -> str:
        """`unfinished`, `finished`, `truncated` or `forfeited`."""
        return ENDINGS.get(self._read("status"), "unfinished")

    @property
    def between_deals(self) -> bool:
        """Internal: true only of a game that was told not to deal on."""
        return self._read("status") == BETWEEN_DEALS

    @property
    def player(self) -> int:
        """The seat to move. It means nothing once the episode is over."""
        return self._read("player")

    @property
    def legal(self) -> tuple[int, ...]:
        """The cards that may be played now. A view has none unless its seat is to move."""
        return members(self._read("legal"))

    @property
    def dealer(self) -> int:
        """The seat that dealt this deal."""
        return self._read("dealer")

    @property
    def deal(self) -> int:
        """Which deal of the match this is, from 0."""
        return self._read("deal")

    @property
    def plays(self) -> int:
        """How many cards have been played in this deal."""
        return self._read("plays")

    @property
    def trump(self) -> int | None:
        """The trump suit, from 0 for clubs to 3 for spades; `None` in Rolling Stone."""
        return None if self._read("trump") == NO_SUIT else self._read("trump")

    @property
    def shown(self) -> int | None:
        """The card that named trumps."""
        return None if self.trump is None else self._read("shown")

    @property
    def trick(self) -> tuple[tuple[int, int], ...]:
        """(seat, card) for the cards on the table, in the order played."""
        played, leader = self._read("active") & ~self._read("waiting"), self._read("leader")
        seats = sorted(members(played), key=lambda seat: seat < leader)
        return tuple((seat, self._read_each("played")[seat]) for seat in seats)

    @property
    def still_in(self) -> tuple[int, ...]:
        """The seats that have not dropped out of this deal."""
        return members(self._read("active"))

    @property
    def hand_sizes(self) -> tuple[int, ...]:
        """How many cards each seat holds."""
        return self._read_each("hand_sizes")

    @property
    def known(self) -> tuple[tuple[int, ...], ...]:
        """For each seat, the cards that everybody has seen go into its hand."""
        return tuple(map(members, self._read_each("known")))

    @property
    def shown_out(self) -> tuple[dict[int, int], ...]:
        """For each seat, the suits that it has been seen to lack, each with its draws since."""
        out, draws = (_READERS[field](self._state) for field in ("shown_out", "draws_since"))
        return tuple(
            {suit: draws[4 * seat + suit] for suit in range(4) if out[4 * seat + suit]}
            for seat in range(self.rules.players)
        )

    @property
    def gone(self) -> tuple[int, ...]:
        """The cards out of play."""
        return members(self._read("gone"))

    @property
    def stock_size(self) -> int:
        """How many cards are left to draw."""
        return self._read("stock_end") - self._read("stock_top")

    @property
    def totals(self) -> tuple[float, ...]:
        """Each seat's payoffs so far."""
        return tuple([total / POINT for total in self._read_each("totals")])

    @property
    def winners(self) -> tuple[int, ...]:
        """Who won the episode. Empty before its end, and after a truncation or a forfeit."""
        return members(self._read("winners"))
