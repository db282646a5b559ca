"""Games as arrays: their states, and their logs if history is kept."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lingerstone.envs.engine import log
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.engine.state import STATE
from lingerstone.envs.games.rules import Rules, blank_state

from . import kernels
from .events import NO_PAST, NO_WORDS, Past
from .layout import observation_size
from .setups import Setup, set_up

MAX_GAMES = 1_000_000
FIRST_ROW = np.zeros(1, np.int64)
FIRST_CAPACITY = 96  # two deals of four-player Linger Longer
SEAL_AFTER, LEFT_UNSEALED = 256, 128


class Seen(NamedTuple):
    """What some seats know of their games, copied, with nothing hidden left in it."""

    states: bytearray | bytes
    words: np.ndarray  # the recent part of each log, one after another
    starts: np.ndarray
    pasts: dict[int, Past]  # the rest, for those that have any


class GameStore:
    """An arena has many rows of this, and a `Game` has one. It checks nothing."""

    reuses_rows = False

    def __init__(self, rules: Rules, memory: bytearray) -> None:
        self.rules, self.memory = rules, memory
        self.states = np.frombuffer(memory, STATE)
        self.spans, self.words = _NO_SPANS, NO_WORDS
        self._top = 0  # of the words that spans have been given
        self._pasts: dict[tuple[int, int], Past] = {}

    @classmethod
    def blank(cls, rules: Rules, size: int) -> "GameStore":
        return cls(rules, bytearray(blank_state(rules)) * size)

    @classmethod
    def dealt(
        cls,
        rules: Rules,
        size: int,
        seed: int,
        dealer: int = -1,
        plans: Sequence[np.ndarray] = (),
        room: int = 0,
        setup: Setup | None = None,
    ) -> "GameStore":
        """Games with history from `seed` on, which follow `plans`, each from `plan_words`."""
        store, planned = cls.blank(rules, size), len(plans) * log.ENTRY_WORDS
        store.allocate_logs(planned + room + FIRST_CAPACITY)
        if plans:
            store.words.reshape(size, -1)[:, :planned] = np.concatenate(plans, axis=1)
        kernels.start(store.states, store.spans, store.words, np.uint64(seed), dealer, len(plans))
        if setup:
            set_up(setup, store.states, store.spans, store.words)
        return store

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "states"}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self.states = np.frombuffer(self.memory, STATE)
        self.spans, self.words = self.spans.copy(), self.words.copy()  # they may arrive read-only

    @property
    def keeps_history(self) -> bool:
        return len(self.words) > 0

    def allocate_logs(self, capacity: int) -> None:
        self._top = len(self.states) * capacity
        self.spans, self.words = np.zeros(len(self.states), log.SPAN), np.zeros(self._top, np.int64)

    def keep_history(self) -> None:
        """From now on. A game in which a card has been played gets it from its next episode."""
        if not self.keeps_history:
            self.allocate_logs(FIRST_CAPACITY)
            self.spans["base"] = np.arange(len(self.states)) * FIRST_CAPACITY
            self.spans["capacity"] = FIRST_CAPACITY
            kernels.note_fresh_deals(self.states, self.spans, self.words)

    def make_room(self, rows: np.ndarray, more: int = log.MOST_AT_ONCE) -> None:
        """Double the spans that lack it, so that memory follows the cards played."""
        capacities, needed = self.spans["capacity"], self.spans["end"][rows].astype(np.int64) + more
        short = needed > capacities[rows]
        rows, wanted, old = rows[short], 2 * needed[short], self.words
        if self._top + wanted.sum() > len(old):
            every = capacities.astype(np.int64)
            every[rows] = wanted
            rows, wanted = np.arange(len(every)), every
            self._top, self.words = 0, np.zeros(every.sum() * 3 // 2, np.int64)
        self._top = kernels.relocate(self.spans, rows, wanted, old, self.words, self._top)

    def log_of(self, row: int = 0, finished: bool = False) -> np.ndarray:
        """The episode in progress, or the last finished one. It is not a copy."""
        base, _, begin, end, finished_begin, finished_end, *_ = self.spans[row].item()
        begin, end = (finished_begin, finished_end) if finished else (begin, end)
        return self.words[base + begin : base + end]

    def state_of(self, row: int) -> bytearray:
        return self.memory[row * STATE.itemsize : (row + 1) * STATE.itemsize]

    def extract(self, row: int = 0, finished: np.ndarray | None = None) -> "GameStore":
        """A store of this row alone; or given the states as they ended, of its last episode."""
        state = self.state_of(row) if finished is None else bytearray(finished[row].tobytes())
        twin = GameStore(self.rules, state)
        twin.words = self.log_of(row, finished is not None)
        # Until rows are reused, logs only grow, and a twin may share the words. It has no room
        # there, and so moves out before it writes.
        if self.reuses_rows:
            twin.words = twin.words.copy()
        twin._top = length = len(twin.words)
        twin.spans = np.zeros(1, log.SPAN)
        plans, reshuffles = self.spans[row].item()[7:9]
        twin.spans[0] = 0, length, 0, length, 0, 0, 0, plans * (finished is None), reshuffles, 1
        return twin

    def copies(self, rows: np.ndarray, room: int | None) -> "GameStore":
        """Of these rows, with room for so many more words, or no history."""
        twin = GameStore(self.rules, bytearray(self.states[rows].tobytes()))
        twin.spans = self.spans[rows]
        if room is not None:
            twin.spans["sealed"], capacities = 0, twin.spans["end"].astype(np.int64) + room
            twin.words, every = np.zeros(capacities.sum(), np.int64), np.arange(len(rows))
            twin._top = kernels.relocate(twin.spans, every, capacities, self.words, twin.words, 0)
        return twin

    def replay(self, cards: np.ndarray) -> None:
        """The same legal cards in every game, each of which has room for them."""
        kernels.replay(self.states, self.spans, self.words, cards)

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

    def try_play(self, card: int, deal_on: bool = True) -> int:
        """In a store of one game: play if legal, and return the engine's news or REFUSED."""
        happened = kernels.play_if_legal(self.states, self.spans, self.words, card, deal_on)
        if happened == kernels.NO_ROOM:
            self.make_room(FIRST_ROW)
            return self.try_play(card, deal_on)
        return happened

    def deal_on(self) -> None:
        """Make the deal that `try_play` was told to leave."""
        self.make_room(FIRST_ROW)
        kernels.deal_on(self.states, self.spans, self.words)

    def redraw(self, stock: Sequence[int]) -> None:
        """Take back the draw just made, put the stock in this order, and draw again."""
        kernels.redraw(self.states, self.spans, self.words, np.array(stock, np.int8))

    def forfeit(self) -> None:
        for row in range(len(self.states)):
            kernels.forfeit(self.states[row:])

    def observe(self, seat: int) -> dict[str, np.ndarray]:
        """In a store of one game."""
        observation = np.empty(observation_size(self.rules.players), np.int8)
        mask = np.empty(CARDS, np.int8)
        kernels.observe_one(self.states, seat, observation, mask)
        return {"observation": observation, "action_mask": mask}

    def observe_everything(self) -> np.ndarray:
        size, players = observation_size(self.rules.players), self.rules.players
        out = np.empty((len(self.states), size + CARDS * (players + 1)), np.int8)
        kernels.observe_everything(self.states, size, out)
        return out

    def censor(self, rows: np.ndarray, seats: np.ndarray) -> Seen:
        memory = bytearray(len(rows) * STATE.itemsize)
        words, starts = kernels.censor(
            self.states, self.spans, self.words, rows, seats, np.frombuffer(memory, STATE)
        )
        pasts = {}
        if self._pasts:
            for index in self.spans["sealed"][rows, seats].nonzero()[0].tolist():
                pasts[index] = self._pasts[rows.item(index), seats.item(index)]
        if len(words) > SEAL_AFTER:
            for index in (starts[1:] - starts[:-1] > SEAL_AFTER).nonzero()[0].tolist():
                past = pasts.get(index, NO_PAST)
                self._seal(rows.item(index), seats.item(index), past, words[starts[index] :])
        return Seen(memory, words, starts, pasts)

    def _seal(self, row: int, seat: int, past: Past, unsealed: np.ndarray) -> None:
        """Move the older words that a seat has seen into its past."""
        older = self.log_of(row)[self.spans["sealed"][row, seat] : -LEFT_UNSEALED]
        visible = np.isin(older >> log.KIND, (log.PLAY, log.DEAL, log.SETUP)).sum()
        self._pasts[row, seat] = past.extended(unsealed[:visible])
        self.spans["sealed"][row, seat] += len(older)


_NO_SPANS = np.zeros(1, log.SPAN)  # never read, but kernels need one to pass along


def observations_of(
    rules: Rules, states: np.ndarray, rows: np.ndarray, seats: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Observations and masks, for the seat given with each row."""
    observations = np.empty((len(rows), observation_size(rules.players)), np.int8)
    masks = np.empty((len(rows), CARDS), np.int8)
    kernels.observe(states, rows, seats, observations, masks)
    return observations, masks
