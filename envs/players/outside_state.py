"""What the copies of an agent still share: the globals, class attributes and closures of its code.

Separate objects of the agent's class would share these too, so no copy can take them along.
"""

import builtins
import dis
import functools
import re
import sys
import sysconfig
import types
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .copying import contents_of, is_generator
from .marks import Mark, marks_of

_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_CODE = (type, types.FunctionType, types.ModuleType)
_LOADS = ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_ATTR", "LOAD_METHOD")
_ADDING = ("append", "add", "extend")
_STORES = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
_A_DEFAULT = "__defaults__"


def outside_state(agent: Any, code: Iterable[Any]) -> dict[str, Mark]:
    """The mark of each of the `outside_variables`, apart from random generators."""
    found = {name: one for name, one in outside_variables(agent, code).items() if not _is_luck(one)}
    return dict(zip(found, marks_of(list(found.values())), strict=True))


def _is_luck(value: Any) -> bool:
    return is_generator(getattr(value, "__self__", value) if callable(value) else value)


def outside_variables(agent: Any, code: Iterable[Any]) -> dict[str, Any]:
    """Each variable that some classes and functions can read by name.

    A constant is left out, and so is a log, which is only ever added to. A library's code is not
    followed, unless the agent's own class is in that library.
    """
    own_package = type(agent).__module__.partition(".")[0]
    variables: dict[str, Any] = {}
    names_read = {_A_DEFAULT}
    names_set: set[str] = set()
    followed = set()
    unread = list(code)
    while unread:
        holder = unread.pop()
        if id(holder) in followed or not _is_users(holder, own_package):
            continue
        followed.add(id(holder))
        if isinstance(holder, types.FunctionType):
            names_read |= _names_in(holder.__code__).read
            names_set |= _names_in(holder.__code__).assigned
        for name, value in _variables_of(holder, own_package):
            value = value.__func__ if isinstance(value, staticmethod | classmethod) else value
            if isinstance(value, property):
                unread.append(value.fget)
            elif isinstance(value, _CODE):
                unread.append(value)
            elif _is_data(value):
                variables[name] = value
                unread.append(type(value))
    changeable = {}
    for name, value in variables.items():
        own_name = name.split(".")[-1]
        if own_name in names_read and (own_name in names_set or not _is_constant(value)):
            changeable[name] = value
    return changeable


def _is_constant(value: Any) -> bool:
    if isinstance(value, tuple | frozenset):
        return all(map(_is_constant, value))
    return value is None or isinstance(value, int | float | str | range | re.Pattern)


def _is_data(value: Any) -> bool:
    if isinstance(value, types.MethodType | types.BuiltinFunctionType):
        value = value.__self__
    slots = types.MemberDescriptorType | types.GetSetDescriptorType
    return not isinstance(value, str | slots | types.ModuleType)


def _is_users(holder: Any, own_package: str) -> bool:
    if not isinstance(holder, _CODE):
        return False
    name = holder.__name__ if isinstance(holder, types.ModuleType) else holder.__module__ or ""
    package = name.partition(".")[0]
    if package == "lingerstone" or package in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package == own_package or not file.startswith(_LIBRARIES)


def _variables_of(holder: Any, own_package: str) -> Iterator[tuple[str, Any]]:
    if isinstance(holder, type):
        yield from (("", base) for base in holder.__bases__)
        yield from ((f"{holder.__name__}.{name}", one) for name, one in vars(holder).items())
    elif isinstance(holder, types.FunctionType):
        yield from _variables_of_function(holder, own_package)


def _variables_of_function(function: Any, own_package: str) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        yield from ((f"{function.__name__}.{name}", value) for value in contents_of(cell))
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    if changeable := [one for one in defaults if isinstance(one, list | dict | set)]:
        yield f"{function.__name__}.{_A_DEFAULT}", changeable
    names = _names_in(function.__code__)
    for name in sorted(names.globals - (vars(builtins).keys() - function.__globals__.keys())):
        value = function.__globals__.get(name)
        yield name, value
        if isinstance(value, types.ModuleType) and _is_users(value, own_package):
            members = sorted(vars(value).keys() & names.read)
            yield from ((f"{name}.{member}", vars(value)[member]) for member in members)


class _Names(NamedTuple):
    globals: frozenset[str]
    read: frozenset[str]  # of variables and attributes, apart from those that are only added to
    assigned: frozenset[str]


@functools.lru_cache(maxsize=1024)
def _names_in(code: types.CodeType) -> _Names:
    steps = list(dis.get_instructions(code))
    global_names = {step.argval for step in steps if step.opname.endswith("_GLOBAL")}
    read = {
        step.argval
        for index, step in enumerate(steps)
        if step.opname in _LOADS and not _is_added_to(step.argval, steps[index + 1 : index + 5])
    }
    assigned = {step.argval for step in steps if step.opname in _STORES}
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            inner = _names_in(constant)
            global_names |= inner.globals
            read |= inner.read
            assigned |= inner.assigned
    return _Names(frozenset(global_names), frozenset(read), frozenset(assigned))


def _is_added_to(name: str, after: list[dis.Instruction]) -> bool:
    """Whether the steps that follow the loading of a name are `name.append(...)` or `name += 1`."""
    is_stored_again = any(step.opname.startswith("STORE") and step.argval == name for step in after)
    return after[0].argval in _ADDING or (is_stored_again and after[1].argrepr == "+=")
