"""What each part of `watcher` is worth, and what its memory gains it.

    python -m benchmarks.watcher parts [--steps 4e6] [--series 6000]
    python -m benchmarks.watcher memory [--series 16000]

`parts` trains its config briefly with each part added in turn, and keeps one training family out.
It takes about 20 minutes of one core. Runs are kept in runs/watcher-parts, and are not trained
again. `memory` plays the shipped agent against test strangers, as it is and made to forget.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from torch import Tensor

import lingerstone
from lingerstone.agents.opponents import make_pool
from lingerstone.agents.specs import make_bot
from lingerstone.agents.watcher.network import Network
from lingerstone.envs.core.forecasts.columns import row_size
from lingerstone.envs.games.rules import make_rules
from lingerstone.evaluation.duplicate import Conditions, play_deals
from lingerstone.evaluation.intervals import estimate_share, paired_difference
from lingerstone.evaluation.protocol_2 import series_rules
from lingerstone.reporting.grids import points, share

RULES = series_rules(make_rules("rolling_stone"))
SEED = 2026
LATE = slice(4, 8)
HELD_OUT = "weighted_scores"
TRAINED_ON = f"strangers:without={HELD_OUT}"
OPPONENTS = {TRAINED_ON: 0.97, "generalist:temperature=2": 0.03}


class WithoutForecasts(Network):
    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        blank = features.new_zeros(*features.shape[:2], row_size(RULES.players))
        return super().forward(features, blank)


def wins(agent: str, against: str, series: int, forget: bool = False) -> np.ndarray:
    """`[series, deal number]`. Every agent gets the same deals and the same strangers."""
    conditions = Conditions(duplicate=False, forget=forget)
    pool = make_pool(against, RULES.players)
    played = play_deals(make_bot(agent), pool, RULES, series, SEED, "watcher", conditions)
    return played.wins_by_deal_number[:, 0]


def trained(name: str, steps: float, folder: Path, **network: object) -> str:
    out = folder / f"{name}-{steps:.0f}"
    if not (out / "results.json").exists():
        settings = {f"network.{key}": value for key, value in network.items()}
        settings |= {"steps": steps, "opponents": OPPONENTS, "validation.times": 0, "threads": 1}
        lingerstone.train("watcher", out, settings | {"evaluation.deals": 2})
    return str(out)


def parts(steps: float, series: int, folder: Path) -> None:
    blind = trained("blind", steps, folder, **{"class": "benchmarks.watcher:WithoutForecasts"})
    plain = trained("plain", steps, folder, arguments={"passes_back": False})
    whole = trained("whole", steps, folder)
    rows = {
        "`generalist`": ("generalist", False),
        "Wider, and trained on strangers": (blind, False),
        "With forecasts, from this deal alone": (plain, True),
        "And from earlier deals": (plain, False),
        "With suits that see those that follow them": (whole, False),
    }
    tables = TRAINED_ON, f"strangers:families={HELD_OUT}"
    print("| Network | Training strangers | Gain | Held-out family | Gain |\n|---|---|---|---|---|")
    before: dict[str, np.ndarray] = {}
    for name, (agent, forget) in rows.items():
        cells = [name]
        for against in tables:
            now = wins(agent, against, series, forget).mean(axis=1)
            gain = points(paired_difference([now], [before[against]])) if against in before else ""
            cells += [f"{now.mean():.1%}", gain]
            before[against] = now
        print(f"| {' | '.join(cells)} |", flush=True)


def memory(agent: str, against: str, series: int) -> None:
    remembering, forgetting = (wins(agent, against, series, forget) for forget in (False, True))
    for name, deals in (("All deals", slice(None)), ("Deals 5 to 8", LATE)):
        first, second = remembering[:, deals].mean(axis=1), forgetting[:, deals].mean(axis=1)
        rates = [share(estimate_share([one])) for one in (first, second)]
        gain = points(paired_difference([first], [second]))
        print(f"{name}: {rates[0]}; made to forget, {rates[1]}; gain {gain}")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=["parts", "memory"])
    parser.add_argument("--steps", type=float, default=4e6)
    parser.add_argument("--series", type=int)
    parser.add_argument("--folder", type=Path, default=Path("runs/watcher-parts"))
    parser.add_argument("--agent", default="watcher")
    parser.add_argument("--against", default="strangers:split=test")
    asked = parser.parse_args(arguments)
    if asked.job == "parts":
        parts(asked.steps, asked.series or 6000, asked.folder)
    else:
        memory(asked.agent, asked.against, asked.series or 16_000)


if __name__ == "__main__":
    main()
