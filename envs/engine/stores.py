"""Reading and writing int8 arrays many entries at a time, on a little-endian machine."""

from typing import Any

from llvmlite import ir
from numba import types

from .bits import CARDS
from .jit import intrinsic

BYTE, WORD = ir.IntType(8), ir.IntType(64)


def _pointer(
    context: Any, builder: Any, signature: Any, args: Any, kind: Any, skip: int = 0
) -> Any:
    """To the entry `args[1] + skip` of the array `args[0]`, as a pointer to `kind`."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [builder.add(args[1], WORD(skip))]), kind.as_pointer())


@intrinsic
def read_word(_context: Any, row: Any, start: Any) -> Any:
    """Eight entries as one integer."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, args, WORD), align=1)

    return types.int64(row, types.int64), generate


@intrinsic
def write_word(_context: Any, row: Any, start: Any, word: Any) -> Any:
    """One integer as eight entries."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _pointer(context, builder, signature, args, WORD), align=1)

    return types.void(row, types.int64, types.int64), generate


@intrinsic
def write_plane(_context: Any, row: Any, start: Any, cards: Any) -> Any:
    """A card set as 52 zeros and ones."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        lanes = range(32)
        vector = ir.VectorType(BYTE, len(lanes))
        source = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), [n // 8 for n in lanes])
        bit = ir.Constant(vector, [1 << lane % 8 for lane in lanes])
        for first in (0, CARDS - len(lanes)):  # two vector stores that overlap
            octets = builder.bitcast(builder.lshr(args[2], WORD(first)), ir.VectorType(BYTE, 8))
            spread = builder.shuffle_vector(octets, octets, source)
            flags = builder.icmp_unsigned("==", builder.and_(spread, bit), bit)
            target = _pointer(context, builder, signature, args, vector, first)
            builder.store(builder.zext(flags, vector), target, align=1)

    return types.void(row, types.int64, types.int64), generate
