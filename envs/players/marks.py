"""Telling whether a user's object has changed, by a checksum of all that it holds."""

import contextlib
import pickle
import sys
import types
import zlib
from typing import Any, NamedTuple

import numpy as np

from .copying import (
    LARGE,
    PICKLE_PROTOCOL,
    base_of,
    contents_of,
    is_generator,
    is_inert,
    is_module,
    is_our_agent,
    is_parameter,
    is_tensor,
)

# By `id`: each large array, so that one which several objects hold is read only once.
_Checksums = dict[int, tuple[np.ndarray, int]]


class Mark(NamedTuple):
    """It stays the same for as long as an object does. Drawing random numbers is no change."""

    checksum: int
    size: int  # in bytes; a network's parameter always counts as LARGE
    is_whole: bool  # or else a part cannot be read, as a connection cannot, and may change unseen


def marks_of(things: list[Any], read_arrays: bool = True) -> list[Mark]:
    """The mark of each of these objects. Without `read_arrays`, only the sizes are right."""
    checksums: _Checksums | None = {} if read_arrays else None
    marks = []
    for thing in things:
        marker = _Marker(checksums)
        with contextlib.suppress(Exception):  # what was read by then will have to do
            marker.dump(thing)
        marks.append(Mark(marker.checksum, marker.size, marker.is_whole))
    return marks


class _Marker(pickle.Pickler):
    """Pickles into a checksum. The pickle is never loaded, so any tuple will do as a recipe."""

    def __init__(self, checksums: _Checksums | None) -> None:
        super().__init__(self, PICKLE_PROTOCOL)
        self._checksums = checksums
        self.checksum = 0
        self.size = 0
        self.is_whole = True

    def write(self, content: Any) -> None:
        self.checksum = zlib.crc32(content, self.checksum)
        self.size += len(content)

    def reducer_override(self, thing: Any) -> Any:
        return NotImplemented if thing is tuple else self._recipe(thing)

    def _recipe(self, thing: Any) -> Any:
        if isinstance(thing, np.ndarray | np.generic) and not thing.dtype.hasobject:
            return tuple, (thing.shape, self._checksum_of(base_of(np.asarray(thing))))
        if is_parameter(thing):
            self.size += max(LARGE, thing.nbytes)
            return tuple, (id(thing), thing._version)  # noqa: SLF001
        if isinstance(thing, types.FunctionType):
            return tuple, (id(thing.__code__),), list(map(contents_of, thing.__closure__ or ()))
        if is_inert(thing) or is_our_agent(thing) or is_generator(thing):
            return tuple, (id(thing),)
        try:
            if is_tensor(thing):
                flat = base_of(thing).detach().cpu().contiguous().view(-1)
                return tuple, (flat.view(sys.modules["torch"].int8).numpy(),)
            recipe = thing.__reduce_ex__(PICKLE_PROTOCOL)
        except Exception:
            self.is_whole &= is_module(thing)
            contents = thing.state_dict() if is_module(thing) else getattr(thing, "__dict__", None)
            return tuple, (id(thing),), contents
        return (tuple, (recipe,)) if isinstance(recipe, str) else recipe

    def _checksum_of(self, array: np.ndarray) -> int:
        self.size += array.nbytes
        if self._checksums is None:
            return 0
        if id(array) in self._checksums:
            return self._checksums[id(array)][1]
        checksum = zlib.crc32(array.ravel(order="K").view(np.uint8).data)
        if array.nbytes >= LARGE:
            self._checksums[id(array)] = array, checksum  # held, so that its id is not reused
        return checksum
