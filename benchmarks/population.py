"""That the styles differ: how often two choose the same card in the same position."""

import itertools

import numpy as np

import lingerstone
from lingerstone.agents.population.kernels import style_card
from lingerstone.agents.population.styles import records_of
from lingerstone.envs.core.kernels import ask_policy
from lingerstone.envs.games.rules import FACTS

SEED = 2026


def agreement(game: str, players: int, games: int = 1000) -> np.ndarray:
    """[style, style], on decisions from the population's own games, with their noise turned off."""
    batch = lingerstone.make_batch(game, games, SEED, skip_forced=True, players=players)
    batch.reset()
    player, positions = lingerstone.make_agent("population", SEED), []
    for step in range(60):
        positions += [batch.views().stored().states] * (step % 6 == 5)
        batch.step(player.act_batch(batch.views()))
    states, choices = np.concatenate(positions), []
    for number, style in enumerate(lingerstone.STYLES):
        steady = records_of((style.name,), game).copy()
        steady["noise"] = 0
        states["player_stream"][:, 0] = np.random.default_rng(number).integers(
            2**63, size=len(states)
        )
        choices.append(ask_policy(states, np.arange(len(states)), *style_card.addresses(steady)))
    return np.array([(one == np.array(choices)).mean(axis=1) for one in choices])


if __name__ == "__main__":
    styles = lingerstone.STYLES
    pairs = list(itertools.combinations(range(len(styles)), 2))
    across = [(a, b) for a, b in pairs if styles[a].split != styles[b].split]
    for game, facts in FACTS.items():
        for players in facts.traditional_players:
            agrees = agreement(game, players)
            line = f"{game}, {players} players: median {np.median([agrees[p] for p in pairs]):.0%}"
            for label, among in (("closest", pairs), ("across the splits", across)):
                a, b = max(among, key=agrees.__getitem__)
                line += f"; {label} {agrees[a, b]:.0%} ({styles[a].name}, {styles[b].name})"
            print(line)
