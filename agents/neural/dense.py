"""The one operation that a network's layers need, written in vectors for LLVM."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from lingerstone.envs.engine.jit import intrinsic

FLOAT, WORD, INDEX = ir.FloatType(), ir.IntType(64), ir.IntType(32)


@intrinsic
def float_at(_context: Any, address: Any, index: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.load(builder.gep(builder.inttoptr(args[0], FLOAT.as_pointer()), [args[1]]))

    return types.float32(types.int64, types.int64), generate


@intrinsic
def address_of(_context: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        return builder.ptrtoint(data, WORD)

    return types.int64(array), generate


@intrinsic
def dense_block(
    _context: Any,
    shape: Any,
    out: Any,
    start: Any,
    inputs: Any,
    depth: Any,
    weights: Any,
    strides: Any,
) -> Any:
    """`out[row, :lanes] = start[row, :lanes] + inputs[row, :depth] @ weights[:depth, :lanes]`.

    `shape` is a constant `(rows, lanes, rectified)`, the arrays are addresses of float32, and
    `strides` has the bytes between the rows of `out` and `start`, the rows and columns of `inputs`,
    and the rows of `weights`. Each sum is made in one fixed order, whatever is worked out with it.
    """
    if not all(isinstance(one, types.IntegerLiteral) for one in shape):
        return None
    rows, lanes, rectified = (one.literal_value for one in shape)
    vector = ir.VectorType(FLOAT, lanes)

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> None:
        _, out, start, inputs, depth, weights, strides = args
        out_row, start_row, input_row, input_column, weight_row = cgutils.unpack_tuple(
            builder, strides
        )

        def at(address: Any, steps: Any, stride: Any, kind: Any) -> Any:
            offset = builder.mul(steps, stride)
            return builder.inttoptr(builder.add(address, offset), kind.as_pointer())

        kind = ir.FunctionType(vector, [vector] * 3)
        fused = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{lanes}f32")
        firsts = [
            builder.load(at(start, WORD(row), start_row, vector), align=4) for row in range(rows)
        ]
        sums = [cgutils.alloca_once_value(builder, first) for first in firsts]
        with cgutils.for_range(builder, depth) as loop:
            column = builder.load(at(weights, loop.index, weight_row, vector), align=4)
            for row, total in enumerate(sums):
                line = builder.add(inputs, builder.mul(WORD(row), input_row))
                value = builder.load(at(line, loop.index, input_column, FLOAT))
                one = builder.insert_element(vector(None), value, INDEX(0))
                spread = builder.shuffle_vector(one, one, ir.VectorType(INDEX, lanes)(None))
                builder.store(builder.call(fused, [spread, column, builder.load(total)]), total)
        for row, total in enumerate(sums):
            result = builder.load(total)
            if rectified:
                result = builder.select(
                    builder.fcmp_ordered(">", result, vector(None)), result, vector(None)
                )
            builder.store(result, at(out, WORD(row), out_row, vector), align=4)

    return types.void(shape, *[types.int64] * 5, types.UniTuple(types.int64, 5)), generate
