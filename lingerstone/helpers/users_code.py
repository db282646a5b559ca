"""Reaching a user's own classes and functions, and reporting the errors that they raise."""

import contextlib
import importlib
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .errors import UsersCodeError


@contextlib.contextmanager
def users_code(failure: str, kind: type[UsersCodeError] = UsersCodeError) -> Iterator[None]:
    """Turn whatever the user's code raises into an error whose message begins with `failure`."""
    try:
        yield
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        raise kind(f"{failure}: {type(error).__name__}: {error}") from error


@dataclass(frozen=True)
class Reference:
    """A user's class, function or object, known by a name of the form `package.module:name`.

    A reference can be pickled and sent to another process, which imports the name afresh. What a
    script or notebook defines cannot be imported there, so the reference then holds the thing too.
    """

    name: str
    thing: Any = None

    @classmethod
    def named(cls, name: str) -> "Reference":
        """A reference from the user's text. Nothing is imported until it is loaded."""
        module, _, attribute = name.partition(":")
        if module == "__main__":
            return cls(name, getattr(sys.modules["__main__"], attribute, None))
        return cls(name)

    @classmethod
    def to(cls, thing: Any) -> "Reference":
        """A reference to a class or function that the user has handed over itself."""
        return cls(f"{thing.__module__}:{thing.__name__}", thing)

    def load(self, what: str) -> Any:
        """The thing itself. `what` says what it should be, such as `agent`, for an error."""
        if self.thing is not None:
            return self.thing
        module, _, attribute = self.name.partition(":")
        # The module may be in the current folder, as with `python -m`.
        if os.getcwd() not in sys.path:
            sys.path.append(os.getcwd())
        with users_code(f"cannot load the {what} {self.name}"):
            importlib.invalidate_caches()  # a notebook may have written the file a moment ago
            try:
                return getattr(importlib.import_module(module), attribute)
            except ModuleNotFoundError as error:
                error.msg = (
                    f"{error}; modules are looked for among the installed packages, on PYTHONPATH "
                    f"and in the current folder, {os.getcwd()}"
                )
                raise
