"""Games as arrays: their states, and their logs if history is kept."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lingerstone.envs.engine import log, log_words
from lingerstone.envs.engine.bits import CARDS, Card, Seat
from lingerstone.envs.engine.state import STATE
from lingerstone.envs.games.rules import Rules, blank_state

from . import kernels
from .events import NO_PAST, NO_WORDS, Past
from .layout import observation_size
from .seen import Seen
from .setups import Setup, set_up

MAX_GAMES = 1_000_000
FIRST_ROW = np.zeros(1, np.int64)  # `rows`, for a store of one game
FIRST_CAPACITY = 96  # words in a new span: enough for two deals of four-player Linger Longer

# Every view copies the recent words of its seat's log. Once they number more than SEAL_AFTER, all
# but the game's last LEFT_UNSEALED words are *sealed*: moved into a `Past` that later views share.
SEAL_AFTER = 256
LEFT_UNSEALED = 128

_KINDS_THAT_A_SEAT_SEES = (log_words.PLAY, log_words.DEAL, log_words.SETUP)
_NO_SPANS = np.zeros(1, log.SPAN)  # never read, but kernels need one to pass along


class GameStore:
    """Some games under the same rules, a row each. An arena has many rows, and a `Game` has one.

    It checks nothing that it is given.

    Attributes:
        rules: The rules of all the games.
        memory: The bytes of the states.
        states: STATE `[games]`: the same memory, as records.
        spans: SPAN `[games]`: where each game's log lies in `words`. See `engine/log.py`.
        words: int64: all the logs. It is empty if no history is kept.
        reuses_rows: Whether a row's log may be overwritten by a later episode's.
        shares_pasts: Whether the older words of long logs are sealed. That pays only if a game is
            viewed many times, as a playout is not.
    """

    reuses_rows = False
    shares_pasts = True

    def __init__(self, rules: Rules, memory: bytearray) -> None:
        self.rules = rules
        self.memory = memory
        self.states = np.frombuffer(memory, STATE)
        self.spans = _NO_SPANS
        self.words = NO_WORDS
        self._top = 0  # the words from here on belong to no span yet
        self._pasts: dict[tuple[int, Seat], Past] = {}  # by row and seat

    @classmethod
    def blank(cls, rules: Rules, size: int) -> "GameStore":
        """Games that have not been dealt, and keep no history."""
        return cls(rules, bytearray(blank_state(rules)) * size)

    @classmethod
    def dealt(
        cls,
        rules: Rules,
        size: int,
        seed: int,
        dealer: int = kernels.DEALER_BY_RULE,
        plans: Sequence[np.ndarray] = (),
        room: int = 0,
        setup: Setup | None = None,
        first_deal: int = 0,
    ) -> "GameStore":
        """Games that have just been dealt, and keep history.

        Args:
            rules: Their rules.
            size: How many games.
            seed: Game `i` gets `seed + i`.
            dealer: The first dealer, in place of the one that the rules would choose.
            plans: Decks and stocks chosen ahead, each from `plan_words` with a row for each game.
            room: How many more words each log should have room for.
            setup: What is public, if the first deal begins in progress.
            first_deal: The number of that deal in its match.
        """
        store = cls.blank(rules, size)
        planned_words = len(plans) * log_words.ENTRY_WORDS
        store.allocate_logs(planned_words + room + FIRST_CAPACITY)
        if plans:
            store.words.reshape(size, -1)[:, :planned_words] = np.concatenate(plans, axis=1)
        kernels.start(
            store.states, store.spans, store.words, np.uint64(seed), dealer, len(plans), first_deal
        )
        if setup is not None:
            set_up(setup, store.states, store.spans, store.words)
        return store

    def __getstate__(self) -> dict[str, Any]:
        # A copy of `states` would no longer share `memory`, so it is made again instead.
        return {name: value for name, value in vars(self).items() if name != "states"}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self.states = np.frombuffer(self.memory, STATE)
        # Unpickled arrays may be read-only.
        self.spans = self.spans.copy()
        self.words = self.words.copy()

    # The logs.

    @property
    def keeps_history(self) -> bool:
        return len(self.words) > 0

    def keep_history(self) -> None:
        """Start to keep logs. A game that is under way gets one only from its next episode."""
        if not self.keeps_history:
            self.allocate_logs(FIRST_CAPACITY)
            self.spans["base"] = np.arange(len(self.states)) * FIRST_CAPACITY
            self.spans["capacity"] = FIRST_CAPACITY
            kernels.note_fresh_deals(self.states, self.spans, self.words)

    def allocate_logs(self, capacity: int) -> None:
        """Give every game an empty log, with so many words set aside for it."""
        self._top = len(self.states) * capacity
        self.spans = np.zeros(len(self.states), log.SPAN)
        self.words = np.zeros(self._top, np.int64)

    def make_room(self, rows: np.ndarray, more: int = log.MOST_AT_ONCE) -> None:
        """Make sure that these rows' logs can take `more` words.

        A span that is too small moves to the top of `words`, with twice the room that it needs. If
        `words` is too small for that, all the spans are packed into a larger array.
        """
        needed = self.spans["end"][rows].astype(np.int64) + more
        too_small = needed > self.spans["capacity"][rows]
        moving = rows[too_small]
        capacities = 2 * needed[too_small]
        old_words = self.words
        if self._top + capacities.sum() > len(old_words):
            all_capacities = self.spans["capacity"].astype(np.int64)
            all_capacities[moving] = capacities
            moving = np.arange(len(all_capacities))
            capacities = all_capacities
            self.words = np.zeros(capacities.sum() * 3 // 2, np.int64)
            self._top = 0
        self._top = kernels.relocate(
            self.spans, moving, capacities, old_words, self.words, self._top
        )

    def log_of(self, row: int = 0, finished: bool = False) -> np.ndarray:
        """The words of a row's episode in progress, or of its last finished one. It is no copy."""
        span = self.spans[row]
        words = self.words[span["base"] :]
        if finished:
            return words[span["finished_begin"] : span["finished_end"]]
        return words[span["begin"] : span["end"]]

    # Moving games between stores.

    def state_of(self, row: int) -> bytearray:
        """A copy of the bytes of one row's state."""
        return self.memory[row * STATE.itemsize : (row + 1) * STATE.itemsize]

    def extract(self, row: int = 0, finished: np.ndarray | None = None) -> "GameStore":
        """An independent store of one row's game.

        Given `finished`, the states in which the rows' last finished episodes ended, it holds that
        episode in place of the one in progress.
        """
        span = np.zeros(1, log.SPAN)
        if finished is None:
            twin = GameStore(self.rules, self.state_of(row))
            words = self.log_of(row)
            span["plans"] = self.spans["plans"][row]
        else:
            twin = GameStore(self.rules, bytearray(finished[row].tobytes()))
            words = self.log_of(row, finished=True)
        span["capacity"] = len(words)
        span["end"] = len(words)
        span["reshuffles"] = self.spans["reshuffles"][row]
        span["whole"] = 1
        twin.spans = span
        # Until rows are reused a log only grows, so the twin can share these words. Its span is
        # full, and so it moves to an array of its own before it writes any.
        twin.words = words.copy() if self.reuses_rows else words
        twin._top = len(words)
        return twin

    def copies(self, rows: np.ndarray, room: int | None) -> "GameStore":
        """A store of copies of these rows, which may repeat.

        Each log gets `room` for so many more words. With `None`, the copies keep no history.
        """
        # `take` copies each record whole, where indexing would go field by field.
        twin = GameStore(self.rules, bytearray(self.states.take(rows).tobytes()))
        twin.spans = self.spans.take(rows)
        if room is not None:
            twin.spans["sealed"] = 0  # the copies have no pasts
            capacities = twin.spans["end"].astype(np.int64) + room
            twin.words = np.zeros(capacities.sum(), np.int64)
            every_row = np.arange(len(rows))
            twin._top = kernels.relocate(
                twin.spans, every_row, capacities, self.words, twin.words, 0
            )
        return twin

    def adopt(self, row: int, other: "GameStore") -> None:
        """Replace the episode in this row with the one in a store of one game."""
        self.memory[row * STATE.itemsize : (row + 1) * STATE.itemsize] = other.memory
        if self.keeps_history:
            words = other.log_of()
            kernels.clear_episode(self.spans, self.words, row)
            self.make_room(np.array([row]), len(words) + log.MOST_AT_ONCE)
            self.spans["end"][row] += len(words)
            self.log_of(row)[:] = words
            for field in ("plans", "reshuffles", "whole"):
                self.spans[field][row] = other.spans[field][0]

    # For a store of one game.

    def try_play(self, card: int, deal_on: bool = True) -> int:
        """Play a card if it is legal. Returns the engine's news, or `kernels.REFUSED`.

        Without `deal_on`, a match whose deal has ended waits between deals.
        """
        happened = kernels.play_if_legal(self.states, self.spans, self.words, card, deal_on)
        if happened == kernels.NO_ROOM:
            self.make_room(FIRST_ROW)
            return self.try_play(card, deal_on)
        return happened

    def deal_on(self) -> None:
        """Make the next deal of a match that waits between deals."""
        self.make_room(FIRST_ROW)
        kernels.deal_on(self.states, self.spans, self.words)

    def redraw(self, stock: Sequence[Card]) -> None:
        """Take back the draw just made, put the stock in this order, and draw again."""
        kernels.redraw(self.states, self.spans, self.words, np.array(stock, np.int8))

    def observe(self, seat: Seat) -> dict[str, np.ndarray]:
        """A seat's observation and mask, as the environments give them."""
        observation = np.empty(observation_size(self.rules.players), np.int8)
        mask = np.empty(CARDS, np.int8)
        kernels.observe_one(self.states, seat, observation, mask)
        return {"observation": observation, "action_mask": mask}

    # For any number of games.

    def replay(self, cards: np.ndarray) -> None:
        """Play the same legal cards in every game. Each log must have room for them."""
        kernels.replay(self.states, self.spans, self.words, cards)

    def forfeit(self) -> None:
        """End every game as a forfeit by its seat to move."""
        kernels.forfeit(self.states)

    def observe_everything(self) -> np.ndarray:
        """int8 `[games, size + 52 * (players + 1)]`: seat 0's observation, hands and stock."""
        players = self.rules.players
        size = observation_size(players)
        out = np.empty((len(self.states), size + CARDS * (players + 1)), np.int8)
        kernels.observe_everything(self.states, size, out)
        return out

    def censor(self, rows: np.ndarray, seats: np.ndarray) -> Seen:
        """Copy out what `seats[i]` knows of the game in `rows[i]`. Both are int64 `[n]`."""
        memory = bytearray(len(rows) * STATE.itemsize)
        words, starts = kernels.censor(
            self.states, self.spans, self.words, rows, seats, np.frombuffer(memory, STATE)
        )
        pasts = {}
        if self._pasts:  # one left from an earlier episode is ignored, as its row has none sealed
            [sealed] = self.spans["sealed"][rows, seats].nonzero()
            keys = zip(rows[sealed].tolist(), seats[sealed].tolist(), strict=True)
            pasts = dict(zip(sealed.tolist(), map(self._pasts.__getitem__, keys), strict=True))
        seen = Seen(memory, words, starts, pasts)
        if self.shares_pasts and len(words) > SEAL_AFTER:
            lengths = starts[1:] - starts[:-1]
            for index in (lengths > SEAL_AFTER).nonzero()[0].tolist():
                past = pasts.get(index, NO_PAST)
                self._seal(rows.item(index), seats.item(index), past, seen.recent_of(index))
        return seen

    def _seal(self, row: int, seat: Seat, past: Past, recent: np.ndarray) -> None:
        """Move the older of a seat's `recent` words into its past, for the views to come."""
        already_sealed = self.spans["sealed"][row, seat]
        older = self.log_of(row)[already_sealed:-LEFT_UNSEALED]
        kinds = log_words.kind_of(older)
        seen_of_older = sum(np.count_nonzero(kinds == kind) for kind in _KINDS_THAT_A_SEAT_SEES)
        self._pasts[row, seat] = past.extended(recent[:seen_of_older])
        self.spans["sealed"][row, seat] += len(older)


def observations_of(
    rules: Rules, states: np.ndarray, rows: np.ndarray, seats: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The observations, int8 `[n, size]`, and masks, int8 `[n, 52]`, of `seats[i]` in `rows[i]`."""
    observations = np.empty((len(rows), observation_size(rules.players)), np.int8)
    masks = np.empty((len(rows), CARDS), np.int8)
    kernels.observe(states, rows, seats, observations, masks)
    return observations, masks
