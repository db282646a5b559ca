"""Whatever text they are given, the parsers return or raise our own error."""

import contextlib
import json
import re
from pathlib import Path

from helpers import DATA
from hypothesis import given, settings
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
SPECS = ["basic", "search:samples=400", "pretrained:temperature=0.5", "basic+counter+random"]
SPECS += ["examples.own_agent:Cautious:a=1,b=2", f"{DATA}/agent-v1.safetensors:temperature=1"]


@st.composite
def nearly(draw, texts):
    """One of the texts, with a few of its words or marks replaced, removed or doubled."""
    words = re.findall(r"\w+|\W", draw(st.sampled_from(texts)))
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(words) - 1))
        words[at] = draw(PIECES | st.sampled_from(words) | st.just(words[at] * 2))
    return "".join(words)


def any_text(texts):
    """Random text, odd pieces, or, half of the time, nearly one of these valid texts."""
    return st.text() | st.lists(PIECES).map("".join) | nearly(texts) | nearly(texts)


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
def test_records_as_text(text):
    with contextlib.suppress(InputError):
        assert isinstance(Record.from_json(text), Record)
    with contextlib.suppress(InputError):
        assert all(isinstance(one, Record) for one in lingerstone.read_records(saved(text)))


@settings(max_examples=800)
@given(st.sampled_from(RECORDS).map(json.loads), VALUES, st.data())
def test_records_with_one_value_replaced(fields, value, data):
    *path, last = data.draw(st.sampled_from(list(places_in(fields))[1:]))
    inner = fields
    for key in path:
        inner = inner[key]
    inner[last] = value
    with contextlib.suppress(InputError):
        record = Record.from_json(json.dumps(fields))
        assert Record.from_json(record.to_json()) == record


@settings(max_examples=500)
@given(
    any_text(CONFIGS), any_text(["rules.players=5", "opponents=[basic,random]", "ppo={clip: 1}"])
)
def test_configs_as_text(text, assignment):
    for load in (
        lambda: load_config(saved(text)),
        lambda: load_config(text),
        lambda: load_config("linger4", parse_assignments([assignment])),
    ):
        with contextlib.suppress(InputError):
            assert load().to_yaml()


@settings(max_examples=800)
@given(st.sampled_from([*places_in(CONFIG), ("extends",), ("rules", "max_plays")][1:]), VALUES)
def test_configs_with_one_value_replaced(path, value):
    with contextlib.suppress(InputError):
        assert load_config({"extends": "linger4", ".".join(map(str, path)): value}).to_yaml()


@settings(max_examples=600)
@given(any_text(SPECS))
def test_specs(text):
    with contextlib.suppress(InputError):
        assert hasattr(lingerstone.make_agent(text), "act")
    with contextlib.suppress(InputError):
        assert make_pool(split_specs(text), 4)


@settings(max_examples=600)
@given(any_text(["AS", "10d", "q♥", "ace of spades", "AS 10d, 3c"]) | VALUES)
def test_cards(text):
    with contextlib.suppress(InputError):
        assert 0 <= lingerstone.card_id(text) < 52
    with contextlib.suppress(InputError):
        assert lingerstone.make_position("linger_longer", [text, "2H 3H 4H"], stock=text).hands
