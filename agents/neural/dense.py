"""The one operation that a network's layers need, a small matrix product, in LLVM's vectors.

A BLAS call costs more than a product this small, and its rounding may depend on the size of the
batch. Here each sum is made in one fixed order, so a position always gets the same result.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils

from lingerstone.envs.engine.jit import intrinsic

Address: TypeAlias = int  # of a float32 in memory

FLOAT_BYTES = 4
FLOAT = ir.FloatType()
# How many outputs are worked out together, as one vector. It is a power of two, or else LLVM would
# take each vector apart, float by float.
BLOCK = 16
VECTOR = ir.VectorType(FLOAT, BLOCK)
INT32 = ir.IntType(32)
INT64 = ir.IntType(64)


class Layer(NamedTuple):
    """A linear layer that lies in memory, and the range of its inputs that is to be used."""

    bias: Address  # [outputs]
    weights: Address  # [inputs, outputs]
    first_input: int
    end_input: int  # one past the last
    outputs: int


@intrinsic
def float_at(_context: Any, address: Any, index: Any) -> Any:
    """Entry `index` of the float32 array that starts at `address`."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.load(_pointer(builder, args[0], args[1], FLOAT))

    return types.float32(types.int64, types.int64), generate


def dense_block(rows: int, columns: int, relu: bool) -> Callable[..., Any]:
    """Make `block(layer, start, inputs, out)`, for compiled code to call.

    It works out `columns` of a Layer's outputs, from output `start` on, for the first `rows` rows
    of `inputs`. Both arrays are float32 and C-contiguous. In numpy's terms:

        used = slice(layer.first_input, layer.end_input)
        made = slice(start, start + columns)
        out[:rows, made] = bias[made] + inputs[:rows, used] @ weights[used, made]

    The block's size is fixed here so that its sums can stay in the processor's registers.
    `columns` is a multiple of BLOCK.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        layer = Layer(*cgutils.unpack_tuple(builder, args[0]))
        starts = [builder.add(args[1], INT64(offset)) for offset in range(0, columns, BLOCK)]
        input_rows = _row_addresses(context, builder, signature.args[2], args[2], rows)
        out_rows = _row_addresses(context, builder, signature.args[3], args[3], rows)

        biases = [_load_vector(builder, layer.bias, start) for start in starts]
        sums = [[cgutils.alloca_once_value(builder, bias) for bias in biases] for _ in range(rows)]
        with cgutils.for_range(builder, layer.end_input, start=layer.first_input) as loop:
            first = builder.mul(loop.index, layer.outputs)
            entries = [builder.add(first, start) for start in starts]
            weights = [_load_vector(builder, layer.weights, entry) for entry in entries]
            for row, totals in zip(input_rows, sums, strict=True):
                value = builder.load(_pointer(builder, row, loop.index, FLOAT))
                for part, total in zip(weights, totals, strict=True):
                    builder.store(_multiply_add(builder, value, part, builder.load(total)), total)

        for row, totals in zip(out_rows, sums, strict=True):
            for start, total in zip(starts, totals, strict=True):
                result = builder.load(total)
                if relu:
                    zeros = VECTOR(None)
                    result = builder.select(builder.fcmp_ordered(">", result, zeros), result, zeros)
                builder.store(result, _pointer(builder, row, start, VECTOR), align=FLOAT_BYTES)

    def block(_context: Any, layer: Any, start: Any, inputs: Any, out: Any) -> Any:
        return types.void(layer, types.int64, inputs, out), generate

    return intrinsic(block)


def _pointer(builder: Any, address: Any, index: Any, kind: Any) -> Any:
    """A pointer to a value of LLVM type `kind`, which starts `index` floats after `address`."""
    first = builder.inttoptr(address, FLOAT.as_pointer())
    return builder.bitcast(builder.gep(first, [index]), kind.as_pointer())


def _load_vector(builder: Any, address: Any, index: Any) -> Any:
    return builder.load(_pointer(builder, address, index, VECTOR), align=FLOAT_BYTES)


def _row_addresses(context: Any, builder: Any, array_type: Any, value: Any, rows: int) -> list[Any]:
    array = context.make_array(array_type)(context, builder, value)
    first = builder.ptrtoint(array.data, INT64)
    row_bytes = builder.extract_value(array.strides, 0)
    return [builder.add(first, builder.mul(INT64(row), row_bytes)) for row in range(rows)]


def _multiply_add(builder: Any, value: Any, weights: Any, total: Any) -> Any:
    """`value * weights + total`, for one float and two vectors."""
    in_first_place = builder.insert_element(VECTOR(None), value, INT32(0))
    all_from_first = ir.VectorType(INT32, BLOCK)(None)
    repeated = builder.shuffle_vector(in_first_place, in_first_place, all_from_first)
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(VECTOR, [VECTOR] * 3), f"llvm.fmuladd.v{BLOCK}f32"
    )
    return builder.call(function, [repeated, weights, total])
