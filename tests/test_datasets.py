"""Collecting games, and reading them back as arrays."""

import contextlib
import json
import os
import random
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from helpers import DATA, GAMES, SEEDS, play_randomly, start, tables
from hypothesis import given, settings
from hypothesis import strategies as st

from lingerstone import InputError, Record, collect, read_arrays, read_records, write_records
from lingerstone.datasets import parquet

MATCH = {"deals": 2, "players": 3, "ranks": 3, "reshuffle": True, "scoring": "cards"}


def whole(path, **how):
    lots = list(read_arrays(path, **how))
    return {name: np.concatenate([lot[name] for lot in lots]) for name in lots[0]}


def rows_by_hand(records):
    """From each position in turn, with no compiled decoding."""
    for episode, record in enumerate(records):
        positions, ending = list(record.positions()), record.ending
        for index, (game, card) in enumerate(positions):
            seat, view = game.player, game.view()
            later = [one for one, _ in positions[index + 1 :] if one.player == seat]
            then = later[0].totals if later else record.totals
            yield {
                "observation": view.observation,
                "action_mask": view.action_mask,
                "action": card,
                "seat": seat,
                "agent": record.seats[seat],
                "episode": episode,
                "deal": game.deal,
                "reward": np.float32(then[seat] - game.totals[seat]),
                "returns": np.float32(record.totals[seat] - game.totals[seat]),
                "terminated": not later and ending in ("finished", "forfeited"),
                "truncated": not later and ending == "truncated",
                "ending": ending,
                "forced": len(game.legal) == 1,
            }


@settings(max_examples=40)
@given(tables(), SEEDS, st.sampled_from([5, 70]), st.sampled_from([1, 1000]))
def test_decoded_rows_are_what_the_game_gave(table, seed, plays, rows):
    games = [play_randomly(start(table[0], seed // n, **table[1]).game, n, plays) for n in (1, 2)]
    if not games[1].is_over:
        games[1].store.forfeit()
    records = [*map(Record.of, games)] * 2  # a second sight takes the quick way
    with tempfile.TemporaryDirectory() as folder:
        write_records(Path(folder, "games.jsonl"), records)
        found = whole(Path(folder, "games.jsonl"), rows=rows)
    expected = list(rows_by_hand(records))
    np.testing.assert_equal(
        found, {name: np.array([row[name] for row in expected]) for name in found}
    )


def test_the_quick_way_refuses_just_what_the_long_way_does():
    path = collect("basic", "linger_longer", 1, "one.jsonl", rules=MATCH)
    line, chooser, refused = path.read_text().strip(), random.Random(0), 0
    assert "reshuffles" in line
    for _ in range(400):
        at = chooser.randrange(line.index('"deals": ['), len(line))
        edit = chooser.choice(["", "", "", *'012AKQCDHS "', "AS ", line[at : at + 3] * 2])
        path.write_text(f"{line}\n{line[:at]}{edit}{line[at + (len(edit) == 1 or 3) :]}\n")
        outcomes = []
        for read in (
            lambda: sum(len(r.arrays().seat) for r in read_records(path)),
            lambda: len(whole(path)["seat"]),
        ):
            try:
                outcomes.append(read())
            except InputError as error:
                outcomes.append(str(error))
        assert outcomes[0] == outcomes[1]
        refused += "line 2" in str(outcomes[0])
    assert 300 < refused < 400


def test_files_as_people_save_them_decode_alike():
    text = collect("basic", "rolling_stone", 3, "games.jsonl").read_text()
    lines = [
        json.dumps(json.loads(line), separators=(",", ":")).lower() for line in text.splitlines()
    ]
    Path("saved.jsonl").write_text("\r\n\r\n".join(lines), "utf-8-sig")
    np.testing.assert_equal(whole("saved.jsonl"), whole("games.jsonl"))
    for name in ("records-v1.jsonl", "records-v2.jsonl"):
        actions = np.concatenate([lot["action"] for lot in read_arrays(DATA / name)])
        assert actions.tolist() == [
            card for r in read_records(DATA / name) for _, card in r.positions()
        ]


@pytest.mark.parametrize("game", GAMES)
def test_collect_plays_distinct_deals_and_both_forms_agree(game, cli):
    flags = "counter", "--game", game, "--episodes", 41, "--against", "basic+random+ducker"
    cli("collect", *flags, "--out", "a.jsonl")
    cli("collect", *flags, "--out", "a.PARQUET", "--threads", 2)
    records = list(read_records("a.jsonl"))
    assert len({record.deals[0].deck for record in records}) == 41
    assert [record.seats.index("counter") for record in records] == [n % 4 for n in range(41)]
    np.testing.assert_equal(whole("a.PARQUET", rows=100), whole("a.jsonl"))
    assert "already exists" in cli("collect", *flags, "--out", "a.jsonl", status=2).err
    assert ".jsonl or .parquet" in cli("collect", *flags, "--out", "a.csv", status=2).err
    assert "no scores" in cli("collect", *flags, "--out", "b.jsonl", "--scores", status=2).err
    assert "twice" in cli("collect", *flags, "--out", "b.jsonl", "--against", "basic", status=2).err
    assert sorted(path.name for path in Path().iterdir()) == ["a.PARQUET", "a.jsonl"]


def test_the_teachers_scores():
    collect("pretrained:temperature=0", "rolling_stone", 6, "a.parquet", "basic", scores=True)
    collect("pretrained:temperature=0", "rolling_stone", 6, "a.jsonl", "basic")
    own, every = whole("a.parquet"), whole("a.jsonl", teacher="pretrained", rows=30)
    mine = own["seat"] == own["episode"] % 4
    assert np.isnan(own["scores"][~mine]).all()
    np.testing.assert_equal(own["scores"][mine], every["scores"][mine])
    assert (np.isnan(every["scores"]) == (every["action_mask"] == 0)).all()
    assert (np.nanargmax(own["scores"][mine], axis=1) == own["action"][mine]).all()


def test_stored_and_damaged_parquet():
    games = whole(DATA / "games-v1.parquet")
    assert games["scores"].shape == (len(games["action"]), 52) and games["episode"][-1] == 1
    Path("cut.parquet").write_bytes((DATA / "games-v1.parquet").read_bytes()[:-99])
    with pytest.raises(InputError, match=r"cannot read cut\.parquet"):
        whole("cut.parquet")


def test_a_damaged_page_of_parquet_is_refused():
    import pyarrow.parquet as pq

    path = collect("basic", "linger_longer", 1000, "games.parquet")
    assert pq.ParquetFile(path).num_row_groups == 2
    assert np.unique(whole(path)["episode"]).tolist() == list(range(1000))
    chunk = pq.ParquetFile(path).metadata.row_group(1).column(0)
    damaged = bytearray(path.read_bytes())
    damaged[chunk.data_page_offset + 1000] ^= 1
    path.write_bytes(damaged)
    with pytest.raises(InputError, match=r"games\.parquet.*CRC"):
        whole(path)


def test_damage_that_no_checksum_covers_never_drops_rows_or_renames_a_column():
    import pyarrow.parquet as pq

    path = collect("basic", "linger_longer", 2, "games.parquet")
    games, sound = whole(path), path.read_bytes()
    page_header = pq.ParquetFile(path).metadata.row_group(0).column(0).data_page_offset
    for place in [*range(page_header, page_header + 24), sound.index(b"reward")]:
        for bit in (1, 2, 4):
            path.write_bytes(sound[:place] + bytes([sound[place] ^ bit]) + sound[place + 1 :])
            with contextlib.suppress(InputError):
                np.testing.assert_equal(whole(path), games)


def test_small_chunks_of_parquet_do_not_decode_a_long_match_again_for_each(monkeypatch):
    path = collect("basic", "rolling_stone", 1, "match.parquet", rules={"deals": 20})
    decode = mock.Mock(wraps=parquet.decode_lines)
    monkeypatch.setattr(parquet, "decode_lines", decode)
    sizes = [len(chunk["history"]) for chunk in read_arrays(path, rows=32, history=4)]
    assert len(sizes) > 10 and max(sizes) == 32 and decode.call_count == 1


def test_parquet_that_other_tools_have_rewritten_is_read_by_its_columns():
    import pandas as pd
    import pyarrow as pa
    import pyarrow.parquet as pq

    path = collect("pretrained", "rolling_stone", 4, "games.parquet", "basic", scores=True)
    games = whole(path)
    choices = {name: array[~games["forced"]] for name, array in games.items()}

    def assert_reads_as_choices(name):
        found = whole(name)
        assert list(found) == list(choices)
        for column in choices:
            np.testing.assert_array_equal(found[column], choices[column], strict=True)

    frame = pd.read_parquet(path)
    frame[~frame.forced].astype({"agent": "category", "seat": "int8"}).to_parquet("pandas.parquet")
    assert_reads_as_choices("pandas.parquet")

    table = pq.read_table(path).filter(~games["forced"])
    pq.write_table(table, "arrow.parquet")  # this keeps our description
    assert_reads_as_choices("arrow.parquet")
    as_polars_has_them = {"agent": pa.large_string(), "action_mask": pa.large_list(pa.int8())}
    schema = [(one.name, as_polars_has_them.get(one.name, one.type)) for one in table.schema]
    pq.write_table(table.cast(pa.schema(schema)).replace_schema_metadata(), "bare.parquet")
    assert_reads_as_choices("bare.parquet")

    frame[["observation", "action"]].assign(weight=0.5).to_parquet("few.parquet")
    assert list(whole("few.parquet")) == ["observation", "action", "weight"]
    five_players = pd.read_parquet(collect("basic", "rolling_stone", 1, "5.parquet", players=5))
    for wrong, message in [
        (frame[["seat"]], "not a Lingerstone data set"),
        (frame.assign(action=0.5), "the column action"),
        (frame.assign(action=frame.action.where(frame.forced)), "values are missing"),
        (frame.assign(observation=1), "should hold lists"),
        (pd.concat([frame, five_players]), "differ in length"),
    ]:
        wrong.to_parquet("wrong.parquet")
        with pytest.raises(InputError, match=message):
            whole("wrong.parquet")


@pytest.mark.parametrize("name", ["games.jsonl", "games.parquet"])
def test_numpy_saves_and_loads_the_arrays(name):
    [rows] = read_arrays(collect("basic", "linger_longer", 2, name, "random"))
    np.savez("rows.npz", **rows)
    with np.load("rows.npz") as loaded:
        np.testing.assert_equal(dict(loaded), rows)
        assert set(loaded["agent"]) == {"basic", "random"}


@pytest.mark.program
def test_the_clone_of_search_beats_par():
    from examples.clone_search import main

    result = main(["--episodes", "250", "--teacher", "search:samples=60", "--deals", "300"])
    assert result.win_rate.low > result.par


def test_a_teacher_is_refused_a_pipe_which_cannot_be_read_twice():
    os.mkfifo("games.jsonl")
    with pytest.raises(InputError, match="cannot be a pipe"):
        read_arrays("games.jsonl", teacher="basic")
