"""PPO with one policy in every seat. Read it from `learn` on down.

The loss is in `loss.py`. The gradient always comes from torch. Only while it plays the rollout does
our own network run as compiled code, as `models.py` explains.

A network with memory brings in `seat_memories.py` and `sequences.py`. A user's loss brings in
`labels.py` and `users_loss.py`.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from lingerstone.agents.neural.choosing import pick_slots
from lingerstone.helpers.seeds import derive_seed

from .advantages import seat_advantages
from .group import Arrays
from .labels import LabelRecorder
from .league import League
from .learner import Learner, Metrics, part_of
from .loss import Loss, ppo_loss
from .rollout import Minibatch, Rollout
from .seat_memories import SeatMemories
from .sequences import Sequences

SMALLEST_MINIBATCH = 2  # on each worker; batch normalisation cannot learn from one row
EPSILON = 1e-8  # keeps a divisor above 0
MEMORY_PART = "policy_memory"  # of each worker's games in a checkpoint


class Moments(NamedTuple):
    """The mean and variance of some numbers."""

    mean: float
    variance: float


class Experience(NamedTuple):
    """One worker's rollout, ready to be learned from.

    Attributes:
        batch: All its decisions.
        usable_rows: Those whose outcome is known.
        sequences: The same decisions in sequences, if the network has memory.
        decisions: How many are usable, on all the workers together.
        explained_variance: The share of the returns' variance that the critic foresaw.
    """

    batch: Minibatch
    usable_rows: np.ndarray
    sequences: Sequences | None
    decisions: int
    explained_variance: float


class SelfPlayLearner(Learner):
    """Plays every seat that no opponent or snapshot takes, and learns from all of them."""

    def set_up(self) -> None:
        ppo = self.config.ppo
        self._league = League(self.config.selfplay, self.model, self.arena, self.pool)
        self._rollout = Rollout(self.model, ppo.rollout, len(self.seeds))
        self._random = np.random.default_rng(derive_seed(self.first_seed, *self.group.seed_label))

        self._memories = None
        if self.model.has_memory:
            own_part_of_minibatch = math.ceil(ppo.minibatch / self.group.world_size)
            longest = min(ppo.sequence, own_part_of_minibatch)
            self._memories = SeatMemories(self.model, self.arena, ppo.rollout, longest)
        self._labels = None
        if self.users_loss:
            observe = "observation" not in self.model.input_specs
            history = self.config.network.history
            self._labels = LabelRecorder(
                self.arena, ppo.rollout, self.rival_labels, observe, history
            )

        self._deal(self.arena.rows, self.seeds)

    def learn(self, iteration: int, seed: int) -> Metrics:
        self._random = np.random.default_rng(seed)
        self._league.refresh_snapshots(iteration)
        experience = self.play_rollout()
        if experience is None:
            return {"decisions": 0}

        # Take one gradient step for each minibatch.
        self.model.begin_learning()
        logged = []
        for minibatch in self.minibatches(experience):
            loss = self.loss_on(minibatch)
            self.optimizer.zero_grad()
            loss.total.backward()
            self.group.all_reduce_gradients(self.parameters)
            norm = torch.nn.utils.clip_grad_norm_(self.parameters, self.config.ppo.max_gradient)
            if self.users_loss:
                self.users_loss.require_finite_gradient(norm)
            self.optimizer.step()
            logged.append(loss.logged)

        return {
            **self._means(logged),
            "explained_variance": experience.explained_variance,
            "decisions": experience.decisions,
        }

    def play_rollout(self) -> Experience | None:
        """Play on in every game. It gives None if some worker has too little to learn from."""
        ppo = self.config.ppo
        rollout = self._rollout
        self.model.begin_rollout()
        if self._memories:
            self._memories.begin_rollout()
        for step in range(ppo.rollout):
            self._play_step(step)

        # Work out the advantages along each seat's own decisions. A decision is not usable if the
        # rollout ends before its outcome is known.
        advantages, usable = seat_advantages(
            rollout.seats,
            rollout.values,
            rollout.rewards,
            rollout.terminated,
            rollout.truncated,
            ppo.gamma,
            ppo.gae_lambda,
        )
        returns = advantages + rollout.values
        usable_rows = np.flatnonzero(usable)
        decisions, workers_with_too_few = self.group.all_reduce_sum(
            len(usable_rows), len(usable_rows) < SMALLEST_MINIBATCH
        )
        if workers_with_too_few:
            return None

        of_advantages = self._moments(advantages[usable])
        of_returns = self._moments(returns[usable])
        normalised = (advantages - of_advantages.mean) / (of_advantages.variance**0.5 + EPSILON)
        for_loss = {**self._labels.arrays(), "cards": rollout.cards} if self._labels else {}
        return Experience(
            batch=rollout.as_batch(normalised, returns, for_loss),
            usable_rows=usable_rows,
            sequences=self._memories.sequences(usable_rows) if self._memories else None,
            decisions=int(decisions),
            explained_variance=1 - of_advantages.variance / (of_returns.variance + EPSILON),
        )

    def _play_step(self, step: int) -> None:
        """Make one decision in every game, and play on to the next that the policy must make."""
        rollout = self._rollout
        arena = self.arena
        cards = rollout.cards[step]

        memory = self._memories.recall(step) if self._memories else None
        logits, values, next_memory = self.model.decide(
            arena.store, rollout.inputs_at(step), cards, memory
        )
        if self._memories:
            self._memories.keep(next_memory)
        if self._labels:
            self._labels.note(step)

        actions, log_probs = pick_slots(arena.states, arena.rows, logits, cards, temperature=1.0)
        rollout.seats[step] = arena.seatings["seat"]
        rollout.actions[step] = actions
        rollout.log_probs[step] = log_probs
        rollout.values[step] = values

        out = arena.new_outputs(observe=False)
        arena.carry_out(cards[arena.rows, actions], arena.rows, out)
        rollout.rewards[step] = out.rewards * self.reward_scale
        rollout.terminated[step] = out.terminated
        rollout.truncated[step] = out.truncated

        ended = np.flatnonzero(out.ended)
        self.count_endings(ended)
        self._deal(ended)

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
        """This worker's part of each minibatch, for every epoch.

        They are made of single decisions, or of whole sequences if the network has memory. Their
        number comes from the decisions of all the workers, so that all take equally many steps.
        """
        batch = experience.batch
        sequences = experience.sequences
        count = math.ceil(experience.decisions / self.config.ppo.minibatch)
        for _ in range(self.config.ppo.epochs):
            if sequences is None:
                order = self._shuffled(experience.usable_rows, count * SMALLEST_MINIBATCH)
                for rows in self.model.tensor(order).tensor_split(count):
                    yield batch.select(rows)
            else:
                for numbers in np.array_split(self._shuffled(sequences.numbers, count), count):
                    packed_rows, packing = sequences.pack(numbers)
                    yield batch.select(self.model.tensor(packed_rows), packing)

    def _shuffled(self, items: np.ndarray, at_least: int) -> np.ndarray:
        """The items in a random order. If there are too few, some are repeated."""
        order = self._random.permutation(items)
        return order if len(order) >= at_least else np.resize(order, at_least)

    def loss_on(self, minibatch: Minibatch) -> Loss:
        """PPO's loss, plus each term of the user's."""
        model = self.model
        outputs = minibatch.run(model, model.network, everything=self.users_loss is not None)
        total, logged = ppo_loss(outputs, minibatch, self.config.ppo)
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

    def save_games(self) -> dict[str, np.ndarray]:
        memories = self._memories.save() if self._memories else {}
        named = {f"{MEMORY_PART}/{name}": array for name, array in memories.items()}
        return super().save_games() | named

    def restore_games(self, saved: Arrays) -> None:
        super().restore_games(saved)
        if self._memories:
            self._memories.restore(part_of(saved, MEMORY_PART))
