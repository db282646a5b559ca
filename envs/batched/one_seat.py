"""Games in which the caller plays one seat against opponents: the core of the Gymnasium faces."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lingerstone.envs.core import kernels
from lingerstone.envs.core.agents import as_cards
from lingerstone.envs.core.store import observations_of
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.engine.state import PLAYING
from lingerstone.helpers.errors import InputError, one_of, whole_number
from lingerstone.helpers.seeds import checked_seed, is_list, seed_range

from .arena import NEVER_STEPPED, Arena, Autoreset
from .kernels import FORFEIT, RESTART
from .outputs import Outputs
from .seating import Pool, require_a_turn

ILLEGAL_CHOICES = ("raise", "forfeit", "random")
Observation = dict[str, np.ndarray]


class Endings(NamedTuple):
    """The games that a step ended and dealt again, as they stood at their ends."""

    rows: np.ndarray
    seats: np.ndarray
    observations: list[Observation]


class OneSeatGames:
    """Each episode draws, by its seed, the caller's seat and a lineup for the others."""

    def __init__(
        self,
        arena: Arena,
        make_pool: Callable[[Any, int], Pool],
        opponents: Any = "basic",
        seat: int | None = None,
        illegal: str = "forfeit",
        max_episode_steps: int | None = None,
    ) -> None:
        self.arena, self.rules, self.rows = arena, arena.rules, arena.rows
        self._seat = None if seat is None else whole_number("seat", seat, 0, self.rules.players - 1)
        require_a_turn(self.rules, self._seat if self.rules.dealer == "last" else None)
        self.illegal = one_of("choice for illegal", illegal, ILLEGAL_CHOICES)
        self._make_pool, self._warned = make_pool, False
        self._most_steps = None
        if max_episode_steps not in (None, -1):
            self._most_steps = whole_number("max_episode_steps", max_episode_steps, 1, 2**62)
            self._steps, self._cut = np.zeros(len(self.rows), np.int64), self.rows < 0
        self.set_opponents(opponents)

    def set_opponents(self, opponents: Any) -> None:
        pool = self._make_pool(opponents, self.rules.players)
        with self.arena.lock:
            self.arena.draw_seats_from([pool], self._seat)
            self.opponents = opponents

    def reset(self, seed: Any = None, options: Any = None, mask: Any = None) -> Outputs:
        """One seed gives game i `seed + i`. `options` is a dict, or a list of one a game."""
        arena, rows = self.arena, self.arena.chosen_rows(mask)
        if is_list(seed):
            seeds = arena.seeds_for(rows, seed)
        elif seed is None and arena.ready:
            seeds = None
        else:
            seeds = seed_range(checked_seed(seed), len(self.rows))[rows]
        for one in options if isinstance(options, list) else [options]:
            if one and one.get("dealer") is not None:
                require_a_turn(self.rules, None)
        out = arena.reset(rows, seeds, options)
        if self._most_steps:
            self._steps[rows], self._cut[rows] = 0, False
        return out

    def step(self, cards: np.ndarray, out: Outputs, autoreset: Autoreset) -> None:
        """Play the caller's cards, a new int64 array, and then the opponents'."""
        if not self.arena.step(cards, out, autoreset):
            self._replace_illegal(cards, np.flatnonzero(out.illegal))
            self.arena.step(cards, out, autoreset, check=False)

    def step_all(self, actions: Any, autoreset: Autoreset) -> tuple[Outputs, Endings | None]:
        """A vector's step. Endings come only when finished games are dealt again at once."""
        arena, cards = self.arena, as_cards(actions, len(self.rows))
        out = arena.new_outputs()
        if self._most_steps:
            return out, self._step_within_limit(cards, out, autoreset, self._most_steps)
        seats = arena.seatings["seat"].astype(np.int64) if autoreset.at_once else None
        self.step(cards, out, autoreset)
        if seats is None:
            return out, None
        rows = np.flatnonzero(out.ended)
        seen = observations_of(self.rules, arena.finals, rows, seats[rows])
        return out, Endings(rows, seats[rows], _one_by_one(*seen))

    def _step_within_limit(
        self, cards: np.ndarray, out: Outputs, autoreset: Autoreset, most_steps: int
    ) -> Endings | None:
        """As Gymnasium's TimeLimit: a game that is cut short is not over, but is dealt again."""
        arena, cut = self.arena, self._cut
        arena.require_start()
        if autoreset.when_over != RESTART and cut.any():
            raise InputError(f"game {cut.argmax()} has reached max_episode_steps; reset it")
        over = arena.states["status"] != PLAYING
        restarting, cut = cut | over, cut & ~over
        stepping = NEVER_STEPPED if autoreset.at_once else autoreset
        cards[cut] = -1  # stops the first try, which marks whatever else is illegal
        if not arena.step(cards, out, stepping):
            out.illegal[cut], cards[cut] = False, RESTART
            if out.illegal.any():
                self._replace_illegal(cards, np.flatnonzero(out.illegal))
            arena.step(cards, out, stepping, check=False)
        self._steps = (self._steps + 1) * ~restarting
        self._cut = self._steps >= most_steps
        out.truncated[self._cut] = True
        arena.count_as_finished(np.flatnonzero(self._cut))
        if not autoreset.at_once:
            return None
        rows = np.flatnonzero(out.ended)
        last = _one_by_one(out.observation[rows], out.action_mask[rows])
        endings = Endings(rows, out.player[rows], last)
        arena.deal(rows, out=out)
        self._steps[rows], self._cut[rows] = 0, False
        return endings

    def action_masks(self) -> np.ndarray:
        with self.arena.lock:
            self.arena.require_start()
            return kernels.legal_masks(self.arena.states).view(bool)

    def _replace_illegal(self, cards: np.ndarray, wrong: np.ndarray) -> None:
        states = self.arena.states
        hopeless = (
            (cards[wrong] < 0) | (cards[wrong] >= CARDS) | (states["status"][wrong] != PLAYING)
        )
        first = wrong.item(hopeless.argmax())
        if self.illegal == "raise" or hopeless.any():
            raise self.arena.refuse(first, cards.item(first))
        if not self._warned:
            self._warned = True
            message = f"Handled as illegal={self.illegal!r}; use the action mask to avoid this."
            warnings.warn(f"{self.arena.refuse(first, cards.item(first))}. {message}", stacklevel=4)
        cards[wrong] = kernels.random_legal(states, wrong) if self.illegal == "random" else FORFEIT


def _one_by_one(observations: np.ndarray, masks: np.ndarray) -> list[Observation]:
    pairs = zip(observations, masks, strict=True)
    return [{"observation": observation, "action_mask": mask} for observation, mask in pairs]
