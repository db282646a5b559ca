"""The benchmark: playing agents by a protocol, and keeping each part as it is finished.

`protocol_1.py` and `protocol_2.py` say what is played, and `summaries.py` compares the agents.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lingerstone.agents.opponents import Opponents
from lingerstone.agents.specs import Recipe, make_bot
from lingerstone.envs.core.bots import Bot
from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import whole_number
from lingerstone.helpers.progress import OnProgress
from lingerstone.helpers.runners import Runner
from lingerstone.helpers.seeds import derive_seed
from lingerstone.reporting.progress import progress_meter
from lingerstone.reporting.spreadsheets import Row

from .digests import digest_of, digest_of_our_source
from .duplicate import Played
from .fixtures import Part, Role, Sitting, job_for
from .intervals import estimate_share
from .methods import Method
from .protocol import Protocol, Sittings
from .protocol_1 import Protocol1
from .protocol_2 import Protocol2
from .results.stored import StoredResults, as_json, versions
from .summaries import Finished, summary_of_agent, summary_over_seeds
from .unfinished import KeptParts, Setup, suite_folder

PROTOCOLS = {1: Protocol1, 2: Protocol2}


def make_protocol(
    number: object, rules: Rules, deals: int | None, seed: int, opponents: Opponents | None
) -> Protocol:
    """Return the protocol for a user's arguments, or refuse them."""
    protocol_type = PROTOCOLS[whole_number("protocol", number, 1, len(PROTOCOLS))]
    return protocol_type(rules, deals, seed, opponents)


class _Entrant(NamedTuple):
    recipe: Recipe
    bot: Bot  # to ask for its name and notes, and to time. Jobs make their own.
    forgetful_too: bool


def run_suite(
    protocol: Protocol,
    measured: Sequence[Method],
    compared: Sequence[Method],
    runner: Runner,
    out: Path | None,
    quiet: bool,
) -> tuple[Path, StoredResults]:
    """Play every run of every method, and return the folder of the results and the results.

    Args:
        protocol: What to play.
        measured: The methods that the user gave as the agent.
        compared: Those to compare them with, if any.
        runner: Where to play.
        out: The folder, as `suite_folder` takes it.
        quiet: Show no progress.
    """
    methods = [*measured, *compared]
    is_over_seeds = not all(method.is_one_agent for method in methods)
    entrants: list[_Entrant] = []
    for recipe in (run for method in methods for run in method.runs):
        bot = make_bot(recipe, derive_seed(protocol.seed, "agent"))
        bot.check_fit(protocol.rules)
        # An agent that is only there to be compared with is spared the forgetful series.
        entrants.append(_Entrant(recipe, bot, forgetful_too=is_over_seeds or not entrants))

    with suite_folder(out, _setup(protocol, entrants), quiet) as kept:
        play = _Play(protocol, entrants, kept, runner)
        with progress_meter("Playing", quiet) as meter:
            played = play.all_parts(meter)
            while any(map(protocol.needs_more, played)):
                meter.begin("Playing more, to narrow the interval")
                played = play.all_parts(meter, played)
        finished = [Finished(one.bot, own) for one, own in zip(entrants, played, strict=True)]
        results: StoredResults
        if is_over_seeds:
            results = summary_over_seeds(protocol, measured, compared, finished)
        else:
            results = summary_of_agent(protocol, *finished)
        results.fill_folder(kept.folder)
    return kept.folder, results


def _setup(protocol: Protocol, entrants: Sequence[_Entrant]) -> Setup:
    return {
        "protocol": protocol.number,
        "rules": str(protocol.rules),
        "deals": protocol.deals,
        "seed": protocol.seed,
        "agents, weights and code": digest_of([entrant.bot for entrant in entrants]),
        "opponents": digest_of(protocol.own_split),
        "versions of the software": versions() | {"source": digest_of_our_source()},
    }


class _Task(NamedTuple):
    """A part, and the number of the entrant that plays it."""

    entrant: int
    part: Part

    @classmethod
    def of(cls, entrant: int, part: Part) -> "_Task":
        """What a table's own agent plays is the same for all, so it counts as the first's."""
        return cls(0 if part.sitting.role is Role.OWN else entrant, part)

    @property
    def key(self) -> str:
        fixture, role = self.part.sitting
        return f"{self.entrant}; {role.name}; {fixture.split}; {self.part.purpose}"


class _Play:
    """Plays the parts of a suite that have not been played yet, in this process or an earlier."""

    def __init__(
        self, protocol: Protocol, entrants: Sequence[_Entrant], kept: KeptParts, runner: Runner
    ) -> None:
        self._protocol = protocol
        self._entrants = entrants
        self._kept = kept
        self._runner = runner
        self._played: dict[_Task, Played] = {}
        self._tasks: dict[tuple[int, Sitting], list[_Task]] = {}  # by entrant and sitting
        self._whole_tables: dict[tuple[int, Sitting], Row] = {}

    def all_parts(self, on_progress: OnProgress, so_far: Sequence[Sittings] = ()) -> list[Sittings]:
        """Return all that the protocol asks of each entrant, given any earlier round."""
        protocol = self._protocol
        self._tasks = defaultdict(list)
        for number, entrant in enumerate(self._entrants):
            last_round = so_far[number] if so_far else None
            for part in protocol.parts(entrant.bot, entrant.forgetful_too, last_round):
                self._tasks[number, part.sitting].append(_Task.of(number, part))

        jobs = {}
        for task in (task for tasks in self._tasks.values() for task in tasks):
            played = self._played.get(task) or self._kept.get(task.key)
            if played:
                self._note(task, played)
            else:
                recipe = self._entrants[task.entrant].recipe
                jobs[task] = job_for(
                    task.part, recipe, protocol.rules, protocol.seed, protocol.in_series
                )
        self._runner.map(jobs, on_progress, on_result=self._keep)

        of_entrants: list[dict[Sitting, Played]] = [{} for _ in self._entrants]
        for (number, sitting), tasks in self._tasks.items():
            of_entrants[number][sitting] = Played.joined([self._played[task] for task in tasks])
        return list(of_entrants)

    def _keep(self, task: _Task, played: Played) -> None:
        self._kept.keep(task.key, played)
        if self._note(task, played):
            self._kept.list_tables(list(self._whole_tables.values()))

    def _note(self, task: _Task, played: Played) -> bool:
        """Note that a part is finished, and return whether that makes its table whole."""
        self._played[task] = played
        sitting = task.part.sitting
        tasks = self._tasks[task.entrant, sitting]
        if not all(one in self._played for one in tasks):
            return False
        whole = Played.joined([self._played[one] for one in tasks])
        wins = whole.outcomes.wins.mean(axis=1)
        if self._protocol.in_series:
            wins = whole.wins_by_deal_number.mean(axis=(1, 2))
        self._whole_tables[task.entrant, sitting] = {
            "agent": self._entrants[task.entrant].bot.name,
            "against": sitting.fixture.against,
            "played_by": sitting.role.value,
            "episodes": len(wins),
            "win_rate": as_json(estimate_share(wins)),
            "at_limit": whole.at_limit,
        }
        return True
