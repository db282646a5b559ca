"""A value arrives as it was meant, wherever it is typed and whatever container holds it."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import GYM_IDS, TINY_RUN, set_flags
from hypothesis import given, settings
from hypothesis import strategies as st

import lingerstone
from lingerstone import InputError
from lingerstone.agents.spec_text import split_specs
from lingerstone.cli.training import _read_grid
from lingerstone.helpers.yaml_files import parse_assignments
from lingerstone.training.config import load_config

NETWORK = {"network.class": "networks:Assembled"}
AGENT = """
given = {}

class Agent:
    def __init__(self, x=None, mode="on"):
        given.update(x=x, mode=mode)

    def act(self, view):
        return view.legal[0]
"""


def in_a_file(text):
    network = f"network:\n  class: a:B\n  arguments:\n    x: {text}\n"
    Path("mine.yaml").write_text(f"game: rolling_stone\n{network}")
    config = load_config("mine.yaml")
    Path("saved.yaml").write_text(config.to_yaml())
    assert repr(load_config("saved.yaml").to_dict()) == repr(config.to_dict())
    return config.network.arguments["x"]


def in_a_flag(text):
    changes = parse_assignments([f"network.arguments.x={text}"])
    return load_config("linger4", NETWORK | changes).network.arguments["x"]


def in_a_loss(text):
    config = load_config("linger4-selfplay", {"loss": f"a:b:x={text},mode=off"})
    given = config.arguments_for(lambda x, mode="on": None)
    assert given["mode"] == "off"  # its default shows that it is a word
    return given["x"]


def in_a_spec(text):
    [spec, _basic] = split_specs(f"typed:Agent:x={text},mode=off,basic")
    lingerstone.make_agent(spec)
    from typed import given

    assert given["mode"] == "off"  # its default shows that it is a word
    return given["x"]


PLACES = [in_a_file, in_a_flag, in_a_loss, in_a_spec]
MEANT = {
    "no": False,
    "Off": False,
    "YES": True,
    "true": True,
    "none": None,
    "'no'": "no",
    "'128,128'": "128,128",
    "[128,128]": [128, 128],
    "1e-30": 1e-30,
    "1e30": 1e30,
    "-1E-300": -1e-300,
    "1e6": 1_000_000,
    "1,024": 1024,
    "2.0": 2.0,
    "-0.0": -0.0,
    "1" + "0" * 40: 10**40,
    "runs/a.pt": "runs/a.pt",
}


@pytest.mark.parametrize("read", PLACES)
def test_an_argument_is_read_alike_in_every_place(read, write_module):
    write_module("typed", AGENT)
    assert repr([read(text) for text in MEANT]) == repr(list(MEANT.values()))
    for text in ("128,128", "1,500", "-1,500.5"):
        if read is not in_a_spec or "." not in text:  # that comma parts two specs
            with pytest.raises(InputError, match=r"x: .* could be one number or several"):
                read(text)


def test_infinity_is_a_float_or_is_refused():
    assert in_a_loss("inf") == in_a_loss(".inf") == float("inf")
    with pytest.raises(InputError, match="finite numbers"):
        in_a_file("inf")


def test_a_grid_reads_its_values_as_they_are_read_alone(cli):
    grid = _read_grid(("network.arguments.x=no,1e-30,128,256,[1,2]",))
    assert repr(grid) == repr({"network.arguments.x": [False, 1e-30, 128, 256, [1, 2]]})
    for flags in (["--grid", "ppo.minibatch=2,048"], ["--seeds", "1,000"]):
        assert "commas part the items" in cli("sweep", "--config", "linger4", *flags, status=2).err


def test_a_key_that_would_not_arrive_as_it_was_given_is_refused():
    with pytest.raises(InputError, match="the key 128 would arrive as text"):
        in_a_file("{sizes: 128,128}")
    with pytest.raises(InputError, match="the key 048 would arrive as text"):
        in_a_file("{size: 2,048}")
    assert in_a_file("{08: a}") == {"08": "a"}  # stored runs have such a key without quotes
    with pytest.raises(InputError, match="must be names for"):
        load_config("linger4", NETWORK | {"network.arguments": {"weights": {0: 1.5}}})


def test_arguments_are_inherited_with_no_rule_of_ours():
    base = {"inner": {"a": 1}, "preset": "big", "scoring": "soft", "opponents": {"a": 1}}
    changes = {"inner": None, "preset": "small", "opponents": {"b": 2}}
    source = {"extends": "linger4", **NETWORK, "network.arguments": base}
    assert load_config(source, {"network.arguments": changes}).network.arguments == {
        "inner": None,
        "preset": "small",
        "scoring": "soft",
        "opponents": {"a": 1, "b": 2},
    }


TRICKY = st.sampled_from(["no", "None", "1e6", "08", "1,000", "", " a ", "a\xa0b", "~", "a\nb"])
NAMES = st.sampled_from(["x", "none", "08", "No", "a.b", "arguments"])
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | TRICKY
    | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=4,
)


@settings(max_examples=100)
@given(st.dictionaries(NAMES, VALUES, max_size=4))
def test_saved_arguments_read_back_the_same(arguments):
    config = load_config({"game": "rolling_stone", **NETWORK, "network.arguments": arguments})
    Path("saved.yaml").write_bytes(config.to_yaml().encode())
    assert repr(load_config("saved.yaml").network.arguments) == repr(arguments)


def test_a_config_that_could_not_be_resumed_is_refused():
    nested = [[[[[[[1]]]]]]]
    for value, message in [(nested, "nested deeper"), ("a" * 70_000, "larger than the limit")]:
        with pytest.raises(InputError, match=message):
            load_config("linger4", NETWORK | {"network.arguments.x": value})


def test_a_word_is_not_taken_for_a_true_flag():
    vector = functools.partial(gymnasium.make_vec, "lingerstone/RollingStone-v0")
    for make in (vector, functools.partial(lingerstone.make_batch, "rolling_stone")):
        with pytest.raises(InputError, match="keep_records must be True or False"):
            make(2, keep_records="no")


def test_rule_flags_are_flags(cli):
    flags = set_flags({"rules.preset": "family", "rules.must_trump": "no", "rules.reshuffle": "on"})
    printed = cli("train", "--config", "linger4", *flags, "--dry-run").out
    assert "must_trump: false" in printed and "reshuffle: true" in printed
    assert not lingerstone.make_env("linger_longer", must_trump="no").rules.must_trump


class Items(Sequence):
    """A sequence that is no list, as OmegaConf's are."""

    def __init__(self, items):
        self._items = items

    def __getitem__(self, index):
        return foreign(self._items[index])

    def __len__(self):
        return len(self._items)


class Keys(Mapping):
    """A mapping that is no dict."""

    def __init__(self, items):
        self._items = items

    def __getitem__(self, key):
        return foreign(self._items[key])

    def __iter__(self):
        return iter(self._items)

    def __len__(self):
        return len(self._items)


def foreign(value):
    if isinstance(value, list):
        return Items(value)
    return Keys(value) if isinstance(value, dict) else value


GAME = "rolling_stone"
TABLE = ["basic", "greedy", "random"]
POSITION = {"hands": [["AS", "2C"], ["KS", "3C"]], "known": {1: ["KS"]}, "shown_out": {0: ["H"]}}
QUIET = {"quiet": True, "workers": 1}


def evaluating(wrap, _out):
    pools = [TABLE, {"basic": 1, "greedy": 2}, [TABLE, "basic"]]
    rules = wrap({"deals": 2})
    return [
        lingerstone.evaluate("basic", GAME, wrap(pool), 4, rules=rules).to_dict() for pool in pools
    ]


def batches(wrap, _out):
    found = []
    for seats in ([None, "basic", None, ["greedy", "random"]], {1: {"basic": 1}}, [TABLE, "basic"]):
        games = lingerstone.make_batch(GAME, 2, opponents=wrap(seats))
        step = games.reset(wrap([5, 6]), wrap([True, True]))
        step = games.step(wrap(step.action_mask.argmax(axis=1).tolist()))
        found.append([*step, games.opponent_names()])
    return found


def resetting(wrap, _out):
    envs = gymnasium.make_vec(GYM_IDS[GAME], 2, opponents=wrap([TABLE]))
    seen, _ = envs.reset(seed=wrap([1, 2]), options=wrap({"dealer": 1}))
    env = lingerstone.make_env("linger_longer", players=2)
    env.reset(seed=0, options=wrap(POSITION))
    position = lingerstone.make_position(
        "linger_longer", **{name: wrap(value) for name, value in POSITION.items()}
    )
    record = lingerstone.Record.of(position, wrap(["me", "you"]))
    return [seen, env.last()[0], record.to_json()]


def agents(wrap, _out):
    style = lingerstone.make_style("mine", **wrap({"lead": {"length": 1}}))
    search = lingerstone.Lookahead("basic", rivals=wrap(TABLE), samples=2)
    return [lingerstone.evaluate(one, GAME, deals=2).to_dict() for one in (style, search)]


def collecting(wrap, out):
    return lingerstone.collect("basic", GAME, 2, f"{out}.jsonl", wrap(TABLE)).read_text()


def tournaments(wrap, out):
    return lingerstone.tournament(wrap(TABLE), GAME, 2, out=out, **QUIET)["results"]


def training(wrap, out):
    config = {"extends": ["linger4"], "opponents": ["basic", "greedy"], "ppo": {"clip": 0.1}}
    changes = TINY_RUN | {"steps": 512, "evaluation": {"against": [TABLE]}}
    run = lingerstone.train(wrap(config), out, wrap(changes), quiet=True)
    return (run.folder / "config.yaml").read_text()


def sweeping(wrap, out):
    lists = {"seeds": wrap([4]), "grid": wrap({"opponents": [["basic", "greedy"]]})}
    run = lingerstone.sweep("linger4", out, wrap(TINY_RUN | {"steps": 512}), **lists, **QUIET)
    return [path.read_text() for path in run.folder.glob("*/config.yaml")]


def suites(wrap, out):
    given = {"compare": wrap({"other": ["greedy"]}), "opponents": wrap([TABLE, "random"])}
    return lingerstone.suite(wrap(["basic"]), GAME, deals=2, out=out, **given, **QUIET)["win_rate"]


SLOW = [pytest.param(use, marks=pytest.mark.program) for use in (tournaments, sweeping, suites)]


@pytest.mark.usefixtures("reports_without_curves")
@pytest.mark.parametrize(
    "use", [evaluating, batches, resetting, agents, collecting, training, *SLOW]
)
def test_any_mapping_or_sequence_will_do(use):
    np.testing.assert_equal(use(foreign, "foreign"), use(lambda value: value, "plain"))
