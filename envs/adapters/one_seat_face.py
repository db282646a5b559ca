"""What the Gymnasium environment, its vector and the SB3 vector offer alike."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from lingerstone.envs.games.rules import OPTION_NAMES, Rules
from lingerstone.envs.objects import Game, Record
from lingerstone.envs.players.one_seat import OneSeatGames
from lingerstone.envs.rendering.renderer import Renderer
from lingerstone.helpers.errors import InputError

# Arguments of the functions that make these environments. Like the rules, they cannot be set.
_ARGUMENTS = {"game", "seat", "illegal", "render_view", "keep_records", "threads", "seed"}


class OneSeatFace:
    """Games in which the caller has one seat."""

    rules: Rules
    _games: OneSeatGames
    _renderer: Renderer

    @property
    def opponents(self) -> Any:
        """The opponents as they were given. Setting this is `set_opponents`."""
        return self._games.opponents

    @opponents.setter
    def opponents(self, opponents: Any) -> None:
        self.set_opponents(opponents)

    def set_opponents(self, opponents: Any) -> None:
        """Change the agent, table or pool of opponents, from each game's next episode on."""
        self._games.set_opponents(opponents)

    def __copy__(self) -> Self:
        """Independent, since a copy that shared half of its game would be of no use."""
        return self._games.arena.copy_of(self)


class VectorFace(OneSeatFace):
    """`n` such games, with the attributes and methods of a single one reachable by name."""

    def __init__(self, games: OneSeatGames, renderer: Renderer) -> None:
        self.rules = games.rules
        self._games = games
        self._renderer = renderer
        self._users_own: dict[str, dict[int, Any]] = {}  # attributes set by name, then by row
        if renderer.mode:
            games.arena.store.keep_history()

    def action_masks(self) -> np.ndarray:
        """bool `[n, 52]`: the legal cards."""
        return self._games.action_masks()

    def state(self) -> np.ndarray:
        """int8 `[n, size + 52 * (players + 1)]`, with nothing hidden, for a centralised critic.

        Each row is seat 0's observation, every hand, and each card's place in the stock.
        """
        return self._games.arena.state()

    def opponent_names(self, finished: bool = False) -> list[str]:
        """Who was drawn in each game, such as `basic` or `basic+counter+random`, going left.

        Args:
            finished: For the last episode that each game finished, instead.
        """
        return self._games.arena.opponent_names(finished)

    def record(self, index: int) -> Record:
        """The last episode that game `index` finished. Needs `keep_records=True`."""
        return self._games.arena.record(index, finished=True)

    def _get_each(self, name: str, rows: list[int]) -> list[Any]:
        """An attribute of each of these games, as if each were an environment of its own."""
        if name in self._users_own and self._users_own[name].keys() >= set(rows):
            return [self._users_own[name][row] for row in rows]
        if name == "seat":
            return self._games.arena.seatings["seat"][rows].tolist()
        # One game's `action_space` is the vector's `single_action_space`, and so on.
        shared = getattr(self, f"single_{name}", None) or getattr(self, name)
        return [shared] * len(rows)

    def _set_each(self, name: str, rows: list[int], values: list[Any]) -> None:
        if name == "opponents":
            for_every_game = len(set(rows)) == len(self._games.rows)
            if not for_every_game or any(value != values[0] for value in values):
                raise InputError("the games share their opponents, so set them for all at once")
            self.set_opponents(values[0])
        elif name in OPTION_NAMES | _ARGUMENTS or hasattr(self, name):
            raise InputError(f"{name} cannot be set once the games are made; only opponents can")
        else:
            self._users_own.setdefault(name, {}).update(zip(rows, values, strict=True))

    def _call_each(self, name: str, rows: list[int], *arguments: Any, **keywords: Any) -> list[Any]:
        """Call a method of each of these games, as if each were an environment of its own."""
        if name in ("action_masks", "state", "opponent_names"):
            every = getattr(self, name)(*arguments, **keywords)
            return list(every) if rows == list(range(len(every))) else [every[row] for row in rows]
        if name == "record":
            return [self.record(row) for row in rows]
        if name == "set_opponents":
            [opponents] = [*arguments, *keywords.values()]  # by position or by keyword
            self._set_each("opponents", rows, [opponents])
            return [None] * len(rows)
        if name == "view":
            return self._from_each_game(Game.view, rows)
        if name == "render":
            if self._renderer.mode:
                return self._from_each_game(self._renderer.render, rows)
            self._games.arena.require_start()
            return [self._renderer.render(None, 0)] * len(rows)  # which warns that there is no mode
        raise AttributeError(f"these games have no method {name}()")

    def _from_each_game(self, function: Callable[[Game, int], Any], rows: list[int]) -> list[Any]:
        """`function(game, seat)` for a copy of each game, and the caller's seat in it."""
        arena = self._games.arena
        with arena.lock:
            arena.require_start()
            seats = self._get_each("seat", rows)
            return [function(arena.game(row), seat) for row, seat in zip(rows, seats, strict=True)]

    def _show(self) -> None:
        """In `human` mode, every reset and step renders by itself."""
        if self._renderer.mode == "human":
            self._call_each("render", self._games.rows.tolist())
