"""Gymnasium: one seat of one game."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from lingerstone.envs.batched.one_seat import OneSeatGames
from lingerstone.envs.core.agents import Agent
from lingerstone.envs.core.cards import card_id
from lingerstone.envs.core.game import Game, View, observe
from lingerstone.envs.core.layout import observation_space
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.records.record import Record
from lingerstone.envs.rendering.renderer import RENDER_METADATA, Renderer
from lingerstone.helpers.seeds import checked_seed


class OneSeatEnv(gymnasium.Env[Any, Any]):
    metadata = RENDER_METADATA.copy()  # Gymnasium's own vectors write into it

    def __init__(
        self,
        rules: Rules,
        opponents: Sequence[Agent],
        seat: int | None = None,
        illegal: str = "forfeit",
        render_mode: str | None = None,
        render_view: str | int = "all",
    ) -> None:
        self.rules = rules
        self._games = OneSeatGames(rules, 1, opponents, seat, illegal, keep_history=True)
        self._renderer = Renderer(rules, render_mode, render_view)
        self.render_mode = self._renderer.mode
        self.observation_space = observation_space(rules.players)
        self.action_space = gymnasium.spaces.Discrete(CARDS)

    @property
    def game(self) -> Game:
        self._games.require_start()
        return self._games.arena.games[0]

    @property
    def seat(self) -> int:
        """The caller's seat in this episode."""
        return int(self._games.seat[0])

    def view(self) -> View:
        return self.game.view(self.seat)

    def record(self) -> Record:
        self._games.require_start()
        return self._games.arena.record(0)

    def action_masks(self) -> np.ndarray:
        return observe(self.game, self.seat)["action_mask"].view(bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        seed = None if seed is None else checked_seed(seed)
        self._games.reset(seed, options)
        super().reset(seed=seed)
        self._renderer.announce(self.game, self.seat)
        return observe(self.game, self.seat), {"seat": self.seat, "illegal": False}

    def step(self, action: Any) -> tuple[dict[str, np.ndarray], float, bool, bool, dict[str, Any]]:
        outcome = self._games.step([card_id(action)], self._games.rows)
        reward, terminated, truncated, illegal = (values.item() for values in outcome)
        self._renderer.announce(self.game, self.seat)
        info = {"seat": self.seat, "illegal": illegal}
        return observe(self.game, self.seat), reward, terminated, truncated, info

    def render(self) -> Any:
        return self._renderer.render(self.game, self.seat)
