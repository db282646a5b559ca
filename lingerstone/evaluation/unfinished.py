"""A suite's folder while the suite is played, from which a stopped one goes on.

    FOLDER/unfinished-suite/setup.json           what must be the same in order to go on
    FOLDER/unfinished-suite/NAME.safetensors     a finished part, one file each
    FOLDER/unfinished-suite/tables.csv           the tables that are whole so far, for a person

The results are written into FOLDER with the JSON last, and then the inner folder is removed.
"""

import contextlib
import hashlib
import json
import shutil
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lingerstone.envs.players.outcomes import Outcomes
from lingerstone.helpers import files
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.locks import locked
from lingerstone.helpers.probes import Probe
from lingerstone.helpers.tensor_files import read_tensors, write_tensors
from lingerstone.reporting.progress import tell
from lingerstone.reporting.spreadsheets import Row, as_csv

from .duplicate import Played
from .results.stored import read_json

UNFINISHED = "unfinished-suite"
FINISHED = "suite.json"
SETUP = "setup.json"
TABLES = "tables.csv"
PART_ENDING = ".safetensors"
PART_KIND = "part of a suite"
VERSION = 1
MOST_BYTES_IN_A_PART = 2**36
AFRESH = "Choose another folder, or remove that one to start afresh"


class Setup(NamedTuple):
    """All that a suite's figures depend on.

    Attributes:
        settings: Plain values, by the words for them.
        probes: Of every agent that plays, by the place that it has. There are none if the user
            vouches for the agents, since asking them may cost much.
    """

    settings: Mapping[str, Any]
    probes: Mapping[str, Probe] | None


class KeptParts:
    """The parts that a suite has finished, each under a text that says which it is.

    Attributes:
        folder: The suite's own, in which the results are to go.
        work: How a refusal to go on begins.
        must_replay: Whether no probe's answers were kept with them, so that only playing some
            again can tell whose they are.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.work = f"{folder} holds an unfinished suite"
        self.must_replay = False
        self._inner = folder / UNFINISHED
        self._suite: str | None = None  # which each part's file names

    def __len__(self) -> int:
        return len(list(self._inner.glob(f"*{PART_ENDING}")))

    def begin(self, setup: Setup) -> None:
        """Refuse parts that were played under another setup. If there are none, note this one."""
        if not len(self):
            self.note(setup)
            return
        earlier = read_json(self._inner / SETUP)
        self._suite = earlier.get("suite")
        kept = earlier.get("answers")
        self.must_replay = kept is None and setup.probes is not None
        for what, value in setup.settings.items():
            if earlier.get(what, value) != value:
                raise InputError(f"{self.work}, but it did not have the same {what}. {AFRESH}")
        if isinstance(kept, dict) and setup.probes:
            for place, probe in setup.probes.items():
                probe.require(kept.get(place, {}), self.work, AFRESH)

    def note(self, setup: Setup) -> None:
        """Write down the setup under which all the parts are played."""
        answers = None
        if setup.probes:
            answers = {place: probe.answers for place, probe in setup.probes.items()}
        described = {"version": VERSION, **setup.settings, "answers": answers}
        if not len(self):
            self._suite = _short_hash(json.dumps(described)) if answers else uuid.uuid4().hex
        files.replace(self._inner / SETUP, json.dumps(described | {"suite": self._suite}, indent=2))
        self.must_replay = False

    def get(self, key: str) -> Played | None:
        """Return a part, or `None` if it has yet to be played.

        It is played again if its file is damaged, or is that of another part or another suite.
        """
        try:
            arrays, about = read_tensors(self._path(key), PART_KIND, VERSION, MOST_BYTES_IN_A_PART)
        except InputError:
            return None
        if about["part"] != key or about.get("suite") != self._suite:
            return None
        return Played(
            outcomes=Outcomes._make(arrays[name] for name in Outcomes._fields),
            seats=arrays["seats"],
            deal_winners=arrays["deal_winners"],
            answers=about["answers"],
            illegal_answers=about["illegal_answers"],
            cards=arrays["cards"].tobytes() if "cards" in arrays else None,
        )

    def keep(self, key: str, played: Played) -> None:
        arrays = {"seats": played.seats, "deal_winners": played.deal_winners}
        if played.cards is not None:
            arrays["cards"] = np.frombuffer(played.cards, np.uint8)
        counts = {"answers": played.answers, "illegal_answers": played.illegal_answers}
        about = {"version": VERSION, "suite": self._suite, "part": key, **counts}
        write_tensors(self._path(key), PART_KIND, played.outcomes._asdict() | arrays, about)

    def list_tables(self, rows: Sequence[Row]) -> None:
        files.replace(self._inner / TABLES, as_csv(rows))

    def _path(self, key: str) -> Path:
        return self._inner / f"{_short_hash(key)}{PART_ENDING}"


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


@contextlib.contextmanager
def suite_folder(out: Path | None, setup: Setup, quiet: bool) -> Iterator[KeptParts]:
    """Claim a folder for this block, which must leave the results in it.

    Args:
        out: A new or empty folder, or that of an unfinished suite with the same setup. By default
            it is the next free one under `runs/`.
        setup: Of this suite.
        quiet: Do not say where parts are kept, or that the suite goes on from them.
    """
    is_new = out is None or not out.exists()
    folder = _claim(out)
    kept = KeptParts(folder)
    is_worth_keeping = True
    try:
        with locked(folder / UNFINISHED):
            if (folder / FINISHED).exists():
                files.require_empty(folder)
            kept.begin(setup)
            if len(kept):
                tell(f"Going on from the {len(kept):,} parts that are finished in {folder}", quiet)
            try:
                yield kept
            except BaseException:
                is_worth_keeping = len(kept) > 0
                if is_worth_keeping:
                    tell(_how_to_go_on(folder), quiet)
                raise
            is_worth_keeping = False
    finally:
        if not is_worth_keeping:
            shutil.rmtree(folder / UNFINISHED, ignore_errors=True)
            if is_new:
                with contextlib.suppress(OSError):
                    folder.rmdir()  # which gives its name back, unless it has the results


def _claim(out: Path | None) -> Path:
    if out is not None:
        if (out / UNFINISHED).is_dir():
            return out
        files.require_empty(out)
    folder = files.empty_folder(out, "suite")
    files.empty_folder(folder / UNFINISHED, UNFINISHED)
    return folder


def _how_to_go_on(folder: Path) -> str:
    where = f"What was finished is kept in {folder / UNFINISHED}."
    return f"{where} To go on, run the same suite with --out {files.shell_word(folder)}"
