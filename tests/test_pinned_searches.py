"""The searches and protocol 2 give what they always gave for fixed seeds."""

import json

import numpy as np
import pinned_searches
import pytest
from helpers import DATA
from quick_suites import without_plots_or_long_timing  # noqa: F401
from test_pinned_agents import assert_still_holds

RELEASE = DATA / "release-0.3"


@pytest.mark.parametrize("search", pinned_searches.SEARCHES)
def test_a_search_plays_the_cards_that_it_played(search):
    then = json.loads((RELEASE / "cards.json").read_text())[search]
    changed = np.not_equal(pinned_searches.cards_chosen(search), then).sum()
    assert len(then) == 20 and changed <= 1  # another processor may round a near tie the other way


def test_protocol_2_gives_what_it_gave():
    then = json.loads((RELEASE / "suite.json").read_text())
    now = pinned_searches.series_suite("suite")
    for key in ("win_rate", "win_rate_by_deal_number"):
        assert_still_holds(then[key], now[key])
    for key in ("named_styles", "results"):  # these have two series at a table
        assert_still_holds(then[key], now[key], few_deals=True)
