"""Games in which the caller plays one seat against opponents: the core of the Gymnasium faces."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lingerstone.envs.core.agents import Agent
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.engine.state import PLAYING, POINT, TRUNCATED
from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import InputError, one_of, whole_number
from lingerstone.helpers.seeds import checked_seed, seed_range

from . import kernels as many
from .arena import Arena

ILLEGAL_CHOICES = ("raise", "forfeit", "random")


class Outcome(NamedTuple):
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    illegal: np.ndarray


class OneSeatGames:
    """Each episode seats one of the opponents, drawn by its seed, in all the other seats."""

    def __init__(
        self,
        rules: Rules,
        size: int,
        opponents: Sequence[Agent],
        seat: int | None = None,
        illegal: str = "forfeit",
        keep_history: bool = False,
        skip_forced: bool = False,
    ) -> None:
        if not opponents:
            raise InputError("opponents must name at least one agent")
        self.fixed_seat = None if seat is None else whole_number("seat", seat, 0, rules.players - 1)
        require_a_turn(rules, self.fixed_seat if rules.dealer == "last" else None)
        self.illegal = one_of("choice for illegal", illegal, ILLEGAL_CHOICES)
        self.arena = Arena(rules, size, opponents, keep_history, skip_forced)
        self.rules, self.rows = rules, self.arena.rows
        self.seat = np.zeros(len(self.rows), np.int64)
        self.started = self._warned = False

    def reset(self, seed: Any = None, options: Mapping[str, Any] | None = None) -> None:
        """Deal every game. One seed gives game i `seed + i`, as Gymnasium's own vectors do."""
        if isinstance(seed, Sequence | np.ndarray) and not isinstance(seed, str):
            if len(seed) != len(self.rows):
                raise InputError(f"expected {len(self.rows)} seeds, not {len(seed)}")
            seeds = np.array([checked_seed(one) for one in seed], np.uint64)
        elif seed is None and self.started:
            seeds = many.following_seeds(self.arena.states, self.rows)
        else:
            seeds = seed_range(checked_seed(seed), len(self.rows))
        if isinstance(options, Mapping) and options.get("dealer") is not None:
            require_a_turn(self.rules, None)
        self.arena.deal(self.rows, seeds, options)
        self.started = True
        self.restart(self._begin(self.rows))

    def restart(self, rows: np.ndarray) -> None:
        """Begin the next episode in these rows."""
        while len(rows):  # again only if forced plays are skipped, and the seat had no other
            self.arena.deal_following(rows)
            rows = self._begin(rows)

    def step(self, actions: Any, rows: np.ndarray) -> Outcome:
        """Play the caller's cards in these rows, then the opponents'. Covers every game."""
        self.require_start()
        arena, states = self.arena, self.arena.states
        cards = arena.checked_cards(actions)[rows]
        wrong = many.find_illegal(states, rows, cards)
        illegal = np.zeros(len(self.rows), bool)
        before = states["totals"][self.rows, self.seat]
        if len(wrong):
            illegal[rows[wrong]] = True
            rows, cards = self._handle_illegal(rows, cards, wrong)
        arena.play(rows, cards)
        self._advance(rows)
        rewards = (states["totals"][self.rows, self.seat] - before) / POINT
        truncated = states["status"] == TRUNCATED
        return Outcome(rewards, (states["status"] != PLAYING) & ~truncated, truncated, illegal)

    def observe(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        self.require_start()
        observations, masks = self.arena.observe(rows, self.seat[rows])
        return {"observation": observations, "action_mask": masks}

    def observe_each(self, rows: np.ndarray) -> list[dict[str, np.ndarray]]:
        pairs = zip(*self.arena.observe(rows, self.seat[rows]), strict=True)
        return [{"observation": observation, "action_mask": mask} for observation, mask in pairs]

    def action_masks(self) -> np.ndarray:
        self.require_start()
        return many.legal_masks(self.arena.states).view(bool)

    def require_start(self) -> None:
        if not self.started:
            raise InputError("call reset() first")

    def _begin(self, rows: np.ndarray) -> np.ndarray:
        """Seat everybody and play up to the caller's turn. Returns the rows that ended first."""
        arena = self.arena
        seats, rivals = many.draw_seating(arena.states, rows, len(arena.agents))
        self.seat[rows] = seats if self.fixed_seat is None else self.fixed_seat
        arena.seats[:, rows] = 0
        arena.seats[rivals, rows] = (1 << self.rules.players) - 1 ^ 1 << self.seat[rows]
        self._advance(rows)
        return rows[arena.states["status"][rows] != PLAYING]

    def _advance(self, rows: np.ndarray) -> None:
        self.started = False  # if an opponent raises, its turn must not pass to the caller
        self.arena.advance(rows)
        self.started = True

    def _handle_illegal(
        self, rows: np.ndarray, cards: np.ndarray, wrong: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        states = self.arena.states
        hopeless = (
            (cards[wrong] < 0)
            | (cards[wrong] >= CARDS)
            | (states["status"][rows[wrong]] != PLAYING)
        )
        first = wrong[hopeless.argmax()]
        error = self.arena.refuse(int(rows[first]), int(cards[first]))
        if self.illegal == "raise" or hopeless.any():
            raise error
        if not self._warned:
            self._warned = True
            message = (
                f"{error}. Handled as illegal={self.illegal!r}; use the action mask to avoid this."
            )
            warnings.warn(message, stacklevel=4)
        if self.illegal == "random":
            cards[wrong] = many.random_legal(states, rows[wrong])
            return rows, cards
        many.forfeit_games(states, rows[wrong])
        return np.delete(rows, wrong), np.delete(cards, wrong)


def require_a_turn(rules: Rules, plays_before: int | None) -> None:
    """The first lap goes in seat order, so only a tiny Rolling Stone deal can end within it."""
    if rules.max_plays is None:
        return
    shortest_deal = 1 if rules.hand_size == 1 else rules.max_plays
    if shortest_deal <= (rules.players - 1 if plays_before is None else plays_before):
        raise InputError(
            f"a deal of {rules} can end before this seat moves; raise hand_size or max_plays, "
            "or use the PettingZoo environment"
        )
