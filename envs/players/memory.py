"""Agents' memories, and keeping one for each seat of each game.

A memory has a row for each game that it belongs to. It is an array, a tensor or a list, or a tuple
or dict of memories. The arrays, tensors and lists in it are its *parts*.
"""

import copy
import functools
import hashlib
import itertools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from lingerstone.helpers.errors import InputError

from .copying import Template, is_generator, is_module, is_parameter, is_weights
from .copying import is_tensor as is_tensor

Memory: TypeAlias = Any  # None for an agent that has no memory
Part: TypeAlias = Any
Form: TypeAlias = Any  # a memory's keys and tuples, with a description in place of each part

# The two roles get different seeds. Otherwise the agent under study would be handed the very
# number from which a user's population draws the style of its rivals.
OPPONENT = b"memory"
SUBJECT = b"subject"  # the policy that is trained, or the agent that is measured

_UNCHANGING = frozenset((type(None), bool, int, float, str, bytes))


def map_parts(function: Callable[..., Any], memory: Memory, *others: Memory) -> Memory:
    """A memory of the same form, each part of which is `function(part, *parts_of_others)`."""
    if not isinstance(memory, (dict, tuple)):
        return function(memory, *others)
    if isinstance(memory, dict):
        return {
            key: map_parts(function, value, *(other[key] for other in others))
            for key, value in memory.items()
        }
    values = [map_parts(function, *group) for group in zip(memory, *others, strict=True)]
    is_named = hasattr(memory, "_fields")
    return type(memory)(*values) if is_named else tuple(values)


def parts_of(memory: Memory) -> Iterator[Part]:
    if isinstance(memory, dict | tuple):
        for value in memory.values() if isinstance(memory, dict) else memory:
            yield from parts_of(value)
    else:
        yield memory


def require_rows(memory: Memory, rows: int) -> None:
    """Refuse anything but a memory with this many rows."""
    for part in parts_of(memory):
        if isinstance(part, list):
            size = f"is a list of {len(part)}"
            fits = len(part) == rows
        elif isinstance(part, np.ndarray) or is_tensor(part):
            size = f"has shape {list(part.shape)}"
            fits = part.ndim > 0 and len(part) == rows
        else:
            raise InputError(
                "a memory is an array, tensor or list, or a tuple or dict of those, "
                f"not {type(part).__name__}"
            )
        if not fits:
            raise InputError(
                f"a memory has a row for each game, here {rows}, along its first axis, "
                f"but a part of this one {size}"
            )


def form_of(memory: Memory) -> Form:
    """Its keys, and the kind and shape of a row of each part."""
    return map_parts(_form_of_row, memory)


def _form_of_row(part: Part) -> Any:
    if isinstance(part, list):
        return "list"
    return _row_form(isinstance(part, np.ndarray), part.shape[1:])


@functools.lru_cache(maxsize=256)
def _row_form(is_array: bool, shape: tuple[int, ...]) -> str:
    return f"{'array' if is_array else 'tensor'} [{', '.join(['n', *map(str, shape)])}]"


def require_form(memory: Memory, form: Form) -> None:
    """Rows from different turns are put side by side, so they must all have the same form."""
    now = form_of(memory)
    if now != form:
        raise InputError(
            f"a memory must keep its form, but it was {form} and is now {now}; "
            "keep anything that grows in a list"
        )


def require_same_form(memory: Memory, before: Memory) -> None:
    require_form(memory, form_of(before))


def with_rows_apart(memory: Memory) -> Memory:
    """The memory, but with nothing shared by its rows as it would be in `[[]] * n`.

    Each row gets its own copy of every object in it, however deep that lies. Only weights, random
    generators and what cannot be copied, such as a connection, stay as they are.
    """
    templates: dict[int, Template] = {}

    def apart(value: Any) -> Any:
        if type(value) in _UNCHANGING:
            return value
        if type(value) in (list, tuple):
            return type(value)(map(apart, value))
        if type(value) is dict:
            return {key: apart(item) for key, item in value.items()}
        if type(value) is set or (type(value) is np.ndarray and not value.dtype.hasobject):
            return value.copy()
        if is_tensor(value):
            return value.clone()
        if id(value) not in templates:
            templates[id(value)] = Template(value, _is_for_all_rows)
        return templates[id(value)].copy()

    def part_apart(part: Part) -> Part:
        if type(part) is list:
            return list(map(apart, part))
        if isinstance(part, np.ndarray) and part.dtype == object:
            return np.fromiter(map(apart, part.flat), object).reshape(part.shape)
        return part

    return map_parts(part_apart, memory)


def _is_for_all_rows(thing: Any) -> bool:
    return is_weights(thing) or is_module(thing) or is_generator(thing)


def take_rows(memory: Memory, rows: np.ndarray) -> Memory:
    """A new memory of these rows. Its arrays are copies, and so lead to no other row."""

    def take(part: Part) -> Part:
        if isinstance(part, list):
            return [part[row] for row in rows.tolist()]
        if isinstance(part, np.ndarray):
            return part[rows]
        return part.index_select(0, _index_for(part, rows))

    return map_parts(take, memory)


def _index_for(tensor: Part, rows: np.ndarray) -> Part:
    """Indexing a tensor by an array is slower, and would wait for a GPU."""
    index = sys.modules["torch"].from_numpy(np.array(rows, np.int64))
    return index.to(tensor.device, non_blocking=True)


def each_row(memory: Memory, rows: int) -> Iterator[Memory]:
    """A new memory of one row for each of its rows."""
    if type(memory) is list:
        return ([row] for row in memory)
    return (take_rows(memory, row) for row in np.arange(rows)[:, None])


def join_rows(memories: Sequence[Memory]) -> Memory:
    """One memory with the rows of all of these, in order."""

    def join(*parts: Part) -> Part:
        if isinstance(parts[0], list):
            return [row for part in parts for row in part]
        parts = _in_one_type(parts)
        return sys.modules["torch"].cat(parts) if is_tensor(parts[0]) else np.concatenate(parts)

    return map_parts(join, *memories)


def _in_one_type(parts: tuple[Part, ...]) -> tuple[Part, ...]:
    """A memory may begin as integers and then be floats, as long as no number is changed by it."""
    dtypes = list(dict.fromkeys(part.dtype for part in parts))
    if len(dtypes) == 1:
        return parts
    if is_tensor(parts[0]):
        common = functools.reduce(sys.modules["torch"].promote_types, dtypes)
    else:
        common = np.result_type(*dtypes)
    converted = tuple(_as_type(part, common) for part in parts)
    changed = [
        (old, _as_type(new, old.dtype))
        for old, new in zip(parts, converted, strict=True)
        if old.dtype != common
    ]
    is_exact = all(((old == back) | (old != old)).all() for old, back in changed)  # NaN is kept
    has_become_float = _is_float(converted[0]) and not any(map(_is_float, parts))
    if has_become_float or not is_exact:
        raise InputError(
            f"a part of a memory is {dtypes[0]} at one turn and {dtypes[1]} at another, and no "
            "type holds both exactly; return it in the type that initial_memory gives it"
        )
    return converted


def _as_type(part: Part, dtype: Any) -> Part:
    return part.to(dtype) if is_tensor(part) else part.astype(dtype, copy=False)


def _is_float(part: Part) -> bool:
    return bool(part.is_floating_point() if is_tensor(part) else part.dtype.kind == "f")


def copy_of(memory: Memory) -> Memory:
    """A copy that an agent may change without changing the original."""
    templates: dict[int, Template] = {}

    def duplicate_row(row: Any) -> Any:
        if type(row) in _UNCHANGING or hasattr(row, "__deepcopy__"):
            return copy.deepcopy(row.detach() if is_tensor(row) else row)
        if id(row) not in templates:  # a search copies one row many times
            templates[id(row)] = Template(row, is_parameter)
        return templates[id(row)].copy()

    def duplicate(part: Part) -> Part:
        if isinstance(part, list):
            return list(map(duplicate_row, part))
        if is_tensor(part):
            return part.detach().clone()
        if part.dtype == object:
            return np.fromiter(map(duplicate_row, part.flat), object).reshape(part.shape)
        return part.copy()

    return None if memory is None else map_parts(duplicate, memory)


def memory_seeds(episode_seeds: np.ndarray, role: bytes) -> np.ndarray:
    """int64 `[n]`, each below 2**32: for an agent whose initial memory needs chance.

    An episode's seed gives away every card, and the engine's own mixing can be undone. So these
    are short pieces of a cryptographic hash. `role` is OPPONENT or SUBJECT.
    """
    digests = [
        hashlib.blake2b(seed.to_bytes(8, "little"), digest_size=4, person=role).digest()
        for seed in episode_seeds.tolist()
    ]
    return np.frombuffer(b"".join(digests), "<u4").astype(np.int64)


def fits_a_checkpoint(memory: Memory) -> bool:
    """Whether it is all numbers. A checkpoint never pickles, so it cannot hold a list's objects."""
    return all(
        is_tensor(part) or (isinstance(part, np.ndarray) and part.dtype.kind in "biuf")
        for part in parts_of(memory)
    )


def as_arrays(memory: Memory) -> dict[str, np.ndarray]:
    """The parts of a memory that fits a checkpoint, named by their numbers."""
    arrays = {}
    for number, part in enumerate(parts_of(_with_sorted_keys(memory))):
        if is_tensor(part):
            is_bfloat = part.dtype == sys.modules["torch"].bfloat16  # which NumPy does not have
            part = (part.float() if is_bfloat else part).detach().cpu().numpy()
        arrays[str(number)] = part.copy()
    return arrays


def from_arrays(arrays: Mapping[str, np.ndarray], like: Memory) -> Memory:
    """The reverse of `as_arrays`. `like` is any memory of the same form."""
    numbers = itertools.count()

    def load(example: Part) -> Part:
        array = np.array(arrays[str(next(numbers))])
        if not is_tensor(example):
            return array
        torch = sys.modules["torch"]
        tensor = torch.from_numpy(array).to(example.device)
        return tensor.to(torch.bfloat16) if example.dtype == torch.bfloat16 else tensor

    loaded = map_parts(load, _with_sorted_keys(like))
    return map_parts(lambda _example, part: part, like, loaded)


def _with_sorted_keys(memory: Memory) -> Memory:
    """An agent may list a dict's keys in any order, and the parts must keep their numbers."""
    if isinstance(memory, dict):
        return {key: _with_sorted_keys(memory[key]) for key in sorted(memory, key=repr)}
    if isinstance(memory, tuple):
        return tuple(map(_with_sorted_keys, memory))
    return memory


class MemoryBank:
    """Rows of one agent's memory, in numbered slots. It takes its form from the first rows kept.

    Attributes:
        contents: A memory with a row for each slot, or None while nothing has been kept.
    """

    def __init__(self) -> None:
        self.contents: Memory = None

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        def writable(part: Part) -> Part:  # an unpickled array may be read-only
            return part.copy() if isinstance(part, np.ndarray) else part

        self.contents = map_parts(writable, attributes["contents"])

    def recall(self, slots: np.ndarray) -> Memory:
        return take_rows(self.contents, slots)

    def recall_or_begin(
        self,
        slots: np.ndarray,
        begins: np.ndarray,
        episode_seeds: np.ndarray,
        first_memory: Callable[[np.ndarray], Memory],
        role: bytes,
    ) -> Memory:
        """A row for each slot: the one kept there, or where `begins` is true a first memory."""
        [beginning] = begins.nonzero()
        if not len(beginning):
            return self.recall(slots)
        first = first_memory(memory_seeds(episode_seeds[beginning], role))
        if len(beginning) == len(slots):
            return take_rows(first, np.arange(len(slots)))
        memory = self.recall(slots)
        require_same_form(first, memory)
        return map_parts(functools.partial(with_rows, beginning), memory, first)

    def keep(self, slots: np.ndarray, memory: Memory, capacity: int) -> None:
        """Store a row of `memory` in each of these slots, of which there are `capacity` in all."""

        def blank(part: Part) -> Part:
            if isinstance(part, list):
                return [None] * capacity
            shape = (capacity, *part.shape[1:])
            return part.new_zeros(shape) if is_tensor(part) else np.zeros(shape, part.dtype)

        if self.contents is None:
            self.contents = map_parts(blank, memory)
        require_same_form(memory, self.contents)
        self.contents = map_parts(functools.partial(with_rows, slots), self.contents, memory)


def with_rows(rows: np.ndarray, whole: Part, part: Part) -> Part:
    """`whole`, or a copy of it in a wider type, with `part` written into these rows."""
    if isinstance(part, list):
        for row, value in zip(rows.tolist(), part, strict=True):
            whole[row] = value
        return whole
    if whole.dtype != part.dtype:
        whole, part = _in_one_type((whole, part))
    if isinstance(part, np.ndarray):
        whole[rows] = part
    else:
        whole.index_copy_(0, _index_for(whole, rows), part.detach().to(whole))
    return whole
