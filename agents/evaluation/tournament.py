"""Cross-play of several agents, and ratings from it."""

import contextlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import choix
import numpy as np
import scipy.stats

from lingerstone.agents.specs import agent_file, agent_files
from lingerstone.envs.core.agents import name_of
from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.workers import run_locally, run_on_cluster, why_failed

from .duplicate import checked_deals
from .intervals import Estimate
from .results import Result, document, measure, seat_agents

MAX_ENTRANTS = 32
ELO_PER_LOG_ODDS = 400 / np.log(10)
MOST_BLOCKS, RESAMPLES = 500, 999


def check_entrants(specs: Sequence[str], rules: Rules, deals: int, seed: int) -> list[str]:
    """Their names, once it is sure that they can all play."""
    checked_deals(deals)
    if not 2 <= len(specs) <= MAX_ENTRANTS:
        raise InputError(f"a tournament takes 2 to {MAX_ENTRANTS} agents, not {len(specs)}")
    names = [name_of(seat_agents(spec, "random", rules, seed)[0]) for spec in specs]
    identities = [path.resolve() if (path := agent_file(name)) else name for name in names]
    for name, identity in zip(names, identities, strict=True):
        if identities.count(identity) > 1:
            raise InputError(f"the agent {name} is entered twice")
    return names


def run_tournament(
    specs: Sequence[str],
    names: Sequence[str],
    rules: Rules,
    deals: int,
    seed: int,
    workers: int | None = None,
    scheduler: str | None = None,
    on_cell: Callable[[], None] = lambda: None,
) -> dict[str, Any]:
    """Every cell is a job of its own on the same deals, so the workers cannot affect the result.

    `names` comes from `check_entrants`.
    """
    jobs = [
        (agent, against, rules, deals, seed)
        for agent, against in itertools.product(specs, repeat=2)
    ]
    outcomes = (
        run_on_cluster(_play_cell, jobs, scheduler, agent_files(specs))
        if scheduler
        else run_locally(_play_cell, jobs, workers)
    )
    cells = {}
    with contextlib.closing(outcomes):
        for index, outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise InputError(
                    f"{jobs[index][0]} against {jobs[index][1]}: {why_failed(outcome)}"
                )
            cells[index] = outcome
            on_cell()
    results, blocks = zip(*(cells[index] for index in range(len(jobs))), strict=True)
    ratings = rate(np.reshape(blocks, (len(specs), len(specs), 2, -1)), seed)
    return document(
        "tournament",
        rules,
        seed,
        agents=names,
        results=[result.to_dict() for result in results],
        ratings={name: rating._asdict() for name, rating in zip(names, ratings, strict=True)},
    )


def _play_cell(
    agent: str, against: str, rules: Rules, deals: int, seed: int
) -> tuple[Result, np.ndarray]:
    """The result; and for each block of deals, the agent's wins and one opponent's."""
    result, scores = measure(agent, against, rules, deals, seed)
    sides = np.stack([scores.wins, (scores.decided - scores.wins) / (rules.players - 1)]).sum(
        axis=2
    )
    starts = np.linspace(0, deals, min(deals, MOST_BLOCKS), endpoint=False).astype(int)
    return result, np.add.reduceat(sides, starts, axis=1)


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
