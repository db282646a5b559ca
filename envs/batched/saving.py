"""An arena as plain arrays, for a checkpoint. Its games must have been dealt from seeds alone."""

from collections.abc import Mapping

import numpy as np

from lingerstone.envs.core.game import Game
from lingerstone.envs.engine import log, news
from lingerstone.envs.engine.state import STATE

from .arena import Arena
from .kernels import BEGIN

FORMER_NAMES = {"played": "table"}  # in checkpoints of version 1


def save_arena(arena: Arena) -> dict[str, np.ndarray]:
    saved = {f"state.{name}": arena.states[name].copy() for name in STATE.names or ()}
    plays = [np.zeros((0, 2), np.int32)]
    for row in range(len(arena.rows) * arena.store.keeps_history):
        words = arena.store.log_of(row)
        cards = words[words >> log.KIND == log.PLAY] & news.CARD_BITS
        plays.append(np.stack([np.full_like(cards, row), cards], axis=1).astype(np.int32))
    seated = arena.seatings["agents"] == np.array(list(arena.roster.agents)).reshape(-1, 1, 1)
    seats = (seated << np.arange(seated.shape[2])).sum(axis=2)
    return saved | {"seats": seats, "plays": np.concatenate(plays)}


def restore_arena(arena: Arena, saved: Mapping[str, np.ndarray]) -> None:
    """A field that the checkpoint lacks gets the value that dealing from its seed gives it."""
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
    agents[:] = 0
    for number, seats in zip(arena.roster.agents, saved["seats"], strict=True):
        agents[seats[:, None] >> np.arange(agents.shape[1]) & 1 == 1] = number
    arena.carry_out(np.full(len(games), BEGIN), arena.rows, arena.new_outputs(observe=False))
