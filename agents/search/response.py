"""The response that `exploit` plays: a lookahead around its *target*, at a table of that target."""

import threading

import numpy as np

from lingerstone.envs.engine.bits import CARDS, Card, Seat
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import View
from lingerstone.envs.players.abilities import Advice
from lingerstone.envs.players.bots import Bot, Turns
from lingerstone.envs.players.memory import Memory

from .lookahead import LookaheadSearch, LookaheadSettings, Tuning
from .table import Player
from .weighing import Candidates

# Where tricks are picked up, most cards come to be known. Longer playouts then gain more than
# further worlds would.
LONG_DEALS = Tuning(
    samples=48, candidates=3, plays_weighed=24, cards=8, most_plays=80, clear_lead=1.2
)
# In a short deal the cards are close in value. With few worlds, or little trust in the target, the
# response would play whichever card was lucky in its worlds, and win less than the target does.
SHORT_DEALS = LONG_DEALS._replace(samples=192, candidates=2, trust=0.02)
SMALL_GAMES = Tuning(
    samples=400, candidates=1.5, plays_weighed=8, cards=5, most_plays=48, clear_lead=3
)
SMALL_DECK = 8
MAX_REMEMBERED = 200_000  # moves


def is_small(rules: Rules) -> bool:
    """Whether there are so few positions that the response can work out its own later choices."""
    cards_come_back = rules.facts.picks_up_tricks or rules.reshuffle
    return len(rules.deck) <= SMALL_DECK and not cards_come_back and not rules.is_match


class RolloutResponse(LookaheadSearch):
    """It counts its work, and remembers its moves, since small games repeat themselves.

    In a small game it makes its own later choices too, and so comes near to a true best response.

    Attributes:
        plays: The work of all its moves so far, in calls on the target for one game.
    """

    temperature = 0.0

    def __init__(self, target: Bot, seed: int) -> None:
        super().__init__("rollout response", target, None, LookaheadSettings(), seed)
        self.plays = 0
        self._remembered: dict[tuple[Seat, bytes], Card] = {}
        self._lock = threading.Lock()

    def choose_one(self, view: View, memory: Memory) -> tuple[Card, Memory]:
        if len(view.legal) <= 1:
            return super().choose_one(view, memory)
        position = (view.seat, view.log().tobytes())
        if position in self._remembered:
            return self._remembered[position], memory
        findings = self._search(view)
        with self._lock:
            if position not in self._remembered:  # another thread may have got there first
                self.plays += findings.candidates.games.calls
                if len(self._remembered) < MAX_REMEMBERED:
                    self._remembered[position] = findings.card
        return findings.card, memory

    def advise(self, turns: Turns, memory: Memory) -> Advice:
        """So that it is asked once for all the playouts that look alike. It has no critic."""
        cards, memory = self.choose(turns, memory)
        logits = np.where(np.arange(CARDS) == cards[:, None], 0, -np.inf).astype(np.float32)
        return Advice(logits, np.full(len(cards), np.nan, np.float32), memory)

    def _tuning(self, rules: Rules, rivals: list[Player]) -> Tuning:
        if is_small(rules):
            return SMALL_GAMES
        return LONG_DEALS if rules.facts.picks_up_tricks else SHORT_DEALS

    def _later_choices(self, rules: Rules) -> Player:
        return Player.of(self, rules) if is_small(rules) else super()._later_choices(rules)

    def _chances_of_policy(self, view: View, candidates: Candidates) -> np.ndarray:
        if is_small(view.rules):  # it has no favourite until it has searched
            return np.ones(CARDS)
        return super()._chances_of_policy(view, candidates)
