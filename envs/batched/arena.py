"""Many games at once, with agents in some of the seats."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lingerstone.envs.core.agents import (
    AnyAgent,
    EngineAgent,
    cards_from,
    check_fit,
    name_of,
    takes_batches,
)
from lingerstone.envs.core.cards import card_id
from lingerstone.envs.core.game import Game
from lingerstone.envs.core.positions import start_game
from lingerstone.envs.core.store import GameStore
from lingerstone.envs.core.view import refusal
from lingerstone.envs.core.views import Views
from lingerstone.envs.engine.state import PLAYING, STATE
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.records.record import Record
from lingerstone.helpers.errors import InputError, whole_number

from . import kernels
from .kernels import BEGIN, CALLER, DRAWN_SEAT, ILLEGAL, PAUSED, RESTART, UNCHECKED, WAIT
from .outputs import OutputMaker, Outputs
from .seating import Pool, draws_from

MAX_GAMES = 1_000_000
MAX_AGENTS = 30_000


class Autoreset(NamedTuple):
    """When a finished game is dealt again, as the kernel's `when_over` and `autoreset`."""

    when_over: int
    at_once: bool


SAME_STEP, NEXT_STEP = Autoreset(kernels.REFUSE, True), Autoreset(RESTART, False)
NEVER_STEPPED, NEVER = Autoreset(kernels.REFUSE, False), Autoreset(WAIT, False)


class Arena:
    """Batches, the Gymnasium faces, evaluation and training all step their games with this.

    The caller plays the seats that no agent has. Seats are drawn for each episode from `pools`, or
    else given with each `deal`, as numbers from `enrol`.
    """

    def __init__(self, store: GameStore, skip_forced: bool = False) -> None:
        self.rules, self.store, self.skip_forced = store.rules, store, skip_forced
        store.reuses_rows = True
        self.states, self.rows = store.states, np.arange(len(store.states))
        self.finals = np.zeros(len(self.rows), STATE)  # each row's last finished episode
        self.seatings = np.zeros(len(self.rows), kernels.SEATING)
        self.agents: dict[int, AnyAgent] = {}
        self.new_outputs = OutputMaker(self.rules, len(self.rows))
        self.ready = False
        self._draws, self._fixed_seat = draws_from([], self.enrol), DRAWN_SEAT
        self._tabulate_agents()

    @classmethod
    def blank(
        cls, rules: Rules, size: int, keep_history: bool = False, skip_forced: bool = False
    ) -> "Arena":
        store = GameStore.blank(rules, whole_number("the number of games", size, 1, MAX_GAMES))
        if keep_history:
            store.keep_history()
        return cls(store, skip_forced)

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self.states = self.store.states
        for name in ("rows", "finals", "seatings", "_draws"):  # they may arrive read-only
            setattr(self, name, getattr(self, name).copy())
        self._tabulate_agents()  # addresses do not travel

    def enrol(self, agent: AnyAgent) -> int:
        """The number by which seats are given to this agent."""
        for number, known in self.agents.items():
            if known is agent:
                return number
        check_fit(agent, self.rules)
        number = next(free for free in range(1, len(self.agents) + 2) if free not in self.agents)
        self.agents[whole_number("the number of agents", number, 1, MAX_AGENTS)] = agent
        self._tabulate_agents()
        return number

    def draw_seats_from(self, pools: Sequence[Pool], seat: int | None) -> None:
        """From each game's next episode on. Places count from `seat`, or from one drawn."""
        self._draws = draws_from(pools, self.enrol)
        self._fixed_seat = DRAWN_SEAT if seat is None else seat
        uses = self._draws[:, kernels.PLACES :], *map(self.seatings.__getitem__, _AGENT_FIELDS)
        needed = {number for numbers in uses for number in np.unique(numbers).tolist()}
        self.agents = {number: self.agents[number] for number in self.agents if number in needed}
        self._tabulate_agents()

    def _tabulate_agents(self) -> None:
        """An agent with only `act` may keep one random stream for all its games, and then the
        order of the calls decides its play. So with one present every agent makes one move a
        round, in the order of the rows, and new episodes wait until the rounds are over.
        """
        self.in_rounds = any(map(_minds_the_order, self.agents.values()))
        self._policies = np.zeros((max(self.agents, default=0) + 1, 3), np.int64)
        self._policies[CALLER, kernels.SKIPS_FORCED] = self.skip_forced
        self._in_python = []
        for number, agent in self.agents.items():
            ours = agent if isinstance(agent, EngineAgent) else None
            if not ours or ours.needs_history:
                self.store.keep_history()
            function, parameters = (
                ours.policy(self.rules) if ours and not self.in_rounds else (0, 0)
            )
            skips = not self.in_rounds or (takes_batches(agent) and not ours)
            self._policies[number] = function, parameters, skips
            self._in_python += [number] * (not function)

    def deal(
        self,
        rows: np.ndarray,
        seeds: np.ndarray | None = None,
        agents: np.ndarray | None = None,
        options: Mapping[str, Any] | None = None,
        out: Outputs | None = None,
        answer: bool = True,
    ) -> None:
        """Start episodes, by default each row's next, and play them up to the caller's turn.

        `agents` is [row, seat]. Without `answer`, agents in Python wait for `answer_once`.
        """
        orders = np.full(len(rows), RESTART)
        if options:
            seeds = self.seatings["next_seed"][rows] if seeds is None else seeds
            self._adopt(rows, [start_game(self.rules, seed, options) for seed in seeds.tolist()])
            orders[:] = BEGIN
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
        when_over, at_once = autoreset
        if self.in_rounds:
            later = np.flatnonzero(self.states["status"] != PLAYING)
            when_over, at_once = WAIT if when_over == RESTART else when_over, False
        pending = self._run(orders, self.rows, out, when_over if check else UNCHECKED, at_once)
        if pending > 0:
            self._answer(out, at_once)
        if self.in_rounds and pending != ILLEGAL and autoreset in (SAME_STEP, NEXT_STEP):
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
        for number in self._in_python:
            rows = (self.seatings["turn"] == number).nonzero()[0]
            if len(rows):
                cards = cards_from(self.agents[number], self.store, rows).astype(np.int64)
                self._run(cards, rows, out, UNCHECKED, autoreset)
                asked = True
        return asked

    def _run(
        self, orders: np.ndarray, rows: np.ndarray, out: Outputs, when_over: int, autoreset: bool
    ) -> int:
        """The kernel, through its pauses. Returns how many rows wait for agents, or ILLEGAL."""
        store, waiting = self.store, 0
        while True:
            pending = kernels.run(
                self.states, store.spans, store.words, self.finals, self.seatings,
                self._policies, self._draws, self._fixed_seat, *out,
                orders, rows, when_over, autoreset,
            )  # fmt: skip
            if pending <= 0:
                return pending + waiting
            self.ready = False  # if an agent raises, its turn must not pass to the caller
            rows = rows[self.seatings["turn"][rows] == PAUSED]
            waiting += pending - len(rows)
            if not len(rows):
                return waiting
            orders, when_over = self.seatings["order"][rows].astype(np.int64), UNCHECKED
            if store.keeps_history:
                store.make_room(rows)

    def require_start(self) -> None:
        if not self.ready:
            raise InputError("call reset() first")

    def refuse(self, row: int, card: int) -> InputError:
        try:
            reason = refusal(Views.in_rows(self.store, self.rows[row : row + 1])[0], card_id(card))
        except InputError as error:
            reason = str(error)
        return InputError(f"game {row}: {reason}" if len(self.rows) > 1 else reason)

    def names(self, numbers: np.ndarray) -> list[str]:
        """Who sits in each seat, from a row of agents' numbers."""
        return [
            name_of(self.agents[number]) if number else f"player_{seat}"
            for seat, number in enumerate(numbers[: self.rules.players].tolist())
        ]

    def record(self, row: int, finished: bool = False) -> Record:
        """The game in a row; or with `finished`, the last one there that came to its end."""
        row = whole_number("the game's index", row, 0, len(self.rows) - 1)
        if not self.store.keeps_history:
            raise InputError("this environment keeps no records; make it with keep_records=True")
        if finished and not len(self.store.log_of(row, finished)):
            raise InputError(f"game {row} has not finished an episode yet")
        game = Game.on(self.store.extract(row, self.finals if finished else None))
        return Record.of(game, self.names(self.seatings[_AGENT_FIELDS[finished]][row]))


_AGENT_FIELDS = "agents", "finished_agents"


def _minds_the_order(agent: AnyAgent) -> bool:
    ours = isinstance(agent, EngineAgent) or getattr(agent, "depends_on_the_view_alone", False)
    return not ours and not takes_batches(agent)
