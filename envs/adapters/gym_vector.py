"""Gymnasium: one seat of many games, stepped by compiled code."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from lingerstone.envs.batched.arena import NEXT_STEP, SAME_STEP
from lingerstone.envs.batched.one_seat import OneSeatGames
from lingerstone.envs.batched.outputs import Outputs
from lingerstone.envs.batched.seating import Pool
from lingerstone.envs.core.agents import as_cards
from lingerstone.envs.core.game import Game
from lingerstone.envs.core.layout import observation_space
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.records.record import Record
from lingerstone.envs.rendering.renderer import RENDER_METADATA, Renderer
from lingerstone.helpers.errors import InputError, one_of

AUTORESET_MODES = {
    "nextstep": (AutoresetMode.NEXT_STEP, NEXT_STEP),
    "samestep": (AutoresetMode.SAME_STEP, SAME_STEP),
}


class OneSeatVectorEnv(VectorEnv):
    """What `gymnasium.make_vec` gives: `n` games like `OneSeatEnv`'s, with `[n, ...]` arrays.

    Attributes:
        rules: The rules, which all the games share.
    """

    def __init__(
        self,
        rules: Rules,
        opponents: Pool,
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
        name = one_of("autoreset_mode", name, AUTORESET_MODES)
        self.autoreset_mode, self._autoreset = AUTORESET_MODES[name]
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
        """Begin every episode. One seed gives game `i` the seed `seed + i`; a list gives each."""
        if options and "reset_mask" in options:
            raise InputError("reset_mask is not supported: finished games restart by themselves")
        out = self._games.arena.new_outputs()
        self._games.reset(out, seed, options)
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))  # for wrappers that draw on np_random
        return out.seen, self._infos(out.player, out.illegal)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Play `[n]` card ids, and then the opponents' cards."""
        arena = self._games.arena
        out = arena.new_outputs()
        seats = arena.seatings["seat"].astype(np.int64) if self._autoreset.at_once else None
        self._games.step(as_cards(actions, self.num_envs), out, self._autoreset)
        infos = self._infos(out.player, out.illegal)
        if seats is not None and out.ended.any():
            infos |= self._final_infos(out, seats)
        return out.seen, out.earned, out.terminated, out.truncated, infos

    def action_masks(self) -> np.ndarray:
        """bool `[n, 52]`: the legal cards."""
        return self._games.action_masks()

    def record(self, index: int) -> Record:
        """The last episode that game `index` finished. Needs `keep_records=True`."""
        return self._games.arena.record(index, finished=True)

    def render(self) -> Any:
        """Text or a picture for each game, as `render_mode` says."""
        arena = self._games.arena
        arena.require_start()
        return tuple(
            self._renderer.render(Game.on(arena.store.extract(row)), seat)
            for row, seat in enumerate(arena.seatings["seat"].tolist() if self.render_mode else ())
        )

    def _infos(self, seats: np.ndarray, illegal: np.ndarray, present: Any = True) -> dict[str, Any]:
        marks = np.full((2, self.num_envs), present)
        return {"seat": seats, "illegal": illegal, "_seat": marks[0], "_illegal": marks[1]}

    def _final_infos(self, out: Outputs, seats: np.ndarray) -> dict[str, Any]:
        over = out.ended
        rows = np.flatnonzero(over)
        final_obs = np.full(self.num_envs, None, object)
        final_obs[rows] = self._games.final_observations(rows, seats[rows])
        return {
            "final_obs": final_obs,
            "_final_obs": over,
            "final_info": self._infos(seats * over, out.illegal & over, over),
            "_final_info": over.copy(),
        }
