"""On default settings, seeds share no games, pictures hide cards, and no option is ignored."""

import gymnasium
import numpy as np
import pytest
from helpers import GAMES, GYM_IDS, start

from lingerstone import InputError, make_batch, make_env, make_position, make_sb3_env
from lingerstone.envs.games.rules import make_rules
from lingerstone.envs.rendering.renderer import Renderer

GAME = "rolling_stone"


def vector_seeded(seed, size):
    envs = gymnasium.make_vec(GYM_IDS[GAME], size)
    envs.reset(seed=seed)
    return envs


def sb3_made_with(seed, size):
    envs = make_sb3_env(GAME, size, seed=seed)
    envs.reset()
    return envs


def sb3_seeded(seed, size):
    envs = make_sb3_env(GAME, size)
    envs.seed(seed)
    envs.reset()
    return envs


SEEDED = [vector_seeded, sb3_made_with, sb3_seeded]


@pytest.mark.parametrize("seeded", SEEDED)
def test_one_seed_gives_a_vector_the_games_of_a_batch_and_two_share_none(seeded):
    games = []
    for seed in (0, 1):
        batch = make_batch(GAME, 256, seed, opponents="basic")
        batch.reset()
        states = seeded(seed, 256).state()
        assert np.array_equal(states, batch.state())
        games += map(bytes, states)
    assert len(set(games)) == 512


@pytest.mark.parametrize("seeded", SEEDED)
def test_a_list_gives_each_game_the_episode_of_its_own_seed(seeded):
    env = gymnasium.make(GYM_IDS[GAME]).unwrapped
    for seed, state in enumerate(seeded([0, 1, 2], 3).state()):
        env.reset(seed=seed)
        assert np.array_equal(env.state(), state)
    with pytest.raises(InputError, match="expected 3 seeds, not 2"):
        seeded([0, 1], 3)


@pytest.mark.parametrize(("mode", "every"), [("ansi", 1), ("human", 1), ("rgb_array", 100)])
@pytest.mark.parametrize("game", GAMES)
def test_the_picture_of_one_seat_depends_on_no_hidden_card_even_at_the_end(
    game, mode, every, capsys
):
    env = gymnasium.make(GYM_IDS[game], render_mode=mode, deals=2).unwrapped
    its_seats = Renderer(env.rules, mode, "player")
    env.reset(seed=2)
    seat = env.seat
    for turn in range(1000):
        capsys.readouterr()
        if turn % every == 0 or env.game.is_over:
            shown, printed = env.render(), capsys.readouterr().out
            assert np.array_equal(shown, its_seats.render(env.game.view(seat).sample(turn), seat))
            assert printed == capsys.readouterr().out
        if env.game.is_over:
            return
        env.step(env.game.legal[0])
    pytest.fail("the episode never ended")


def test_vectors_show_their_own_seats_unless_asked_for_all():
    for arguments, hides in (({}, True), ({"render_view": "all"}, False)):
        vector = gymnasium.make_vec(GYM_IDS[GAME], 4, render_mode="ansi", **arguments)
        sb3 = make_sb3_env(GAME, 4, render_mode="ansi", **arguments)
        vector.reset()
        sb3.reset()
        for texts, views in (
            (vector.render(), vector.call("view")),
            (sb3.env_method("render"), sb3.env_method("view")),
        ):
            for text, view in zip(texts, views, strict=True):
                its_own = Renderer(make_rules(GAME), "ansi", view.seat).render(view.sample(0), 0)
                assert (text == its_own) == hides


def reset_sb3(options):
    envs = make_sb3_env(GAME, 2)
    envs.set_options(options)
    envs.reset()


RESETS = {
    "PettingZoo": lambda options: make_env(GAME).reset(options=options),
    "Gymnasium": lambda options: gymnasium.make(GYM_IDS[GAME]).reset(options=options),
    "its vector": lambda options: gymnasium.make_vec(GYM_IDS[GAME], 2).reset(options=options),
    "SB3": reset_sb3,
}


@pytest.mark.parametrize("reset", RESETS.values(), ids=RESETS)
def test_an_option_that_would_have_no_effect_is_refused(reset):
    position = make_position(GAME, ["AS", "KS 7C", "8C", "9C"], to_move=0)
    for options, message in [
        ({"seat": 2}, "cannot choose seat; give it when you make the environment"),
        ({"players": 5}, "cannot choose players"),
        ({"dealr": 1}, "did you mean 'dealer'"),
        ({3: 1}, "unknown option"),
        ({"to_move": 2, "trick": "JS"}, "to_move needs hands"),
        ({"position": position, "dealer": 1}, "has its own dealer"),
    ]:
        with pytest.raises(InputError, match=message):
            reset(options)
    reset({"minari_autoseed": False, "deck": None})


def test_an_environment_whose_game_was_played_on_refuses_to_step_until_it_is_reset():
    single = gymnasium.make(GYM_IDS[GAME]).unwrapped
    single.reset(seed=0)
    for env in (start(GAME), single):
        env.game.copy().play(env.game.legal[0])
        env.step(env.game.legal[0])
        env.game.play(env.game.legal[0])
        with pytest.raises(InputError, match=r"env\.game\.copy\(\)"):
            env.step(env.game.legal[0])
        env.reset()
        env.step(env.game.legal[0])


def test_a_position_with_cards_on_the_table_does_not_count_as_played_on():
    hands = ["AS 7H", "KS 7C", "8C 8S", "9C"]
    for env in (make_env(GAME), gymnasium.make(GYM_IDS[GAME]).unwrapped):
        env.reset(options={"hands": hands, "trick": "9S", "to_move": 0})
        env.step("AS")
        assert env.game.hands[0] != make_position(GAME, hands, to_move=0).hands[0]
