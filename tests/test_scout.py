"""`scout`: what it learns, from what, and how its prior was made."""

import numpy as np
import pytest
import torch
from helpers import play_randomly, start

import lingerstone
from benchmarks import train_scout
from lingerstone import make_agent
from lingerstone.agents.scout import learning
from lingerstone.agents.scout.decisions import Decisions
from lingerstone.agents.scout.features import COLUMN_NAMES, SITUATIONS, WIDTH, WIDTHS
from lingerstone.agents.scout.fitting import fit_habits
from lingerstone.agents.scout.habits import HABIT
from lingerstone.agents.scout.prior import FIELDS, FILE, KIND, shipped_prior
from lingerstone.helpers.tensor_files import read_tensors

SERIES = {"deals": 8, "scoring": "win", "at_limit": "void", "max_plays": 80}
SCOUT = make_agent("scout:samples=40")


def lowest_card(view):
    return min(view.legal, key=lambda card: (card % 13, card))


def highest_card(view):
    return max(view.legal, key=lambda card: (card % 13, -card))


def watched(rivals, deals, seed=0):
    """A series in which seat 0 is to move, so many deals in. `rivals` play the seats from 1."""
    game = start("rolling_stone", seed, players=1 + len(rivals), **SERIES).game
    players = [make_agent("random", seed).act, *rivals]
    while game.view().deal < deals or game.player != 0 or len(game.legal) < 2:
        game.play(players[game.player](game.view()))
    return game


def mean_rank(chances):
    return sum(chance * (card % 13) for card, chance in chances.items())


@pytest.mark.parametrize("players", [4, 5, 6])
def test_it_tells_a_rival_that_plays_high_from_those_that_play_low(players):
    game = watched([highest_card] + [lowest_card] * (players - 2), deals=6)
    forecasts = SCOUT.scores(game.view()).beliefs
    assert set(forecasts) == set(range(1, players))
    for seat, forecast in forecasts.items():
        size = game.hand_sizes[seat]
        assert sum(forecast.holds.values()) == pytest.approx(size)
        assert sum(forecast.leads.values()) == pytest.approx(1, abs=1e-4)
        assert set(forecast.leads) <= set(forecast.holds) - set(game.hands[0])
        leads_high = mean_rank(forecast.leads) > mean_rank(forecast.holds) / size
        assert leads_high == (seat == 1)
        assert set(forecast.habits["lead"]) < set(COLUMN_NAMES)


def test_it_notices_whether_the_rivals_are_alike_and_whether_they_play_at_random():
    def forecast(rivals):
        return SCOUT.scores(watched(rivals, deals=6).view()).beliefs[1]

    alike = forecast([lowest_card] * 3)
    assert alike.alike > 0.9 > 0.1 > forecast([lowest_card, highest_card, highest_card]).alike
    assert alike.noise["follow"] < 0.1 < forecast([make_agent("random").act] * 3).noise["follow"]


def test_earlier_deals_make_its_forecasts_better_and_forgetting_takes_that_away():
    def chance_of_true_lead(game, view):
        forecasts = SCOUT.scores(view).beliefs
        hands = {seat: game.hands[seat] for seat in forecasts}
        leads = {
            seat: min(hand, key=lambda card: (card % 13, card)) for seat, hand in hands.items()
        }
        return np.mean([forecasts[seat].leads.get(card, 0) for seat, card in leads.items()])

    games = [watched([lowest_card] * 3, deals=5, seed=seed) for seed in range(8)]
    remembering = [chance_of_true_lead(game, game.view()) for game in games]
    forgetful = [chance_of_true_lead(game, game.view().this_deal_only()) for game in games]
    assert np.mean(remembering) > 1.3 * np.mean(forgetful)


def test_what_it_has_cached_changes_no_card():
    game = start("rolling_stone", 2, **SERIES | {"max_plays": 30}).game
    views = []
    while game.view().deal < 3:
        views.append(game.view())
        game.play(lowest_card(game.view()))
    in_order = [SCOUT.act(view) for view in views[::4]]
    afresh = []
    for view in views[::4]:
        learning.lessons.clear()
        afresh.append(SCOUT.act(view))
    assert in_order == afresh


def test_it_learns_from_each_history_once_however_many_games_it_plays(monkeypatch):
    learned, learn = [], learning._learn
    monkeypatch.setattr(learning, "_learn", lambda *key: learned.append(key) or learn(*key))
    monkeypatch.setattr(learning.lessons, "_room", 4)  # as if the games were a great many
    learning.lessons.clear()
    scout = make_agent("scout:samples=1")
    batch = lingerstone.make_batch(
        "rolling_stone", 6, keep_records=True, **SERIES | {"max_plays": 16}
    )
    batch.reset()
    for _ in range(60):
        batch.step(scout.act_batch(batch.views()))
    assert len(learned) == len(set(learned)) > 200


@pytest.mark.parametrize(
    ("game", "options"),
    [("linger_longer", {}), ("rolling_stone", {"players": 3}), ("rolling_stone", {"hand_size": 4})],
)
def test_at_other_tables_it_is_lookahead(game, options):
    view = play_randomly(start(game, 1, **options).game, plays=4).view()
    scores = make_agent("scout:samples=8").scores(view)
    assert scores == make_agent("lookahead:samples=8").scores(view)
    assert scores.beliefs is None


def test_it_plays_from_a_position_that_was_set_up():
    game = lingerstone.make_position("rolling_stone", ["AS KS 7H", "AH QS", "7C 8C 9S", "TD 8S"])
    while not game.is_over and game.view().plays < 30:
        game.play(SCOUT.act(game.view()))
    assert game.view(0).plays > 4


@pytest.mark.parametrize("situation", SITUATIONS)
def test_the_compiled_fit_is_the_one_that_the_prior_was_learned_through(situation):
    view = watched([lowest_card, highest_card, lowest_card], deals=3).view()
    deals = [deal.decisions(view.seat) for deal in learning.lesson_for(view, seed=0).deals]
    stretches = [
        train_scout.padded(deal, situation, age, counts=True)
        for age, deal in enumerate(deals[::-1])
    ]
    stretch = train_scout.Stretch._make(map(np.concatenate, zip(*stretches, strict=True)))
    prior = {name: torch.tensor(shipped_prior()[name][situation]) for name in FIELDS}
    for name in ("start", "rates"):
        prior[name] = prior[name][:, : WIDTHS[situation]]
    weights, noise = train_scout.fit(prior, train_scout.Batch([stretch]))

    decisions = Decisions.joined(deals)
    ages = np.repeat(np.arange(len(deals))[::-1], [len(deal.records) for deal in deals])
    is_left_out = decisions.records["options"] > train_scout.MOST_OPTIONS[situation]
    decisions.records["seat"][is_left_out] = 0
    habits = np.zeros(len(SITUATIONS), HABIT)
    fit_habits(decisions, ages, 0b1110, shipped_prior(), habits)
    fitted = habits[situation]
    assert np.abs(fitted["weights"] - shipped_prior()["start"][situation]).max() > 0.3
    assert fitted["weights"][:, : WIDTHS[situation]] == pytest.approx(weights[0].numpy(), abs=0.02)
    assert fitted["noise"] == pytest.approx(noise.item(), abs=0.002)


def test_every_column_has_a_name_of_its_own():
    assert len(set(COLUMN_NAMES)) == WIDTH


def test_the_shipped_prior_came_from_the_scripts_defaults_and_the_training_families(tmp_path):
    train_scout.main(["--out", "prior.safetensors", "--series", "8", "--steps", "2"])
    arrays, about = read_tensors(tmp_path / "prior.safetensors", KIND, 1, 2**20)
    shipped, about_shipped = read_tensors(FILE, KIND, 1, 2**20)
    assert {name: array.shape for name, array in arrays.items()} == {
        name: array.shape for name, array in shipped.items()
    }
    assert about_shipped["provenance"] == about["provenance"] | {"series": 600, "steps": 1500}
    test_families = {style.family for style in lingerstone.STYLES if style.split == "test"}
    assert len(test_families) == len(train_scout.TRAINING_FAMILIES) == 4
    assert not {family.replace(" ", "_") for family in test_families} & {
        *train_scout.TRAINING_FAMILIES
    }
