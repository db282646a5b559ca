"""Many games at once, with agents in some of the seats."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lingerstone.envs.core.agents import Agent, BatchAgent, ask, check_fit, name_of
from lingerstone.envs.core.cards import card_id
from lingerstone.envs.core.events import unpack
from lingerstone.envs.core.game import Game, View, refusal
from lingerstone.envs.core.layout import observation_size
from lingerstone.envs.core.positions import start_game
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.games.rules import Rules, blank_states, copy_states
from lingerstone.envs.records.record import Record
from lingerstone.helpers.errors import InputError, whole_number

from . import kernels as many

MAX_GAMES = 1_000_000


class Arena:
    """The vector environments, evaluation and training all run on this.

    `seats[k, row]` is the set of seats that agent k plays in that game. The caller plays the rest.
    """

    def __init__(
        self,
        rules: Rules,
        size: int,
        agents: Sequence[Agent] = (),
        keep_history: bool = False,
        skip_forced: bool = False,
    ) -> None:
        for agent in agents:
            check_fit(agent, rules)
        size = whole_number("the number of games", size, 1, MAX_GAMES)
        self.rules, self.agents, self.skip_forced = rules, list(agents), skip_forced
        self.states = blank_states(rules, size)
        self.rows = np.arange(size)
        self.seats = np.zeros((len(agents), size), np.int64)
        self.keeps_history = keep_history or not all(isinstance(a, BatchAgent) for a in agents)
        self.games: dict[int, Game] = {}
        self._finished: dict[int, tuple[Game, list[str]]] = {}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        self.__dict__.update(attributes)
        for row, game in self.games.items():  # a copy has lost their shared memory
            game._state = self.states[row : row + 1]

    def deal(
        self, rows: np.ndarray, seeds: np.ndarray, options: Mapping[str, Any] | None = None
    ) -> None:
        """Start new episodes. Seat the agents afterwards."""
        if not self.keeps_history and not options:
            many.start(self.states, rows, seeds)
            return
        games = [start_game(self.rules, seed, options) for seed in seeds.tolist()]
        if not self.keeps_history and any(len(game._stacked) > 1 for game in games):
            raise InputError(
                "several decks for a match need keep_records=True in a vector environment"
            )
        for row, game in zip(rows.tolist(), games, strict=True):
            self._install(row, game)

    def deal_following(self, rows: np.ndarray) -> None:
        self.deal(rows, many.following_seeds(self.states, rows))

    def play(self, rows: np.ndarray, cards: np.ndarray) -> None:
        """Play cards that are known to be legal."""
        if self.keeps_history:
            for row, card in zip(rows.tolist(), cards.tolist(), strict=True):
                self.games[row]._try(card)
        else:
            many.play_cards(self.states, rows, cards)

    def advance(self, rows: np.ndarray) -> None:
        """Let the agents play until each game is over or needs the caller."""
        moved = True
        while moved:
            moved = self.skip_forced and self._play_forced(rows)
            for agent, seats in zip(self.agents, self.seats, strict=True):
                waiting = many.waiting_on(self.states, rows, seats, CARDS)
                if len(waiting):
                    self._take_turns(agent, waiting, seats)
                    moved = True

    def observe(self, rows: np.ndarray, seats: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        observations = np.empty((len(rows), observation_size(self.rules.players)), np.int8)
        masks = np.empty((len(rows), CARDS), np.int8)
        many.observe(self.states, rows, seats, observations, masks)
        return observations, masks

    def checked_cards(self, actions: Any) -> np.ndarray:
        """One whole number for each game, legal or not."""
        cards = np.asarray(actions)
        if cards.shape != self.rows.shape:
            raise InputError(
                f"expected {len(self.rows)} actions, one a game, not shape {cards.shape}"
            )
        if cards.dtype.kind not in "iu":
            raise InputError(
                f"actions must be integer card ids from 0 to 51, not {cards.dtype} values"
            )
        return cards.astype(np.int64)

    def refuse(self, row: int, card: int) -> InputError:
        try:
            state = self.states[row : row + 1]
            reason = refusal(View(self.rules, int(state["player"][0]), state, ()), card_id(card))
        except InputError as error:
            reason = str(error)
        return InputError(f"game {row}: {reason}" if len(self.rows) > 1 else reason)

    def record(self, row: int, finished: bool = False) -> Record:
        """The game in a row; or with `finished`, the last one there that came to its end."""
        row = whole_number("the game's index", row, 0, len(self.rows) - 1)
        if not self.keeps_history:
            raise InputError("this environment keeps no records; make it with keep_records=True")
        if row in self.games and (self.games[row].is_over or not finished):
            return Record.of(self.games[row], self._seat_names(row))
        if row not in self._finished:
            raise InputError(f"game {row} has not finished an episode yet")
        return Record.of(*self._finished[row])

    def save(self) -> dict[str, np.ndarray]:
        """All that `restore` needs, as plain arrays, for games dealt from seeds alone."""
        saved = {
            f"state.{name}": self.states[name].copy() for name in self.states.dtype.names or ()
        }
        plays = [
            (row, unpack(happened).card)
            for row, game in self.games.items()
            for deal in game._deals
            for happened in deal.news
        ]
        return saved | {
            "seats": self.seats.copy(),
            "plays": np.array(plays, np.int32).reshape(-1, 2),
        }

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        self.deal(self.rows, saved["state.seed"])
        for row, card in saved["plays"].tolist():
            self.games[row].play(card)
        for name in self.states.dtype.names or ():
            self.states[name] = saved[f"state.{name}"]
        self.seats[:] = saved["seats"]

    def _install(self, row: int, game: Game) -> None:
        if old := self.games.get(row):
            old._state = copy_states(old._state)
            if old.is_over:
                self._finished[row] = old, self._seat_names(row)
        state = self.states[row : row + 1]
        state.view(np.uint8)[:] = game._state.view(np.uint8)
        game._state = state
        if self.keeps_history:
            self.games[row] = game

    def _seat_names(self, row: int) -> list[str]:
        seated = list(zip(self.agents, self.seats[:, row].tolist(), strict=True))
        return [
            next((name_of(agent) for agent, seats in seated if seats >> seat & 1), f"player_{seat}")
            for seat in range(self.rules.players)
        ]

    def _play_forced(self, rows: np.ndarray) -> bool:
        seats = ~self.seats.sum(axis=0)
        waiting = many.waiting_on(self.states, rows, seats, 1)
        if self.keeps_history:
            self.play(waiting, many.only_legal(self.states, waiting))
        else:
            many.play_forced(self.states, waiting, seats)
        return len(waiting) > 0

    def _take_turns(self, agent: Agent, rows: np.ndarray, seats: np.ndarray) -> None:
        if not isinstance(agent, BatchAgent):
            self.play(rows, np.array([ask(agent, self.games[row].view()) for row in rows.tolist()]))
        elif self.keeps_history:
            self.play(rows, agent.choose(self.states, rows))
        else:
            agent.take_turns(self.states, rows, seats)
