"""The render modes that every environment shares."""

import warnings
from typing import Any

import numpy as np

from lingerstone.envs.engine.bits import Seat
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import Game
from lingerstone.helpers.errors import one_of, whole_number

from .narration import NAMES_IN_A_PICTURE, Narrator
from .scene import as_text, make_scene

RENDER_MODES = ("human", "ansi", "rgb_array")
RENDER_METADATA: dict[str, Any] = {"render_modes": list(RENDER_MODES), "render_fps": 2}


class Renderer:
    """Does an environment's `render()`.

    Args:
        rules: The table's rules.
        mode: One of RENDER_MODES, or `None` for an environment that does not render.
        view: Whose cards are face up: `all`, `player` for the seat in play, or a seat's number.
    """

    def __init__(self, rules: Rules, mode: str | None, view: str | int) -> None:
        self.mode = None if mode is None else one_of("render_mode", mode, RENDER_MODES)
        self._view: str | int
        if isinstance(view, str):
            self._view = one_of("render_view (or give a seat number)", view, ("all", "player"))
        else:
            self._view = whole_number("render_view", view, 0, rules.players - 1)

    def render(self, game: Game | None, player: Seat) -> str | np.ndarray | None:
        """Text, or uint8 `[height, width, 3]`. In `human` mode it prints, and returns nothing."""
        if self.mode is None or game is None:
            warnings.warn(
                "render() does nothing unless the environment has a render_mode", stacklevel=3
            )
            return None
        viewer = self._viewer(player)
        if self.mode == "rgb_array":
            from .picture import draw_picture  # Pillow loads only when it is needed

            narrator = Narrator(game.rules, card_names=NAMES_IN_A_PICTURE)
            return np.array(draw_picture(make_scene(game, viewer, narrator)))
        scene = make_scene(game, viewer)
        text = f"{as_text(scene)}\n{scene.caption}\n"
        if self.mode == "ansi":
            return text
        print(text)
        return None

    def _viewer(self, player: Seat) -> Seat | None:
        if isinstance(self._view, int):
            return self._view
        return player if self._view == "player" else None
