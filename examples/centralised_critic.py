"""Your own learner: self-play PPO on `make_batch`, with a critic that sees every hand.

python examples/centralised_critic.py [--game rolling_stone] [--steps 3000000]
"""

import argparse
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

import lingerstone

SUITS, RANKS, CARDS = 4, 13, 52
GAMES, ROLLOUT, MINIBATCH, WIDTH = 512, 32, 1024, 64
KEPT = 52  # steps of earlier rollouts, some of whose decisions still wait for their outcomes
GAMMA, GAE_LAMBDA, CLIP, ENTROPY, LEARNING_RATE = 0.98, 0.8, 0.2, 0.03, 3e-3


class SuitReader(nn.Module):
    """Reads planes of 52 cards, and then other numbers, with the same weights for each suit."""

    def __init__(self, planes: int, others: int) -> None:
        super().__init__()
        self.planes = planes
        self.suit, self.others = nn.Linear(planes * (RANKS + 1), WIDTH), nn.Linear(others, WIDTH)
        self.own, self.shared = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)

    def forward(self, planes: Tensor, others: Tensor) -> Tensor:
        planes = planes.view(len(planes), self.planes, SUITS, RANKS).transpose(1, 2)
        suits = self.suit(torch.cat([planes.flatten(2), planes.sum(3) / 2], 2))
        suits = (suits + self.others(others).unsqueeze(1)).relu()
        return (self.own(suits) + self.shared(suits.mean(1, keepdim=True))).relu()


class Actor(nn.Module):
    """It has only the observation, so `TorchAgent` can play it."""

    def __init__(self, players: int) -> None:
        super().__init__()
        self.parts = lingerstone.observation_slices(players)
        self.reader, self.ranks = SuitReader(2 + 2 * players, players), nn.Linear(WIDTH, RANKS)

    def forward(self, observation: Tensor) -> Tensor:
        planes = observation[:, : self.parts["gone"].stop]
        suits = self.reader(planes, observation[:, self.parts["hand_sizes"]] / 4)
        return self.ranks(suits).flatten(1)


class Critic(nn.Module):
    def __init__(self, players: int) -> None:
        super().__init__()
        self.parts = lingerstone.observation_slices(players)
        self.reader, self.value = SuitReader(2 * players, players), nn.Linear(WIDTH, 1)

    def forward(self, observation: Tensor, hands: Tensor) -> Tensor:
        planes = torch.cat([hands, observation[:, self.parts["trick"]]], 1)
        suits = self.reader(planes, observation[:, self.parts["hand_sizes"]] / 4)
        return self.value(suits.mean(1)).squeeze(1)


def hands_from_mover(batch: lingerstone.Batch, step: lingerstone.Step) -> np.ndarray:
    """`state()` has the hands in seat order. The critic wants them as the observation goes."""
    players, start = batch.rules.players, step.observation.shape[1]
    hands = batch.state()[:, start : start + players * CARDS].reshape(GAMES, players, CARDS)
    seats = (step.player[:, None] + np.arange(players)) % players
    return hands[np.arange(GAMES)[:, None], seats].reshape(GAMES, -1)


def log_probs_of(actor: Actor, observation: Tensor, mask: Tensor) -> Tensor:
    return actor(observation.float()).masked_fill(mask == 0, -60).log_softmax(1)


@torch.no_grad()
def rollouts(batch: lingerstone.Batch, actor: Actor, critic: Critic) -> Iterator[list[Tensor]]:
    """For each rollout, the columns that `learn` takes, of the decisions that became usable."""
    step = batch.reset()
    decisions, outcomes, learned = [], [], np.zeros((0, GAMES), bool)
    while True:
        for _ in range(ROLLOUT):
            arrays = step.observation, step.action_mask, hands_from_mover(batch, step)
            observation, mask, hands = map(torch.from_numpy, arrays)
            log_probs = log_probs_of(actor, observation, mask)
            cards = torch.multinomial(log_probs.exp() * mask, 1)
            values, seats = critic(observation.float(), hands.float()), step.player
            step = batch.step(cards[:, 0])
            decisions.append((observation, mask, hands, cards, log_probs.gather(1, cards), values))
            outcomes.append((seats, values.numpy(), step.rewards, step.terminated, step.truncated))

        steps = map(np.stack, zip(*outcomes, strict=True))
        advantages, usable = lingerstone.seat_advantages(*steps, GAMMA, GAE_LAMBDA)
        is_new = usable.copy()
        is_new[: len(learned)] &= ~learned
        *columns, values = (torch.stack(one)[is_new] for one in zip(*decisions, strict=True))
        advantages = torch.from_numpy(advantages[is_new])
        yield [*columns, advantages, advantages + values]
        decisions, outcomes, learned = decisions[-KEPT:], outcomes[-KEPT:], usable[-KEPT:]


def learn(columns: list[Tensor], actor: Actor, critic: Critic, optimizer: torch.optim.Adam) -> None:
    for rows in torch.randperm(len(columns[0])).tensor_split(len(columns[0]) // MINIBATCH):
        observation, mask, hands, cards, before, advantages, returns = (c[rows] for c in columns)
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        log_probs = log_probs_of(actor, observation, mask)
        ratio = (log_probs.gather(1, cards) - before).exp()[:, 0]
        gain = torch.minimum(ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages)
        entropy = -(log_probs.exp() * log_probs).sum(1).mean()
        error = nn.functional.mse_loss(critic(observation.float(), hands.float()), returns)
        optimizer.zero_grad()
        (error - gain.mean() - ENTROPY * entropy).backward()
        nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], 0.5)
        optimizer.step()


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="rolling_stone")
    parser.add_argument("--steps", type=int, default=3_000_000)
    parser.add_argument("--deals", type=int, default=5000)
    args = parser.parse_args(arguments)

    torch.manual_seed(0)
    # Under `win` a losing seat gains nothing by dragging a deal out to the play limit.
    batch = lingerstone.make_batch(args.game, GAMES, seed=0, skip_forced=True, scoring="win")
    actor, critic = Actor(batch.rules.players), Critic(batch.rules.players)
    optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()])
    played, iterations = rollouts(batch, actor, critic), -(-args.steps // (GAMES * ROLLOUT))
    for iteration in range(iterations):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - iteration / iterations)
        learn(next(played), actor, critic, optimizer)
    agent = lingerstone.TorchAgent(actor, temperature=0.5)
    print(lingerstone.evaluate(agent, args.game, against="basic", deals=args.deals))


if __name__ == "__main__":
    main()
