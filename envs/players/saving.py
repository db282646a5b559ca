"""An arena as plain arrays, for a checkpoint. Its games must have been dealt from seeds alone.

state.<field>  each field of the games' states
seats          int64 [agents, games]: the set of seats that each agent has in each game
plays          int32 [plays, 2]: the row and card of every play so far, if history is kept
memory.<agent>.<part>   a row for each seat that the agent has, if its memories are all numbers

A memory that holds other objects, such as a copy of the agent, cannot be stored without pickling.
It is made again instead, by showing the agent each of its turns so far.
"""

from collections.abc import Mapping

import numpy as np

from lingerstone.envs.batched.kernels import BEGIN, CALLER
from lingerstone.envs.core.cards import members
from lingerstone.envs.engine import log_words, news
from lingerstone.envs.engine.state import MAX_PLAYERS, STATE
from lingerstone.envs.objects import Game

from .arena import Arena
from .asking import BotInOneGame
from .memory import MemoryBank, as_arrays, fits_a_checkpoint, from_arrays

FORMER_NAMES = {"played": "table"}  # of the state's fields, in checkpoints of version 1
_SEAT_BITS = 1 << np.arange(MAX_PLAYERS)


def save_arena(arena: Arena) -> dict[str, np.ndarray]:
    saved = {f"state.{name}": arena.states[name].copy() for name in STATE.names or ()}
    seats = [(arena.seatings["agents"] == number) @ _SEAT_BITS for number in arena.roster.members]
    saved["seats"] = np.array(seats, np.int64).reshape(-1, len(arena.rows))
    saved["plays"] = _plays(arena)
    for index, (number, member) in enumerate(arena.roster.members.items()):
        if member.bank.contents is not None and fits_a_checkpoint(member.bank.contents):
            for part, array in as_arrays(member.bank.recall(_slots_of(arena, number))).items():
                saved[f"memory.{index}.{part}"] = array
    return saved


def _slots_of(arena: Arena, number: int) -> np.ndarray:
    """Where this agent's bank has the memories of the seats that it has now."""
    return np.flatnonzero(arena.seatings["agents"][:, : arena.rules.players] == number)


def _plays(arena: Arena) -> np.ndarray:
    plays = []
    if arena.store.keeps_history:
        for row in arena.rows.tolist():
            for word in arena.store.log_of(row).tolist():
                if log_words.kind_of(word) == log_words.PLAY:
                    plays.append((row, news.card_of(word)))
    return np.array(plays, np.int32).reshape(-1, 2)


def restore_arena(arena: Arena, saved: Mapping[str, np.ndarray]) -> None:
    """Put saved games into an arena that has the same agents.

    The games are first dealt and played again, which gives them their history. So a field of the
    state that an older checkpoint lacks gets the value that dealing from its seed gives it.
    """
    games = [Game(arena.rules, seed) for seed in saved["state.seed"].tolist()]
    for row, card in saved["plays"].tolist():
        games[row].play(card)
    for row, game in enumerate(games):
        arena.store.adopt(row, game.store)
    for name in STATE.names or ():
        for key in (f"state.{name}", f"state.{FORMER_NAMES.get(name)}"):
            if key in saved:
                arena.states[name] = saved[key]

    agents = arena.seatings["agents"]
    agents[:] = CALLER
    for number, seats in zip(arena.roster.members, saved["seats"], strict=True):
        agents[(seats[:, None] & _SEAT_BITS) != 0] = number
    for index, (number, member) in enumerate(arena.roster.members.items()):
        if member.bot.has_memory:
            _restore_memories(arena, number, index, saved)
    arena.carry_out(np.full(len(games), BEGIN), arena.rows, arena.new_outputs(observe=False))


def _restore_memories(
    arena: Arena, number: int, index: int, saved: Mapping[str, np.ndarray]
) -> None:
    member = arena.roster.members[number]
    players = arena.rules.players
    capacity = len(arena.rows) * players
    prefix = f"memory.{index}."
    arrays = {key.removeprefix(prefix): saved[key] for key in saved if key.startswith(prefix)}
    member.bank = MemoryBank()
    if arrays:
        example = member.bot.first_memory(np.zeros(1, np.int64))
        has_every_seat = len(arrays["0"]) == capacity  # as in checkpoints of earlier releases
        slots = np.arange(capacity) if has_every_seat else _slots_of(arena, number)
        member.bank.keep(slots, from_arrays(arrays, like=example), capacity)
        return

    for row in np.flatnonzero(saved["seats"][index]).tolist():
        seats = members(saved["seats"][index, row])
        seed = saved["state.seed"].item(row)
        game = Game(arena.rules, seed)
        follower = BotInOneGame(member.bot, seed)
        for card in saved["plays"][saved["plays"][:, 0] == row, 1].tolist():
            if game.player in seats:
                follower.follow(game.view())
            game.play(card)
        for seat, memory in follower.memories.items():
            member.bank.keep(np.array([row * players + seat]), memory, capacity)
