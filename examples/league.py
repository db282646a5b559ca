"""A league: each generation starts from the last, and trains against a pool of the earlier ones.

python examples/league.py [--generations 4] [--steps 1000000] [--out runs/league]
"""

import argparse
from pathlib import Path

import lingerstone

GAME = "rolling_stone"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--generations", type=int, default=4)
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--deals", type=int, default=2000)
    parser.add_argument("--out", type=Path, default=Path("runs/league"))
    args = parser.parse_args(arguments)

    league: list[str | lingerstone.Run] = ["basic"]
    for generation in range(args.generations):
        # The more an earlier one still troubles the latest, the more often it is drawn.
        results = [
            lingerstone.evaluate(league[-1], GAME, one, args.deals // 4, 1) for one in league
        ]
        weights = [round((1 - result.win_rate.mean) ** 2, 3) for result in results]
        settings = {
            "init": league[-1] if generation else None,
            "opponents": dict(zip(league, weights, strict=True)),
            "selfplay.opponent_share": 0.7,
            "steps": args.steps,
            "seed": generation,
            "validation": {"times": 1, "deals": args.deals // 4},
            "evaluation": {"against": ["basic", "counter"], "deals": args.deals},
        }
        run = lingerstone.train("rolling4-selfplay", args.out / f"gen{generation}", settings)
        league.append(run)
        print(run)
    print(lingerstone.tournament(league, GAME, args.deals // 4, out=args.out / "tournament"))


if __name__ == "__main__":
    main()
