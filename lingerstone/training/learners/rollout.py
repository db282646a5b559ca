"""Playing self-play's games. `GpuRollout` is the same loop, laid out for a network on a GPU."""

from collections.abc import Callable
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lingerstone.agents.neural.choosing import pick_slots
from lingerstone.envs.batched.stepper import GAMES_A_THREAD
from lingerstone.envs.core.features import EMPTY_SLOT

from .decisions import Decisions, Steps
from .labels import LabelRecorder
from .learner import Learner
from .loss import log_probs_of
from .seat_memories import SeatMemories


class Rollout:
    """Makes `ppo.rollout` decisions in every game, and writes them into `decisions`.

    Consecutive steps of a game usually belong to different seats.

    Attributes:
        steps: Who made the latest rollout's decisions, and what came of them.
    """

    def __init__(
        self,
        learner: Learner,
        decisions: Decisions,
        memories: SeatMemories | None,
        labels: LabelRecorder | None,
        deal: Callable[[np.ndarray], None],
    ) -> None:
        """`deal` starts the next episode in some of the games."""
        self._learner = learner
        self._model = learner.model
        self._arena = arena = learner.arena
        self._decisions = decisions
        self._memories = memories
        self._labels = labels
        self._deal = deal
        self._length = learner.config.ppo.rollout
        self._horizon_is_deal = learner.config.selfplay.horizon == "deal"
        self.steps = Steps.blank(self._length, len(arena.rows), arena.rules.players)

    def play(self) -> None:
        decisions = self._decisions
        self._model.begin_rollout()
        decisions.begin_rollout()
        if self._memories:
            self._memories.begin_rollout(decisions)
        self._play_steps()
        if self._memories:
            self._memories.end_rollout()
        if self._labels:
            labels = self._labels.arrays().items()
            flat = {name: torch.from_numpy(array).flatten(0, 1) for name, array in labels}
            decisions.write(decisions.row_at(0), flat)
        played = slice(decisions.row_at(0), decisions.row_at(self._length))
        for column, what in (("log_probs", "logits"), ("values", "values")):
            self._model.expect_finite(
                decisions.columns[column][played].sum(), f"{what} while playing"
            )
        self._model.checks.require()
        decisions.end_rollout(self.steps)

    def _play_steps(self) -> None:
        arena = self._arena
        games = slice(0, len(arena.rows))
        table = {name: column.numpy() for name, column in self._decisions.columns.items()}
        for step in range(self._length):
            rows = self._rows_of(step, games)
            inputs = {name: table[name][rows] for name in self._model.input_specs}
            cards = table["cards"][rows]

            memory = self._memories.recall(games) if self._memories else None
            logits, values, memory = self._model.decide(arena.store, inputs, cards, memory)
            if self._memories:
                self._memories.keep(memory)

            actions, log_probs = pick_slots(arena.states, arena.rows, logits, cards, 1.0)
            table["actions"][rows] = actions
            table["log_probs"][rows] = log_probs
            table["values"][rows] = values
            self._play_cards(step, games, cards[arena.rows, actions])

    def _rows_of(self, step: int, games: slice) -> slice:
        row_at = self._decisions.row_at
        return slice(row_at(step, games.start), row_at(step, games.stop))

    def _play_cards(self, step: int, games: slice, cards: np.ndarray) -> None:
        """Play a card in each of these games, and on to the policy's next decision."""
        arena, steps = self._arena, self.steps
        if self._labels:
            self._labels.note(step, games)
        steps.seats[step, games] = arena.seatings["seat"][games]

        deal_before = arena.states["deal"][games].copy()
        out = arena.new_outputs(observe=False)
        arena.carry_out(cards, arena.rows[games], out)
        steps.rewards[step, games] = out.rewards[games] * self._learner.reward_scale
        steps.terminated[step, games] = out.terminated[games]
        steps.truncated[step, games] = out.truncated[games]
        if self._horizon_is_deal:
            steps.at_horizon[step, games] = arena.states["deal"][games] != deal_before

        ended = np.flatnonzero(out.ended)
        self._learner.count_endings(ended)
        self._deal(ended)


class _Half(NamedTuple):
    """Some games, with room for their inputs and legal cards that a GPU can read by itself."""

    games: slice
    pinned: dict[str, Tensor]


class GpuRollout(Rollout):
    """The inputs go to the GPU as they are, and stay there. Only the chosen cards come back.

    A GPU works while Python goes on. So many games are cut into two halves, and the CPU plays and
    observes one half while the GPU decides for the other.
    """

    def _play_steps(self) -> None:
        halves = self._halves()
        if len(halves) == 1:
            [whole] = halves
            for step in range(self._length):
                self._observe(whole)
                self._play_cards(step, whole.games, self._decide(step, whole).cpu().numpy())
            return

        turns = list(product(range(self._length), halves))
        self._observe(halves[0])
        chosen = self._decide(*turns[0])
        for (step, half), (next_step, other) in pairwise(turns):
            self._observe(other)
            cards = chosen.cpu().numpy()  # the only wait
            chosen = self._decide(next_step, other)
            self._play_cards(step, half.games, cards)
        self._play_cards(self._length - 1, halves[-1].games, chosen.cpu().numpy())

    def _halves(self) -> list[_Half]:
        """With few games, a second call of the network would cost more than it hides."""
        games = len(self._arena.rows)
        edges = [0, games // 2, games] if games >= 2 * GAMES_A_THREAD else [0, games]
        halves = []
        for start, stop in pairwise(edges):
            inputs, cards = self._model.blank(stop - start)
            pinned = {name: _pinned(array) for name, array in (inputs | {"cards": cards}).items()}
            halves.append(_Half(slice(start, stop), pinned))
        return halves

    def _observe(self, half: _Half) -> None:
        inputs = {name: tensor.numpy() for name, tensor in half.pinned.items()}
        cards = inputs.pop("cards")
        self._model.encode(self._arena.store, inputs, cards, first_game=half.games.start)

    @torch.no_grad()
    def _decide(self, step: int, half: _Half) -> Tensor:
        """Have the GPU choose a card in each game that was observed. This does not wait for it."""
        decisions = self._decisions
        rows = self._rows_of(step, half.games)
        decisions.write(rows.start, half.pinned)

        memory = self._memories.recall(half.games) if self._memories else None
        outputs = self._model(decisions.inputs_in(rows), memory)
        if self._memories:
            self._memories.keep(outputs.memory)

        cards = decisions.columns["cards"][rows]
        actions, log_probs = sample_slots(outputs.logits, cards != EMPTY_SLOT)
        choice = {"actions": actions, "log_probs": log_probs, "values": outputs.values}
        decisions.write(rows.start, choice)
        return cards.gather(1, actions.unsqueeze(1)).squeeze(1)


def sample_slots(logits: Tensor, is_legal: Tensor) -> tuple[Tensor, Tensor]:
    """Draw a slot for each row, and give its log probability, as `pick_slots` does on the CPU.

    The slot is legal even if the logits are NaN, which is not looked into until later.
    """
    log_probs = log_probs_of(logits, is_legal)
    race = log_probs.exp() / torch.empty_like(log_probs).exponential_()
    slots = torch.where(is_legal, race, -1).argmax(1)
    return slots, log_probs.gather(1, slots.unsqueeze(1)).squeeze(1)


def _pinned(array: np.ndarray) -> Tensor:
    """A tensor like the array, in memory that the system never moves, if there is a GPU to ask."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory() if torch.cuda.is_available() else tensor
