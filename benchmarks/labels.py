"""What labels cost: in a batch, in a data set, and in training with a loss that may ignore them."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import lingerstone

from .timing import GAMES, pin_to_one_core, rates

HISTORY = 16
GAMES_IN_A_BATCH = 1024
EPISODES = 2000
RUN = {"steps": 200_000, "validation.times": 0, "evaluation": {"against": "basic", "deals": 2}}


class Net(torch.nn.Module):
    """Small, so that it hides as little as possible of the time that labels take."""

    def __init__(self, rules: lingerstone.Rules) -> None:
        super().__init__()
        inputs = max(part.stop for part in lingerstone.observation_slices(rules.players).values())
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(inputs + HISTORY * 7, 128), torch.nn.ReLU(), torch.nn.Linear(128, 53)
        )

    def forward(self, observation: torch.Tensor, history: torch.Tensor) -> Any:
        outputs = self.layers(torch.cat([observation, history.flatten(1)], dim=1).float())
        return outputs[:, :52], outputs[:, 52]


def ignores_options(outputs: Any, batch: Any, network: Any) -> dict[str, torch.Tensor]:
    return {"small": 0.01 * outputs["values"].square().mean()}


def reads_options(outputs: Any, batch: Any, network: Any) -> dict[str, torch.Tensor]:
    return ignores_options(outputs, batch, network) | {"lowest": batch.options[..., 0].sum()}


def labelling(game: str) -> Callable[[], float]:
    """Games at every stage of a deal."""
    games = lingerstone.make_batch(game, GAMES_IN_A_BATCH, keep_records=True)
    step = games.reset()
    chooser = np.random.default_rng(0)
    for _ in range(500):
        step = games.step((chooser.random(step.action_mask.shape) * step.action_mask).argmax(1))
    return lambda: len(games.labels(HISTORY).hands)


def reading(path: Path, **extras: Any) -> float:
    return sum(len(rows["action"]) for rows in lingerstone.read_arrays(path, **extras))


def training(loss: Any) -> float:
    """Decisions a second."""
    settings = RUN | {"network": {"class": Net, "history": HISTORY}, "loss": loss}
    with tempfile.TemporaryDirectory() as folder:
        run = lingerstone.train("rolling4-selfplay", folder, settings, quiet=True)
    return run["training"]["steps"] / run["training"]["seconds"]


def main() -> None:
    pin_to_one_core()
    for game in GAMES:
        with tempfile.TemporaryDirectory() as folder:
            works = {f"a batch's labels({HISTORY})": labelling(game)}
            for name in ("games.jsonl", "games.parquet"):
                path = lingerstone.collect("basic", game, EPISODES, Path(folder, name), quiet=True)
                works[name] = partial(reading, path)
                works[f"{name}, with both"] = partial(reading, path, history=HISTORY, labels=True)
            for name, rate in rates(works, rounds=3).items():
                print(f"{game:15}{name:28}{rate:12,.0f} rows a second")
    for loss in (None, ignores_options, reads_options):
        name = loss.__name__ if loss else "no loss"
        print(f"{'training':15}{name:28}{training(loss):12,.0f} decisions a second")


if __name__ == "__main__":
    main()
