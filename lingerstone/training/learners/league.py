"""Who sits beside the policy in self-play: itself, the config's opponents, or its snapshots.

A snapshot is a frozen copy of the policy as it was some iterations ago.
"""

import numpy as np
import torch

from lingerstone.envs.batched.kernels import CALLER
from lingerstone.envs.players.arena import Arena
from lingerstone.envs.players.seating import Pool, by_seat, draw_tables
from lingerstone.training.settings import SelfPlay

from .models import Model


class League:
    """Draws the agents for each new episode, and keeps the snapshots up to date.

    One seat, chosen at random, is always the policy's. Every other seat draws a *table*, and takes
    the agent that this table has at the seat's distance to the left of that one. For example, with
    three players and the policy in seat 1, the table `basic+greedy` gives `basic` to seat 2 and
    `greedy` to seat 0. A snapshot, and the policy itself, each count as a table of their own.
    """

    def __init__(self, settings: SelfPlay, model: Model, arena: Arena, pool: Pool) -> None:
        self._settings = settings
        self._model = model
        self._roster = arena.roster
        self._players = arena.rules.players

        self._snapshots = torch.nn.ModuleList()
        if settings.snapshot_share > 0:
            self._snapshots.extend(model.copy_policy() for _ in range(settings.snapshots))
        model.networks["snapshots"] = self._snapshots  # so that checkpoints hold them

        # Agents are known by their numbers in the arena's roster, where the policy is CALLER.
        places = range(1, self._players)
        tables = []
        shares = []
        total_weight = sum(lineup.weight for lineup in pool)
        for lineup in pool:
            tables.append([self._roster.enrol(lineup.agents[place]) for place in places])
            shares.append(settings.opponent_share * lineup.weight / total_weight)
        self._snapshot_numbers = []
        for snapshot in self._snapshots:
            number = self._roster.enrol(model.snapshot_agent(snapshot))
            self._snapshot_numbers.append(number)
            tables.append([number for _ in places])
            shares.append(settings.snapshot_share / settings.snapshots)
        tables.append([CALLER for _ in places])  # it has the share that the others leave

        self._agents = np.array([[CALLER, *table] for table in tables])  # [table, place]
        self._shares = [*shares, max(0.0, 1 - sum(shares))]

    def draw(self, games: int, random: np.random.Generator) -> np.ndarray | None:
        """Roster numbers `[games, players]` for new episodes, or None if all are the policy's."""
        if len(self._shares) == 1:
            return None
        mixed = self._settings.draw == "seat"
        tables = draw_tables(self._agents, self._shares, games, random, mixed)
        return by_seat(tables, random.integers(self._players, size=games))

    def refresh_snapshots(self, iteration: int) -> None:
        """Once in `snapshot_every` iterations, copy the policy over the oldest snapshot."""
        if len(self._snapshots) == 0:
            return
        if iteration % self._settings.snapshot_every == 0:
            taken_before = iteration // self._settings.snapshot_every
            oldest = self._snapshots[taken_before % len(self._snapshots)]
            oldest.load_state_dict(self._model.policy.state_dict())
        # All are seated again, because restoring a checkpoint also changes their weights.
        for number, snapshot in zip(self._snapshot_numbers, self._snapshots, strict=True):
            self._roster.replace(number, self._model.snapshot_agent(snapshot))
