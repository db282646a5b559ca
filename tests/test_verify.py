"""`verify` makes a suite's results again from its cards, and names whatever has been changed."""

import csv
import json
import os
import re
import shutil
import sys
import threading
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import DATA
from hypothesis import given, settings
from hypothesis import strategies as st
from quick_suites import without_plots_or_long_timing  # noqa: F401
from test_results import in_each_form

import lingerstone
from lingerstone import InputError
from lingerstone.evaluation import card_file, protocol, verifying
from lingerstone.evaluation.cards import END, ILLEGAL
from lingerstone.evaluation.results import suite as suite_results
from lingerstone.evaluation.results.reading import read_results, results_from
from lingerstone.reporting import latex

KEPT = DATA / "verifiable-suite-v1"  # of Clumsy, under protocol 1 with two deals for each style
PART = "0; AGENT; test; suite 1 gnat"


def suite(agent, game="linger_longer", **options):
    defaults = {"protocol": 2, "deals": 2, "workers": 1, "quiet": True}
    return lingerstone.suite(agent, game, **defaults | options)


def verify(folder):
    return lingerstone.verify(folder, quiet=True)


class Remembers:
    def initial_memory(self, n):
        return np.zeros(n, int)

    def act_batch(self, views, memory):
        mask = views.action_mask
        highest = 51 - mask[:, ::-1].argmax(axis=1)
        return np.where(memory > 9, highest, mask.argmax(axis=1)), memory + 1


class Clumsy:
    """It has no card at about one turn in five, even if only one is legal."""

    trained_against = ("gnat",)

    def act(self, view):
        return "pass" if sum(view.hand) % 5 == 0 else view.legal[0]


class Connected:
    def __init__(self):
        self.lock = threading.Lock()

    def act(self, view):
        return view.legal[-1]


@pytest.mark.parametrize(
    ("agent", "options"),
    [
        ("random", {"game": "rolling_stone", "protocol": 1, "compare": "generalist"}),
        ("population", {"players": 3, "seed": 5}),
        ("search:samples=2", {"protocol": 1, "rules": {"target": 2, "scoring": "win"}}),
        (Remembers(), {"compare": "basic"}),
        (Connected(), {"protocol": 1}),
        ({"a": ["random", "basic"], "b": "greedy"}, {"protocol": 1, "compare": Remembers()}),
        ("basic", {"opponents": {"gnat": 2, "counter+random+strangers:split=test": 1}}),
        ("basic", {"opponents": ["gnat", "gnat"], "protocol": 1}),
    ],
)
def test_each_kind_of_suite_comes_out_the_same_on_another_machine(agent, options, monkeypatch):
    run = suite(agent, **options)
    monkeypatch.setattr(protocol, "versions", lambda: {"lingerstone": "later"})
    assert verify(run).results == run.results
    assert len(run["cards_sha256"]) == 64


def test_keeping_the_cards_changes_no_figure(monkeypatch):
    kept = suite("random", "rolling_stone", protocol=1)
    monkeypatch.setattr(protocol, "MOST_DEALS_WITH_CARDS", 1)
    plain = suite("random", "rolling_stone", protocol=1)
    assert plain["results"] == kept["results"]
    with pytest.raises(InputError, match=r"is unverifiable: .* has no cards"):
        verify(plain)


@pytest.mark.parametrize("illegal", ["random", "forfeit"])
@pytest.mark.parametrize("number", [1, 2])
def test_illegal_answers_are_counted_reported_and_replayed(illegal, number):
    run = suite(Clumsy(), protocol=number, illegal=illegal, compare="basic")
    assert 0.1 < run["illegal"] < 0.3 and run["comparison"]["illegal"] == 0
    for texts in in_each_form(results_from(run.results)):
        assert all(f"illegal={illegal} applied to" in text for text in texts)
    assert (run["win_rate"]["mean"] < 0.13) == (illegal == "forfeit")
    assert verify(run).results == run.results


def test_the_interval_of_a_payoff_allows_for_forfeits():
    payoff = lingerstone.evaluate(Clumsy(), "linger_longer", deals=4, illegal="forfeit").payoff
    assert -3 <= payoff.low < payoff.mean < -1 < payoff.high


def test_an_illegal_answer_is_an_error_unless_the_command_says_otherwise(cli, write_module):
    write_module("mine", "class Mute:\n    def act(self, view): return None")
    command = "suite", "mine:Mute", "--game", "linger_longer", "--deals", 2, "--workers", 1
    assert "gave no card" in cli(*command, status=2).err
    assert json.loads(cli(*command, "--illegal", "random", "--json").out)["illegal"] == 1
    assert "illegal" not in suite("basic", protocol=1).results


# A folder that this format's first release wrote, and changes to it.


@pytest.fixture
def folder():
    return Path(shutil.copytree(KEPT, "folder"))


def members_of(folder):
    with zipfile.ZipFile(folder / "cards.zip") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repack(folder, members):
    with zipfile.ZipFile(folder / "cards.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def edit_about(folder, **changes):
    members = members_of(folder)
    about = json.loads(members["about.json"]) | changes
    repack(folder, members | {"about.json": json.dumps(about)})


def edit_results(folder, change):
    stored = json.loads((folder / "suite.json").read_text())
    change(stored)
    (folder / "suite.json").write_text(json.dumps(stored))


def forge(folder, cards):
    """Replace a part, and mend its digest in the file of cards."""
    members = members_of(folder)
    repack(folder, members | {PART: bytes(cards)})
    parts = json.loads(members["about.json"])["parts"]
    edit_about(folder, parts=parts | {PART: card_file.digest(cards)})


def test_the_command_says_what_is_proved_and_what_is_not(folder, cli):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    said = cli("verify", folder).out
    stored = json.loads(before[folder / "suite.json"])
    for words in ("Verified", "NOT standard", "0.4.0", "on trust", "hidden cards", "Clumsy"):
        assert words in said
    assert stored["cards_sha256"] in said
    assert json.loads(cli("verify", folder, "--json").out)["worst"] == stored["worst"]
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_files_as_git_or_an_editor_leaves_them_verify(folder):
    edit_results(folder, lambda stored: stored.update(my_own_key=1))
    for name in ("suite.json", "suite.csv", "suite.tex"):
        (folder / name).write_text((folder / name).read_text(), "utf-8-sig", newline="\r\n")
    for name in (".DS_Store", "._suite.json", "README.md"):
        (folder / name).write_bytes(b"\0\xff")
    assert "my_own_key" not in verify(folder).results


def test_a_csv_as_a_spreadsheet_saves_it_verifies(folder):
    def saved(cell):
        if re.fullmatch(r"-?\d\.\d+", cell):
            return f"{float(cell):.10G}"
        return cell.replace("False", "FALSE")

    rows = list(csv.reader((folder / "suite.csv").read_text().splitlines()))
    with (folder / "suite.csv").open("w", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(map(saved, row) for row in rows)
    verify(folder)


def test_a_folder_verifies_after_its_notes_and_tables_are_reworded(monkeypatch):
    run = suite(Clumsy(), illegal="random", compare="basic")
    before = results_from(run.results).as_text("tex")
    notes = protocol.notes_on_illegal
    monkeypatch.setattr(protocol, "notes_on_illegal", lambda *a: [f"NB {n}" for n in notes(*a)])
    monkeypatch.setattr(suite_results, "INTERVALS_NOTE", "Each interval is at 95%." + " So." * 400)
    monkeypatch.setattr(suite_results, "FORGETFUL", "when it is made to forget at every deal")
    monkeypatch.setattr(suite_results.SuiteResults, "_scope", "They hold for strangers.")
    monkeypatch.setattr(latex, "FOLDS", ((12, True),))
    monkeypatch.setattr(latex, "PAGE_WIDTH", 1000)
    afresh = results_from(verify(run).results)
    assert afresh.notes[0].startswith("NB")
    assert afresh.as_text("tex").count("Continued.") > before.count("Continued.")


def test_a_folder_verifies_if_its_machine_rounded_a_tie_the_other_way(folder):
    def tip(stored):
        for number, table in enumerate(stored["results"]):
            table["win_rate"]["mean"] -= number * 1e-15

    edit_results(folder, tip)
    theirs = read_results(folder / "suite.json")
    assert theirs.as_text("tex") != (folder / "suite.tex").read_text()
    for form in ("csv", "tex"):
        (folder / f"suite.{form}").write_text(theirs.as_text(form))
    verify(folder)


@pytest.mark.parametrize(
    ("form", "figure"), [("csv", r"\d\.\d(?!\d*e-)"), ("tex", r"\d+\.\d|\d,\d+|seed \d")]
)
def test_each_figure_in_the_csv_and_the_latex_is_checked(form, figure):
    text = (KEPT / f"suite.{form}").read_text()
    ends = [found.end() for found in re.finditer(figure, text)]
    assert len(ends) > 80
    for end in ends:
        changed = f"{text[: end - 1]}{(int(text[end - 1]) + 1) % 10}{text[end:]}"
        assert any(verifying.TEXT_FORMS[form](changed, text)), text[end - 40 : end]


@pytest.mark.parametrize(
    ("name", "old", "new", "named"),
    [
        ("suite.json", r"\(20\.1%", "(2.1%", r"a figure in notes\[0\] is 2\.1, but .* is 20\.1"),
        ("suite.csv", "Clumsy", "scout", "agent of row 2 is '.*scout'"),
        ("suite.csv", 'False,"', 'True,"', "standard of row 2 is 'True'"),
        ("suite.csv", r".*\n\Z", "", "game of row 21 is missing"),
        ("suite.csv", r"(?s).*", "", "game of row 2 is missing"),
        ("suite.csv", r"\Z", "0.9", "one cell for each column"),
        ("suite.tex", r"Par & 25", "Par & 20", r"a figure on line \d+ is 20\.0, but .* is 25\.0"),
        ("suite.tex", r"Par & .*\n", "", r"a figure on line \d+ is .*, but .* is 25\.0"),
        ("suite.tex", r"(?s).*", "", "a figure on line 10 is missing"),
    ],
)
def test_a_change_to_a_note_a_row_or_a_cell_is_named(name, old, new, named, folder):
    (folder / name).write_text(re.sub(old, new, (folder / name).read_text(), count=1))
    with pytest.raises(InputError, match=f"{name}.* {named}"):
        verify(folder)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda stored: stored["win_rate"].update(mean=0.9), r"win_rate\.mean is 0\.9, but"),
        (lambda stored: stored["gap"].update(low=stored["gap"]["low"] + 1e-8), r"gap\.low"),
        (lambda stored: stored["gap"].update(high=float("nan")), r"gap\.high is nan"),
        (lambda stored: stored["results"][3]["wins_by_deal"].append(1), r"\[3\]\.wins_by_deal\[2"),
        (lambda stored: stored["results"].pop(), r"results\[18\] is missing"),
        (lambda stored: stored.update(standard=True), "standard is True"),
        (lambda stored: stored.update(seed=1), "seed is 1"),
        (lambda stored: stored.update(agent="scout"), "agent is 'scout'"),
        (lambda stored: stored.update(illegal=0.0), "illegal is 0.0"),
        (lambda stored: stored.update(milliseconds_a_move=1e-4), "milliseconds_a_move"),
        (lambda stored: stored.update(trained_on_test_styles=[]), "trained_on_test_styles"),
        (lambda stored: stored.update(series=1200), "series is 1200"),
        (lambda stored: stored["versions"].update(lingerstone="9"), r"versions\.lingerstone"),
        (lambda stored: stored.pop("notes"), "notes is missing"),
        (lambda stored: stored.pop("cards_sha256"), "cards_sha256 is missing"),
        (lambda stored: stored.pop("win_rate"), "win_rate"),
    ],
)
def test_a_changed_figure_is_named(change, named, folder):
    edit_results(folder, change)
    with pytest.raises(InputError, match=f"folder does not verify: .*{named}"):
        verify(folder)


@pytest.mark.parametrize("name", ["suite.json", "suite.csv", "suite.tex", "suite.png", "cards.zip"])
def test_a_file_that_is_changed_missing_or_elsewhere_is_named(name, folder, cli):
    path = folder / name
    content = path.read_bytes()
    changed = content[:-200] if name == "cards.zip" else content.replace(b"5.0", b"6.0", 1)
    path.write_bytes(changed if changed != content else content.replace(b"5", b"6", 1))
    assert name in cli("verify", folder, status=2).err
    path.unlink()
    assert f"{name} is missing" in cli("verify", folder, status=2).err
    path.symlink_to(KEPT / name)
    assert f"'{name}' is a link" in cli("verify", folder, status=2).err
    path.unlink()
    path.touch()
    os.truncate(path, card_file.MOST_BYTES + 1)
    assert f"{name} is over the limit" in cli("verify", folder, status=2).err


def test_a_part_that_is_changed_missing_or_extra_is_named(folder):
    members = members_of(folder)
    parts = json.loads(members["about.json"])["parts"]
    repack(folder, members | {PART: members[PART].replace(b"\0", b"\1", 1)})
    with pytest.raises(InputError, match=f"Clumsy against gnat, the part '{PART}' has been chang"):
        verify(folder)
    repack(folder, {name: content for name, content in members.items() if name != PART})
    with pytest.raises(InputError, match=f"the part '{PART}' is missing"):
        verify(folder)
    repack(folder, members)
    edit_about(folder, parts={key: value for key, value in parts.items() if key != PART})
    with pytest.raises(InputError, match=f"the part '{PART}' is missing"):
        verify(folder)
    edit_about(folder, parts=parts | {"more": parts[PART]})
    with pytest.raises(InputError, match="the part 'more' is not one of the protocol's"):
        verify(folder)


def test_a_card_that_changes_no_figure_is_refused_by_the_digest_alone(folder):
    cards = members_of(folder)[PART]
    for place in (place for place in range(1, len(cards) // 2) if cards[place] == 0):
        forge(folder, cards[:place] + b"\1" + cards[place + 1 :])
        parts = json.loads(members_of(folder)["about.json"])["parts"]
        sealed = {"cards_sha256": card_file.digest_of_all(parts)}
        edit_results(folder, lambda stored, sealed=sealed: stored.update(sealed))
        try:
            verify(folder)  # it is another true result, whose digest is not the published one
        except InputError:
            continue
        shutil.copy(KEPT / "suite.json", folder)
        with pytest.raises(InputError, match="cards_sha256 is"):
            verify(folder)
        return
    pytest.fail("every card mattered")


def test_cards_that_are_too_many_or_too_few_or_not_allowed_are_refused(folder):
    cards = members_of(folder)[PART]
    first_end, half = cards.index(END), len(cards) // 2
    one_more = cards[:first_end] + b"\0" + cards[first_end : half + 1] + b"\0" + cards[half + 1 :]
    for forged, reason in ((one_more, "left over"), (cards[:-1], "of 8 games"), (b"", "8 games")):
        forge(folder, forged)
        with pytest.raises(InputError, match=reason):
            verify(folder)
    forge(folder, cards)
    assert ILLEGAL in cards
    edit_about(folder, illegal="raise")
    with pytest.raises(InputError, match="lacks a legal card"):
        verify(folder)


def test_a_short_suite_cannot_pass_for_a_standard_one(folder):
    edit_results(folder, lambda stored: stored.update(standard=True))
    edit_about(folder, deals=200)
    with pytest.raises(InputError, match=r"not those of 3,200 games"):
        verify(folder)


def test_a_part_that_unpacks_to_too_much_is_not_unpacked(folder, monkeypatch):
    monkeypatch.setattr(card_file, "MOST_BYTES", 10**5)
    repack(folder, members_of(folder) | {PART: bytes(10**5 + 1)})
    with pytest.raises(InputError, match=f"'{PART}' is over the limit"):
        verify(folder)


ODD = st.sampled_from([None, -1, 10**30, 1.5, "", "\0", "../x", [], [[]], {}, {"a": {}}, True])


@settings(max_examples=60)
@given(data=st.data())
def test_any_odd_value_in_the_file_of_cards_is_refused_plainly(data):
    shutil.rmtree("folder", ignore_errors=True)
    folder = Path(shutil.copytree(KEPT, "folder"))
    about = json.loads(members_of(folder)["about.json"])
    key = data.draw(st.sampled_from(["protocol", "game", "deals", "seed", "entries", "parts"]))
    edit_about(folder, **{key: data.draw(ODD.filter(lambda value: value != about[key]))})
    with pytest.raises(InputError, match="does not verify"):
        verify(folder)


def test_nothing_that_a_folder_names_is_imported_or_opened(folder, write_module):
    write_module("theirs", "class Mine:\n    def act(self, view): return view.legal[0]")
    run = suite("theirs:Mine", protocol=1)
    against = suite("basic", protocol=1, opponents=["gnat", "theirs:Mine"])
    write_module("theirs", "raise SystemExit('it was imported')")
    assert verify(run)["agent"] == run["agent"]
    with pytest.raises(InputError, match=r"unverifiable: .* opponents of its author's own"):
        verify(against)
    for spec in ("theirs:Mine", "lookahead:policy=theirs:Mine", " Lookahead:rivals=theirs:Mine"):
        edit_about(folder, opponents=[[[spec] * 3, 1]])
        with pytest.raises(InputError, match="unverifiable"):
            verify(folder)
    assert "theirs" not in sys.modules
    edit_about(folder, opponents=None, plots={"../theirs.py": ""})
    with pytest.raises(InputError, match="is a link or a path"):
        verify(folder)


@pytest.mark.parametrize("name", ["release-0.3/suite", "release-0.3/suite_over_seeds", "suite-v1"])
def test_a_folder_of_an_earlier_release_opens_and_is_unverifiable(name, cli):
    Path("old").mkdir()
    shutil.copy(DATA / f"{name}.json", f"old/{verifying.FINISHED}")
    said = cli("verify", "old", status=2).err
    assert "old is unverifiable: it says that Lingerstone 0." in said and "no cards" in said


def test_what_is_no_finished_suite_is_refused():
    with pytest.raises(InputError, match="unfinished suite"):
        verify(DATA / "stopped-suite-v1")
    with pytest.raises(InputError, match="is not a folder"):
        verify(KEPT / "suite.json")
    Path("other").mkdir()
    shutil.copy(DATA / "release-0.2/tournament.json", "other/suite.json")
    with pytest.raises(InputError, match="no results of a suite"):
        verify("other")
