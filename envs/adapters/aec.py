"""PettingZoo: every seat of one game, in turn."""

from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from lingerstone.envs.batched.one_seat import ILLEGAL_CHOICES
from lingerstone.envs.core import kernels as single
from lingerstone.envs.core import layout
from lingerstone.envs.core.cards import card_id
from lingerstone.envs.core.events import unpack
from lingerstone.envs.core.game import Game, View, observe, refusal
from lingerstone.envs.core.positions import start_game
from lingerstone.envs.engine import news
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.records.record import Record
from lingerstone.envs.rendering.renderer import RENDER_METADATA, Renderer
from lingerstone.helpers.errors import InputError, one_of, unknown
from lingerstone.helpers.seeds import checked_seed

_DROPPED = news.SEAT_SET_BITS << news.DROPPED


class CardEnv(AECEnv):
    """Checks its own input, because PettingZoo's wrappers would cost more than the game does."""

    def __init__(
        self,
        rules: Rules,
        render_mode: str | None = None,
        illegal: str = "raise",
        eliminate: str = "at_end",
        render_view: str | int = "all",
    ) -> None:
        self.rules = rules
        self._illegal = one_of("choice for illegal", illegal, ILLEGAL_CHOICES)
        eliminate = one_of("choice for eliminate", eliminate, ("at_end", "immediately"))
        if eliminate == "immediately" and rules.is_match:
            raise InputError(
                "eliminate='immediately' is for single deals: in a match, players come back"
            )
        self._noteworthy = news.DEAL_OVER | (_DROPPED if eliminate == "immediately" else 0)
        self._renderer = Renderer(rules, render_mode, render_view)
        self.render_mode = self._renderer.mode
        self.metadata = {**RENDER_METADATA, "name": f"{rules.game}_v0", "is_parallelizable": False}
        self.possible_agents = [f"player_{seat}" for seat in range(rules.players)]
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self.observation_spaces = {
            agent: layout.observation_space(rules.players) for agent in self._seats
        }
        self.action_spaces = {agent: spaces.Discrete(CARDS) for agent in self._seats}
        self.state_space = layout.state_space(rules.players)
        self.agents: list[str] = []
        self._game: Game | None = None

    @property
    def game(self) -> Game:
        if self._game is None:
            raise InputError("call reset() first")
        return self._game

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        seed = self._game._next_seed if seed is None and self._game else checked_seed(seed)
        self._game = start_game(self.rules, seed, options)
        self.agents = self.possible_agents.copy()
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = self.rewards.copy()
        self._paid = self.rewards.copy()
        self._rewards_pending = False
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = self.terminations.copy()
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in self.agents}
        self._skip_agent_selection = None
        self.agent_selection = self.agents[self._game.player]
        self._announce()

    def step(self, action: Any) -> None:
        game = self.game
        if not self.agents:
            raise InputError("the episode is over; call reset()")
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        card = card_id(action)
        happened = game._try(card)
        if happened == single.REFUSED:
            happened = self._handle_illegal(card)
        self._cumulative_rewards[agent] = 0.0
        if self._rewards_pending:
            self.rewards = dict.fromkeys(self.agents, 0.0)
            self._rewards_pending = False
        if happened & self._noteworthy:
            self._settle(happened)
        else:
            self.agent_selection = self.possible_agents[
                happened >> news.NEXT_PLAYER & news.SEAT_BITS
            ]
        if self.render_mode == "human":
            self._announce()

    def agent_iter(self, max_iter: int = 2**63) -> Any:
        if self._game is None:
            raise InputError("call reset() first")
        return super().agent_iter(max_iter)

    def last(self, observe: bool = True) -> Any:
        if self._game is None:
            raise InputError("call reset() first")
        return super().last(observe)

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        return observe(self.game, self._seat(agent))

    def view(self, agent: str | None = None) -> View:
        """What a seat knows, and no more; by default the seat to move."""
        return self.game.view(self._seat(self.agent_selection if agent is None else agent))

    def state(self) -> np.ndarray:
        """Seat 0's observation, then every hand and the order of the stock."""
        hidden = np.zeros((self.rules.players + 1, CARDS), np.int8)
        for seat, hand in enumerate(self.game.hands):
            hidden[seat, list(hand)] = 1
        hidden[-1, list(self.game.stock)] = range(1, self.game.stock_size + 1)
        return np.concatenate([observe(self.game, 0)["observation"], hidden.ravel()])

    def record(self) -> Record:
        """The episode so far."""
        return Record.of(self.game)

    def render(self) -> Any:
        return self._renderer.render(self.game, self.game.player)

    def close(self) -> None:
        pass

    def _seat(self, agent: str) -> int:
        try:
            return self._seats[agent]
        except KeyError:
            raise InputError(unknown("agent", agent, self._seats)) from None

    def _announce(self) -> None:
        self._renderer.announce(self.game, self.game.player)

    def _handle_illegal(self, card: int) -> int:
        game = self.game
        if self._illegal == "raise":
            raise InputError(refusal(game, card))
        if self._illegal == "random":
            return game._try(single.random_legal(game._state))
        single.forfeit(game._state)
        return news.DEAL_OVER

    def _settle(self, happened: int) -> None:
        """Pay what has been won or lost, and flag whoever has finished."""
        game = self.game
        totals = dict(zip(self.possible_agents, game.totals, strict=True))
        if game.is_over:
            flags = self.truncations if game.truncated else self.terminations
            flags.update(dict.fromkeys(self.agents, True))
        elif not happened & news.DEAL_OVER:
            for seat in unpack(happened).dropped:  # they leave now, so their loss cannot wait
                self.terminations[self.possible_agents[seat]] = True
                totals[self.possible_agents[seat]] = -1.0 if self.rules.scoring == "pot" else 0.0
        self.rewards = {agent: totals[agent] - self._paid[agent] for agent in self.agents}
        self._paid, self._rewards_pending = totals, True
        self._accumulate_rewards()
        self.agent_selection = self.possible_agents[game.player]
        self._deads_step_first()
        if game.is_over:
            self._skip_agent_selection = None
