"""The two learners' speed on one core with the same network, and where self-play's time goes."""

import cProfile
import itertools
import pstats
from collections.abc import Callable
from pathlib import Path

from lingerstone.training.config import load_config
from lingerstone.training.learners.learner import make_learner
from lingerstone.training.torch_settings import torch_settings

from .timing import pin_to_one_core, show_beside_peer

PROFILED_ITERATIONS = 15

# Each stage of an iteration, and the functions whose cumulative times add up to it.
STAGES = {
    "features and the compiled network, in rollouts": ["models.py:decide"],
    "gathering minibatches": ["rollout.py:select"],
    "the network, the loss and the gradient, in torch": [
        "selfplay.py:loss_on",
        "_tensor.py:backward",
    ],
    "clipping and Adam": ["clip_grad.py:clip_grad_norm_", "adam.py:step"],
    "forced plays and dealing": ["arena.py:carry_out"],
    "sampling and advantages": ["features.py:pick_slots", "advantages.py:seat_advantages"],
}


def training(config: str) -> Callable[[], float]:
    """A function that runs the config's next iteration, and returns its number of decisions.

    Both learners skip forced plays, so both count real decisions only.
    """
    learner = make_learner(load_config(config, {"steps": 10**9, "device": "cpu"}))
    iterations = itertools.count()
    return lambda: learner.iterate(next(iterations))["decisions"]


def show_stages(iterate: Callable[[], float]) -> None:
    with cProfile.Profile() as profiler:
        for _ in range(PROFILED_ITERATIONS):
            iterate()
    stats = pstats.Stats(profiler)

    seconds: dict[str, float] = {}
    for (file, _line, name), (_, _, _own, cumulative, _callers) in stats.stats.items():
        function = f"{Path(file).name}:{name}"
        # Where one calls another of the same name, the outer one's time includes the inner's.
        seconds[function] = max(seconds.get(function, 0), cumulative)

    left = 1.0
    for stage, functions in STAGES.items():
        share = sum(seconds[function] for function in functions) / stats.total_tt
        left -= share
        print(f"    {share:4.0%} {stage}")
    print(f"    {left:4.0%} the rest")


if __name__ == "__main__":
    pin_to_one_core()
    with torch_settings(threads=1):
        for config in ("linger4", "rolling4"):
            learners = {
                "MaskablePPO": training(config),
                "self-play": training(f"{config}-selfplay"),
            }
            show_beside_peer(f"Decisions learned from, {config}", learners)
            show_stages(learners["self-play"])
