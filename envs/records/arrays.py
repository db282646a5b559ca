"""Streaming a file of records as arrays."""

import re
from collections.abc import Iterator
from os import PathLike

import numpy as np

from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import InputError

from .decoding import Script, deal_script, decode
from .files import lines_of, record_in

Arrays = dict[str, np.ndarray]

# A line just as we write it is cut up by these. Any other takes the long way, through `Record`.
_CARDS = r"(?:[2-9TJQKA][CDHS](?: [2-9TJQKA][CDHS])*+)"
_DEAL = re.compile(
    rf'{{"dealer": (\d), "deck": "({_CARDS})", "plays": "({_CARDS}?)"'
    rf'(?:, "reshuffles": \["({_CARDS}(?:", "{_CARDS})*+)"\])?}}(?:, (?={{)|(?=\], "result": ))'
)
_BEFORE_DEALS = ', "deals": ['
MOST_REMEMBERED, MOST_LETTERS = 4096, 2**24


class _Reader:
    """What stands before a line's deals, and after them, seldom varies, so each is checked once."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self._path = path
        self._heads: dict[str, tuple[Rules, tuple[str, ...]]] = {}
        self._tails: dict[str, bytes] = {}

    def read(self, number: int, line: str) -> tuple[Rules, Script]:
        head = line[: max(0, line.find(_BEFORE_DEALS))]
        at, text = len(head) + len(_BEFORE_DEALS), ""
        while deal := _DEAL.match(line, at):
            dealer, deck, plays, stocks = deal.groups()
            text += deal_script(dealer, deck, plays, stocks.split('", "') if stocks else ())
            at = deal.end()
        table, result = self._heads.get(head), self._tails.get(line[at:])
        if text and table and result:
            return table[0], Script(text, result, table[1])
        record = record_in(line, self._path, number)
        script = record.script()
        if len(self._heads) + len(self._tails) > MOST_REMEMBERED:
            self._heads, self._tails = {}, {}
        if len(head) + len(line) - at < MOST_REMEMBERED and record.to_json() == line and text:
            self._heads[head], self._tails[line[at:]] = (record.rules, record.seats), script.result
        return record.rules, script


def decode_file(path: str | PathLike[str], rows: int) -> Iterator[Arrays]:
    """Whole episodes at a time, of about so many rows. Each lot is of one table."""
    reader, lot, table = _Reader(path), list[tuple[int, str, Script]](), None
    episodes = size = letters = 0

    def flush() -> Iterator[Arrays]:
        if lot and table:
            arrays, faulty = decode(table, [script for *_, script in lot], episodes - len(lot))
            if len(arrays["action"]):
                yield arrays
            if faulty >= 0:
                record_in(lot[faulty][1], path, lot[faulty][0])
                raise InputError(f"{path}, line {lot[faulty][0]}: it breaks the rules")

    lines = lines_of(path)
    while True:
        try:
            number, line = next(lines)
            rules, script = reader.read(number, line)
        except (StopIteration, InputError) as end:
            yield from flush()
            if isinstance(end, InputError):
                raise
            return
        if size >= rows or letters > MOST_LETTERS or (rules is not table and rules != table):
            yield from flush()
            lot, table, size, letters = [], rules, 0, 0
        lot.append((number, line, script))
        size += max(1, len(script.text) // 3 - len(rules.deck) - 2)
        episodes, letters = episodes + 1, letters + len(line)
