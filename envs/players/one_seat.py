"""Games in which the caller plays one seat against opponents: the core of the Gymnasium faces."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lingerstone.envs.batched.kernels import RESTART
from lingerstone.envs.batched.outputs import Outputs
from lingerstone.envs.batched.stepper import NEVER_STEPPED, NEXT_STEP, Autoreset
from lingerstone.envs.core import kernels
from lingerstone.envs.core.cards import as_cards
from lingerstone.envs.core.store import observations_of
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.engine.state import PLAYING
from lingerstone.helpers.errors import InputError, one_of, whole_number
from lingerstone.helpers.seeds import is_list, seeds_of_games

from .arena import Arena
from .asking import ILLEGAL_CHOICES
from .bots import NO_CARD
from .seating import Pool, require_a_turn

Observation = dict[str, np.ndarray]


class Endings(NamedTuple):
    """The `k` games that a step ended and dealt again, as they stood at their ends.

    Attributes:
        rows: int64 `[k]`.
        seats: int64 `[k]`: the caller's seat in each.
        observations: That seat's last observation of each.
    """

    rows: np.ndarray
    seats: np.ndarray
    observations: list[Observation]


class OneSeatGames:
    """An arena in which each episode draws, by its seed, the caller's seat and its opponents."""

    def __init__(
        self,
        arena: Arena,
        make_pool: Callable[[Any, int], Pool],
        opponents: Any = "basic",
        seat: int | None = None,
        illegal: str = "forfeit",
        max_episode_steps: int | None = None,
    ) -> None:
        self.arena = arena
        self.rules = arena.rules
        self.rows = arena.rows
        self._seat = None if seat is None else whole_number("seat", seat, 0, self.rules.players - 1)
        # Seat 0 leads if the last seat deals, and then a seat's number is the plays before it.
        require_a_turn(self.rules, self._seat if self.rules.dealer == "last" else None)
        self.illegal = one_of("choice for illegal", illegal, ILLEGAL_CHOICES)
        self._make_pool = make_pool
        self._has_warned = False
        self._max_steps = None
        if max_episode_steps not in (None, -1):  # Gymnasium's word for no limit is -1
            self._max_steps = whole_number("max_episode_steps", max_episode_steps, 1, 2**62)
            self._steps = np.zeros(len(self.rows), np.int64)  # in each row's episode
        self.set_opponents(opponents)

    def set_opponents(self, opponents: Any) -> None:
        pool = self._make_pool(opponents, self.rules.players)
        with self.arena.lock:
            self.arena.draw_seats_from([pool], self._seat)
            self.opponents = opponents

    def reset(self, seed: Any = None, options: Any = None, mask: Any = None) -> Outputs:
        """Deal the games that `mask` chooses, or all of them.

        Args:
            seed: One, from which each game's is derived; or a list of one for each game.
            options: One dict, or a list of one for each game.
            mask: bool `[n]`.
        """
        arena = self.arena
        rows = arena.chosen_rows(mask)
        if is_list(seed):
            seeds = arena.seeds_for(rows, seed)
        elif seed is None and arena.ready:
            seeds = None
        else:
            seeds = seeds_of_games(seed, len(self.rows))[rows]
        each_options = options if is_list(options) else [options]
        if any(one and one.get("dealer") is not None for one in each_options):
            require_a_turn(self.rules, None)
        out = arena.reset(rows, seeds, options)
        if self._max_steps:
            self._steps[rows] = 0
        return out

    def step(self, cards: np.ndarray, out: Outputs, autoreset: Autoreset) -> None:
        """Play the caller's cards, which are a new int64 array, and then the opponents'."""
        if not self.arena.step(cards, out, autoreset):
            self._replace_illegal(cards, np.flatnonzero(out.illegal))
            self.arena.step(cards, out, autoreset, check=False)

    def step_all(self, actions: Any, autoreset: Autoreset) -> tuple[Outputs, Endings | None]:
        """A vector's step. There are endings only if finished games are dealt again at once."""
        arena = self.arena
        cards = as_cards(actions, len(self.rows))
        out = arena.new_outputs()
        if self._max_steps:
            return out, self._step_within_limit(cards, out, autoreset, self._max_steps)
        if not autoreset.at_once:
            self.step(cards, out, autoreset)
            return out, None
        seats = arena.seatings["seat"].astype(np.int64)  # before new episodes draw others
        self.step(cards, out, autoreset)
        rows = np.flatnonzero(out.ended)
        observations, masks = observations_of(self.rules, arena.finals, rows, seats[rows])
        return out, Endings(rows, seats[rows], _one_by_one(observations, masks))

    def _step_within_limit(
        self, cards: np.ndarray, out: Outputs, autoreset: Autoreset, max_steps: int
    ) -> Endings | None:
        """Step as under Gymnasium's TimeLimit.

        The engine does not know that a game has been cut short, so such games are dealt again here.
        """
        arena = self.arena
        arena.require_start()
        at_limit = self._steps >= max_steps
        if at_limit.any() and autoreset != NEXT_STEP:
            raise InputError(f"game {at_limit.argmax()} has reached max_episode_steps; reset it")
        over = arena.states["status"] != PLAYING
        cut_short = at_limit & ~over

        # The cards of games that were cut short are ignored. NO_CARD there makes the first try
        # fail without playing anything, and mark whichever other cards are illegal.
        stepping = NEVER_STEPPED if autoreset.at_once else autoreset
        cards[cut_short] = NO_CARD
        if not arena.step(cards, out, stepping):
            out.illegal[cut_short] = False
            cards[cut_short] = RESTART
            if out.illegal.any():
                self._replace_illegal(cards, np.flatnonzero(out.illegal))
            arena.step(cards, out, stepping, check=False)

        self._steps += 1
        self._steps[at_limit | over] = 0  # this step only dealt them again
        reached_limit = np.flatnonzero(self._steps >= max_steps)
        out.truncated[reached_limit] = True
        arena.count_as_finished(reached_limit)
        if not autoreset.at_once:
            return None

        rows = np.flatnonzero(out.ended)
        last_seen = _one_by_one(out.observation[rows], out.action_mask[rows])
        endings = Endings(rows, out.player[rows], last_seen)
        arena.deal(rows, out=out)
        self._steps[rows] = 0
        return endings

    def action_masks(self) -> np.ndarray:
        """bool `[n, 52]`: the legal cards."""
        with self.arena.lock:
            self.arena.require_start()
            return kernels.legal_masks(self.arena.states).view(bool)

    def _replace_illegal(self, cards: np.ndarray, wrong: np.ndarray) -> None:
        """Put orders in place of the illegal cards in the rows `wrong`, or raise an error."""
        states = self.arena.states
        is_no_card = (cards[wrong] < 0) | (cards[wrong] >= CARDS)
        always_an_error = is_no_card | (states["status"][wrong] != PLAYING)
        row = wrong.item(always_an_error.argmax())  # the first such, or else the first of all
        if self.illegal == "raise" or always_an_error.any():
            raise self.arena.refuse(row, cards.item(row))
        if not self._has_warned:
            self._has_warned = True
            advice = f"Handled as illegal={self.illegal!r}; use the action mask to avoid this."
            warnings.warn(f"{self.arena.refuse(row, cards.item(row))}. {advice}", stacklevel=4)
        cards[wrong] = self.arena.orders_for_illegal(wrong, self.illegal)


def _one_by_one(observations: np.ndarray, masks: np.ndarray) -> list[Observation]:
    pairs = zip(observations, masks, strict=True)
    return [{"observation": observation, "action_mask": mask} for observation, mask in pairs]
