"""What `lookahead` and `scout` play for fixed seeds, and a suite and a checkpoint as now stored.

`python tests/pinned_searches.py FOLDER` wrote tests/data/release-0.3. Never regenerate those files.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import lingerstone

SERIES = {"deals": 8, "scoring": "win", "at_limit": "void", "max_plays": 40}
SEARCHES = [
    "rolling_stone scout",
    "rolling_stone lookahead",
    "rolling_stone lookahead:rivals=ducker",
    "rolling_stone lookahead:rivals=pretrained",
    "linger_longer lookahead",
]
RECURRENT_RUN = {
    "rules": {"deals": 2, "scoring": "win", "at_limit": "void", "max_plays": 16},
    "network": {"class": "networks:Remembers"},
    "opponents": "strangers",
    "selfplay.opponent_share": 0.5,
    "steps": 128,
    "ppo": {"games": 2, "rollout": 16, "minibatch": 16, "sequence": 4},
    "validation.times": 0,
    "evaluation": {"against": "basic", "deals": 2},
}


def cards_chosen(search):
    """At 20 positions from a series of `ducker`, so that one odd card changes no later one."""
    game, spec = search.split()
    env = lingerstone.make_env(game, **SERIES if game == "rolling_stone" else {"deals": 8})
    env.reset(seed=0)
    ducker = lingerstone.make_agent("ducker")
    views = []
    while not env.game.is_over:
        views.append(env.view())
        env.step(ducker.act(views[-1]))
    choices = [view for view in views if len(view.legal) > 2]
    agent = lingerstone.make_agent(spec, seed=1)
    return [agent.act(view) for view in choices[:: len(choices) // 20][:20]]


def series_suite(out):
    return lingerstone.suite("counter", "linger_longer", protocol=2, deals=2, workers=1, out=out)


def write(folder):
    folder.mkdir()
    (folder / "cards.json").write_text(json.dumps({one: cards_chosen(one) for one in SEARCHES}))
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(series_suite(f"{scratch}/suite").folder / "suite.json", folder)
        run = lingerstone.train("rolling4-selfplay", f"{scratch}/run", RECURRENT_RUN)
        (folder / "recurrent").mkdir()
        for name in ("config.yaml", "checkpoint.safetensors"):
            shutil.copy(run.folder / name, folder / "recurrent")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
