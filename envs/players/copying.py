"""Copying a user's objects many times.

`copy.deepcopy` would take longer than a deal does, would copy a network's weights, and would fail
on a lock. So an object is pickled once, with whatever its copies are to share left out, and that
pickle is loaded for each copy. No pickle ever leaves this module.
"""

import concurrent.futures
import contextlib
import copy
import copyreg
import io
import json
import logging
import pickle
import queue
import random
import sys
import threading
import types
import weakref
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.seeds import derive_seed

LARGE = 2**14  # bytes; anything smaller is quicker to copy than a few cards are to play
HUGE = 2**20  # bytes; anything larger is taken to be weights, until it is seen to change

PICKLE_PROTOCOL = 4
_NUMBERS = (type(None), bool, int, float)
_UNCHANGING = (*_NUMBERS, str, bytes, tuple, frozenset, type)
_PLAIN = (str, bytes, tuple, frozenset, list, dict, set, bytearray)
_GENERATORS: tuple[Any, ...] = (
    random.Random,
    np.random.Generator,
    np.random.RandomState,
    np.random.BitGenerator,
)
# Nothing that an agent learns of a game can be read back from any of these.
_INERT = (
    type, types.ModuleType, types.MappingProxyType, types.CodeType, property, weakref.ref,
    np.dtype, np.number, Rules, logging.Logger, logging.Handler, random.SystemRandom,
    type(threading.Lock()), type(threading.RLock()),
    threading.Condition, threading.Event, threading.Semaphore,
)  # fmt: skip
# These could be copied, but a copy would have nobody at its other end.
_CHANNELS = (queue.Queue, threading.Thread, concurrent.futures.Executor)


class HoldsNoGame:
    """The base of our own classes that keep nothing of any game, and so are never copied."""


class Template:
    """An object, ready to be copied.

    Args:
        original: Any object. Make the copies before anything changes it.
        shares: Whether the copies are to share some part of it, such as its weights.
        shares_our_agents: Whether they share any of our own agents that it holds.

    Attributes:
        shared: All that the copies share, with the classes and functions among it.
        connections: Those of them that cannot be copied, and yet may keep what they are told.
        generators: The original's random generators.
        size: About how many bytes each copy takes.
    """

    def __init__(
        self, original: Any, shares: Callable[[Any], bool], shares_our_agents: bool = True
    ) -> None:
        file = io.BytesIO()
        writer = _Writer(file, shares, shares_our_agents)
        writer.dump(original)
        self._pickle = file.getvalue()
        self.shared = writer.shared
        self.connections = writer.connections
        self.size = len(self._pickle) + writer.array_bytes
        self._places = writer.generators
        self.generators = [self.shared[place] for place in self._places]
        self._states = list(map(_state_of, self.generators))

    def copy(self, *purpose: int) -> Any:
        """A copy, with random generators of its own.

        Their streams follow from the original's and from `purpose`. Without any purpose, they go
        on from where the original's stand.
        """
        if not purpose:
            return self._with_generators([_clone_of_generator(one) for one in self.generators])
        seeds = [derive_seed(0, *start, *purpose) for start in enumerate(self._states)]
        return self._with_generators(list(map(_seeded, self.generators, seeds)))

    def copy_seeded_afresh(self) -> Any:
        """A copy whose generators always begin alike, wherever the original's stand."""
        return self._with_generators([_seeded(one, 0) for one in self.generators])

    def _with_generators(self, generators: list[Any]) -> Any:
        reader = _Reader(io.BytesIO(self._pickle))
        reader.shared = self.shared.copy()
        for place, generator in zip(self._places, generators, strict=True):
            reader.shared[place] = generator
        return reader.load()


def copy_for_a_job(agent: Any, seeded_afresh: bool = False) -> Any:
    """A copy of a whole agent but its weights; or the agent itself, if none can be made."""
    try:
        template = Template(agent, is_weights, shares_our_agents=False)
        return template.copy_seeded_afresh() if seeded_afresh else template.copy()
    except Exception:
        return agent


def is_weights(thing: Any) -> bool:
    is_array = isinstance(thing, np.ndarray) or is_tensor(thing)
    return is_array and (thing.nbytes >= HUGE or is_parameter(thing))


class _AsItIs(NamedTuple):
    """In a recipe for a copy: the original itself, and not a copy of it."""

    thing: Any


class _Reader(pickle.Unpickler):
    shared: list[Any]

    def persistent_load(self, place: int) -> Any:
        return self.shared[place]


class _Writer(pickle.Pickler):
    """`persistent_id` says what is shared, and `reducer_override` how the rest is copied."""

    def __init__(
        self, file: io.BytesIO, shares: Callable[[Any], bool], shares_our_agents: bool
    ) -> None:
        super().__init__(file, PICKLE_PROTOCOL)
        self._shares_our_agents = shares_our_agents
        self._shares = shares
        self._places: dict[int, int] = {}
        self._copied: set[int] = set()
        self.shared: list[Any] = []
        self.generators: list[int] = []  # their places in `shared`
        self.connections: list[Any] = []
        self.array_bytes = 0

    def persistent_id(self, thing: Any) -> int | None:
        kind = type(thing)
        if kind in _NUMBERS:
            return None
        if kind is _AsItIs:
            return self._place_of(thing.thing)
        if self._shares(thing) or (kind not in _PLAIN and self._is_never_copied(thing)):
            return self._place_of(thing)
        if kind is dict and type(thing.get("act")) is types.FunctionType:
            self._copied.add(id(thing["act"]))  # such a closure is the agent itself
        elif kind not in _PLAIN and is_generator(thing):
            if id(thing) not in self._places:
                self.generators.append(len(self.shared))
            return self._place_of(thing)
        if kind not in _UNCHANGING:
            self._copied.add(id(thing))
        return None

    def _place_of(self, thing: Any) -> int:
        place = self._places.setdefault(id(thing), len(self.shared))
        if place == len(self.shared):
            self.shared.append(thing)
        return place

    def _is_never_copied(self, thing: Any) -> bool:
        """A function is a callback, and is shared, unless it holds on to a part of the original."""
        if isinstance(thing, types.FunctionType):
            held = _held_by(thing)
            return not held or self._copied.isdisjoint(map(id, [thing, *held]))
        if isinstance(thing, types.BuiltinFunctionType):
            return id(thing.__self__) not in self._copied and not is_generator(thing.__self__)
        return is_inert(thing) or (self._shares_our_agents and is_our_agent(thing))

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, types.FunctionType):
            self._copied.update(map(id, _held_by(thing)))
            return _function_with, (_AsItIs(thing), thing.__closure__)
        if isinstance(thing, types.CellType):
            return types.CellType, (), contents_of(thing), None, None, _fill
        if isinstance(thing, types.MethodType):
            return types.MethodType, (thing.__func__, thing.__self__)
        if type(thing) is np.ndarray and not thing.dtype.hasobject:
            return self._array_recipe(thing)
        if is_tensor(thing) and not (thing.requires_grad and thing.is_leaf):
            return self._array_recipe(thing)
        with contextlib.suppress(Exception):  # a class says that it cannot be copied by raising
            if recipe := _usual_recipe(thing):
                return recipe
        self.connections.append(thing)
        return _itself, (_AsItIs(thing),)

    def _array_recipe(self, array: Any) -> Any:
        """For a tensor too. A view of another array stays a view of that one's copy."""
        base = base_of(array)
        if base is array:
            self.array_bytes += array.nbytes
            return (_clone_of_tensor if is_tensor(array) else copy.copy), (_AsItIs(array),)
        if is_tensor(array):
            offset = array.storage_offset() - base.storage_offset()
            return _view_of, (base, tuple(array.shape), array.stride(), offset)
        offset = array.ctypes.data - base.ctypes.data
        return np.ndarray, (array.shape, array.dtype, base, offset, array.strides)


def base_of(array: Any) -> Any:
    """The array or tensor of which this is a view, or else this one itself."""
    if is_tensor(array):
        base = array._base  # noqa: SLF001
        is_plain = base is not None and base.is_contiguous() and base.dtype == array.dtype
    else:
        base = array.base
        is_plain = type(base) is np.ndarray and base.flags.c_contiguous
    return base if is_plain else array


def _held_by(function: types.FunctionType) -> list[Any]:
    """The cells of a closure, and whatever in them could change."""
    cells = function.__closure__ or ()
    contents = [one for cell in cells for one in contents_of(cell)]
    return [*cells, *(one for one in contents if type(one) not in _UNCHANGING)]


def _usual_recipe(thing: Any) -> Any:
    """How the object's own class copies it, or None if it must not be copied."""
    if hasattr(type(thing), "__deepcopy__") and not isinstance(thing, np.ndarray):
        if copy.deepcopy(thing) is thing and hasattr(thing, "act"):
            return None
        generators = [one for one in getattr(thing, "__dict__", {}).values() if is_generator(one)]
        return _deep_copy, (_AsItIs(thing), list(map(id, generators)), generators)
    closes_something = hasattr(type(thing), "__del__") and not isinstance(thing, io.IOBase)
    if closes_something or isinstance(thing, _CHANNELS):
        return None
    registered = copyreg.dispatch_table.get(type(thing))
    recipe = registered(thing) if registered else thing.__reduce_ex__(PICKLE_PROTOCOL)
    if isinstance(recipe, str):  # the name of a global
        return _itself, (_AsItIs(thing),)
    if hasattr(type(thing), "__getattr__") and not hasattr(type(thing), "__setstate__"):
        # A wrapper would pass the search for `__setstate__` on to what it does not yet hold.
        return *(*recipe, None, None, None)[:5], _set_attributes
    return recipe


def is_inert(thing: Any) -> bool:
    if isinstance(thing, io.IOBase):  # a file that is only written to
        return thing.closed or not thing.readable() or thing in (sys.stdout, sys.stderr)
    return isinstance(thing, _INERT) or type(thing) is object


def is_our_agent(thing: Any) -> bool:
    """A user's subclass that has an `act` of its own is not."""
    act = getattr(thing, "act", None) if isinstance(thing, HoldsNoGame) else None
    return getattr(act, "__module__", "").startswith("lingerstone.")


# The steps of those recipes.


def _itself(thing: Any) -> Any:
    return thing


def _set_attributes(thing: Any, state: Any) -> None:
    for group in state if isinstance(state, tuple) else (state,):  # its __dict__, and its slots
        for name, value in (group or {}).items():
            object.__setattr__(thing, name, value)


def _deep_copy(thing: Any, ids: list[int], generators: list[Any]) -> Any:
    return copy.deepcopy(thing, dict(zip(ids, generators, strict=True)))


def contents_of(cell: types.CellType) -> tuple[Any, ...]:
    try:
        return (cell.cell_contents,)
    except ValueError:  # its variable has no value yet
        return ()


def _fill(cell: types.CellType, contents: tuple[Any, ...]) -> None:
    if contents:
        [cell.cell_contents] = contents


def _function_with(function: types.FunctionType, cells: Any) -> Any:
    twin = types.FunctionType(
        function.__code__, function.__globals__, function.__name__, function.__defaults__, cells
    )
    twin.__kwdefaults__ = function.__kwdefaults__
    vars(twin).update(vars(function))
    return twin


def _view_of(base: Any, shape: tuple[int, ...], strides: tuple[int, ...], offset: int) -> Any:
    return base.as_strided(shape, strides, base.storage_offset() + offset)


def _clone_of_tensor(tensor: Any) -> Any:
    return tensor.detach().clone()


# Torch's objects. If torch has not been imported, there are none.


def is_tensor(thing: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(thing, torch.Tensor)


def is_parameter(thing: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and issubclass(type(thing), torch.nn.Parameter)


def is_module(thing: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(thing, torch.nn.Module)


# Random generators: Python's, NumPy's and torch's.


def is_generator(thing: Any) -> bool:
    torch = sys.modules.get("torch")
    kinds = (*_GENERATORS, torch.Generator) if torch else _GENERATORS
    return issubclass(type(thing), kinds) and not isinstance(thing, random.SystemRandom)


def _state_of(generator: Any) -> int:
    """A number that depends on where a generator stands, and is the same in any process."""
    if isinstance(generator, random.Random):
        return hash(generator.getstate()[1])
    state: Any
    if isinstance(generator, np.random.RandomState):
        state = generator.get_state(legacy=False)
    elif isinstance(generator, _GENERATORS):
        state = getattr(generator, "bit_generator", generator).state
    else:
        return zlib.crc32(generator.get_state().numpy())
    return zlib.crc32(json.dumps(state, default=zlib.crc32).encode())


class _QuickRandomState(np.random.RandomState):
    """Seeding the usual kind takes as long as several deals do, so that waits until it is asked."""

    def seed(self, seed: Any = None) -> None:
        super().__init__(seed)


def _seeded(generator: Any, seed: int) -> Any:
    """A new generator of the same kind."""
    if isinstance(generator, np.random.Generator):
        return np.random.Generator(type(generator.bit_generator)(seed))
    if isinstance(generator, np.random.RandomState):
        return _QuickRandomState(np.random.PCG64(seed))
    if isinstance(generator, _GENERATORS):
        return type(generator)(seed)
    return type(generator)(generator.device).manual_seed(seed)


@contextlib.contextmanager
def luck_kept(holder: Any) -> Iterator[None]:
    """Afterwards, every random generator in this object stands where it did before."""
    with contextlib.ExitStack() as undo:
        with contextlib.suppress(Exception):  # it cannot be looked into
            for one in Template(holder, is_weights, shares_our_agents=False).generators:
                source = getattr(one, "bit_generator", one)
                if isinstance(source, np.random.BitGenerator):
                    undo.callback(setattr, source, "state", source.state)
                elif isinstance(source, random.Random):
                    undo.callback(source.setstate, source.getstate())
                else:
                    undo.callback(source.set_state, source.get_state())
        yield


def _clone_of_generator(generator: Any) -> Any:
    if isinstance(generator, _GENERATORS):
        return copy.deepcopy(generator)
    return type(generator)(generator.device).set_state(generator.get_state())
