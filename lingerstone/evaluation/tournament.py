"""Cross-play: each of several agents against a table of each."""

import dataclasses
import functools
import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lingerstone.agents.specs import Recipe, built_in, recipe_for
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.players.identity import identity_of
from lingerstone.envs.players.in_copies import refuse_in_several_seats
from lingerstone.helpers.errors import InputError, brief
from lingerstone.helpers.jobs import Job
from lingerstone.helpers.progress import OnProgress
from lingerstone.helpers.runners import Runner
from lingerstone.helpers.seeds import is_list

from .measure import measure, seat_agents
from .probing import agent_probe
from .ratings import notes_on_ratings, rate, unseen_wins, why_no_ratings, wins_in_blocks
from .results.evaluation import fields_of, wins_by_deal
from .results.tournament import Pairing, TournamentResults

MAX_ENTRANTS = 32
MOST_DEALS_LISTED = 10_000  # more than this would swamp the JSON


class _Names(NamedTuple):
    agent: str
    against: str


class _Played(NamedTuple):
    """What a job sends back. Every game's outcome would be too much to keep for all pairings."""

    pairing: Pairing
    wins_in_blocks: np.ndarray
    unseen_wins: np.ndarray


def check_entrants(entrants: object, rules: Rules, seed: int) -> dict[str, Recipe]:
    """Return the entrants by name, once it is sure that all can play. A dict gives the names."""
    if not (isinstance(entrants, Mapping) or is_list(entrants)):
        raise InputError(f"a tournament takes a list or dict of agents, not {brief(entrants)}")
    specs = list(entrants.values() if isinstance(entrants, Mapping) else entrants)
    if not 2 <= len(specs) <= MAX_ENTRANTS:
        raise InputError(f"a tournament takes 2 to {MAX_ENTRANTS} agents, not {len(specs)}")
    recipes = [recipe_for(spec) for spec in specs]
    bots = [seat_agents(recipe, built_in("random"), rules, seed)[0] for recipe in recipes]
    for bot in bots:
        refuse_in_several_seats(bot, rules)
    if isinstance(entrants, Mapping):
        return dict(zip(map(str, entrants), recipes, strict=True))

    names = [bot.name for bot in bots]
    identities = [identity_of(bot, rules) for bot in bots]
    for name, identity in zip(names, identities, strict=True):
        if names.count(name) > 1 or identities.count(identity) > 1:
            raise InputError(
                f"the agent {name} is entered twice; from Python, a dict can give each a name"
            )
    return dict(zip(names, recipes, strict=True))


def run_tournament(
    entrants: Mapping[str, Recipe],
    rules: Rules,
    deals: int,
    seed: int,
    runner: Runner,
    on_progress: OnProgress,
) -> TournamentResults:
    """Play every pairing as a job, on the same deals, so no figure depends on the workers."""
    names = tuple(entrants)
    probes = {name: agent_probe(f"the agent {name}", entrants[name], rules) for name in names}
    jobs = {}
    for agent, against in itertools.product(names, repeat=2):
        pair = _Names(agent, against)
        play = functools.partial(_play, names=pair, rules=rules, deals=deals, seed=seed)
        both = (entrants[agent], entrants[against])
        jobs[pair] = Job(f"{agent} against {against}", play, both, (probes[agent], probes[against]))
    played = list(runner.map(jobs, on_progress).values())

    wins = np.array([one.wins_in_blocks for one in played])  # [pairing, side, block]
    wins = wins.reshape(len(names), len(names), *wins.shape[1:])
    unseen = np.reshape([one.unseen_wins for one in played], (len(names), len(names), 2, 2))
    reason = why_no_ratings(wins, names)
    return TournamentResults(
        rules=rules,
        seed=seed,
        agents=names,
        results=tuple(one.pairing for one in played),
        ratings={} if reason else dict(zip(names, rate(wins, unseen, seed), strict=True)),
        no_ratings_because=reason,
        notes=() if reason else notes_on_ratings(wins),
    )


def _play(
    agent: Recipe,
    against: Recipe,
    names: _Names,
    rules: Rules,
    deals: int,
    seed: int,
    on_progress: OnProgress,
) -> _Played:
    result = measure(agent, against, rules, deals, seed, on_progress=on_progress)
    renamed = dataclasses.replace(result, agent=names.agent, against=names.against)
    pairing = Pairing(
        **fields_of(renamed),
        wins_by_deal=wins_by_deal(result) if deals <= MOST_DEALS_LISTED else None,
    )
    return _Played(pairing, wins_in_blocks(result.outcomes), unseen_wins(result.outcomes))
