"""Stable-Baselines3's own kind of vector environment, stepped by compiled code."""

import time
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from lingerstone.envs.batched.outputs import Outputs
from lingerstone.envs.batched.stepper import SAME_STEP
from lingerstone.envs.core.layout import observation_space
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.players.one_seat import Endings, OneSeatGames
from lingerstone.envs.rendering.renderer import RENDER_METADATA, Renderer
from lingerstone.helpers.errors import InputError, checked_dict, whole_number
from lingerstone.helpers.seeds import checked_seed, is_list, seeds_of_games

from .one_seat_face import VectorFace


class OneSeatVecEnv(VectorFace, VecEnv):
    """What `make_sb3_env` gives. Each game restarts in the step that ends it.

    Like the vectors of `make_vec_env`, it reports each episode's return and length.
    """

    def __init__(
        self, games: OneSeatGames, renderer: Renderer, seed: int | Sequence[int] | None = None
    ) -> None:
        VectorFace.__init__(self, games, renderer)
        self.render_mode = renderer.mode
        size = len(games.rows)
        VecEnv.__init__(self, size, observation_space(self.rules.players), spaces.Discrete(CARDS))
        self.metadata = RENDER_METADATA.copy()
        self._actions: Any = None
        self._returns = np.zeros(size)  # of the episodes in progress
        self._lengths = np.zeros(size, int)
        self._began = time.time()
        self._plain_infos = np.array(  # by seat, for a step with nothing else to report
            [
                {"seat": seat, "illegal": False, "TimeLimit.truncated": False}
                for seat in range(self.rules.players)
            ]
        )
        if seed is not None:
            self.seed(seed)

    @cached_property
    def reset_infos(self) -> list[dict[str, Any]]:  # type: ignore[override]
        """The info with which each game's episode began. It is made only if somebody asks."""
        return [{"seat": seat, "illegal": False} for seat in self._seats.tolist()]

    def _note_seats(self, seats: np.ndarray) -> None:
        self._seats = seats
        vars(self).pop("reset_infos", None)

    def seed(self, seed: int | Sequence[int] | None = None) -> list[int | None]:
        """Fix the next reset, and return each game's seed.

        Args:
            seed: One, from which each game's is derived as in `make_batch`, so that two seeds
                share no games. A list gives each game its own.
        """
        if not is_list(seed):
            self._seeds = seeds_of_games(seed, self.num_envs).tolist()
        elif len(seed) == self.num_envs:
            self._seeds = [checked_seed(one) for one in seed]
        else:
            raise InputError(f"expected {self.num_envs} seeds, not {len(seed)}")
        return self._seeds

    def reset(self) -> Any:
        if len(self._options) != self.num_envs:
            raise InputError(
                f"expected options for {self.num_envs} games, not {len(self._options)}"
            )
        options = None
        if any(self._options):
            options = [checked_dict("options", one) for one in self._options]
        with self._games.arena.lock:
            out = self._games.reset(None if self._seeds[0] is None else self._seeds, options)
            self._note_seats(out.player)
            self._returns[:] = self._lengths[:] = 0
            self._reset_seeds()
            self._reset_options()
            self._show()
        return out.seen

    def step(self, actions: np.ndarray) -> Any:
        with self._games.arena.lock:
            return super().step(actions)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        with self._games.arena.lock:
            out, endings = self._games.step_all(self._actions, SAME_STEP)
            assert endings
            self._returns += out.earned
            self._lengths += 1
            self._note_seats(out.player)
            # Copying a dict is quicker than building it. The games cannot share one, nor can the
            # steps, since wrappers and callbacks write into infos and keep them.
            infos = list(map(dict.copy, self._plain_infos[out.player].tolist()))
            for row in np.flatnonzero(out.illegal).tolist():
                infos[row]["illegal"] = True
            self._report_endings(endings, out, infos)
            self._show()
        return out.seen, out.earned.astype(np.float32), out.ended, infos

    def _report_endings(self, endings: Endings, out: Outputs, infos: list[dict[str, Any]]) -> None:
        """Make the infos of the games that ended tell of the old episode, as SB3's Monitor does."""
        rows = endings.rows
        seconds = round(time.time() - self._began, 6)
        ended = zip(
            rows.tolist(),
            endings.observations,
            endings.seats.tolist(),
            (out.truncated & ~out.terminated)[rows].tolist(),
            self._returns[rows].round(6).tolist(),
            self._lengths[rows].tolist(),
            strict=True,
        )
        for row, last_observation, seat, truncated, earned, length in ended:
            info = infos[row]
            info["seat"] = seat
            info["TimeLimit.truncated"] = truncated
            info["terminal_observation"] = last_observation
            info["episode"] = {"r": earned, "l": length, "t": seconds}
        self._returns[rows] = self._lengths[rows] = 0

    def get_images(self) -> list[Any]:
        if self.render_mode != "rgb_array":
            warnings.warn(
                f"pictures need render_mode rgb_array, not {self.render_mode}", stacklevel=2
            )
            return [None] * self.num_envs
        return self.env_method("render")

    def env_method(
        self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any
    ) -> list[Any]:
        return self._call_each(method_name, self._rows(indices), *args, **kwargs)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return self._get_each(attr_name, self._rows(indices))

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        rows = self._rows(indices)
        self._set_each(attr_name, rows, [value] * len(rows))

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._rows(indices)]

    def close(self) -> None:
        pass

    def _rows(self, indices: Any) -> list[int]:
        size = self.num_envs
        if indices is None:
            return list(range(size))
        listed = [indices] if isinstance(indices, int | np.integer) else indices
        return [whole_number("a game's index", index, -size, size - 1) % size for index in listed]
