"""TorchRL's PPO through its PettingZoo wrapper, with one policy in every seat.

python examples/torchrl_ppo.py [--game linger_longer] [--steps 100000]
"""

import argparse
import json

import torch
from tensordict import TensorDict, TensorDictBase
from tensordict.nn import TensorDictModule
from torchrl.envs import PettingZooWrapper
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss

import lingerstone

SEEN = ("observation", "observation")


class Floats(torch.nn.Sequential):
    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        return super().forward(observation.float())


class NetworkAgent:
    """Lets `lingerstone.evaluate` measure the network."""

    def __init__(self, network: torch.nn.Module) -> None:
        self.network = network

    @torch.no_grad()
    def act(self, view: lingerstone.View) -> int:
        logits = self.network(torch.from_numpy(view.observation)).tolist()
        return max(view.legal, key=logits.__getitem__)


def decisions(episode: TensorDictBase) -> TensorDictBase:
    """The wrapper reports every seat at every step. Keep the mover's row and its return."""
    seats = episode["players"].exclude("info")
    seats["value_target"] = episode["next", "players", "reward"].flip(0).cumsum(0).flip(0)
    return seats[seats["mask"]]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="rolling_stone")
    parser.add_argument("--rules", type=json.loads, default={}, help='such as {"players": 5}')
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--deals", type=int, default=1000)
    args = parser.parse_args(arguments)

    torch.manual_seed(0)
    table = lingerstone.make_env(args.game, **args.rules)
    env = PettingZooWrapper(
        table, group_map={"players": table.possible_agents}, use_mask=True, seed=0
    )
    size = table.observation_space("player_0")["observation"].shape[0]
    network, value = Floats(MLP(size, 52, num_cells=[64])), Floats(MLP(size, 1, num_cells=[64]))
    actor = ProbabilisticActor(
        TensorDictModule(network, [SEEN], ["logits"]),
        in_keys={"logits": "logits", "mask": "action_mask"},
        out_keys=["action"],
        distribution_class=MaskedCategorical,
        return_log_prob=True,
    )
    critic = TensorDictModule(value, [SEEN], ["state_value"])
    objective = ClipPPOLoss(actor, critic, normalize_advantage=True)
    optimizer = torch.optim.Adam(objective.parameters(), 2e-3)

    def policy(step: TensorDict) -> TensorDict:
        step["players"] = actor(step["players"])
        return step

    steps = 0
    while steps < args.steps:
        episodes: list[TensorDictBase] = []
        with torch.no_grad():
            while sum(map(len, episodes)) < min(args.steps, 1024):
                episodes.append(decisions(env.rollout(10**6, policy)))
            batch = critic(torch.cat(episodes))
            batch["advantage"] = batch["value_target"] - batch["state_value"]
        for rows in [*torch.randperm(len(batch)).chunk(4), *torch.randperm(len(batch)).chunk(4)]:
            losses = objective(batch[rows])
            optimizer.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
            optimizer.step()
        steps += len(batch)
    print(
        lingerstone.evaluate(NetworkAgent(network), args.game, "random", args.deals, **args.rules)
    )


if __name__ == "__main__":
    main()
