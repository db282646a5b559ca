"""What many seats know of their games, as arrays."""

import functools
import operator
from collections.abc import Iterator

import numpy as np

from lingerstone.envs.engine.state import STATE
from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import InputError, whole_number

from . import kernels
from .store import GameStore, Seen, observations_of
from .view import View

MAX_HISTORY = 100_000
MAX_HISTORY_BYTES = 2**32


class Views:
    """`n` views at once, as `act_batch` gets them. They are copies, and hold nothing hidden.

    `len(views)` is `n`, and `views[i]` is a `View`.

    Attributes:
        rules: The rules, which all the games share.
        seat: int64 `[n]`: whose view each is.
    """

    def __init__(self, rules: Rules, seats: np.ndarray, seen: Seen) -> None:
        self.rules, self.seat = rules, seats.copy()
        self._seats, self._seen = seats, seen  # a caller may write into `seat`; kernels trust this

    @classmethod
    def in_rows(
        cls, store: GameStore, rows: np.ndarray, seats: np.ndarray | None = None
    ) -> "Views":
        """Internal: by default, the views of the seats to move."""
        seats = (store.states["player"][rows] if seats is None else seats).astype(np.int64)
        return cls(store.rules, seats, store.censor(rows, seats))

    @classmethod
    def of(cls, view: View) -> "Views":
        """One view as a batch of one."""
        return cls(view.rules, np.array([view.seat], np.int64), view.seen())

    def stored(self) -> GameStore:
        """Internal: the engine's states with their hidden parts blank, and no history."""
        return GameStore(self.rules, bytearray(self._seen.states))

    def __len__(self) -> int:
        return len(self._seats)

    def __getitem__(self, index: int) -> View:
        index = range(len(self))[operator.index(index)]
        return View.of(self.rules, self._seats.item(index), self._seen, index)

    def __iter__(self) -> Iterator[View]:
        return map(self.__getitem__, range(len(self)))

    @functools.cached_property
    def _observed(self) -> tuple[np.ndarray, np.ndarray]:
        states = np.frombuffer(self._seen.states, STATE)
        return observations_of(self.rules, states, np.arange(len(self)), self._seats)

    @property
    def observation(self) -> np.ndarray:
        """int8 `[n, size]`, as the environments give it. See `observation_slices`."""
        return self._observed[0]

    @property
    def action_mask(self) -> np.ndarray:
        """int8 `[n, 52]`: 1 for each legal card."""
        return self._observed[1]

    def history(self, length: int) -> np.ndarray:
        """The episode's last plays, oldest first, padded in front with -1.

        Args:
            length: How many plays, up to 100,000.

        Returns:
            int8 `[n, length, 7]`. Seats count leftward from the viewer, who is 0. The columns are
            the seat; the card; its place in the trick, from 0; what followed (0 nothing, 1 the
            trick was won, 2 it was picked up); who took the trick, or -1; the card that the
            viewer drew for it, or -1; and 1 if the play ended its deal.
        """
        length, seen = whole_number("length", length, 0, MAX_HISTORY), self._seen
        shape, players = (len(self), length, len(kernels.HISTORY_COLUMNS)), self.rules.players
        if np.prod(shape) > MAX_HISTORY_BYTES:
            raise InputError(f"a history of shape {shape} is over the limit of 4 GiB")
        out = np.full(shape, -1, np.int8)
        kernels.write_history(seen.words, seen.starts, self._seats, players, out)
        for index, past in seen.pasts.items():
            if length and out[index, 0, 0] < 0:  # the recent plays were too few
                recent = seen.words[seen.starts[index] : seen.starts[index + 1]]
                words, one = (
                    np.concatenate([past.seen[-2 * length :], recent]),
                    slice(index, index + 1),
                )
                kernels.write_history(
                    words, np.array([0, len(words)]), self._seats[one], players, out[one]
                )
        return out

    def __repr__(self) -> str:
        return f"<Views of {len(self):,} games: {self.rules}>"
