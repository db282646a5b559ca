"""Gymnasium: one seat of many games, stepped by compiled code."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from lingerstone.envs.batched.one_seat import OneSeatGames
from lingerstone.envs.core.agents import Agent
from lingerstone.envs.core.layout import observation_space
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.engine.state import PLAYING
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.records.record import Record
from lingerstone.envs.rendering.renderer import RENDER_METADATA, Renderer
from lingerstone.helpers.errors import InputError, one_of

AUTORESET_MODES = {"nextstep": AutoresetMode.NEXT_STEP, "samestep": AutoresetMode.SAME_STEP}


class OneSeatVectorEnv(VectorEnv):
    def __init__(
        self,
        rules: Rules,
        opponents: Sequence[Agent],
        num_envs: int,
        seat: int | None = None,
        illegal: str = "forfeit",
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        keep_records: bool = False,
        render_mode: str | None = None,
        render_view: str | int = "all",
    ) -> None:
        name = (
            str(getattr(autoreset_mode, "value", autoreset_mode)).replace("_", "").replace("-", "")
        )
        self.autoreset_mode = AUTORESET_MODES[one_of("autoreset_mode", name, AUTORESET_MODES)]
        self.metadata = {**RENDER_METADATA, "autoreset_mode": self.autoreset_mode}
        self._renderer = Renderer(rules, render_mode, render_view)
        self.rules, self.render_mode = rules, self._renderer.mode
        keep_history = keep_records or self.render_mode is not None
        self._games = OneSeatGames(rules, num_envs, opponents, seat, illegal, keep_history)
        self.num_envs = len(self._games.rows)
        self.single_observation_space = observation_space(rules.players)
        self.single_action_space = spaces.Discrete(CARDS)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if options and "reset_mask" in options:
            raise InputError("reset_mask is not supported: finished games restart by themselves")
        self._games.reset(seed, options)
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))  # for wrappers that draw on np_random
        return self._games.observe(self._games.rows), self._infos(np.zeros(self.num_envs, bool))

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        games = self._games
        over = games.arena.states["status"] != PLAYING  # only ever in next-step mode
        rewards, terminated, truncated, illegal = games.step(actions, np.flatnonzero(~over))
        final: dict[str, Any] = {}
        if self.autoreset_mode == AutoresetMode.NEXT_STEP:
            terminated[over] = truncated[over] = False
        elif (over := terminated | truncated).any():
            final = self._final_infos(over, illegal)
        games.restart(np.flatnonzero(over))
        return (
            games.observe(games.rows),
            rewards,
            terminated,
            truncated,
            self._infos(illegal) | final,
        )

    def action_masks(self) -> np.ndarray:
        return self._games.action_masks()

    def record(self, index: int) -> Record:
        """The last episode that game `index` finished. Needs `keep_records=True`."""
        return self._games.arena.record(index, finished=True)

    def render(self) -> Any:
        self._games.require_start()
        seats = self._games.seat.tolist()
        return tuple(
            self._renderer.render(game, seats[row]) for row, game in self._games.arena.games.items()
        )

    def _infos(self, illegal: np.ndarray, present: Any = True) -> dict[str, Any]:
        infos: dict[str, Any] = {"seat": self._games.seat * present, "illegal": illegal & present}
        return infos | {f"_{key}": np.full(self.num_envs, present) for key in infos}

    def _final_infos(self, over: np.ndarray, illegal: np.ndarray) -> dict[str, Any]:
        rows = np.flatnonzero(over)
        final_obs = np.full(self.num_envs, None, object)
        final_obs[rows] = self._games.observe_each(rows)
        final_info = self._infos(illegal, over)
        return {
            "final_obs": final_obs,
            "_final_obs": over,
            "final_info": final_info,
            "_final_info": over.copy(),
        }
