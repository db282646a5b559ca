"""Opponents as users name them: one agent, a table of several, or a pool to draw from."""

import math
import os
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, TypeAlias

from lingerstone.envs.batched.seating import Lineup, Pool
from lingerstone.envs.core.agents import AnyAgent
from lingerstone.helpers.errors import InputError, brief, whole_number
from lingerstone.helpers.seeds import derive_seed

from .specs import Spec, make_agent, split_table

Table: TypeAlias = Spec | Sequence[Spec]
"""One agent for all the other seats; or one for each, going left, as a list or `"a+b+c"`."""
Opponents: TypeAlias = Table | Sequence[Table] | Mapping[Any, float]
"""A table, or a pool from which each episode draws one: a list, or a dict of weights."""


def make_table(table: Table, players: int, seed: int) -> list[AnyAgent]:
    """An agent for each of the other seats. Seats that have the same spec share one agent."""
    specs = _members(table)
    if len(specs) not in (1, players - 1):
        raise InputError(
            f"a table of {players} players takes one opponent or {players - 1}, not {len(specs)}"
        )
    made: dict[Any, AnyAgent] = {}
    keys = [spec if isinstance(spec, str | os.PathLike) else id(spec) for spec in specs]
    for key, spec in zip(keys, specs, strict=True):
        if key not in made:
            made[key] = make_agent(spec, derive_seed(seed, "seat", len(made)) if made else seed)
    return [made[key] for key in keys] * ((players - 1) // len(specs))


def _members(table: Table) -> list[Any]:
    if isinstance(table, Mapping):
        raise InputError("a weighted pool cannot stand here; name one agent, or one for each seat")
    if isinstance(table, str):
        return split_table(table)
    return list(table) if isinstance(table, list | tuple) else [table]


def specs_in(tables: Any) -> list[Any]:
    """Every agent in some tables, or in a pool."""
    return [spec for table in tables for spec in _members(table)]


def weighted(opponents: Opponents) -> list[tuple[Any, float]]:
    if not isinstance(opponents, Mapping):
        listed = isinstance(opponents, Sequence) and not isinstance(opponents, str)
        entries = [(table, 1.0) for table in (opponents if listed else [opponents])]  # type: ignore[union-attr]
    else:
        entries = list(opponents.items())
    for table, weight in entries:
        if isinstance(weight, bool) or not isinstance(weight, Real) or not 0 <= weight < math.inf:
            raise InputError(
                f"the weight of {brief(table)} must be a number from 0 up, not {brief(weight)}"
            )
    if not any(weight for _, weight in entries):
        raise InputError("opponents must name at least one agent, with a weight above 0")
    return [(table, float(weight)) for table, weight in entries]


def make_pool(opponents: Opponents, players: int, seed: int = 0) -> list[Lineup]:
    return [
        Lineup(
            dict(enumerate(make_table(table, players, derive_seed(seed, "agent", n)), 1)), weight
        )
        for n, (table, weight) in enumerate(weighted(opponents))
    ]


def seat_opponents(opponents: Any, players: int) -> tuple[list[Pool], int | None]:
    """For a batch: by seat, as a dict or a list with `None` for the caller; or as for Gymnasium."""
    if isinstance(opponents, list | tuple) and any(one is None for one in opponents):
        if len(opponents) != players:
            raise InputError(f"opponents by seat need {players} entries, not {len(opponents)}")
        opponents = dict(enumerate(opponents))
    if opponents is None:
        return [], 0
    if not (isinstance(opponents, Mapping) and all(isinstance(k, Integral) for k in opponents)):
        return [make_pool(opponents, players)], None
    pools: list[Pool] = []
    for key, pool in sorted(opponents.items()):
        seat = whole_number("an opponent's seat", key, 0, players - 1)
        if pool is not None:
            lineups = make_pool(pool, 2, derive_seed(0, "seat", seat))
            pools.append([Lineup({seat: one.agents[1]}, one.weight) for one in lineups])
    if len(pools) == players:
        raise InputError("the opponents take every seat; leave at least one to the caller")
    return pools, 0
