"""Python's side of the loop in `kernels.py`: dealing and stepping many games at once."""

import copy
import threading
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from lingerstone.envs.core.cards import card_id
from lingerstone.envs.core.positions import start_game
from lingerstone.envs.core.store import MAX_GAMES, GameStore
from lingerstone.envs.core.view import ViewBase, refusal
from lingerstone.envs.engine.state import MAX_DEALS, STATE
from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import InputError, whole_number
from lingerstone.helpers.seeds import checked_seed, is_list
from lingerstone.helpers.threads import MAX_THREADS, run_together

from . import kernels
from .kernels import (
    BEGIN,
    CALLER,
    DRAWN_SEAT,
    ILLEGAL,
    PAUSED,
    RESTART,
    TAKE_OVER,
    UNCHECKED,
    WAIT,
)
from .outputs import OutputMaker, Outputs

GAMES_A_THREAD = 1024  # with fewer, waking a thread costs more than it saves
Owner = TypeVar("Owner")


class Autoreset(NamedTuple):
    """What becomes of a finished game.

    Attributes:
        when_over: The order that it gets in place of the caller's next card.
        at_once: Whether it is dealt again in the step that ends it.
    """

    when_over: int
    at_once: bool


SAME_STEP = Autoreset(ILLEGAL, at_once=True)
NEXT_STEP = Autoreset(RESTART, at_once=False)
NEVER_STEPPED = Autoreset(ILLEGAL, at_once=False)  # the caller must reset it before stepping again
NEVER = Autoreset(WAIT, at_once=False)  # it ignores its cards


class Stepper:
    """Deals and steps the games of a store. Every seat is the caller's, until `Arena` adds agents.

    Attributes:
        store: The games. `states` is short for `store.states`.
        rows: int64 `[n]`: the number of every game.
        finals: STATE `[n]`: how the last finished episode of each row ended.
        seatings: SEATING `[n]`: who sits where, and whom each row waits for.
        deal_winners: int8 `[n, deals]`: the set of seats that won each deal of the current
            episode. It is empty unless `keep_deal_winners` has been called.
        new_outputs: Makes the arrays that a step fills.
        lock: Each face holds it for the whole of a call, so that threads take turns.
        ready: False before the first deal, and after an agent has raised in mid-step.
    """

    def __init__(self, store: GameStore, skip_forced: bool = False, threads: int = 1) -> None:
        if skip_forced and store.rules.hand_size == 1:
            raise InputError("with one card each every play is forced; raise hand_size")
        store.reuses_rows = True
        size = len(store.states)
        self.rules = store.rules
        self.skip_forced = skip_forced
        self.store = store
        self.states = store.states
        self.threads = whole_number("threads", threads, 1, MAX_THREADS)
        self.rows = np.arange(size)
        self.finals = np.zeros(size, STATE)
        self.seatings = np.zeros(size, kernels.SEATING)
        self.deal_winners = np.zeros((0, 0), np.int8)
        self.new_outputs = OutputMaker(self.rules, size)
        self.lock = threading.RLock()
        self.ready = False
        self._lineups = np.zeros((0, kernels.LINEUP_COLUMNS), np.int64)
        self._callers_seat = DRAWN_SEAT

    @classmethod
    def blank(
        cls,
        rules: Rules,
        size: int,
        keep_history: bool = False,
        skip_forced: bool = False,
        threads: int = 1,
    ) -> Self:
        """`size` games, none of which has been dealt yet."""
        store = GameStore.blank(rules, whole_number("the number of games", size, 1, MAX_GAMES))
        if keep_history:
            store.keep_history()
        return cls(store, skip_forced, threads)

    @classmethod
    def under_way(cls, store: GameStore) -> Self:
        """Take up games that have already been dealt."""
        stepper = cls(store)
        orders = np.full(len(stepper.rows), BEGIN)
        stepper.carry_out(orders, stepper.rows, stepper.new_outputs(observe=False))
        return stepper

    def keep_deal_winners(self) -> None:
        """Have the kernel fill `deal_winners`. A deal that is not reached is left as it was."""
        self.deal_winners = np.zeros((len(self.rows), self.rules.deals or MAX_DEALS), np.int8)

    # What an arena does otherwise

    @property
    def policies(self) -> np.ndarray:
        """What the kernel needs to know of the caller, and of each agent."""
        return kernels.policies_for(0, self.skip_forced)

    def _answer(self, out: Outputs, autoreset: bool) -> None:
        """Play on in the games that wait for agents in Python."""

    def _shared_by_copies(self) -> dict[int, Any]:
        """A memo for `deepcopy`."""
        return {}

    # Copies

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("lock", "states")}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self.states = self.store.states
        self.lock = threading.RLock()
        for name in ("rows", "finals", "seatings", "deal_winners", "_lineups"):
            setattr(self, name, getattr(self, name).copy())  # it may have arrived read-only

    def copy_of(self, owner: Owner) -> Owner:
        """A deep copy of whatever holds this stepper. It shares any agents, which may be large."""
        with self.lock:
            return copy.deepcopy(owner, self._shared_by_copies())

    # Dealing

    def chosen_rows(self, mask: Any) -> np.ndarray:
        """The rows that a user's mask chooses for a reset; all of them for None."""
        if mask is None:
            return self.rows
        mask = np.asarray(mask.cpu() if hasattr(mask, "cpu") else mask)
        if mask.dtype != bool or mask.shape != self.rows.shape:
            raise InputError(
                f"the mask must be {len(self.rows)} booleans, one a game, "
                f"not {mask.dtype} values of shape {mask.shape}"
            )
        if not mask.all() and not self.ready:
            raise InputError("reset every game first, without a mask")
        return np.flatnonzero(mask)

    def seeds_for(self, rows: np.ndarray, given: Any) -> np.ndarray:
        """uint64 `[len(rows)]`, from a user's seed for each game or for each of these rows.

        `None` gives the row's next episode, or a random one if nothing has been dealt yet.
        """
        if len(given) == len(self.rows):
            given = [given[row] for row in rows.tolist()]
        elif len(given) != len(rows):
            raise InputError(f"expected {len(self.rows)} seeds, not {len(given)}")
        seeds = self.seatings["next_seed"][rows]
        for index, seed in enumerate(given):
            if seed is not None or not self.ready:
                seeds[index] = checked_seed(seed)
        return seeds

    def reset(
        self, rows: np.ndarray, seeds: np.ndarray | None = None, options: Any = None
    ) -> Outputs:
        """A user's reset of some rows. The outputs cover every row."""
        out = self.new_outputs()
        self.deal(rows, seeds, options=options, out=out)
        if len(rows) < len(self.rows):
            others = np.delete(self.rows, rows)
            self.carry_out(np.full(len(others), WAIT), others, out)
        return out

    def deal(
        self,
        rows: np.ndarray,
        seeds: np.ndarray | None = None,
        agents: np.ndarray | None = None,
        options: Any = None,
        out: Outputs | None = None,
        answer: bool = True,
    ) -> None:
        """Start an episode in each of these rows, and play it up to the caller's turn.

        Args:
            rows: int64 `[k]`.
            seeds: uint64 `[k]`; by default each row's next.
            agents: `[k, players]`: the number of the agent in each seat, if there are no pools.
            options: Those of `reset`: one dict, or a list of one for each of these rows.
            out: Where to report.
            answer: If false, agents in Python are not asked until `answer_once`.
        """
        if options:
            orders = self._deal_as_chosen(rows, seeds, options)
        else:
            orders = np.full(len(rows), RESTART)
            if seeds is not None:
                self.seatings["next_seed"][rows] = seeds
        if agents is not None:
            self.seatings["agents"][rows, : self.rules.players] = agents
        self.carry_out(orders, rows, out or self.new_outputs(observe=False), answer)

    def _deal_as_chosen(self, rows: np.ndarray, seeds: Any, options: Any) -> np.ndarray:
        """Put games from chosen decks or positions in these rows, and return their orders."""
        if seeds is None:
            seeds = self.seatings["next_seed"][rows]
        if not is_list(options):
            options = [options] * len(rows)
        games = [
            start_game(self.rules, seed, chosen)
            for seed, chosen in zip(seeds.tolist(), options, strict=False)
        ]
        has_later_decks = any(game.store.spans["plans"] > 1 for game in games)
        if has_later_decks and not self.store.keeps_history:
            raise InputError(
                "several decks for a match need keep_records=True in a vector environment"
            )
        for row, game in zip(rows.tolist(), games, strict=True):
            self.store.adopt(row, game.store)
        return np.array([TAKE_OVER if game.deals[0].setup else BEGIN for game in games])

    # Stepping

    def carry_out(
        self, orders: np.ndarray, rows: np.ndarray, out: Outputs, answer: bool = True
    ) -> None:
        """Carry out orders that are known to be possible. No finished game is dealt again."""
        orders = np.ascontiguousarray(orders, np.int64)
        rows = np.ascontiguousarray(rows, np.int64)
        waiting = self._run(orders, rows, out, UNCHECKED, False)
        if waiting and answer:
            self._answer(out, False)
        self.ready = True

    def step(
        self, orders: np.ndarray, out: Outputs, autoreset: Autoreset, check: bool = True
    ) -> bool:
        """Play a card in every row, and then the opponents' cards.

        Args:
            orders: A new int64 `[n]` array, which this may change.
            out: Where to report.
            autoreset: What becomes of finished games.
            check: False only for orders that were refused and have since been mended.

        Returns:
            False if any card is illegal. It is then marked in `out`, and none is played.
        """
        if not self.ready:  # tested here too, to spare every step a call
            self.require_start()
        when_over = autoreset.when_over if check else UNCHECKED
        waiting = self._run(orders, self.rows, out, when_over, autoreset.at_once)
        if waiting > 0:
            self._answer(out, autoreset.at_once)
        self.ready = True
        return waiting != ILLEGAL

    def _run(
        self, orders: np.ndarray, rows: np.ndarray, out: Outputs, when_over: int, autoreset: bool
    ) -> int:
        """Run the kernel, and run it again for any rows that it pauses.

        Returns how many rows then wait for agents in Python, or ILLEGAL.
        """
        store = self.store
        waiting = 0
        while True:
            run = kernels.run
            if self.threads > 1 and len(rows) >= 2 * GAMES_A_THREAD:
                run = self._run_on_threads
            unfinished = run(
                self.states, store.spans, store.words, self.finals, self.seatings,
                self.deal_winners, self.policies, self._lineups, self._callers_seat, *out,
                orders, rows, when_over, autoreset,
            )  # fmt: skip
            if unfinished == ILLEGAL:
                return ILLEGAL
            if unfinished == 0:
                return waiting

            self.ready = False  # if an agent raises now, its turn must not pass to the caller
            rows = rows[self.seatings["turn"][rows] == PAUSED]
            waiting += unfinished - len(rows)
            if not len(rows):
                return waiting
            orders = self.seatings["order"][rows].astype(np.int64)
            when_over = UNCHECKED
            self.seatings["turn"][rows] = CALLER
            if store.keeps_history:
                store.make_room(rows)

    def _run_on_threads(self, *arguments: Any) -> int:
        """The same as `kernels.run`, with the rows shared out."""
        *arrays, orders, rows, when_over, autoreset = arguments
        # Given no rows, the kernel only checks the orders. No thread may play before that is done.
        if kernels.run(*arrays, orders, rows[:0], when_over, autoreset) == ILLEGAL:
            return ILLEGAL
        threads = min(self.threads, len(rows) // GAMES_A_THREAD)
        shares = zip(np.array_split(orders, threads), np.array_split(rows, threads), strict=True)
        self.ready = False  # a signal may end the wait for the other threads
        calls = [partial(kernels.run, *arrays, *share, UNCHECKED, autoreset) for share in shares]
        return sum(run_together(calls))

    def count_as_finished(self, rows: np.ndarray) -> None:
        """Treat games that are given up unfinished as each row's last finished episode."""
        self.finals[rows] = self.states[rows]
        self.seatings["finished_agents"][rows] = self.seatings["agents"][rows]
        if self.store.keeps_history:
            spans = self.store.spans
            logged = rows[spans["whole"][rows] != 0]
            spans["finished_begin"][logged] = spans["begin"][logged]
            spans["finished_end"][logged] = spans["end"][logged]

    # Looking at the games

    def require_start(self) -> None:
        if not self.ready:
            raise InputError("call reset() first")

    def refuse(self, row: int, card: int) -> InputError:
        """The error that says why this card cannot be played in this row."""
        try:
            reason = refusal(ViewBase.in_row(self.store, row), card_id(card))
        except InputError as error:
            reason = str(error)
        return InputError(f"game {row}: {reason}" if len(self.rows) > 1 else reason)

    def state(self) -> np.ndarray:
        """int8 `[n, ...]`: every game with nothing hidden, as `Batch.state` describes it."""
        with self.lock:
            self.require_start()
            return self.store.observe_everything()

    def extract(self, row: int, finished: bool = False) -> GameStore:
        """A copy of the game in a row, or of the last one there that came to its end."""
        row = whole_number("the game's index", row, 0, len(self.rows) - 1)
        if not self.store.keeps_history or not (finished or self.store.spans["whole"][row]):
            raise InputError("this environment keeps no records; make it with keep_records=True")
        if finished and not len(self.store.log_of(row, finished)):
            raise InputError(f"game {row} has not finished an episode yet")
        return self.store.extract(row, self.finals if finished else None)
