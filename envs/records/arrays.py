"""Streaming a file of records as arrays."""

import re
from collections.abc import Iterable, Iterator
from os import PathLike

from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import InputError

from .decoding import Arrays, decode
from .extras import Extras
from .files import record_in_line
from .record import RecordBase
from .transcripts import CELL_WIDTH, Transcript, deal_text

MAX_CHUNK_CHARACTERS = 2**24  # of the lines that wait to be decoded together
MAX_REMEMBERED = 4096  # heads and tails
MAX_REMEMBERED_CHARACTERS = 4096  # in the head and tail of one line

# These patterns match only what `Record.to_json` writes, space for space.
_BEFORE_DEALS = ', "deals": ['
_CARD = "[2-9TJQKA][CDHS]"
_CARDS = f"(?:{_CARD}(?: {_CARD})*+)"
_BETWEEN_STOCKS = '", "'
_DEAL = re.compile(
    r'\{"dealer": (?P<dealer>\d)'
    rf', "deck": "(?P<deck>{_CARDS})"'
    rf', "plays": "(?P<plays>{_CARDS}?)"'
    rf'(?:, "reshuffles": \["(?P<stocks>{_CARDS}(?:{_BETWEEN_STOCKS}{_CARDS})*+)"\])?'
    r"\}"
    r'(?:, (?=\{)|(?=\], "result": ))'  # another deal must follow, or else the result
)


def decode_lines(
    lines: Iterable[tuple[int, str]], path: str | PathLike[str], rows: int, extras: Extras
) -> Iterator[Arrays]:
    """Decode a file's numbered lines in chunks of about `rows` rows.

    A chunk is whole episodes of the same rules.
    A bad line raises InputError, after the rows of all the lines before it have been yielded.
    """
    for chunk in _chunks_of(lines, path, rows):
        arrays, faulty = decode(chunk.rules, chunk.transcripts, chunk.first_episode, extras)
        if len(arrays["action"]):
            yield arrays
        if faulty is not None:
            number, line = chunk.lines[faulty]
            record_in_line(RecordBase, line, path, number)  # raises, naming the deal and the move
            raise InputError(f"{path}, line {number}: it breaks the rules")


class _Chunk:
    """Lines that are to be decoded together."""

    def __init__(self, rules: Rules, first_episode: int) -> None:
        self.rules = rules
        self.first_episode = first_episode
        self.lines: list[tuple[int, str]] = []  # each with its number in the file
        self.transcripts: list[Transcript] = []
        self._cells_before_plays = len(rules.deck) + 2  # the deck, and two marks
        self._rough_rows = 0
        self._characters = 0

    def add(self, number: int, line: str, transcript: Transcript) -> None:
        self.lines.append((number, line))
        self.transcripts.append(transcript)
        plays = len(transcript.text) // CELL_WIDTH - self._cells_before_plays  # exact for one deal
        self._rough_rows += plays or 1  # so that a chunk of episodes without plays ends too
        self._characters += len(line)

    def can_take(self, rules: Rules, most_rows: int) -> bool:
        """Whether a line with these rules may join it."""
        if self._rough_rows >= most_rows or self._characters > MAX_CHUNK_CHARACTERS:
            return False
        return rules is self.rules or rules == self.rules  # the first test is far quicker


def _chunks_of(
    lines: Iterable[tuple[int, str]], path: str | PathLike[str], rows: int
) -> Iterator[_Chunk]:
    transcriber = _Transcriber(path)
    chunk: _Chunk | None = None
    try:
        for episode, (number, line) in enumerate(lines):
            rules, transcript = transcriber.transcribe(number, line)
            if chunk and not chunk.can_take(rules, rows):
                yield chunk
                chunk = None
            chunk = chunk or _Chunk(rules, episode)
            chunk.add(number, line, transcript)
    except InputError:
        if chunk:
            yield chunk  # the lines before the bad one
        raise
    if chunk:
        yield chunk


class _Transcriber:
    """Makes transcripts of a file's lines, most of them without parsing their JSON.

    A line has a head (the rules and the seats' names), its deals, and a tail (the result). A file
    has few distinct heads and tails. The first line with a new one is read in full, as a `Record`.
    For later lines it is enough to cut out the deals, whose cards the decoder checks.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self._path = path
        self._heads: dict[str, tuple[Rules, tuple[str, ...]]] = {}  # the rules and the seats
        self._tails: dict[str, bytes] = {}  # the packed result

    def transcribe(self, number: int, line: str) -> tuple[Rules, Transcript]:
        head, deals, tail = _cut_up(line)
        known_head = self._heads.get(head)
        known_result = self._tails.get(tail)
        if deals and known_head and known_result:
            rules, seats = known_head
            return rules, Transcript(deals, known_result, seats)

        record = record_in_line(RecordBase, line, self._path, number)
        transcript = record.transcript()
        if len(self._heads) + len(self._tails) > MAX_REMEMBERED:
            self._heads.clear()
            self._tails.clear()
        is_short = len(head) + len(tail) < MAX_REMEMBERED_CHARACTERS
        if deals and is_short and record.to_json() == line:
            self._heads[head] = record.rules, record.seats
            self._tails[tail] = transcript.result
        return record.rules, transcript


def _cut_up(line: str) -> tuple[str, str, str]:
    """A line's head, its deals as the text of a transcript, and its tail.

    If the line is not spelled as we write it, the deals may be empty or stop short. Then the tail
    begins among them, and so is not one that has been remembered.
    """
    head, _, rest = line.partition(_BEFORE_DEALS)
    deals = ""
    position = 0
    while rest[position : position + 1] == "{":
        deal = _DEAL.match(rest, position)
        if deal is None:
            break
        dealer, deck, plays, stocks = deal.groups()
        deals += deal_text(dealer, deck, plays, stocks.split(_BETWEEN_STOCKS) if stocks else ())
        position = deal.end()
    return head, deals, rest[position:]
