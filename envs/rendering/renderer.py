"""The render modes that every environment shares."""

import warnings
from typing import Any

import numpy as np

from lingerstone.envs.core.game import Game
from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import one_of, whole_number

from .scene import as_text, make_scene

RENDER_METADATA: dict[str, Any] = {"render_modes": ["human", "ansi", "rgb_array"], "render_fps": 2}


class Renderer:
    """`view` is `all` for every hand, `player` for the seat in play, or a seat number."""

    def __init__(self, rules: Rules, mode: str | None, view: str | int) -> None:
        self.mode = (
            None if mode is None else one_of("render_mode", mode, RENDER_METADATA["render_modes"])
        )
        self._view: str | int
        if isinstance(view, str):
            self._view = one_of("render_view (or give a seat number)", view, ("all", "player"))
        else:
            self._view = whole_number("render_view", view, 0, rules.players - 1)

    def render(self, game: Game | None, player: int) -> str | np.ndarray | None:
        if self.mode is None or game is None:
            warnings.warn(
                "render() does nothing unless the environment has a render_mode", stacklevel=3
            )
            return None
        viewer = (
            self._view
            if isinstance(self._view, int)
            else {"all": None, "player": player}[self._view]
        )
        scene = make_scene(game, viewer)
        if self.mode == "rgb_array":
            from .picture import draw_picture  # Pillow loads only when it is needed

            return np.array(draw_picture(scene))
        text = f"{as_text(scene)}\n{scene.caption}\n"
        if self.mode == "ansi":
            return text
        print(text)
        return None
