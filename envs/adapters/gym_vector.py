"""Gymnasium: one seat of many games, stepped by compiled code."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from lingerstone.envs.batched.stepper import NEVER_STEPPED, NEXT_STEP, SAME_STEP
from lingerstone.envs.core.layout import observation_space
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.players.one_seat import Endings, Observation, OneSeatGames
from lingerstone.envs.rendering.renderer import RENDER_METADATA, Renderer
from lingerstone.helpers.errors import InputError, checked_dict, one_of

from .one_seat_face import VectorFace

AUTORESET_MODES = {
    "nextstep": (AutoresetMode.NEXT_STEP, NEXT_STEP),
    "samestep": (AutoresetMode.SAME_STEP, SAME_STEP),
    "disabled": (AutoresetMode.DISABLED, NEVER_STEPPED),
}
_METHODS = ("action_masks", "state", "opponent_names", "record", "render", "view", "set_opponents")


class OneSeatVectorEnv(VectorFace, VectorEnv):
    """What `gymnasium.make_vec` gives: `n` games like `OneSeatEnv`'s, with `[n, ...]` arrays.

    `make_vec` takes the keywords of `make_sb3_env`, but for `seed`. It also takes `autoreset_mode`,
    which is `NextStep` by default, or `SameStep` or `Disabled`.

    Attributes:
        rules: The rules, which all the games share.
    """

    def __init__(
        self,
        games: OneSeatGames,
        renderer: Renderer,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    ) -> None:
        name = str(getattr(autoreset_mode, "value", autoreset_mode))
        name = one_of("autoreset_mode", name.replace("_", "").replace("-", ""), AUTORESET_MODES)
        super().__init__(games, renderer)
        self.autoreset_mode, self._autoreset = AUTORESET_MODES[name]
        self.metadata = {**RENDER_METADATA, "autoreset_mode": self.autoreset_mode}
        self.render_mode = renderer.mode
        self.num_envs = len(games.rows)
        self._everywhere = np.ones(self.num_envs, bool)
        self.single_observation_space = observation_space(self.rules.players)
        self.single_action_space = spaces.Discrete(CARDS)
        self.observation_space = observation_space(self.rules.players, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Begin episodes.

        Args:
            seed: One, from which each game's is derived as in `make_batch`, so that two seeds
                share no games. A list gives each game its own, or `None`.
            options: As for `OneSeatEnv`, and `reset_mask`, bool `[n]`, to choose the games.
        """
        options = checked_dict("options", options)
        mask = options.pop("reset_mask", None)
        with self._games.arena.lock:
            out = self._games.reset(seed, options, mask)
            if isinstance(seed, int | np.integer):
                super().reset(seed=int(seed))  # for wrappers that draw on np_random
            self._show()
        was_reset = self._everywhere if mask is None else np.asarray(mask)
        seats = np.where(was_reset, out.player, 0)
        return out.seen, self._infos(seats, out.illegal, present=was_reset)

    def step(self, actions: ArrayLike) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Play `[n]` card ids, and then the opponents' cards."""
        with self._games.arena.lock:
            out, endings = self._games.step_all(actions, self._autoreset)
            self._show()
        infos = self._infos(out.player, out.illegal, present=self._everywhere)
        if endings and len(endings.rows):
            infos |= self._final_infos(endings, out.illegal)
        return out.seen, out.earned, out.terminated, out.truncated, infos

    def render(self) -> Any:
        """Text or a picture for each game, as `render_mode` says."""
        return self.call("render")

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Each game's attribute, or the result of its method, as in Gymnasium's own vectors."""
        rows = self._games.rows.tolist()
        if name in _METHODS:
            return tuple(self._call_each(name, rows, *args, **kwargs))
        return tuple(self._get_each(name, rows))

    get_attr = call

    def set_attr(self, name: str, values: Any) -> None:
        """Set an attribute of each game: a list or tuple has a value for each."""
        values = values if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(values) != self.num_envs:
            raise InputError(f"expected {self.num_envs} values, one a game, not {len(values)}")
        self._set_each(name, self._games.rows.tolist(), list(values))

    def _infos(self, seats: np.ndarray, illegal: np.ndarray, present: np.ndarray) -> dict[str, Any]:
        """In Gymnasium's form: `_key` says which games have a value under `key`."""
        return {
            "seat": seats,
            "illegal": illegal,
            "_seat": present.copy(),
            "_illegal": present.copy(),
        }

    def _final_infos(self, endings: Endings, illegal: np.ndarray) -> dict[str, Any]:
        final_obs = np.full(self.num_envs, None, object)
        final_obs[endings.rows] = endings.observations
        seats = np.zeros(self.num_envs, np.int64)
        seats[endings.rows] = endings.seats
        over = np.zeros(self.num_envs, bool)
        over[endings.rows] = True
        return {
            "final_obs": final_obs,
            "_final_obs": over,
            "final_info": self._infos(seats, illegal & over, over),
            "_final_info": over.copy(),
        }
