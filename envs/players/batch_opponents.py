"""The opponents of a batch from `make_batch`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lingerstone.envs.batched.batch import BatchOpponents

from .arena import Arena
from .bots import Bot
from .labels import labels_of_seats, number_styles
from .seating import Lineup, Pool, require_a_turn

# Reads the opponents that a user gives for so many players; see `opponents.seat_opponents`.
Seater = Callable[[Any, int], tuple[list[Pool], int | None]]


class OpponentsInArena(BatchOpponents):
    """Seats them in the batch's arena, and says who they are."""

    def __init__(self, arena: Arena, seater: Seater) -> None:
        super().__init__(arena)
        self._arena = arena
        self._seater = seater

    def set(self, opponents: Any) -> None:
        pools, seat = self._seater(opponents, self._arena.rules.players)
        if pools:
            require_a_turn(self._arena.rules, None)
        with self._arena.lock:
            nobody = [Lineup({})]  # a pool that leaves every seat to the caller
            self._arena.draw_seats_from(pools or [nobody], seat)
            if pools:
                self._arena.store.keep_history()
            for member in self._arena.roster.members.values():
                self._labels_of_bot(
                    member.bot
                )  # so that `rival_names` has them before they are met

    def table_names(self, finished: bool) -> list[str]:
        return self._arena.opponent_names(finished)

    def seat_names(self, row: int) -> list[str]:
        return self._arena.seat_names(row, finished=True)

    def labels_of(self, agents: np.ndarray, seeds: np.ndarray, seats: np.ndarray) -> np.ndarray:
        return labels_of_seats(self._arena.roster, self._labels_of_bot, agents, seeds, seats)

    def _labels_of_bot(self, bot: Bot) -> np.ndarray:
        return number_styles(bot, bot.name, self.labels)
