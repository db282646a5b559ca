"""The benchmark: playing agents by a protocol, and keeping each part as it is finished.

`protocol_1.py` and `protocol_2.py` say what is played, and `summaries.py` compares the agents.
The agents' cards are kept with the results, and `verifying.py` makes the results again from them.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lingerstone.agents.opponents import Opponents
from lingerstone.agents.specs import Recipe, make_bot
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.players.bots import Bot, BuiltInAgent
from lingerstone.helpers import files
from lingerstone.helpers.errors import InputError, whole_number
from lingerstone.helpers.jobs import Job
from lingerstone.helpers.probes import SAY_SO, Probe, alike
from lingerstone.helpers.progress import OnProgress
from lingerstone.helpers.runners import Runner
from lingerstone.helpers.seeds import derive_seed
from lingerstone.reporting.progress import progress_meter, tell
from lingerstone.reporting.spreadsheets import Row

from .card_file import CARD_FILE, About, digest, digest_of_all, packed
from .claims import Claims, Entry
from .duplicate import Played
from .fixtures import Part, Role, Sitting
from .intervals import estimate_share
from .methods import Method
from .probing import agent_probe, luck_probe
from .protocol import MOST_DEALS_WITH_CARDS, Protocol, Sittings
from .protocol_1 import Protocol1
from .protocol_2 import Protocol2
from .results.stored import as_json
from .results.suite import ResultsOfProtocol
from .seeds import require_independent
from .summaries import is_over_seeds, summary
from .unfinished import AFRESH, KeptParts, Setup, suite_folder

PROTOCOLS = {1: Protocol1, 2: Protocol2}
WHY_NO_CARDS = (
    "A suite has none if a release before 0.4 played any of it, or if it has over "
    f"{MOST_DEALS_WITH_CARDS:,} deals for each style"
)


def make_protocol(
    number: object,
    rules: Rules,
    deals: int | None,
    seed: int,
    opponents: Opponents | None,
    illegal: str,
) -> Protocol:
    """Return the protocol for a user's arguments, or refuse them."""
    protocol_type = PROTOCOLS[whole_number("protocol", number, 1, len(PROTOCOLS))]
    return protocol_type(rules, deals, seed, opponents, illegal)


class _Entrant(NamedTuple):
    recipe: Recipe
    bot: Bot  # to ask for its name and notes, and to time. Jobs make their own.
    in_full: bool  # or else it is only there to be compared with, and is not timed
    forgetful_too: bool


def run_suite(
    protocol: Protocol,
    measured: Sequence[Method],
    compared: Sequence[Method],
    runner: Runner,
    out: Path | None,
    quiet: bool,
) -> tuple[Path, ResultsOfProtocol]:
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
    entrants: list[_Entrant] = []
    for method in methods:
        bots = [make_bot(recipe, derive_seed(protocol.seed, "agent")) for recipe in method.runs]
        for recipe, bot in zip(method.runs, bots, strict=True):
            bot.check_fit(protocol.rules)
            in_full = is_over_seeds(methods) or not entrants
            forgetful_too = in_full and protocol.is_worth_forgetting(bot)
            entrants.append(_Entrant(recipe, bot, in_full, forgetful_too))
        require_independent(bots, protocol.rules)

    probes = _Probes(protocol, entrants)
    setup = Setup(
        _settings(protocol, entrants), None if runner.assume_unchanged else probes.by_place
    )
    with ExitStack() as stack:
        with progress_meter("Trying the agents out", quiet):
            kept = stack.enter_context(suite_folder(out, setup, quiet))
        play = _Play(protocol, entrants, kept, runner, probes)
        if kept.must_replay:
            play.replay_some()
            kept.note(setup)
        with progress_meter("Playing", quiet) as meter:
            played = play.all_parts(meter)
            while any(map(protocol.needs_more, played)):
                meter.begin("Playing more, to narrow the interval")
                played = play.all_parts(meter, played)
        if not runner.assume_unchanged:
            probes.require_steady()
        claims = [
            protocol.claims_of(entrant.bot, own, timed=entrant.in_full)
            for entrant, own in zip(entrants, played, strict=True)
        ]
        entries = _entries(measured, compared, claims)
        results = summary(protocol, entries, played)
        if cards := play.cards():
            results = _fill_with_cards(kept.folder, results, protocol, entries, cards)
        else:
            results.fill_folder(kept.folder)
            tell(f"These results cannot be verified, for lack of cards. {WHY_NO_CARDS}.", quiet)
    return kept.folder, results


def _entries(
    measured: Sequence[Method], compared: Sequence[Method], claims: Sequence[Claims]
) -> tuple[Entry, ...]:
    """`claims` has every run of `measured` and then of `compared`, in order."""
    in_order = iter(claims)
    return tuple(
        Entry(
            name=method.name,
            notes=method.notes,
            compared=number >= len(measured),
            runs=tuple(next(in_order) for _ in method.runs),
        )
        for number, method in enumerate([*measured, *compared])
    )


def _fill_with_cards(
    folder: Path,
    results: ResultsOfProtocol,
    protocol: Protocol,
    entries: tuple[Entry, ...],
    cards: Mapping[str, bytes],
) -> ResultsOfProtocol:
    """Write the results and the cards, and return the results with the digest of the cards."""
    parts = {key: digest(own) for key, own in cards.items()}
    results = replace(results, cards_sha256=digest_of_all(parts))
    contents = results.folder_contents()
    about = About(
        protocol=protocol.number,
        game=protocol.rules.game,
        rules=protocol.rules.options,
        deals=protocol.deals,
        seed=protocol.seed,
        illegal=protocol.conditions.illegal,
        opponents=protocol.own_split.as_specs() if protocol.own_split else None,
        entries=entries,
        versions=results.versions,
        parts=parts,
        plots={name: digest(one) for name, one in contents.items() if name.endswith(".png")},
    )
    for name, content in {CARD_FILE: packed(about, cards), **contents}.items():
        files.replace(folder / name, content)
    return results


def _settings(protocol: Protocol, entrants: Sequence[_Entrant]) -> dict[str, object]:
    own_tables = protocol.own_split.pool if protocol.own_split else []
    return {
        "protocol": protocol.number,
        "rules": str(protocol.rules),
        "deals": protocol.deals,
        "seed": protocol.seed,
        "choice for illegal": protocol.conditions.illegal,
        "number of agents": len(entrants),
        "opponents of your own": [
            [table.weight, *(bot.name for bot in table.agents.values())] for table in own_tables
        ],
    }


class _Probes:
    """A probe of everybody who plays in a suite.

    Attributes:
        by_place: All of them, under names that say where each agent plays.
        by_recipe: Those that another process must answer alike before it plays an agent.
    """

    def __init__(self, protocol: Protocol, entrants: Sequence[_Entrant]) -> None:
        self._rules = protocol.rules
        self.by_place: dict[str, Probe] = {}
        self.by_recipe: dict[Recipe, Probe] = {}
        self._of_users: list[Probe] = []
        for number, entrant in enumerate(entrants):
            self._add(f"agent {number}", "agent", entrant.recipe, entrant.bot)
        parts = protocol.parts(forgetful_too=False)
        for fixture in dict.fromkeys(part.sitting.fixture for part in parts):
            rivals = fixture.rivals
            for number, (recipe, bot) in enumerate(zip(rivals.members, rivals.bots, strict=True)):
                self._add(f"{fixture.split}; {fixture.against}; {number}", "opponent", recipe, bot)

    def _add(self, place: str, role: str, recipe: Recipe, bot: Bot) -> None:
        if recipe in self.by_recipe:
            return
        what = f"the {role} {bot.name}"
        self.by_place[place] = self.by_recipe[recipe] = agent_probe(what, recipe, self._rules)
        if not isinstance(bot, BuiltInAgent):  # whose luck comes from each game's seed
            self.by_place[f"{place}; luck"] = luck_probe(what, recipe, self._rules)
            self._of_users.append(self.by_recipe[recipe])

    def require_steady(self) -> None:
        """Refuse the figures if an agent has changed meanwhile, as when its file is rewritten."""
        for probe in self._of_users:
            now = probe.ask()
            if not alike(probe.answers, now) and alike(now, probe.ask()):
                raise InputError(
                    f"{probe.what} has changed while the suite was played, so its games are those "
                    f"of two agents. {AFRESH}. If you know that it has not, {SAY_SO}"
                )


class _Task(NamedTuple):
    """A part, and the number of the entrant that plays it."""

    entrant: int
    part: Part

    @classmethod
    def of(cls, entrant: int, part: Part) -> "_Task":
        """All the entrants share one task for what a table's own agent plays."""
        return cls(0 if part.sitting.role is Role.OWN else entrant, part)

    @property
    def key(self) -> str:
        return self.part.key(self.entrant)


class _Play:
    """Plays the parts of a suite that have not been played yet, in this process or an earlier."""

    def __init__(
        self,
        protocol: Protocol,
        entrants: Sequence[_Entrant],
        kept: KeptParts,
        runner: Runner,
        probes: _Probes,
    ) -> None:
        self._protocol = protocol
        self._entrants = entrants
        self._kept = kept
        self._runner = runner
        self._probes = probes.by_recipe
        self._played: dict[_Task, Played] = {}
        self._tasks: dict[tuple[int, Sitting], list[_Task]] = {}  # by entrant and sitting
        self._whole_tables: dict[tuple[int, Sitting], Row] = {}

    def all_parts(self, on_progress: OnProgress, so_far: Sequence[Sittings] = ()) -> list[Sittings]:
        """Return all that the protocol asks of each entrant, given any earlier round."""
        protocol = self._protocol
        self._tasks = defaultdict(list)
        for number, entrant in enumerate(self._entrants):
            last_round = so_far[number] if so_far else None
            for part in protocol.parts(entrant.forgetful_too, last_round):
                self._tasks[number, part.sitting].append(_Task.of(number, part))

        jobs = {}
        for task in (task for tasks in self._tasks.values() for task in tasks):
            played = self._played.get(task) or self._kept.get(task.key)
            if played:
                self._note(task, played)
            else:
                jobs[task] = self._job_for(task)
        self._runner.map(jobs, on_progress, on_result=self._keep)

        of_entrants: list[dict[Sitting, Played]] = [{} for _ in self._entrants]
        for (number, sitting), tasks in self._tasks.items():
            of_entrants[number][sitting] = Played.joined([self._played[task] for task in tasks])
        return list(of_entrants)

    def cards(self) -> dict[str, bytes] | None:
        """Return the entrants' cards by each part's key, or `None` if any part lacks them."""
        cards = {}
        for task in (task for tasks in self._tasks.values() for task in tasks):
            if task.part.sitting.role is not Role.OWN:
                own = self._played[task].cards
                if own is None:
                    return None
                cards[task.key] = own
        return cards

    def replay_some(self) -> None:
        """Refuse the kept parts, unless one of each agent in each split comes out the same."""
        chosen: dict[tuple[int, str], tuple[_Task, Played]] = {}
        for number, entrant in enumerate(self._entrants):
            for part in self._protocol.parts(entrant.forgetful_too):
                task = _Task.of(number, part)
                if kept := self._kept.get(task.key):
                    chosen.setdefault((number, part.sitting.fixture.split), (task, kept))
        again = self._runner.map({task: self._job_for(task) for task, _ in chosen.values()})
        for task, kept in chosen.values():
            if not np.array_equal(kept.deal_winners, again[task].deal_winners):
                raise InputError(
                    f"{self._kept.work}, but its games do not come out as they did then. {AFRESH}. "
                    f"If you know that nothing has changed, {SAY_SO}"
                )

    def _job_for(self, task: _Task) -> Job[Played]:
        job = self._protocol.job(task.part, self._entrants[task.entrant].recipe)
        return replace(job, probes=tuple(self._probes[agent] for agent in job.arguments))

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
