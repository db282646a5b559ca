"""Labels, from a batch and from a data set, against the plain rules. No policy can reach them."""

import copy
import random
import tempfile
from pathlib import Path

import numpy as np
import pytest
import reference
from helpers import DATA, GAMES, SEEDS, play_randomly, random_actions, start, tables
from hypothesis import example, given, settings
from hypothesis import strategies as st
from test_datasets import whole
from test_positions import rebuilt

import lingerstone
from lingerstone import InputError, Record, Views, collect, make_batch, write_records
from lingerstone.envs.core.labels import as_masks, options_in
from lingerstone.envs.core.store import FIRST_ROW

HISTORIES = st.sampled_from([1, 5, 60])
RESHUFFLES = (
    "linger_longer",
    {"players": 2, "ranks": 3, "hand_size": 5, "reshuffle": True, "deals": 3},
)
PICK_UPS = "rolling_stone", {"deals": 3, "max_plays": 25, "at_limit": "void"}


def mask(cards):
    return np.isin(np.arange(52), cards)


def last_options(legal, history):
    """bool `[history, 52]`, from the legal cards at every play so far."""
    return np.array([mask(cards) for cards in ([[]] * history + legal)[-history:]])


def by_the_plain_rules(record, history):
    """The hands and the options before each play of a record."""
    decks = (deal.deck for deal in record.deals)
    stocks = (stock for deal in record.deals for stock in deal.reshuffles)
    match = reference.Match(
        record.rules, record.deals[0].dealer, lambda: next(decks), lambda _: next(stocks)
    )
    legal = []
    for card in (card for deal in record.deals for card in deal.plays):
        hands = np.roll([mask(hand) for hand in match.deal.hands], -match.deal.player, axis=0)
        yield hands, last_options(legal, history)
        legal.append(match.deal.legal())
        match.play(card)


def arrays_of(records, **how):
    with tempfile.TemporaryDirectory() as folder:
        write_records(Path(folder, "games.jsonl"), records)
        return whole(Path(folder, "games.jsonl"), **how)


@settings(max_examples=25)
@given(tables(), SEEDS, HISTORIES)
@example(RESHUFFLES, 1, 60)
@example(PICK_UPS, 0, 60)
def test_a_batch_and_a_data_set_give_what_the_plain_rules_do(table, seed, history):
    game, options = table
    games = make_batch(game, 1, seed, keep_records=True, **options)
    step, chooser = games.reset(), np.random.default_rng(seed)
    records, live = [], []
    while len(records) < 2:  # the second episode shares its log with the first
        live.append(games.labels(history))
        step = games.step(random_actions(step.action_mask, chooser))
        if step.terminated[0] or step.truncated[0]:
            records.append(games.record(0))
    if table is RESHUFFLES:
        assert any(deal.reshuffles for record in records for deal in record.deals)

    expected = [row for record in records for row in by_the_plain_rules(record, history)]
    stored = arrays_of(records, history=history, labels=True)
    for name, rows in zip(("hands", "options"), zip(*expected, strict=True), strict=True):
        from_batch = np.concatenate([getattr(labels, name) for labels in live])
        np.testing.assert_array_equal(from_batch, rows)
        np.testing.assert_array_equal(stored[name], from_batch, strict=True)


@settings(max_examples=40)
@given(tables(), SEEDS, st.integers(0, 30), HISTORIES)
def test_games_from_a_position_and_the_history_that_training_gives(table, seed, plays, history):
    begun = play_randomly(start(table[0], seed, **table[1]).game, seed, plays)
    if begun.is_over:
        return
    record = Record.of(play_randomly(rebuilt(begun), seed, 80))
    stored = arrays_of([record] * 2, history=history, labels=True)
    legal = []
    for row, (game, _) in enumerate(record.positions(), start=record.plays):
        expected = last_options(legal, history)
        [from_log] = as_masks(options_in(game.store, FIRST_ROW, history))
        np.testing.assert_array_equal(from_log, expected)
        np.testing.assert_array_equal(stored["options"][row], expected)
        views = Views.of(game.view(), skips_forced=True)
        np.testing.assert_array_equal(
            stored["history"][row], views.history(history)[0], strict=True
        )
        assert stored["new_plays"][row] == views.new_plays[0]
        legal.append(game.legal)


@pytest.mark.parametrize("game", GAMES)
def test_a_batch_names_the_rivals_and_its_shapes_never_change(game):
    opponents = {1: ["basic", "population"], 2: "strangers"}
    games = make_batch(game, 30, opponents=opponents, autoreset=False, skip_forced=True)
    names = games.rival_names
    step, chooser = games.reset(), np.random.default_rng(0)
    while not (step.terminated | step.truncated).all():
        step = games.step(random_actions(step.action_mask, chooser))
        labels, views = games.labels(history=6), games.views()
        assert [(part.shape, part.dtype) for part in labels] == [
            ((30, 4, 52), np.int8),
            ((30, 3), np.int64),
            ((30, 6, 52), bool),
        ]
        own_hands = views.observation[:, lingerstone.observation_slices(4)["hand"]]
        np.testing.assert_array_equal(labels.hands[:, 0], own_hands)
        assert (labels.options.any(axis=-1) == (views.history(6)[..., 1] >= 0)).all()

    for row, seat in enumerate(views.seat):
        by_seat = np.roll(["self", *(names[label] for label in labels.rivals[row])], seat)
        assert by_seat[0] == by_seat[3] == "self"
        assert by_seat[1] == "basic" or games.record(row).seats[1] == "population"
        assert by_seat[2].startswith("strangers:families=")
    assert len(np.unique(labels.rivals)) > 10
    np.testing.assert_equal(copy.deepcopy(games).labels(6), labels)
    games.set_opponents("counter")
    assert games.rival_names == (*names, "counter")


def test_a_batch_without_history_gives_hands_and_refuses_options():
    games = make_batch("rolling_stone", 2)
    with pytest.raises(InputError, match="reset"):
        games.labels()
    games.step(games.reset().action_mask.argmax(axis=1))
    assert games.labels().hands.sum() == 2 * 31 and games.labels().options.shape == (2, 0, 52)
    with pytest.raises(InputError, match=r"call labels\(history=3\) before the first step"):
        games.labels(history=3)
    with pytest.raises(InputError, match="4 GiB"):
        make_batch("rolling_stone", 1000).labels(history=100_000)


@pytest.mark.parametrize("game", GAMES)
def test_parquet_gives_what_records_do_however_its_rows_are_filtered_and_shuffled(game):
    import pandas as pd

    how = {"history": 9, "labels": True}
    for name in ("a.jsonl", "a.parquet"):
        collect("counter", game, 8, name, "basic+random+ducker", rules={"deals": 2})
    expected = whole("a.jsonl", **how)
    np.testing.assert_equal(whole("a.parquet", rows=100, **how), expected)
    assert (
        expected["rivals"][expected["agent"] == "random"] == ["ducker", "counter", "basic"]
    ).all()

    frame = pd.read_parquet("a.parquet")
    rows = random.Random(0).sample(range(len(frame)), 50)
    for kind in ("category", str):
        frame.iloc[rows].astype({"record": kind}).to_parquet("some.parquet")
        some = {name: array[rows] for name, array in expected.items()}
        np.testing.assert_equal(whole("some.parquet", **how), some)
    for wrong, message in [
        (frame.drop(columns="record"), "need the columns record and play"),
        (frame.assign(play=frame.play + 1), "does not reach"),
        (frame.assign(record="{}"), "not a Lingerstone record"),
    ]:
        wrong.to_parquet("wrong.parquet")
        with pytest.raises(InputError, match=message):
            whole("wrong.parquet", history=1)
    with pytest.raises(InputError, match="collect it again"):
        whole(DATA / "games-v1.parquet", labels=True)
