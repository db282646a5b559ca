"""Users' agents, tables and pools, and the batch that their own learners run on."""

import copy
import gc
import json
import pickle
from collections import Counter

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import data_equivalence
from helpers import DATA, GAMES, GYM_IDS, SEEDS, play_randomly, random_actions, start, tables
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

import lingerstone
from lingerstone import InputError, TorchAgent, Views, evaluate, make_agent, make_batch


def pick(mask, history):
    """A legal card that depends on the history too."""
    legal = np.flatnonzero(mask)
    return legal[int(history.astype(int).sum()) % len(legal)]


class OneByOne:
    name = "mine"

    def act(self, view):
        return pick(view.action_mask, Views.of(view).history(5)[0])


class Together:
    name = "mine"

    def __init__(self):
        self.sizes = []

    def act_batch(self, views):
        assert (views.action_mask.sum(axis=1) > 1).all()
        self.sizes.append(len(views))
        return torch.tensor(list(map(pick, views.action_mask, views.history(5))))


MODULE = """
import numpy as np

class Mine:
    def __init__(self, path: str = "", temperature=1, seed=0, careful=False):
        self.given = path, temperature, careful
        self.seed = seed

    def act_batch(self, views):
        return views.action_mask.argmax(axis=1)
"""


@pytest.fixture
def module(write_module):
    write_module("batched", MODULE)


@pytest.mark.parametrize("game", GAMES)
def test_an_agent_plays_the_same_games_through_act_and_act_batch(game):
    assert evaluate(OneByOne(), game, "random", 30) == evaluate(Together(), game, "random", 30)
    assert evaluate("basic", game, OneByOne(), 20) == evaluate("basic", game, Together(), 20)
    vectors = [gymnasium.make_vec(GYM_IDS[game], 6, opponents=a()) for a in (OneByOne, Together)]
    assert data_equivalence(*(one.reset(seed=0) for one in vectors), exact=True)
    for _ in range(40):
        cards = vectors[0].action_masks().argmax(axis=1)
        assert data_equivalence(*(one.step(cards) for one in vectors), exact=True)


@pytest.mark.parametrize("name", ["random", "basic", "counter", "pretrained"])
def test_our_agents_answer_a_batch_as_they_would_its_views_in_turn(name):
    batch = make_batch("rolling_stone", 50)
    batch.reset()
    views, agent = batch.views(), make_agent(name, 3)
    assert make_agent(name, 3).act_batch(views).tolist() == [agent.act(view) for view in views]


def test_batches_stay_full_while_long_deals_finish(monkeypatch):
    monkeypatch.setattr("lingerstone.evaluation.duplicate.GAMES_AT_ONCE", 100)
    agent = Together()
    evaluate(agent, "rolling_stone", "counter", 500)
    assert sum(size for size in agent.sizes if size > 90) > 0.8 * sum(agent.sizes)


def test_no_call_holds_two_hands_of_one_deal():
    class Watches(Together):
        def act_batch(self, views):
            shown = [view.shown for view in views]  # with these two deals, it tells them apart
            assert len(set(shown)) == len(shown)
            return super().act_batch(views)

    evaluate(agent := Watches(), "linger_longer", "random", 2)
    assert max(agent.sizes) == 2


@pytest.mark.parametrize("method", ["act", "act_batch"])
def test_a_subclass_of_a_wrapper_is_asked_through_what_it_overrides(method):
    plain = {"act": OneByOne, "act_batch": Together}[method]
    subclass = type("Mine", (TorchAgent,), {method: getattr(plain, method), "sizes": []})
    agent = subclass(torch.nn.Linear(583, 52), name="mine")
    assert evaluate(agent, "linger_longer", deals=30) == evaluate(
        plain(), "linger_longer", deals=30
    )


def expected_history(view, length):
    rows, players = [], view.rules.players
    for kind, seat, cards in view.history:
        if kind == "deal":
            place = 0
        elif kind == "play":
            rows.append([(seat - view.seat) % players, cards[0], place, 0, -1, -1, 0])
            place += 1
        elif kind in ("trick", "pick_up"):
            rows[-1][3:5], place = (1 + (kind == "pick_up"), (seat - view.seat) % players), 0
        elif kind == "draw" and cards:
            rows[-1][5] = cards[0]
        elif kind in ("win", "limit"):
            rows[-1][6] = 1
    return ([[-1] * 7] * length + rows)[len(rows) :]


@settings(max_examples=40)
@given(tables(), SEEDS, st.integers(0, 700))
def test_views_hold_what_each_view_holds_and_outlast_later_steps(table, seed, length):
    batch, chooser = make_batch(table[0], 3, seed, **table[1]), np.random.default_rng(seed)
    step, kept = batch.reset(), []
    for turn in range(350):
        views = batch.views()
        if turn % 70 == 69:
            kept.append((views, step))
        step = batch.step(random_actions(step.action_mask, chooser))
    for views, step in kept:
        assert data_equivalence((views.observation, views.action_mask, views.seat), step[:3])
        assert views.history(length).tolist() == [expected_history(one, length) for one in views]
        assert (views[-1].observation == step.observation[2]).all()


def test_views_need_history_from_the_start_and_say_so():
    batch = make_batch("linger_longer", 4)
    batch.step(batch.reset().action_mask.argmax(axis=1))
    with pytest.raises(InputError, match="keep_records=True"):
        batch.views()
    batch.reset()
    assert len(batch.views()) == 4


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda views: 1 / 0, "raised ZeroDivisionError in act_batch"),
        (lambda views: None, "expected 8 actions"),
        (lambda views: [[1], [2, 3]], "expected 8 actions"),
        (lambda views: views.action_mask.argmax(1) * 1.0, "integer card ids"),
        (lambda views: views.action_mask.argmax(1) + 64, "is not a card"),
        (lambda views: -views.action_mask.argmax(1) - 1, "is not a card"),
        (lambda views: views.action_mask.argmin(1), "broke the rules in view 0 of 8"),
        (lambda views: views.action_mask.fill(1) or [0] * len(views), "broke the rules"),
    ],
)
def test_a_batch_agents_answers_are_checked(answer, message):
    agent = type("Faulty", (), {"act_batch": staticmethod(answer)})()
    envs = gymnasium.make_vec(GYM_IDS["rolling_stone"], 8, opponents=agent, seat=1)
    with pytest.raises(lingerstone.AgentError, match=f"agent Faulty .*{message}"):
        envs.reset(seed=0)


def test_a_batch_agent_goes_wherever_an_agent_goes(module, cli, tmp_path):
    spec, game = "batched:Mine:path=1.0,temperature=0.5", ("--game", "linger_longer")
    assert make_agent(spec + ",careful=True").original.given == ("1.0", 0.5, True)
    out = cli("evaluate", "basic", *game, "--against", f"{spec},random", "--deals", 2, "--json").out
    assert [result["against"] for result in json.loads(out)["results"]] == [spec, "random"]
    assert spec in cli("tournament", spec, "basic", *game, "--deals", 2, "--workers", 1).out
    played = cli("play", *game, "--against", spec, "--hint", spec, "--record", "g", typed="hint\n")
    assert f"{spec} would play" in played.out
    lingerstone.write_records("whole", lingerstone.Record.of(play_randomly(start(game[1]).game)))
    cli("replay", "whole", "--html", "page.html", "--agent", spec)
    assert "batched:Mine" in (tmp_path / "page.html").read_text()
    with pytest.raises(InputError, match="did you mean 'temperature'"):
        make_agent("batched:Mine:temprature=1")


def test_a_seeded_opponent_gets_its_seed_from_each_environment(module):
    def seed_given(seed):
        env = gymnasium.make(GYM_IDS["linger_longer"], opponents="batched:Mine").unwrapped
        env.reset(seed=seed)
        [opponent] = env._games.arena.roster.members.values()
        return opponent.bot.original.seed

    assert len({seed_given(seed) for seed in (1, 2, 3, 1)}) == 3


def test_a_torch_module_plays_its_best_legal_card_in_evaluation_mode():
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Dropout(0.9), torch.nn.Linear(583, 52))
    batch = make_batch("rolling_stone", 20)
    step = batch.reset()
    logits = module[1](torch.tensor(step.observation).float()).detach().numpy()
    best = np.where(step.action_mask, logits, -np.inf).argmax(axis=1)
    with torch.autocast("cpu"):
        assert TorchAgent(module).act_batch(batch.views()).tolist() == best.tolist()
    assert module[0].training and sum(TorchAgent(module).scores(batch.views()[0]).values()) > 0.999
    sampler = TorchAgent(module, temperature=1)
    assert evaluate(sampler, "rolling_stone", deals=20) == evaluate(
        sampler, "rolling_stone", deals=20
    )
    with pytest.raises(InputError, match=r"logits of shape \[\d+, 52\], not \[\d+, 13\]"):
        evaluate(TorchAgent(torch.nn.Linear(583, 13)), "rolling_stone", deals=2)
    with pytest.raises(InputError, match="TorchAgent"):
        evaluate(module, "rolling_stone")


@pytest.mark.parametrize("algorithm", ["MaskablePPO", "PPO", "DQN"])
def test_an_sb3_model_is_an_agent_and_its_file_is_explained(algorithm):
    import sb3_contrib
    import stable_baselines3

    kind = getattr(sb3_contrib, algorithm, None) or getattr(stable_baselines3, algorithm)
    small = {"buffer_size": 10} if algorithm == "DQN" else {"n_steps": 32}
    model = kind("MultiInputPolicy", lingerstone.make_sb3_env("linger_longer", 2), **small)
    agent, batch = lingerstone.SB3Agent(model), make_batch("linger_longer", 30)
    step = batch.reset()
    if algorithm == "MaskablePPO":
        seen = {"observation": step.observation, "action_mask": step.action_mask}
        own, _ = model.predict(seen, action_masks=step.action_mask, deterministic=True)
        assert agent.act_batch(batch.views()).tolist() == own.tolist()
    assert evaluate(agent, "linger_longer", deals=5).agent == algorithm
    model.save("model.zip")
    with pytest.raises(InputError, match=r"Stable-Baselines3 model.*SB3Agent"):
        make_agent("model.zip")


def going_left(record, name):
    at = record.seats.index(name)
    return record.seats[at + 1 :] + record.seats[:at]


def test_a_table_seats_each_agent_going_left(cli):
    table, game = ("basic", "counter", "random"), "linger_longer"
    result = evaluate("greedy", game, list(table), 50)
    assert result == evaluate("greedy", game, "basic + counter+random", 50)
    assert result.against == "basic+counter+random"
    assert evaluate("greedy", game, ["basic"] * 3, 50) == evaluate("greedy", game, "basic", 50)
    cli(
        "evaluate",
        "greedy",
        "--game",
        game,
        "--against",
        result.against,
        "--deals",
        2,
        "--record",
        "a",
    )
    cli("play", "--game", game, "--against", result.against, "--seat", 1, "--record", "b")
    assert [going_left(one, "greedy") for one in lingerstone.read_records("a")] == [table] * 8
    assert going_left(next(lingerstone.read_records("b")), "Human") == table
    env = gymnasium.make(GYM_IDS[game], opponents=result.against).unwrapped
    for seed in range(6):
        env.reset(seed=seed)
        assert going_left(env.record(), f"player_{env.seat}") == table
        assert env.opponent_names() == result.against
    with pytest.raises(InputError, match="one opponent or 3, not 2"):
        evaluate("greedy", game, "basic+random")


def test_a_pool_is_drawn_by_its_weights_and_never_shows_in_an_observation():
    pool = {"basic": 7, "counter+basic+random": 2, "greedy": 1, "random": 0}
    envs = gymnasium.make_vec(GYM_IDS["linger_longer"], 5000, opponents=pool, seat=0)
    plain = gymnasium.make_vec(GYM_IDS["linger_longer"], 5000, seat=0)
    assert data_equivalence(envs.reset(seed=0), plain.reset(seed=0), exact=True)
    drawn = Counter(envs.opponent_names())
    assert set(drawn) == set(pool) - {"random"}
    assert chisquare([drawn[name] for name in list(pool)[:3]], [3500, 1000, 500]).pvalue > 1e-3
    for weights in ({"basic": -1}, {"basic": 0}, {"basic": float("nan")}, {"basic": "1"}, {}):
        with pytest.raises(InputError, match="weight"):
            envs.set_opponents(weights)


@pytest.mark.parametrize("newcomer", ["greedy", Together()])
def test_a_changed_pool_takes_over_as_each_episode_ends(newcomer):
    envs = gymnasium.make_vec(GYM_IDS["rolling_stone"], 16, autoreset_mode="SameStep")
    envs.reset(seed=0)
    envs.step(envs.action_masks().argmax(axis=1))
    envs.set_opponents(newcomer)
    endings, name = np.zeros(16, int), getattr(newcomer, "name", newcomer)
    while endings.min() < 2:
        assert envs.opponent_names() == [name if ended else "basic" for ended in endings]
        assert envs.opponent_names(finished=True) == [
            ["", "basic", name][min(n, 2)] for n in endings
        ]
        endings += np.logical_or(*envs.step(envs.action_masks().argmax(axis=1))[2:4])
    envs.set_opponents("random")
    assert len(envs._games.arena.roster.members) == 2  # those that left are forgotten


def test_an_opponent_that_has_left_no_longer_slows_the_games():
    envs = gymnasium.make_vec(GYM_IDS["linger_longer"], 4, opponents=OneByOne())
    envs.reset(seed=0)
    envs.set_opponents("basic")
    for _ in range(12):
        envs.step(envs.action_masks().argmax(axis=1))
    assert not envs._games.arena.roster.in_python


def test_an_episode_cut_short_is_the_last_one_finished():
    arguments = {"opponents": ["basic", "greedy"], "max_episode_steps": 2, "keep_records": True}
    envs = gymnasium.make_vec(GYM_IDS["rolling_stone"], 8, autoreset_mode="SameStep", **arguments)
    envs.reset(seed=0)
    drawn = envs.opponent_names()
    for _ in range(2):
        envs.step(envs.action_masks().argmax(axis=1))
    assert envs.opponent_names(finished=True) == drawn != envs.opponent_names()
    assert envs.record(0).ending == "unfinished" and envs.record(0).replay().plays >= 2


def test_a_table_may_begin_with_a_file_that_has_arguments_and_a_temperature_may_be_set():
    spec = f"{DATA}/agent-v1.safetensors"
    assert (
        evaluate("basic", "linger_longer", f"{spec}:temperature=1+basic+random", 2).against.count(
            "+"
        )
        == 2
    )
    agent = make_agent(spec)
    cold, agent.temperature = evaluate(agent, "linger_longer", deals=200), 1
    hot = evaluate(f"{spec}:temperature=1", "linger_longer", deals=200)
    assert evaluate(agent, "linger_longer", deals=200).win_rate == hot.win_rate != cold.win_rate


@settings(max_examples=50)
@given(tables(), SEEDS)
def test_states_and_final_observations_are_those_of_single_environments(table, seed):
    batch, chooser = make_batch(table[0], 3, seed, **table[1]), np.random.default_rng(seed)
    step = batch.reset()
    envs = [start(table[0], one, **table[1]) for one in batch.seeds]
    for _ in range(50):
        assert batch.state().tolist() == [env.state().tolist() for env in envs]
        step = batch.step(cards := random_actions(step.action_mask, chooser))
        for env, card in zip(envs, cards, strict=True):
            env.step(card)
        rows, finals = batch.final_observations()
        assert rows.tolist() == [row for row, env in enumerate(envs) if env.game.is_over]
        for row, final in zip(rows, finals, strict=True):
            seen = [envs[row].observe(name)["observation"] for name in envs[row].possible_agents]
            assert np.array_equal(final, seen)
            envs[row].reset()


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize(
    "opponents", [{1: "greedy", 3: {"counter": 1}}, [None, "greedy", None, "counter"]]
)
def test_a_batch_asks_only_for_the_callers_real_decisions(game, opponents):
    batch = make_batch(game, 20, opponents=opponents, skip_forced=True, autoreset=False, deals=2)
    step, earned, ended = batch.reset(), np.zeros((20, 4)), []
    while not (over := step.terminated | step.truncated).all():
        assert (step.action_mask.sum(axis=1)[~over] > 1).all() and not (step.player % 2).any()
        step = batch.step(np.where(over, -7, step.action_mask.argmax(axis=1)))
        earned += step.rewards
        ended += batch.final_observations()[0].tolist()
    assert sorted(ended) == list(range(20))
    records = [batch.record(row) for row in range(20)]
    assert earned == pytest.approx(np.array([record.totals for record in records]))
    assert {record.seats for record in records} == {("player_0", "greedy", "player_2", "counter")}
    assert set(batch.opponent_names()) == {"greedy+counter"}


def test_chosen_games_are_reset_with_chosen_seeds_and_copies_part_ways():
    batch, mask = make_batch("rolling_stone", 4, keep_records=True), np.arange(4) % 2 == 1
    before = batch.step(batch.reset().action_mask.argmax(axis=1))
    twins, kept = [batch.copy(), copy.copy(batch), pickle.loads(pickle.dumps(batch))], batch.seeds
    after = batch.reset(seed=[5, 6, 7, 8], mask=mask)
    assert batch.seeds.tolist() == [kept[0], 6, kept[2], 8]
    assert (after.observation[~mask] == before.observation[~mask]).all()
    assert (after.observation[1] == start("rolling_stone", 6).view().observation).all()
    assert data_equivalence(tuple(batch.reset(seed=[6, 8], mask=mask)), tuple(after))
    steps = [tuple(twin.step(before.action_mask.argmax(axis=1))) for twin in twins]
    assert data_equivalence(steps[0], steps[1]) and data_equivalence(steps[0], steps[2])
    for wrong in ({"mask": [0, 1]}, {"seed": [1, 2, 3]}, {"seed": [-1] * 4}):
        with pytest.raises(InputError, match=r"mask|seed"):
            batch.reset(**wrong)


@pytest.mark.parametrize(
    ("game", "arguments", "message"),
    [
        ("linger_longer", {"opponents": dict.fromkeys(range(4), "basic")}, "every seat"),
        ("linger_longer", {"opponents": {4: "basic"}}, "from 0 to 3"),
        ("linger_longer", {"opponents": [None, "basic"]}, "4 entries"),
        ("linger_longer", {"skip_forced": True, "hand_size": 1}, "every play is forced"),
        ("rolling_stone", {"opponents": {0: "basic"}, "max_plays": 1}, "before this seat moves"),
        ("rolling_stone", {"autoreset": "no"}, "True or False"),
    ],
)
def test_batches_that_cannot_work_are_refused(game, arguments, message):
    with pytest.raises(InputError, match=message):
        make_batch(game, 2, **arguments)


@settings(max_examples=60)
@given(tables(), SEEDS, st.integers(0, 60))
def test_sampled_batches_stand_at_the_position_and_play_out_by_the_rules(table, seed, plays):
    view = play_randomly(start(table[0], seed, **table[1]).game, seed, plays).view()
    batch, chooser = view.sample_batch(4, seed), np.random.default_rng(0)
    step = batch.current()
    if not view.is_over:
        assert all(one.history == view.history for one in batch.views())
        assert (step.observation == view.observation).all()
        assert np.array_equal(batch.state(), view.sample_batch(4, seed).state())
    earned = np.tile(view.totals, (4, 1))
    while not (step.terminated | step.truncated).all():
        step = batch.step(random_actions(step.action_mask, chooser))
        earned += step.rewards
    totals = [batch.record(row).replay().totals for row in range(4)]
    assert earned == pytest.approx(np.array(totals), abs=1e-4)


def test_sampled_batches_differ_in_what_is_hidden_and_views_lead_nowhere():
    batch = start("linger_longer").view().sample_batch(50, 0)
    assert len(np.unique(batch.state(), axis=0)) == 50
    reached, unread = set(), [batch.views()]
    while unread:
        if id(thing := unread.pop()) not in reached and not isinstance(thing, type):
            reached.add(id(thing))
            assert type(thing).__name__ not in ("GameStore", "Arena", "Batch", "Game")
            unread += gc.get_referents(thing)


def test_the_advantage_helper_takes_tensors_and_names_a_wrong_shape():
    seats, flags = torch.zeros((2, 1), dtype=torch.int64), [[False], [True]]
    rewards = torch.tensor([[[0.0, 0]], [[1, -1]]])
    advantages, usable = lingerstone.seat_advantages(
        seats, [[0], [0]], rewards, flags, [[False]] * 2, gamma=0.5, gae_lambda=1
    )
    assert advantages.tolist() == [[0.5], [1]] and usable.all()
    with pytest.raises(InputError, match=r"rewards \[steps, games, players\]"):
        lingerstone.seat_advantages(seats, [[0], [0]], rewards[:, :, 0], flags, flags)


def test_an_agent_with_only_act_leaves_compiled_opponents_in_the_kernel(monkeypatch):
    from lingerstone.envs.players.bots import BuiltInAgent

    expected = evaluate(Together(), "rolling_stone", "counter+gnat+pretrained", 10)
    monkeypatch.delattr(BuiltInAgent, "choose")  # the only way to ask them from Python
    assert evaluate(OneByOne(), "rolling_stone", "counter+gnat+pretrained", 10) == expected
    table = [[OneByOne(), "counter", "gnat"]]
    envs = gymnasium.make_vec(GYM_IDS["rolling_stone"], 4, opponents=table)
    envs.reset(seed=0)
    envs.step(envs.action_masks().argmax(axis=1))
    assert len(envs._games.arena.roster.in_python) == 1


def test_writing_into_a_step_changes_nothing_in_the_batch():
    batch, twin = (make_batch("linger_longer", 30, keep_records=True) for _ in range(2))
    step = batch.reset()
    twin.reset()
    endings = 0
    for _ in range(30):
        cards = step.action_mask.argmax(axis=1)
        step = twin.step(cards)
        for array in batch.step(cards):
            array[:] = 0
        assert data_equivalence(batch.final_observations(), twin.final_observations())
        endings += len(batch.final_observations()[0])
    assert endings > 0


def test_a_table_given_for_one_seat_is_refused_in_those_words():
    with pytest.raises(InputError, match=r"seat 1 takes one agent.*'basic\+counter\+random' is a"):
        make_batch("rolling_stone", 2, opponents={1: "basic+counter+random"})


@pytest.mark.parametrize(
    ("declared", "met", "on_record"),
    [
        (["Gnat"], True, True),
        ("gnat", True, True),
        ("basic, GNAT+moth+wasp", True, True),
        ({"gnat": 1, "basic": 2}, True, True),
        ({"gnat": 0, "basic": 2}, False, True),
        (["Population:split=test"], True, True),
        ([style for style in lingerstone.STYLES if style.split == "test"], True, True),
        ([make_agent("gnat")], True, True),
        ([], False, True),
        (None, False, False),
        (["basic", "mymodule:WrapsGnat"], False, False),
        (["basic", OneByOne()], False, False),
    ],
)
def test_trained_against_is_read_like_any_other_spec(declared, met, on_record):
    from lingerstone.agents.specs import make_bot
    from lingerstone.evaluation.meetings import is_on_record

    agent = Together()
    agent.trained_against = declared
    result = evaluate(agent, "rolling_stone", "gnat", 2)
    assert result.trained_against == met
    assert is_on_record(make_bot(agent), result.rules) == on_record
