"""`adaptive`: a search that infers each rival's habits, and through them its hidden cards.

For each move it samples worlds together with a model of each rival (`posterior.py`). Then it runs
the flat search over them, with playouts in which the rivals keep to their models (`guided.py`).
"""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from lingerstone.agents.neural.pretrained import generalist_for
from lingerstone.agents.search.agent import Searcher, SearchResult
from lingerstone.envs.core.events import SeenDeal
from lingerstone.envs.core.scores import Belief, Habit, Scores
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import View
from lingerstone.envs.players.identity import TrainingRecord

from .bank import CHOICES, FOLLOW, LEAD, NO_FIT, NOISE, NOISE_LEVELS, SUIT, make_bank, rule_names
from .guided import NO_NETWORK, Guide, blank_cache, guided_search
from .posterior import Samples, Schedule, sample_posterior

# Longer deals get fewer chains, since each has more plays to go over.
PLAYS_FOR_ALL_CHAINS = 200
CHAIN_OVERHEAD = 10  # what a chain costs beside its plays, counted in plays
FEWEST_CHAINS = 3
ROUNDS = 2
SWAPS = 50

# The network breaks near ties: a card's bonus is TRUST * log(its probability + LEAST_PROBABILITY).
TRUST = 0.003
LEAST_PROBABILITY = 1e-3


class Tuning(NamedTuple):
    """The settings that differ from game to game. The defaults serve for a game with no entry."""

    no_fit_prior: float = 0.3  # the probability, before any play, that no rule describes a rival
    network_choices: int = 0  # that the network makes in a playout; with 0 it takes no part in them
    samples_with_network: int | None = None  # the default budget, where the network takes part
    clear_lead: float = math.inf  # a card that is so many standard errors behind drops out


TUNINGS = {
    "linger_longer": Tuning(no_fit_prior=0.3),
    "rolling_stone": Tuning(
        no_fit_prior=0.1, network_choices=3, samples_with_network=220, clear_lead=1.3
    ),
}


def tuning_for(rules: Rules) -> Tuning:
    return TUNINGS.get(rules.game, Tuning())


@dataclass
class GuidedResult(SearchResult):
    """A search's result, with the worlds and the models of the rivals that it was made in."""

    samples: Samples


class AdaptiveSearch(Searcher):
    """The flat search, with its rivals' habits inferred from the deal so far."""

    kind = "adaptive"
    default_samples: ClassVar = {"linger_longer": 1200, "rolling_stone": 350}
    trained_against = ("population", "basic", "greedy", "random")  # the last three by its network

    def training_record(self, rules: Rules) -> TrainingRecord:
        return TrainingRecord(self.trained_against)

    def _usual_samples(self, rules: Rules) -> int:
        with_network = tuning_for(rules).samples_with_network
        if with_network and generalist_for(rules):
            return with_network
        return super()._usual_samples(rules)

    def _search(self, view: View, deal: SeenDeal, samples: int, seed: int) -> SearchResult:
        tuning = tuning_for(view.rules)
        network = generalist_for(view.rules)
        drawn = self._sample(view, samples, seed)

        bonus = np.zeros(CARDS)
        network_address = NO_NETWORK
        if network:
            for card, probability in network.scores(view).items():
                bonus[card] = TRUST * np.log(probability + LEAST_PROBABILITY)
            if tuning.network_choices:
                network_address = network.packed.ctypes.data
        guide = Guide(
            bank=make_bank(tuning.no_fit_prior),
            models=drawn.models,
            network=network_address,
            network_choices=tuning.network_choices,
            clear_lead=tuning.clear_lead,
            cache=blank_cache(),
        )
        tally = guided_search(drawn.worlds, np.uint64(seed), bonus, guide)
        return GuidedResult(tally, bonus, drawn)

    def _sample(self, view: View, samples: int, seed: int) -> Samples:
        """Worlds with their models. A budget above the usual one buys more chains too."""
        chains = max(FEWEST_CHAINS, PLAYS_FOR_ALL_CHAINS // (view.plays + CHAIN_OVERHEAD))
        chains *= math.ceil(samples / self._usual_samples(view.rules))
        bank = make_bank(tuning_for(view.rules).no_fit_prior)
        return sample_posterior(view, bank, Schedule(chains, ROUNDS, SWAPS), samples, seed)

    def _scores(self, view: View, result: SearchResult) -> Scores:
        assert isinstance(result, GuidedResult)
        scores = super()._scores(view, result)
        rivals = [seat for seat in range(view.rules.players) if seat != view.seat]
        scores.beliefs = {seat: _belief(view.rules, result.samples, seat) for seat in rivals}
        return scores


def _belief(rules: Rules, samples: Samples, seat: int) -> Belief:
    """What the samples say of one rival."""
    models = samples.models[:, seat]  # [world, choice]
    fitted = models[models[:, SUIT] != NO_FIT]
    habits = {}
    if len(fitted):
        choices = range(len(CHOICES)) if rules.trump else (SUIT, LEAD, FOLLOW)
        for choice in choices:
            habits[CHOICES[choice]] = _likeliest_habit(fitted[:, choice], len(models))

    hands = samples.worlds["hands"][:, seat]
    is_held = (hands[:, None] >> np.arange(CARDS)) & 1  # [world, card]
    chances = is_held.mean(axis=0).tolist()
    holds = {card: chance for card, chance in enumerate(chances) if chance}
    return Belief(habits, no_fit=1 - len(fitted) / len(models), holds=holds)


def _likeliest_habit(hypotheses: np.ndarray, worlds: int) -> Habit:
    """The commonest rule among the hypotheses that were drawn, in some of so many worlds."""
    rules, levels = np.divmod(hypotheses, NOISE_LEVELS)
    commonest = np.bincount(rules).argmax()
    noises = np.take(NOISE, levels[rules == commonest])
    return Habit(rule_names()[commonest], len(noises) / worlds, float(noises.mean()))
