"""What it costs to build on `generalist`: its features, and its pass in torch, for each decision.

python -m benchmarks.load_network
"""

import time
from collections.abc import Callable

import numpy as np
import torch

import lingerstone

GAMES = 1024


def microseconds(call: Callable[[], object]) -> float:
    """The least CPU time for one decision, of several tries."""
    times = []
    for _ in range(30):
        started = time.process_time()
        call()
        times.append(time.process_time() - started)
    return 1e6 * min(times) / GAMES


def main() -> None:
    torch.set_num_threads(1)
    batch = lingerstone.make_batch("rolling_stone", GAMES, keep_records=True)
    step = batch.reset(seed=0)
    chooser = np.random.default_rng(0)
    for _ in range(20):
        step = batch.step((step.action_mask * chooser.random((GAMES, 52))).argmax(axis=1))

    base = lingerstone.load_network("generalist", batch.rules).requires_grad_(False)
    features = torch.from_numpy(batch.views().features)
    rows = features[..., :-13].contiguous()
    costs = {
        "views": batch.views,
        "views and their features": lambda: batch.views().features,
        "the network's layers alone": lambda: base.critic(base.policy(rows)[1]),
        "the module, with logits by card": lambda: base(features),
    }
    for name, call in costs.items():
        print(f"{name:34}{microseconds(call):6.2f} µs")


if __name__ == "__main__":
    main()
