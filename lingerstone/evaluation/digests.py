"""A digest of all that an agent is made of, to tell whether two processes have the same one.

It follows every reference from the agent: attributes, weights, and a user's classes and functions
with the globals that they name. An installed library's class or function counts by its name and
the file that defines it. A pickle would not do: it names a user's code without holding it, and its
bytes differ from one process to the next.

What an agent fetches while it plays, such as a server's answers, is beyond its reach.
"""

import dis
import functools
import hashlib
import importlib.util
import inspect
import io
import os
import random
import site
import sys
import sysconfig
import threading
import types
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lingerstone.envs.games.rules import Rules

OUR_PACKAGE = __name__.partition(".")[0]
# A text that names a file with one of these endings stands for that file's contents too.
WEIGHTS_ENDINGS = (
    ".bin",
    ".ckpt",
    ".npy",
    ".npz",
    ".onnx",
    ".pkl",
    ".pt",
    ".pth",
    ".safetensors",
    ".zip",
)

_PLAIN = (type(None), bool, int, float, complex, str, type(...))
# These count by their type alone. An agent with other random numbers to come is the same agent.
_OPAQUE = (
    random.Random,
    np.random.Generator,
    np.random.RandomState,
    type(threading.Lock()),
    type(threading.RLock()),
    io.IOBase,
    weakref.ref,
    types.GetSetDescriptorType,
    types.MemberDescriptorType,
)


def digest_of(thing: object) -> str | None:
    """Return the digest, or `None` if the thing holds something that cannot be looked into."""
    digest = hashlib.sha256()
    numbers: dict[int, int] = {}  # by id, in the order in which the objects were first met
    kept_alive = []  # so that no id is used twice
    waiting = [thing]
    while waiting:
        thing = waiting.pop()
        if type(thing) in _PLAIN:
            digest.update(f"{thing!r},".encode(errors="backslashreplace"))
            waiting += _weights_named_by(thing)
        elif type(thing) in (bytes, bytearray):
            digest.update(hashlib.sha256(thing).digest())  # type: ignore[arg-type]
        elif id(thing) in numbers:
            digest.update(f"again {numbers[id(thing)]},".encode())
        else:
            if not isinstance(thing, tuple | frozenset):  # Python shares equal ones as it pleases
                numbers[id(thing)] = len(numbers)
                kept_alive.append(thing)
            try:
                parts = _parts_of(thing)
            except Exception:
                return None
            digest.update(f"{type(thing).__qualname__} of {len(parts)},".encode())
            waiting += parts
    return digest.hexdigest()


def _weights_named_by(text: object) -> list[bytes]:
    if isinstance(text, str) and text.endswith(WEIGHTS_ENDINGS):
        path = os.path.expanduser(text)
        if os.path.isfile(path) and os.access(path, os.R_OK):
            with open(path, "rb") as file:
                return [hashlib.file_digest(file, "sha256").digest()]
    return []


def _parts_of(thing: Any) -> list[Any]:
    """Return what a thing is made of, in an order that is the same in every process."""
    torch = sys.modules.get("torch")
    if isinstance(thing, _OPAQUE) or (torch and isinstance(thing, torch.Generator)):
        return []
    if torch and isinstance(thing, torch.Tensor):
        numbers = thing.detach().to_dense().cpu().contiguous().reshape(-1)
        return [str(thing.dtype), tuple(thing.shape), numbers.view(torch.uint8).numpy().tobytes()]
    if isinstance(thing, np.ndarray):
        content = thing.tolist() if thing.dtype.hasobject else thing.tobytes()
        return [str(thing.dtype), thing.shape, content]
    if isinstance(thing, Rules | os.PathLike):
        return [str(thing)]
    if type(thing) in (list, tuple):
        return list(thing)
    if type(thing) in (dict, types.MappingProxyType):
        return list(thing.items())
    if isinstance(thing, set | frozenset):
        return sorted(thing, key=repr)
    return _parts_of_code(thing) or _parts_by_pickling(thing)


def _parts_of_code(thing: Any) -> list[Any] | None:
    """Return what a module, class or function is made of, or `None` for anything else."""
    if isinstance(thing, types.CodeType):
        imported = [_source_of_users(name) for name in _imports_in(thing)]
        return [thing.co_code, thing.co_names, thing.co_consts, imported]
    if isinstance(thing, types.ModuleType):
        return _members_of(thing) if _is_users(thing.__name__) else [thing.__name__]
    if isinstance(thing, type | types.FunctionType) and not _is_users(thing.__module__):
        # A library's decorator, or a function that it has made, may hold a user's values.
        return [thing.__qualname__, _file_of(thing.__module__), *_closure_of(thing)]
    if isinstance(thing, type):
        return [thing.__bases__, *_members_of(thing)]
    if isinstance(thing, types.FunctionType):
        names = sorted(set(_names_in(thing.__code__)) & set(thing.__globals__))
        named = [thing.__globals__[name] for name in names if not name.startswith("__")]
        defaults = [thing.__defaults__, thing.__kwdefaults__]
        return [thing.__code__, *defaults, *_closure_of(thing), *named]
    if isinstance(thing, types.MethodType):
        return [thing.__func__, thing.__self__]
    if isinstance(thing, property):
        return [thing.fget]
    if isinstance(thing, staticmethod | classmethod):
        return [thing.__func__]
    if callable(thing) and "__wrapped__" in getattr(thing, "__dict__", ()):  # cached, or compiled
        return [thing.__wrapped__]
    return None


def _parts_by_pickling(thing: Any) -> list[Any]:
    reduced = thing.__reduce_ex__(4)
    if isinstance(reduced, str):  # the name of a global
        return [reduced]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _members_of(owner: Any) -> list[Any]:
    """Return a class's or module's own members, less what Python adds as it goes."""
    members = [owner.__name__]
    for name, value in vars(owner).items():
        is_special = name.startswith(("__", "_abc_")) and not inspect.isfunction(value)
        if not is_special:
            members.append((name, value))
    return members


def _file_of(module_name: str) -> bytes | str:
    """Return a module's source, or just its name if it has none."""
    path = getattr(sys.modules.get(module_name), "__file__", None) or ""
    return Path(path).read_bytes() if path.endswith(".py") and os.path.isfile(path) else module_name


def _closure_of(function: Any) -> list[Any]:
    return [cell.cell_contents for cell in getattr(function, "__closure__", None) or ()]


def _names_in(code: types.CodeType) -> Iterator[str]:
    """Yield the globals that some code reads, with those of the functions inside it."""
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


def _imports_in(code: types.CodeType) -> list[str]:
    """Return the packages that a function imports when it runs."""
    imports = [one.argval for one in dis.get_instructions(code) if one.opname == "IMPORT_NAME"]
    return [name.partition(".")[0] for name in imports if name]


def _is_users(module_name: str | None) -> bool:
    package = (module_name or "").partition(".")[0]
    if package == "__main__" or package not in sys.modules:
        return True
    return package != OUR_PACKAGE and not _is_installed(_origin_of(sys.modules[package]))


def _origin_of(module: types.ModuleType) -> str | None:
    """Return its file or folder, or `None` if it is built into Python."""
    folders = list(vars(module).get("__path__", ()))
    return folders[0] if folders else vars(module).get("__file__")


def _is_installed(origin: str | None) -> bool:
    libraries = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
    return origin is None or origin.startswith(libraries)


def _source_of_users(package: str) -> str | None:
    spec = None if package == OUR_PACKAGE else importlib.util.find_spec(package)
    if spec is None or not spec.has_location or _is_installed(spec.origin):
        return None
    return _digest_of_source(spec.origin)


@functools.cache
def digest_of_our_source() -> str:
    """Return a digest of this library's own source, which researchers edit too."""
    return _digest_of_source(sys.modules[OUR_PACKAGE].__file__)


def _digest_of_source(origin: Any) -> str:
    """`origin` is a module's file. That of a package stands for all the files in the package."""
    paths = [Path(origin)]
    if paths[0].name == "__init__.py":
        walk = os.walk(paths[0].parent, followlinks=True)
        paths = [Path(folder, name) for folder, _, names in walk for name in names]
    digest = hashlib.sha256()
    for path in sorted(path for path in paths if path.suffix == ".py"):
        digest.update(path.read_bytes())
    return digest.hexdigest()
