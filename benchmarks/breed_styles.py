"""How the population's small networks were made: a short cross-entropy search from random weights.

Each has its own start and opponent, and stops early enough to keep its oddities. This prints the
weights for every game. Those that ship, in `agents/weights/styles.json`, never change, so take
only a new game's from here.
"""

import json
import math

import numpy as np

import lingerstone
from lingerstone.agents.population.kernels import style_card
from lingerstone.agents.population.layout import NETWORK_SHAPE, STYLE, Kind
from lingerstone.envs.games.rules import GAMES
from lingerstone.envs.players.bots import BuiltInAgent, PolicyAddress

OPPONENTS = {"gnat": "random", "midge": "basic", "moth": "counter", "wasp": "greedy"}
GENERATIONS = 4
CANDIDATES = 16  # in each generation
KEPT = 4  # the best of them, whose mean the next generation is drawn around
DEALS = 250  # on which each candidate is judged
NOISE = 0.05


class Candidate(BuiltInAgent):
    """A network style with these weights."""

    name = "candidate"

    def __init__(self, weights: np.ndarray) -> None:
        super().__init__(seed=0)
        self.record = np.zeros(1, STYLE)
        self.record["style_count"] = 1
        self.record["kind"] = Kind.NETWORK
        self.record["noise"] = NOISE
        self.record["network"] = weights.reshape(NETWORK_SHAPE)

    def compiled_policy(self, rules: lingerstone.Rules) -> PolicyAddress:
        return style_card.addresses(self.record)


def breed(game: str, against: str, seed: int) -> list[float]:
    random = np.random.default_rng(seed)
    mean = 2 * random.normal(size=math.prod(NETWORK_SHAPE))
    for generation in range(GENERATIONS):
        candidates = mean + random.normal(size=(CANDIDATES, len(mean)))
        win_rates = []
        for weights in candidates:
            result = lingerstone.evaluate(Candidate(weights), game, against, DEALS, seed=generation)
            win_rates.append(result.win_rate.mean)
        mean = candidates[np.argsort(win_rates)[-KEPT:]].mean(axis=0)
    return mean.round(2).tolist()


if __name__ == "__main__":
    bred = {
        game: {name: breed(game, OPPONENTS[name], seed) for seed, name in enumerate(OPPONENTS, 1)}
        for game in GAMES
    }
    print(json.dumps(bred))
