"""A suite's `cards.zip`, which holds all that it takes to make the suite's results again.

    about.json        an `About`
    0; AGENT; ...     the cards of one part, as `cards.py` describes them, under the part's key

Each part has a digest in `about.json`, and `suite.json` has a digest of all those. So a changed
card is found even if it is legal, and changes no figure.
"""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lingerstone.helpers.errors import InputError, printable
from lingerstone.helpers.validation import require_version

from .claims import Entry
from .results.stored import as_json, from_json

CARD_FILE = "cards.zip"
ABOUT = "about.json"
VERSION = 1
MOST_BYTES = 2**28  # in any file of a folder that is verified, and in any part once it is unpacked
_FROM_A_DAMAGED_FILE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    ValueError,
    OverflowError,
    RuntimeError,  # for a password, a kind of zip that Python lacks, or JSON that is too deep
)


@dataclass(frozen=True, kw_only=True)
class About:
    """How a suite was played, and by whom. Its first fields are as the arguments of `suite`.

    Attributes:
        opponents: Each table of a user's own split, with its weight. A table has the spec for each
            place, or `None` for an agent that cannot be made from a built-in name alone.
        entries: The agents, which the keys of the parts number from 0 in this order.
        versions: Of the software that played.
        parts: The SHA-256 of each part's cards, by its key.
        plots: That of each plot in the folder, by its name. No two machines need draw one alike.
    """

    protocol: int
    game: str
    rules: dict[str, Any]
    deals: int
    seed: int
    illegal: str
    opponents: tuple[tuple[tuple[str | None, ...], float], ...] | None
    entries: tuple[Entry, ...]
    versions: dict[str, str]
    parts: dict[str, str]
    plots: dict[str, str]


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest_of_all(parts: Mapping[str, str]) -> str:
    """Return the one digest that stands for all these parts' digests."""
    return digest(json.dumps(parts, sort_keys=True).encode())


def packed(about: About, cards: Mapping[str, bytes]) -> bytes:
    """Return the file, given the cards of each part by its key."""
    described = json.dumps({"version": VERSION, **as_json(about)}, indent=2).encode()
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in {ABOUT: described, **cards}.items():
            undated = zipfile.ZipInfo(printable(name))
            archive.writestr(undated, member, zipfile.ZIP_DEFLATED)
    return content.getvalue()


class CardFile:
    """Reads such a file, and refuses whatever is missing or changed in it.

    Attributes:
        about: What it says of the suite.
    """

    def __init__(self, content: bytes) -> None:
        try:
            self._archive = zipfile.ZipFile(io.BytesIO(content))
            stored = json.loads(self._member(ABOUT))
            require_version(stored, VERSION, "file of cards")
            self.about = from_json(About, stored)
        except _FROM_A_DAMAGED_FILE as error:
            raise InputError(f"{CARD_FILE} cannot be read: {error}") from None

    def cards(self, key: str) -> bytes:
        if key not in self.about.parts:
            raise InputError(f"the part {key!r} is missing")
        cards = self._member(key)
        if digest(cards) != self.about.parts[key]:
            raise InputError(f"the part {key!r} has been changed")
        return cards

    def _member(self, name: str) -> bytes:
        try:
            entry = self._archive.getinfo(printable(name))
        except KeyError:
            raise InputError(f"the part {name!r} is missing") from None
        if entry.file_size > MOST_BYTES:
            raise InputError(f"the part {name!r} is over the limit of {MOST_BYTES:,} bytes")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"the part {name!r} is not packed by deflate")  # others heed no limit
        try:
            with self._archive.open(entry) as member:
                return member.read(entry.file_size + 1)
        except _FROM_A_DAMAGED_FILE as error:
            raise InputError(f"the part {name!r} is damaged: {error}") from None
