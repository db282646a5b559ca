"""Collecting games, and reading them back as arrays."""

import json
import random
import tempfile
from pathlib import Path

import numpy as np
import pytest
from helpers import DATA, GAMES, SEEDS, play_randomly, start, tables
from hypothesis import given, settings
from hypothesis import strategies as st

import lingerstone
from lingerstone import InputError, Record, collect, read_arrays, read_records, write_records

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
    Path("saved.jsonl").write_text("\r\n\r\n".join(lines), "utf-16")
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


def test_minari_loads_one_seats_episodes_with_their_environment(cli, tmp_path, monkeypatch):
    import minari

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    flags = "basic", "--game", "linger_longer", "--episodes", 5, "--against", "counter"
    cli("collect", *flags, "--out", "a.jsonl", "--minari", "cards/basic-v0", "--set", "deals=2")
    dataset = minari.load_dataset("cards/basic-v0")
    assert dataset.total_episodes == 5
    for episode, record in zip(dataset.iterate_episodes(), read_records("a.jsonl"), strict=True):
        env = dataset.recover_environment(seat=int(episode.infos["seat"][0]))
        seen, _ = env.reset(options={"decks": [deal.deck for deal in record.deals]})
        for step, action in enumerate(episode.actions):
            np.testing.assert_equal(seen, {k: v[step] for k, v in episode.observations.items()})
            seen, *rest, _ = env.step(action)
            assert rest == [
                episode.rewards[step],
                episode.terminations[step],
                episode.truncations[step],
            ]
        np.testing.assert_equal(seen, {k: v[-1] for k, v in episode.observations.items()})
    again = cli("collect", *flags, "--out", "b.jsonl", "--minari", "cards/basic-v0", status=2)
    assert "already" in again.err and not Path("b.jsonl").exists()
    for number, name in enumerate(["os:system", "random:Mine", "search:samples=1+mine:Mine+basic"]):
        write_records(f"{number}.jsonl", Record.of(record.replay(), ["me", *[name] * 3]))
        with pytest.raises(InputError, match="say which opponents"):
            lingerstone.export_minari(f"{number}.jsonl", "cards/named-v0")


def test_the_clone_of_search_beats_par():
    from examples.clone_search import main

    result = main(["--episodes", "250", "--teacher", "search:samples=60", "--deals", "300"])
    assert result.win_rate.low > result.par
