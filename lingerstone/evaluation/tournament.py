"""Cross-play: each of several agents against a table of each."""

import dataclasses
import functools
import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lingerstone.agents.specs import Recipe, built_in, recipe_for
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.players.bots import Bot
from lingerstone.envs.players.identity import identity_of
from lingerstone.envs.players.in_copies import refusal_of_several_seats
from lingerstone.envs.players.outcomes import Outcomes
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
    bots = [_bot_of(recipe, rules, seed) for recipe in recipes]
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


def _bot_of(recipe: Recipe, rules: Rules, seed: int) -> Bot:
    return seat_agents(recipe, built_in("random"), rules, seed)[0]


def _tables_among(entrants: Mapping[str, Recipe], rules: Rules, seed: int) -> list[str]:
    """Those that can fill a table. One with a connection can have only the single seat."""
    refusals = {
        name: refusal_of_several_seats(_bot_of(recipe, rules, seed), rules)
        for name, recipe in entrants.items()
    }
    tables = [name for name, refusal in refusals.items() if not refusal]
    if not tables:
        raise next(filter(None, refusals.values()))
    return tables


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
    for agent, against in itertools.product(names, _tables_among(entrants, rules, seed)):
        pair = _Names(agent, against)
        play = functools.partial(_play, names=pair, rules=rules, deals=deals, seed=seed)
        both = (entrants[agent], entrants[against])
        jobs[pair] = Job(f"{agent} against {against}", play, both, (probes[agent], probes[against]))
    played = runner.map(jobs, on_progress)

    first = next(iter(played.values()))
    wins = np.zeros((len(names), len(names), *first.wins_in_blocks.shape))
    unseen = np.zeros((len(names), len(names), *first.unseen_wins.shape))
    for pair, one in played.items():
        cell = names.index(pair.agent), names.index(pair.against)
        wins[cell], unseen[cell] = one.wins_in_blocks, one.unseen_wins
    reason = why_no_ratings(wins, names)
    return TournamentResults(
        rules=rules,
        seed=seed,
        agents=names,
        results=tuple(one.pairing for one in played.values()),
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
    # Without duplicate play, a round of the seats stands for a deal.
    outcomes = Outcomes._make(column.reshape(deals, -1) for column in result.outcomes)
    return _Played(pairing, wins_in_blocks(outcomes), unseen_wins(outcomes))
