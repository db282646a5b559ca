"""The replay page and the training report, in a real browser."""

import json
import os
import shutil

import pytest
from helpers import play_randomly, start
from playwright.sync_api import sync_playwright

from lingerstone import Record, make_agent, write_records
from lingerstone.agents.reporting.report import training_report

HOSTILE = "</script><script>alert(1)</script><img src=x> $x$"
NAMES = ("chromium", "chromium-browser", "google-chrome")
BROWSER = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, NAMES)), None)
pytestmark = pytest.mark.skipif(not BROWSER and not os.environ.get("CI"), reason="needs Chromium")


@pytest.fixture
def page():
    """Fails the test on any console message, script error, dialog or request for more."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=BROWSER, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )
        page, trouble, requests = browser.new_page(), [], []
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, lambda event: trouble.append(str(event)))
        page.on("request", lambda request: requests.append(request.url))
        yield page
        assert (trouble, requests) == ([], [page.url])
        browser.close()


def test_the_replay_page_steps_and_switches_views(page, cli, tmp_path):
    record = Record.of(
        play_randomly(start("linger_longer", deals=2).game), [HOSTILE, "b", "c", "d"]
    )
    write_records("game.jsonl", [record])
    cli("replay", "game.jsonl", "--html", "game.html", "--agent", "pretrained")
    page.goto((tmp_path / "game.html").as_uri())
    assert HOSTILE in page.inner_text(".plate >> nth=0")
    assert page.locator(".hand .back").count() == 0
    chances = make_agent("pretrained").scores(next(record.positions()).game.view())
    assert page.locator(".option div").all_inner_texts() == [
        f"{chance:.1%}" for chance in chances.values()
    ]
    assert f"{chances[record.deals[0].plays[0]]:.1%}" in page.inner_text(".option.chosen")

    page.keyboard.press("v")
    assert page.locator(".hand .back").count() == 11  # the dealer's trump is known
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#caption").startswith(f"{HOSTILE} plays")
    assert page.locator(".option").count() == 0  # they would show the next seat's cards
    page.keyboard.press("End")
    assert "The match goes to" in page.inner_text("#caption")
    page.keyboard.press("ArrowLeft")
    frames = sum(len(deal.plays) + 1 for deal in record.deals)
    assert page.inner_text("#count") == f"{frames - 1} / {frames}"


def test_the_report_shows_its_curves_tables_and_config(page, trained_run, tmp_path):
    text = (trained_run / "results.json").read_text().replace('"greedy"', json.dumps(HOSTILE))
    (tmp_path / "report.html").write_text(training_report(json.loads(text)))
    assert (
        training_report(json.loads((trained_run / "results.json").read_text()))
        == (trained_run / "report.html").read_text()
    )
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("td").all_inner_texts().count(HOSTILE) == 2
    assert page.evaluate("document.images.length == 1 && document.images[0].naturalWidth > 500")
    assert "game: linger_longer" in page.inner_text("pre")
