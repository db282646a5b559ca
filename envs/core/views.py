"""What many seats know of their games, as arrays."""

import functools
from typing import Self

import numpy as np

from lingerstone.envs.engine.state import STATE
from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import InputError, flag, whole_number

from .features import features_of
from .forecasts.of_views import forecasts_of
from .kernels import HISTORY_COLUMNS
from .seen import NewPlays, Seen
from .store import GameStore, observations_of
from .view import ViewBase

MAX_HISTORY = 100_000
MAX_HISTORY_BYTES = 2**32


def checked_history(rows: int, length: object, bytes_a_play: int) -> int:
    """A user's length of history, for an array with so many rows."""
    plays = whole_number("the history's length", length, 0, MAX_HISTORY)
    if rows * plays * bytes_a_play > MAX_HISTORY_BYTES:
        raise InputError(f"{rows:,} histories of {plays:,} plays are over the limit of 4 GiB")
    return plays


class ViewsBase:
    """All of a `Views` but the single views in it. See `envs/objects.py`."""

    _skips_forced = False  # whether the seats' forced plays are made without asking them

    def __init__(
        self, rules: Rules, seats: np.ndarray, seen: Seen, skips_forced: bool = False
    ) -> None:
        self.rules = rules
        self.seat = seats.copy()  # a user may write into this one, so kernels get the other
        self._seats = seats
        self._seen = seen
        self._skips_forced = skips_forced

    @classmethod
    def in_rows(
        cls,
        store: GameStore,
        rows: np.ndarray,
        seats: np.ndarray | None = None,
        skips_forced: bool = False,
        this_deal_only: bool = False,
    ) -> Self:
        """Internal: the views of `seats` in these rows of a store; by default of the seats to move.

        The last two arguments are as for `of`.
        """
        if seats is None:
            seats = store.states["player"][rows]
        seats = seats.astype(np.int64)
        seen = store.censor(rows, seats)
        if this_deal_only:
            seen = seen.this_deal_only()
        return cls(store.rules, seats, seen, bool(skips_forced))

    @classmethod
    def of(
        cls, view: ViewBase, skips_forced: bool | None = None, this_deal_only: bool = False
    ) -> Self:
        """One view as a batch of one.

        Args:
            view: The view.
            skips_forced: Whether the seat's forced plays are made without asking it, which
                decides `new_plays`. By default, as they are for `view.new_plays`.
            this_deal_only: Begin the history at the current deal, as if nothing came before.
        """
        if skips_forced is None:
            skips_forced = view.skips_forced
        seen = view.seen()
        if flag("this_deal_only", this_deal_only):
            seen = seen.this_deal_only()
        seats = np.array([view.seat], np.int64)
        return cls(view.rules, seats, seen, flag("skips_forced", skips_forced))

    def asked_with(self, skips_forced: bool) -> Self:
        """Internal: the same views, for seats whose forced plays are, or are not, made for them."""
        if skips_forced == self._skips_forced:
            return self
        return type(self)(self.rules, self._seats, self._seen, skips_forced)

    def as_if_alone(self) -> Self:
        """Internal: the same positions, as they would look if each were a single deal."""
        return type(self)(self.rules, self._seats, self._seen.as_if_alone(), self._skips_forced)

    def stored(self) -> GameStore:
        """Internal: a store of the states, with their hidden parts blank and no history."""
        return GameStore(self.rules, bytearray(self._seen.states))

    def __len__(self) -> int:
        return len(self._seats)

    @property
    def observation(self) -> np.ndarray:
        """int8 `[n, size]`, as the environments give it. See `observation_slices`."""
        observations, _ = self._observations_and_masks
        return observations

    @property
    def action_mask(self) -> np.ndarray:
        """int8 `[n, 52]`: 1 for each legal card."""
        _, masks = self._observations_and_masks
        return masks

    @functools.cached_property
    def _observations_and_masks(self) -> tuple[np.ndarray, np.ndarray]:
        states = np.frombuffer(self._seen.states, STATE)
        return observations_of(self.rules, states, np.arange(len(self)), self._seats)

    @functools.cached_property
    def features(self) -> np.ndarray:
        """float32 `[n, 4, columns]`: all that a network from `load_network` needs.

        Each suit has a row, with estimates of where its unseen cards lie. The last 13 columns have
        a 1 for each rank in hand. A seat that is not to move gets them as if it were to move.
        """
        return features_of(self.rules, np.frombuffer(self._seen.states, STATE), self._seats)

    @functools.cached_property
    def forecasts(self) -> np.ndarray:
        """float32 `[n, 4, columns]`: what the rivals' plays so far say of their next ones.

        A small model of each rival is fitted to the seat's history of this deal and the nine before
        it. Each suit has a row, with what the models expect the rivals to hold, who would take a
        trick in that suit, and what that rival would lead next. `envs/core/forecasts/columns.py`
        lists the columns.

        They are for Rolling Stone alone. The models learn nothing from a deal that began in
        progress. A seat that is not to move gets them as if it were to move.
        """
        return forecasts_of(self.rules, self._seen, self._seats)

    @property
    def new_plays(self) -> np.ndarray:
        """int64 `[n]`: how many plays at the end of `history` came since each seat was last asked.

        They include the card that it chose then, and any forced plays made for it since. The
        first time that it is asked, they are all the plays so far.
        """
        return self._since_last_asked.counts

    @property
    def first_ask(self) -> np.ndarray:
        """Internal: bool `[n]`: whether each seat has not been asked for a card in this history."""
        return self._since_last_asked.first_ask

    @functools.cached_property
    def _since_last_asked(self) -> NewPlays:
        return self._seen.new_plays(self._seats, self._skips_forced)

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
        length = checked_history(len(self), length, len(HISTORY_COLUMNS))
        history = np.empty((len(self), length, len(HISTORY_COLUMNS)), np.int8)
        self._seen.write_history(self._seats, self.rules.players, history)
        return history

    def __repr__(self) -> str:
        return f"<Views of {len(self):,} games: {self.rules}>"
