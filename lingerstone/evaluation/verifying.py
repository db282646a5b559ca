"""Making a suite's results again from the cards in its folder, and refusing any that differ.

The folder may be a stranger's. Nothing that it names is imported or opened, and nothing is written.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from lingerstone.agents.opponents import Opponents
from lingerstone.agents.specs import Recipe, built_in
from lingerstone.envs.games.rules import make_rules
from lingerstone.helpers.errors import InputError, brief
from lingerstone.helpers.progress import OnProgress, ignore_progress
from lingerstone.helpers.seeds import checked_seed
from lingerstone.reporting.grids import share

from . import same_figures
from .card_file import CARD_FILE, MOST_BYTES, About, CardFile, digest, digest_of_all
from .cards import Replay
from .claims import Claims
from .duplicate import Played
from .fixtures import Part, Role, Sitting, is_plainly_built_in
from .protocol import Protocol, Sittings
from .results.reading import results_from
from .results.stored import parse_json
from .results.suite import ResultsOfProtocol, SuiteResults
from .suite import WHY_NO_CARDS, make_protocol
from .summaries import summary
from .unfinished import FINISHED, UNFINISHED

TEXT_FORMS = {"csv": same_figures.in_csv, "tex": same_figures.in_latex}
MOST_TIMES_AS_LONG = 10  # as this release would write it, for a file of those forms to be read


def verify_folder(folder: Path, on_progress: OnProgress = ignore_progress) -> ResultsOfProtocol:
    """Return the results as they are worked out afresh, or say what in the folder differs."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; give the one that holds {FINISHED}")
    if (folder / UNFINISHED).is_dir() and not (folder / FINISHED).exists():
        raise InputError(f"{folder} holds an unfinished suite, which has no results to verify yet")
    try:
        return _verified(folder, on_progress)
    except _Unverifiable as reason:
        raise InputError(f"{folder} is unverifiable: {reason}") from None
    except (InputError, OSError) as error:
        raise InputError(f"{folder} does not verify: {error}") from None


class _Unverifiable(Exception):
    """Nothing has been found wrong, but nothing can be checked."""


def _verified(folder: Path, on_progress: OnProgress) -> ResultsOfProtocol:
    stored = parse_json(_content(folder, FINISHED), FINISHED)
    claimed = results_from(stored)
    if not isinstance(claimed, ResultsOfProtocol):
        raise InputError(f"{FINISHED} holds no results of a suite")
    if claimed.cards_sha256 is None and not (folder / CARD_FILE).exists():
        raise _Unverifiable(f"{_in_brief(claimed)}, but it has no cards. {WHY_NO_CARDS}")

    file = CardFile(_content(folder, CARD_FILE))
    about = file.about
    texts = {form: _content(folder, f"suite.{form}") for form in TEXT_FORMS}
    for name, as_drawn in about.plots.items():
        if digest(_content(folder, name)) != as_drawn:
            raise InputError(f"{name} has been changed")

    protocol = _protocol_of(about)
    played = _Replayer(protocol, file, on_progress).everybody()
    results = summary(protocol, about.entries, played)
    results = dataclasses.replace(results, cards_sha256=digest_of_all(about.parts))
    ours = {key: value for key, value in stored.items() if key not in claimed.other_keys}
    _refuse_any(FINISHED, same_figures.in_json(ours, results.to_dict()))
    for form, differences in TEXT_FORMS.items():
        # From the folder's own figures, since a last bit can decide how one is rounded or ranked.
        right = claimed.as_text(form).encode(errors="replace")
        if len(texts[form]) > MOST_TIMES_AS_LONG * len(right):
            raise InputError(f"suite.{form} is far longer than it should be")
        both = (one.decode("utf-8-sig", errors="replace") for one in (texts[form], right))
        _refuse_any(f"suite.{form}", differences(*both))
    return results


def _refuse_any(name: str, differences: Iterator[same_figures.Difference]) -> None:
    for where, given, right in differences:
        raise InputError(f"in {name}, {where} is {given}, but by {CARD_FILE} it is {right}")


def _in_brief(results: ResultsOfProtocol) -> str:
    made = f"it says that Lingerstone {results.versions.get('lingerstone')} made it"
    if isinstance(results, SuiteResults):
        return f"{made}, and that {results.agent} scored {share(results.win_rate)}"
    return made


def _content(folder: Path, name: str) -> bytes:
    path = folder / name
    if "\0" in name or path.parent != folder or path.is_symlink():
        raise InputError(
            f"{brief(name)} is a link or a path, and only files in the folder are read"
        )
    if not path.is_file():
        raise InputError(f"{name} is missing")
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{name} is over the limit of {MOST_BYTES:,} bytes")
    return path.read_bytes()


# Playing the games again.


def _protocol_of(about: About) -> Protocol:
    rules = make_rules(about.game, about.rules)
    seed = checked_seed(about.seed)
    opponents = _opponents(about)
    protocol = make_protocol(about.protocol, rules, about.deals, seed, opponents, about.illegal)
    protocol.versions = about.versions
    return protocol


def _opponents(about: About) -> Opponents | None:
    if about.opponents is None:
        return None
    recipes: dict[str | None, Recipe] = {}
    for spec in {spec for table, _ in about.opponents for spec in table}:
        if spec is None or not is_plainly_built_in(spec):
            raise _Unverifiable(
                "it was played against opponents of its author's own, and verify plays only "
                "built-in agents"
            )
        recipes[spec] = built_in(spec)
    tables = [tuple(recipes[spec] for spec in table) for table, _ in about.opponents]
    weights = [weight for _, weight in about.opponents]
    return tables if set(weights) == {1} else dict(zip(tables, weights, strict=True))


class _Replayer:
    """Plays all that the protocol asks of each agent, whichever parts the file may have."""

    def __init__(self, protocol: Protocol, file: CardFile, on_progress: OnProgress) -> None:
        self._protocol = protocol
        self._file = file
        self._on_progress = on_progress
        self._played: dict[str, Played] = {}  # by key
        self._unplayed = set(file.about.parts)

    def everybody(self) -> list[Sittings]:
        entries = self._file.about.entries
        if not entries or not all(entry.runs for entry in entries):
            raise InputError(f"{CARD_FILE} lacks its agents")
        agents = [claims for entry in entries for claims in entry.runs]
        played = [self._all_rounds(number, claims) for number, claims in enumerate(agents)]
        if self._unplayed:
            raise InputError(f"the part {min(self._unplayed)!r} is not one of the protocol's")
        return played

    def _all_rounds(self, agent: int, claims: Claims) -> Sittings:
        so_far = None
        while so_far is None or self._protocol.needs_more(so_far):
            sittings: dict[Sitting, list[Played]] = defaultdict(list)
            for part in self._protocol.parts(claims.played_forgetfully, so_far):
                key = part.key(agent)
                if key not in self._played:
                    self._played[key] = self._play(part, key, claims)
                sittings[part.sitting].append(self._played[key])
            so_far = {sitting: Played.joined(parts) for sitting, parts in sittings.items()}
        assert so_far is not None
        return so_far

    def _play(self, part: Part, key: str, claims: Claims) -> Played:
        fixture, role = part.sitting
        if role is Role.OWN:
            return self._protocol.job(part, fixture.rivals.members[0]).run(ignore_progress)
        whose = f"the cards of {claims.name} against {fixture.against}"
        try:
            cards = self._file.cards(key)
        except InputError as error:
            raise InputError(f"of {whose}, {error}") from None
        try:
            games = self._protocol.games_in(part)
            replay = Replay(
                cards, games, self._protocol.conditions.illegal, claims.has_a_connection
            )
            played = self._protocol.job(part, Recipe(lambda _: replay)).run(ignore_progress)
            if played.cards != cards:
                raise InputError("some are left over when the games have ended")
        except InputError as error:
            raise InputError(f"{whose}, in the part {key!r}, do not fit: {error}") from None
        self._unplayed.remove(key)
        self._on_progress(1 - len(self._unplayed) / len(self._file.about.parts))
        return played
