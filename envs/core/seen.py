"""What some seats know of their games, in the engine's own form. Views are made of this."""

from typing import NamedTuple

import numpy as np

from lingerstone.envs.engine.state import STATE

from . import kernels
from .events import NO_PAST, Past


class NewPlays(NamedTuple):
    counts: np.ndarray  # int64 [n]: the plays since each seat was last asked
    first_ask: np.ndarray  # bool [n]: it has never been asked, so that all the plays are new


class Seen(NamedTuple):
    """A copy of `n` states and logs, each with all that is hidden from one seat erased.

    A long log is in two parts: an older `Past`, which is shared and never copied, and the recent
    words. The methods read the recent words of all the logs in one compiled pass, and turn to a
    past only where those do not go back far enough.

    Attributes:
        states: The bytes of the `n` states.
        words: int64: the recent words of the logs, end to end. See `engine/seat_log.py`.
        starts: int64 `[n + 1]`: where each log's recent words start, and where the last ones end.
        pasts: By index, the past of each log that has one.
    """

    states: bytearray | bytes
    words: np.ndarray
    starts: np.ndarray
    pasts: dict[int, Past]

    def state_of(self, index: int) -> bytes:
        return bytes(self.states[index * STATE.itemsize : (index + 1) * STATE.itemsize])

    def past_of(self, index: int) -> Past:
        return self.pasts.get(index, NO_PAST)

    def recent_of(self, index: int) -> np.ndarray:
        return self.words[self.starts[index] : self.starts[index + 1]]

    def last_words(self, wanted: int) -> tuple[np.ndarray, np.ndarray]:
        """`words` and `starts` that have at least so many of each log's last words, or all."""
        if not self.pasts:
            return self.words, self.starts
        parts = [
            (self.past_of(index).seen[-wanted:], self.recent_of(index))
            for index in range(len(self.starts) - 1)
        ]
        starts = np.cumsum([0, *(len(older) + len(recent) for older, recent in parts)])
        return np.concatenate([words for pair in parts for words in pair]), starts

    def write_history(self, seats: np.ndarray, players: int, out: np.ndarray) -> None:
        """Fill in `out`, int8 `[n, length, columns]`, as `Views.history` describes."""
        out.fill(kernels.NO_ENTRY)
        length = out.shape[1]
        if length == 0:
            return
        kernels.write_history(self.words, self.starts, seats, players, out)
        for index, past in self.pasts.items():
            if out[index, 0, 0] == kernels.NO_ENTRY:  # the recent plays did not fill the row
                # Every deal has a play, so twice as many words hold enough of them.
                words = np.concatenate([past.seen[-2 * length :], self.recent_of(index)])
                row = slice(index, index + 1)
                kernels.write_history(words, starts_of_one(words), seats[row], players, out[row])

    def new_plays(self, seats: np.ndarray, skips_forced: bool) -> NewPlays:
        """See `Views.new_plays`. With `skips_forced`, a seat is not asked for a forced play."""
        counts, first_ask = kernels.count_new_plays(self.words, self.starts, seats, skips_forced)
        for index, past in self.pasts.items():
            if first_ask[index]:  # but it may have been asked before the recent plays
                words = np.concatenate([past.seen, self.recent_of(index)])
                row = slice(index, index + 1)
                counts[row], first_ask[row] = kernels.count_new_plays(
                    words, starts_of_one(words), seats[row], skips_forced
                )
        return NewPlays(counts, first_ask)

    def this_deal_only(self) -> "Seen":
        """The same states, with logs that begin at the current deal."""
        words, starts, deal_is_recent = kernels.keep_last_deals(self.words, self.starts)
        pasts = {
            index: past.from_last_deal
            for index, past in self.pasts.items()
            if not deal_is_recent[index]
        }
        return Seen(self.states, words, starts, pasts)

    def as_if_alone(self) -> "Seen":
        """The same positions, as they would look if each were a single deal."""
        states = bytearray(self.states)
        hide_the_match(np.frombuffer(states, STATE))
        return self.this_deal_only()._replace(states=states)


def hide_the_match(states: np.ndarray) -> None:
    """Change STATE records to look like single deals, with no totals and no deals left."""
    states["totals"] = 0
    states["deals"] = states["deal"] + 1


def starts_of_one(words: np.ndarray) -> np.ndarray:
    """The `starts` of an array that holds a single log."""
    return np.array([0, len(words)], np.int64)
