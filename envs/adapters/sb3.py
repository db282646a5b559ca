"""Stable-Baselines3's own kind of vector environment, stepped by compiled code."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv

from lingerstone.envs.batched.arena import SAME_STEP
from lingerstone.envs.batched.one_seat import OneSeatGames
from lingerstone.envs.core.agents import as_cards
from lingerstone.envs.core.layout import observation_space
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.records.record import Record
from lingerstone.helpers.errors import InputError


class OneSeatVecEnv(VecEnv):
    """Each slot is one seat's trajectory, and restarts in the step that ends it."""

    render_mode = None

    def __init__(self, games: OneSeatGames, seed: int | None = None) -> None:
        self._games, self._next_seed, self.rules = games, seed, games.rules
        self._actions: Any = None
        super().__init__(
            len(games.rows), observation_space(self.rules.players), spaces.Discrete(CARDS)
        )

    def seed(self, seed: int | None = None) -> list[int | None]:
        self._next_seed = seed
        return [None if seed is None else seed + row for row in range(self.num_envs)]

    def reset(self) -> Any:
        if any(options != self._options[0] for options in self._options):
            raise InputError("every game must have the same reset options")
        out = self._games.arena.new_outputs()
        self._games.reset(out, self._next_seed, self._options[0] or None)
        self._next_seed = None
        self._reset_options()
        return out.seen

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        games = self._games
        out, seats = games.arena.new_outputs(), games.arena.seatings["seat"].astype(np.int64)
        games.step(as_cards(self._actions, self.num_envs), out, SAME_STEP)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for row in np.flatnonzero(out.illegal).tolist():
            infos[row]["illegal"] = True
        ended = np.flatnonzero(done := out.ended)
        finals = games.final_observations(ended, seats[ended])
        for row, last, cut in zip(
            ended.tolist(), finals, out.truncated[ended].tolist(), strict=True
        ):
            infos[row]["terminal_observation"], infos[row]["TimeLimit.truncated"] = last, cut
        return out.seen, out.earned.astype(np.float32), done, infos

    def action_masks(self) -> np.ndarray:
        return self._games.action_masks()

    def record(self, index: int) -> Record:
        """The last episode that game `index` finished. Needs `keep_records=True`."""
        return self._games.arena.record(index, finished=True)

    def env_method(
        self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any
    ) -> list[Any]:
        if method_name == "action_masks":
            masks = self.action_masks()
            return list(masks if indices is None else masks[list(self._get_indices(indices))])
        if method_name == "record":
            return [self.record(index) for index in self._get_indices(indices)]
        raise AttributeError(
            f"these games have action_masks() and record(), but no {method_name}()"
        )

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self, attr_name, value)

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        pass
