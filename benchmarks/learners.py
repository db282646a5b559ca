"""The two learners' speed on one core with the same network, and where self-play's time goes."""

import cProfile
import itertools
import pstats
from collections.abc import Callable

from lingerstone.agents.training.config import load_config
from lingerstone.agents.training.crew import make_learner
from lingerstone.agents.training.torch_settings import torch_settings

from .timing import pin_to_one_core, show_beside_peer

# A label, and the (file, function) whose cumulative time it stands for.
STAGES = {
    "features and the compiled network, in rollouts": [("models.py", "decide")],
    "the compiled gradient, with its minibatches": [("models.py", "gradient")],
    "clipping and Adam": [("selfplay.py", "_descend")],
    "forced plays and dealing": [("arena.py", "carry_out")],
    "sampling and advantages": [
        ("features.py", "pick_slots"),
        ("advantages.py", "seat_advantages"),
    ],
}


def iterations(config: str) -> Callable[[], float]:
    """Both learners skip forced plays, so both count real decisions only."""
    learner, numbers = (
        make_learner(load_config(config, {"steps": 10**9, "device": "cpu"})),
        itertools.count(),
    )
    return lambda: learner.iterate(next(numbers))["decisions"]


def profile(work: Callable[[], float]) -> None:
    with cProfile.Profile() as profiler:
        for _ in range(15):
            work()
    stats = pstats.Stats(profiler)
    left = 1.0
    for label, functions in STAGES.items():
        share = sum(
            timing[3] / stats.total_tt
            for (file, _, name), timing in stats.stats.items()
            if any(file.endswith(f"/{ending}") and name == wanted for ending, wanted in functions)
        )
        left -= share
        print(f"    {share:4.0%} {label}")
    print(f"    {left:4.0%} the rest")


if __name__ == "__main__":
    pin_to_one_core()
    with torch_settings(threads=1):
        for config in ("linger4", "rolling4"):
            works = {
                "MaskablePPO": iterations(config),
                "self-play": iterations(f"{config}-selfplay"),
            }
            show_beside_peer(f"Decisions learned from, {config}", works)
            profile(works["self-play"])
