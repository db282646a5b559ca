"""Writing files and folders so that nothing is lost, and nothing is ever seen half-written.

Everything is first written under a hidden name, `.NAME.1a2b3c4d.partial`, and takes its real name
only when it is complete. A failure or a signal removes the partial. `kill -9` leaves it behind,
so whatever asks whether a folder is empty must overlook partials.
"""

import contextlib
import errno
import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from . import signals
from .errors import InputError, brief

PARTIAL = ".partial"
_PARTIAL_NAME = re.compile(rf"\..*\.[0-9a-f]{{8}}{re.escape(PARTIAL)}", re.DOTALL)
_MAX_NAME_BYTES = 200  # of the real name in a partial's, since most file systems allow 255 in all
_SECONDS_BETWEEN_TRIES = (0.05, 0.1, 0.2, 0.4, 0.8)


def checked_path(given: object) -> Path:
    """The path that a user has given as text, bytes or a path object."""
    if not isinstance(given, str | bytes | os.PathLike) or "\0" in os.fsdecode(given):
        raise InputError(f"expected a path, not {brief(given)}")
    return Path(os.fsdecode(given))


def shell_word(text: object) -> str:
    """The text quoted for this system's shell, for a command that a message tells users to run."""
    if sys.platform == "win32":
        return subprocess.list2cmdline([str(text)])
    return shlex.quote(str(text))


def why_not_written(error: OSError) -> str:
    """The reason for a failed write, with advice if the disk is full."""
    reason = str(error.strerror or error)
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"{reason}; free some space, or write to another disk"
    return reason


def is_partial(path: Path) -> bool:
    """Whether this is a file or folder that is being written, or was when its writer was killed."""
    return _PARTIAL_NAME.fullmatch(path.name) is not None


def require_new(path: Path) -> None:
    """Refuse a name that is taken, even if only by a broken link."""
    if os.path.lexists(path):
        raise InputError(f"{path} already exists; choose another name or remove it")


def require_empty(folder: Path) -> None:
    """Refuse anything but an empty folder or a name that is free."""
    if not folder.is_dir():
        require_new(folder)
    elif not all(is_partial(entry) for entry in folder.iterdir()):
        raise InputError(
            f"{folder} is not empty, and nothing is overwritten; choose another folder"
        )


@contextlib.contextmanager
def create(path: Path) -> Iterator[BinaryIO]:
    """Write a file that must not exist yet. It appears whole, or not at all."""
    require_new(path)
    with _partial_for(path) as partial:
        with partial.open("xb") as file:
            yield file
            _sync(file)
        try:
            os.link(partial, path)  # unlike a rename, this fails if the name has been taken
        except OSError:
            if os.path.lexists(path):
                raise _keep_beside(partial, path) from None
            partial.rename(path)  # the file system has no links


def replace(path: Path, content: bytes | str) -> None:
    """Write a file so that a kill at any moment leaves either the old one or the new."""
    if isinstance(content, str):
        content = content.encode(errors="replace")
    with _partial_for(path) as partial:
        with partial.open("xb") as file:
            file.write(content)
            _sync(file)
        for seconds in _SECONDS_BETWEEN_TRIES:
            try:
                partial.replace(path)
                return
            except PermissionError:  # Windows refuses while another program has the old one open
                time.sleep(seconds)
        partial.replace(path)


@contextlib.contextmanager
def create_folder(path: Path) -> Iterator[Path]:
    """Make a folder that appears with all its files, or not at all.

    This gives a hidden folder to fill, which becomes `path` when the block ends.

    `path` may also be an empty folder. That is replaced in one step too, unless it is the current
    folder, a link or a mount point, or its parent cannot be written to. The finished files are
    then moved into it one by one, and only `kill -9` during those moves can leave some out.
    """
    require_empty(path)
    in_place = path.is_dir() and not _can_be_replaced(path)
    with _partial_for(path, inside=in_place) as partial:
        partial.mkdir()
        if path.is_dir():
            shutil.copymode(path, partial)
        yield partial
        _sync_files_in(partial)
        with signals.deferred():
            try:
                require_empty(path)
            except InputError:
                raise _keep_beside(partial, path) from None
            if in_place:
                for entry in sorted(partial.iterdir()):
                    entry.rename(path / entry.name)
            else:
                _rename_over_empty_folder(partial, path)


def _can_be_replaced(folder: Path) -> bool:
    """Whether another folder can take this one's name without anybody losing track of it."""
    if folder.is_symlink() or os.path.ismount(folder) or folder.samefile(os.curdir):
        return False
    return os.access(folder.parent, os.W_OK)


def _rename_over_empty_folder(partial: Path, path: Path) -> None:
    if path.is_dir():
        for leftover in filter(is_partial, list(path.iterdir())):
            _remove(leftover)
        path.rmdir()  # Windows would not rename over it
    partial.rename(path)


def empty_folder(folder: Path | None, name: str) -> Path:
    """Make and return `folder`, which must be new or empty.

    If `folder` is None, it is the first of `runs/<name>-1`, `runs/<name>-2`... that is free.
    """
    try:
        if folder is None:
            return _numbered_folder(name)
        folder.mkdir(parents=True, exist_ok=True)
        require_empty(folder)
        return folder
    except OSError as error:
        raise InputError(
            f"cannot make the folder {error.filename}: {why_not_written(error)}"
        ) from None


def _numbered_folder(name: str) -> Path:
    Path("runs").mkdir(exist_ok=True)
    numbers = itertools.count(1)
    while True:
        folder = Path("runs", f"{name}-{next(numbers)}")
        with contextlib.suppress(FileExistsError):
            folder.mkdir()  # of two commands that try one number, only one succeeds
            return folder


@contextlib.contextmanager
def _partial_for(path: Path, inside: bool = False) -> Iterator[Path]:
    """A hidden name under which to write `path`: beside it, or else `inside` it.

    Whatever still has that name when the block ends is removed. A failure to write it becomes an
    `InputError` that names `path`.
    """
    name = os.fsencode(path.name)[:_MAX_NAME_BYTES].decode(errors="ignore")
    parent = path if inside else path.parent
    partial = parent / f".{name}.{os.urandom(4).hex()}{PARTIAL}"
    try:
        parent.mkdir(parents=True, exist_ok=True)
        yield partial
    except OSError as error:
        if os.path.exists(partial) and _is_about_another_file(error, partial):
            raise  # such as one that the caller was reading
        raise InputError(f"cannot write {path}: {why_not_written(error)}") from None
    finally:
        _remove(partial)


def _is_about_another_file(error: OSError, partial: Path) -> bool:
    if not error.filename:
        return False
    return not Path(os.path.abspath(str(error.filename))).is_relative_to(os.path.abspath(partial))


def _keep_beside(partial: Path, path: Path) -> InputError:
    """Keep finished work whose name has been taken, and return the error that says where it is."""
    kept = partial.with_name(partial.name.removesuffix(PARTIAL).lstrip("."))
    partial.rename(kept)
    return InputError(f"{path} was made meanwhile, so this went to {kept}")


def _remove(partial: Path) -> None:
    with contextlib.suppress(OSError):
        if partial.is_dir():
            shutil.rmtree(partial)
        else:
            partial.unlink()


def _sync(file: BinaryIO) -> None:
    """Put the file on the disk, so that a power cut cannot leave its name without its content."""
    file.flush()
    os.fsync(file.fileno())


def _sync_files_in(folder: Path) -> None:
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("ab") as file:  # Windows syncs only a file that is open for writing
                _sync(file)
