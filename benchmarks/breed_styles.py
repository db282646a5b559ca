"""How the population's small networks were made: a short cross-entropy search from random weights.

Each has its own start and opponent, and stops early enough to keep its oddities. This prints the
weights; those that ship, in `agents/weights/styles.json`, never change.
"""

import json

import numpy as np

import lingerstone
from lingerstone.agents.population import kernels
from lingerstone.agents.population.agent import StyleAgent

from .timing import GAMES

OPPONENTS = {"gnat": "random", "midge": "basic", "moth": "counter", "wasp": "greedy"}
GENERATIONS, CANDIDATES, KEPT, DEALS = 4, 16, 4, 250


class Candidate(StyleAgent):
    def __init__(self, weights: np.ndarray) -> None:
        super().__init__("candidate", 0)
        self.record = record = np.zeros(1, kernels.STYLE)
        record["kind"], record["among"], record["noise"] = kernels.NETWORK, 1, 0.05
        record["weights"] = weights

    def policy(self, rules: lingerstone.Rules) -> tuple[int, int]:
        return kernels.style_card.addresses(self.record)


def breed(game: str, against: str, seed: int) -> list[float]:
    random = np.random.default_rng(seed)
    mean = 2 * random.normal(size=kernels.NETWORK_WEIGHTS)
    for generation in range(GENERATIONS):
        tried = mean + random.normal(size=(CANDIDATES, len(mean)))
        results = [
            lingerstone.evaluate(Candidate(one), game, against, DEALS, generation) for one in tried
        ]
        mean = tried[np.argsort([one.win_rate.mean for one in results])[-KEPT:]].mean(axis=0)
    return mean.round(2).tolist()


if __name__ == "__main__":
    bred = {
        game: {name: breed(game, OPPONENTS[name], seed) for seed, name in enumerate(OPPONENTS, 1)}
        for game in GAMES
    }
    print(json.dumps(bred))
