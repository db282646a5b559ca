"""The named agents and measurements give what they always gave, under the same names."""

import json

import pinned_agents
import pinned_environments
import pytest
from helpers import DATA

RELEASE = DATA / "release-0.2"
PINNED = json.loads((RELEASE / "seeded.json").read_text())
CASES = dict(pinned_agents.cases())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", PINNED)
def test_a_seed_gives_what_it_gave(name):
    assert pinned_environments.digest(CASES[name]()) == PINNED[name]


def assert_still_holds(then, now, where="the result", few_deals=False):
    """A later release may add keys and notes to a result, but may change nothing else.

    The exception is an interval from few deals, of which fewer than 20 differ from the commonest.
    Those that were pinned are too narrow, some have no width, and many have a note that says so.
    Such an interval must keep its mean and be no narrower, and it needs no note.
    """
    if few_deals and isinstance(then, dict) and "low" in then:
        assert now["mean"] == pytest.approx(then["mean"], abs=1e-6), where
        assert now["high"] - now["low"] > then["high"] - then["low"] - 1e-6, where
    elif isinstance(then, dict):
        for key in then:
            if key == "notes":
                assert {note for note in then[key] if "too few" not in note} <= {*now[key]}, where
            else:
                assert_still_holds(then[key], now[key], f"{where}[{key!r}]", few_deals)
    elif isinstance(then, list):
        assert len(then) == len(now), where
        for index, pair in enumerate(zip(then, now, strict=True)):
            assert_still_holds(*pair, f"{where}[{index}]", few_deals)
    else:
        assert now == pytest.approx(then, abs=1e-6), where


@pytest.mark.parametrize("kind", pinned_agents.MEASUREMENTS)
def test_a_measurement_gives_what_it_gave(kind):
    then = json.loads((RELEASE / f"{kind}.json").read_text())
    now = pinned_agents.measurement(kind)
    assert_still_holds(then, now, few_deals=True)  # no table has more than 30
    for of_many_tables in {"win_rate", "uniform_win_rate"} & then.keys():
        assert_still_holds(then[of_many_tables], now[of_many_tables])


def test_every_released_name_takes_the_arguments_that_it_took():
    surface = pinned_agents.public_surface()
    for name, then in json.loads((RELEASE / "surface.json").read_text()).items():
        assert name in surface
        if name == "make_sb3_env":  # whose pictures no longer show every hand by default
            then = [[*one[:2], "'player'"] if one[0] == "render_view" else one for one in then]
        positional = [one for one in then if one[1].startswith("POSITIONAL")]
        assert surface[name][: len(positional)] == positional, name
        assert all(one in surface[name] for one in then), name
        added = [one for one in surface[name] if one not in then]
        assert all(default or kind.startswith("VAR") for _, kind, default in added), name
