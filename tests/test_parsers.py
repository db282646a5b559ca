"""The parsers take what is valid. Given anything else, they return or raise our own error."""

import contextlib
import functools
import json
import operator
import re
from pathlib import Path

from helpers import DATA
from hypothesis import example, given, settings
from hypothesis import strategies as st

import lingerstone
from lingerstone import InputError, Record
from lingerstone.agents.opponents import make_pool
from lingerstone.agents.spec_text import split_specs
from lingerstone.helpers.yaml_files import parse_assignments
from lingerstone.training.config import load_config

ODD = [
    "",
    "null",
    "[]",
    "{}",
    "[[]]",
    "-1",
    "1e999",
    "nan",
    "9" * 5000,
    "true",
    '"x"',
    "1.5",
    "\0",
    "\ud800",
]
ODD += [*":,=+.{}[]\"'\\\n\t#&*!|>%@~?-", "\ufeff", "٣", "²", '"\\U99999999"', "~nobody", "x" * 300]
PIECES = st.sampled_from(ODD) | st.text(max_size=4)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | PIECES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(PIECES, inner, max_size=3),
    max_leaves=5,
)
RECORDS = (DATA / "records-v1.jsonl").read_text().splitlines()
CONFIG = load_config("linger4").to_dict()
CONFIGS = [
    load_config("lift-smoke5-match").to_yaml(),
    "extends: [rolling4, base/selfplay]\ninit: pretrained\nworkers: 2\n",
    "game: rolling_stone\nopponents: {basic: 0.7, a+b+c: 3}\n"
    "network: {class: 'a:B', arguments: {x: [1]}}",
]
ASSIGNMENTS = ["rules.players=5", "opponents=[basic,random]", "ppo={clip: 1}"]
AGENTS = ["basic", "search:samples=400", "pretrained:temperature=0.5"]
AGENTS += ["examples.own_agent:Cautious", f"{DATA}/agent-v1.safetensors:temperature=1"]
POOLS = [*AGENTS, "basic+counter+random", "basic, search:samples=1,000"]
CARDS = ["AS", "10d", "q♥"]
HANDS = ["AS 10d, 3c"]


@st.composite
def nearly(draw, texts):
    """One of the texts, with a few of its words or marks replaced, removed or doubled."""
    words = re.findall(r"\w+|\W", draw(st.sampled_from(texts)))
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(words) - 1))
        words[at] = draw(PIECES | st.sampled_from(words) | st.just(words[at] * 2))
    return "".join(words)


def any_text(texts):
    """Random text, odd pieces, one of these valid texts, or most often nearly one of them."""
    odd = st.text() | st.lists(PIECES).map("".join)
    return odd | st.sampled_from(texts) | nearly(texts) | nearly(texts)


def may_be_refused_unless(valid):
    """A block that may raise our own error, unless what it reads is known to be valid."""
    return contextlib.nullcontext() if valid else contextlib.suppress(InputError)


def places_in(value, path=()):
    """The path of keys and indices to every value inside this one. The empty path is first."""
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places_in(value[key], (*path, key))


def saved(text):
    """The name of a file that holds the text."""
    Path("file").write_bytes(text.encode(errors="surrogatepass"))
    return "file"


@settings(max_examples=500)
@given(any_text(RECORDS))
@example(RECORDS[0])
def test_records_as_text(text):
    with may_be_refused_unless(text in RECORDS):
        record = Record.from_json(text)
        assert text not in RECORDS or record.to_json() == text
    with may_be_refused_unless(text in RECORDS):
        lines = [record.to_json() for record in lingerstone.read_records(saved(text))]
        assert text not in RECORDS or lines == [text]


@settings(max_examples=800)
@given(st.sampled_from(RECORDS), st.integers(0, 1000), VALUES)
@example(RECORDS[0], 0, 1)  # its own version
def test_records_with_one_value_replaced(line, place, value):
    fields = json.loads(line)
    places = list(places_in(fields))[1:]
    *path, last = places[place % len(places)]
    functools.reduce(operator.getitem, path, fields)[last] = value
    with may_be_refused_unless(json.dumps(fields) == line):
        record = Record.from_json(json.dumps(fields))
        assert Record.from_json(record.to_json()) == record


@settings(max_examples=300)
@given(any_text(CONFIGS), any_text(ASSIGNMENTS))
@example(CONFIGS[0], ASSIGNMENTS[0])
def test_configs_as_text(text, assignment):
    with may_be_refused_unless(text in CONFIGS):
        assert load_config(saved(text)).to_yaml()
    with contextlib.suppress(InputError):  # as the name of a file
        assert load_config(text).to_yaml()
    with may_be_refused_unless(assignment in ASSIGNMENTS):
        changed = load_config("linger4", parse_assignments([assignment]))
        assert assignment not in ASSIGNMENTS or changed.to_dict() != CONFIG


@settings(max_examples=800)
@given(st.sampled_from([*places_in(CONFIG), ("extends",), ("rules", "max_plays")][1:]), VALUES)
@example(("seed",), 7)
def test_configs_with_one_value_replaced(path, value):
    is_a_seed = path == ("seed",) and type(value) is int and 0 <= value < 2**64
    with may_be_refused_unless(is_a_seed):
        config = load_config({"extends": "linger4", ".".join(map(str, path)): value})
        assert config.to_yaml() and (not is_a_seed or config.seed == value)


@settings(max_examples=600)
@given(any_text(POOLS))
@example(AGENTS[1])
def test_specs(text):
    with may_be_refused_unless(text in AGENTS):
        assert hasattr(lingerstone.make_agent(text), "act")
    with may_be_refused_unless(text in POOLS):
        assert make_pool(split_specs(text), 4)


@settings(max_examples=600)
@given(any_text(CARDS + HANDS) | VALUES)
@example(CARDS[0])
@example(HANDS[0])
def test_cards(text):
    with may_be_refused_unless(text in CARDS):
        assert 0 <= lingerstone.card_id(text) < 52
    with may_be_refused_unless(text in HANDS):
        assert lingerstone.make_position("linger_longer", [text, "2H 3H 4H"]).hands
    with may_be_refused_unless(text in HANDS):
        assert lingerstone.make_position("linger_longer", ["2H", "3H"], stock=text).hands
