"""From what one seat has seen of a match to a model of each of its rivals.

A decision can be learned from only with the hand that it was made from, and some cards are never
seen. So the deals are taken in their order. Each one's hidden cards are drawn by how well they fit
the model so far, and then the model is fitted again to all the deals up to that one.

What is learned is a function of the history alone. It is cached, so that it is worked out only once
for each stretch of history.
"""

from typing import NamedTuple

import numpy as np

from lingerstone.agents.search.table import COMPILED_NETWORK, Player
from lingerstone.agents.search.weighing import resample, weigh_candidates
from lingerstone.envs.core.events import deal_logs, plays_in
from lingerstone.envs.core.view import sample_deal_starts
from lingerstone.envs.engine.bits import Seat
from lingerstone.envs.engine.state import Array
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import View
from lingerstone.helpers.seeds import derive_seed

from .cache import GrowingCache
from .decisions import Decisions, decisions_in
from .fitting import fit_habits, write_chances_of_chosen
from .habits import HABIT, SITUATION_COUNT, TOGETHER, TableModel, model_advice
from .prior import shipped_prior

DEALS_REMEMBERED = 10
CANDIDATES = 48  # for the hidden cards of each deal
PLAYS_WEIGHED = 200  # of a longer deal, the last ones; so that their product fits a float

# A seat needs two lessons: of the finished deals, and with the current one. The cache also holds
# those that have just been replaced. Each takes about 40 kB.
LESSONS_A_SEAT = 4
FEWEST_LESSONS_CACHED = 2048

# Within a deal, it learns again once it has seen this many more plays, or this share more.
FEWEST_NEW_PLAYS = 4
SHARE_OF_NEW_PLAYS = 0.2

EVIDENCE_SCALE = 0.5  # from `_evidence_of_likeness` to log-odds, since it counts each play twice
NEARLY_SURE = 0.97  # a part of the mixture that has more than this share is used alone


class ImaginedDeal(NamedTuple):
    """A deal with its hidden cards drawn. It is far smaller than the features of its decisions."""

    start: Array  # STATE [1]
    cards: Array  # those that were played

    def decisions(self, watcher: Seat) -> Decisions:
        return decisions_in(self.start, 0, self.cards, watcher)


class Lesson(NamedTuple):
    """A model, and the deals that it was fitted to."""

    model: TableModel
    deals: tuple[ImaginedDeal, ...]


lessons: GrowingCache[Lesson] = GrowingCache(FEWEST_LESSONS_CACHED)


def lesson_for(view: View, seed: int) -> Lesson:
    """What the seat has learned by now. It may not yet include the last few plays."""
    *logs, current = deal_logs(view.log())[-DEALS_REMEMBERED:]
    plays = len(plays_in(current))
    learned_from = _plays_learned_from(sum(map(len, logs)), plays)
    finished = tuple(deal.tobytes() for deal in logs)
    lesson = _lesson_from(view.rules, view.seat, seed, finished)  # this also keeps it cached
    if learned_from == 0:
        return lesson
    unfinished = current[: len(current) - plays + learned_from].tobytes()
    return _lesson_from(view.rules, view.seat, seed, (*finished, unfinished))


def _plays_learned_from(earlier_words: int, plays: int) -> int:
    """How many of the current deal's plays there were when it was last time to learn.

    In a first deal that is after 4, 8, ..., 28, 33, 39 plays and so on. The earlier deals lengthen
    the steps by the words in their logs, which are about one for each play.
    """
    learned_from = 0
    while True:
        step = max(FEWEST_NEW_PLAYS, int(SHARE_OF_NEW_PLAYS * (earlier_words + learned_from)))
        if learned_from + step > plays:
            return learned_from
        learned_from += step


def player_for(model: TableModel) -> Player:
    """The model, to sit in any rival's seat of some sampled games. The caller keeps it alive."""
    return Player(None, COMPILED_NETWORK, model_advice.addresses(model.habits))


def _lesson_from(rules: Rules, seat: Seat, seed: int, logs: tuple[bytes, ...]) -> Lesson:
    key = rules, seat, seed, logs
    lesson = lessons.get(key)
    if lesson is None:
        lesson = _learn(*key)
        lessons.put(key, lesson)
    return lesson


def _learn(rules: Rules, seat: Seat, seed: int, logs: tuple[bytes, ...]) -> Lesson:
    """Learn from these deals of the seat's log, of which the last may be unfinished."""
    if not logs:
        return Lesson(fit_table(rules.players, seat, ()), ())
    before = _lesson_from(rules, seat, seed, logs[:-1])
    seen = np.frombuffer(logs[-1], np.int64)
    seed = derive_seed(seed, "learning", seat, logs[-1])
    store, cards = sample_deal_starts(rules, seat, seen, CANDIDATES, seed)
    starts = store.states.copy()

    players = [player_for(before.model)] * rules.players
    weights = weigh_candidates(store, cards, seat, players, PLAYS_WEIGHED).weights
    [drawn] = resample(weights, 1, np.random.default_rng(seed))
    deals = (*before.deals, ImaginedDeal(starts[[drawn]], cards))
    decisions = tuple(deal.decisions(seat) for deal in deals)
    return Lesson(fit_table(rules.players, seat, decisions), deals)


def fit_table(players: int, watcher: Seat, deals: tuple[Decisions, ...]) -> TableModel:
    """Fit habits to each rival's decisions in these deals, and to all of theirs together."""
    prior = shipped_prior()
    decisions = Decisions.joined(deals)
    ages = np.repeat(np.arange(len(deals))[::-1], [len(deal.records) for deal in deals])
    rivals = [seat for seat in range(players) if seat != watcher]
    habits = np.zeros((1 + players, SITUATION_COUNT), HABIT)
    for rival in rivals:
        fit_habits(decisions, ages, 1 << rival, prior, habits[1 + rival])

    evidence = _evidence_of_likeness(decisions, ages, rivals, habits)
    chance_alike = 0.5 + 0.5 * np.tanh(EVIDENCE_SCALE * evidence / 2)  # the logistic function
    if max(chance_alike, 1 - chance_alike) > NEARLY_SURE:
        chance_alike = round(chance_alike)
    if chance_alike > 0:
        fit_habits(decisions, ages, sum(1 << rival for rival in rivals), prior, habits[TOGETHER])
    habits["share"] = 1 - chance_alike
    habits["share"][TOGETHER] = chance_alike
    return TableModel(habits)


def _evidence_of_likeness(
    decisions: Decisions, ages: np.ndarray, rivals: list[Seat], habits: np.ndarray
) -> float:
    """How much better the rivals' habits predict each other than the prior does, in nats."""
    prior = shipped_prior()
    unknown = np.zeros(SITUATION_COUNT, HABIT)
    unknown["weights"] = prior["start"]
    unknown["noise"] = prior["noise"]
    by_prior = _log_chances(decisions, unknown)
    importance = prior["fading"][decisions.records["situation"]] ** ages
    evidence = 0.0
    for rival in rivals:
        gains = importance * (_log_chances(decisions, habits[1 + rival]) - by_prior)
        evidence += float(gains[decisions.records["seat"] != rival].sum())
    return evidence / (len(rivals) - 1)


def _log_chances(decisions: Decisions, habits: np.ndarray) -> np.ndarray:
    chances = np.empty(len(decisions.records))
    write_chances_of_chosen(decisions, habits, chances)
    return np.log(chances)
