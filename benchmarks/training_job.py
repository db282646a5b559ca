"""One timed run for `training.py`, with whichever Lingerstone is on the path. It prints JSON.

It uses only the public interface, so that an earlier release can run it too.
"""

import contextlib
import json
import sys
import tempfile
import time
from typing import Any
from unittest import mock

from torch import Tensor, nn

import lingerstone

CARDS = 52


class Stopwatch:
    """Adds up the time from each `start` to the next `stop`."""

    clock = staticmethod(time.perf_counter)
    seconds = 0.0
    _started = 0.0

    def start(self, _gradient: Tensor | None = None) -> None:
        self._started = self.clock()

    def stop(self) -> None:
        self.seconds += self.clock() - self._started


in_network = Stopwatch()


class FeedForward(nn.Module):
    """Three hidden layers. It has 295,000 parameters at a width of 256, and 1,010,000 at 560."""

    def __init__(self, rules: lingerstone.Rules, width: int = 256) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.LazyLinear(width), nn.ReLU(),
            nn.Linear(width, width), nn.ReLU(),
            nn.Linear(width, width), nn.ReLU(),
            nn.Linear(width, CARDS + 1),
        )  # fmt: skip

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        out = self.layers(observation)
        return out[:, :CARDS], out[:, CARDS]


class Timed(FeedForward):
    """Times its passes, forward and backward. The loss's own gradient is not counted, nor Adam."""

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        in_network.start()
        logits, values = super().forward(observation)
        in_network.stop()
        if values.requires_grad:  # it was made last, so the backward pass enters through it
            values.register_hook(in_network.start)
        return logits, values


class TimeIsUpError(Exception):
    """Ends a run that has been timed for long enough."""


def measure(
    config: str, settings: dict[str, Any], warm_up: int, most_seconds: float
) -> dict[str, float]:
    """The decisions learned from in a second, and the network's share of that second.

    They are timed from the end of the first `warm_up` iterations to the end of the last, or of
    the first that ends over `most_seconds` later.
    """
    marks = []  # after each iteration: the time, the network's time, and the decisions so far
    backward = Tensor.backward

    def timed_backward(loss: Tensor) -> None:
        backward(loss)
        in_network.stop()

    def note(figures: dict[str, float], _steps: int) -> None:
        if "train/decisions" in figures:
            before = marks[-1][2] if marks else 0
            marks.append(
                (Stopwatch.clock(), in_network.seconds, before + figures["train/decisions"])
            )
            if len(marks) > warm_up and marks[-1][0] - marks[warm_up][0] > most_seconds:
                raise TimeIsUpError
        elif not marks:  # the validation before the first iteration
            marks.append((Stopwatch.clock(), in_network.seconds, 0))

    unmeasured = {"against": "basic", "deals": 2}
    settings = settings | {"validation": {"times": 1, "deals": 2}, "evaluation": unmeasured}
    with (
        tempfile.TemporaryDirectory() as out,
        mock.patch.object(Tensor, "backward", timed_backward),
        contextlib.suppress(TimeIsUpError),
    ):
        lingerstone.train(config, out, settings, callback=note, quiet=True)
    seconds, network, decisions = (b - a for a, b in zip(marks[warm_up], marks[-1], strict=True))
    return {"rate": decisions / seconds, "share": network / seconds}


def main() -> None:
    job = json.loads(sys.argv[1])
    if job.pop("cpu_time"):
        Stopwatch.clock = staticmethod(time.process_time)
    print(json.dumps(measure(**job)))


def take_turns() -> None:
    """Train a shipped config. After each iteration, print its seconds and wait for a line."""
    started = time.perf_counter()

    def hand_over(*_logged: object) -> None:
        nonlocal started
        print(time.perf_counter() - started, flush=True)
        input()
        started = time.perf_counter()

    settings = {"device": "cpu", "validation.times": 0}
    lingerstone.train(sys.argv[1], settings=settings, quiet=True, callback=hand_over)
