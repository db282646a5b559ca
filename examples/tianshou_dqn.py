"""Tianshou's DQN through its PettingZoo wrapper, with one network in every seat.

python examples/tianshou_dqn.py [--game linger_longer] [--steps 100000]
"""

import argparse
import json
import logging

import numpy as np
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.multiagent.marl import MultiAgentOffPolicyAlgorithm
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv
from tianshou.utils.net.common import Net
from tianshou.utils.torch_utils import policy_within_training_step

import lingerstone


class QAgent:
    """Lets `lingerstone.evaluate` measure the network."""

    def __init__(self, network: Net) -> None:
        self.network = network

    @torch.no_grad()
    def act(self, view: lingerstone.View) -> int:
        values, _ = self.network(view.observation[None])
        return max(view.legal, key=values[0].tolist().__getitem__)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="rolling_stone")
    parser.add_argument("--rules", type=json.loads, default={}, help='such as {"players": 5}')
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--deals", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(arguments)

    def make() -> PettingZooEnv:
        return PettingZooEnv(lingerstone.make_env(args.game, **args.rules))

    # Its statistics warn after every collection that there is a return for each seat.
    logging.getLogger("tianshou.data.stats").setLevel(logging.ERROR)
    torch.manual_seed(args.seed)
    np.random.seed(args.seed)  # noqa: NPY002
    env, envs = make(), DummyVectorEnv([make] * 16)
    envs.seed(args.seed * len(envs))  # Tianshou counts up from it, and runs must share no deals
    size = env.observation_space["observation"].shape
    network = Net(state_shape=size, action_shape=52, hidden_sizes=[64])
    policy = DiscreteQLearningPolicy(model=network, action_space=env.action_space, eps_training=0.5)
    # Tianshou bootstraps from the next step's observation, which is another seat's. A horizon
    # as long as a deal makes it learn from the outcome instead.
    horizon = env.env.rules.max_plays or 60
    dqn = DQN(
        policy=policy, optim=AdamOptimizerFactory(lr=3e-4), gamma=1, n_step_return_horizon=horizon
    )
    table = MultiAgentOffPolicyAlgorithm(algorithms=[dqn] * len(env.agents), env=env)
    buffer = VectorReplayBuffer(min(100_000, 10 * args.steps), len(envs))
    collector = Collector(table, envs, buffer, exploration_noise=True)
    collector.reset()

    steps = 0
    with policy_within_training_step(table.policy), policy_within_training_step(policy):
        while steps < args.steps:
            collected = collector.collect(
                n_episode=len(envs), reset_before_collect=True
            ).n_collected_steps
            for _ in range(1 + collected // 400):
                table.update(buffer, sample_size=1024)
            steps += collected
    print(lingerstone.evaluate(QAgent(network), args.game, "random", args.deals, **args.rules))


if __name__ == "__main__":
    main()
