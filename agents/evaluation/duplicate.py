"""Duplicate play: one agent against a table of another, on each deal from every seat."""

from collections.abc import Callable, Sequence

import numpy as np

from lingerstone.envs.batched.arena import Arena
from lingerstone.envs.batched.outcomes import Outcomes, outcomes_of
from lingerstone.envs.core.agents import AnyAgent, as_engine_agent, takes_batches
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.records.record import Record
from lingerstone.helpers.errors import whole_number
from lingerstone.helpers.seeds import derive_seed
from lingerstone.helpers.threads import MAX_THREADS

MAX_DEALS_PLAYED = 10_000_000
NO_GAME = -1
GAMES_AT_ONCE = 2048
DEALS_AT_ONCE_FOR_ACT = 16  # fixed: it decides the order in which an agent is asked


def checked_deals(deals: object) -> int:
    return whole_number("deals", deals, 2, MAX_DEALS_PLAYED)


def play_duplicate(
    lineup: Sequence[AnyAgent],
    rules: Rules,
    deals: int,
    seed: int,
    purpose: str = "evaluation",
    on_record: Callable[[Record], object] | None = None,
    threads: int = 1,
    on_progress: Callable[[float], object] = lambda _: None,
) -> Outcomes:
    """How `lineup[0]` fares, as arrays of [deal, its seat], with the others going left from it.

    Each `purpose` has deals of its own, so no seed makes evaluation meet those of training.
    """
    players, how = rules.players, (seed, purpose, on_record, threads, on_progress)
    found = play_episodes(lineup, rules, checked_deals(deals) * players, players, *how)
    return Outcomes(*(column.reshape(-1, players) for column in found))


def play_episodes(
    lineup: Sequence[AnyAgent],
    rules: Rules,
    total: int,
    repeats: int,
    seed: int,
    purpose: str,
    on_record: Callable[[Record], object] | None,
    threads: int,
    on_progress: Callable[[float], object],
) -> Outcomes:
    """`lineup[0]` moves a seat to the left in each, and each deal comes so many times in a row."""
    players, first_seed = rules.players, np.uint64(derive_seed(seed, purpose))
    threads = whole_number("threads", threads, 1, MAX_THREADS)
    size, run = _plan(lineup, repeats, threads)
    arena = Arena.blank(rules, min(size, total // run), on_record is not None, threads=threads)
    numbers = [arena.roster.enrol(agent) for agent in lineup]
    seated = np.array([np.roll(numbers, seat) for seat in range(players)])

    found, out = Outcomes.blank(total), arena.new_outputs(observe=False)
    playing, following = np.full((2, len(arena.rows)), NO_GAME)  # in each row
    records: dict[int, Record] = {}
    given_out = finished = recorded = 0
    while finished < total:
        if not arena.roster.in_rounds or (playing == NO_GAME).all():
            free = np.flatnonzero((playing == NO_GAME) & (following == NO_GAME))
            free = free[: (total - given_out) // run]
            following[free] = np.arange(given_out, given_out := given_out + run * len(free), run)
            if len(rows := np.flatnonzero(following != NO_GAME)):
                playing[rows], following[rows] = following[rows], NO_GAME
                deal, seat = playing[rows] // repeats, playing[rows] % players
                seeds = first_seed + deal.astype(np.uint64)
                arena.deal(rows, seeds, seated[seat], out=out, answer=False)
        arena.answer_once(out)

        if len(rows := np.flatnonzero(out.ended)):
            ended, playing[rows] = playing[rows], NO_GAME
            following[rows] = np.where((ended + 1) % run, ended + 1, NO_GAME)
            out.terminated[:] = out.truncated[:] = False
            for column, values in zip(
                found, outcomes_of(arena, rows, ended % players), strict=True
            ):
                column[ended] = values
            if on_record:
                records |= dict(zip(ended.tolist(), map(arena.record, rows.tolist()), strict=True))
                while recorded in records:  # in order, whichever game ends first
                    on_record(records.pop(recorded))
                    recorded += 1
        finished += len(rows)
        on_progress(finished / total)
    return found


def _plan(lineup: Sequence[AnyAgent], repeats: int, threads: int) -> tuple[int, int]:
    """How many games to play at once, and how many each row plays in a run.

    For an agent that is asked for many cards at once, one row plays all the seats of a deal in
    turn. Otherwise a call would hold every hand of it, for anything that mixes rows to see.
    """
    others = [one for one in lineup if not (ours := as_engine_agent(one)) or ours.needs_history]
    if not others:
        return GAMES_AT_ONCE * threads, 1
    batched = [takes_batches(one) for one in others]
    size = GAMES_AT_ONCE if all(batched) else DEALS_AT_ONCE_FOR_ACT * len(lineup)
    return size, repeats if any(batched) else 1
