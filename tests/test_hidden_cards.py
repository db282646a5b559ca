"""Nothing that a seat is given may depend on cards that it cannot see."""

import functools
import gc
import itertools
import pickle
import re
from collections import Counter

import gymnasium
import numpy as np
import pytest
import reference
from helpers import GYM_IDS, SEEDS, play_randomly, start, tables
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

import lingerstone
from lingerstone import Game, Record, Views, make_agent
from lingerstone.agents.scout import learning
from lingerstone.agents.scripted.policies import SCRIPTED
from lingerstone.agents.search.response import RolloutResponse
from lingerstone.agents.search.worlds import sample_worlds
from lingerstone.agents.specs import make_bot
from lingerstone.envs.core.cards import members
from lingerstone.envs.core.events import seen_deals
from lingerstone.envs.core.evidence import sample_packs
from lingerstone.envs.core.features import encode
from lingerstone.envs.core.forecasts import of_views
from lingerstone.envs.core.store import FIRST_ROW
from lingerstone.envs.games.rules import OPTION_NAMES, make_rules
from lingerstone.envs.players.abilities import needs_rivals
from lingerstone.envs.players.asking import BotInManyGames
from lingerstone.envs.records.decoding import decode
from lingerstone.envs.records.extras import Extras
from lingerstone.envs.rendering.scene import make_scene

agent_named = functools.cache(make_agent)


def everything_given(game, seat):
    view = game.view(seat)
    given = [view._state, view.log().tobytes(), view.history, make_scene(game, seat)]
    for asked in (view, view.asked_with(skips_forced=True), view.this_deal_only()):
        given += [asked.describe(deals) for deals in ("current", "all", "new")]
    given += [array.tobytes() for array in game.store.observe(seat).values()]
    views = Views.in_rows(game.store, FIRST_ROW, np.array([seat]))
    arrays = views.observation, views.action_mask, views.history(200), views.stored().states
    given += [views.features.tobytes(), view.features.tobytes()]
    if game.rules.game == "rolling_stone":
        of_views._habits_after.cache_clear()
        given += [views.forecasts.tobytes(), view.forecasts.tobytes()]
    given += [array.tobytes() for array in arrays] + [
        views[0].history,
        views._seen.words.tobytes().rstrip(b"\0"),
    ]
    if seat == game.player and not game.is_over:
        # The compiled agents get the whole state, so check what they make of it.
        given += [array.tobytes() for array in encode(game.rules, game.store.states, FIRST_ROW)]
        classic = game.rules == make_rules(game.rules.game)
        styles = "population", *(style.name for style in lingerstone.STYLES)
        networks = ("pretrained", "generalist") * classic
        for name in (*SCRIPTED, *styles, *networks):
            store = game.copy().store
            store.states["player_stream"] = store.states["seed"] = 1
            given.append(BotInManyGames(agent_named(name)).cards(store, FIRST_ROW).item())
        for name in ("search", "ismcts", "adaptive", "lookahead", "scout"):
            scores = agent_named(f"{name}:samples=5").scores(view)
            given += [scores, vars(scores)]
        given.append(make_agent("population").act(view))
    return given


@settings(max_examples=250)
@given(tables(), SEEDS, st.integers(0, 60), st.integers(0, 6))
def test_a_sample_replays_legally_and_gives_the_seat_the_same_things(table, seed, plays, seat):
    game = play_randomly(start(table[0], seed, **table[1]).game, seed, plays)
    for viewer in {seat % game.rules.players, game.player}:
        other = game.view(viewer).sample(seed)
        assert everything_given(other, viewer) == everything_given(game, viewer)
        assert Record.from_json(Record.of(other).to_json()).replay().hands == other.hands
        again = other.view(viewer).sample(seed)  # a sample depends on the view and seed alone
        assert Record.of(play_randomly(again)) == Record.of(play_randomly(other))


@pytest.mark.parametrize("name", ["linger_longer", "rolling_stone"])
@pytest.mark.parametrize("seed", range(12))
def test_the_networks_and_the_response_see_no_hidden_card_in_mid_deal(name, seed):
    game = play_randomly(start(name, seed).game, seed, seed + 1)
    other = game.view().sample(seed)
    assert other.hands != game.hands
    assert everything_given(other, game.player) == everything_given(game, game.player)
    cards = [RolloutResponse(make_agent("counter"), 0).act(one.view()) for one in (game, other)]
    assert cards[0] == cards[1]


@pytest.mark.parametrize("players", [4, 5, 6])
@pytest.mark.parametrize("seed", range(3))
def test_scout_learns_nothing_from_cards_that_earlier_deals_kept_hidden(players, seed):
    game = start(
        "rolling_stone", seed, players=players, deals=8, max_plays=20, at_limit="void"
    ).game
    play_randomly(game, seed, plays=47)
    other = game.view().sample(seed)
    assert all(
        ours.deck != theirs.deck for ours, theirs in zip(game.deals, other.deals, strict=True)
    )
    found = []
    for one in (game, other):
        learning.lessons.clear()
        scores = make_agent("scout:samples=8").scores(one.view())
        found.append((scores, vars(scores)))
    assert game.view().deal == 2 and found[0] == found[1]


@pytest.mark.parametrize("rivals", ["basic", "strangers"])
def test_in_a_measurement_watcher_plays_as_it_would_from_a_sample_of_the_view(rivals):
    """The sample has other cards in every deal so far, and other random streams."""
    pytest.importorskip("torch")
    records = []
    series = {"deals": 4, "max_plays": 30, "at_limit": "void"}
    player = make_agent("watcher:temperature=0")
    lingerstone.evaluate(
        player, "rolling_stone", rivals, 4, duplicate=False, rules=series, on_record=records.append
    )
    choices = other_hands = 0
    for record in records:
        for game, card in record.positions():
            if game.player == record.seats.index(player.name) and len(game.legal) > 1:
                other = game.view().sample(choices)
                of_views._habits_after.cache_clear()
                scores = player.scores(other.view())
                assert scores == player.scores(game.view())
                assert scores[card] > max(scores.values()) - 1e-4  # a batch rounds differently
                choices += 1
                other_hands += other.hands != game.hands
    assert other_hands > 50


@pytest.mark.parametrize("rivals", ["basic", "strangers", "pretrained"])
@pytest.mark.parametrize("agent", ["lookahead:rivals=told,samples=8", "scout:samples=8"])
def test_in_a_measurement_the_searches_play_as_they_would_from_a_sample_of_the_view(agent, rivals):
    """Being told who the rivals are must bring neither their cards nor their random streams."""
    records = []
    series = {"deals": 2, "max_plays": 24, "at_limit": "void"}
    player = make_agent(agent)
    lingerstone.evaluate(
        player, "rolling_stone", rivals, 4, duplicate=False, rules=series, on_record=records.append
    )
    choices = 0
    for record in records:
        seat = record.seats.index(player.name)
        going_left = [make_bot(record.seats[(seat + place) % 4]) for place in (1, 2, 3)]
        again = player.with_rivals(going_left) if needs_rivals(player) else player
        for game, card in record.positions():
            if game.player == seat and len(game.legal) > 1:
                assert again.act(game.view().sample(choices).view()) == card
                choices += 1
    assert choices > 10


@pytest.mark.parametrize("game", ["linger_longer", "rolling_stone"])
def test_swapping_two_unseen_cards_changes_nothing_for_the_others(game):
    env = start(game, 3)
    deck = list(env.record().deals[0].deck)
    before = [everything_given(env.game, seat) for seat in range(4)]
    deck[1], deck[2] = deck[2], deck[1]
    env.reset(seed=4, options={"deck": deck})
    assert [everything_given(env.game, seat) == before[seat] for seat in range(4)] == [
        True,
        False,
        False,
        True,
    ]
    assert env.infos == {agent: {} for agent in env.agents}


@pytest.mark.parametrize("game", ["linger_longer", "rolling_stone"])
def test_an_opponent_is_given_the_same_whatever_the_others_hold(game):
    def given_to_opponent(deck, seed):
        class Spy:
            def act_batch(self, views):
                seen.append(pickle.dumps((views, views.observation, views.history(50))))
                raise KeyboardInterrupt

        seen = []
        env = gymnasium.make(GYM_IDS[game], opponents=Spy(), seat=3)
        with pytest.raises(KeyboardInterrupt):
            env.reset(seed=seed, options={"deck": deck})
        return seen

    deck = list(start(game, 3).record().deals[0].deck)
    swapped = [deck[0], deck[2], deck[1], *deck[3:-2], deck[-1], deck[-2]]
    mine = [deck[1], deck[0], *deck[2:]]
    assert given_to_opponent(deck, 0) == given_to_opponent(swapped, 1) != given_to_opponent(mine, 0)


def test_a_view_keeps_no_way_back_to_the_game():
    view = play_randomly(start("linger_longer").game, plays=9).view(1)
    assert not any(isinstance(part, Game) for part in gc.get_referents(vars(view)))
    assert view._recent.base is None
    assert not re.search(b"GameStore|spans", pickle.dumps(view))


def test_a_samples_future_comes_from_its_seed():
    game = start("linger_longer", deals=2).game
    futures = [game.copy(), *(game.view().sample(seed) for seed in range(3))]
    assert len({Record.of(play_randomly(one)).deals[1].deck for one in futures}) == 4


class NeedsStock(Exception):
    pass


def fitting_worlds(game, me):
    """Count deck orders and stocks by brute force, with the reference rules."""
    rules, real = game.rules, Record.of(game).deals[0]

    def watch(deck, stocks):
        """What `me` sees at each turn, then where the cards end up."""
        supply = iter(stocks)

        def reshuffle(cards):
            if (stock := next(supply, None)) is None:
                raise NeedsStock(cards)
            return stock

        deal = reference.Deal(rules, real.dealer, deck, reshuffle)
        for card in (*real.plays, None):
            yield sorted(deal.hands[me]), deal.set_aside, [set(k) for k in deal.known], deal.player
            if card in deal.legal():
                deal.play(card)
            elif card is not None:
                yield "illegal"
        yield tuple(tuple(sorted(hand)) for hand in deal.hands), tuple(deal.stock[:1])

    *seen, _ = watch(real.deck, real.reshuffles)
    worlds = Counter()

    def explore(deck, stocks):
        watching = watch(deck, stocks)
        try:
            if all(sight == next(watching) for sight in seen):
                worlds[deck, *next(watching)] += 1
        except NeedsStock as need:
            for stock in itertools.permutations(need.args[0]):
                explore(deck, [*stocks, stock])

    # The order of my own dealt cards cannot matter, so hold them still.
    mine = range(
        (me - real.dealer - 1) % rules.players, rules.players * rules.hand_size, rules.players
    )
    free = [place for place in range(len(real.deck)) if place not in mine]
    for cards in itertools.permutations(real.deck[place] for place in free):
        moved = dict(zip(free, cards, strict=True))
        explore(tuple(moved.get(place, card) for place, card in enumerate(real.deck)), [])
    return free, worlds


SMALL_TABLES = [
    ("linger_longer", {"players": 2, "hand_size": 2, "ranks": 2}, 3),
    (
        "linger_longer",
        {"players": 2, "hand_size": 2, "ranks": 2, "must_trump": True, "trump_lead": True},
        4,
    ),
    ("linger_longer", {"players": 3, "hand_size": 2, "ranks": 2, "trump": "stock_card"}, 3),
    ("linger_longer", {"players": 2, "hand_size": 3, "ranks": 2}, 5),
    ("linger_longer", {"players": 2, "hand_size": 4, "ranks": 2, "reshuffle": True}, 6),
    (
        "linger_longer",
        {"players": 3, "hand_size": 2, "ranks": 2, "trump": "stock_card", "reshuffle": True},
        4,
    ),
    ("rolling_stone", {"players": 4, "hand_size": 2}, 3),
]


@pytest.mark.parametrize(("name", "options", "plays"), SMALL_TABLES)
@pytest.mark.parametrize("seed", range(3))
def test_samples_match_brute_force_in_support_and_frequency(name, options, plays, seed):
    game = play_randomly(start(name, seed, **options).game, seed, plays)
    me = seed % game.rules.players
    free, exact = fitting_worlds(game, me)
    expected = Counter()
    for (deck, *rest), count in exact.items():
        expected[tuple(deck[place] for place in free), *rest] += count
    samples, view, found = (
        15 * sum(expected.values()) // min(expected.values()),
        game.view(me),
        Counter(),
    )
    for sample_seed in range(samples):
        world = view.sample(sample_seed)
        found[
            tuple(world.deals[0].deck[place] for place in free), world.hands, world.stock[:1]
        ] += 1
    assert set(found) == set(expected)
    if len(expected) > 1:
        shares = np.array([expected[world] for world in found]) / sum(expected.values())
        assert chisquare(list(found.values()), shares * samples).pvalue > 1e-4


def test_a_card_played_after_showing_out_must_have_been_drawn():
    game = lingerstone.make_position("linger_longer", ["AC KC 2H", "3D 4D AS"], "5C 6H")
    for card in ["AC", "AS", "5C", "KC"]:  # seat 1 lacks clubs, trumps, draws, and leads a club
        game.play(card)
    for seed in range(200):
        world = game.view(0).sample(seed)
        assert lingerstone.card_name(world.deals[0].deck[6]) == "5C"
        assert min(world.hands[1]) >= 13  # so no arrival is left for another club


@given(tables(matches=False), SEEDS, st.integers(0, 40))
def test_search_worlds_hold_each_card_once_and_the_right_number_each(table, seed, plays):
    game = play_randomly(start(table[0], seed, **table[1]).game, seed, plays)
    for world in sample_worlds(game.view(), *seen_deals(game.view().log()), 3, seed):
        hands = [members(hand) for hand in world["hands"][: game.rules.players]]
        stock = world["deck"][world["stock_top"] : world["stock_end"]].tolist()
        assert tuple(map(len, hands)) == game.hand_sizes
        assert sorted(itertools.chain(*hands, stock)) == sorted(
            itertools.chain(*game.hands, game.stock)
        )


@given(tables(matches=False), SEEDS, st.integers(0, 40))
def test_leaving_out_the_past_changes_no_sampled_hand(table, seed, plays):
    view = play_randomly(start(table[0], seed, **table[1]).game, seed, plays).view()
    evidence = view.rules, view.seat, *seen_deals(view.log()), seed, 3
    assert (sample_packs(*evidence)[1] == sample_packs(*evidence, with_past=False)[1]).all()


@settings(max_examples=30)
@given(tables(), SEEDS, st.integers(1, 60))
def test_only_the_labels_of_a_data_set_depend_on_hidden_cards(table, seed, plays):
    game = play_randomly(start(table[0], seed, **table[1]).game, seed, plays)
    if game.is_over:
        return
    last_rows = []
    has_forecasts = table[0] == "rolling_stone"
    for world in (game.copy(), game.view().sample(seed)):
        world.play(world.legal[0])
        extras = Extras(history=20, labels=True, features=True, forecasts=has_forecasts)
        arrays, _ = decode(game.rules, [Record.of(world).transcript()], extras=extras)
        last_rows.append({name: array[-1] for name, array in arrays.items()})
    inputs = ["observation", "action_mask", "history", "new_plays", "features"]
    for name in inputs + ["forecasts"] * has_forecasts:
        np.testing.assert_array_equal(last_rows[0][name], last_rows[1][name])


def test_a_sampled_batchs_labels_tell_nothing_of_the_real_game():
    game = play_randomly(start("rolling_stone").game, plays=10)
    twin = game.view().sample(1)
    assert twin.hands != game.hands
    first, second = (one.view().sample_batch(4, seed=0).labels(10) for one in (game, twin))
    np.testing.assert_equal(first, second)
    assert not any(hasattr(game.view(), name) for name in ("labels", "options", "rivals"))


def test_the_random_tables_try_every_option():
    """Else the engine and the sampler would never be checked under a new one."""
    tried = {"preset"}  # which only sets others

    @settings(max_examples=200)
    @given(tables())
    def note(table):
        tried.update(table[1])

    note()
    assert tried == OPTION_NAMES
