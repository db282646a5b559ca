"""Two operations on rows of float32, in LLVM's vectors, which numba would not use for a sum.

Each takes `size`, the number of entries to use, which must be a multiple of LANES. The sums are
made in one fixed order, so a result does not depend on the processor.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from lingerstone.envs.engine.jit import intrinsic

LANES = 8
VECTOR = ir.VectorType(ir.FloatType(), LANES)
INT32 = ir.IntType(32)
FLOAT_BYTES = 4


def _vectors(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    """A pointer to a contiguous array's entries, taken LANES at a time."""
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(data, VECTOR.as_pointer())


def _load(builder: Any, vectors: Any, index: Any) -> Any:
    return builder.load(builder.gep(vectors, [index]), align=FLOAT_BYTES)


@intrinsic
def dot(_context: Any, first: Any, second: Any, size: Any) -> Any:
    """`first[:size] @ second[:size]`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = _vectors(context, builder, signature.args[0], args[0])
        second = _vectors(context, builder, signature.args[1], args[1])
        sums = cgutils.alloca_once_value(builder, VECTOR(None))
        with cgutils.for_range(builder, builder.udiv(args[2], args[2].type(LANES))) as loop:
            pair = _load(builder, first, loop.index), _load(builder, second, loop.index)
            builder.store(builder.fadd(builder.load(sums), builder.fmul(*pair)), sums)

        parts = [builder.extract_element(builder.load(sums), INT32(lane)) for lane in range(LANES)]
        while len(parts) > 1:  # in pairs, which the processor can add side by side
            half = len(parts) // 2
            parts = list(map(builder.fadd, parts[:half], parts[half:]))
        return parts[0]

    return types.float32(first, second, types.int64), generate


@intrinsic
def add_scaled(_context: Any, total: Any, scale: Any, row: Any, size: Any) -> Any:
    """`total[:size] += scale * row[:size]`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        total = _vectors(context, builder, signature.args[0], args[0])
        row = _vectors(context, builder, signature.args[2], args[2])
        scale = VECTOR(None)
        for lane in range(LANES):
            scale = builder.insert_element(scale, args[1], INT32(lane))
        with cgutils.for_range(builder, builder.udiv(args[3], args[3].type(LANES))) as loop:
            scaled = builder.fmul(scale, _load(builder, row, loop.index))
            added = builder.fadd(_load(builder, total, loop.index), scaled)
            builder.store(added, builder.gep(total, [loop.index]), align=FLOAT_BYTES)

    return types.void(total, types.float32, row, types.int64), generate
