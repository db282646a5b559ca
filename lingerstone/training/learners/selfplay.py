"""PPO with one policy in every seat. Read it from `learn` on down.

`rollout.py` plays the games into the table of `decisions.py`, from which the minibatches are taken.
The loss is in `loss.py`. The gradient always comes from torch. Only while it plays the rollout does
our own network run as compiled code, as `own_model.py` explains.

A network with memory brings in `seat_memories.py`, and learns from `episodes.py` if it has
`forward_sequence`, or else from `sequences.py`. A user's loss brings in `labels.py` and
`users_loss.py`.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from lingerstone.helpers.seeds import derive_seed

from .decisions import READY, Decisions
from .episodes import Episodes, due_rows
from .group import Arrays
from .labels import LabelRecorder
from .league import League
from .learner import Learner, Metrics, as_one, part_of
from .loss import Loss, ppo_loss
from .minibatch import Minibatch, Sampler, SingleDecisions
from .rollout import GpuRollout, Rollout
from .seat_memories import SeatMemories
from .sequences import SequenceMemories

EPSILON = 1e-8  # keeps a divisor above 0
# Of each worker's games in a checkpoint.
MEMORY_PART = "policy_memory"
CARRIED_PART = "carried"


class Moments(NamedTuple):
    """The mean and variance of some numbers."""

    mean: float
    variance: float


class Experience(NamedTuple):
    """What one worker has to learn from in an iteration.

    Attributes:
        batch: Every decision that it keeps.
        rows: Those that it learns from now.
        sampler: Shares them out among the minibatches.
        minibatches: How many an epoch has. All the workers have equally many.
        decisions: How many are learned from, on all the workers together.
        explained_variance: The share of the returns' variance that the critic foresaw.
    """

    batch: Minibatch
    rows: np.ndarray
    sampler: Sampler
    minibatches: int
    decisions: int
    explained_variance: float


class SelfPlayLearner(Learner):
    """Plays every seat that no opponent or snapshot takes, and learns from all of them."""

    def set_up(self) -> None:
        ppo = self.config.ppo
        self._league = League(self.config.selfplay, self.model, self.arena, self.pool)
        self._random = np.random.default_rng(derive_seed(self.first_seed, *self.group.seed_label))
        self._decisions = Decisions(self.model, ppo, len(self.seeds))
        self._memories = self._make_memories()
        labels = None
        if self.users_loss:
            observe = "observation" not in self.model.input_specs
            history = self.config.network.history
            labels = LabelRecorder(self.arena, ppo.rollout, self.rival_labels, observe, history)
        layout = Rollout if self.model.playing_device.type == "cpu" else GpuRollout
        self._rollout = layout(self, self._decisions, self._memories, labels, self._deal)

        self._deal(self.arena.rows, self.seeds)

    def _make_memories(self) -> SeatMemories | None:
        if not self.model.has_memory:
            return None
        ppo, selfplay = self.config.ppo, self.config.selfplay
        one_seat = selfplay.opponent_share + selfplay.snapshot_share == 1
        if self.model.has_sequence:
            return SeatMemories(self.model, self.arena, one_seat)
        own_part_of_minibatch = math.ceil(ppo.minibatch / self.group.world_size)
        longest = min(ppo.sequence, own_part_of_minibatch)
        return SequenceMemories(self.model, self.arena, one_seat, longest)

    def learn(self, iteration: int, seed: int) -> Metrics:
        self._random = np.random.default_rng(seed)
        self._league.refresh_snapshots(iteration)
        experience = self.play_rollout(is_last=iteration + 1 == self.config.iterations)
        if experience is None:
            return {"decisions": 0}

        # Take one gradient step for each minibatch. Nothing here waits for a GPU.
        self.model.begin_learning()
        rows_each = experience.decisions / (experience.minibatches * self.group.world_size)
        logged = []
        for minibatch in self.minibatches(experience):
            self.optimizer.zero_grad()
            if len(minibatch.actions):  # if not, this worker only takes the others' gradient
                loss = self.loss_on(minibatch)
                # Sequences fill minibatches unevenly, and every decision should count alike.
                weight = len(minibatch.actions) / rows_each if minibatch.packing else 1
                (weight * loss.total).backward()
                logged.append(loss.logged)
            self.group.all_reduce_gradients(self.parameters)
            norm = torch.nn.utils.clip_grad_norm_(self.parameters, self.config.ppo.max_gradient)
            if self.users_loss:
                self.users_loss.expect_finite_gradient(norm)
            else:
                self.model.expect_finite(norm, "gradients")
            self.optimizer.step()

        return {
            **self._means(logged),
            "explained_variance": experience.explained_variance,
            "decisions": experience.decisions,
        }

    def play_rollout(self, is_last: bool = False) -> Experience | None:
        """Play on in every game. It gives None if no worker has anything to learn from yet.

        `is_last` says that no rollout follows, so that unfinished episodes must not wait.
        """
        self._rollout.play()
        decisions = self._decisions
        rows, sampler = self._due(is_last)
        decisions.mark_learned(rows)
        count, size = self.group.all_reduce_sum(len(rows), sampler.size)
        if count == 0:
            return None

        advantages = decisions.notes.advantage
        of_advantages = self._moments(advantages[rows])
        of_returns = self._moments(advantages[rows] + decisions.values[rows])
        normalised = (advantages - of_advantages.mean) / (of_advantages.variance**0.5 + EPSILON)
        return Experience(
            batch=decisions.as_batch(normalised, with_labels=self.users_loss is not None),
            rows=rows,
            sampler=sampler,
            minibatches=max(1, round(size / self.config.ppo.minibatch)),
            decisions=int(count),
            explained_variance=1 - of_advantages.variance / (of_returns.variance + EPSILON),
        )

    def _due(self, is_last: bool) -> tuple[np.ndarray, Sampler]:
        """The rows of the decisions to learn from now, and the way to make minibatches of them."""
        if self.model.has_sequence:
            rows = due_rows(self._decisions, is_last)
            return rows, Episodes(self.model, self._decisions, rows)
        rows = self._decisions.rows_that_are(READY)
        if isinstance(self._memories, SequenceMemories):
            return rows, self._memories.sequences(rows)
        return rows, SingleDecisions(rows)

    def _deal(self, rows: np.ndarray, seeds: np.ndarray | None = None) -> None:
        """Start an episode in each of these rows, and play it up to the policy's first decision.

        An episode that ends before the policy has any choice to make is replaced by the next.
        """
        if self._memories:
            self._memories.begin_episodes(rows)
        while len(rows):
            out = self.arena.new_outputs(observe=False)
            self.arena.deal(rows, seeds, self._league.draw(len(rows), self._random), out=out)
            rows = np.flatnonzero(out.ended)
            seeds = None

    def minibatches(self, experience: Experience) -> Iterator[Minibatch]:
        """This worker's part of each minibatch, for every epoch."""
        for _ in range(self.config.ppo.epochs):
            for rows, packing in experience.sampler.split(experience.minibatches, self._random):
                yield experience.batch.select(self.model.tensor(rows), packing)

    def loss_on(self, minibatch: Minibatch) -> Loss:
        """PPO's loss, plus each term of the user's."""
        model = self.model
        outputs = minibatch.run(model, model.network, everything=self.users_loss is not None)
        total, logged = ppo_loss(outputs, minibatch, self.config.ppo)
        model.expect_finite(logged["approx_kl"] + logged["entropy"], "logits while learning")
        model.expect_finite(logged["value_loss"], "values while learning")
        if self.users_loss:
            for name, term in self.users_loss(outputs, minibatch).items():
                total = total + term
                logged[f"loss/{name}"] = term.detach()
        return Loss(total, logged)

    def _moments(self, numbers: np.ndarray) -> Moments:
        """The moments of all the workers' numbers taken together."""
        numbers = numbers.astype(np.float64)
        count, total, squares = self.group.all_reduce_sum(
            len(numbers), numbers.sum(), np.square(numbers).sum()
        )
        mean = total / count
        return Moments(mean, variance=max(squares / count - mean**2, 0))

    def _means(self, logged: list[dict[str, torch.Tensor]]) -> Metrics:
        """The mean of each logged figure, over every minibatch of every worker that has it."""
        names = dict.fromkeys(name for figures in logged for name in figures)
        own = {
            name: torch.stack([one[name] for one in logged if name in one]).cpu().numpy()
            for name in names
        }
        by_name = defaultdict(list)
        for of_worker in self.group.all_gather(own):
            for name, figures in of_worker.items():
                by_name[name].extend(figures.tolist())
        return {name: statistics.fmean(by_name[name]) for name in sorted(by_name)}

    # Checkpoints

    def save_games(self) -> dict[str, np.ndarray]:
        parts = {CARRIED_PART: self._decisions.save()}
        if self._memories:
            parts[MEMORY_PART] = self._memories.save()
        return super().save_games() | as_one(parts)

    def restore_games(self, saved: Arrays) -> None:
        super().restore_games(saved)
        if self._memories:
            self._memories.restore(part_of(saved, MEMORY_PART))
        if carried := part_of(saved, CARRIED_PART):
            self._decisions.restore(carried)
        elif self.model.has_sequence:  # before version 3, the episodes' beginnings were not kept
            self._deal(self.arena.rows)
