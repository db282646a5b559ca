"""Games in which the caller plays one seat against opponents: the core of the Gymnasium faces."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lingerstone.envs.core import kernels
from lingerstone.envs.core.store import observations_of
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.engine.state import PLAYING
from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import InputError, one_of, whole_number
from lingerstone.helpers.seeds import checked_seed, seed_range

from .arena import Arena, Autoreset
from .kernels import FORFEIT
from .outputs import Outputs
from .seating import Pool, require_a_turn

ILLEGAL_CHOICES = ("raise", "forfeit", "random")


class OneSeatGames:
    """Each episode draws, by its seed, the caller's seat and a lineup for the others."""

    def __init__(
        self,
        rules: Rules,
        size: int,
        opponents: Pool,
        seat: int | None = None,
        illegal: str = "forfeit",
        keep_history: bool = False,
        skip_forced: bool = False,
    ) -> None:
        self.fixed_seat = None if seat is None else whole_number("seat", seat, 0, rules.players - 1)
        require_a_turn(rules, self.fixed_seat if rules.dealer == "last" else None)
        self.illegal = one_of("choice for illegal", illegal, ILLEGAL_CHOICES)
        self.arena = Arena.blank(rules, size, keep_history, skip_forced)
        self.arena.draw_seats_from([opponents], self.fixed_seat)
        self.rules, self.rows = rules, self.arena.rows
        self._warned = False

    def reset(
        self, out: Outputs, seed: Any = None, options: Mapping[str, Any] | None = None
    ) -> None:
        """Deal every game. One seed gives game i `seed + i`, as Gymnasium's own vectors do."""
        if isinstance(seed, Sequence | np.ndarray) and not isinstance(seed, str):
            if len(seed) != len(self.rows):
                raise InputError(f"expected {len(self.rows)} seeds, not {len(seed)}")
            seeds = np.array([checked_seed(one) for one in seed], np.uint64)
        elif seed is None and self.arena.ready:
            seeds = None
        else:
            seeds = seed_range(checked_seed(seed), len(self.rows))
        if isinstance(options, Mapping) and options.get("dealer") is not None:
            require_a_turn(self.rules, None)
        self.arena.deal(self.rows, seeds, options=options, out=out)

    def step(self, cards: np.ndarray, out: Outputs, autoreset: Autoreset) -> None:
        """Play the caller's cards, a new int64 array, and then the opponents'."""
        if not self.arena.step(cards, out, autoreset):
            self._replace_illegal(cards, np.flatnonzero(out.illegal))
            self.arena.step(cards, out, autoreset, check=False)

    def final_observations(
        self, rows: np.ndarray, seats: np.ndarray
    ) -> list[dict[str, np.ndarray]]:
        pairs = zip(*observations_of(self.rules, self.arena.finals, rows, seats), strict=True)
        return [{"observation": observation, "action_mask": mask} for observation, mask in pairs]

    def action_masks(self) -> np.ndarray:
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
