"""The engine against the plain statement of the rules, and against known figures."""

import random
from collections import Counter
from math import comb

import numba
import numpy as np
import pytest
import reference
from helpers import SEEDS, play_randomly, start, tables
from hypothesis import given, settings
from scipy.stats import chisquare

import lingerstone
from lingerstone import make_position
from lingerstone.envs.core.cards import distinct_cards
from lingerstone.envs.engine.bits import nth, nth_by_halves
from lingerstone.envs.players.saving import restore_arena, save_arena


def shadow(env):
    """The reference match, fed the engine's shuffles and nothing else."""
    game = env.game
    decks, stocks = iter(range(1000)), Counter()

    def reshuffle(_cards):
        stocks[match.deals_done] += 1
        return game.deals[match.deals_done].reshuffles[stocks[match.deals_done] - 1]

    match = reference.Match(
        game.rules, game.dealer, lambda: game.deals[next(decks)].deck, reshuffle
    )
    return match


def expected_observation(match, me):
    deal, rules = match.deal, match.rules
    seats = [(me + place) % rules.players for place in range(rules.players)]

    def plane(cards):
        return [card in cards for card in range(52)]

    lacking = deal.draws_since_lacking
    return {
        "hand": plane(deal.hands[me]),
        "trick": [plane([card for who, card in deal.trick if who == seat]) for seat in seats],
        "known": [plane(deal.known[seat]) for seat in seats],
        "gone": plane(deal.played + deal.set_aside),
        "shown_out": [[suit in lacking[seat] for suit in range(4)] for seat in seats],
        "draws_since": [[lacking[seat].get(suit, 0) for suit in range(4)] for seat in seats],
        "hand_sizes": [len(deal.hands[seat]) for seat in seats],
        "dealer": [seat == deal.dealer for seat in seats],
        "leader": [bool(deal.trick) and seat == deal.trick[0][0] for seat in seats],
        "to_move": [not match.over and seat == deal.player for seat in seats],
        "totals": [min(127, max(-127, (2 * match.totals[seat] + 1) // 2)) for seat in seats],
        "trump": [suit == deal.trump for suit in range(4)],
        "led": [bool(deal.trick) and suit == deal.led() for suit in range(4)],
        "stock_size": [len(deal.stock)],
        "plays_left": [min(127, rules.max_plays - deal.plays) if rules.max_plays else 0],
        "deals_left": [min(127, (rules.deals or 1000) - match.deals_done - (not match.over))],
    }


@settings(max_examples=400)
@given(tables(), SEEDS)
def test_engine_agrees_with_the_reference_move_by_move(table, seed):
    follow_the_reference(table[0], seed, **table[1])


@pytest.mark.parametrize("scoring", ["pot", "win", "penalty", "pay_per_card"])
@pytest.mark.parametrize("deals", [1, 4])
def test_void_deals_agree_with_the_reference(scoring, deals):
    options = {"hand_size": 3, "max_plays": 11, "scoring": scoring, "deals": deals}
    games = [
        follow_the_reference("rolling_stone", seed, at_limit="void", **options)
        for seed in range(12)
    ]
    stalled = sum(event.kind == "limit" for game in games for event in game.view(0).history)
    assert 0 < stalled < 12 * deals


def follow_the_reference(name, seed, **options):
    env, chooser = start(name, seed, **options), random.Random(seed)
    game, match, earned = env.game, shadow(env), Counter()
    slices = lingerstone.observation_slices(game.rules.players)
    while True:
        deal = match.deal
        assert [list(hand) for hand in game.hands] == [sorted(hand) for hand in deal.hands]
        assert (list(game.legal), list(game.stock)) == (deal.legal(), deal.stock)
        assert (game.dealer, game.trump, list(game.trick)) == (deal.dealer, deal.trump, deal.trick)
        assert (game.is_over, game.truncated) == (match.over, match.truncated)
        assert list(game.winners) == match.winners
        assert game.totals == pytest.approx(match.totals)
        if match.over or chooser.random() < 0.15:
            seat = chooser.randrange(game.rules.players)
            seen, expected = env.observe(f"player_{seat}"), expected_observation(match, seat)
            assert env.observation_space("player_0").contains(seen)
            for name, where in slices.items():
                assert seen["observation"][where].tolist() == np.ravel(expected[name]).tolist(), (
                    name
                )
            assert np.flatnonzero(seen["action_mask"]).tolist() == deal.legal() * (
                seat == deal.player
            )
        if match.over:
            break
        assert env.agent_selection == f"player_{deal.player}"
        card = chooser.choice(deal.legal())
        env.step(card)
        match.play(card)
        earned.update(env.rewards)
    assert [earned[agent] for agent in env.possible_agents] == pytest.approx(match.totals)
    assert all((env.truncations if match.truncated else env.terminations).values())
    return game


@given(tables(matches=False), SEEDS)
def test_basic_and_greedy_play_as_defined(table, seed):
    env, chooser = start(table[0], seed, **table[1]), random.Random(seed)
    match, basic, greedy = (
        shadow(env),
        lingerstone.make_agent("basic"),
        lingerstone.make_agent("greedy"),
    )
    while not match.over:
        view = env.view()
        tries = 1 if table[0] == "linger_longer" else 9
        assert (
            Counter(basic.act(view) for _ in range(tries)).most_common(1)[0][0]
            == match.deal.basic()
        )
        assert greedy.act(view) == min(view.legal, key=lambda card: (-(card % 13), card))
        card = chooser.choice(view.legal)
        env.step(card)
        match.play(card)


def test_basic_plays_at_random_one_time_in_twenty_in_rolling_stone():
    view, basic = start("rolling_stone").view(), lingerstone.make_agent("basic")
    counts = sorted(Counter(basic.act(view) for _ in range(16_000)).values())
    assert chisquare(counts, [100] * 7 + [15_300]).pvalue > 0.001


@pytest.mark.parametrize(("game", "figure"), [("linger_longer", 0.325), ("rolling_stone", 0.316)])
def test_basic_against_random_matches_the_known_figure(game, figure):
    result = lingerstone.evaluate("basic", game, "random", deals=50_000)
    assert result.win_rate.mean == pytest.approx(figure, abs=0.004)


def test_random_play_matches_the_known_figures():
    dealer = lingerstone.evaluate("random", "linger_longer", "random", deals=20_000).wins_by_seat[3]
    assert dealer.mean == pytest.approx(0.38, abs=0.015)

    def lengths(game):
        env = start(game)
        for seed in range(2500):
            env.reset()
            play_randomly(env.game, seed)
            yield len(env.record().deals[0].plays)

    assert np.mean(list(lengths("linger_longer"))) == pytest.approx(19.7, abs=0.15)
    assert np.median(list(lengths("rolling_stone"))) == pytest.approx(46, abs=2)


@pytest.mark.parametrize("game", ["linger_longer", "rolling_stone"])
def test_counter_beats_basic(game):
    assert lingerstone.evaluate("counter", game, "basic", deals=5000).win_rate.low > 0.26


def played(game, cards):
    for card in distinct_cards(cards, "plays"):
        game.play(card)
    return game


def test_winning_with_a_last_card_keeps_you_in():
    game = played(
        make_position("linger_longer", ["AS", "2S", "3S"], "9D", scoring="cards"), "AS 2S 3S"
    )
    assert (game.winners, game.hands[0], game.totals) == (
        (0,),
        (lingerstone.card_id("9D"),),
        (1, 0, 0),
    )


def test_the_last_trick_wins_the_deal_when_nobody_has_a_card():
    game = make_position(
        "linger_longer", ["AC AD", "KC KD", "AH KH", "AS KS"], ranks=2, scoring="cards"
    )
    played(game, "AC KC AH AS KS AD KD KH")
    assert (game.winners, game.totals) == ((3,), (0, 0, 0, 0))


def test_a_winner_with_no_card_is_out_and_the_lead_passes_left():
    hands = ["AC TD TH", "KC AD JH", "QC KD AS", "JC QD QH", "TC JD KH", "AH KS TS"]
    game = make_position("linger_longer", hands, "QS JS", ranks=5)
    played(game, "AC KC QC JC TC AH")  # seat 0 wins and draws
    played(game, "TD AD KD QD JD TS")  # seat 5 trumps and draws the last of the stock
    played(game, "KS QS JH AS QH KH")  # seat 2 wins with its last card
    assert (game.player, game.hand_sizes) == (5, (1, 0, 0, 0, 0, 1))


def test_a_pick_up_happens_within_the_play_that_causes_it():
    game = played(make_position("rolling_stone", ["AC KC", "AD KD", "AH KH", "AS KS"]), "AC")
    assert (game.player, game.hand_sizes, game.trick) == (1, (1, 3, 2, 2), ())


def test_going_out_on_the_last_allowed_play_is_a_win():
    hands = ["AC AD", "KC KD", "AH KH", "AS KS"]
    assert played(make_position("rolling_stone", hands, max_plays=1), "AC").truncated
    game = make_position("rolling_stone", ["AC AD KH KS", "KC KD AH AS"], max_plays=7)
    assert played(game, "AC KC AD KD KH AH AS").winners == (1,)


def test_a_void_deal_is_nobodys_and_a_match_goes_on_past_it():
    hands = ["AC AD", "KC KD", "AH KH", "AS KS"]
    single = played(make_position("rolling_stone", hands, max_plays=1, at_limit="void"), "AC")
    assert (single.ending, single.winners, single.totals) == ("finished", (), (0, 0, 0, 0))
    assert single.view(0).history[-1].kind == "limit"

    match = make_position("rolling_stone", hands, max_plays=1, at_limit="void", deals=2)
    played(match, "AC")
    assert (match.is_over, match.deal, match.dealer, match.totals) == (False, 1, 0, (0, 0, 0, 0))


@pytest.mark.parametrize("deals", [1, 3])
def test_void_deals_are_recorded_read_back_sampled_and_counted(deals):
    options = {"at_limit": "void", "max_plays": 5, "deals": deals}
    game = play_randomly(start("rolling_stone", **options).game)
    record = lingerstone.Record.of(game)
    lingerstone.write_records("void.jsonl", [record])
    assert list(lingerstone.read_records("void.jsonl")) == [record]
    [rows] = lingerstone.read_arrays("void.jsonl")
    assert len(rows["action"]) == 5 * deals and rows["terminated"].any()
    assert not rows["truncated"].any() and not rows["reward"].any()
    assert game.view(1).sample(0).view(1).history == game.view(1).history
    assert lingerstone.evaluate("random", "rolling_stone", "random", 4, rules=options).at_limit == 1


def test_games_saved_with_the_former_field_for_at_limit_keep_their_rule():
    options = {"at_limit": "fewest_cards", "max_plays": 2}
    original, restored = (lingerstone.make_batch("rolling_stone", 4, **options) for _ in range(2))
    step = original.step(original.reset().action_mask.argmax(axis=1))
    saved = save_arena(original._stepper)
    saved["state.fewest_cards"] = np.ones_like(saved.pop("state.at_limit"))
    restore_arena(restored._stepper, saved)
    cards = step.action_mask.argmax(axis=1)
    last = restored.step(cards)
    assert last.terminated.all() and (last.rewards.max(axis=1) > 0).all()
    assert np.array_equal(last.rewards, original.step(cards).rewards)


def test_a_match_is_truncated_after_a_thousand_deals():
    game = play_randomly(start("linger_longer", players=2, scoring="win", target=5000).game)
    assert (game.truncated, game.winners, sum(game.totals)) == (True, (), 1000)
    assert play_randomly(start("linger_longer", players=2, deals=1000).game).winners


@pytest.mark.parametrize("rule", ["random", "high_card", "first_jack"])
def test_drawing_for_the_deal_has_the_right_odds(rule):
    leaders = lingerstone.make_batch("linger_longer", 60_000, players=5, dealer=rule).reset().player
    first_jack = [comb(51 - place, 3) / comb(52, 4) for place in range(52)]
    odds = [sum(first_jack[seat::5]) if rule == "first_jack" else 0.2 for seat in range(5)]
    assert chisquare(np.bincount((leaders - 1) % 5), np.multiply(odds, 60_000)).pvalue > 0.001


def test_every_card_is_equally_likely_in_every_place_of_the_deck():
    env, counts = start("linger_longer", ranks=4), np.zeros((16, 52))
    for seed in range(6000):
        env.reset(seed=seed)
        counts[range(16), env.record().deals[0].deck] += 1
    assert chisquare(counts[:, env.rules.deck].ravel()).pvalue > 0.001


def test_presets_set_options_and_explicit_options_win():
    rules = lingerstone.make_env(
        "Linger Longer", preset="Lift-Smoke", players="5", reshuffle="no"
    ).rules
    assert (rules.hand_size, rules.trump, rules.scoring) == (5, "stock_card", "cards")
    assert (rules.must_trump, rules.reshuffle) == (True, False)
    assert [
        start("linger_longer", preset="family", players=n).rules.hand_size for n in (3, 4, 5, 6)
    ] == [8, 6, 5, 4]
    assert [len(start("rolling_stone", players=n).rules.deck) for n in (4, 5, 6)] == [32, 40, 48]


@pytest.mark.parametrize(
    ("game", "options", "message"),
    [
        ("whist", {}, "choose from: linger_longer, rolling_stone"),
        ("linger_longer", {"player": 4}, "did you mean 'players'"),
        ("linger_longer", {"players": 8}, "from 2 to 7, not 8"),
        ("linger_longer", {"players": True}, "from 2 to 7, not True"),
        ("linger_longer", {"players": 4.5}, "from 2 to 7, not 4.5"),
        ("linger_longer", {"players": 7, "hand_size": "table"}, "3 to 6 players"),
        ("linger_longer", {"hand_size": 13, "trump": "stock_card"}, "need 53 cards"),
        ("linger_longer", {"scoring": "penalty"}, "pot, win, cards"),
        ("linger_longer", {"must_trump": "maybe"}, "true or false"),
        ("linger_longer", {"target": 5}, "target needs scoring"),
        ("linger_longer", {"deals": 1001}, "1,000"),
        ("rolling_stone", {"trump": "stock_card"}, "unknown key 'trump'"),
        ("rolling_stone", {"players": 5, "hand_size": 7}, "can be 4, 8"),
        ("rolling_stone", {"players": 5, "preset": "fixed_deck"}, "4 players and 32 cards"),
        ("rolling_stone", {"scoring": "penalty", "target": float("nan")}, "must be a number"),
    ],
)
def test_impossible_tables_are_refused_with_the_cause(game, options, message):
    with pytest.raises(ValueError, match=message):
        lingerstone.make_env(game, **options)


def test_both_ways_to_pick_a_member_agree_so_every_processor_deals_alike():
    native, portable = numba.njit(lambda *given: nth(*given)), numba.njit(nth_by_halves)
    chooser = random.Random(0)
    for size in range(1, 53):
        members = sorted(chooser.sample(range(52), size))
        bits = sum(1 << member for member in members)
        for pick in (native, portable):
            assert [pick(bits, index) for index in range(size)] == members
