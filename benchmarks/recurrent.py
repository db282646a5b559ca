"""The share of wall time that a 256-unit GRU takes on one core, in training and in `evaluate`.

The network's time is that of its forward and backward passes. All the rest is the library's
overhead: the games, the opponents, observations, memories, sequences, PPO's loss and Adam.
"""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn

import lingerstone
from lingerstone.training.config import load_config
from lingerstone.training.learners.learner import make_learner
from lingerstone.training.torch_settings import torch_settings

from .timing import pin_to_one_core

UNITS = 256
CARDS = 52
HISTORY = 16
SERIES = {"deals": 8, "scoring": "win", "at_limit": "void"}
WARM_UP_ITERATIONS = 3  # by then the games are well into their series, and their logs are long
TIMED_ITERATIONS = 3

TRAINING: dict[str, dict[str, Any]] = {
    "Linger Longer, self-play": {"extends": "linger4-selfplay"},
    "Rolling Stone, self-play": {"extends": "rolling4-selfplay"},
    "Rolling Stone, series against population": {
        "extends": "rolling4-selfplay",
        "rules": SERIES,
        "opponents": "population",
        "selfplay.opponent_share": 1,
    },
}
EVALUATION: dict[str, dict[str, Any]] = {
    "Linger Longer, against basic": {"game": "linger_longer", "deals": 5000},
    "Rolling Stone, against basic": {"game": "rolling_stone", "deals": 1000},
    "Rolling Stone, series against population": {
        "game": "rolling_stone",
        "against": "population",
        "deals": 1000,
        "duplicate": False,
        "rules": SERIES,
    },
}


class Gru(nn.Module):
    """One layer reads the observation and the new plays, and one gives the outputs."""

    def __init__(self, rules: lingerstone.Rules) -> None:
        super().__init__()
        self.read = nn.LazyLinear(UNITS)
        self.cell = nn.GRUCell(UNITS, UNITS)
        self.head = nn.Linear(UNITS, CARDS + 1)

    def initial_memory(self, n: int) -> Tensor:
        return torch.zeros(n, UNITS)

    def forward(
        self, observation: Tensor, history: Tensor, new_plays: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        is_new = torch.arange(HISTORY, 0, -1) <= new_plays.unsqueeze(1)
        news = (history * is_new.unsqueeze(2)).flatten(1)
        inputs = torch.cat([observation, news], 1) / 8
        memory = self.cell(self.read(inputs).relu(), memory)
        out = self.head(memory)
        return out[:, :CARDS], out[:, CARDS], memory


@contextlib.contextmanager
def timing_calls(owner: type, method: str) -> Iterator[list[float]]:
    """Within this, the seconds that each call of the method takes are added to a list."""
    original = getattr(owner, method)
    seconds = []

    def timed(*arguments: Any, **keywords: Any) -> Any:
        started = time.perf_counter()
        result = original(*arguments, **keywords)
        seconds.append(time.perf_counter() - started)
        return result

    with mock.patch.object(owner, method, timed):
        yield seconds


def show_share(title: str, work: Callable[[], object]) -> None:
    with timing_calls(Gru, "forward") as forward, timing_calls(Tensor, "backward") as backward:
        started = time.perf_counter()
        work()
        total = time.perf_counter() - started
    print(
        f"  {title:42} {(sum(forward) + sum(backward)) / total:4.0%} of {total:4.1f} s", flush=True
    )


def show_training(title: str, settings: dict[str, Any]) -> None:
    network = {"class": f"{__name__}:Gru", "history": HISTORY}
    learner = make_learner(load_config(settings, {"network": network, "device": "cpu"}))
    for iteration in range(WARM_UP_ITERATIONS):
        learner.iterate(iteration)
    timed = range(WARM_UP_ITERATIONS, WARM_UP_ITERATIONS + TIMED_ITERATIONS)
    show_share(title, lambda: [learner.iterate(iteration) for iteration in timed])


def show_evaluation(title: str, arguments: dict[str, Any]) -> None:
    torch.manual_seed(0)
    agent = lingerstone.TorchAgent(Gru(None), HISTORY, temperature=1)
    lingerstone.evaluate(agent, **arguments | {"deals": 4})  # loads the compiled code
    show_share(title, lambda: lingerstone.evaluate(agent, **arguments))


if __name__ == "__main__":
    pin_to_one_core()
    with torch_settings(threads=1):
        print(f"The network's share of {TIMED_ITERATIONS} iterations of training")
        for title, settings in TRAINING.items():
            show_training(title, settings)
        print("The network's share of evaluate")
        for title, arguments in EVALUATION.items():
            show_evaluation(title, arguments)
