"""`lookahead`, around every kind of policy and with every kind of rival."""

import numba
import numpy as np
import pytest
import torch
from helpers import GAMES, play_randomly, start
from quick_suites import without_plots_or_long_timing  # noqa: F401
from remembering import InArrays, Recurrent, Together

import lingerstone
from lingerstone import Lookahead, card_id, evaluate, make_agent, make_position
from lingerstone.agents.neural.advice import ADVICE
from lingerstone.agents.search.rollouts import drawn_card
from lingerstone.agents.search.table import Player
from lingerstone.agents.search.weighing import LEAST_NOISE, count_worlds, resample, weigh_candidates
from lingerstone.agents.specs import make_bot
from lingerstone.envs.games.rules import make_rules
from lingerstone.evaluation.protocol_2 import Protocol2
from lingerstone.helpers.errors import InputError

SHORT_DEALS = {"hand_size": 4, "max_plays": 40}


def view_with_a_choice(game, seed=0, plays=5, **options):
    position = play_randomly(start(game, seed, **options).game, seed, plays)
    while len(position.legal) < 2:
        position.play(position.legal[0])
    return position.view()


class Lowest:
    """A user's agent, which notes the size of each batch."""

    def __init__(self):
        self.batches = []

    def act_batch(self, views):
        self.batches.append(len(views))
        return views.action_mask.argmax(axis=1)


class Highest:
    def act(self, view):
        return max(view.legal, key=lambda card: (card % 13, -card))


class SaysOneValue(torch.nn.Module):
    """Has no favourite card, and gives every position the same value."""

    def __init__(self, value):
        super().__init__()
        self.value = value

    def forward(self, observation, history):
        return torch.zeros(len(observation), 52), torch.full((len(observation),), self.value)


def test_it_finds_a_win_that_its_policy_throws_away():
    # The ace of spades lets seat 1 go out. The two of hearts makes it pick up, and keeps it in.
    view = make_position("rolling_stone", ["AS 7H", "KS", "8S 8H 9C", "9S 9H 8C"]).view()
    assert make_agent("greedy").act(view) == card_id("AS")
    agent = Lookahead("greedy")
    scores = agent.scores(view)
    assert agent.act(view) == card_id("7H")
    assert scores[card_id("AS")] < scores[card_id("7H")]
    assert set(scores.errors) == set(scores) == set(view.legal)


def test_told_its_rivals_it_beats_its_policy_and_itself_untold():
    def wins(agent):
        return evaluate(agent, "rolling_stone", "ducker", 60, **SHORT_DEALS).win_rate

    told = wins("lookahead:policy=basic,rivals=told,samples=24")
    assert told.low > wins("basic").high
    assert told.mean > wins("lookahead:policy=basic,samples=24").mean


def test_told_is_the_same_as_naming_the_true_table():
    table = "ducker+basic+generalist"

    def cards_played(rivals):
        records = []
        spec = f"lookahead:rivals={rivals},samples=6"
        evaluate(spec, "rolling_stone", table, 3, max_plays=60, on_record=records.append)
        return [record.deals for record in records]

    assert cards_played("told") == cards_played(table) != cards_played("basic+generalist+ducker")


@pytest.mark.program
def test_an_informed_search_says_so_wherever_it_is_reported(tmp_path):
    spec = "lookahead:rivals=told,samples=2"
    named = "lookahead:rivals=basic,samples=2"
    reports = [
        evaluate(spec, "linger_longer", "strangers", 2),
        lingerstone.compare(spec, "basic", "linger_longer", deals=2),
        lingerstone.tournament([named, "basic"], "linger_longer", deals=2, workers=1, quiet=True),
        lingerstone.suite(spec, "linger_longer", deals=2, workers=1, quiet=True),
        lingerstone.suite(spec, "linger_longer", deals=2, protocol=2, workers=1, quiet=True),
    ]
    for number, report in enumerate(reports):
        assert "is informed" in str(report)
        for suffix in ("json", "csv", "tex"):
            report.save(tmp_path / f"{number}.{suffix}")
            assert "is informed" in (tmp_path / f"{number}.{suffix}").read_text()
    assert "informed" not in str(evaluate("lookahead:samples=2", "linger_longer", "basic", 2))


def test_it_cannot_be_told_where_nobody_knows_the_rivals(tmp_path):
    with pytest.raises(InputError, match="name them"):
        make_agent("lookahead:rivals=told").act(view_with_a_choice("rolling_stone"))
    with pytest.raises(InputError, match="its own opponent"):
        lingerstone.collect("lookahead:rivals=told", "linger_longer", 2, tmp_path / "games.jsonl")


@pytest.mark.parametrize("flag", ["--hint", "--against"])
def test_play_refuses_it_before_the_game_begins(cli, flag):
    printed = cli("play", "--game", "linger_longer", flag, "lookahead:rivals=told", status=2)
    assert not printed.out
    assert "name them" in printed.err


def test_told_of_rivals_that_remember_it_is_made_to_forget_too():
    rules = make_rules("linger_longer")
    told = make_bot("lookahead:rivals=told")
    assert not Protocol2(rules, 2, 0, None, "raise").is_worth_forgetting(told)
    assert Protocol2(rules, 2, 0, [InArrays()], "raise").is_worth_forgetting(told)


def test_naming_the_default_policy_changes_nothing_in_a_series():
    view = view_with_a_choice("rolling_stone", deals=8, scoring="win", at_limit="void")
    assert Lookahead("generalist", samples=8).scores(view) == Lookahead(samples=8).scores(view)


def test_a_playout_that_is_cut_short_is_not_worth_more_than_a_loss_under_penalties():
    view = view_with_a_choice("rolling_stone", plays=0, scoring="penalty")
    scores = Lookahead("counter", "counter", samples=16).scores(view)
    assert max(scores.values()) < -2  # a payoff of 0 is the best that there is


@pytest.mark.parametrize("game", GAMES)
def test_a_users_agent_is_asked_in_large_batches(game):
    policy = Lowest()
    view = view_with_a_choice(game)
    assert Lookahead(policy, samples=200).act(view) in view.legal
    assert max(policy.batches) >= 100


@pytest.mark.parametrize("game", GAMES)
def test_a_rival_in_python_gives_the_same_scores_as_the_same_rival_compiled(game):
    view = view_with_a_choice(game, plays=9)
    scores = []
    for rival in ("greedy", Highest()):
        search = Lookahead("counter", "greedy", samples=12)
        players = [Player.of(make_bot(rival), view.rules)] * 3
        tuning = search._tuning(view.rules, search._rivals_going_left(view))
        findings = search._search_against(players, tuning, view, every_card=True)
        scores.append({card: values.tolist() for card, values in findings.values.items()})
    assert scores[0] == scores[1]


@pytest.mark.parametrize("game", GAMES)
def test_players_with_memory_remember_each_world_from_its_start(game):
    """These two check their memories against their views at every turn, and play alike."""
    view = view_with_a_choice(game, plays=4, hand_size=3, deals=2)
    first, second = (Lookahead(kind(), samples=6).scores(view) for kind in (Together, InArrays))
    assert first == second
    assert Lookahead(lingerstone.TorchAgent(Recurrent()), samples=6).act(view) in view.legal


def test_the_critic_finishes_the_playouts_unless_it_is_turned_off():
    view = start("rolling_stone").game.view()  # so far from the end that no playout reaches it

    def scores(value, critic):
        policy = lingerstone.TorchAgent(SaysOneValue(value))
        return list(Lookahead(policy, samples=8, critic=critic).scores(view).values())

    assert scores(0.625, "win") == pytest.approx([0.625] * 8, abs=0.2)
    assert max(scores(7.0, "win")) <= 1
    assert scores(0.5, "payoff") == pytest.approx(scores(0.375, "win"))  # the pot pays 3 or -1
    assert scores(0.625, "none") == scores(0.125, "none")
    assert scores(0.625, "auto") == scores(0.625, "none")  # a user's critic may be on any scale


def test_a_critic_that_we_trained_is_used_unasked():
    view = start("rolling_stone").game.view()
    auto, win, none = (
        Lookahead("generalist", samples=8, critic=critic).scores(view)
        for critic in ("auto", "win", "none")
    )
    assert auto == win != none


@pytest.mark.parametrize("noise", [0.0, 0.5])
def test_a_rival_in_a_playout_plays_its_share_of_random_cards(noise):
    game = start("rolling_stone").game
    advice = np.zeros(1, ADVICE)
    advice["chances"][0, game.legal[2]] = 1
    draw = numba.njit(lambda states, advice: drawn_card(states[0], advice[0], noise))
    drawn = [draw(game.store.states, advice) for _ in range(4000)]
    expected = noise / 8 + (1 - noise) * (np.arange(8) == 2)
    assert np.bincount(drawn, minlength=52)[list(game.legal)] / 4000 == pytest.approx(
        expected, abs=0.025
    )


def test_worlds_are_weighted_by_whether_the_rival_would_have_played_its_card():
    game = start("rolling_stone", 1).game
    leader = game.player
    led = make_agent("greedy").act(game.view())
    game.play(led)
    view = game.view()
    starts, played = view.sample_starts(300, 0, view.log())
    hands = starts.states["hands"][:, leader].tolist()
    players = [Player.of(make_bot("greedy"), view.rules)] * 4
    weights = weigh_candidates(starts, played, view.seat, players, plays_weighed=1).weights

    held = [[card for card in range(52) if (hand >> card) & 1] for hand in hands]
    fits = np.array([max(cards, key=lambda card: (card % 13, -card)) == led for cards in held])
    expected = (1 - LEAST_NOISE) * fits + LEAST_NOISE / 8
    assert 0 < fits.sum() < len(fits)
    assert weights == pytest.approx(expected / expected.sum())


def test_resampling_gives_each_world_its_share_and_none_to_the_weightless():
    for seed in range(20):
        drawn = resample(np.array([0, 0.5, 0, 0.3, 0.2, 0]), 10, np.random.default_rng(seed))
        assert np.bincount(drawn, minlength=6).tolist() == [0, 5, 0, 3, 2, 0]


def test_the_count_of_worlds_is_that_of_the_ways_to_share_out_the_unseen_cards():
    view = make_position("rolling_stone", ["AS 7H", "KS", "8S 8H 9C", "9S 9H"]).view()
    assert count_worlds(view) == 60


def test_a_move_depends_on_the_view_and_the_seed_and_not_on_threads():
    results = [
        evaluate("lookahead:samples=6", "rolling_stone", "basic", 3, threads=threads, max_plays=40)
        for threads in (1, 2)
    ]
    assert results[0] == results[1]
    view = view_with_a_choice("rolling_stone")
    first, again, other = (make_agent("lookahead", seed).scores(view) for seed in (0, 0, 1))
    assert first == again != other


def test_a_spec_names_a_run_or_a_users_class_with_its_arguments(trained_run, write_module):
    write_module(
        "nth",
        "class Nth:\n"
        "    def __init__(self, n=0, step=1): self.n = n * step\n"
        "    def act(self, view): return view.legal[self.n]\n",
    )
    view = view_with_a_choice("linger_longer")
    by_spec = make_agent(f"Lookahead:policy={trained_run},rivals=nth:Nth:n=1,step=-1,samples=4")
    by_class = Lookahead(trained_run, "nth:Nth:n=-1", samples=4)
    assert by_spec.scores(view) == by_class.scores(view)


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ("lookahead:400", "name the setting"),
        ("lookahead:polcy=basic", "policy"),
        ("lookahead:policy=genralist", "generalist"),
        ("lookahead:rivals=basic+counter", "takes one rival or 3, not 2"),
        ("lookahead:samples=0", "samples"),
        ("lookahead:samples=1e9", "10,000"),
        ("lookahead:critic=yes", "payoff"),
        ("scout:policy=basic", "policy"),
    ],
)
def test_a_bad_spec_is_refused_by_its_cause(spec, complaint, cli):
    assert complaint in cli("evaluate", spec, "--game", "rolling_stone", status=2).err


def test_where_no_network_fits_its_policy_is_counter():
    view = view_with_a_choice("linger_longer", ranks=6, hand_size=3)
    assert make_agent("lookahead").scores(view) == pytest.approx(
        make_agent("lookahead:policy=counter").scores(view)
    )
