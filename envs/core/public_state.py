"""The facts that everybody at the table knows."""

from typing import Any

import numpy as np

from lingerstone.envs.engine.state import NO_SUIT, PLAYING, POINT, TRUNCATED
from lingerstone.envs.games.rules import Rules

from .cards import members


class Table:
    """What a `Game` and a `View` have in common."""

    rules: Rules
    _state: np.ndarray

    def _read(self, field: str) -> Any:
        return self._state[field].tolist()[0]

    @property
    def is_over(self) -> bool:
        return self._read("status") != PLAYING

    @property
    def truncated(self) -> bool:
        return self._read("status") == TRUNCATED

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
        return self._read("dealer")

    @property
    def deal(self) -> int:
        """Which deal of the match this is, from 0."""
        return self._read("deal")

    @property
    def trump(self) -> int | None:
        return None if self._read("trump") == NO_SUIT else self._read("trump")

    @property
    def trick(self) -> tuple[tuple[int, int], ...]:
        """(seat, card) for the cards on the table, in the order played."""
        played, leader = self._read("active") & ~self._read("waiting"), self._read("leader")
        seats = sorted(members(played), key=lambda seat: seat < leader)
        return tuple((seat, self._read("table")[seat]) for seat in seats)

    @property
    def hand_sizes(self) -> tuple[int, ...]:
        return tuple(self._read("hand_sizes")[: self.rules.players])

    @property
    def known(self) -> tuple[tuple[int, ...], ...]:
        """For each seat, the cards that everybody has seen go into its hand."""
        return tuple(map(members, self._read("known")[: self.rules.players]))

    @property
    def gone(self) -> tuple[int, ...]:
        return members(self._read("gone"))

    @property
    def stock_size(self) -> int:
        return self._read("stock_end") - self._read("stock_top")

    @property
    def totals(self) -> tuple[float, ...]:
        """Each seat's payoffs so far."""
        return tuple(total / POINT for total in self._read("totals")[: self.rules.players])

    @property
    def winners(self) -> tuple[int, ...]:
        """Who won the episode. Empty before its end, and after a truncation or a forfeit."""
        return members(self._read("winners"))
