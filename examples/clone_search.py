"""Behaviour cloning: collect `search`'s games, fit a network to its scores, and play the clone.

    python examples/clone_search.py

The split is by deal, since two plays of one deal are too alike to stand on both sides of it.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import nn

import lingerstone

GAME, PLAYERS = "rolling_stone", 4
PARTS = lingerstone.observation_slices(PLAYERS)


class Clone(nn.Module):
    """Scores the cards of every suit by the same weights, which needs far fewer games."""

    def __init__(self, width: int = 128) -> None:
        super().__init__()
        inputs = 13 * (2 + 2 * PLAYERS) + 3 * PLAYERS + 2
        self.layers = nn.Sequential(
            nn.Linear(inputs, width),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, 13),
        )

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        n = len(observation)
        cards = observation[:, : PARTS["gone"].stop].view(n, -1, 4, 13).transpose(1, 2)
        shown_out = observation[:, PARTS["shown_out"]].view(n, PLAYERS, 4).transpose(1, 2)
        sizes = observation[:, None, PARTS["hand_sizes"]].expand(n, 4, PLAYERS) / 8
        counts = cards[:, :, [0, *range(1 + PLAYERS, 2 + 2 * PLAYERS)]].sum(3) / 2
        return self.layers(torch.cat([cards.flatten(2), shown_out, sizes, counts], 2)).flatten(1)


def main(arguments: list[str] | None = None) -> lingerstone.Result:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=1000)
    parser.add_argument("--teacher", default="search:samples=200")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--deals", type=int, default=2000)
    options = parser.parse_args(arguments)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "games.parquet")
        lingerstone.collect(options.teacher, GAME, options.episodes, path, "basic", scores=True)
        lots = list(lingerstone.read_arrays(path))
    games = {name: np.concatenate([lot[name] for lot in lots]) for name in lots[0]}
    choices = (games["agent"] != "basic") & ~games["forced"]
    observations, scores, actions, episodes = (
        torch.from_numpy(games[name][choices])
        for name in ("observation", "scores", "action", "episode")
    )
    observations, illegal, held_out = observations.float(), scores.isnan(), episodes % 10 == 0
    targets = (scores.nan_to_num(-1e9) / 0.03).softmax(1)  # near ties teach both cards

    torch.manual_seed(0)
    clone = Clone()
    optimizer, training = torch.optim.AdamW(clone.parameters(), 2e-3), (~held_out).nonzero()[:, 0]
    for _ in range(options.epochs):
        for rows in training[torch.randperm(len(training))].split(128):
            logits = clone(observations[rows]).masked_fill(illegal[rows], -1e9)
            optimizer.zero_grad()
            nn.functional.cross_entropy(logits, targets[rows]).backward()
            optimizer.step()
    chosen = clone(observations[held_out]).masked_fill(illegal[held_out], -1e9).argmax(1)
    agreement = (chosen == actions[held_out]).float().mean()
    print(f"Agrees with its teacher on {agreement:.0%} of the choices in held-out deals")

    result = lingerstone.evaluate(lingerstone.TorchAgent(clone), GAME, "basic", options.deals)
    print(result)
    return result


if __name__ == "__main__":
    main()
