import copy
import pickle
import random
import warnings
from collections import Counter
from functools import partial

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from helpers import GAMES, GYM_IDS, SEEDS, play_randomly, random_actions, start, tables
from hypothesis import given, settings
from pettingzoo import test as zoo_checks
from pettingzoo.utils.conversions import turn_based_aec_to_parallel

import lingerstone
from lingerstone import make_batch, make_env

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
VARIANTS = [
    ("linger_longer", {}),
    (
        "linger_longer",
        {"preset": "lift_smoke", "players": 5, "deals": "players", "dealer": "high_card"},
    ),
    ("linger_longer", {"players": 7, "reshuffle": True}),
    ("rolling_stone", {}),
    ("rolling_stone", {"max_plays": 12}),
    (
        "rolling_stone",
        {"scoring": "penalty", "target": 9, "max_plays": 30, "at_limit": "fewest_cards"},
    ),
]
variants = pytest.mark.parametrize(("game", "options"), VARIANTS)


def illegal_card(mask):
    return int(np.flatnonzero(mask == 0)[0])


@pytest.mark.parametrize(
    ("game", "options"), [*VARIANTS, ("linger_longer", {"eliminate": "immediately"})]
)
def test_pettingzoo_checks(game, options):
    make = partial(pettingzoo.make, "aec", f"lingerstone/{game}-v0", **options)
    zoo_checks.api_test(make(), num_cycles=100)
    zoo_checks.seed_test(make, num_cycles=100)
    zoo_checks.state_test(
        make(illegal="random"), turn_based_aec_to_parallel(make(illegal="random"))
    )
    zoo_checks.render_test(make)


@variants
def test_gymnasium_check(game, options):
    check_env(gymnasium.make(GYM_IDS[game], **options).unwrapped)


@settings(max_examples=60)
@given(tables(), SEEDS)
def test_a_batch_matches_single_environments_step_for_step(table, seed):
    game, options = table
    batch, recording = (
        make_batch(game, 3, seed, **options),
        make_batch(game, 3, seed, keep_records=True, **options),
    )
    step, chooser = batch.reset(), np.random.default_rng(seed)
    assert data_equivalence(tuple(step), tuple(recording.reset()), exact=True)
    envs = [start(game, one, **options) for one in batch.seeds]
    for _ in range(60):
        for row, env in enumerate(envs):
            seen = env.observe(env.agent_selection)
            assert env.game.player == step.player[row]
            assert (seen["observation"] == step.observation[row]).all()
            assert (seen["action_mask"] == step.action_mask[row]).all()
        actions = random_actions(step.action_mask, chooser)
        step = batch.step(actions)
        assert data_equivalence(tuple(step), tuple(recording.step(actions)), exact=True)
        for row, env in enumerate(envs):
            env.step(actions[row])
            assert step.rewards[row] == pytest.approx(list(env.rewards.values()))
            assert step.terminated[row] == env.terminations["player_0"]
            assert step.truncated[row] == env.truncations["player_0"]
            if env.game.is_over:
                assert recording.record(row) == env.record()
                env.reset()


@variants
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_the_compiled_vector_matches_gymnasiums_own_loop(game, options, mode):
    options = options | {"opponents": ["basic", "random"]}
    compiled = gymnasium.make_vec(GYM_IDS[game], 4, autoreset_mode=mode, **options)
    looped = gymnasium.make_vec(
        GYM_IDS[game], 4, "sync", vector_kwargs={"autoreset_mode": mode}, **options
    )
    assert type(compiled).__module__.startswith("lingerstone")
    first, chooser, endings = compiled.reset(seed=[5, 6, 7, 8]), np.random.default_rng(0), 0
    assert data_equivalence(first, looped.reset(seed=5), exact=True)
    for _ in range(120):
        actions = random_actions(compiled.action_masks(), chooser)
        ours, theirs = compiled.step(actions), looped.step(actions)
        assert data_equivalence(ours, theirs, exact=True)
        assert compiled.observation_space.contains(ours[0])
        endings += (ours[2] | ours[3]).sum()
    assert endings


@variants
def test_one_seat_earns_its_whole_total_and_knows_truncation_from_termination(game, options):
    env, chooser, seats = (
        gymnasium.make(GYM_IDS[game], **options).unwrapped,
        np.random.default_rng(0),
        set(),
    )
    for seed in range(30):
        _, info = env.reset(seed=seed)
        seats.add(info["seat"])
        earned, terminated, truncated = 0, False, False
        while not (terminated or truncated):
            _, reward, terminated, truncated, _ = env.step(
                random_actions(env.action_masks(), chooser)
            )
            earned += reward
        assert earned == pytest.approx(env.game.totals[env.seat])
        assert (terminated, truncated) == (bool(env.game.winners), not env.game.winners)
        assert env.record().seats.count("basic") == env.rules.players - 1
    assert len(seats) >= 4


@variants
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_made_mid_game_continues_identically(game, options, clone):
    env = start(game, **options)
    for _ in range(3):
        env.step(env.game.legal[0])
    twin = clone(env)
    for one in (env, twin):
        play_randomly(one.game)
    assert twin.record() == env.record()
    for one in (env, twin):
        one.reset()
    assert twin.record() == env.record()

    env = gymnasium.make(GYM_IDS[game], **options).unwrapped
    env.reset(seed=1)
    twin = clone(env)
    for one in (env, twin):
        while not one.game.is_over:
            one.step(one.view().legal[0])
    assert twin.record() == env.record()


def test_later_steps_overwrite_nothing_that_was_returned():
    batch, chooser, kept = make_batch("linger_longer", 8), np.random.default_rng(0), []
    step = batch.reset()
    holders = [lambda array: array, lambda array: array[2:4], memoryview]
    for turn in range(30):
        step = batch.step(random_actions(step.action_mask, chooser))
        if turn % 4 == 0:
            kept += [(held := holders[turn % 3](array), bytes(held)) for array in step]
    vector = gymnasium.make_vec(GYM_IDS["rolling_stone"], 8)
    vector.reset(seed=0)
    for _ in range(30):
        seen, *arrays, infos = vector.step(random_actions(vector.action_masks(), chooser))
        kept += [(array, bytes(array)) for array in (*seen.values(), *arrays, *infos.values())]
    assert all(bytes(array) == content for array, content in kept)


@pytest.mark.parametrize("protocol", [4, 5])
def test_an_unpickled_batch_overwrites_nothing_either(protocol):
    batch = lingerstone.make_batch("rolling_stone", 8)
    step = batch.step(batch.reset().action_mask.argmax(1))
    batch = pickle.loads(pickle.dumps(batch, protocol))
    first = batch.step(step.action_mask.argmax(1))
    second = batch.step(first.action_mask.argmax(1))
    assert not np.shares_memory(first.observation, second.observation)


def test_a_vectors_seed_reaches_its_np_random():
    envs = gymnasium.make_vec(GYM_IDS["linger_longer"], 2)
    envs.reset(seed=7)
    assert envs.np_random_seed == 7


def test_players_who_are_out_stay_unless_eliminated_immediately():
    departures = Counter()
    for eliminate in ("at_end", "immediately"):
        for seed in range(20):
            env, chooser, earned = (
                start("linger_longer", seed, eliminate=eliminate),
                random.Random(seed),
                Counter(),
            )
            for agent in env.agent_iter():
                _, reward, terminated, _, _ = env.last()
                earned[agent] += reward
                departures[eliminate] += terminated and not env.game.is_over
                env.step(None if terminated else chooser.choice(env.game.legal))
            assert tuple(earned[agent] for agent in env.possible_agents) == env.game.totals
    assert departures["at_end"] == 0 < departures["immediately"]
    with pytest.raises(ValueError, match="single deals"):
        make_env("linger_longer", eliminate="immediately", deals=2)


@pytest.mark.parametrize("action", [-1, 52, 2**70, None, 1.5, True, "nonsense", [3]])
@pytest.mark.parametrize("illegal", ["raise", "forfeit", "random"])
def test_an_action_that_is_no_card_always_raises(action, illegal):
    env = start("linger_longer", illegal=illegal)
    before = env.record()
    with pytest.raises(ValueError, match="is not a card"):
        env.step(action)
    assert env.record() == before


def test_an_illegal_card_raises_forfeits_or_is_replaced():
    hands = {"hands": ["AC 2D", "KC 3D", "QC 4D"]}
    envs = {
        choice: make_env("linger_longer", illegal=choice, players=3, hand_size=2)
        for choice in ("raise", "forfeit", "random")
    }
    for env in envs.values():
        env.reset(options=hands)
        env.step(12)
    with pytest.raises(
        ValueError, match=r"cannot play 3D \(14\): clubs were led.*legal cards: KC \(11\)"
    ):
        envs["raise"].step(14)
    assert envs["raise"].game.trick == ((0, 12),)
    envs["random"].step(14)
    assert envs["random"].game.trick == ((0, 12), (1, 11))
    envs["forfeit"].step(14)
    assert list(envs["forfeit"].rewards.values()) == [0, -2, 0]
    assert all(envs["forfeit"].terminations.values())
    assert lingerstone.Record.from_json(envs["forfeit"].record().to_json()).ending == "forfeited"


@given(tables(), SEEDS)
def test_a_forfeit_is_worse_than_any_legal_play(table, seed):
    game = play_randomly(start(table[0], seed, **table[1]).game, seed)
    assert game.rules.forfeit_reward < min(0, *game.totals)


def test_gymnasium_faces_forfeit_with_one_warning_and_a_flag():
    env = gymnasium.make(GYM_IDS["linger_longer"]).unwrapped
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for seed in range(3):
            seen, _ = env.reset(seed=seed)
            _, reward, terminated, truncated, info = env.step(illegal_card(seen["action_mask"]))
            assert (reward, terminated, truncated, info["illegal"]) == (-2, True, False, True)
    assert len(caught) == 1
    with pytest.raises(ValueError, match="the game is over"):
        env.step(0)


@pytest.mark.parametrize(
    "make",
    [
        partial(make_batch, "rolling_stone", 4),
        partial(gymnasium.make_vec, GYM_IDS["rolling_stone"], 4, illegal="raise"),
    ],
)
def test_one_bad_action_stops_a_whole_batch_and_changes_nothing(make):
    env, twin = make(), make()
    with pytest.raises(ValueError, match="reset"):
        env.step([0] * 4)
    first, _ = env.reset(seed=0), twin.reset(seed=0)
    masks = first.action_mask if hasattr(first, "action_mask") else first[0]["action_mask"]
    good = masks.argmax(axis=1)
    for bad, message in [
        ([*good[:2], illegal_card(masks[2]), good[3]], "game 2: .* cannot play"),
        ([*good[:3], 99], "game 3: 99 is not a card"),
        ([*good[:3], -1], "game 3: -1 is not a card"),
        (good[:3], "expected 4 actions"),
        (good + 0.5, "integer"),
    ]:
        with pytest.raises(ValueError, match=message):
            env.step(bad)
    assert data_equivalence(tuple(env.step(good)), tuple(twin.step(good)), exact=True)


def test_decks_are_dealt_from_the_dealers_left():
    env = make_env("linger_longer", players=3, hand_size=2, deals=3)
    env.reset(seed=1, options={"decks": [range(52), range(51, -1, -1)], "dealer": 0})
    assert (env.game.hands, env.game.stock[0], env.game.player) == (((2, 5), (0, 3), (1, 4)), 6, 1)
    play_randomly(env.game)
    seeded = start("linger_longer", 1, players=3, hand_size=2, deals=3)
    play_randomly(seeded.game)
    _, second, third = env.record().deals
    assert (second.dealer, second.deck[0], third.deck) == (1, 51, seeded.record().deals[2].deck)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"deck": range(51)}, "missing: AS"),
        ({"deck": [0, *range(51)]}, "2C is repeated"),
        ({"deck": range(1, 53)}, "52 is not a card"),
        ({"deck": 5}, "list of cards"),
        ({"dealer": 4}, "from 0 to 3"),
        ({"deck": range(52), "decks": [range(52)]}, "only one of"),
        ({"hands": ["AS", "KS"]}, "hands needs 4 entries"),
    ],
)
def test_a_bad_reset_changes_nothing(options, message):
    for env in (make_env("linger_longer"), gymnasium.make(GYM_IDS["linger_longer"]).unwrapped):
        env.reset(seed=1)
        before = env.record()
        with pytest.raises(ValueError, match=message):
            env.reset(seed=2, options=options)
        assert env.record() == before


def test_state_holds_every_hand_and_the_stock():
    env = start("linger_longer")
    *hands, stock = env.state()[-5 * 52 :].reshape(5, 52)
    assert tuple(tuple(np.flatnonzero(hand)) for hand in hands) == env.game.hands
    assert tuple(np.argsort(stock)[-36:]) == env.game.stock


def test_tables_and_sizes_that_cannot_work_are_refused():
    for options in ({"hand_size": 1}, {"max_plays": 3}, {"max_plays": 2, "seat": 2}):
        with pytest.raises(ValueError, match="before this seat moves"):
            gymnasium.make(GYM_IDS["rolling_stone"], **options)
    gymnasium.make(GYM_IDS["rolling_stone"], max_plays=2, seat=1).reset()
    for size in (0, 10**9):
        with pytest.raises(ValueError, match="from 1 to 1,000,000"):
            make_batch("linger_longer", size)
    with pytest.raises(ValueError, match="seed must be"):
        make_env("linger_longer").reset(seed=-1)


@pytest.mark.parametrize("game", GAMES)
def test_any_agent_can_be_the_opponent_of_a_vector(game):
    env = gymnasium.make_vec(
        GYM_IDS[game], 2, opponents="search:samples=2", seat=0, autoreset_mode="same_step"
    )
    env.reset(seed=0)
    while not np.logical_or(*env.step(env.action_masks().argmax(axis=1))[2:4])[0]:
        pass
    assert env.record(0).seats == ("player_0", *["search:samples=2"] * 3)


def test_after_an_opponent_fails_its_turn_and_mask_do_not_pass_to_the_caller():
    class Fails:
        def act(self, view):
            raise RuntimeError("no idea")

    env = gymnasium.make_vec(GYM_IDS["linger_longer"], 2, opponents=Fails(), seat=0)
    cards = env.reset(seed=0)[0]["action_mask"].argmax(axis=1)
    with pytest.raises(ValueError, match="Fails raised RuntimeError"):
        env.step(cards)
    for call in (env.action_masks, partial(env.step, cards)):
        with pytest.raises(ValueError, match="call reset"):
            call()


@pytest.mark.parametrize("method", ["agent_iter", "last", "state", "record"])
def test_an_environment_must_be_reset_first(method):
    with pytest.raises(ValueError, match="call reset"):
        getattr(make_env("linger_longer"), method)()


@pytest.mark.parametrize("game", GAMES)
def test_a_batch_of_matches_steps_alike_with_and_without_records(game):
    """Without them it takes the kernel's short way, in every deal."""
    batches = [
        lingerstone.make_batch(game, 16, deals=3, autoreset=False, keep_records=keeps)
        for keeps in (False, True)
    ]
    steps, chooser, payments = [batch.reset() for batch in batches], np.random.default_rng(0), 0
    while not (steps[0].terminated | steps[0].truncated).all():
        cards = random_actions(steps[0].action_mask, chooser)
        steps = [batch.step(cards) for batch in batches]
        playing = ~(steps[0].terminated | steps[0].truncated)
        np.testing.assert_equal(
            *([step.rewards, step.terminated, step.truncated] for step in steps)
        )
        np.testing.assert_equal(*(step.observation[playing] for step in steps))
        payments += steps[0].rewards.any(axis=1).sum()
    assert payments > 32
