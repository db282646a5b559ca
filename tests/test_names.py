"""A name means one agent, or is refused with what to write instead."""

import shutil
from pathlib import Path

import pytest
from helpers import TINY_RUN

import lingerstone
from lingerstone import InputError, make_agent
from lingerstone.agents.opponents import make_table
from lingerstone.agents.spec_text import split_specs
from lingerstone.training.config import load_config

GAME = "linger_longer"


@pytest.mark.parametrize("folder", ["strangers", "pretrained", "Ducker", "random"])
def test_a_run_with_a_built_in_name_is_ambiguous_wherever_a_spec_is_read(folder, trained_run):
    shutil.copytree(trained_run, folder)
    name = folder.lower()
    for use in (
        lambda: make_agent(name.upper()),
        lambda: make_agent(f"lookahead:policy={name}"),
        lambda: lingerstone.evaluate("basic", GAME, f"basic+{name}+basic", deals=2),
        lambda: lingerstone.suite(name, GAME, deals=2),
        lambda: lingerstone.train("linger4", "run", TINY_RUN | {"opponents": [name]}),
        lambda: lingerstone.train("linger4", "run", TINY_RUN | {"init": name}),
    ):
        with pytest.raises(InputError, match=f"Write ./{folder} for the saved one"):
            use()
    assert make_agent(f"./{folder}").rules.game == GAME
    assert make_agent(Path(folder)).name == f"./{folder}"


def test_such_a_run_takes_no_seat_in_the_benchmark_or_a_tournament(trained_run):
    def worst(out):
        return lingerstone.suite("basic", GAME, deals=2, workers=1, out=out)["worst"]

    before = worst("before")
    for name in ("hunter", "population", "random"):
        shutil.copytree(trained_run, name)
    assert worst("after") == before
    assert lingerstone.tournament(["./random", "basic"], GAME, 2, workers=1)["results"]


def test_a_folder_that_holds_no_agent_is_not_ambiguous():
    Path("search").mkdir()
    Path("basic").write_text("notes")
    assert [make_agent(name).name for name in ("search", "basic")] == ["search", "basic"]


@pytest.mark.parametrize("command", ["train", "sweep"])
def test_a_built_in_name_is_refused_as_an_out(command, cli):
    for out in ("strangers", "Ducker/"):
        assert f"./{out}" in cli(command, "--config", "linger4", "--out", out, status=2).err
    with pytest.raises(InputError, match=r"\./basic"):
        lingerstone.exploit("basic", GAME, out="basic")
    assert not list(Path().iterdir())
    cli("train", "--config", "linger4", "--out", "./strangers", "--dry-run")


@pytest.mark.parametrize(
    ("spec", "advice"),
    [
        ("lookahead:pretrained", "lookahead:policy=pretrained"),
        ("lookahead:counter", "lookahead:policy=counter"),
        ("lookahead:rivals=tod", "did you mean 'told'"),
        ("lookahead:policy=" * 400 + "basic", "over the limit of 8 lookaheads"),
        ("Lookahead : rivals=" * 400 + "basic", "over the limit of 8 lookaheads"),
    ],
    ids=range(5),
)
def test_a_slip_in_a_lookahead_is_named(spec, advice):
    with pytest.raises(InputError, match=advice):
        make_agent(spec)


UNCLEAR = "lookahead:samples=2,rivals=basic+counter+random"


def test_a_plus_after_a_lookaheads_rivals_is_refused_wherever_a_table_is_read(cli):
    for use in (
        lambda: lingerstone.evaluate("basic", GAME, UNCLEAR, deals=2),
        lambda: lingerstone.evaluate("basic", GAME, {UNCLEAR: 1, "basic": 1}, deals=2),
        lambda: lingerstone.make_batch(GAME, 2, opponents={1: UNCLEAR}),
        lambda: lingerstone.exploit(UNCLEAR, GAME, 1, 2, method="rollout"),
        lambda: lingerstone.train("linger4", "run", TINY_RUN | {"opponents": [UNCLEAR]}),
    ):
        with pytest.raises(InputError, match="Put its rivals in brackets"):
            use()
    assert "in brackets" in cli("play", "--game", GAME, "--against", UNCLEAR, status=2).err
    assert not list(Path().iterdir())
    assert make_agent(UNCLEAR).name == "lookahead:rivals=basic+counter+random,samples=2"

    stored = load_config("linger4", {"opponents": [UNCLEAR]}, resolved=True)  # it was a table then
    assert len(stored.table(UNCLEAR)) == 3


@pytest.mark.parametrize(
    ("against", "seats"),
    [
        ("lookahead:rivals=[basic, counter,random]", ["lookahead:rivals=basic+counter+random"] * 3),
        (
            "lookahead:rivals=[search:samples=1,basic,basic],samples=2",
            ["lookahead:rivals=search:samples=1+basic+basic,samples=2"] * 3,
        ),
        (
            "lookahead:rivals=[basic]+counter+random",
            ["lookahead:rivals=basic", "counter", "random"],
        ),
        (
            "lookahead:rivals=basic,samples=2+counter+lookahead:rivals=basic",
            ["lookahead:rivals=basic,samples=2", "counter", "lookahead:rivals=basic"],
        ),
    ],
)
def test_brackets_tell_a_lookaheads_rivals_from_the_seats_of_its_table(against, seats):
    [table] = split_specs(against)
    assert [bot.name for bot in make_table(table, 4, 0)] == seats


def test_a_users_module_may_have_a_built_in_name(write_module):
    write_module("scout", "class Mine:\n    def act(self, view): return view.legal[0]")
    assert make_agent("scout:Mine").name == "scout:Mine"
