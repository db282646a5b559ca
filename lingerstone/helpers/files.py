"""Reading and writing files without losing anything."""

import codecs
import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from .errors import InputError


def encoding_of(start: bytes) -> str:
    """Windows tools write a byte order mark, and some of them UTF-16."""
    return "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def require_new(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path} already exists; choose another name or remove it")


@contextlib.contextmanager
def create(path: Path) -> Iterator[BinaryIO]:
    """Open a file that must not exist yet. If nothing gets written, it is removed again."""
    require_new(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("xb")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    try:
        with file:
            yield file
    except BaseException:
        if not path.stat().st_size:
            path.unlink()
        raise


def empty_folder(folder: Path | None, name: str) -> Path:
    """This folder, which must be new or empty; by default the first free `runs/<name>-<number>`."""
    try:
        if folder is None:
            Path("runs").mkdir(exist_ok=True)
        number = 0
        while folder is None:
            number += 1
            with contextlib.suppress(FileExistsError):
                Path("runs", f"{name}-{number}").mkdir()
                folder = Path("runs", f"{name}-{number}")
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError(
                f"{folder} is not empty, and nothing is overwritten; choose another folder"
            )
    except OSError as error:
        raise InputError(f"cannot make the folder {error.filename}: {error.strerror}") from None
    return folder


def replace(path: Path, content: bytes | str) -> None:
    """Write a file so that a kill at any moment leaves either the old one or the new."""
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
