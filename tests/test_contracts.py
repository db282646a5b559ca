"""Other libraries' contracts, where possible beside their own plain implementations."""

import copy
import dataclasses
import sys
import tracemalloc
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from helpers import GAMES, GYM_IDS, random_actions, start
from hypothesis import given, settings
from hypothesis import strategies as st
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecMonitor

import lingerstone
from lingerstone import InputError, make_sb3_env

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SIZE = 3
SEED = st.integers(0, 2**32)
OPTIONS = st.sampled_from([{}, {"dealer": 1}, {"dealer": None}])
CAUTIOUS = "examples.own_agent:Cautious"
OPPONENTS = st.sampled_from(
    ["basic", "greedy+random+counter", {"random": 1, "counter": 2}, CAUTIOUS]
)
ARGUMENTS = st.fixed_dictionaries(
    {
        "opponents": OPPONENTS,
        "illegal": st.sampled_from(["forfeit", "random"]),
        "seat": st.sampled_from([None, 2]),
        "max_episode_steps": st.sampled_from([None, None, 1, 3]),
        "render_mode": st.just("ansi"),
        "deals": st.sampled_from([1, 2]),
    }
)
TABLES = st.sampled_from([("linger_longer", {}), ("rolling_stone", {"max_plays": 14})])
STEPS = st.tuples(st.just("steps"), st.integers(1, 7), st.sampled_from([0, 0, 0.2]))
QUESTIONS = ["action_masks", "state", "opponent_names", "render"]
ATTRIBUTES = ["rules", "seat", "render_mode", "opponents", "observation_space", "action_space"]


def same(ours, theirs):
    assert data_equivalence(ours, theirs, exact=True)


def seeds_of_a_batch(seed):
    """Other libraries' vectors count up from one seed, so they are given these in its place."""
    batch = lingerstone.make_batch("rolling_stone", SIZE, seed)
    batch.reset()
    return batch.seeds.tolist()


def some_actions(masks, chooser, share_astray):
    astray = chooser.random(SIZE) < share_astray
    return np.where(astray, chooser.integers(52, size=SIZE), random_actions(masks, chooser))


VECTOR_CALLS = st.one_of(
    STEPS,
    STEPS,
    st.tuples(
        st.just("reset"),
        st.none() | SEED | st.lists(st.none() | SEED, min_size=SIZE, max_size=SIZE),
        OPTIONS,
        st.none() | st.lists(st.booleans(), min_size=SIZE, max_size=SIZE).filter(any),
    ),
    st.tuples(st.just("call"), st.sampled_from(QUESTIONS)),
    st.tuples(st.just("get_attr"), st.sampled_from(ATTRIBUTES)),
    st.tuples(st.just("set_attr"), st.just("opponents"), OPPONENTS),
    st.tuples(st.just("set_attr"), st.just("label"), st.sampled_from(["a", ["a", "b", "c"]])),
    st.just(("render",)),
)


@settings(max_examples=200)
@given(
    TABLES,
    ARGUMENTS,
    st.sampled_from(AutoresetMode),
    st.lists(VECTOR_CALLS, min_size=6, max_size=14),
)
def test_the_vector_does_what_gymnasiums_own_does(table, arguments, mode, calls):
    name, arguments = GYM_IDS[table[0]], arguments | table[1]
    ours = gymnasium.make_vec(name, SIZE, autoreset_mode=mode, **arguments)
    theirs = gymnasium.make_vec(name, SIZE, "sync", {"autoreset_mode": mode}, **arguments)

    def both(method, *given, **named):
        answers = [getattr(ours, method)(*given, **copy.deepcopy(named))]
        if isinstance(named.get("seed"), int):
            named["seed"] = seeds_of_a_batch(named["seed"])
        answers.append(getattr(theirs, method)(*given, **named))
        if "final_info" in (infos := answers[1][-1] if method == "step" else {}):
            infos["illegal"] |= infos["final_info"]["illegal"]  # ours stays set as the game resets
        same(*answers)
        return answers[0]

    both("reset", seed=0)
    chooser = np.random.default_rng(0)
    for method, *given_ in calls:
        if method == "steps":
            for _ in range(given_[0]):
                outcome = both("step", some_actions(ours.action_masks(), chooser, given_[1]))
                if mode == AutoresetMode.DISABLED and (ended := outcome[2] | outcome[3]).any():
                    with pytest.raises(InputError, match=r"is over|max_episode_steps"):
                        ours.step(ours.action_masks().argmax(axis=1))
                    both("reset", options={"reset_mask": ended})
        elif method == "reset":
            seed, options, mask = given_
            mask = {} if mask is None else {"reset_mask": np.array(mask)}
            both("reset", seed=seed, options=options | mask)
        elif method == "get_attr":
            assert ours.get_attr(*given_) == theirs.get_attr(*given_)
        else:
            both(method, *given_)
            if method == "set_attr":
                assert ours.get_attr(given_[0]) == theirs.get_attr(given_[0])
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    both("close")


INDICES = st.sampled_from([None, 1, -1, [2, 0], []])
SB3_CALLS = st.one_of(
    STEPS,
    STEPS,
    st.just(("reset",)),
    st.tuples(st.just("seed"), SEED),
    st.tuples(st.just("set_options"), OPTIONS | st.lists(OPTIONS, min_size=SIZE, max_size=SIZE)),
    st.tuples(st.just("env_method"), st.sampled_from(QUESTIONS), INDICES),
    st.tuples(st.just("get_attr"), st.sampled_from(ATTRIBUTES), INDICES),
    st.tuples(st.just("set_opponents"), OPPONENTS),
    st.tuples(st.just("set_attr"), st.just("label"), SEED, st.sampled_from([None, 1, [2, 0]])),
    st.tuples(st.just("has_attr"), st.sampled_from(["action_masks", "label", "nothing"])),
    st.tuples(st.just("env_is_wrapped"), st.sampled_from([Monitor, VecMonitor]), INDICES),
    st.just(("get_images",)),
)


@settings(max_examples=200)
@given(TABLES, ARGUMENTS, st.lists(SB3_CALLS, min_size=6, max_size=14))
def test_the_sb3_vector_does_what_sb3s_own_does(table, arguments, calls):
    ours = make_sb3_env(table[0], SIZE, seed=0, **arguments, **table[1])
    single = partial(gymnasium.make, GYM_IDS[table[0]], **arguments, **table[1])
    theirs, chooser = make_vec_env(single, SIZE, seed=0), np.random.default_rng(0)
    pair = ours, theirs
    theirs._seeds = seeds_of_a_batch(0)
    for method, *given_ in [("reset",), *calls]:
        if method == "seed":
            theirs._seeds = seeds_of_a_batch(*given_)
            assert ours.seed(*given_) == theirs._seeds
        elif method == "steps":
            for _ in range(given_[0]):
                actions = some_actions(ours.action_masks(), chooser, given_[1])
                outcomes = [one.step(actions) for one in pair]
                for info in (*outcomes[0][3], *outcomes[1][3]):
                    info.get("episode", {}).pop("t", None)
                np.testing.assert_equal(*outcomes)
                same(*((dict(seen), rewards, done) for seen, rewards, done, _ in outcomes))
        elif method == "env_method":
            same(*(one.env_method(given_[0], indices=given_[1]) for one in pair))
        elif method == "set_opponents":
            ours.set_attr("opponents", *given_)
            theirs.env_method("set_opponents", *given_)
        else:
            np.testing.assert_equal(*(getattr(one, method)(*given_) for one in pair))
            if method == "set_attr":
                assert ours.get_attr("label", given_[2]) == theirs.get_attr("label", given_[2])
        assert ours.reset_infos == theirs.reset_infos


def test_sb3_gets_episode_statistics_seats_and_frames(tmp_path):
    model = MaskablePPO("MultiInputPolicy", make_sb3_env("linger_longer", 4), n_steps=16, seed=0)
    model.learn(64)
    assert {episode["r"] for episode in model.ep_info_buffer} <= {-1, 3} and model.ep_info_buffer
    envs = make_sb3_env("linger_longer", 4, seat=2, seed=0)
    envs = VecMonitor(envs, "log", info_keywords=("seat",))
    envs.reset()
    for _ in range(8):
        envs.step(np.argmax(envs.env_method("action_masks"), axis=1))
    assert (tmp_path / "log.monitor.csv").read_text().splitlines()[2].endswith(",2")
    envs = make_sb3_env("rolling_stone", 2, render_mode="rgb_array")
    envs.reset()
    assert envs.render().shape == (2 * 736, 1024, 3)


def test_what_cannot_be_set_is_refused():
    envs = make_sb3_env("rolling_stone", 8, opponents="random")
    for name in ("players", "seat", "rules", "render_mode", "illegal"):
        with pytest.raises(InputError, match=f"{name} cannot be set"):
            envs.set_attr(name, 1)
    with pytest.raises(InputError, match="for all at once"):
        envs.set_attr("opponents", "counter", [0])
    with pytest.raises(InputError, match="unknown agent"):
        envs.set_attr("opponents", "nobody")
    envs.reset()
    assert envs.opponent_names() == ["random"] * 8


@pytest.mark.parametrize("game", GAMES)
def test_torchrl_wraps_the_gymnasium_environment(game):
    from torchrl.envs import GymEnv

    assert GymEnv(GYM_IDS[game]).rollout(2)["next", "reward"].ndim == 2
    with pytest.raises(ValueError, match="did you mean 'players'"):
        gymnasium.make(GYM_IDS[game], player=3)


@pytest.mark.parametrize("game", ["linger_longer", "rolling_stone(max_plays=12)"])
def test_openspiel_writes_a_playthrough(game):
    import pyspiel
    from open_spiel.python.algorithms import generate_playthrough

    import lingerstone.envs.openspiel  # noqa: F401

    assert "IsTerminal() = True" in generate_playthrough.playthrough(
        f"lingerstone_{game}", None, seed=0
    )
    loaded = pyspiel.load_game(f"lingerstone_{game}")
    public = pyspiel.IIGObservationType(False, True, pyspiel.PrivateInfoType.NONE)
    assert loaded.make_py_observer(public) is None
    assert copy.deepcopy(loaded).rules == copy.copy(loaded).rules == loaded.rules


def test_a_missing_extra_is_an_import_error_too(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspiel", None)
    monkeypatch.delitem(sys.modules, "lingerstone.envs.openspiel", raising=False)
    with pytest.raises(ImportError, match="'openspiel' extra") as caught:
        import lingerstone.envs.openspiel  # noqa: F401
    assert isinstance(caught.value, ValueError)


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy])
def test_a_copy_of_any_face_is_independent(clone):
    single = gymnasium.make(GYM_IDS["rolling_stone"]).unwrapped
    vector, sb3 = gymnasium.make_vec(GYM_IDS["rolling_stone"], 2), make_sb3_env("rolling_stone", 2)
    for env in (single, vector, sb3):
        env.reset()
        twin, before = clone(env), env.state()
        outcome = twin.step(twin.action_masks().argmax(axis=-1))
        same(env.state(), before)
        same(env.step(env.action_masks().argmax(axis=-1))[:3], outcome[:3])
    env = start("linger_longer")
    twin, record = clone(env), start("linger_longer").record()
    env.reset()
    assert twin.record() == record


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: gymnasium.make_vec(GYM_IDS["linger_longer"], 2).reset(options=5),
        lambda: gymnasium.make_vec(GYM_IDS["linger_longer"], 2).reset(
            options={"reset_mask": [1, 0]}
        ),
        lambda: gymnasium.make_vec(GYM_IDS["linger_longer"], 2).reset(seed="12"),
        lambda: gymnasium.make_vec(GYM_IDS["linger_longer"], 2).step([[1], [2, 3]]),
        lambda: gymnasium.make_vec(GYM_IDS["linger_longer"], 2, max_episode_steps=0),
        lambda: gymnasium.make(GYM_IDS["linger_longer"]).unwrapped.reset(options=[]),
        lambda: make_sb3_env("linger_longer", 2).get_attr("rules", [2]),
        lambda: make_sb3_env("linger_longer", 2, seed=-1),
        lambda: start("linger_longer").observe([]),
        lambda: start("linger_longer").view([]),
        lambda: start("linger_longer").action_space("player_9"),
        lambda: start("linger_longer").view().sample_batch(0),
        lambda: lingerstone.Game(dataclasses.replace(start("linger_longer").rules, players=8), 0),
        lambda: lingerstone.observation_slices(-1),
        lambda: lingerstone.Record.of(start("linger_longer")),
        lambda: lingerstone.Record.of(start("linger_longer").game, 4),
        lambda: lingerstone.Record.from_json(None),
        lambda: lingerstone.write_records("a", [start("linger_longer")]),
        lambda: lingerstone.write_records(None, []),
        lambda: next(lingerstone.read_records(None)),
        lambda: lingerstone.make_position("linger_longer", 4),
        lambda: lingerstone.tournament("basic", "linger_longer"),
        lambda: lingerstone.train(5),
        lambda: lingerstone.sweep("linger4", grid={"seed": 5}),
    ],
)
def test_misuse_raises_the_promised_error(misuse):
    with pytest.raises(InputError):
        misuse()


def test_a_large_vector_costs_about_what_a_batch_does():
    peaks = []
    for make in (
        partial(lingerstone.make_batch, "rolling_stone"),
        partial(gymnasium.make_vec, GYM_IDS["rolling_stone"]),
    ):
        make(2).reset()
        tracemalloc.start()
        (envs := make(20_000)).reset()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
    small = gymnasium.make_vec(GYM_IDS["rolling_stone"], 3)
    assert small.observation_space == batch_space(small.single_observation_space, 3)
    assert small.observation_space.sample() in small.observation_space
    assert envs.observation_space["observation"].shape == (20_000, 583)
