"""Gymnasium: one seat of one game."""

from typing import Any

import gymnasium
import numpy as np

from lingerstone.envs.batched.kernels import RESTART
from lingerstone.envs.batched.outputs import Outputs
from lingerstone.envs.batched.stepper import NEVER_STEPPED
from lingerstone.envs.core.cards import card_id
from lingerstone.envs.core.game import PLAYED_ON
from lingerstone.envs.core.layout import observation_space, state_space
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.objects import Game, Record, View
from lingerstone.envs.players.one_seat import Observation, OneSeatGames
from lingerstone.envs.rendering.renderer import RENDER_METADATA, Renderer
from lingerstone.helpers.errors import InputError, checked_dict
from lingerstone.helpers.seeds import checked_seed

from .one_seat_face import OneSeatFace


class OneSeatEnv(OneSeatFace, gymnasium.Env[Any, Any]):
    """What `gymnasium.make` gives. A step plays your card, and the opponents' up to your next turn.

    An observation is `{"observation": int8[size], "action_mask": int8[52]}`, and an info has your
    `seat`, and whether your card was `illegal`. The ids are `lingerstone/LingerLonger-v0` and
    `lingerstone/RollingStone-v0`. Beside the rule options, `make` takes `opponents`, `seat`,
    `illegal`, `max_episode_steps`, `render_mode` and `render_view`, as `make_sb3_env` does.

    Attributes:
        rules: The table's rules.
    """

    metadata = RENDER_METADATA.copy()  # Gymnasium's own vectors write into it

    def __init__(self, games: OneSeatGames, renderer: Renderer) -> None:
        self.rules = games.rules
        self._games = games
        self._renderer = renderer
        self.render_mode = renderer.mode
        self.observation_space = observation_space(self.rules.players)
        self.action_space = gymnasium.spaces.Discrete(CARDS)
        self.state_space = state_space(self.rules.players)
        self._make_buffers()

    def _make_buffers(self) -> None:
        """Every step reuses these arrays, and the user gets copies of what is in them."""
        self._out = self._games.arena.new_outputs()
        self._order = np.zeros(1, np.int64)
        self._observation = self._out.observation[0]
        self._mask = self._out.action_mask[0]
        # A memoryview gets and sets one number in half the time that an array takes.
        self._order_cell = self._order.data
        self._cells: Any = Outputs._make(array.data for array in self._out)
        self._game: Game | None = None

    def __getstate__(self) -> dict[str, Any]:
        buffers = ("_order_cell", "_cells")  # which cannot be pickled, and are made again
        return {name: value for name, value in vars(self).items() if name not in buffers}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._make_buffers()

    @property
    def game(self) -> Game:
        """The live game, hidden cards and all. To play on it, take `game.copy()`."""
        self._games.arena.require_start()
        self._game = self._game or Game.on(self._games.arena.store)
        return self._game

    @property
    def seat(self) -> int:
        """Your seat in this episode."""
        return self._games.arena.seatings["seat"].item()

    def view(self) -> View:
        """What your seat knows."""
        with self._games.arena.lock:
            return self.game.view(self.seat)

    def record(self) -> Record:
        """The episode so far."""
        self._games.arena.require_start()
        return self._games.arena.record(0)

    def action_masks(self) -> np.ndarray:
        """bool `[52]`: the legal cards."""
        return self._games.action_masks()[0]

    def state(self) -> np.ndarray:
        """int8: seat 0's observation, 52 for each hand, and each card's place in the stock."""
        return self._games.arena.state()[0]

    def opponent_names(self, finished: bool = False) -> str:
        """Who was drawn, such as `basic+counter+random`; with `finished`, for the last to end."""
        return self._games.arena.opponent_names(finished)[0]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Begin an episode, with `options` as for `CardEnv.reset`.

        From a position, you get the seat that is to move. If you have a fixed `seat`, the opponents
        play up to your turn, and a new episode is dealt if the deal ends before that.
        """
        games = self._games
        out = self._out
        with games.arena.lock:
            if self._game:  # whoever holds it keeps the old episode
                self._game.detach()
                self._game = None
            if (
                seed is None and options is None and games.arena.ready
            ):  # the common case, kept quick
                self._order_cell[0] = RESTART
                games.arena.carry_out(self._order, games.rows, out)
            else:
                seed = None if seed is None else checked_seed(seed)
                its_own = None if seed is None else [seed]  # one seed would stand for a vector's
                dealt = games.reset(its_own, checked_dict("options", options))
                for kept, new in zip(out, dealt, strict=True):
                    kept[:] = new
                super().reset(seed=seed)
            self._cells.terminated[0] = self._cells.truncated[0] = False
            return self._observe(), {"seat": self._cells.player[0], "illegal": False}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Play a card, by id or name. The reward is all that you earn up to your next turn."""
        cells = self._cells
        with self._games.arena.lock:
            if self._game and self._game.played_on:
                raise InputError(PLAYED_ON)
            self._order_cell[0] = card_id(action)
            cells.illegal[0] = False
            cells.earned[0] = 0.0
            self._games.step(self._order, self._out, NEVER_STEPPED)
            info = {"seat": cells.player[0], "illegal": cells.illegal[0]}
            return self._observe(), cells.earned[0], cells.terminated[0], cells.truncated[0], info

    def render(self) -> Any:
        """Text or a picture, as `render_mode` says."""
        return self._renderer.render(self.game, self.seat)

    def _observe(self) -> Observation:
        if self.render_mode == "human":
            self.render()
        return {"observation": self._observation.copy(), "action_mask": self._mask.copy()}
