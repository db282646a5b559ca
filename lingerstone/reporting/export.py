"""The forms that results can be saved in, and the check on a file's name."""

import os
from pathlib import Path

from lingerstone.helpers import files
from lingerstone.helpers.errors import InputError, require_extra

TEXT_FORMS = ("csv", "tex", "json")
PLOT_FORMS = ("png", "svg", "pdf")


def form_of(path: Path) -> str:
    """Return the ending of a file's name, such as `csv`."""
    return path.suffix.lower().removeprefix(".")


def check_target(given: object) -> Path:
    """Refuse a name that results cannot be saved under. Call it before the work, and not after."""
    path = files.checked_path(given)
    forms = (*TEXT_FORMS, *PLOT_FORMS)
    if form_of(path) not in forms:
        endings = ", ".join(f".{form}" for form in forms)
        raise InputError(f"cannot tell what to write to {path}; end its name in one of {endings}")
    if form_of(path) in PLOT_FORMS:
        require_extra("train", "a plot", "matplotlib")
    nearest = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
    if not nearest.is_dir():
        raise InputError(f"cannot write {path}: {nearest} is a file, not a folder")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write {path}: {nearest} is read-only")
    files.require_new(path)
    return path
