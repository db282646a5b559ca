"""Living in somebody's process: its numba, its torch, its threads, its forks and its cache."""

import multiprocessing
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import gymnasium
import numba
import numpy as np
import pytest
import sympy
import torch
from gymnasium.utils.env_checker import data_equivalence
from helpers import GAMES, GYM_IDS, child_environment, python, random_actions

import lingerstone
from lingerstone import InputError, evaluate, make_batch
from lingerstone.envs.engine import jit

pytestmark = pytest.mark.program


def test_other_peoples_numba_code_still_compiles():
    x = sympy.Symbol("x")
    assert numba.njit(sympy.lambdify(x, x * x, "math"))(2.0) == 4.0


@pytest.mark.parametrize(("decorator", "is_called"), [(jit.cold, True), (jit.inline, False)])
def test_a_cold_helper_is_called_and_never_copied_into_its_caller(decorator, is_called):
    @decorator
    def seldom(array):
        array[0] += 1

    caller = numba.njit(lambda array: seldom(array))
    counter = np.zeros(1, np.int64)
    caller(counter)
    [code] = caller.inspect_llvm().values()
    calls = [line for line in code.splitlines() if "call " in line and "6seldom" in line]
    assert counter[0] == 1 and bool(calls) == is_called


def test_without_the_compiler_it_says_why_it_cannot_work():
    command = [sys.executable, "-m", "lingerstone", "evaluate", "basic", "--game", "linger_longer"]
    environment = child_environment(NUMBA_DISABLE_JIT="1")
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.startswith("Error: ")
    assert "unset NUMBA_DISABLE_JIT" in done.stderr


def test_the_engine_runs_with_numbas_bounds_checks():
    code = "import lingerstone; print(lingerstone.evaluate('basic', 'linger_longer', deals=20))"
    environment = child_environment(NUMBA_BOUNDSCHECK="1")
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert printed.strip() == str(evaluate("basic", "linger_longer", deals=20))


def test_no_torch_setting_matters_to_a_trained_agent():
    expected = evaluate("pretrained", "rolling_stone", deals=20)
    with torch.autocast("cpu"), torch.device("meta"), torch.inference_mode():
        assert evaluate("pretrained", "rolling_stone", deals=20) == expected


@pytest.mark.parametrize("face", ["batch", "vector", "sb3"])
def test_two_threads_on_one_environment_take_turns(face):
    envs = {
        "batch": partial(make_batch, "rolling_stone", 20_000),
        "vector": partial(gymnasium.make_vec, GYM_IDS["rolling_stone"], 20_000, illegal="raise"),
        "sb3": partial(lingerstone.make_sb3_env, "rolling_stone", 20_000, illegal="raise"),
    }[face]()
    envs.reset()
    together = threading.Barrier(2)

    def step(cards):
        together.wait()
        try:
            return bool(envs.step(cards))
        except InputError:
            return False

    with ThreadPoolExecutor(2) as threads:
        for _ in range(6):
            twin = envs.__copy__()
            cards = (envs.current().action_mask if face == "batch" else envs.action_masks()).argmax(
                1
            )
            assert sorted(threads.map(step, [cards, cards])) == [False, True]
            twin.step(cards)
            assert np.array_equal(envs.state(), twin.state())


def play_a_while(make, threads):
    envs, chooser, seen = make(threads=threads), np.random.default_rng(0), []
    first = envs.reset(seed=1)
    masks = first.action_mask if isinstance(first, lingerstone.Step) else envs.action_masks()
    for _ in range(70):
        seen = envs.step(random_actions(masks, chooser))
        masks = seen.action_mask if isinstance(seen, lingerstone.Step) else envs.action_masks()
    return tuple(seen), envs.state()


@pytest.mark.parametrize(
    "make",
    [
        partial(make_batch, "rolling_stone", 3100, keep_records=True),
        partial(make_batch, "linger_longer", 2500, opponents={1: "pretrained"}, skip_forced=True),
        partial(
            gymnasium.make_vec, GYM_IDS["linger_longer"], 3100, opponents=["random", "counter"]
        ),
    ],
)
def test_results_do_not_depend_on_the_number_of_threads(make):
    assert data_equivalence(play_a_while(make, 1), play_a_while(make, 3), exact=True)


@pytest.mark.parametrize("game", GAMES)
def test_evaluation_does_not_depend_on_the_number_of_threads(game):
    for agent, deals in (("counter", 3000), ("search:samples=5", 20)):
        assert evaluate(agent, game, "random", deals) == evaluate(
            agent, game, "random", deals, threads=3
        )


def test_one_illegal_card_refuses_a_step_on_every_thread():
    batch = make_batch("rolling_stone", 4096, threads=4)
    step, before = batch.reset(), batch.state()
    cards = step.action_mask.argmax(axis=1)
    cards[-1] = step.action_mask[-1].argmin()
    with pytest.raises(InputError, match="game 4095"):
        batch.step(cards)
    assert np.array_equal(batch.state(), before)


def test_small_batches_stay_on_one_thread_and_large_ones_do_not(monkeypatch):
    parts = []
    run = lambda calls: parts.append(len(calls)) or [call() for call in calls]  # noqa: E731
    monkeypatch.setattr("lingerstone.envs.batched.stepper.run_together", run)
    for size in (2000, 3100):
        make_batch("linger_longer", size, threads=8).reset()
    assert parts == [3]


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_child_steps_on_threads_too():
    batch = make_batch("rolling_stone", 4096, threads=2)
    cards = batch.reset().action_mask.argmax(axis=1)
    child = multiprocessing.get_context("fork").Process(
        target=batch.step, args=[cards], daemon=True
    )
    child.start()
    child.join(30)
    assert child.exitcode == 0


DAMAGE_THE_CACHE = """
import contextlib, errno, importlib, io, os, pathlib, shutil, threading
import lingerstone
from lingerstone.agents.scripted.policies import greedy
from lingerstone.envs.core import kernels
from lingerstone.envs.engine import cache
from lingerstone.helpers import compiling

def run():
    '''As a new process would, but sparing the helpers their compiling. Says if it compiled.'''
    importlib.reload(kernels)
    vars(greedy).pop("_compiled", None)
    cache._explain_pause.cache_clear()
    compiling._explained = threading.Lock()
    with contextlib.redirect_stderr(io.StringIO()) as said:
        env = lingerstone.make_env("linger_longer")
        env.reset(seed=0)
        env.step(lingerstone.make_agent("greedy").act(env.view()))
        result = env.record(), env.last()[0]["observation"].tolist()
    return result, bool(said.getvalue())

right, _ = run()
files = sorted(pathlib.Path(os.environ["NUMBA_CACHE_DIR"]).rglob("*.*"))
assert run() == (right, False) and len(files) >= 5
for path in files:
    sound, third = path.read_bytes(), path.stat().st_size // 3
    for damaged in (b"", sound[:-third], sound[:third] + bytes(third) + sound[2 * third :]):
        path.write_bytes(damaged)
        assert run() == (right, True), path
assert run() == (right, False)

def refuse(path, *_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")

pathlib.Path.write_bytes = pathlib.Path.mkdir = refuse
assert run() == (right, False)  # read-only
for path in files:
    path.unlink()
assert run() == (right, True)  # full
print(*os.listdir(files[0].parent), "sound")
"""


def test_a_damaged_read_only_or_full_cache_still_gives_the_right_result(tmp_path):
    environment = child_environment(NUMBA_CACHE_DIR=str(tmp_path / "cache"))
    assert python("-c", DAMAGE_THE_CACHE, env=environment) == "sound\n"


def test_unlike_processors_have_folders_of_their_own(tmp_path):
    program = "from lingerstone.envs.core.kernels import forfeit; import lingerstone, numpy; "
    program += "forfeit(numpy.zeros(1, lingerstone.envs.engine.state.STATE))"
    for name in ({}, {"NUMBA_CPU_NAME": "generic"}):
        python(
            "-c", program, env=child_environment(NUMBA_CACHE_DIR=str(tmp_path / "cache"), **name)
        )
    assert [len(list(one.iterdir())) for one in (tmp_path / "cache/lingerstone").iterdir()] == [
        1,
        1,
    ]
