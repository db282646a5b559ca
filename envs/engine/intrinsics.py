"""Ways to use memory that numba does not offer, such as many entries of an array at a time.

They assume a little-endian machine: the first entry of an int8 array is a word's lowest byte.
Compiled code calls an intrinsic without its first parameter, as in `read_word(row, start)`.
"""

from typing import Any

from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from .bits import CARDS, WORD
from .jit import intrinsic

BIT = ir.IntType(1)
BYTE = ir.IntType(8)
INT32 = ir.IntType(32)
CACHE_LINE_BYTES = 64
COPIED_AT_ONCE = 16
WIDE_PLANE = 64  # the entries that `write_wide_plane` overwrites


def _entry_pointer(
    context: Any, builder: Any, signature: Any, args: Any, pointee: Any, offset: int = 0
) -> Any:
    """For an intrinsic that takes `(row, start, ...)`: the address of `row[start + offset]`."""
    row, start = args[:2]
    data = context.make_array(signature.args[0])(context, builder, row).data
    entry = builder.gep(data, [builder.add(start, WORD(offset))])
    return builder.bitcast(entry, pointee.as_pointer())


@intrinsic
def address_of(_context: Any, array: Any) -> Any:
    """The address of an array's first entry."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.ptrtoint(context.make_array(array)(context, builder, args[0]).data, WORD)

    return types.int64(array), generate


@intrinsic
def read_word(_context: Any, row: Any, start: Any) -> Any:
    """Read the eight int8 entries from `row[start]` on as one integer."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_entry_pointer(context, builder, signature, args, WORD), align=1)

    return types.int64(row, types.int64), generate


@intrinsic
def write_word(_context: Any, row: Any, start: Any, word: Any) -> Any:
    """Write one integer over the eight int8 entries from `row[start]` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _entry_pointer(context, builder, signature, args, WORD), align=1)

    return types.void(row, types.int64, types.int64), generate


def _store_bits(builder: Any, bits: Any, target: Any, lanes: int) -> None:
    """Store so many of a word's lowest bits at an address, as a byte of 0 or 1 for each."""
    vector = ir.VectorType(BYTE, lanes)
    flags = builder.bitcast(builder.trunc(bits, ir.IntType(lanes)), ir.VectorType(BIT, lanes))
    pointer = builder.bitcast(target, vector.as_pointer())
    builder.store(builder.zext(flags, vector), pointer, align=1)


@intrinsic
def write_plane(_context: Any, row: Any, start: Any, cards: Any) -> Any:
    """Write a card set as 52 int8 zeros and ones, from `row[start]` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for first_card in (0, CARDS - 32):  # two vectors, which overlap
            target = _entry_pointer(context, builder, signature, args, BYTE, first_card)
            _store_bits(builder, builder.lshr(args[2], WORD(first_card)), target, lanes=32)

    return types.void(row, types.int64, types.int64), generate


@intrinsic
def write_wide_plane(_context: Any, row: Any, start: Any, cards: Any) -> Any:
    """A quicker `write_plane`, in one vector, which also overwrites the 12 entries that follow."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target = _entry_pointer(context, builder, signature, args, BYTE)
        _store_bits(builder, args[2], target, lanes=WIDE_PLANE)

    return types.void(row, types.int64, types.int64), generate


@intrinsic
def copy_entries(_context: Any, row: Any, start: Any, source: Any, source_start: Any) -> Any:
    """Copy COPIED_AT_ONCE int8 entries, from `source[source_start]` on, to `row[start]` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target = _entry_pointer(context, builder, signature, args, BYTE)
        data = context.make_array(signature.args[2])(context, builder, args[2]).data
        cgutils.raw_memcpy(builder, target, builder.gep(data, [args[3]]), WORD(COPIED_AT_ONCE), 1)

    return types.void(row, types.int64, source, types.int64), generate


@intrinsic
def copy_record(_context: Any, target: Any, source: Any) -> Any:
    """Copy one record, such as a state, over another of the same type."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> None:
        cgutils.raw_memcpy(builder, args[0], args[1], WORD(source.size), 1)

    return types.void(target, source), generate


def record_reader(dtype: Any) -> Any:
    """Make an intrinsic `read(address, index)`, for a record of the `dtype` array at an address.

    The record is not a copy, so the caller must keep the array alive.
    """
    record_type = from_dtype(dtype)

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        address, index = args
        entry = builder.add(address, builder.mul(index, WORD(record_type.size)))
        return builder.inttoptr(entry, context.get_value_type(record_type))

    def read(_context: Any, address: Any, index: Any) -> Any:
        return record_type(types.int64, types.int64), generate

    return intrinsic(read)


def _stack_allocator(entry_type: Any) -> Any:
    """Make an intrinsic `allocate(rows, columns)`, for a matrix on the stack, not yet filled in.

    It gives scratch space to helpers, which may not allocate otherwise. The sizes must be
    constants, and the matrix lasts only until the function that asked for it returns.
    """
    matrix_type = entry_type[:, ::1]
    entry_bytes = entry_type.bitwidth // 8

    def allocate(_context: Any, rows: Any, columns: Any) -> Any:
        if not all(isinstance(size, types.IntegerLiteral) for size in (rows, columns)):
            return None
        height = rows.literal_value
        width = columns.literal_value

        def generate(context: Any, builder: Any, _signature: Any, _args: Any) -> Any:
            data = cgutils.alloca_once(builder, context.get_data_type(entry_type), height * width)
            data.align = CACHE_LINE_BYTES
            matrix = context.make_array(matrix_type)(context, builder)
            shape = [WORD(height), WORD(width)]
            strides = [WORD(entry_bytes * width), WORD(entry_bytes)]
            populate_array(matrix, data, shape, strides, entry_bytes, meminfo=None)
            return matrix._getvalue()  # noqa: SLF001

        return matrix_type(rows, columns), generate

    return intrinsic(allocate)


stack_floats = _stack_allocator(types.float32)
stack_bytes = _stack_allocator(types.int8)
