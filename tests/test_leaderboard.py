"""The leaderboard is made of folders that verify, and the manual has their figures."""

import dataclasses
import json
import re
import shutil
from pathlib import Path

import pytest
import yaml
from helpers import DATA, ROOT
from PIL import Image
from quick_suites import without_plots_or_long_timing  # noqa: F401

import lingerstone
from benchmarks import leaderboard
from lingerstone import InputError
from lingerstone.evaluation.results.reading import read_results

BOARD = leaderboard.BOARD
in_a_clone = pytest.mark.skipif(not BOARD.exists(), reason="a source archive has no leaderboard")


@in_a_clone
def test_the_manual_has_the_row_of_each_folder_and_they_are_small():
    results = [read_results(folder / "suite.json") for folder in leaderboard.folders_in(BOARD)]
    page = (ROOT / "docs/results.md").read_text()
    rows = leaderboard.table({run.agent: run for run in results}).splitlines()[2:]
    assert rows and [row for row in rows if row not in page] == []
    sizes = [sum(path.stat().st_size for path in folder.iterdir()) for folder in BOARD.glob("*/")]
    assert max(sizes) < 10**6 and sum(sizes) < 10**7


@in_a_clone
@pytest.mark.program
@pytest.mark.parametrize("agent", ["generalist", "scout", "watcher"])
def test_a_folder_of_the_leaderboard_verifies(agent):
    run = lingerstone.verify(BOARD / agent, quiet=True)
    assert (run["agent"], run["standard"], run["series"]) == (agent, True, 1200)


@pytest.mark.program
def test_a_row_is_added_timed_verified_and_written(capsys, monkeypatch):
    monkeypatch.setattr(leaderboard, "pin_to_one_core", lambda: None)
    monkeypatch.setattr(leaderboard, "draw_adapting", lambda runs, path: None)
    monkeypatch.setattr(leaderboard, "DOCS", Path())
    Path("results.md").write_text("Before\n\n| Agent | Score |\n| old |\n\nAfter\n")
    leaderboard.main(["add", "basic", "--deals", "2", "--board", "board", "--workers", "1"])
    with pytest.raises(InputError, match="already has a row"):
        leaderboard.main(["add", "basic", "--board", "board"])
    Path("board/.ipynb_checkpoints").mkdir()
    leaderboard.main(["--board", "board"])
    assert "Times: not taken" in capsys.readouterr().out
    leaderboard.main(["times", "--board", "board"])
    leaderboard.main(["--write", "--board", "board"])
    page = Path("results.md").read_text()
    assert re.fullmatch(r"Before\n\n.*\n.*\n\| `basic` † \| .* \| [\d.]+ \|\n\nAfter\n", page)

    shutil.copytree("board/basic", "board/twin")
    with pytest.raises(InputError, match="twin is a second folder of basic"):
        leaderboard.verified_rows(Path("board"))
    stored = json.loads(Path("board/twin/suite.json").read_text())
    Path("board/twin/suite.json").write_text(json.dumps(stored | {"standard": True}))
    with pytest.raises(InputError, match="twin does not verify"):
        leaderboard.verified_rows(Path("board"))


def test_a_board_without_rows_is_refused():
    with pytest.raises(InputError, match="nowhere has no folder"):
        leaderboard.main(["--board", "nowhere"])


def test_a_folder_of_another_suite_makes_no_row():
    shutil.copytree(DATA / "verifiable-suite-v1", "board/other")
    with pytest.raises(InputError, match="other is not one agent's suite of protocol 2"):
        leaderboard.verified_rows(Path("board"))


def test_labels_carry_their_cautions_and_stay_in_their_cells():
    run = read_results(DATA / "verifiable-suite-v1/suite.json")
    label = leaderboard.label(dataclasses.replace(run, agent="a|b`\n"))
    assert label == "`a?b??` (trained on a test style) (20.1% illegal) †"
    assert "informed" in leaderboard.label(dataclasses.replace(run, agent=leaderboard.CEILING))


def test_the_curves_are_drawn():
    run = read_results(DATA / "release-0.3/suite.json")
    runs = dict.fromkeys(("scout", "adaptive", "watcher", leaderboard.CEILING), run)
    leaderboard.draw_adapting(runs, Path("adapting.png"))
    assert Image.open("adapting.png").size == (832, 351)
    with pytest.raises(InputError, match="needs a folder of scout"):
        leaderboard.draw_adapting({leaderboard.CEILING: run}, Path("adapting.png"))


def test_the_other_suites_are_played_and_printed(capsys, monkeypatch):
    monkeypatch.setattr(leaderboard, "OTHER_SUITES", [(1, "linger_longer")])
    leaderboard.main(["others", "counter", "--workers", "1"])
    assert "| `counter` | 32.1% (31.5 to 32.7) |" in capsys.readouterr().out


def test_both_citations_are_of_this_release():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text())
    [author] = citation["authors"]
    bibtex = (ROOT / "docs/measuring.md").read_text().split("```bibtex")[1]
    assert citation["version"] == lingerstone.__version__
    for field in (citation["version"], citation["title"], author["name"]):
        assert f"{{{field}}}" in bibtex
