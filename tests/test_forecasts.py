"""`Views.forecasts`: that they are chances, that they learn, and that every path gives the same."""

import numpy as np
import pytest
import torch
from helpers import SEEDS, play_randomly, start, tables
from hypothesis import given, settings
from hypothesis import strategies as st
from test_datasets import whole
from test_labels import arrays_of
from test_positions import rebuilt

import lingerstone
from lingerstone import InputError, Record, Views, make_agent, make_batch, make_position
from lingerstone.envs.core.forecasts import columns, of_views

GAME = "rolling_stone"
SERIES = {"deals": 8, "scoring": "win", "at_limit": "void"}
ROLLING_TABLES = tables().filter(lambda table: table[0] == GAME)
CLUBS, DIAMONDS, HEARTS, SPADES = range(4)


def of_slots(forecasts):
    """`[..., suit, slot, column]`"""
    by_slot = forecasts[..., : columns.SLOTS * columns.PER_SLOT]
    return by_slot.reshape(*forecasts.shape[:-1], columns.SLOTS, columns.PER_SLOT)


def of_rivals(forecasts, column, players=4):
    """`[..., suit, rival]`"""
    return forecasts[..., [columns.first_of_rival(place) + column for place in range(1, players)]]


@settings(max_examples=150)
@given(ROLLING_TABLES, SEEDS, st.integers(0, 120), st.booleans())
def test_they_are_chances_at_any_table_and_for_any_seat(table, seed, plays, from_position):
    game = play_randomly(start(GAME, seed, **table[1]).game, seed, plays)
    if from_position and not game.is_over:
        game = play_randomly(rebuilt(game), seed, 3)
    players = game.rules.players
    for seat in range(players):
        forecasts = game.view(seat).forecasts
        assert forecasts.shape == (4, columns.row_size(players)) and np.isfinite(forecasts).all()
    if game.is_over:
        return

    forecasts = game.view().forecasts
    outcomes = of_slots(forecasts)[..., : columns.CARDS_NEXT]
    lengths = np.bincount(np.array(game.hands[game.player]) // 13, minlength=4)
    has_card = np.arange(columns.SLOTS) < lengths[:, None]
    np.testing.assert_allclose(outcomes.sum(2), has_card, atol=1e-3)
    assert outcomes.min() > -1e-3
    np.testing.assert_allclose(of_rivals(forecasts, columns.LEADS, players).sum(0), 1, atol=1e-3)

    # What it is sure of is true.
    void = of_rivals(forecasts, columns.VOID, players)
    for place in range(1, players):
        suits = {card // 13 for card in game.hands[(game.player + place) % players]}
        assert all(void[suit, place - 1] < 1 for suit in suits)


def test_a_lead_is_followed_round_the_table_through_a_rival_that_is_stuck():
    """I lead the club. The next seat picks it up, and leads it back or a heart.

    The second rival lacks both, and so does the third. Each picks up, and may turn to spades.
    """
    hands = ["AC KC 9D", "AH KH QH", "AS KS QS", "JS TS 9S"]
    game = make_position(GAME, hands, to_move=0, known=["", *hands[1:]])
    forecasts = game.view().forecasts
    np.testing.assert_allclose(of_rivals(forecasts, columns.STUCK)[CLUBS], [1, 0, 0], atol=1e-5)
    next_leads = forecasts[CLUBS, columns.suit_size(4) :][:4]
    assert next_leads[DIAMONDS] == 0 and next_leads[SPADES] > 0.5
    highest = of_slots(forecasts)[CLUBS, 0]
    assert highest[[columns.TAKES, columns.RIVAL_OUT]] == pytest.approx(0, abs=1e-5)
    assert highest[columns.FOLLOWS_NEXT] == pytest.approx(next_leads[CLUBS])
    assert highest[columns.STUCK_NEXT] == pytest.approx(next_leads[HEARTS] + next_leads[SPADES])


def late_views(rivals):
    """Some of a seat's decisions in the sixth deal."""
    batch = make_batch(GAME, 12, opponents=rivals, skip_forced=True, keep_records=True, **SERIES)
    batch.reset()
    agent, found = make_agent("counter"), []
    for _ in range(140):
        views = batch.views()
        found += [view for view in views if view.deal == 5]
        batch.step(agent.act_batch(views))
    return found[::7]


@pytest.mark.parametrize(
    ("suit", "column", "sign"),
    [
        ("length", columns.LIKES_LENGTH, 1),
        ("-length", columns.LIKES_LENGTH, -1),
        ("picked_up", columns.LIKES_PICKED_UP, 1),
        ("-my_last", columns.LIKES_OWN_LAST, -1),
    ],
)
def test_it_learns_a_rule_of_thumb_and_forgets_it_with_the_earlier_deals(suit, column, sign):
    style = lingerstone.make_style("plain", "habit", suit=[suit], lead="high", follow="low")
    views = late_views(style)
    first = columns.suit_size(4) + 4
    knowing = np.mean([view.forecasts[0, first:] for view in views], axis=0)
    forgetful = np.mean([view.this_deal_only().forecasts[0, first:] for view in views], axis=0)
    assert sign * knowing[column] > 0.3 and sign * knowing[column] > sign * forgetful[column] + 0.1
    on_lead, *on_follow = knowing[: columns.PAIRS]
    assert on_lead > 0.85 and max(on_follow) < -0.6
    assert knowing[columns.FORESEEABLE] > forgetful[columns.FORESEEABLE] + 0.2
    assert knowing[-1] > 0.9  # the chance that they are alike


def test_it_tells_rivals_apart():
    high = lingerstone.make_style("high", "habit", suit=["length"], lead="high", follow="high")
    low = lingerstone.make_style("low", "habit", suit=["-length"], lead="low", follow="low")
    views = late_views({1: high, 2: low, 3: high})
    habits = np.mean([view.forecasts[0, columns.suit_size(4) + 4 :] for view in views], axis=0)
    on_lead = habits[: -1 : columns.PER_HABIT]
    assert on_lead[0] > 0.7 and on_lead[1] < -0.7 and on_lead[2] > 0.7 and habits[-1] < 0.1


def test_its_voids_are_nearer_the_truth_than_those_of_the_features():
    batch = make_batch(GAME, 200, opponents="strangers", skip_forced=True, **SERIES)
    batch.reset()
    agent, errors = make_agent("counter"), []
    for step in range(100):
        views = batch.views()
        if step >= 40 and step % 6 == 0:
            is_void = ~batch.labels().hands[:, 1:].reshape(-1, 3, 4, 13).any(3).transpose(0, 2, 1)
            guesses = of_rivals(views.forecasts, columns.VOID), views.features[:, :, 34:44:4]
            errors.append([np.square(guess - is_void).mean() for guess in guesses])
        batch.step(agent.act_batch(views))
    by_forecasts, by_features = np.mean(errors, axis=0)
    assert by_forecasts < 0.96 * by_features < 0.1


@settings(max_examples=25)
@given(ROLLING_TABLES, SEEDS, st.integers(0, 10), st.booleans())
def test_a_data_set_has_what_the_seat_was_given(table, seed, plays, from_position):
    game = play_randomly(start(GAME, seed, **table[1]).game, seed, plays)
    if from_position and not game.is_over:
        game = rebuilt(game)
    record = Record.of(play_randomly(game, seed, 90))
    stored = arrays_of([record] * 2, forecasts=True)["forecasts"]
    given_then = [position.view().forecasts for position, _ in record.positions()]
    np.testing.assert_array_equal(stored, given_then * 2)


def test_a_long_match_is_read_alike_in_a_batch_a_view_and_a_data_set():
    """Its log is in two parts, and it has more deals than are remembered."""
    rules = {"deals": 14, "max_plays": 40, "at_limit": "void"}
    batch = make_batch(GAME, 3, keep_records=True, **rules)
    step, seen = batch.reset(), []
    while not step.terminated[1]:
        views = batch.views()
        seen.append(views.forecasts[1])
        if len(seen) % 50 == 0:
            of_views._habits_after.cache_clear()
            np.testing.assert_array_equal(views[1].forecasts, seen[-1])
            np.testing.assert_array_equal(Views.of(views[1]).forecasts[0], seen[-1])
        step = batch.step(step.action_mask.argmax(axis=1))
    assert views._seen.pasts and views[1].deal >= of_views.DEALS_REMEMBERED
    stored = arrays_of([batch.record(1)], forecasts=True)["forecasts"]
    np.testing.assert_array_equal(stored[: len(seen)], seen)


def test_parquet_gives_those_of_the_records():
    pytest.importorskip("pyarrow")
    rules = {"deals": 3, "max_plays": 20, "at_limit": "void"}
    first, second = (
        whole(lingerstone.collect("basic", GAME, 3, out, rules=rules), forecasts=True)["forecasts"]
        for out in ("games.jsonl", "games.parquet")
    )
    assert first.any()
    np.testing.assert_array_equal(first, second)


def test_made_to_forget_a_seat_gets_those_of_the_same_deal_played_alone():
    match = play_randomly(start(GAME, deals=3, max_plays=30, at_limit="void").game, plays=85)
    deal = Record.of(match).deals[-1]
    env = lingerstone.make_env(GAME)
    env.reset(seed=1, options={"deck": deal.deck, "dealer": deal.dealer})
    for card in deal.plays:
        env.step(card)
    for seat in range(4):
        view, alone = match.view(seat), env.game.view(seat).forecasts
        assert not np.array_equal(view.forecasts, alone)  # and this fills the cache
        np.testing.assert_array_equal(view.this_deal_only().forecasts, alone)


class ReadsForecasts(torch.nn.Module):
    def __init__(self, rules):
        super().__init__()
        self.read = torch.nn.LazyLinear(53)

    def forward(self, forecasts):
        outputs = self.read(forecasts.flatten(1))
        return outputs[:, :52], outputs[:, 52]


@pytest.mark.parametrize("config", ["rolling4", "rolling4-selfplay"])
def test_both_learners_give_them_to_a_network_with_no_history_set(config):
    given = []

    class Notes(ReadsForecasts):
        def forward(self, forecasts):
            if self.training:
                given.append(forecasts[:, 0, -1].max())
            return super().forward(forecasts)

    sizes = {"steps": 256, "ppo": {"games": 8, "rollout": 32, "minibatch": 128}}
    quick = {"validation.times": 0, "evaluation": {"against": "basic", "deals": 2}}
    lingerstone.train(config, settings={"network.class": Notes, **sizes, **quick})
    assert given[-1] > 0.5  # the rivals would be no likelier alike than not, without a history


def test_whole_episodes_a_loss_and_snapshots_all_get_them():
    given = {}

    class InSequence(ReadsForecasts):
        def forward_sequence(self, forecasts):
            outputs = self.read(forecasts.flatten(2))
            return outputs[..., :52], outputs[..., 52]

    def loss(outputs, batch, network):
        given["to the loss"] = batch.forecasts
        return {"small values": outputs["values"].square().mean()}

    lingerstone.train(
        "rolling4-selfplay",
        settings={
            "network.class": InSequence,
            "loss": loss,
            "rules": {"deals": 2, "max_plays": 20, "at_limit": "void"},
            "selfplay": {"snapshot_share": 0.3, "snapshot_every": 1, "horizon": "deal"},
            "steps": 256,
            "ppo": {"games": 8, "rollout": 16, "minibatch": 128},
            "validation.times": 0,
            "evaluation": {"against": "basic", "deals": 2},
        },
    )
    forecasts = given["to the loss"]
    assert forecasts.shape[1:] == (4, columns.row_size(4)) and forecasts[:, 0, -1].max() > 0.5


def test_linger_longer_has_none():
    game = start("linger_longer").game
    with pytest.raises(InputError, match="forecasts exist only for rolling_stone"):
        _ = game.view().forecasts
    with pytest.raises(InputError, match="forecasts exist only for rolling_stone"):
        arrays_of([Record.of(play_randomly(game))], forecasts=True)
    with pytest.raises(InputError, match="forecasts exist only for rolling_stone"):
        lingerstone.train("linger4-selfplay", settings={"network.class": ReadsForecasts})
