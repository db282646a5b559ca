"""The replay page and the training report, in a real browser."""

import json
import os
import re
import shutil

import pytest
from helpers import DATA, play_randomly, start
from playwright.sync_api import sync_playwright

import lingerstone
from lingerstone import Record, make_agent, write_records
from lingerstone.agents.specs import make_bot
from lingerstone.envs.rendering.replay import replay_page
from lingerstone.evaluation.results.report import training_report
from lingerstone.evaluation.results.training import TrainingResults

PHONE = {"width": 360, "height": 640}
LONG_NAMES = [f"population:split=test,number={seat}" for seat in range(6)]
HOSTILE = "</script><script>alert(1)</script><img src=x> $x$"
NAMES = ("chromium", "chromium-browser", "google-chrome")
BROWSER = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, NAMES)), None)
pytestmark = [
    pytest.mark.program,
    pytest.mark.skipif(not BROWSER and not os.environ.get("CI"), reason="needs Chromium"),
]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=BROWSER, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """Fails the test on any console message, script error, dialog or request for more.

    Each page has a context of its own, so it shares no history or storage with another test's.
    """
    page, trouble, requests = browser.new_page(), [], []
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: trouble.append(str(event)))
    page.on("request", lambda request: requests.append(request))
    yield page
    opened = [
        one.url.startswith("file:") and one.is_navigation_request() and one.frame == page.main_frame
        for one in requests
    ]
    found = trouble.copy(), set(opened)
    page.close()
    assert found == ([], {True})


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
    (tmp_path / "report.html").write_text(
        training_report(TrainingResults.from_dict(json.loads(text)))
    )
    report = training_report(
        TrainingResults.read(trained_run / "results.json"), trained_run.name, "linger4"
    )
    assert report == (trained_run / "report.html").read_text()
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("td").all_inner_texts().count(HOSTILE) == 2
    assert page.evaluate("document.images.length == 1 && document.images[0].naturalWidth > 500")
    assert "game: linger_longer" in page.inner_text("pre")
    assert page.locator("li").all_inner_texts()[1].startswith(f"Against {HOSTILE}: ")
    assert "Seat 3 (dealer)" in page.locator("th").all_inner_texts()
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    curves = page.locator("img").bounding_box()
    assert curves["x"] >= 0 and curves["x"] + curves["width"] <= PHONE["width"]
    page.goto((trained_run / "report.html").as_uri())
    assert trained_run.name in page.inner_text("h1") and "From linger4." in page.inner_text("body")


def test_the_report_says_where_the_agent_is_above_par():
    run = json.loads((DATA / "results-v1.json").read_text())
    for result, (low, high) in zip(run["results"], [(0.6, 0.7), (0, 0.1), (0, 0.9)], strict=False):
        result["win_rate"] |= {"low": low, "high": high}
    verdicts = re.findall("<b.*?>(.*?)</b>", training_report(TrainingResults.from_dict(run)))
    assert verdicts[:3] == ["above par", "below par", "not clear of par"]


@pytest.fixture(scope="module")
def six_players(tmp_path_factory):
    """A match, and its page with `greedy`'s advice."""
    record = Record.of(
        play_randomly(start("rolling_stone", 1, players=6, deals=3).game), LONG_NAMES
    )
    return record, page_of(record, tmp_path_factory.mktemp("page"), "greedy")


def page_of(record, folder, adviser):
    path = folder / "page.html"
    path.write_text(replay_page(record, None, None, make_bot(adviser), lambda _: None), "utf-8")
    return path.as_uri()


def test_back_reload_and_links_keep_the_step_and_view(page, six_players, tmp_path):
    def state():
        hidden = [row.locator(".back").count() > 0 for row in page.locator(".seat").all()]
        return page.inner_text("#count").split()[0], page.input_value("#view"), hidden

    page.goto(six_players[1])
    page.select_option("#view", "2")
    for _ in range(15):
        page.click("#forward")
    expected = "16", "2", [seat != 2 for seat in range(6)]
    assert state() == expected and page.url.endswith("#step=16&view=2")
    (tmp_path / "other.html").write_text("<link rel=icon href=data:,>Another page")
    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    assert state() == expected
    page.reload()
    assert state() == expected
    page.goto(six_players[1] + "#step=3")
    page.locator("#count:text-matches('^3 /')").wait_for()
    assert state() == ("3", "all", [False] * 6)


def test_a_mistyped_view_shows_no_hidden_card(page, tmp_path):
    record = Record.of(play_randomly(start("linger_longer").game))
    address = page_of(record, tmp_path, "greedy")
    after_a_draw = list(record.positions())[4].game
    for mistyped in ("#step=5&view=9", "#step=5&veiw=2", "#step=5,view=2", "#step=5&view="):
        page.goto("about:blank")
        page.goto(address + mistyped)
        assert page.is_visible("#bad-view")
        assert page.locator(".hand .card:not(.back)").count() == sum(map(len, after_a_draw.known))
        assert page.inner_text("#caption").endswith("draws a card.")
        assert page.locator(".option").count() == 0
    page.click("#forward")
    page.reload()
    assert page.is_visible("#bad-view")
    page.click("#back")
    for seat in range(4):
        page.select_option("#view", str(seat))
        [draw] = [event for event in after_a_draw.view(seat).history if event.kind == "draw"]
        drawn = face(draw.cards[0]) if draw.cards else "a card"
        assert page.inner_text("#caption").endswith(f"draws {drawn}.")
    assert not page.is_visible("#bad-view")


def test_captions_spell_cards_as_the_table_does_and_the_limit_is_called_one(page, six_players):
    record, address = six_players
    plays = record.deals[0].plays
    ten = next(index for index, card in enumerate(plays) if card % 13 == 8)
    page.goto(f"{address}#step={ten + 2}")
    assert f"plays {face(plays[ten])}." in page.inner_text("#caption")
    assert f"deal 1 of 3, {ten + 1} played (limit 600)" in page.inner_text("#facts")


def test_the_jump_reaches_every_disagreement_the_first_step_too(page, tmp_path):
    game, greedy = start("rolling_stone").game, make_agent("greedy")
    for step in range(1, 5):
        advised = greedy.act(game.view())
        others = [card for card in game.legal if card != advised]
        game.play(others[0] if step in (1, 3) else advised)
    page.goto(page_of(Record.of(game), tmp_path, "greedy"))
    landings = []
    for _ in range(3):
        page.keyboard.press("d")
        landings.append(page.inner_text("#count"))
    assert landings == ["3 / 5", "1 / 5", "3 / 5"]
    assert page.inner_text("#disagreement") == "Next disagreement (2)"
    page.select_option("#view", "1")  # which agreed at its only move
    assert page.is_disabled("#disagreement")
    assert page.inner_text("#disagreement") == "The adviser agrees"


def test_one_seats_page_has_no_other_view(page, cli, tmp_path):
    write_records("game.jsonl", [Record.of(play_randomly(start("linger_longer").game))])
    cli("replay", "game.jsonl", "--html", "game.html", "--seat", 0, "--agent", "counter")
    page.goto((tmp_path / "game.html").as_uri())
    for _ in range(2):
        assert page.locator(".hand .back").count() == 11  # the dealer's trump is known
        assert page.locator(".option").count() == 4
        page.keyboard.press("v")
    page.keyboard.press("ArrowRight")
    assert page.locator(".option").count() == 0


def test_a_seat_that_is_out_can_be_read_and_a_phone_has_a_key(page, tmp_path):
    address = page_of(Record.of(play_randomly(start("linger_longer").game)), tmp_path, "greedy")
    page.goto(address)
    assert not page.is_visible(".key.advised")
    page.set_viewport_size(PHONE)
    assert page.locator(".key:visible").all_inner_texts() == ["next", "advised"]
    page.keyboard.press("End")
    style = "(one) => [getComputedStyle(one).opacity, getComputedStyle(one).color]"
    assert page.locator(".out").first.evaluate(style) == ["1", "rgb(255, 253, 246)"]


def test_the_jumps_and_marks(page, six_players):
    (record, address), greedy = six_players, make_agent("greedy")
    page.goto(address)
    differing = [
        (step, game.player, card, greedy.act(game.view()))
        for step, (game, card) in enumerate(record.positions(), 1)
        if 1 < step < 60 and greedy.act(game.view()) != card
    ]
    for step, seat, card, advised in differing[:2]:
        page.click("#disagreement")
        assert page.inner_text("#count").startswith(f"{step} /")
        assert (
            f"(seat {seat}). It will play {face(card)}. "
            f"The adviser, greedy, would play {face(advised)}." in page.inner_text("#adviser")
        )
    page.select_option("#deal", label="Deal 2")
    assert page.inner_text("#count").startswith(f"{len(record.deals[0].plays) + 2} /")
    page.keyboard.press("ArrowLeft")
    assert "wins the deal" in page.inner_text("#seats") and "match" not in page.inner_text("#seats")
    page.keyboard.press("End")
    champions = ["wins the match" in plate for plate in page.locator(".plate").all_inner_texts()]
    assert champions == [seat in record.winners for seat in range(6)]
    events = [
        event for event in record.replay().view(0).history if event.kind in ("play", "pick_up")
    ]
    first = next(index for index, event in enumerate(events) if event.kind == "pick_up")
    page.locator("#step").fill(str(first))
    marks = page.locator(".played small").all_inner_texts()
    assert marks[events[first].seat] == "picks up"
    assert marks[events[first - len(events[first].cards)].seat] == "led"


def face(card):
    return lingerstone.card_name(card)[0].replace("T", "10") + "♣♦♥♠"[card // 13] + "\ufe0e"


@pytest.mark.parametrize("size", [{"width": 1280, "height": 800}, PHONE])
def test_six_players_fit_on_one_screen(page, six_players, size):
    page.set_viewport_size(size)
    page.goto(six_players[1])
    overflows = page.evaluate("""frames.slice(0, 150).map((_, at) => {
        go(at, "all", true);
        const felt = byId("felt"), root = document.documentElement;
        return Math.max(
            felt.scrollHeight - felt.clientHeight, root.scrollWidth - innerWidth,
            byId("advice").getBoundingClientRect().bottom - innerHeight);
    })""")
    assert max(overflows) <= 0


@pytest.mark.parametrize("size", [{"width": 1280, "height": 800}, PHONE])
def test_controls_stay_put_and_names_can_be_told_apart(page, six_players, size):
    page.set_viewport_size(size)
    page.goto(six_players[1])
    places = page.evaluate("""[0, 8, 9, 99, frames.length - 1].map((at) => {
        go(at);
        const controls = [...document.querySelectorAll("nav :is(button, select, input)")];
        return JSON.stringify(controls.map((control) => control.getBoundingClientRect()));
    })""")
    assert len(set(places)) == 1
    for plate, name in zip(page.locator(".plate").all(), LONG_NAMES, strict=True):
        end, whole = plate.locator(".name > :last-child"), plate.bounding_box()
        box = end.bounding_box()
        assert end.inner_text() == name[-6:]
        assert box["x"] + box["width"] <= whole["x"] + whole["width"]
