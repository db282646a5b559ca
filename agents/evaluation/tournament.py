"""Cross-play of several agents, and ratings from it."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import choix
import numpy as np
import scipy.sparse.csgraph
import scipy.stats

from lingerstone.agents.identity import what_plays
from lingerstone.agents.specs import Spec
from lingerstone.envs.core.agents import name_of
from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import InputError, brief
from lingerstone.helpers.workers import OnProgress, pack

from .duplicate import checked_deals
from .intervals import Estimate
from .jobs import RunJobs
from .results import document, measure, seat_agents

MAX_ENTRANTS = 32
ELO_PER_LOG_ODDS = 400 / np.log(10)
MOST_BY_DEAL = 10_000  # past this the outcomes would swamp the JSON
MOST_BLOCKS, RESAMPLES = 500, 999


def check_entrants(entrants: Any, rules: Rules, deals: int, seed: int) -> dict[str, Spec]:
    """By name, once it is sure that they can all play. A dict gives the names itself."""
    checked_deals(deals)
    if not isinstance(entrants, Mapping | list | tuple):
        raise InputError(f"a tournament takes a list or dict of agents, not {brief(entrants)}")
    specs = list(entrants.values() if isinstance(entrants, Mapping) else entrants)
    if not 2 <= len(specs) <= MAX_ENTRANTS:
        raise InputError(f"a tournament takes 2 to {MAX_ENTRANTS} agents, not {len(specs)}")
    agents = [seat_agents(spec, "random", rules, seed)[0] for spec in specs]
    if isinstance(entrants, Mapping):
        return dict(zip(map(str, entrants), specs, strict=True))
    names, players = list(map(name_of, agents)), [what_plays(agent, rules) for agent in agents]
    for name, player in zip(names, players, strict=True):
        if names.count(name) > 1 or players.count(player) > 1:
            raise InputError(
                f"the agent {name} is entered twice; from Python, a dict can give each a name"
            )
    return dict(zip(names, specs, strict=True))


def run_tournament(
    entrants: Mapping[str, Spec], rules: Rules, deals: int, seed: int, run_jobs: RunJobs
) -> dict[str, Any]:
    """Every cell is a job of its own on the same deals, so the workers cannot affect the result."""
    names, table = list(entrants), (rules, deals, seed)
    jobs = {
        (a, b): (f"{a} against {b}", pack(_play_cell, entrants[a], entrants[b], *table))
        for a, b in itertools.product(entrants, repeat=2)
    }
    cells = run_jobs(jobs)
    results = [cell[0] | {"agent": a, "against": b} for (a, b), cell in cells.items()]
    blocks = [cell[1] for cell in cells.values()]
    wins = np.reshape(blocks, (len(names), len(names), 2, -1))
    content: dict[str, Any] = {"results": results, "ratings": {}}
    if reason := _why_no_ratings(wins, names):
        content["no_ratings_because"] = reason
    else:
        content["ratings"] = {n: r._asdict() for n, r in zip(names, rate(wins, seed), strict=True)}
    return document("tournament", rules, seed, agents=names, **content)


def _why_no_ratings(wins: np.ndarray, names: Sequence[str]) -> str:
    _, groups = scipy.sparse.csgraph.connected_components(wins.sum(axis=(2, 3)) > 0, directed=False)
    if not groups.any():
        return ""
    apart = f"{names[0]} and {names[groups.argmax()]}"
    return f"no finished deal links {apart}, as they all stopped at the limit with no winner"


def _play_cell(
    agent: Spec, against: Spec, rules: Rules, deals: int, seed: int, on_progress: OnProgress
) -> tuple[dict[str, Any], np.ndarray]:
    """The result; and for each block of deals, the agent's wins and one opponent's."""
    result = measure(agent, against, rules, deals, seed, on_progress=on_progress)
    scores = result.outcomes
    sides = np.stack([scores.wins, (scores.decided - scores.wins) / (rules.players - 1)]).sum(
        axis=2
    )
    starts = np.linspace(0, deals, min(deals, MOST_BLOCKS), endpoint=False).astype(int)
    return result.to_dict(deals <= MOST_BY_DEAL), np.add.reduceat(sides, starts, axis=1)


def rate(blocks: np.ndarray, seed: int) -> list[Estimate]:
    """Bradley-Terry ratings on the Elo scale, mean 0, from wins [agent, against, side, block].

    If each seat wins in proportion to its strength, a lone agent's wins and those of one of its
    opponents stand in the ratio of their strengths. Intervals resample whole blocks of deals.
    """

    def fit(chosen: np.ndarray) -> np.ndarray:
        wins = blocks @ np.bincount(chosen, minlength=blocks.shape[-1])
        beat = wins[:, :, 0] + wins[:, :, 1].T + 0.5  # half a win each keeps a whitewash finite
        np.fill_diagonal(beat, 0)
        return ELO_PER_LOG_ODDS * choix.ilsr_pairwise_dense(beat, max_iter=10_000)

    every = np.arange(blocks.shape[-1])
    interval = scipy.stats.bootstrap(
        (every,), fit, n_resamples=RESAMPLES, vectorized=False, method="percentile", rng=seed
    ).confidence_interval
    return [Estimate(*row) for row in np.transpose([fit(every), *interval]).tolist()]
