"""What several test files share: paths, tiny settings, random tables and child processes."""

import contextlib
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

from hypothesis import strategies as st

import lingerstone

ROOT = Path(__file__).parent.parent
DATA = Path(__file__).parent / "data"
FOLDERS = ("lingerstone", "envs", "agents", "configs")
GAMES = ["linger_longer", "rolling_stone"]
GYM_IDS = {
    "linger_longer": "lingerstone/LingerLonger-v0",
    "rolling_stone": "lingerstone/RollingStone-v0",
}
SEEDS = st.integers(0, 2**64 - 1)
# Settings under which a run takes four iterations.
TINY_RUN = {
    "steps": 2048,
    "ppo.games": 32,
    "ppo.rollout": 16,
    "ppo.minibatch": 128,
    "network.width": 8,
    "validation.times": 2,
    "validation.deals": 10,
    "evaluation.deals": 20,
}


def _linger_longer_options(draw):
    players = draw(st.integers(2, 7))
    ranks = draw(st.integers(2, 13))
    trump = draw(st.sampled_from(["dealer_card", "stock_card"]))
    cards_to_deal = 4 * ranks - 1 if trump == "stock_card" else 4 * ranks
    largest_hand = cards_to_deal // players
    return {
        "ranks": ranks,
        "trump": trump,
        "hand_size": draw(st.just(largest_hand) | st.integers(1, largest_hand)),
        "scoring": draw(st.sampled_from(["pot", "win", "cards"])),
        **{flag: draw(st.booleans()) for flag in ("must_trump", "trump_lead", "reshuffle")},
        "players": players,
    }


def _rolling_stone_options(draw):
    players = draw(st.integers(2, 6))
    hand_sizes = [size for size in range(1, 52 // players + 1) if (players * size) % 4 == 0]
    return {
        "hand_size": draw(st.sampled_from(hand_sizes)),
        "scoring": draw(st.sampled_from(["pot", "win", "penalty", "pay_per_card"])),
        "max_plays": draw(st.just(150) | st.integers(1, 40)),
        "at_limit": draw(st.sampled_from(["truncate", "fewest_cards", "void"])),
        "players": players,
    }


@st.composite
def tables(draw, matches=True):
    """A game and options from the whole rule book, leaning toward stocks that run out."""
    game = draw(st.sampled_from(GAMES))
    if game == "linger_longer":
        options = _linger_longer_options(draw)
    else:
        options = _rolling_stone_options(draw)
    options["dealer"] = draw(st.sampled_from(["last", "random", "high_card", "first_jack"]))
    if matches:
        options["deals"] = draw(st.sampled_from([None, 1, 2, "players"]))
        if options["scoring"] in ("win", "cards", "penalty") and draw(st.booleans()):
            options["target"] = draw(st.sampled_from([1, 1.5, 3]))
            options["deals"] = options["deals"] or 6
    return game, options


def start(game, seed=0, **options):
    """A PettingZoo environment that has just been dealt."""
    env = lingerstone.make_env(game, **options)
    env.reset(seed=seed)
    return env


def play_randomly(game, seed=0, plays=10**9):
    """Play random legal cards in a `Game`, until it ends or `plays` have been made."""
    chooser = random.Random(seed)
    while plays and not game.is_over:
        game.play(chooser.choice(game.legal))
        plays -= 1
    return game


def random_actions(masks, chooser):
    """A random legal card for each mask, from the NumPy generator `chooser`."""
    return (chooser.random(masks.shape) * masks).argmax(axis=-1)


def set_flags(settings):
    """The settings as `--set KEY=VALUE` arguments."""
    return [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]


def child_environment(**more):
    """Environment variables under which a child process imports this checkout and its tests."""
    path = f"{ROOT}{os.pathsep}{ROOT / 'tests'}"
    return os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1"} | more


def copy_sources(copy):
    """Put all that the package is built from in the folder `copy`, and return that."""
    for folder in FOLDERS:
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / folder, copy / folder, symlinks=True, ignore=ignore)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    return copy


def python(*arguments, **options):
    """Run Python on this checkout, and return what it printed."""
    options.setdefault("env", child_environment())
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def stored(path, kind=None):
    """The arrays and description in an agent file or a checkpoint."""
    from lingerstone.helpers.tensor_files import read_tensors

    return read_tensors(Path(path), kind or Path(path).stem, newest=3, max_bytes=2**30)


def iterations_saved(folder):
    """How many iterations a run's checkpoint has behind it, or 0 if there is none yet."""
    path = Path(folder, "checkpoint.safetensors")
    if not path.exists():
        return 0
    _, about = stored(path)
    return about["progress"]["iteration"]


def wait_for(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextlib.contextmanager
def dask_cluster(folder, names, also_import_from="", threads=1):
    """Start a scheduler and workers on loopback. Gives its address, and their processes by name.

    Each worker runs in `folder / name`, so that it cannot read the test's files by relative paths.
    """
    import distributed

    path = f"{ROOT}{os.pathsep}{also_import_from}".rstrip(os.pathsep)
    with distributed.LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        dashboard_address=None,
        processes=True,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as local:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address]
        command += ["--nthreads", str(threads), "--no-nanny", "--no-dashboard"]
        command += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
        workers = {}
        try:
            for name in names:
                (folder / name).mkdir()
                workers[name] = subprocess.Popen(
                    [*command, "--name", name],
                    cwd=folder / name,
                    env=child_environment(TMPDIR=str(folder / name), PYTHONPATH=path),
                    stderr=subprocess.DEVNULL,
                )
            local.wait_for_workers(len(names), timeout=60)
            yield local.scheduler_address, workers
        finally:
            for worker in workers.values():
                worker.kill()
                worker.wait()
