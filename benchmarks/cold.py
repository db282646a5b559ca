"""The wait for the compiler, from starting Python with an empty cache, on one core.

    python -m benchmarks.cold [--commit COMMIT] [--rounds N] [WORD ...]

This checkout is timed beside an earlier commit, and Pgx's first step beside ours. With words, only
the programs whose names have one of them are timed. The figures are seconds of the core's time.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from .release import LAST_RELEASE, ROOT, check_out
from .timing import pin_to_one_core

PROGRAMS = {
    "first step, AEC": """
import lingerstone
env = lingerstone.make_env("linger_longer")
env.reset()
env.step(env.last()[0]["action_mask"].argmax())
""",
    "first step, batch": """
import lingerstone
batch = lingerstone.make_batch("linger_longer", 1024)
batch.step(batch.reset().action_mask.argmax(axis=1))
""",
    "the release's agents": """
import lingerstone
for agent in "random greedy basic counter search ismcts adaptive pretrained generalist".split():
    lingerstone.evaluate(agent, "linger_longer", "population", deals=2)
""",
}
PGX_FIRST_STEP = """
import jax, pgx
env = pgx.make("leduc_holdem")
state = jax.jit(jax.vmap(env.init))(jax.random.split(jax.random.PRNGKey(0), 1024))
jax.block_until_ready(jax.jit(jax.vmap(env.step))(state, state.legal_action_mask.argmax(axis=1)))
"""
END_AT_ONCE = "\nimport os; os._exit(0)"  # shutting Python down is not part of starting


def seconds(program: str, sources: Path, cache: str) -> float:
    environment = os.environ | {"PYTHONPATH": str(sources), "NUMBA_CACHE_DIR": cache}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    before = os.times()
    command = [sys.executable, "-P", "-c", program + END_AT_ONCE]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    after = os.times()
    user = after.children_user - before.children_user
    return user + after.children_system - before.children_system


def cold_and_warm(program: str, sources: Path) -> tuple[float, float]:
    """The seconds of a first run, and of a second that finds the cache full."""
    with tempfile.TemporaryDirectory() as cache:
        return seconds(program, sources, cache), seconds(program, sources, cache)


def compare(name: str, release: Path, rounds: int) -> None:
    then = []
    now = []
    for _ in range(rounds):
        then.append(cold_and_warm(PROGRAMS[name], release))
        now.append(cold_and_warm(PROGRAMS[name], ROOT))
    for column, state in enumerate(("empty cache", "full cache")):
        before = statistics.median(pair[column] for pair in then)
        after = statistics.median(pair[column] for pair in now)
        title = f"{name}, {state}"
        print(f"{title:36} {before:8.1f} {after:8.1f} {after / before:6.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--commit", default=LAST_RELEASE)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    def is_chosen(name: str) -> bool:
        return not options.words or any(word in name for word in options.words)

    pin_to_one_core()
    with tempfile.TemporaryDirectory() as folder:
        release = Path(folder)
        check_out(options.commit, release)
        for sources in (release, ROOT):
            cold_and_warm("import lingerstone", sources)  # which writes the bytecode
        print(f"{'Seconds':36} {options.commit:>8} {'now':>8} {'share':>6}")
        for name in filter(is_chosen, PROGRAMS):
            compare(name, release, options.rounds)
        if is_chosen("first step, Pgx"):
            times = [seconds(PGX_FIRST_STEP, ROOT, folder) for _ in range(options.rounds)]
            print(f"{'first step, Pgx':36} {'':8} {statistics.median(times):8.1f}")


if __name__ == "__main__":
    main()
