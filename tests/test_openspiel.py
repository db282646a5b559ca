import pickle
import re

import numpy as np
import pyspiel
import pytest
from open_spiel.python.algorithms import ismcts, mcts

import lingerstone.envs.openspiel  # noqa: F401
from examples import solve_with_cfr

TABLES = [
    "lingerstone_linger_longer",
    "lingerstone_linger_longer(players=3,ranks=3,hand_size=3,trump=stock_card,must_trump=True,reshuffle=True,scoring=cards,dealer=first_jack)",
    "lingerstone_linger_longer(players=7,scoring=win,trump_lead=True)",
    "lingerstone_rolling_stone",
    "lingerstone_rolling_stone(players=3,hand_size=4,max_plays=9,scoring=win)",
    "lingerstone_rolling_stone(players=3,hand_size=4,max_plays=9,scoring=win,at_limit=void)",
    "lingerstone_rolling_stone(hand_size=3,max_plays=15,at_limit=fewest_cards,scoring=pay_per_card,dealer=random)",
]


def apply_chance(state, chooser):
    cards, odds = zip(*state.chance_outcomes(), strict=True)
    state.apply_action(chooser.choice(cards, p=odds))


@pytest.mark.parametrize("name", TABLES)
def test_random_simulation(name):
    pyspiel.random_sim_test(pyspiel.load_game(name), num_sims=2, serialize=True, verbose=False)


@pytest.mark.parametrize("name", TABLES)
def test_the_python_ismcts_bot_plays_and_resampling_keeps_information_states(name):
    game, chooser = pyspiel.load_game(name), np.random.RandomState(0)
    bot = ismcts.ISMCTSBot(
        game, mcts.RandomRolloutEvaluator(1, chooser), 2.0, 4, random_state=chooser
    )
    state = game.new_initial_state()
    while not state.is_terminal():
        if state.is_chance_node():
            apply_chance(state, chooser)
            continue
        seat = chooser.randint(game.num_players())
        other = state.resample_from_infostate(seat, chooser.rand)
        assert other.information_state_string(seat) == state.information_state_string(seat)
        assert other.information_state_tensor(seat) == state.information_state_tensor(seat)
        state.apply_action(
            bot.step(state)
            if state.current_player() == 0
            else chooser.choice(state.legal_actions())
        )
    assert state.returns() == list(state.view(0).totals)


def test_every_deal_is_equally_likely():
    def deals(state, chance):
        if not state.is_chance_node():
            return [(str(state), chance)]
        return [
            deal
            for card, odds in state.chance_outcomes()
            for deal in deals(state.child(card), chance * odds)
        ]

    found = dict(
        deals(
            pyspiel.load_game(
                "lingerstone_rolling_stone(players=2,hand_size=4)"
            ).new_initial_state(),
            1,
        )
    )
    assert list(found.values()) == pytest.approx([1 / 70] * 70)


@pytest.mark.program
def test_cfr_solves_a_tiny_game_in_which_greedy_is_exploitable(capsys):
    solve_with_cfr.main(["greedy", "--trump", "stock_card", "--iterations", "20"])
    solved, greedy = map(float, re.findall(r"exploitability (\S+),", capsys.readouterr().out))
    assert 0 <= solved < 0.002 < greedy


def test_a_game_can_be_pickled():
    game = pickle.loads(pickle.dumps(pyspiel.load_game(TABLES[1])))
    assert game.new_initial_state().num_players() == 3 and game.rules.must_trump


@pytest.mark.parametrize(
    ("at_limit", "scoring", "utility"),
    [
        ("void", "win", "GENERAL_SUM"),
        ("void", "pot", "ZERO_SUM"),
        ("fewest_cards", "win", "CONSTANT_SUM"),
    ],
)
def test_the_utility_allows_for_a_deal_that_nobody_wins(at_limit, scoring, utility):
    game = pyspiel.load_game(
        "lingerstone_rolling_stone", {"at_limit": at_limit, "scoring": scoring}
    )
    assert game.get_type().utility.name == utility
