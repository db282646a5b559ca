"""What scout expects of each rival, in a form that people can read."""

import numpy as np

from lingerstone.agents.search.weighing import Candidates
from lingerstone.envs.core.scores import Forecast
from lingerstone.envs.engine.bits import CARDS, Card, Seat
from lingerstone.envs.engine.state import NO_SUIT, Array

from .features import COLUMN_NAMES, FOLLOWING, LEADING, Context
from .habits import TOGETHER, TableModel, write_all_chances

KINDS = {"lead": LEADING, "follow": FOLLOWING}
FEATURES_NAMED = 5


def forecast_for(rival: Seat, model: TableModel, candidates: Candidates) -> Forecast:
    """The chances of cards are means over the candidates, by their weights."""
    rows = np.flatnonzero(candidates.weights)
    weights = candidates.weights[rows]
    worlds = candidates.games.store.states[rows]
    is_held = (worlds["hands"][:, rival, None] >> np.arange(CARDS)) & 1

    leads = np.zeros((len(worlds), CARDS), np.float32)
    write_all_chances(_with_the_lead(rival, worlds), model.habits, leads)

    habits = model.habits[TOGETHER if model.chance_alike > 0.5 else 1 + rival]
    return Forecast(
        holds=_by_card(weights @ is_held),
        leads=_by_card(weights @ leads),
        habits={kind: _weightiest(habits[index]["weights"]) for kind, index in KINDS.items()},
        noise={kind: float(habits[index]["noise"]) for kind, index in KINDS.items()},
        alike=model.chance_alike,
    )


def _with_the_lead(seat: Seat, worlds: Array) -> Array:
    """Copies of these states in which any trick has been put away, and `seat` is to lead."""
    worlds = worlds.copy()
    worlds["gone"] |= worlds["trick"]
    worlds["trick"] = 0
    worlds["led"] = NO_SUIT
    worlds["waiting"] = worlds["active"]
    worlds["leader"] = worlds["player"] = seat
    worlds["legal"] = worlds["hands"][:, seat]
    return worlds


def _by_card(chances: Array) -> dict[Card, float]:
    return {card: min(chance, 1.0) for card, chance in enumerate(chances.tolist()) if chance > 0}


def _weightiest(weights: Array) -> dict[str, float]:
    """The largest of the weights that hold in every context, by their features' names."""
    always = weights[Context.ALWAYS]
    columns = np.argsort(-np.abs(always), kind="stable")[:FEATURES_NAMED]
    return {COLUMN_NAMES[column]: float(always[column]) for column in columns}
