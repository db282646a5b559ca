import dataclasses
import gzip
import importlib.util
import json
import shutil
import zipfile

import numpy as np
import pytest
from helpers import DATA, SEEDS, play_randomly, start, tables
from hypothesis import given, settings
from hypothesis import strategies as st

import lingerstone
from lingerstone import Record, card_id, read_records, write_records


def finished(game="linger_longer", seed=0, **options):
    return Record.of(play_randomly(start(game, seed, **options).game, seed))


@settings(max_examples=200)
@given(tables(), SEEDS, st.just(10**9) | st.integers(0, 40))
def test_records_round_trip_and_replay_without_the_generator(table, seed, plays):
    game = play_randomly(start(table[0], seed, **table[1]).game, seed, plays)
    record = Record.of(game, [f'é "{seat}"\n' for seat in range(game.rules.players)])
    line = record.to_json()
    assert "\n" not in line
    assert Record.from_json(line) == record
    again = record.replay()
    assert (again.hands, again.stock, again.totals) == (game.hands, game.stock, game.totals)
    assert again.view(0).history == game.view(0).history


def test_arrays_and_positions_hold_what_the_environment_gave():
    env, rows, totals = start("linger_longer", deals=3, scoring="cards"), [], []
    while not env.game.is_over:
        card, seat = env.game.legal[-1], env.game.player
        rows.append((*env.observe(env.agent_selection).values(), card, seat))
        totals.append(env.game.totals[seat])
        env.step(card)
    arrays = env.record().arrays()
    for ours, theirs in zip(arrays, zip(*rows, strict=True), strict=False):
        np.testing.assert_array_equal(ours, theirs)
    assert arrays.observation.dtype == np.int8
    assert arrays.returns.tolist() == [
        env.game.totals[s] - t for s, t in zip(arrays.seat, totals, strict=True)
    ]
    positions = list(env.record().positions())
    assert [(card, game.player) for game, card in positions] == [row[2:] for row in rows]
    assert start("linger_longer").record().arrays().action_mask.shape == (0, 52)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_files_read_as_people_save_them(tmp_path, encoding):
    records = [finished(seed=seed) for seed in range(2)]
    text = f"\r\n{records[0].to_json().lower()}\r\n  \r\n{records[1].to_json()}"
    (tmp_path / "games.jsonl").write_bytes(text.encode(encoding))
    assert list(read_records("games.jsonl")) == records
    (tmp_path / "games.jsonl").write_bytes(text.encode("utf-16"))
    with pytest.raises(ValueError, match="line 1: it is not UTF-8 text; save the file as UTF-8"):
        list(read_records("games.jsonl"))


def edited(change, **options):
    stored = json.loads(finished(**options).to_json())
    change(stored, stored["deals"][0])
    return json.dumps(stored)


def swap_plays(_stored, deal):
    first, second, third, *rest = deal["plays"].split()
    deal["plays"] = " ".join([first, third, second, *rest])


RESHUFFLING = {"players": 7, "reshuffle": True}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (lambda: edited(swap_plays), "deal 1, move 2: player_1 cannot play"),
        (
            lambda: edited(lambda _, deal: deal.update(plays="AS ZZ")),
            "deal 1, move 2: 'ZZ' is not a card",
        ),
        (lambda: edited(lambda _, deal: deal.update(plays=deal["plays"] + " AS")), "already over"),
        (
            lambda: edited(lambda _, deal: deal.update(deck="AS " + deal["deck"])),
            "AS is repeated in the deck",
        ),
        (lambda: edited(lambda _, deal: deal.update(dealer=5)), "no seat 5"),
        (lambda: edited(lambda r, _: r["deals"][1].update(dealer=2), deals=2), "by seat 0, not 2"),
        (
            lambda: edited(lambda _, deal: deal.pop("reshuffles"), **RESHUFFLING),
            "order is not given",
        ),
        (
            lambda: edited(lambda _, deal: deal.update(reshuffles=["AS"]), **RESHUFFLING),
            "must hold just",
        ),
        (lambda: edited(lambda _, deal: deal.update(reshuffles=["AS"])), "never happens"),
        (lambda: edited(lambda record, _: record["deals"].pop(), deals=2), "deal 2 is missing"),
        (
            lambda: edited(lambda record, _: record["result"].update(totals=[9, 9, 9, 9])),
            "the result should be",
        ),
        (lambda: edited(lambda record, _: record.update(version=4)), "version 4 is newer"),
        (lambda: edited(lambda record, _: record.update(seats=[])), "4 seat names"),
        (lambda: finished().to_json()[:200], "cut off"),
        (lambda: '{"version": 1, "version": 1}', "repeated"),
        (lambda: "[" * 100_000, "not a record"),
        (lambda: "[1]", "no format version"),
        (lambda: "[", "not in a JSON array"),
        (lambda: " " * 2**24 + "{}", "longer than the limit"),
    ],
)
def test_a_bad_line_is_named_and_those_before_it_are_read(tmp_path, line, message):
    (tmp_path / "games.jsonl").write_text(f"{finished().to_json()}\n\n{line()}")
    reader = read_records("games.jsonl")
    assert next(reader) == finished()
    with pytest.raises(ValueError, match=f"games.jsonl, line 3: .*{message}"):
        next(reader)


def test_writing_never_overwrites(tmp_path):
    write_records("games.jsonl", [finished()])
    with pytest.raises(ValueError, match="already exists"):
        write_records("games.jsonl", [])
    assert list(read_records(tmp_path / "games.jsonl")) == [finished()]


def test_cards_can_be_named_in_any_ordinary_way():
    assert {
        card_id(name) for name in ("QH", "qh", "q♥", "Q♥️", "hq", "queen of hearts", " Q h", 36)
    } == {36}
    assert card_id("10d") == card_id("TD") == 21
    assert [card_id(lingerstone.card_name(card)) for card in range(52)] == list(range(52))


def test_a_position_can_be_named_and_played_on():
    game = lingerstone.make_position(
        "linger_longer", ["AS 10d", ["q♥", "2c"], "3c, 4s"], "KH", dealer=1
    )
    assert (game.hands, game.stock[0]) == (((21, 51), (0, 36), (1, 41)), card_id("KH"))
    assert (game.player, game.trump) == (2, 0)
    assert play_randomly(game).winners
    with pytest.raises(ValueError, match="AS is repeated"):
        lingerstone.make_position("linger_longer", ["AS", "KS"], "as")
    with pytest.raises(ValueError, match="only the top 1 ranks"):
        lingerstone.make_position("rolling_stone", ["AS AD", "AH 2C"])


def test_play_can_leave_the_recorded_line_even_past_a_reshuffle():
    for seed in range(15):
        record = finished(seed=seed, players=3, hand_size=4, ranks=4, reshuffle=True)
        other = Record.of(play_randomly(next(record.positions()).game, seed + 1))
        assert Record.from_json(other.to_json()).ending == "finished"


@pytest.mark.parametrize(
    ("change", "message"), [({"deck": (5,) * 52}, "52 cards once"), ({"dealer": 9}, "from 0 to 3")]
)
def test_a_record_built_in_code_is_checked_too(change, message):
    record = finished()
    with pytest.raises(ValueError, match=message):
        dataclasses.replace(record, deals=(record.deals[0]._replace(**change),)).replay()


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (lambda path: shutil.copy(DATA / "games-v1.parquet", path), "Parquet"),
        (lambda path: shutil.copy(DATA / "results-v1.json", path), "a file of results"),
        (lambda path: shutil.copy(DATA / "agent-v2.safetensors", path), "a network"),
        (lambda path: path.write_bytes(gzip.compress(b"{}")), "compressed"),
        (lambda path: zipfile.ZipFile(path, "w").writestr("a", ""), "a zip archive"),
        (lambda path: path.write_text("<!DOCTYPE html>"), "a web page"),
        (lambda path: path.write_text("game: rolling_stone"), "not a record"),
    ],
)
def test_a_file_of_another_kind_is_called_what_it_is(cli, tmp_path, monkeypatch, make, kind):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    make(tmp_path / "games")
    assert kind in cli("replay", "games", status=2).err
    if importlib.util.find_spec("minari"):  # this file also runs where no extra is installed
        with pytest.raises(ValueError, match=kind):
            lingerstone.export_minari("games", "games-v0")
    if kind != "Parquet":
        with pytest.raises(ValueError, match=kind):
            next(lingerstone.read_arrays("games"))
