"""Many games at once, with agents in some of the seats."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lingerstone.envs.batched import kernels
from lingerstone.envs.batched.kernels import (
    CALLER,
    DRAWN_SEAT,
    FORFEIT,
    UNCHECKED,
)
from lingerstone.envs.batched.outputs import Outputs
from lingerstone.envs.batched.stepper import Autoreset, Stepper
from lingerstone.envs.core.kernels import random_legal
from lingerstone.envs.core.store import GameStore
from lingerstone.envs.objects import Game, Record

from .bots import NO_CARD
from .roster import Roster
from .seating import Pool, lineup_rows


class Arena(Stepper):
    """Batches, the Gymnasium faces, evaluation and training all step their games with this.

    The caller plays the seats that no agent has. Agents get their seats either from the pools of
    `draw_seats_from`, or with each `deal`, by their numbers in the roster.

    There is one scheduler. The kernel plays each game as far as it can, asking compiled agents
    itself. Then each agent in Python is asked about all the games that wait for it, and the kernel
    goes on from its cards, until every game waits for the caller.

    Attributes:
        roster: The agents, by number.
    """

    def __init__(self, store: GameStore, skip_forced: bool = False, threads: int = 1) -> None:
        super().__init__(store, skip_forced, threads)
        self.roster = Roster(store, skip_forced)
        self._some_agents_leaving = False

    @property
    def policies(self) -> np.ndarray:
        return self.roster.policies

    def _shared_by_copies(self) -> dict[int, Any]:
        return self.roster.shared_by_copies()

    # Seating

    def draw_seats_from(self, pools: Sequence[Pool], seat: int | None) -> None:
        """From each game's next episode on, draw a lineup from each pool.

        Their places count from `seat`, or if that is None from a seat drawn for each episode.
        """
        self._lineups = lineup_rows(pools, self.roster.enrol)
        self._callers_seat = DRAWN_SEAT if seat is None else seat
        self._let_agents_go()

    def _let_agents_go(self) -> None:
        """Drop the agents that can no longer be drawn, once their last games are over."""
        drawable = _numbers_in(self._lineups[:, kernels.PLACES :])
        seated = _numbers_in(self.seatings["agents"])
        remembered = _numbers_in(self.seatings["finished_agents"])
        self.roster.keep_only(drawable | seated, remembered)
        self._some_agents_leaving = bool(seated - drawable - {CALLER})

    # Stepping

    def reset(
        self, rows: np.ndarray, seeds: np.ndarray | None = None, options: Any = None
    ) -> Outputs:
        if seeds is not None and len(rows) == len(self.rows):
            self.roster.reseed(seeds)
        return super().reset(rows, seeds, options)

    def step(
        self, orders: np.ndarray, out: Outputs, autoreset: Autoreset, check: bool = True
    ) -> bool:
        if self._some_agents_leaving:
            self._let_agents_go()
        return Stepper.step(self, orders, out, autoreset, check)  # quicker than `super()`

    def _answer(self, out: Outputs, autoreset: bool) -> None:
        while self.answer_once(out, autoreset):
            pass

    def answer_once(self, out: Outputs, autoreset: bool = False) -> bool:
        """Ask each agent in Python for the cards that it is due to play. Says whether any was."""
        asked = False
        for number in self.roster.in_python:
            rows = (self.seatings["turn"] == number).nonzero()[0]
            if len(rows):
                member = self.roster.members[number]
                orders = member.cards(self.store, rows, self.threads).astype(np.int64)
                if member.illegal != "raise":
                    wrong = orders == NO_CARD
                    orders[wrong] = self.orders_for_illegal(rows[wrong], member.illegal)
                self._run(orders, rows, out, UNCHECKED, autoreset)
                asked = True
        return asked

    def orders_for_illegal(self, rows: np.ndarray, illegal: str) -> np.ndarray | int:
        """What is played in these rows in place of an illegal card: `random` or `forfeit`."""
        return random_legal(self.states, rows) if illegal == "random" else FORFEIT

    # Looking at the games

    def opponent_names(self, finished: bool) -> list[str]:
        """Who the opponents are in each row, or were in its last finished episode."""
        with self.lock:
            self.require_start()
            return self.roster.table_names(*self._tables(self.rows, finished))

    def game(self, row: int, finished: bool = False) -> Game:
        """A copy of the game in a row, or of the last one there that came to its end."""
        return Game.on(self.extract(row, finished))

    def record(self, row: int, finished: bool = False, subject: int | None = None) -> Record:
        """The record of that same game, with the names of its players."""
        with self.lock:
            return Record.of(self.game(row, finished), self.seat_names(row, finished), subject)

    def seat_names(self, row: int, finished: bool) -> list[str]:
        """A name for each seat of that same game."""
        [names] = self.roster.seat_names(*self._tables(np.array([int(row)]), finished))
        return names

    def _tables(self, rows: np.ndarray, finished: bool) -> tuple[np.ndarray, np.ndarray]:
        """The number of the agent in each seat, `[k, players]`, and each episode's seed, `[k]`."""
        agents = self.seatings["finished_agents" if finished else "agents"]
        states = self.finals if finished else self.states
        return agents[rows, : self.rules.players], states["seed"][rows]


def _numbers_in(seats: np.ndarray) -> set[int]:
    return set(np.unique(seats).tolist())
