"""Streaming records to and from JSON Lines files."""

import codecs
import contextlib
import io
import itertools
from collections.abc import Callable, Iterable, Iterator
from os import PathLike

from lingerstone.helpers.errors import InputError, brief
from lingerstone.helpers.files import checked_path, create, encoding_of

from .record import Record

MAX_LINE = 16 * 2**20


def read_records(path: str | PathLike[str]) -> Iterator[Record]:
    """Each record in turn, checked. A bad line raises ValueError after those before it are read."""
    for number, line in lines_of(path):
        yield record_in(line, path, number)


def lines_of(path: str | PathLike[str]) -> Iterator[tuple[int, str]]:
    """Those that are not blank, with their numbers."""
    try:
        with open(checked_path(path), "rb") as raw:
            encoding = encoding_of(raw.peek(len(codecs.BOM_UTF8)))
            lines = io.TextIOWrapper(raw, encoding, errors="surrogateescape")
            for number in itertools.count(1):
                try:
                    if not (line := lines.readline(MAX_LINE + 1)):
                        return
                    if len(line) > MAX_LINE:
                        raise InputError(f"it is longer than the limit of {MAX_LINE:,} characters")
                    line.encode()  # raises for bytes that were not text
                except (InputError, UnicodeError) as error:
                    reason = "it is not UTF-8 text" if isinstance(error, UnicodeError) else error
                    raise InputError(f"{path}, line {number}: {reason}") from None
                if line := line.lstrip("\ufeff").strip():  # joined files carry a BOM each
                    yield number, line
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def record_in(line: str, path: str | PathLike[str], number: int) -> Record:
    try:
        return Record.from_json(line)
    except InputError as error:
        raise InputError(f"{path}, line {number}: {error}") from None


@contextlib.contextmanager
def record_writer(path: str | PathLike[str]) -> Iterator[Callable[[Record], object]]:
    def write(record: Record) -> None:
        if not isinstance(record, Record):
            raise InputError(f"expected a Record, as from env.record(), not {brief(record)}")
        file.write(record.to_json().encode() + b"\n")

    with create(checked_path(path)) as file:
        yield write


def write_records(path: str | PathLike[str], records: Record | Iterable[Record]) -> None:
    """Write a new file, which appears whole or not at all. An existing file is refused."""
    with record_writer(path) as write:
        for record in records if isinstance(records, Iterable) else [records]:
            write(record)
