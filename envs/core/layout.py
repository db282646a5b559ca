"""The named slices of an observation, and the spaces that describe it."""

import functools
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from lingerstone.envs.engine.bits import CARDS, SUITS
from lingerstone.envs.engine.observation import INT8_MAX
from lingerstone.envs.engine.state import MAX_PLAYERS
from lingerstone.helpers.errors import whole_number


class Part(NamedTuple):
    name: str
    per_seat: bool
    size: int
    low: int
    high: int
    meaning: str


OBSERVATION = (
    Part("hand", False, CARDS, 0, 1, "the cards that this seat holds"),
    Part("trick", True, CARDS, 0, 1, "the card that each seat has played to this trick"),
    Part("known", True, CARDS, 0, 1, "cards that all have seen go into each hand and stay there"),
    Part("gone", False, CARDS, 0, 1, "cards out of play, with a trump turned up from the stock"),
    Part("shown_out", True, SUITS, 0, 1, "the suits that each seat has been seen to lack"),
    Part("draws_since", True, SUITS, 0, CARDS, "its draws since it last showed out of that suit"),
    Part("hand_sizes", True, 1, 0, CARDS, "cards held"),
    Part("dealer", True, 1, 0, 1, "who dealt"),
    Part("leader", True, 1, 0, 1, "who led this trick; zeros before the lead"),
    Part("to_move", True, 1, 0, 1, "whose turn it is; zeros at the end"),
    Part("totals", True, 1, -INT8_MAX, INT8_MAX, "match totals, rounded and clipped"),
    Part("trump", False, SUITS, 0, 1, "the trump suit; zeros in Rolling Stone"),
    Part("led", False, SUITS, 0, 1, "the suit led; zeros before the lead"),
    Part("stock_size", False, 1, 0, CARDS, "cards in the stock"),
    Part(
        "plays_left", False, 1, 0, INT8_MAX, "plays until `max_plays`, clipped; 0 in Linger Longer"
    ),
    Part("deals_left", False, 1, 0, INT8_MAX, "the most deals that can follow this one, clipped"),
)
HIDDEN = (
    Part("hands", True, CARDS, 0, 1, "every hand"),
    Part("stock", False, CARDS, 0, CARDS, "each card's place in the stock, from 1; 0 if not in it"),
)


def _sizes(parts: tuple[Part, ...], players: int) -> list[int]:
    return [part.size * (players if part.per_seat else 1) for part in parts]


def observation_slices(players: int) -> dict[str, slice]:
    """Where each named part lies in an observation at a table of 2 to 7 players."""
    sizes = _sizes(OBSERVATION, whole_number("players", players, 2, MAX_PLAYERS))
    ends = np.cumsum(sizes).tolist()
    return {
        part.name: slice(end - size, end)
        for part, size, end in zip(OBSERVATION, sizes, ends, strict=True)
    }


@functools.cache
def observation_size(players: int) -> int:
    return sum(_sizes(OBSERVATION, players))


def _box(parts: tuple[Part, ...], players: int) -> spaces.Box:
    bounds = np.repeat([(part.low, part.high) for part in parts], _sizes(parts, players), axis=0)
    return spaces.Box(bounds[:, 0].astype(np.int8), bounds[:, 1].astype(np.int8), dtype=np.int8)


def observation_space(players: int, games: int | None = None) -> spaces.Dict:
    mask = spaces.Box(0, 1, (CARDS,), np.int8)
    boxes: dict[str, Any] = {"observation": _box(OBSERVATION, players), "action_mask": mask}
    if games is None:
        return spaces.Dict(boxes)
    for box in boxes.values():
        # Gymnasium's batch_space would store four bounds for every entry of every game.
        shape = vars(box)["_shape"] = games, *box.shape
        for name in ("low", "high", "bounded_below", "bounded_above"):
            setattr(box, name, np.broadcast_to(getattr(box, name), shape))
    return spaces.Dict(boxes)


def state_space(players: int) -> spaces.Box:
    return _box(OBSERVATION + HIDDEN, players)
