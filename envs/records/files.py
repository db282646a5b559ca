"""Streaming records to and from JSON Lines files."""

import contextlib
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from typing import TypeVar

from lingerstone.helpers.errors import InputError, brief
from lingerstone.helpers.files import checked_path, create

from .record import RecordBase

Kind = TypeVar("Kind", bound=RecordBase)

MAX_LINE = 16 * 2**20  # characters
BYTE_ORDER_MARK = "\ufeff"
PARQUET_SIGNATURE = b"PAR1"

# Files that get mistaken for records: a pattern for the first bytes of each, and what it is.
_OTHER_KINDS = {
    PARQUET_SIGNATURE: "Parquet, which holds only arrays; to get records, collect as .jsonl",
    rb"\x1f\x8b|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd": "compressed; unpack it first",
    rb"PK\x03\x04": "a zip archive, such as .npz or .pt",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x89HDF": "HDF5, as in a Minari data set",
    rb'...\x00{5}\{"': "a network or a checkpoint",
    rb"GIF8|\x89PNG|%PDF|<\?xml|<svg": "a picture",
    rb"<!DOCTYPE html": "a web page",
    rb'\{\s*"version": \d+,\s*"kind"': "a file of results; to get records, evaluate with --record",
}


def numbered_lines(path: str | PathLike[str]) -> Iterator[tuple[int, str]]:
    """The lines of a file of records that are not blank, each with its number, from 1."""
    try:
        with open(checked_path(path), "rb") as raw:
            _refuse_other_kinds(path, first_bytes=raw.peek())
            # Bytes that are not text are let through, so that their own line is the one refused.
            text = io.TextIOWrapper(raw, "utf-8-sig", errors="surrogateescape")
            for number in itertools.count(1):
                line = _read_line(text, path, number)
                if not line:
                    return
                line = line.lstrip(BYTE_ORDER_MARK).strip()  # each of several joined files has one
                if line:
                    yield number, line
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _refuse_other_kinds(path: str | PathLike[str], first_bytes: bytes) -> None:
    for pattern, kind in _OTHER_KINDS.items():
        if re.match(pattern, first_bytes, re.DOTALL):
            raise InputError(f"{path} is not a file of records: it is {kind}")


def _read_line(text: io.TextIOWrapper, path: str | PathLike[str], number: int) -> str:
    """The next line, which is empty only at the end of the file."""
    try:
        line = text.readline(MAX_LINE + 1)
        if not line.isascii():
            line.encode()  # raises if the line had bytes that were not text
    except UnicodeError:
        raise _bad_line(path, number, "it is not UTF-8 text; save the file as UTF-8") from None
    if len(line) > MAX_LINE:
        raise _bad_line(path, number, f"it is longer than the limit of {MAX_LINE:,} characters")
    return line


def record_in_line(kind: type[Kind], line: str, path: str | PathLike[str], number: int) -> Kind:
    """Read and check one line. The path and the line's number are for the error, if any."""
    try:
        return kind.from_json(line)
    except InputError as error:
        raise _bad_line(path, number, str(error)) from None


def _bad_line(path: str | PathLike[str], number: int, reason: str) -> InputError:
    return InputError(f"{path}, line {number}: {reason}")


@contextlib.contextmanager
def record_writer(path: str | PathLike[str]) -> Iterator[Callable[[RecordBase], object]]:
    """Gives a function that adds a record to a new file. The file appears when the block ends."""
    with create(checked_path(path)) as file:

        def write(record: RecordBase) -> None:
            if not isinstance(record, RecordBase):
                raise InputError(f"expected a Record, as from env.record(), not {brief(record)}")
            file.write(record.to_json().encode() + b"\n")

        yield write


def write_records(path: str | PathLike[str], records: RecordBase | Iterable[RecordBase]) -> None:
    """Write a new file, which appears whole or not at all. An existing file is refused."""
    if not isinstance(records, Iterable):
        records = [records]
    with record_writer(path) as write:
        for record in records:
            write(record)
