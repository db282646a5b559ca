"""Measures how styles and strangers differ, their skill, and their speed.

Name the parts to run, as in `python -m benchmarks.population speed`; by default all of them.
"""

import itertools
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np

import lingerstone
from lingerstone.agents.population.generator import label_of
from lingerstone.agents.population.kernels import style_card
from lingerstone.agents.population.layout import Feature
from lingerstone.agents.population.strangers import Stranger
from lingerstone.agents.population.styles import FAMILIES, Family, records_of
from lingerstone.envs.core.kernels import ask_policy
from lingerstone.envs.games.rules import FACTS

SEED = 2026
STEPS = 60
STEPS_BETWEEN_POSITIONS = 6
STRANGERS_A_FAMILY = 100
DEALS_FOR_SKILL = 1000

GYMNASIUM_IDS = {
    "linger_longer": "lingerstone/LingerLonger-v0",
    "rolling_stone": "lingerstone/RollingStone-v0",
}
POOL_SIZE = 200
GAMES_TIMED = 1024
STEPS_TIMED = 100
DEALS_TIMED = 5000
DEALS_COUNTED = 250
ROUNDS = 7  # the opponents take turns, and the best round of each counts


def positions(game: str, players: int, games: int) -> np.ndarray:
    """STATE [position]: decisions from the population's own games, as the seat sees them."""
    batch = lingerstone.make_batch(game, games, SEED, skip_forced=True, players=players)
    batch.reset()
    player = lingerstone.make_agent("population", SEED)
    kept = []
    for step in range(1, STEPS + 1):
        if step % STEPS_BETWEEN_POSITIONS == 0:
            kept.append(batch.views().stored().states)
        batch.step(player.act_batch(batch.views()))
    return np.concatenate(kept)


def named_records(game: str) -> list[np.ndarray]:
    return [records_of((style.name,), game) for style in lingerstone.STYLES]


def strangers_of(family: Family, count: int = STRANGERS_A_FAMILY) -> list[Stranger]:
    """The family's first strangers that keep to one habit: those with even numbers."""
    return [Stranger(label_of(FAMILIES.index(family), 2 * number), 0) for number in range(count)]


def agreement_of(styles: Sequence[np.ndarray], states: np.ndarray) -> np.ndarray:
    """[style, style]: the share of these states in which two agree, with their noise turned off."""
    every_row = np.arange(len(states))
    choices = np.empty((len(styles), len(states)), np.int8)
    for number, records in enumerate(styles):
        steady = records.copy()
        steady["noise"] = 0
        # Some styles draw at random even so, and must not agree by drawing the same numbers.
        streams = np.random.default_rng(number).integers(2**63, size=len(states))
        states["player_stream"][:, 0] = streams
        choices[number] = ask_policy(states, every_row, *style_card.addresses(steady))
    return np.array([(cards == choices).mean(axis=1) for cards in choices])


def agreement(game: str, players: int, games: int = 1000) -> np.ndarray:
    """The same for the named styles."""
    return agreement_of(named_records(game), positions(game, players, games))


def summary(agrees: np.ndarray) -> str:
    """The median over all pairs of named styles, and the closest pairs."""
    styles = lingerstone.STYLES
    pairs = list(itertools.combinations(range(len(styles)), 2))
    across = [(one, other) for one, other in pairs if styles[one].split != styles[other].split]
    parts = [f"median {np.median([agrees[pair] for pair in pairs]):.0%}"]
    for label, among in (("closest", pairs), ("across the splits", across)):
        one, other = max(among, key=lambda pair: agrees[pair])
        parts.append(f"{label} {agrees[one, other]:.0%} ({styles[one].name}, {styles[other].name})")
    return "; ".join(parts)


def print_styles() -> None:
    for game, facts in FACTS.items():
        for players in facts.traditional_players:
            print(f"{game}, {players} players: {summary(agreement(game, players))}")


def print_strangers() -> None:
    """For each family, how far its strangers agree with each other and with the other split."""
    records = [one.records for family in FAMILIES for one in strangers_of(family)]
    family_names = np.repeat([family.name for family in FAMILIES], STRANGERS_A_FAMILY)
    splits = np.repeat([family.split for family in FAMILIES], STRANGERS_A_FAMILY)
    for game in FACTS:
        agrees = agreement_of(records, positions(game, players=4, games=1000))
        np.fill_diagonal(agrees, np.nan)
        print(f"{game}, 4 players: median of all pairs {np.nanmedian(agrees):.0%}")
        for family in FAMILIES:
            rows = agrees[family_names == family.name]
            within = rows[:, family_names == family.name]
            nearest_within = np.nanmax(within, axis=1)
            nearest_across = rows[:, splits != family.split].max(axis=1)
            print(
                f"  {family.name}: median pair {np.nanmedian(within):.0%}; "
                f"nearest in the family {np.median(nearest_within):.0%}; "
                f"nearest in the other split {np.median(nearest_across):.0%}, "
                f"at most {nearest_across.max():.0%}"
            )


def print_skill() -> None:
    """The range of each family's win rates, at a table of the named training styles."""

    def win_rates(agents: Sequence[Any], game: str) -> list[float]:
        results = [lingerstone.evaluate(one, game, "population", DEALS_FOR_SKILL) for one in agents]
        return [result.win_rate.mean for result in results]

    for game in FACTS:
        named = win_rates([style.name for style in lingerstone.STYLES], game)
        print(f"{game}, 4 players: the named styles win {min(named):.0%} to {max(named):.0%}")
        for family in FAMILIES:
            least, median, most = np.quantile(win_rates(strangers_of(family), game), [0, 0.5, 1])
            print(f"  {family.name}: {least:.0%} to {most:.0%}, median {median:.0%}")


def made_pool() -> list[Any]:
    """Styles that weigh every feature at random."""
    random = np.random.default_rng(SEED)

    def weights() -> dict[str, float]:
        return {feature.name: random.normal() for feature in Feature}

    return [
        lingerstone.make_style(f"mine {number}", lead=weights(), follow=weights(), noise=0.1)
        for number in range(POOL_SIZE)
    ]


def time_make_vec(game: str, opponents: Any) -> float:
    """Each of these three gives the processor's seconds for one step, or for one card played."""
    envs: Any = gymnasium.make_vec(GYMNASIUM_IDS[game], GAMES_TIMED, opponents=opponents)
    observations, _ = envs.reset(seed=SEED)
    seconds = 0.0
    for _ in range(STEPS_TIMED):
        cards = observations["action_mask"].argmax(axis=1)
        started = time.process_time()
        observations, *_ = envs.step(cards)
        seconds += time.process_time() - started
    return seconds / (STEPS_TIMED * GAMES_TIMED)


def time_make_batch(game: str, opponents: Any) -> float:
    batch = lingerstone.make_batch(game, GAMES_TIMED, SEED, opponents=opponents)
    step = batch.reset()
    seconds = 0.0
    for _ in range(STEPS_TIMED):
        cards = step.action_mask.argmax(axis=1)
        started = time.process_time()
        step = batch.step(cards)
        seconds += time.process_time() - started
    return seconds / (STEPS_TIMED * GAMES_TIMED)


def time_evaluate(game: str, opponents: Any) -> float:
    started = time.process_time()
    lingerstone.evaluate("random", game, opponents, DEALS_TIMED)
    seconds = time.process_time() - started
    # Some opponents make for far longer games than others, so a game is no measure of speed.
    records: list[lingerstone.Record] = []
    lingerstone.evaluate("random", game, opponents, DEALS_COUNTED, on_record=records.append)
    cards = sum(len(deal.plays) for record in records for deal in record.deals)
    return seconds / (cards * DEALS_TIMED / DEALS_COUNTED)


def print_speed() -> None:
    """Steps or cards a second, and each as a share of the speed against `ducker`."""
    opponents = {
        "ducker": "ducker",  # among the quickest of the named styles
        "prudent": "prudent",  # of the same kind as those in the pool
        f"a pool of {POOL_SIZE}": made_pool(),
        "strangers": "strangers",
        "strangers:split=test": "strangers:split=test",
    }
    timers = {"make_vec": time_make_vec, "make_batch": time_make_batch, "evaluate": time_evaluate}
    for game, (interface, timer) in itertools.product(FACTS, timers.items()):
        rounds = [[timer(game, one) for one in opponents.values()] for _ in range(ROUNDS)]
        speeds = 1 / np.min(rounds, axis=0)
        print(f"{game}, {interface}:")
        for name, speed in zip(opponents, speeds, strict=True):
            print(f"  {name}: {speed:,.0f} a second ({speed / speeds[0]:.0%})")


PARTS: dict[str, Callable[[], None]] = {
    "styles": print_styles,
    "strangers": print_strangers,
    "skill": print_skill,
    "speed": print_speed,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
