"""Opponents as users name them: one agent, a table of several, or a pool to draw from."""

import math
import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, TypeAlias

from lingerstone.envs.players.bots import Bot, table_name
from lingerstone.envs.players.seating import Lineup, Pool
from lingerstone.helpers.errors import InputError, brief, whole_number
from lingerstone.helpers.seeds import derive_seed, is_list

from .spec_text import refuse_unclear_table, split_table
from .specs import Recipe, Spec, make_bot

MOST_TABLES_NAMED = 4

Table: TypeAlias = Spec | Sequence[Spec]
"""One agent for all the other seats; or one for each, going left, as a list or `"a+b+c"`."""
Opponents: TypeAlias = Table | Sequence[Table] | Mapping[Any, float]
"""A table, or a pool from which each episode draws one: a list, or a dict of weights."""


def going_left(table: Table, players: int) -> list[Any]:
    """The spec for each of the other seats."""
    specs = members_of(table)
    if len(specs) not in (1, players - 1):
        raise InputError(
            f"a table of {players} players takes one opponent or {players - 1}, not {len(specs)}"
        )
    return specs * ((players - 1) // len(specs))


def make_table(table: Table, players: int, seed: int) -> list[Bot]:
    """A bot for each of the other seats, going left. Seats that have the same spec share one."""
    specs = going_left(table, players)
    made: dict[Hashable, Bot] = {}
    for spec in specs:
        if _key(spec) not in made:
            own_seed = derive_seed(seed, "seat", len(made)) if made else seed
            made[_key(spec)] = make_bot(spec, own_seed)
    return [made[_key(spec)] for spec in specs]


def _key(spec: Spec) -> Hashable:
    """The same for two specs that mean the same agent."""
    if isinstance(spec, Recipe) and spec.text is not None:
        return True, spec.text
    if isinstance(spec, str | os.PathLike):
        return isinstance(spec, str), os.fspath(spec)  # a path is never a built-in name
    return id(spec)


def members_of(table: Table) -> list[Any]:
    """The specs in a table, however it was written."""
    if isinstance(table, Mapping):
        raise InputError("a weighted pool cannot stand here; name one agent, or one for each seat")
    if isinstance(table, str):
        refuse_unclear_table(table)
        return split_table(table)
    return list(table) if is_list(table) else [table]


def specs_in(tables: Iterable[Table]) -> list[Any]:
    """Every spec in some tables, or in a pool."""
    return [spec for table in tables for spec in members_of(table)]


def weighted(opponents: Opponents) -> list[tuple[Any, float]]:
    """Each table of a pool, with its weight."""
    entries: list[tuple[Any, Any]]
    if isinstance(opponents, Mapping):
        entries = list(opponents.items())
    elif is_list(opponents):
        entries = [(table, 1.0) for table in opponents]
    else:
        entries = [(opponents, 1.0)]
    for table, weight in entries:
        is_number = isinstance(weight, Real) and not isinstance(weight, bool)
        if not is_number or not 0 <= weight < math.inf:
            raise InputError(
                f"the weight of {brief(table)} must be a number from 0 up, not {brief(weight)}"
            )
    if not any(weight for _, weight in entries):
        raise InputError("opponents must name at least one agent, with a weight above 0")
    return [(table, float(weight)) for table, weight in entries]


def make_pool(opponents: Opponents, players: int, seed: int = 0) -> list[Lineup]:
    """A lineup for each table, whose places count leftward from the caller's seat."""
    pool = []
    for number, (table, weight) in enumerate(weighted(opponents)):
        bots = make_table(table, players, derive_seed(seed, "agent", number))
        pool.append(Lineup.going_left(bots, weight))
    return pool


def is_pool(opponents: Opponents, players: int) -> bool:
    """Whether these are a pool, in a place where a list may also be one table.

    A list is a table if it has one agent for all the other seats, or one for each of them.
    """
    if isinstance(opponents, Mapping):
        return True
    if not is_list(opponents):
        return False
    has_a_table = any(len(members_of(member)) > 1 for member in opponents)
    return has_a_table or len(opponents) not in (1, players - 1)


def pool_name(pool: Pool) -> str:
    """The name of its only table, or else such as `a pool of basic, counter`."""
    names = [table_name(list(lineup.agents.values())) for lineup in pool]
    if len(pool) == 1:
        return names[0]
    if len(pool) > MOST_TABLES_NAMED:
        return f"a pool of {len(pool):,}"
    if len({lineup.weight for lineup in pool}) > 1:
        names = [f"{name} ({lineup.weight:g})" for name, lineup in zip(names, pool, strict=True)]
    return f"a pool of {', '.join(names)}"


def seat_opponents(opponents: Any, players: int) -> tuple[list[Pool], int | None]:
    """Read the opponents of a batch.

    They are given by seat, as a dict or as a list with `None` for the caller's seats; or else as
    for a Gymnasium environment.

    Returns:
        The pools, and the seat from which their places count, or None if that is to be drawn.
    """
    if opponents is None:
        return [], 0
    if is_list(opponents) and any(one is None for one in opponents):
        if len(opponents) != players:
            raise InputError(f"opponents by seat need {players} entries, not {len(opponents)}")
        opponents = dict(enumerate(opponents))
    by_seat = isinstance(opponents, Mapping) and all(isinstance(key, Integral) for key in opponents)
    if not by_seat:
        return [make_pool(opponents, players)], None

    pools: list[Pool] = []
    for key, choices in sorted(opponents.items()):
        seat = whole_number("an opponent's seat", key, 0, players - 1)
        if choices is not None:
            pools.append(_pool_for_one_seat(choices, seat))
    if len(pools) == players:
        raise InputError("the opponents take every seat; leave at least one to the caller")
    return pools, 0


def _pool_for_one_seat(choices: Opponents, seat: int) -> Pool:
    pool = []
    for number, (table, weight) in enumerate(weighted(choices)):
        specs = members_of(table)
        if len(specs) != 1:
            raise InputError(
                f"seat {seat} takes one agent, or a pool of single agents, but {brief(table)} is a "
                "table; give each of its agents a seat, or give the table without any seat"
            )
        seed = derive_seed(derive_seed(0, "seat", seat), "agent", number)
        pool.append(Lineup({seat: make_bot(specs[0], seed)}, weight))
    return pool
