"""Plain sb3-contrib MaskablePPO on an environment from `gymnasium.make`.

python examples/maskable_ppo.py [--env LingerLonger-v0] [--steps 100000] [--subprocesses]
"""

import argparse
import json
from functools import partial

import gymnasium
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

import lingerstone


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="RollingStone-v0")
    parser.add_argument("--rules", type=json.loads, default={}, help='such as {"players": 5}')
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--deals", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--subprocesses", action="store_true")
    args = parser.parse_args(arguments)

    # The `lingerstone:` prefix makes Gymnasium import the package, which a spawned worker needs.
    make = partial(
        gymnasium.make, f"lingerstone:lingerstone/{args.env}", opponents="random", **args.rules
    )
    envs = SubprocVecEnv([make] * 2, "spawn") if args.subprocesses else DummyVecEnv([make] * 16)
    rollout = min(args.steps, 4096) // envs.num_envs
    model = MaskablePPO(
        "MultiInputPolicy",
        envs,
        1e-3,
        rollout,
        batch_size=256,
        n_epochs=2,
        gamma=1,
        gae_lambda=0.8,
        seed=args.seed * envs.num_envs,  # SB3 counts up from it, and runs must share no deals
    )
    model.learn(args.steps)
    game = envs.get_attr("rules")[0].game
    envs.close()
    print(
        lingerstone.evaluate(lingerstone.SB3Agent(model), game, "random", args.deals, **args.rules)
    )


if __name__ == "__main__":
    main()
