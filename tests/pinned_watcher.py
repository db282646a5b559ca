"""What `watcher` is given, and what it makes of it, at some fixed positions.

`python tests/pinned_watcher.py FOLDER` wrote tests/data/watcher. Never regenerate that file.
"""

import json
import sys
from pathlib import Path

import lingerstone

SERIES = {"deals": 8, "scoring": "win", "at_limit": "void"}
POSITIONS = 60


def positions():
    """From a series between four styles, so that one odd card changes no later one."""
    env = lingerstone.make_env("rolling_stone", **SERIES, max_plays=90)
    env.reset(seed=0)
    players = [lingerstone.make_agent(name) for name in ("ducker", "basic", "greedy", "counter")]
    views = []
    while not env.game.is_over:
        views.append(env.view())
        env.step(players[env.game.player].act(views[-1]))
    choices = [view for view in views if len(view.legal) > 2]
    return choices[:: len(choices) // POSITIONS][:POSITIONS]


def answers():
    agent = lingerstone.make_agent("watcher", seed=1)
    views = positions()
    return {
        "cards": [agent.act(view) for view in views],
        "chances": [[round(one, 4) for one in agent.scores(view).values()] for view in views],
        "forecasts": [view.forecasts.astype(float).round(4).tolist() for view in views[::12]],
    }


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(exist_ok=True)
    Path(sys.argv[1], "answers.json").write_text(json.dumps(answers()))
