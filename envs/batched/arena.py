"""Many games at once, with agents in some of the seats."""

import copy
import threading
from collections.abc import Sequence
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lingerstone.envs.core.agents import (
    cards_from,
)
from lingerstone.envs.core.cards import card_id
from lingerstone.envs.core.game import Game
from lingerstone.envs.core.positions import start_game
from lingerstone.envs.core.store import MAX_GAMES, GameStore
from lingerstone.envs.core.view import refusal
from lingerstone.envs.core.views import Views
from lingerstone.envs.engine.state import PLAYING, STATE
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.records.record import Record
from lingerstone.helpers.errors import InputError, whole_number
from lingerstone.helpers.seeds import checked_seed, is_list
from lingerstone.helpers.threads import MAX_THREADS, run_together

from . import kernels
from .kernels import BEGIN, CALLER, DRAWN_SEAT, ILLEGAL, PAUSED, RESTART, TAKE_OVER, UNCHECKED, WAIT
from .outputs import OutputMaker, Outputs
from .roster import Roster
from .seating import Pool, draws_from

GAMES_A_THREAD = 1024  # with fewer, waking a thread costs more than it saves
Owner = TypeVar("Owner")


class Autoreset(NamedTuple):
    """When a finished game is dealt again, as the kernel's `when_over` and `autoreset`."""

    when_over: int
    at_once: bool


SAME_STEP, NEXT_STEP = Autoreset(kernels.REFUSE, True), Autoreset(RESTART, False)
NEVER_STEPPED, NEVER = Autoreset(kernels.REFUSE, False), Autoreset(WAIT, False)


class Arena:
    """Batches, the Gymnasium faces, evaluation and training all step their games with this.

    The caller plays the seats that no agent has. Seats are drawn for each episode from `pools`, or
    else given with each `deal`, as numbers from the roster.
    """

    def __init__(self, store: GameStore, skip_forced: bool = False, threads: int = 1) -> None:
        if skip_forced and store.rules.hand_size == 1:
            raise InputError("with one card each every play is forced; raise hand_size")
        self.rules, self.store, self.skip_forced = store.rules, store, skip_forced
        self.threads = whole_number("threads", threads, 1, MAX_THREADS)
        store.reuses_rows = True
        self.states, self.rows = store.states, np.arange(len(store.states))
        self.finals = np.zeros(len(self.rows), STATE)  # each row's last finished episode
        self.seatings = np.zeros(len(self.rows), kernels.SEATING)
        self.roster = Roster(store, skip_forced)
        self.new_outputs = OutputMaker(self.rules, len(self.rows))
        self.lock = threading.RLock()  # each face holds it for the whole of a call
        self.ready = self._some_leaving = False
        self._draws, self._fixed_seat = draws_from([], self.roster.enrol), DRAWN_SEAT

    @classmethod
    def blank(
        cls,
        rules: Rules,
        size: int,
        keep_history: bool = False,
        skip_forced: bool = False,
        threads: int = 1,
    ) -> "Arena":
        store = GameStore.blank(rules, whole_number("the number of games", size, 1, MAX_GAMES))
        if keep_history:
            store.keep_history()
        return cls(store, skip_forced, threads)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("lock", "states")}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self.states, self.lock = self.store.states, threading.RLock()
        for name in ("rows", "finals", "seatings", "_draws"):  # they may arrive read-only
            setattr(self, name, getattr(self, name).copy())

    def copy_of(self, owner: Owner) -> Owner:
        """A deep copy of whatever holds this arena, but for the agents, which may be large."""
        with self.lock:
            return copy.deepcopy(owner, self.roster.shared_by_copies())

    def draw_seats_from(self, pools: Sequence[Pool], seat: int | None) -> None:
        """From each game's next episode on. Places count from `seat`, or from one drawn."""
        self._draws = draws_from(pools, self.roster.enrol)
        self._fixed_seat = DRAWN_SEAT if seat is None else seat
        self._let_agents_go()

    def _let_agents_go(self) -> None:
        """Those that can no longer be drawn, once their last games are over."""
        uses = self._draws[:, kernels.PLACES :], *map(self.seatings.__getitem__, _AGENT_FIELDS)
        drawable, seated, remembered = (set(np.unique(used).tolist()) for used in uses)
        self.roster.keep_only(drawable | seated, remembered)
        self._some_leaving = bool(seated - drawable - {CALLER})

    def count_as_finished(self, rows: np.ndarray) -> None:
        """For games that are given up unfinished, so that records and names are theirs."""
        self.finals[rows] = self.states[rows]
        self.seatings["finished_agents"][rows] = self.seatings["agents"][rows]
        if self.store.keeps_history:
            spans = self.store.spans
            rows = rows[spans["whole"][rows] != 0]
            spans["finished_begin"][rows], spans["finished_end"][rows] = (
                spans["begin"][rows],
                spans["end"][rows],
            )

    def chosen_rows(self, mask: Any) -> np.ndarray:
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
        """From a seed for each game or each of these rows. `None` carries on, or else is random."""
        if len(given) == len(self.rows):
            given = [given[row] for row in rows.tolist()]
        elif len(given) != len(rows):
            raise InputError(f"expected {len(self.rows)} seeds, not {len(given)}")
        following = self.seatings["next_seed"][rows].tolist()
        pairs = zip(given, following, strict=True)
        seeds = [later if one is None and self.ready else checked_seed(one) for one, later in pairs]
        return np.array(seeds, np.uint64)

    def reset(
        self, rows: np.ndarray, seeds: np.ndarray | None = None, options: Any = None
    ) -> Outputs:
        """A user's reset of some rows. The outputs cover them all."""
        out = self.new_outputs()
        if seeds is not None and len(rows) == len(self.rows):
            self.roster.reseed(seeds)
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
        """Start episodes, by default each row's next, and play them up to the caller's turn.

        `agents` is [row, seat], and `options` one dict or a list of one for each row. Without
        `answer`, agents in Python wait for `answer_once`.
        """
        orders = np.full(len(rows), RESTART)
        if options:
            seeds = self.seatings["next_seed"][rows] if seeds is None else seeds
            each = zip(
                seeds.tolist(), options if is_list(options) else repeat(options), strict=False
            )
            self._adopt(rows, games := [start_game(self.rules, *one) for one in each])
            orders[:] = [TAKE_OVER if game.deals[0].setup else BEGIN for game in games]
        elif seeds is not None:
            self.seatings["next_seed"][rows] = seeds
        if agents is not None:
            self.seatings["agents"][rows, : self.rules.players] = agents
        self.carry_out(orders, rows, out or self.new_outputs(observe=False), answer)

    def _adopt(self, rows: np.ndarray, games: Sequence[Game]) -> None:
        if not self.store.keeps_history and any(game.store.spans["plans"] > 1 for game in games):
            raise InputError(
                "several decks for a match need keep_records=True in a vector environment"
            )
        for row, game in zip(rows.tolist(), games, strict=True):
            self.store.adopt(row, game.store)

    def carry_out(
        self, orders: np.ndarray, rows: np.ndarray, out: Outputs, answer: bool = True
    ) -> None:
        """Orders that are known to be possible. No finished game is dealt again."""
        orders, rows = np.ascontiguousarray(orders, np.int64), np.ascontiguousarray(rows, np.int64)
        if self._run(orders, rows, out, UNCHECKED, False) and answer:
            self._answer(out, False)
        self.ready = True

    def step(
        self, orders: np.ndarray, out: Outputs, autoreset: Autoreset, check: bool = True
    ) -> bool:
        """Play a card in every row. If any is illegal, mark it in `out`, play none, and say false.

        `orders` must be a new int64 array. Once mended, it can be given again without `check`.
        """
        self.require_start()
        if self._some_leaving:
            self._let_agents_go()
        when_over, at_once = autoreset
        if self.roster.in_rounds:
            later = np.flatnonzero(self.states["status"] != PLAYING)
            when_over, at_once = WAIT if when_over == RESTART else when_over, False
        pending = self._run(orders, self.rows, out, when_over if check else UNCHECKED, at_once)
        if pending > 0:
            self._answer(out, at_once)
        if self.roster.in_rounds and pending != ILLEGAL and autoreset in (SAME_STEP, NEXT_STEP):
            out.terminated[later] = out.truncated[later] = False
            self.deal(later if autoreset == NEXT_STEP else np.flatnonzero(out.ended), out=out)
        self.ready = True
        return pending != ILLEGAL

    def _answer(self, out: Outputs, autoreset: bool) -> None:
        while self.answer_once(out, autoreset):
            pass

    def answer_once(self, out: Outputs, autoreset: bool = False) -> bool:
        """Ask each agent in Python for the cards that it is due to play. Says whether any was."""
        asked = False
        for number in self.roster.in_python:
            rows = (self.seatings["turn"] == number).nonzero()[0]
            if len(rows):
                cards = cards_from(
                    self.roster.agents[number], self.store, rows, self.threads
                ).astype(np.int64)
                self._run(cards, rows, out, UNCHECKED, autoreset)
                asked = True
        return asked

    def _run(
        self, orders: np.ndarray, rows: np.ndarray, out: Outputs, when_over: int, autoreset: bool
    ) -> int:
        """The kernel, through its pauses. Returns how many rows wait for agents, or ILLEGAL."""
        store, waiting = self.store, 0
        while True:
            arrays = (
                self.states, store.spans, store.words, self.finals, self.seatings,
                self.roster.policies, self._draws, self._fixed_seat, *out,
            )  # fmt: skip
            if self.threads == 1 or len(rows) < 2 * GAMES_A_THREAD:
                pending = kernels.run(*arrays, orders, rows, when_over, autoreset)
            else:
                pending = self._run_on_threads(arrays, orders, rows, when_over, autoreset)
            if pending <= 0:
                return pending + waiting
            self.ready = False  # if an agent raises, its turn must not pass to the caller
            rows = rows[self.seatings["turn"][rows] == PAUSED]
            waiting += pending - len(rows)
            if not len(rows):
                return waiting
            orders, when_over = self.seatings["order"][rows].astype(np.int64), UNCHECKED
            self.seatings["turn"][rows] = CALLER
            if store.keeps_history:
                store.make_room(rows)

    def _run_on_threads(
        self, arrays: Any, orders: np.ndarray, rows: np.ndarray, when_over: int, autoreset: bool
    ) -> int:
        if kernels.run(*arrays, orders, rows[:0], when_over, autoreset) == ILLEGAL:  # only checks
            return ILLEGAL
        size = -(-len(rows) // min(self.threads, len(rows) // GAMES_A_THREAD))
        parts = [slice(first, first + size) for first in range(0, len(rows), size)]
        self.ready = False  # a signal may end the wait for the other threads
        pending = run_together(
            [partial(kernels.run, *arrays, orders[p], rows[p], UNCHECKED, autoreset) for p in parts]
        )
        return sum(pending)

    def require_start(self) -> None:
        if not self.ready:
            raise InputError("call reset() first")

    def refuse(self, row: int, card: int) -> InputError:
        try:
            reason = refusal(Views.in_rows(self.store, self.rows[row : row + 1])[0], card_id(card))
        except InputError as error:
            reason = str(error)
        return InputError(f"game {row}: {reason}" if len(self.rows) > 1 else reason)

    def state(self) -> np.ndarray:
        with self.lock:
            self.require_start()
            return self.store.observe_everything()

    def opponent_names(self, finished: bool) -> list[str]:
        with self.lock:
            self.require_start()
            tables = self.seatings[_AGENT_FIELDS[bool(finished)]][:, : self.rules.players]
            distinct, which = np.unique(tables, axis=0, return_inverse=True)
            names = [self.roster.table_name(table) for table in distinct.tolist()]
        return [names[index] for index in which.ravel().tolist()]

    def game(self, row: int, finished: bool = False) -> Game:
        """A copy of the game in a row; or of the last one there that came to its end."""
        row = whole_number("the game's index", row, 0, len(self.rows) - 1)
        if not self.store.keeps_history or not (finished or self.store.spans["whole"][row]):
            raise InputError("this environment keeps no records; make it with keep_records=True")
        if finished and not len(self.store.log_of(row, finished)):
            raise InputError(f"game {row} has not finished an episode yet")
        return Game.on(self.store.extract(row, self.finals if finished else None))

    def record(self, row: int, finished: bool = False) -> Record:
        with self.lock:
            game, table = self.game(row, finished), self.seatings[_AGENT_FIELDS[finished]][int(row)]
            return Record.of(game, self.roster.seat_names(table[: self.rules.players].tolist()))


_AGENT_FIELDS = "agents", "finished_agents"
