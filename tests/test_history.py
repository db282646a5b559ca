"""The logs: growing, being shared between copies and views, and costing nothing when off."""

import pickle

import gymnasium
import numpy as np
import pytest
from helpers import play_randomly, start

import lingerstone
from lingerstone import Record
from lingerstone.envs.players import arena as arena_module

LONG_MATCHES = [
    ("linger_longer", {"players": 7, "reshuffle": True, "deals": 25}),
    ("rolling_stone", {"deals": 20, "max_plays": 90, "at_limit": "fewest_cards"}),
]


@pytest.mark.parametrize(("name", "options"), LONG_MATCHES)
def test_views_taken_along_a_long_match_equal_views_taken_afresh_and_never_change(name, options):
    game, kept = start(name, 1, **options).game, []
    while not game.is_over:
        view = game.view(game.plays % 2)
        if game.plays % 11 == 0:
            kept.append((view, view.history, pickle.dumps(view.log())))
            assert view.history == tuple(game.copy().events(view.seat))
        assert len(view._recent) < 400  # or each view would cost more than the last
        play_randomly(game, len(kept), plays=1)
    assert len(game.view(0).log()) > 600
    assert all((view.history, pickle.dumps(view.log())) == (*then,) for view, *then in kept)


@pytest.mark.parametrize(("name", "options"), LONG_MATCHES)
def test_copies_share_their_past_and_part_ways(name, options):
    game = play_randomly(start(name, **options).game, plays=150)
    copies, before = [game.copy() for _ in range(3)], Record.of(game)
    assert np.shares_memory(copies[0].store.words, game.store.words)
    records = [Record.of(play_randomly(one, seed)) for seed, one in enumerate([game, *copies[1:]])]
    assert len(set(records)) == 3 and Record.of(copies[0]) == before
    assert all(Record.of(record.replay()) == record for record in records)


@pytest.mark.parametrize("face", ["aec", "gymnasium"])
def test_a_game_that_was_handed_out_keeps_its_episode_after_a_reset(face):
    env = start("linger_longer")
    if face == "gymnasium":
        env = gymnasium.make("lingerstone/LingerLonger-v0").unwrapped
        env.reset(seed=0)
    game, twin = env.game, env.game.copy()
    env.step(game.legal[0])
    record, earlier = Record.of(game), Record.of(twin)
    assert record.deals == env.record().deals != earlier.deals
    for _ in range(3):
        env.reset()
        env.step(env.view().legal[0])
    assert (Record.of(game), Record.of(twin)) == (record, earlier)


def test_memory_follows_the_cards_played_and_is_nothing_when_history_is_off():
    sizes = {}
    for keep in (False, True):
        batch = lingerstone.make_batch("rolling_stone", 50, keep_records=keep, max_plays=100_000)
        step, chooser = batch.reset(), np.random.default_rng(0)
        for _ in range(2000):
            step = batch.step((chooser.random((50, 52)) * step.action_mask).argmax(axis=1))
        sizes[keep] = batch._stepper.store.words.size / 50
    assert sizes[False] == 0 < sizes[True] < 1500
    assert all(batch.record(row).replay().is_over for row in range(50))


def test_a_call_that_runs_long_pauses_and_goes_on(monkeypatch):
    answers = []
    lingerstone.evaluate("greedy", "rolling_stone", "greedy", 2)
    run = arena_module.kernels.run
    monkeypatch.setattr(
        arena_module.kernels, "run", lambda *a: answers.append(run(*a)) or answers[-1]
    )
    long, short = (
        lingerstone.evaluate("greedy", "rolling_stone", "greedy", 50, max_plays=most)
        for most in (100_000, 2000)
    )
    assert max(answers) > 0 and long.at_limit > 0.1
    assert long == short  # these players never leave a cycle
