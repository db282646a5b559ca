"""Reading and writing files without losing anything."""

import codecs
import contextlib
import errno
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from .errors import InputError, brief

PARTIAL = ".partial"


def encoding_of(start: bytes) -> str:
    """Windows tools write a byte order mark, and some of them UTF-16."""
    return "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def checked_path(given: object) -> Path:
    if not isinstance(given, str | bytes | os.PathLike) or "\0" in os.fsdecode(given):
        raise InputError(f"expected a path, not {brief(given)}")
    return Path(os.fsdecode(given))


def require_new(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path} already exists; choose another name or remove it")


@contextlib.contextmanager
def create(path: Path) -> Iterator[BinaryIO]:
    """Write a file that must not exist yet. It appears whole, or not at all."""
    require_new(path)
    with _partial(path) as (file, partial):
        yield file
        _finish(file)
        try:
            os.link(partial, path)  # unlike a rename, this fails if the name has been taken
        except OSError:
            if os.path.lexists(path):
                kept = partial.rename(path.with_name(partial.name.strip(".").removesuffix(PARTIAL)))
                raise InputError(f"{path} was made meanwhile, so this went to {kept}") from None
            partial.rename(path)  # the file system has no links


def replace(path: Path, content: bytes | str) -> None:
    """Write a file so that a kill at any moment leaves either the old one or the new."""
    with _partial(path) as (file, partial):
        file.write(content.encode(errors="replace") if isinstance(content, str) else content)
        _finish(file)
        for pause in (0.05, 0.1, 0.2, 0.4, 0.8):
            try:
                partial.replace(path)
                return
            except PermissionError:  # Windows refuses while another program has the old one open
                time.sleep(pause)
        partial.replace(path)


@contextlib.contextmanager
def _partial(path: Path) -> Iterator[tuple[BinaryIO, Path]]:
    partial = path.with_name(f".{path.name[:200]}.{os.urandom(4).hex()}{PARTIAL}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            yield file, partial
    except OSError as error:
        if error.filename and str(error.filename) != str(partial) and partial.exists():
            raise  # from whatever makes the content
        raise InputError(f"cannot write {path}: {why_not_written(error)}") from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def _finish(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())
    file.close()


def why_not_written(error: OSError) -> str:
    full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    return f"{error.strerror or error}" + "; free some space, or write to another disk" * full


def shell_word(text: object) -> str:
    """Quoted for this system's shell."""
    return (
        subprocess.list2cmdline([str(text)]) if sys.platform == "win32" else shlex.quote(str(text))
    )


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
        raise InputError(
            f"cannot make the folder {error.filename}: {why_not_written(error)}"
        ) from None
    return folder
