"""Duplicate play: one agent against a table of another, on each deal from every seat."""

from collections.abc import Callable, Sequence

import numpy as np

from lingerstone.envs.batched.arena import Arena
from lingerstone.envs.batched.outcomes import Outcomes, outcomes_of
from lingerstone.envs.core.agents import AnyAgent, EngineAgent, takes_batches
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.records.record import Record
from lingerstone.helpers.errors import whole_number
from lingerstone.helpers.seeds import derive_seed
from lingerstone.helpers.threads import MAX_THREADS

MAX_DEALS_PLAYED = 10_000_000
IDLE = -1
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
    players, first_seed = rules.players, np.uint64(derive_seed(seed, purpose))
    total = checked_deals(deals) * players
    quick = all(isinstance(agent, EngineAgent) or takes_batches(agent) for agent in lineup)
    compiled = all(isinstance(agent, EngineAgent) and not agent.needs_history for agent in lineup)
    threads = whole_number("threads", threads, 1, MAX_THREADS)
    size = (
        GAMES_AT_ONCE * (threads if compiled else 1) if quick else DEALS_AT_ONCE_FOR_ACT * players
    )
    arena = Arena.blank(rules, min(size, total), on_record is not None, threads=threads)
    numbers = [arena.roster.enrol(agent) for agent in lineup]
    seated = np.array([np.roll(numbers, seat) for seat in range(players)])

    found = Outcomes.blank(total)
    games = np.full(len(arena.rows), IDLE)  # which game each row is playing
    records: dict[int, Record] = {}
    begun = recorded = 0
    out = arena.new_outputs(observe=False)
    while True:
        idle = np.flatnonzero(games == IDLE)
        on_progress((begun - len(games) + len(idle)) / total)
        if begun == total and len(idle) == len(games):
            return Outcomes(*(column.reshape(-1, players) for column in found))
        if begun < total and (len(idle) == len(games) or not arena.roster.in_rounds):
            rows = idle[: total - begun]
            games[rows] = new = np.arange(begun, begun := begun + len(rows))
            seeds = first_seed + (new // players).astype(np.uint64)
            arena.deal(rows, seeds, seated[new % players], out=out, answer=False)
        arena.answer_once(out)

        rows = np.flatnonzero(out.ended)
        if len(rows):
            ended, games[rows] = games[rows], IDLE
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
