"""The population, the suite, and the two agents to beat."""

import hashlib
import itertools
import json

import numpy as np
import pytest
from helpers import DATA, GAMES, SEEDS, TINY_RUN, play_randomly, start, tables
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.stats import chisquare

import lingerstone
from benchmarks.population import agreement
from lingerstone import STYLES, InputError, evaluate, make_agent, make_position
from lingerstone.agents.scripted.suit_keys import Key
from lingerstone.envs.games.rules import FACTS

TRAINING, TEST = ([one.name for one in STYLES if one.split == s] for s in ("training", "test"))
SHIPPED = [(game, players) for game in GAMES for players in FACTS[game].traditional_players]


def yardsticks():
    """A digest of what each new name plays. A network's rounding may differ, so it has none."""
    for game in GAMES:
        for name in (*TRAINING, *TEST, "population"):
            wins = evaluate("basic", game, name, 20, players=5).outcomes.payoffs
            yield f"{game} {name}", hashlib.sha256(wins.tobytes()).hexdigest()[:8]
        table, agent = start(game, 1, hand_size=5).game, make_agent("adaptive:samples=30")
        while not table.is_over:
            table.play(agent.act(table.view()))
        yield f"{game} adaptive", hashlib.sha256(bytes(table.deals[0].plays)).hexdigest()[:8]


def test_named_agents_play_what_they_played():
    assert dict(yardsticks()) == json.loads((DATA / "yardsticks-v1.json").read_text())


def test_the_splits_share_no_family():
    families = [{one.family for one in STYLES if one.name in split} for split in (TRAINING, TEST)]
    assert (len(TRAINING), len(TEST)) == (40, 16) and not families[0] & families[1]


@pytest.mark.parametrize("game", GAMES)
def test_styles_differ_and_no_test_style_is_a_training_one(game):
    agrees = agreement(game, 4, games=200) - np.eye(len(STYLES))
    assert agrees.max() < 0.96 and agrees[: len(TRAINING), len(TRAINING) :].max() < 0.87


@given(tables(), SEEDS, st.integers(0, 40))
def test_every_style_plays_a_legal_card_at_any_table(table, seed, plays):
    game = play_randomly(start(table[0], seed, **table[1]).game, seed, plays)
    assume(not game.is_over)
    assert {make_agent(style.name, seed).act(game.view()) for style in STYLES} <= {*game.legal}


@pytest.mark.parametrize(
    ("name", "trick", "card"),
    [("ducker", "", "7C"), ("shortsuit", "", "9H"), ("thrifty", "", "8S"), ("ducker", "9C", "7C"),
     ("shortsuit", "9C", "AC"), ("thrifty", "9C", "JC")],
)  # fmt: skip
def test_the_three_first_styles_keep_their_rules(name, trick, card):
    hands = ["7C JC AC 9H 8S KS", "8C 7H 8H", "TC TH JH", "QC QH 7S"]
    view = make_position("rolling_stone", hands, to_move=0, trick=trick).view()
    agent = make_agent(name)
    played = [agent.act(view) for _ in range(400)]
    assert 0.85 < played.count(lingerstone.card_id(card)) / 400 < 0.99


def plain_keys(view, suit):
    """The suit keys, worked out card by card."""
    held, me, n = [c % 13 for c in view.hand if c // 13 == suit], view.seat, view.rules.players
    out = {*view.hand, *view.gone, *(card for _, card in view.trick)}
    elsewhere = [c % 13 for c in view.rules.deck if c // 13 == suit and c not in out]
    known = [sum(c // 13 == suit for c in cards) for cards in view.known]
    rivals = [seat for seat in np.roll(range(n), -me)[1:] if seat in view.still_in]
    unseen = len(elsewhere) - sum(known[seat] for seat in rivals)

    def lacks(seat):
        hidden = view.hand_sizes[seat] > len(view.known[seat])
        return not known[seat] and not (unseen and hidden and view.shown_out[seat].get(suit) != 0)

    lacking = [*map(lacks, rivals)]
    following = itertools.takewhile(lambda seat: not lacks(seat), rivals)
    return {
        Key.LENGTH: len(held), Key.TOP: max(held), Key.BOTTOM: min(held),
        Key.MEAN_RANK: sum(held) // len(held), Key.SINGLETON: len(held) == 1,
        Key.MASTER: max(held) > max(elsewhere, default=-1), Key.ELSEWHERE: len(elsewhere),
        Key.GONE: sum(c // 13 == suit for c in view.gone), Key.PICKED_UP: known[me],
        Key.NEXT_HOLDS: known[rivals[0]], Key.NEXT_LACKS: lacking[0], Key.LACKING: sum(lacking),
        Key.FIRST_LACKING: lacking.index(True) + 1 if any(lacking) else 0, Key.ORDER: suit,
        Key.SHORTEST_LACKS: lacks(min(rivals, key=view.hand_sizes.__getitem__)),
        Key.LETS_OUT: any(view.hand_sizes[seat] == 1 for seat in following),
    }  # fmt: skip


@pytest.fixture(scope="module")
def packed_key():
    import numba

    from lingerstone.agents.scripted.suit_keys import key_values

    return numba.njit(lambda states, key: key_values(states[0], key))


@given(tables(), SEEDS, st.integers(0, 40))
def test_suit_keys_say_what_their_names_do(packed_key, table, seed, plays):
    view = play_randomly(start(table[0], seed, **table[1]).game, seed, plays).view()
    assume(not view.is_over)
    for suit in {card // 13 for card in view.hand}:
        expected, states = plain_keys(view, suit), view.stored().states
        assert {
            key: packed_key(states, key.value) >> 16 * suit & 0xFFFF for key in expected
        } == expected


def test_population_keeps_one_training_style_for_an_episode():
    """Its games are those that some one style would have played, random cards and all."""

    def games(against):
        path = lingerstone.collect("basic", "rolling_stone", 24, f"{len(played)}.jsonl", against)
        played.append([record.deals for record in lingerstone.read_records(path)])
        return played[-1]

    played = []
    styles = {name: games(name) for name in (*TRAINING, *TEST)}
    for spec, split in (
        ("tables=uniform", TRAINING),
        ("tables=uniform,split=test", TEST),
        ("tables=mixed", []),
    ):
        drawn = [
            {name for name in styles if styles[name][number] == deals}
            for number, deals in enumerate(games(f"population:{spec}"))
        ]
        assert sum(bool(names & {*split}) for names in drawn) == 24 * bool(split)
        assert len(set().union(*drawn)) > 8 if split else sum(map(bool, drawn)) < 4


@pytest.mark.parametrize(("game", "players"), SHIPPED)
def test_generalist_has_met_the_training_split_and_no_test_style(game, players):
    def met(against):
        return evaluate("generalist", game, against, 2, players=players).trained_against

    assert [*map(met, ("ducker", "population", "population:split=test", "counter"))] == [1, 1, 0, 0]
    config = lingerstone.training.config.load_config(
        f"generalist/{FACTS[game].short_name}{players}"
    )
    path = lingerstone.agents.neural.pretrained.shipped_file("generalist", config.resolved_rules)
    stored = lingerstone.agents.neural.files.read_agent_file(path).provenance["config"]
    assert lingerstone.training.config.load_config(stored) == config  # with newer defaults


def play_to(seat_specs, seed, plays):
    game, agents = start("rolling_stone", seed).game, [make_agent(one, seed) for one in seat_specs]
    while not game.is_over and (game.plays < plays or game.player):
        game.play(agents[game.player].act(game.view()))
    return game


def test_adaptive_tells_its_rivals_apart_and_places_their_cards():
    agent, leads, gains = make_agent("adaptive"), [], []
    for seed in range(25):
        game = play_to(["counter", "ducker", "runner", "ducker"], seed, 16)
        if not game.is_over:
            beliefs = agent.scores(game.view()).beliefs
            assert set(beliefs) == {1, 2, 3}
            leads.append([beliefs[seat].habits["lead"].rule for seat in (1, 2)])
            hidden = [(s, c) for s in (1, 2, 3) for c in game.hands[s] if c not in game.known[s]]
            blind = (
                game.view().sample_batch(100, 0).state()[:, -260:-52].mean(axis=0).reshape(4, 52)
            )
            gains += [beliefs[seat].holds.get(card, 0) - blind[seat, card] for seat, card in hidden]
    assert np.mean(np.array(leads) == ["low", "high"], axis=0).min() > 0.55
    assert np.mean(gains) > 0.05


def test_adaptive_falls_back_when_no_model_fits():
    agent, doubts = make_agent("adaptive"), {}
    for rival in ("random", "ducker"):
        games = [play_to(["counter", *[rival] * 3], seed, 40) for seed in range(30)]
        beliefs = [agent.scores(game.view()).beliefs[1] for game in games if not game.is_over]
        doubts[rival] = np.mean([belief.no_fit for belief in beliefs])
    assert doubts["random"] > 0.3 and doubts["ducker"] < 0.02


@given(tables(), SEEDS, st.integers(0, 60))
def test_adaptives_worlds_are_ones_that_the_view_allows(table, seed, plays):
    game = play_randomly(start(table[0], seed, **table[1]).game, seed, plays)
    assume(not game.is_over)
    view, rules = game.view(), game.rules
    for world in make_agent("adaptive")._sample(view, 8, seed)[0]:
        hands = [
            lingerstone.envs.core.cards.members(hand) for hand in world["hands"][: rules.players]
        ]
        stock = world["deck"][world["stock_top"] : world["stock_end"]].tolist()
        assert (tuple(map(len, hands)), hands[view.seat]) == (game.hand_sizes, view.hand)
        facts = {
            name: getattr(view, name) for name in ("trick", "known", "gone", "shown", "shown_out")
        }
        position = make_position(
            rules.game,
            hands,
            stock,
            view.dealer,
            to_move=view.seat,
            plays=view.plays,
            **facts,
            rules=rules.options,
        )  # refuses a hand that holds a suit which it has shown out of
        assert position.legal == view.legal and len(position.stock) == len(stock)


def test_with_no_play_to_go_by_adaptives_worlds_are_even():
    view = make_position(
        "rolling_stone", ["AC AD", "KC", "KD AH", "KH"], to_move=0, shown_out={1: "H"}
    ).view()
    agent = make_agent("adaptive")
    worlds = np.concatenate(
        [agent._sample(view, 120, seed)[0]["hands"][::20] for seed in range(100)]
    )
    counts = np.unique(worlds, axis=0, return_counts=True)[1]
    assert len(counts) == 6 and chisquare(counts).pvalue > 1e-3


def test_scores_give_a_searchs_errors_and_a_networks_value():
    view = start("rolling_stone", 2).game.view()
    for name in ("search:samples=64", "ismcts:samples=400"):
        tries = [make_agent(name, seed).scores(view) for seed in range(30)]
        spread = np.mean([np.std([one[card] for one in tries]) for card in view.legal])
        assert 0.6 < np.mean([[*one.errors.values()] for one in tries]) / spread < 1.5
    hands = (
        ["AS 7S", "KS 8C 9C TC", "QS 7H 8H 9H", "JS 7D 8D 9D"],
        ["7S 7C 8C 9C 7H 8H", "KS", "QS 9H", "JS 7D"],
    )
    views = [make_position("rolling_stone", one, to_move=0).view() for one in hands]
    ahead, behind = (make_agent("generalist").scores(view).value for view in views)
    assert ahead > behind + 0.2


@pytest.fixture(scope="module")
def suite_run(tmp_path_factory):
    return lingerstone.suite(
        "counter", "rolling_stone", out=tmp_path_factory.mktemp("suite"), workers=1
    )


def test_the_suite_gives_its_protocols_figures(suite_run):
    stored = json.loads((DATA / "suite-v1.json").read_text())
    changing = ("milliseconds_a_move", "versions", "results")
    figures = {key: suite_run[key] for key in stored if key not in changing}
    assert figures == up_to_rounding(stored, changing)
    assert "protocol 1" in str(lingerstone.Run(DATA, stored)) and suite_run["standard"]
    tested = [one for one in suite_run["results"] if one["split"] == "test"]
    wins = np.concatenate([one["wins_by_deal"] for one in tested])
    assert len(wins) == 2000 and suite_run["win_rate"]["mean"] == pytest.approx(wins.mean())
    assert suite_run["win_rate"]["high"] - wins.mean() == pytest.approx(
        1.96 * wins.std() / 2000**0.5, rel=0.25
    )
    rates = {one["against"]: one["win_rate"]["mean"] for one in tested if one["family"]}
    assert sorted(rates) == sorted(TEST) and suite_run["worst"][0] == min(rates, key=rates.get)
    assert suite_run["gap"]["mean"] == pytest.approx(
        suite_run["training_win_rate"]["mean"] - wins.mean()
    )
    names = {path.name for path in suite_run.folder.iterdir()}
    assert names == {"cards.zip", *(f"suite.{form}" for form in ("json", "csv", "tex", "png"))}


def up_to_rounding(stored, left_out):
    return {
        key: pytest.approx(value) if key.endswith(("rate", "gap")) else value
        for key, value in stored.items()
        if key not in left_out
    }


@pytest.mark.program
def test_the_suite_says_what_is_not_standard_and_who_trained_on_a_test_style(cli):
    settings = TINY_RUN | {"opponents": ["mimic", "ducker"], "steps": 1}
    run = lingerstone.train("linger4", "run", settings, quiet=True)
    out = cli("suite", run.folder, "--deals", 2, "--workers", 1).out
    assert "do not compare" in out and "mimic *" in out

    class Mine:
        def act_batch(self, views):
            return views.action_mask.argmax(axis=1)

    assert "unknown" in str(lingerstone.suite(Mine(), "linger_longer", deals=2, workers=2))
    with pytest.raises(InputError, match="plays linger_longer"):
        lingerstone.suite(run, "rolling_stone", out="never")
    assert not (run.folder.parent / "never").exists()


class WrapsGnat:
    def __init__(self):
        self.inside = make_agent("gnat")

    def act_batch(self, views):
        return self.inside.act_batch(views)


@pytest.mark.program
def test_the_suite_does_not_clear_an_agent_that_trained_against_a_users_code():
    def verdict(agent):
        run = lingerstone.suite(agent, "linger_longer", deals=2, workers=1)
        [line] = [line for line in str(run).splitlines() if line.startswith("Trained on a test")]
        return run["trained_on_test_styles"], line.split()[-1]

    settings = TINY_RUN | {"opponents": ["ducker", WrapsGnat()], "steps": 1}
    assert verdict(lingerstone.train("linger4", "run", settings, quiet=True)) == (None, "unknown")
    assert verdict("generalist") == ([], "no")
    for declared, expected in [(["Gnat"], (["gnat"], "gnat")), (None, (None, "unknown"))]:
        agent = WrapsGnat()
        agent.trained_against = declared
        assert verdict(agent) == expected
