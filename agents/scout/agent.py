"""`scout`: the lookahead, with rivals that play by what it has learned of them."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np

from lingerstone.agents.neural.pretrained import generalist_for
from lingerstone.agents.search.lookahead import (
    MAX_SAMPLES,
    Findings,
    LookaheadSearch,
    LookaheadSettings,
    Tuning,
)
from lingerstone.envs.core.scores import Scores
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import View
from lingerstone.envs.players.bots import Turns
from lingerstone.envs.players.identity import Identity, TrainingRecord
from lingerstone.envs.players.memory import Memory
from lingerstone.helpers.validation import Settings, validate, whole

from .forecasts import forecast_for
from .learning import LESSONS_A_SEAT, lesson_for, lessons, player_for

TUNING = Tuning(samples=120, candidates=1.5, plays_weighed=48, cards=6, trust=0.001)


class _ScoutSettings(Settings):
    samples: Annotated[Any, whole(1, MAX_SAMPLES)] = None


def can_learn_at(rules: Rules) -> bool:
    """Whether this is a table of Rolling Stone at which `generalist` can play for the win."""
    return rules.game == "rolling_stone" and generalist_for(rules) is not None


class Scout(LookaheadSearch):
    """Where it cannot learn, it plays just as `lookahead` does.

    It keeps no memory. What it knows of its rivals is worked out from the view's history.
    """

    trained_against = ("strangers", "population", "basic", "greedy", "random")

    def __init__(self, settings: Mapping[str, Any], seed: int) -> None:
        samples = validate(_ScoutSettings, settings, "the agent scout").samples
        name = f"scout:samples={samples}" if samples else "scout"
        given = {"samples": samples} if samples else {}
        super().__init__(name, None, None, LookaheadSettings(**given), seed)

    def identity(self, rules: Rules) -> Identity:
        return Identity(("scout",), self.name)

    def training_record(self, rules: Rules) -> TrainingRecord:
        """Its prior met the first of these, and its network the others."""
        return TrainingRecord(self.trained_against)

    def reads_earlier_deals(self, rules: Rules) -> bool:
        return can_learn_at(rules)

    def choose(self, turns: Turns, memory: Memory) -> tuple[np.ndarray, Memory]:
        """Internal: it may have every seat of every game, and must not have to learn again."""
        games = turns.store.states
        lessons.make_room_for(LESSONS_A_SEAT * turns.store.rules.players * len(games))
        return super().choose(turns, memory)

    def _search(self, view: View, every_card: bool = False) -> Findings:
        if not can_learn_at(view.rules):
            return super()._search(view, every_card)
        model = lesson_for(view, self._seed).model
        rivals = [player_for(model)] * (view.rules.players - 1)
        return self._search_against(rivals, TUNING, view, every_card)

    def _scores(self, view: View, findings: Findings) -> Scores:
        scores = super()._scores(view, findings)
        if can_learn_at(view.rules):
            model = lesson_for(view, self._seed).model
            rivals = [seat for seat in range(view.rules.players) if seat != view.seat]
            scores.beliefs = {
                seat: forecast_for(seat, model, findings.candidates) for seat in rivals
            }
        return scores
