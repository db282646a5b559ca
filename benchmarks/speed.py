"""The environments' speed on one core with four players, each beside a peer."""

import itertools
import random
import statistics
import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
import numba
import numpy as np
import pettingzoo

import lingerstone
from lingerstone.envs.engine.intrinsics import read_word
from lingerstone.envs.engine.streams import random_member
from lingerstone.envs.games.rules import make_rules
from lingerstone.envs.players.arena import Arena

from . import workloads
from .timing import GAMES, GYM_IDS, pin_to_one_core, rates, show_beside_peer

Work = Callable[[], float]


@numba.njit
def random_legal(masks: np.ndarray, stream: np.ndarray) -> np.ndarray:
    """A uniform choice from each mask, which is read eight entries at a time."""
    actions, entries = np.empty(len(masks), np.int64), masks.reshape(-1)
    for row in range(len(masks)):
        legal = 0
        for first in (0, 8, 16, 24, 32, 40, 44):
            word = read_word(entries, 52 * row + first)
            legal |= (word * 0x0102040810204080 >> 56 & 255) << first
        actions[row] = random_member(stream, legal) if legal else 0
    return actions


def batch_steps(game: str, games: int, **arguments: Any) -> Work:
    """Choosing the actions from the masks is timed too, as it is for the peer."""
    batch = lingerstone.make_batch(game, games, **arguments)
    stream = np.zeros(1, np.uint64)
    latest = [batch.reset()]

    def work() -> float:
        latest[0] = batch.step(random_legal(latest[0].action_mask, stream))
        return games

    return work


def vector_steps(game: str, games: int, count_resets: bool = True) -> Work:
    """In Gymnasium's default mode, the step after an ending only resets that game."""
    envs, stream = gymnasium.make_vec(GYM_IDS[game], games), np.zeros(1, np.uint64)
    latest = [envs.reset(seed=0)[0]]

    def work() -> float:
        actions = random_legal(latest[0]["action_mask"], stream)
        latest[0], _, terminated, truncated, _ = envs.step(actions)
        return games if count_resets else games - np.count_nonzero(terminated | truncated)

    return work


def sb3_steps(game: str, games: int) -> Work:
    envs, stream = lingerstone.make_sb3_env(game, games, seed=0), np.zeros(1, np.uint64)
    latest = [envs.reset()]

    def work() -> float:
        latest[0] = envs.step(random_legal(latest[0]["action_mask"], stream))[0]
        return games

    return work


def gymnasium_steps(name: str) -> Work:
    """The usual loop through Gymnasium's default wrappers, resets included."""
    env, chooser = gymnasium.make(name), random.Random(0)
    env.reset(seed=0)
    masked = name in GYM_IDS.values()

    def work() -> float:
        (seen, _), steps, terminated, truncated = env.reset(), 0, False, False
        while not (terminated or truncated):
            action = chooser.choice(seen["action_mask"].nonzero()[0] if masked else (0, 1))
            seen, _, terminated, truncated, _ = env.step(action)
            steps += 1
        return steps

    return work


class FirstCard:
    def act(self, view: lingerstone.View) -> int:
        return view.legal[0]


def episodes(game: str, deals: int) -> Work:
    """Matches in which a user's agent holds one seat."""

    def work() -> float:
        lingerstone.evaluate(FirstCard(), game, "random", 2, rules={"deals": deals})
        return 8

    return work


def pgx_steps(games: int) -> Work:
    import jax
    import pgx
    from pgx.experimental import auto_reset

    env = pgx.make("leduc_holdem")
    step = jax.vmap(auto_reset(env.step, env.init))

    @jax.jit
    def advance(state: Any, key: Any) -> Any:
        key, for_actions, for_steps = jax.random.split(key, 3)
        running = state.legal_action_mask.cumsum(axis=1)
        mark = jax.random.uniform(for_actions, (games, 1)) * running[:, -1:]
        return step(state, (running > mark).argmax(axis=1), jax.random.split(for_steps, games)), key

    key = jax.random.PRNGKey(0)
    latest = [jax.jit(jax.vmap(env.init))(jax.random.split(key, games)), key]

    def work() -> float:
        for _ in range(20):
            latest[:] = advance(*latest)
        jax.block_until_ready(latest)
        return 20 * games

    return work


def aec_steps(env: Any) -> Work:
    """The usual loop, resets included. Only real moves count."""
    env.reset(seed=0)
    chooser = random.Random(0)

    def work() -> float:
        moves = 0
        env.reset()
        for _ in env.agent_iter():
            seen, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
            else:
                env.step(chooser.choice(seen["action_mask"].nonzero()[0]))
                moves += 1
        return moves

    return work


def playouts(game: str) -> Work:
    arena = Arena.blank(make_rules(game), 1024)
    agents = np.full((1024, 4), arena.roster.enrol(lingerstone.make_agent("random")))
    arena.deal(arena.rows, np.arange(1024, dtype=np.uint64), agents)

    def work() -> float:
        arena.deal(arena.rows)
        return int(arena.states["plays"].sum())

    return work


def openspiel_playouts() -> Work:
    """Only cards played count. The peer starts from a dealt hand; our time includes dealing."""
    import pyspiel

    tricks, rollouts = 12, 500  # the most tricks that four players can have
    game = pyspiel.load_game("oh_hell", {"players": 4, "num_tricks_fixed": tricks})
    start, chooser = game.new_initial_state(), random.Random(0)
    while start.is_chance_node():
        start.apply_action(chooser.choice(start.legal_actions()))
    for _ in range(4):
        start.apply_action(start.legal_actions()[0])  # the bids
    # A search of one simulation is the only way from Python into the C++ rollout loop.
    bot = pyspiel.MCTSBot(
        game, pyspiel.RandomRolloutEvaluator(rollouts, 0), 1.0, 1, 100, False, 0, False
    )

    def work() -> float:
        bot.mcts_search(start)
        return rollouts * 4 * tricks

    return work


def scaling() -> None:
    print("Batch size: cost of a step, and memory")
    for game in GAMES:
        sizes = (1000, 10_000, 100_000)
        found = rates({str(games): batch_steps(game, games) for games in sizes})
        for games in sizes:
            tracemalloc.start()
            work = batch_steps(game, games)
            for _ in range(5):
                work()
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(
                f"  {game} {games:8,} games {1e9 / found[str(games)]:6.0f} ns "
                f"{peak / games:7,.0f} bytes a game"
            )


def filling(game: str, games: int) -> Work:
    """No step can be quicker than this: filling its arrays with a constant, two sets in turn."""
    batch = lingerstone.make_batch(game, games)
    steps = itertools.cycle([[array.copy() for array in batch.reset()] for _ in range(2)])

    def work() -> float:
        for array in next(steps):
            array.fill(0)
        return games

    return work


def limit() -> None:
    print("A batch's step alone, beside filling its arrays")
    for game, games in itertools.product(GAMES, (1024, 8192, 65_536)):
        fill = workloads.timed(partial(filling, game, games))
        step = workloads.timed(partial(workloads.batch_steps, game, games))
        rounds = [(fill(), step()) for _ in range(7)]
        fills, steps = (statistics.median(side) for side in zip(*rounds, strict=True))
        print(
            f"  {game} {games:7,} games: filling {1e9 / fills:5.1f} ns, a step {1e9 / steps:5.1f} "
            f"ns, which is {steps / fills:.0%} of the limit",
            flush=True,
        )


def million_games() -> None:
    print("A million games of `evaluate`")
    for game, (agent, against) in itertools.product(
        GAMES, [("basic", "random"), ("basic", "basic"), ("counter", "basic")]
    ):
        lingerstone.evaluate(agent, game, against, deals=2)
        started = time.perf_counter()
        lingerstone.evaluate(agent, game, against, deals=250_000)
        print(
            f"  {game} {agent:8} against {against:7} {time.perf_counter() - started:5.1f} s",
            flush=True,
        )


def batch() -> None:
    ours = {game: batch_steps(game, 1024) for game in GAMES}
    show_beside_peer("Batch steps, 1,024 games", {"Pgx leduc_holdem": pgx_steps(1024), **ours})


def aec() -> None:
    peer = aec_steps(pettingzoo.make("aec", "classic/leduc_holdem-v4"))
    ours = {game: aec_steps(lingerstone.make_env(game)) for game in GAMES}
    show_beside_peer("AEC steps", {"PettingZoo leduc_holdem": peer, **ours})


def single() -> None:
    ours = {game: gymnasium_steps(GYM_IDS[game]) for game in GAMES}
    show_beside_peer("gymnasium.make steps", {"CartPole": gymnasium_steps("CartPole-v1"), **ours})


def faces() -> None:
    for game in GAMES:
        works = {
            "make_batch": batch_steps(game, 1024),
            "make_batch, keep_records": batch_steps(game, 1024, keep_records=True),
            "make_vec against basic": vector_steps(game, 1024),
            "the same, less its resets": vector_steps(game, 1024, count_resets=False),
            "make_sb3_env against basic": sb3_steps(game, 1024),
        }
        show_beside_peer(f"Steps of 1,024 games of {game}", works)


def long_episodes() -> None:
    print("What ten times the deals in a match cost a user's agent")
    for game in GAMES:
        found = [*rates({str(n): episodes(game, n) for n in (10, 100, 1000)}, rounds=3).values()]
        print(
            f"  {game} 10 to 100: {found[0] / found[1]:.1f}x, to 1,000: {found[1] / found[2]:.1f}x"
        )


def rollouts() -> None:
    ours = {game: playouts(game) for game in GAMES}
    show_beside_peer(
        "Cards in random playouts", {"OpenSpiel oh_hell": openspiel_playouts(), **ours}
    )


if __name__ == "__main__":
    pin_to_one_core()
    for part in (
        batch,
        aec,
        single,
        faces,
        long_episodes,
        rollouts,
        scaling,
        limit,
        million_games,
    ):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
