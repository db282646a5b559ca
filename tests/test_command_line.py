"""What holds for every command: repeated options, clashing outputs, kills, debuggers, progress."""

import json
import os
import random
import subprocess
import sys
import threading
from pathlib import Path

import click
import pytest
from helpers import child_environment, python

import lingerstone
from lingerstone.cli import lingerstone as all_commands
from lingerstone.reporting import progress

TABLE = ["--game", "linger_longer", "--deals", "2"]
EVERY_OPTION = [
    pytest.param(command, option, id=f"{name} {option.opts[0]}")
    for name, command in all_commands.commands.items()
    for option in command.params
    if isinstance(option, click.Option)
]
TWO_VALUES = {
    "--against": ["basic", "random"],
    "--compare": ["basic", "random"],
    "--opponents": ["basic", "random"],
    "--grid": ["ppo.gamma=0.5", "ppo.clip=0.1"],
    "--save": ["a.csv", "b.csv"],
    "--set": ["hand_size=3", "players=4"],
}


def what_is_parsed(command, arguments):
    """All that the command would be run with. What else it requires is left out."""
    with command.make_context(command.name, arguments, resilient_parsing=True) as context:
        return context.params, context.meta.get("save")


@pytest.mark.parametrize(("command", "option"), EVERY_OPTION)
def test_an_option_given_twice_is_used_both_times_or_refused(command, option, cli):
    name = option.opts[0]
    if option.is_flag:
        assert not option.secondary_opts
        assert what_is_parsed(command, [name, name]) == what_is_parsed(command, [name])
    elif option.multiple:
        first, second = TWO_VALUES[name]
        parsed = str(what_is_parsed(command, [name, first, name, second]))
        assert first in parsed and second in parsed
    else:
        err = cli(command.name, name, "2", f"{name}=3", status=2).err
        assert f"{name} takes one value, but was given twice: '2' and '3'" in err


REPEATABLE = [one for one in EVERY_OPTION if one.values[1].multiple]
REQUIRED = {
    "train": "--config linger4",
    "sweep": "--config linger4",
    "evaluate": "basic --game linger_longer",
    "suite": "basic --game linger_longer",
    "verify": "folder",
    "tournament": "basic random --game linger_longer",
    "exploit": "basic --game linger_longer",
    "collect": "basic --game linger_longer --episodes 1 --out games.jsonl",
    "play": "--game linger_longer --set players=3",
}


@pytest.mark.parametrize(("command", "option"), REPEATABLE)
def test_a_command_looks_at_both_values_of_a_repeatable_option(command, option, cli):
    """A bad value is refused by name, whichever side of a good one it stands."""
    name = option.opts[0]
    good = TWO_VALUES[name][0]
    if name == "--set" and command.name in ("train", "sweep"):
        good = f"rules.{good}"
    bad = {"--set": "nonsense=1", "--grid": "nonsense=1", "--save": "a.nonsense"}.get(
        name, "nonsense"
    )
    for first, second in (good, bad), (bad, good):
        arguments = [*REQUIRED[command.name].split(), name, first, name, second]
        assert "nonsense" in cli(command.name, *arguments, status=2).err


def test_the_same_value_twice_is_harmless_and_a_rule_set_twice_is_refused(cli):
    flags = ["evaluate", "basic", "--against", "random", "--against", "greedy", *TABLE]
    saves = ["--save", "a.json", "--save", Path("a.json").resolve()]
    cli(*flags, "--seed", 3, "--seed", 3, "--set", "players=3", "--set", "ranks=9", *saves)
    found = json.loads(Path("a.json").read_text())
    assert [result["against"] for result in found["results"]] == ["random", "greedy"]
    assert (found["seed"], found["rules"]["players"], found["rules"]["ranks"]) == (3, 3, 9)
    assert "twice" in cli(*flags, "--set", "players=3", "--set", "rules.players=5", status=2).err


@pytest.mark.parametrize(
    "line",
    [
        "suite basic --out s --save s/suite.csv",
        "suite basic --out s --save other/../s/suite.png",
        "suite basic --save runs/suite-1/suite.json",
        "suite basic --out s.csv --save s.csv",
        "tournament basic random --out t --save t/heat_map.png",
        "evaluate basic --record games.json --save games.json",
        "evaluate basic --save a.csv --save a.csv/b.csv",
        "exploit basic --out e --save e/exploit.json",
        "train --config linger4 --out r --save r/results.json",
        "train --resume r --save r/results.json",
        "sweep --config linger4 --out w --save w/sweep.tex",
        "sweep --config linger4 --out w --save w/base,seed=0/results.json",
        "sweep --config linger4 --save sweeps/linger4/sweep.csv",
        "sweep --config linger4 --save a.png --save a-curves.png",
    ],
)
def test_outputs_that_clash_are_refused_before_any_work(line, cli):
    assert "also writes there" in cli(*line.split(), status=2).err
    assert not list(Path().iterdir())


@pytest.mark.program
def test_another_name_in_the_folder_of_results_can_be_saved(cli):
    cli("suite", "basic", *TABLE, "--workers", 1, "--out", "s", "--save", "s/mine.csv")
    assert Path("s/mine.csv").read_text() == Path("s/suite.csv").read_text()


KILLED_AT_EACH_STEP = """
import itertools, json, os, signal, sys
from lingerstone.cli import main

def run(arguments, kill_at):
    steps = itertools.count()
    def count_steps(event, details):
        is_ours = event in ("os.rename", "os.link") and "out" in os.fspath(details[1]).split("/")[0]
        if is_ours and next(steps) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)
    if os.fork() == 0:
        sys.addaudithook(count_steps)
        sys.stdout = open(os.devnull, "w")
        try:
            main(arguments)
        except SystemExit as end:
            os._exit(end.code)
    return os.waitstatus_to_exitcode(os.wait()[1])

import lingerstone, lingerstone.evaluation.tournament
lingerstone.evaluate("basic", "linger_longer", "gnat", 2).save("warm.png")
left = []
for kill_at in itertools.count():
    status = run(sys.argv[1:], kill_at)
    left.append([status, os.path.exists("out") and sorted(os.listdir("out"))])
    if status != -signal.SIGKILL:
        break
print(json.dumps(left))
"""


@pytest.mark.program
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_killed_tournament_leaves_no_folder_and_can_be_run_again():
    """It is killed before its first file gets its name, then before its second, and so on."""
    words = ["tournament", "basic", "random"]
    printed = python("-c", KILLED_AT_EACH_STEP, *words, *TABLE, "--workers", 1, "--out", "out")
    *killed, last = json.loads(printed)
    assert killed == [[-9, False]] * 5
    assert last == [0, ["heat_map.png", "tournament.csv", "tournament.json", "tournament.tex"]]


@pytest.mark.program
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_suite_that_is_killed_again_and_again_has_its_json_only_at_the_end():
    """Each try gets one file further than the last, and goes on from what that one kept."""
    words = ["suite", "basic", *TABLE, "--workers", 1, "--out", "out"]
    *killed, last = json.loads(python("-c", KILLED_AT_EACH_STEP, *words))
    assert 5 < len(killed) < 20  # while a whole suite writes 45 files
    assert all(status == -9 and "suite.json" not in names for status, names in killed)
    assert last[0] == 0
    assert [name for name in last[1] if not name.endswith(".partial")] == [
        "cards.zip",
        *(f"suite.{form}" for form in ("csv", "json", "png", "tex")),
    ]


class HoldsALock:
    def __init__(self, report=bool):
        self.lock = threading.Lock()
        self.report = report

    def act(self, view):
        with self.lock:
            self.report(os.getpid())
        return view.legal[0]


def test_one_worker_plays_an_agent_that_cannot_be_pickled_in_this_process():
    in_suite, in_tournament = set(), set()
    lingerstone.suite(HoldsALock(in_suite.add), "linger_longer", deals=2, workers=1)
    lingerstone.tournament([HoldsALock(in_tournament.add), "basic"], "linger_longer", 2, workers=1)
    assert in_suite == in_tournament == {os.getpid()}
    with pytest.raises(lingerstone.InputError, match="one worker"):
        lingerstone.suite(HoldsALock(), "linger_longer", deals=2, workers=2)
    assert sorted(path.name for path in Path("runs").iterdir()) == ["suite-1", "tournament-1"]


@pytest.mark.program
def test_an_agent_with_its_own_random_state_gives_one_result_on_any_workers():
    class Dice:
        def __init__(self):
            self.chooser = random.Random(0)

        def act(self, view):
            return self.chooser.choice(view.legal)

    one, two = (lingerstone.suite(Dice(), "linger_longer", deals=2, workers=n) for n in (1, 2))
    assert one["results"] == two["results"]


STOPS_ONCE = """
import traceback

stopped = False

def is_being_probed():  # which comes before there is any progress to show
    return any("probing" in frame.f_code.co_filename for frame, _ in traceback.walk_stack(None))

class Agent:
    def act(self, view):
        global stopped
        if not stopped and not is_being_probed():
            stopped = True
            answer = 6 * 7
            breakpoint()
        return view.legal[0]
"""


@pytest.mark.program
@pytest.mark.parametrize("command", ["suite mine:Agent --json", "tournament mine:Agent basic"])
def test_a_breakpoint_in_an_agent_reads_stdin_and_ends_the_progress_bar(command):
    Path("mine.py").write_text(STOPS_ONCE)
    as_if_a_terminal = {"FORCE_COLOR": "1", "TERM": "xterm", "PYTHONBREAKPOINT": ""}
    done = subprocess.run(
        [sys.executable, "-m", "lingerstone", *command.split(), *TABLE, "--workers", "1"],
        input="p answer * 100\ncontinue\n",
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=child_environment(**as_if_a_terminal),
    )
    before, _, after = done.stdout.partition("(Pdb) ")
    assert done.returncode == 0 and after.startswith("4200"), done.stdout
    show_the_cursor = "\x1b[?25h"
    assert "Playing" in before and show_the_cursor in before and "Playing" not in after


def test_a_progress_line_is_printed_only_when_there_is_news(monkeypatch):
    lines, display = [], progress._Lines("Training")

    def work_between_looks():
        """Each yield is a wait that ends, and says whether the display has been stopped."""
        yield from [False] * 3
        display.meter(0.5, "going well")
        display.meter(0.9)
        yield from [False] * 3
        display.meter.begin("Evaluating")
        yield from [False, False, True]

    waits = work_between_looks()
    monkeypatch.setattr(progress, "tell", lines.append)
    monkeypatch.setattr(display._stopped, "wait", lambda _seconds: next(waits))
    display._print_until_stopped()
    first, second, third = lines
    assert (first, third) == ("Training 0%, getting ready", "Evaluating 0%, getting ready")
    assert second.startswith("Training 90%, ") and second.endswith(" left, going well")


def test_evaluate_and_compare_report_their_progress():
    for measure, agents in (
        (lingerstone.evaluate, ["basic"]),
        (lingerstone.compare, ["basic"] * 2),
    ):
        shares = []
        measure(*agents, "linger_longer", deals=2, on_progress=shares.append)
        assert shares == sorted(shares) and shares[-1] == 1
        with pytest.raises(lingerstone.InputError, match="on_progress must be a function"):
            measure(*agents, "linger_longer", on_progress=3)
