"""Strangers: what they play, whom they are labelled as, and what they cannot know or tell."""

import hashlib
import pickle

import gymnasium
import numpy as np
import pytest
from helpers import GAMES, GYM_IDS, SEEDS, play_randomly, tables
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chi2_contingency, chisquare

import lingerstone
from benchmarks.population import agreement_of, positions, strangers_of
from lingerstone import Game, InputError, Views, make_agent
from lingerstone.agents.population.generator import family_index, is_changing
from lingerstone.agents.population.styles import FAMILIES
from lingerstone.agents.specs import make_bot
from lingerstone.envs.core.kernels import ask_policy
from lingerstone.envs.games.rules import make_rules
from lingerstone.evaluation.meetings import has_met, is_on_record

RULES = make_rules("rolling_stone")
SERIES = {"deals": 8, "scoring": "win"}
BOTH_SPLITS = ["strangers", "strangers:split=test"]
MANY_SEEDS = np.arange(4000, dtype=np.uint64)


def in_seat(seat):
    return np.full(len(MANY_SEEDS), seat)


def cards_played(bot, states, game):
    """The bot's card in each state, always from the same random numbers."""
    states = states.copy()
    states["player_stream"][:, 0] = np.arange(len(states))
    return ask_policy(states, np.arange(len(states)), *bot.compiled_policy(make_rules(game)))


def records_against(opponents, game, episodes, **rules):
    records = []
    lingerstone.evaluate(
        "random", game, opponents, episodes, duplicate=False, rules=rules, on_record=records.append
    )
    return records


PINNED = {
    ("strangers", "linger_longer"): "9ba2d2032b38f096",
    ("strangers", "rolling_stone"): "b4027951e7d61eff",
    ("strangers:split=test", "linger_longer"): "76333529470eb2c6",
    ("strangers:split=test", "rolling_stone"): "610552b5293711b0",
}


@pytest.mark.parametrize(("spec", "game"), PINNED)
def test_strangers_play_what_they_played(spec, game):
    played = [
        (record.seats, [deal.plays for deal in record.deals])
        for record in records_against(spec, game, 150, **SERIES)
    ]
    assert hashlib.sha256(repr(played).encode()).hexdigest()[:16] == PINNED[spec, game]


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize("spec", [*BOTH_SPLITS, "population", "population:split=test"])
def test_the_occupant_is_who_really_plays_the_seat(spec, game):
    bot = make_bot(spec)
    states = positions(game, 4, 20)
    states["deal"] = np.arange(len(states)) % 8
    for seed in range(60):
        states["seed"] = seed
        cards = cards_played(bot, states, game)
        states["seed"] = 999  # which the occupant must not need
        for seat in range(4):
            its = states["player"] == seat
            assert (cards_played(bot.occupant_in(seed, seat), states, game) == cards)[its].all()


@pytest.mark.parametrize("spec", BOTH_SPLITS)
def test_the_names_in_a_record_are_specs_that_play_the_same_series(spec):
    mixed = spec + (",tables=mixed" if ":" in spec else ":tables=mixed")
    records = records_against(mixed, "linger_longer", 12, **SERIES)
    for index, record in enumerate(records):
        seat = index % 4
        going_left = record.seats[seat + 1 :] + record.seats[:seat]
        assert len(set(going_left)) == 3
        again = records_against("+".join(going_left), "linger_longer", len(records), **SERIES)
        assert again[index] == record


def test_an_environment_names_the_strangers_of_each_episode():
    envs = gymnasium.make_vec(GYM_IDS["linger_longer"], 40, opponents="strangers")
    observations, _ = envs.reset(seed=1)
    first = envs.unwrapped.opponent_names()
    assert len(set(first)) == 40
    assert {name.count("stranger:") for name in first} == {1, 3}
    ended = np.zeros(40, bool)
    while not ended.any():
        observations, _, ended, _, _ = envs.step(observations["action_mask"].argmax(axis=1))
    envs.step(observations["action_mask"].argmax(axis=1))
    row = ended.argmax()
    assert envs.unwrapped.opponent_names(finished=True)[row] == first[row]
    assert envs.unwrapped.opponent_names()[row] != first[row]


def test_population_is_still_named_as_itself():
    batch = lingerstone.make_batch("rolling_stone", 8, 0, opponents="population")
    batch.reset()
    assert batch.opponent_names() == ["population"] * 8


@pytest.mark.parametrize(
    ("settings_given", "families"),
    [
        ("split=training", [0, 1, 2, 3]),
        ("split=test", [4, 5, 6, 7]),
        ("without=last move", [0, 2, 3]),
        ("split=test,families=Small-Networks/careful", [5, 7]),
    ],
)
def test_the_chosen_families_are_drawn_evenly(settings_given, families):
    bot = make_bot(f"strangers:{settings_given}")
    labels = bot.labels_drawn(MANY_SEEDS, in_seat(1))
    drawn, counts = np.unique(family_index(labels), return_counts=True)
    assert drawn.tolist() == families
    assert chisquare(counts).pvalue > 0.001
    assert len(set(labels.tolist())) == len(MANY_SEEDS)
    for family in families:
        assert is_changing(labels)[family_index(labels) == family].mean() == pytest.approx(
            0.2, abs=0.04
        )
    assert make_bot(bot.name).families == bot.families

    classes = np.array(bot.styles)[bot.styles_drawn(MANY_SEEDS, in_seat(1))]
    assert classes.tolist() == [
        f"strangers:families={FAMILIES[n].key}" for n in family_index(labels)
    ]


@pytest.mark.parametrize(("kind", "share"), [("uniform", 1), ("both", 0.5), ("mixed", 0)])
def test_tables_says_how_often_the_seats_share_a_stranger(kind, share):
    bot = make_bot(f"strangers:tables={kind}")
    one, other = (bot.labels_drawn(MANY_SEEDS, in_seat(seat)) for seat in (0, 3))
    assert (one == other).mean() == pytest.approx(share, abs=0.03 if kind == "both" else 0)


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.key)
def test_an_odd_stranger_changes_its_habit_once_and_an_even_one_never(family):
    states = positions("rolling_stone", 4, 20)
    deals_of_change = []
    for number in range(14):
        bot = make_bot(f"stranger:{family.key}={number}")
        by_deal = []
        for deal in range(10):
            states["deal"] = deal
            by_deal.append(cards_played(bot, states, "rolling_stone").tolist())
        changes = [deal for deal in range(1, 10) if by_deal[deal] != by_deal[deal - 1]]
        assert len(changes) == number % 2
        deals_of_change += changes
    assert sorted(deals_of_change) == [1, 2, 3, 4, 5, 6, 7]


def test_changes_chooses_whether_they_do():
    for changes in ("always", "never"):
        labels = make_bot(f"strangers:changes={changes}").labels_drawn(MANY_SEEDS, in_seat(2))
        assert (is_changing(labels) == (changes == "always")).all()


@pytest.mark.parametrize("game", GAMES)
def test_strangers_differ_within_each_family_and_across_the_splits(game):
    records = [one.records for family in FAMILIES for one in strangers_of(family, 20)]
    agrees = agreement_of(records, positions(game, 4, 200))
    np.fill_diagonal(agrees, np.nan)
    for first in range(0, 160, 20):
        assert np.nanmedian(agrees[first : first + 20, first : first + 20]) < 0.55
    assert agrees[:80, 80:].max() < 0.95


@pytest.mark.parametrize("split", ["training", "test"])
def test_each_split_has_weak_and_strong_strangers(split):
    win_rates = [
        lingerstone.evaluate(one, "rolling_stone", "population", 200).win_rate.mean
        for family in FAMILIES
        if family.split == split
        for one in strangers_of(family, 15)
    ]
    assert min(win_rates) < 0.17 and max(win_rates) > 0.36


@settings(max_examples=40)
@given(table=tables(), seed=SEEDS, plays=st.integers(0, 60))
def test_strangers_play_legal_cards_and_read_no_hidden_one(table, seed, plays):
    name, options = table
    game = Game(make_rules(name, options), seed)
    play_randomly(game, seed, plays)
    if game.is_over:
        return
    whole = np.repeat(game.store.states, 100)
    as_seen = game.view().stored(100).states
    for spec in BOTH_SPLITS:
        bot = make_bot(spec)
        whole["seed"] = as_seen["seed"] = np.arange(100)
        cards = cards_played(bot, whole, game.rules.game)
        assert set(cards.tolist()) <= set(game.legal)
        assert (cards == cards_played(bot, as_seen, game.rules.game)).all()


@pytest.mark.parametrize("spec", BOTH_SPLITS)
def test_who_sits_in_a_seat_tells_nothing_of_the_cards(spec):
    batch = lingerstone.make_batch("rolling_stone", len(MANY_SEEDS), 0)
    batch.reset()
    states = batch._stepper.states
    labels = make_bot(spec).labels_drawn(states["seed"], in_seat(1))
    holders = [
        ((states["hands"][:, :4] >> card) & 1).argmax(axis=1)
        for card in range(52)
        if (states["pack"][0] >> card) & 1
    ]
    for trait in (family_index(labels), is_changing(labels), labels >> 1 & 3):
        for holder in holders:
            counts = np.histogram2d(trait, holder, bins=(len(set(trait.tolist())), 4))[0]
            assert chi2_contingency(counts).pvalue > 1e-5


def test_no_observation_says_who_the_strangers_are():
    seen = []
    for spec in ("basic", *BOTH_SPLITS):
        opponents = dict.fromkeys((1, 2, 3), spec)
        batch = lingerstone.make_batch("rolling_stone", 8, 0, opponents=opponents, dealer="last")
        step = batch.reset()
        assert all(view.plays == 0 for view in batch.views())
        seen.append((step.observation.tobytes(), pickle.dumps(list(batch.views()))))
    assert seen[0] == seen[1] == seen[2]


def seed_used(agent, view):
    """The seed from which `act` draws its stranger for this view."""
    return agent._store_for(Views.of(view)).states["seed"].item()


def test_through_act_a_seat_keeps_its_stranger_while_games_take_turns():
    agent = make_agent("strangers", 5)
    match = make_rules("linger_longer", {"deals": 3})
    games = [Game(match, seed) for seed in range(3)]
    seeds = {}
    while not all(game.is_over for game in games):
        for index, game in enumerate(games):
            if not game.is_over:
                seeds.setdefault((index, game.player), set()).add(seed_used(agent, game.view()))
                game.play(agent.act(game.view()))
    assert [len(used) for used in seeds.values()] == [1] * 12
    assert len(set.union(*seeds.values())) == 12

    again = Game(match, 0)
    assert seed_used(agent, again.view()) not in seeds[0, again.player]


def test_through_act_the_stranger_does_not_depend_on_the_hand():
    views = [Game(RULES, seed).view() for seed in range(5)]
    assert len({seed_used(make_agent("strangers", 5), view) for view in views}) == 1
    assert len({seed_used(make_agent("strangers", seed), views[0]) for seed in range(5)}) == 5


@pytest.mark.parametrize("spec", ["strangers:split=test", "stranger:quirks=7"])
def test_strangers_pickle(spec):
    copy = pickle.loads(pickle.dumps(make_agent(spec)))
    assert records_against(copy, "linger_longer", 5) == records_against(spec, "linger_longer", 5)


class Trained:
    def __init__(self, opponents):
        self.trained_against = opponents

    def act(self, view):
        return view.legal[0]


@pytest.mark.parametrize(
    ("trained_against", "opponent", "met"),
    [
        ("strangers", "strangers:tables=mixed", True),
        ("strangers", "stranger:sloppy=4", True),
        ("strangers", "ducker", True),
        ("strangers", "strangers:split=test", False),
        ("strangers", "stranger:careful=4", False),
        ("strangers", "population:split=test", False),
        ("strangers:without=sloppy", "strangers:families=sloppy", False),
        ("strangers:without=sloppy", "dozer", False),
        ("strangers:split=test,families=quirks", "mimic", True),
        ("strangers:split=test,families=quirks", "gnat", False),
        ("stranger:careful=4", "Stranger:careful=04", True),
        ("stranger:careful=4", "stranger:careful=6", False),
        ("stranger:careful=4", "strangers:split=test", True),
        ("stranger:careful=4", "strangers", False),
        ("population", "strangers", False),
    ],
)
def test_who_counts_as_met(trained_against, opponent, met):
    bot = make_bot(Trained(trained_against))
    assert has_met(bot, make_bot(opponent), RULES) == met
    assert is_on_record(bot, RULES)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("strangers:split=both", "split: unknown value 'both'"),
        ("strangers:family=sloppy", "unknown key 'family'"),
        ("strangers:families=slopy", "did you mean 'sloppy'"),
        ("strangers:families=", "unknown family ''"),
        ("strangers:families=careful", "careful is in the test split"),
        ("strangers:families=sloppy,without=sloppy", "no family is left"),
        ("strangers:3", "name the setting"),
        ("stranger", "one family and its number"),
        ("stranger:sloppy=1,careful=2", "one family and its number"),
        ("stranger:nobody=1", "unknown family 'nobody'"),
        ("stranger:sloppy=-1", "number must be a whole number"),
        ("stranger:sloppy=4294967296", "number must be a whole number"),
    ],
)
def test_bad_specs_are_refused(spec, message):
    with pytest.raises(InputError, match=message):
        make_agent(spec)


@pytest.mark.parametrize("many", ["strangers", "population"])
def test_many_players_have_no_scores_to_collect(many):
    with pytest.raises(lingerstone.InputError, match=f"{many} is many players"):
        lingerstone.collect(many, "linger_longer", episodes=2, out="a.parquet", scores=True)
