"""Fixed-width vectors of unsigned integers for Numba kernels.

Numba vectorizes simple loops, but cannot keep a vector in registers across an inner loop. These
intrinsics emit generic LLVM vectors, which compile for any processor. Offsets count elements from
the start of a contiguous array, and are not bounds-checked.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDE_BYTES = 256  # half of the registers of AVX2 or NEON
PLANE_BITS = 256
PLANE_WORDS = PLANE_BITS // 64
DIGIT_COUNT = 5  # bit planes of a carry-save counter
ADDEND_COUNT = 2**DIGIT_COUNT
COUNTER_WORDS = (DIGIT_COUNT + 1) * PLANE_WORDS

type Intrinsic = tuple[Any, Callable[..., Any]]  # a Numba signature and its code generator


class Vector(types.Type):
    """The Numba type of `lane_count` integers of type `dtype`."""

    def __init__(self, dtype: Any, lane_count: int) -> None:
        self.dtype = dtype
        self.lane_count = lane_count
        super().__init__(name=f"Vector({dtype}, {lane_count})")


def _get_llvm_type(bit_width: int, lane_count: int) -> Any:
    return ir.VectorType(ir.IntType(bit_width), lane_count)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, _get_llvm_type(vector.dtype.bitwidth, vector.lane_count))


def _emit_pointer(
    context: Any, builder: Any, signature: Any, args: Any, pointee: Any, position: int = 0
) -> Any:
    """Return a pointer into the array at `position` in `args`, whose offset follows it."""
    array = context.make_array(signature.args[position])(context, builder, args[position])
    return builder.bitcast(builder.gep(array.data, [args[position + 1]]), pointee.as_pointer())


def _emit_load(builder: Any, pointer: Any, index: int) -> Any:
    return builder.load(builder.gep(pointer, [ir.IntType(32)(index)]), align=1)


def _emit_stores(builder: Any, pointer: Any, vectors: list[Any]) -> None:
    for index, vector in enumerate(vectors):
        builder.store(vector, builder.gep(pointer, [ir.IntType(32)(index)]), align=1)


def _emit_call(builder: Any, operation: str, result_type: Any, *operands: Any) -> Any:
    vector = operands[0].type
    name = f"llvm.{operation}.v{vector.count}i{vector.element.width}"
    function_type = ir.FunctionType(result_type, [vector] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, operands)


def _define_load(vector: Vector, array: Any, *other_arguments: Any) -> Intrinsic:
    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _emit_pointer(context, builder, signature, args, context.get_value_type(vector))
        return builder.load(pointer, align=1)

    return vector(array, types.intp, *other_arguments), emit_code


@intrinsic(prefer_literal=True)
def load_vector(_: Any, array: Any, offset: Any, lane_count: Any) -> Intrinsic:
    """Load `lane_count` elements, which must be a compile-time constant."""
    return _define_load(Vector(array.dtype, lane_count.literal_value), array, lane_count)


@intrinsic
def load_wide_vector(_: Any, array: Any, offset: Any) -> Intrinsic:
    """Load `WIDE_BYTES` bytes."""
    return _define_load(Vector(array.dtype, 8 * WIDE_BYTES // array.dtype.bitwidth), array)


@intrinsic
def store_vector(_: Any, array: Any, offset: Any, vector: Any) -> Intrinsic:
    """Store every lane of `vector`."""

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _emit_pointer(context, builder, signature, args, args[2].type)
        builder.store(args[2], pointer, align=1)

    return types.void(array, types.intp, vector), emit_code


def _define_binary_operation(emit_operation: Callable[[Any, Any, Any], Any]) -> Any:
    """Return a lane-wise intrinsic. Its second operand may be an integer, which is broadcast."""

    def apply_operation(_: Any, first: Any, second: Any) -> Intrinsic:
        is_scalar = not isinstance(second, Vector)

        def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            left, right = args
            if is_scalar:
                zeros = ir.Constant(left.type, None)
                scalar = context.cast(builder, right, second, first.dtype)
                right = builder.insert_element(zeros, scalar, ir.IntType(32)(0))
                lane_indices = ir.Constant(_get_llvm_type(32, first.lane_count), None)
                right = builder.shuffle_vector(right, zeros, lane_indices)
            return emit_operation(builder, left, right)

        return first(first, second), emit_code

    return intrinsic(apply_operation)


def _define_llvm_operation(name: str) -> Any:
    return _define_binary_operation(lambda builder, a, b: _emit_call(builder, name, a.type, a, b))


# Named like NumPy's functions.
minimum = _define_llvm_operation("umin")
add_saturating = _define_llvm_operation("uadd.sat")
bitwise_and = _define_binary_operation(ir.IRBuilder.and_)
bitwise_or = _define_binary_operation(ir.IRBuilder.or_)
bitwise_xor = _define_binary_operation(ir.IRBuilder.xor)


@intrinsic
def is_nonzero(_: Any, vector: Any) -> Intrinsic:
    """Return whether any bit of `vector` is set."""

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        union = _emit_call(builder, "vector.reduce.or", args[0].type.element, args[0])
        return builder.icmp_unsigned("!=", union, union.type(0))

    return types.boolean(vector), emit_code


@intrinsic
def transpose_bits(_: Any, planes: Any, plane_offset: Any, values: Any, offset: Any) -> Intrinsic:
    """Store the bit planes of `PLANE_BITS` elements of `values`, least significant first.

    The elements are permuted, in the same way in every plane.
    """
    width = values.dtype.bitwidth
    row_type = _get_llvm_type(64, PLANE_WORDS)

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> None:
        source = _emit_pointer(context, builder, signature, args, row_type, 2)
        rows = [_emit_load(builder, source, index) for index in range(width)]
        # Transpose width × width bit matrices by swapping ever larger off-diagonal blocks.
        for size in (2**level for level in range(width.bit_length() - 1)):
            shift = row_type([size] * row_type.count)
            mask = row_type([(2**64 - 1) // (2**size + 1)] * row_type.count)  # 0x55…, 0x33…, 0x0f…
            for upper in (index for index in range(width) if not index & size):
                shifted = builder.lshr(rows[upper], shift)
                difference = builder.and_(builder.xor(shifted, rows[upper + size]), mask)
                rows[upper] = builder.xor(rows[upper], builder.shl(difference, shift))
                rows[upper + size] = builder.xor(rows[upper + size], difference)
        _emit_stores(builder, _emit_pointer(context, builder, signature, args, row_type), rows)

    return types.void(planes, types.intp, values, types.intp), emit_code


@intrinsic(prefer_literal=True)
def accumulate_common_bits(
    _: Any,
    counters: Any,
    counter_offset: Any,
    first: Any,
    first_offset: Any,
    second: Any,
    second_offset: Any,
    stride: Any,
) -> Intrinsic:
    """Add the bits set in both planes of `ADDEND_COUNT` pairs, `stride` planes apart, to a counter.

    This is the Harley-Seal population count: carry-save adders leave one population count per
    call, so it matters little whether the processor has a vector instruction for it. A counter has
    `DIGIT_COUNT` bit planes of weights 1, 2, 4, ..., then `PLANE_WORDS` integers of weight
    `ADDEND_COUNT`. `stride` must be a compile-time constant.
    """
    plane_type = _get_llvm_type(64, PLANE_WORDS)

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> None:
        counter, *operands = (
            _emit_pointer(context, builder, signature, args, plane_type, position)
            for position in (0, 2, 4)
        )
        *digits, overflow = (_emit_load(builder, counter, i) for i in range(DIGIT_COUNT + 1))

        def emit_carry(level: int, index: int) -> Any:
            """Add 2**level addends from `index` to the digits below `level`; return the carry."""
            if level == 0:
                offset = index * stride.literal_value
                return builder.and_(*(_emit_load(builder, pointer, offset) for pointer in operands))
            a = emit_carry(level - 1, index)
            b = emit_carry(level - 1, index + 2 ** (level - 1))
            parity, digit = builder.xor(a, b), digits[level - 1]
            digits[level - 1] = builder.xor(parity, digit)
            return builder.or_(builder.and_(a, b), builder.and_(parity, digit))

        carry_counts = _emit_call(builder, "ctpop", plane_type, emit_carry(DIGIT_COUNT, 0))
        _emit_stores(builder, counter, [*digits, builder.add(overflow, carry_counts)])

    offset = types.intp
    return types.void(counters, offset, first, offset, second, offset, stride), emit_code


@intrinsic
def count_set_bits(_: Any, word: Any) -> Intrinsic:
    """Return the population count of a 64-bit integer."""
    return word(word), lambda context, builder, signature, args: builder.ctpop(args[0])
