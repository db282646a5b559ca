"""Deals in progress, from `make_position`."""

import json

import gymnasium
import numpy as np
import pytest
from helpers import DATA, GYM_IDS, SEEDS, play_randomly, start, tables
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

import lingerstone
from lingerstone import InputError, Record, Views, make_agent, make_position

FACTS = ("trick", "known", "gone", "shown", "shown_out", "plays")
ENDGAME = ["AS KS 7H", "AH", "7C 8C 9S", "TD 8S"]


def rebuilt(game, seed=0):
    facts = {name: getattr(game, name) for name in FACTS} | {"to_move": game.player}
    rules = game.rules
    return make_position(
        rules.game, game.hands, game.stock, game.dealer, seed, **facts, rules=rules.options
    )


def cut(table, seed, plays):
    game = play_randomly(start(table[0], seed, **table[1]).game, seed, plays)
    assume(not game.is_over)
    return game


def everything(game):
    observed = [game.view(seat).observation.tobytes() for seat in range(game.rules.players)]
    return game.legal, game.player, game.hands, game.stock, game.ending, game.totals, observed


@settings(max_examples=200)
@given(tables(matches=False), SEEDS, st.integers(0, 45))
def test_a_rebuilt_position_plays_on_as_the_game_does(table, seed, plays):
    game = cut(table, seed, plays)
    position, random = rebuilt(game), np.random.default_rng(seed)
    assert position.rules == game.rules
    while everything(position) == everything(game) and not game.is_over:
        card, stock = random.choice(game.legal), game.stock_size
        game.play(card)
        position.play(card)
        if game.rules.reshuffle and not stock and not game.trick:
            assert position.hand_sizes == game.hand_sizes
            return  # each has shuffled by its own seed
    assert everything(position) == everything(game)


@settings(max_examples=200)
@given(tables(matches=False), SEEDS, st.integers(0, 45), st.integers(0, 12), st.integers(0, 6))
def test_samples_of_a_position_fit_and_its_record_replays(table, seed, plays, more, seat):
    game = play_randomly(rebuilt(cut(table, seed, plays), seed), seed, more)
    view = game.view(seat % game.rules.players)
    world = view.sample(seed)
    assert (world.view(view.seat).history, world.shown_out) == (view.history, view.shown_out)
    assert (world.view(view.seat).observation == view.observation).all()
    assert world.view(view.seat).log().tobytes() == view.log().tobytes()
    for one in (game, world):
        record = Record.of(play_randomly(one.copy(), seed))
        read = Record.from_json(record.to_json())  # which checks hands against suits shown out of
        assert read == record and read.replay().totals == record.totals
        assert read.arrays().action.tolist() == list(record.deals[0].plays)
        assert Views.of(one.view(0)).history(500)[0, :, 1].tolist()[
            500 - len(one.deals[0].plays) :
        ] == list(one.deals[0].plays)


def test_a_position_is_sampled_evenly_within_what_is_known():
    hands = ["AC", "KC AD", "KD AH", "KH AS KS"]
    view = make_position(
        "rolling_stone", hands, to_move=0, known={3: "KS"}, shown_out={1: "hearts S"}
    ).view()
    worlds = [view.sample(seed).hands for seed in range(900)]
    counts = np.unique([repr(world) for world in worlds], return_counts=True)[1]
    assert len(counts) == 3 * 6 and chisquare(counts).pvalue > 1e-3
    assert all(max(world[1]) < 26 and 50 in world[3] for world in worlds)


@pytest.mark.parametrize(
    "name", ["counter", "pretrained", "generalist", "search", "ismcts", "adaptive"]
)
def test_agents_play_on_from_a_position(name):
    agent = make_agent(name)
    game = make_position("rolling_stone", ["AS 7H", "KS 8H 9C", "QS 9H TC", "7S"], to_move=0)
    assert game.rules == start("rolling_stone").rules
    while not game.is_over:
        game.play(agent.act(game.view()))
    assert game.winners
    game = make_position(
        "linger_longer", ["AS 2C", "", "3D 4D", "KS"], trick="5S", shown="9H", to_move=0
    )
    assert (game.trick, game.still_in) == (((3, lingerstone.card_id("5S")),), (0, 2, 3))
    assert lingerstone.card_name(agent.act(game.view())) == "AS"


def test_search_sees_what_a_position_says_of_the_hidden_cards():
    hands = ["AS 7H 7D", "KS 8D", "QS 9H TD", "7S JD 8H"]
    position = make_position("rolling_stone", hands, to_move=0, shown_out={1: "H"})
    holds = make_agent("adaptive").scores(position.view()).beliefs[1].holds
    assert sum(holds.values()) == pytest.approx(2) and not any(card // 13 == 2 for card in holds)


def test_the_dealers_trump_stays_known_beside_other_known_cards():
    game = make_position("linger_longer", ["2C KS", "QS 2H", "3D 7H"], known={0: np.array([0])})
    assert game.known == ((0,), (), (lingerstone.card_id("7H"),))


def test_environments_are_reset_to_a_position():
    position = make_position("rolling_stone", ENDGAME, to_move=2, trick="JS", plays=90)
    table = start("rolling_stone")
    for options in (
        {"position": position},
        {"hands": ENDGAME, "to_move": 2, "trick": "JS", "plays": 90},
    ):
        table.reset(options=options)
        assert table.agent_selection == "player_2" and everything(table.game) == everything(
            position
        )
        for seed in range(4):
            seen, info = gymnasium.make(GYM_IDS["rolling_stone"]).reset(seed=seed, options=options)
            assert info["seat"] == 2 and (seen["observation"] == position.view().observation).all()
        seen, _ = gymnasium.make_vec(GYM_IDS["rolling_stone"], 3).reset(options=options)
        assert (seen["observation"] == position.view().observation).all()
    with pytest.raises(InputError, match=r"the position is of Rolling Stone.*but this table"):
        start("linger_longer").reset(options={"position": position})


@pytest.mark.parametrize(
    ("game", "hands", "facts", "reason"),
    [
        ("rolling_stone", ["AS", "AS KS", "7C", "8C"], {}, "AS is repeated"),
        ("rolling_stone", ["AS", "2S KS", "7C", "8C"], {}, "only the top 8 ranks"),
        ("rolling_stone", ["AS", "", "7C", "8C"], {}, "player_1 has no cards"),
        ("rolling_stone", ENDGAME, {"to_move": 4}, "to_move must be a whole number from 0 to 3"),
        ("rolling_stone", ENDGAME, {"to_move": 1, "trick": "JS"}, "player_1 cannot follow"),
        ("rolling_stone", ENDGAME, {"to_move": 0, "trick": "JS JH"}, "spades were led"),
        ("rolling_stone", ENDGAME, {"to_move": 0, "trick": [(1, "JS")]}, "player_2 is to move"),
        ("rolling_stone", ENDGAME, {"to_move": 0, "trick": [(0, "JS")]}, "play twice"),
        ("rolling_stone", ENDGAME, {"trick": "JS QS TS 7S"}, "too few others"),
        ("rolling_stone", ENDGAME, {"known": {0: "AH"}}, "AH is known, but not in hand 0"),
        ("rolling_stone", ENDGAME, {"shown_out": {0: "♠"}}, "shown out of spades, but holds KS AS"),
        ("rolling_stone", ENDGAME, {"shown_out": {0: "cups"}}, "not a suit"),
        ("rolling_stone", ENDGAME, {"gone": "7D"}, "is nowhere"),
        ("rolling_stone", ENDGAME, {"stock": "7D"}, "no stock"),
        ("rolling_stone", ENDGAME, {"shown": "7D"}, "no trumps"),
        ("rolling_stone", ENDGAME, {"plays": 400}, "reached its limit"),
        ("rolling_stone", ENDGAME, {"known": ["AS"]}, "known needs 4 entries"),
        ("linger_longer", ["AS KS QS JS", "2C", "3C"], {}, "never grows past 3"),
        ("linger_longer", ["AS", "3C", "2C"], {"shown": "AS"}, "with the dealer or gone"),
        ("linger_longer", ["AS", "", ""], {"shown": "2H"}, "the deal is over"),
        ("linger_longer", ["AS", "2C", ""], {}, "say which card named trumps"),
        ("linger_longer", ["AS", "", "2C"], {"to_move": 1}, "has no cards"),
        ("linger_longer", ["AS KS", "3C", "2C"], {"shown_out": {0: {"S": 1}}}, "draws since"),
        (
            "linger_longer",
            ["AS", "3C", "2C"],
            {"shown": "AS", "trump": "stock_card"},
            "out of play",
        ),
    ],
)
def test_an_impossible_position_is_refused_with_its_reason(game, hands, facts, reason):
    with pytest.raises(InputError, match=reason):
        make_position(game, hands, **facts)


def test_records_of_version_2(cli):
    records = list(lingerstone.read_records(DATA / "records-v2.jsonl"))
    assert [one.to_json() for one in records] == (
        DATA / "records-v2.jsonl"
    ).read_text().splitlines()
    assert [len(hand) for hand in next(records[0].positions()).game.hands] == [3, 2, 3, 2]
    assert "holds 7H KS AS" in cli("replay", DATA / "records-v2.jsonl").out
    assert json.loads(start("rolling_stone").record().to_json())["version"] == 1
