"""A checksum of a whole Parquet file, kept inside it.

Parquet's own checksums cover the values in each page. They leave out the pages' headers and the
footer, where one wrong bit can rename a column or drop rows without an error. So we add a seal:

    PAR1 | row groups | MARK | CRC-32 | footer | footer's length | PAR1
                      '-- the seal ---'

The CRC-32 is of every byte outside the seal. Readers find the footer from the end of the file, and
the row groups from offsets in the footer, so other tools never see the seal. One that writes the
rows again leaves it out, and so a seal cannot outlive the bytes that it vouches for.
"""

import io
import os
import zlib
from typing import Any, BinaryIO

from lingerstone.helpers.errors import InputError

MARK = b"Lingerstone seal"
_NUMBER_SIZE = 4  # bytes, in the CRC-32 and in the footer's length
_SEAL_SIZE = len(MARK) + _NUMBER_SIZE
_ENDING_SIZE = _NUMBER_SIZE + len(b"PAR1")
_BLOCK_SIZE = 2**20  # bytes read at a time


class SealingSink(io.RawIOBase):
    """A file for Arrow to write Parquet into. It holds the bytes until told to pass them on."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._held = bytearray()
        self._checksum = 0  # of what has been passed on

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._held += memoryview(data)
        return len(data)

    def pass_on(self) -> None:
        """Write what is held to the real file. Call this between row groups."""
        self._checksum = zlib.crc32(self._held, self._checksum)
        self._file.write(self._held)
        self._held.clear()

    def seal(self) -> None:
        """Finish the real file, once Arrow has written its footer."""
        checksum = zlib.crc32(self._held, self._checksum)
        footer_start = len(self._held) - _size_from_footer_on(self._held[-_ENDING_SIZE:])
        self._held[footer_start:footer_start] = MARK + checksum.to_bytes(_NUMBER_SIZE, "little")
        self._file.write(self._held)


def check_seal(file: BinaryIO) -> None:
    """Refuse a file that has changed since it was sealed. One that has no seal passes."""
    size = file.seek(0, os.SEEK_END)
    file.seek(max(0, size - _ENDING_SIZE))
    footer_start = size - _size_from_footer_on(file.read())
    seal_start = footer_start - _SEAL_SIZE
    if seal_start < 0:
        return  # Arrow will say what is wrong with it
    file.seek(seal_start)
    if file.read(len(MARK)) != MARK:
        return
    stated = int.from_bytes(file.read(_NUMBER_SIZE), "little")

    checksum = 0
    for start, end in ((0, seal_start), (footer_start, size)):
        file.seek(start)
        for block_start in range(start, end, _BLOCK_SIZE):
            checksum = zlib.crc32(file.read(min(_BLOCK_SIZE, end - block_start)), checksum)
    if checksum != stated:
        raise InputError(
            "it is damaged, since its checksum does not match; copy or collect it again"
        )


def _size_from_footer_on(ending: bytes | bytearray) -> int:
    """How many bytes run from the start of the footer to the end of a file that has this ending."""
    return int.from_bytes(ending[:_NUMBER_SIZE], "little") + _ENDING_SIZE
