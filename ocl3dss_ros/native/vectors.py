"""Vector registers as Numba types, and the pointers that kernels work on. Nothing is checked."""

import operator
import platform
from collections.abc import Callable
from typing import Any, Protocol

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model


class Floats(Protocol):
    """A pointer to float32."""

    def __getitem__(self, index: int) -> float: ...
    def __setitem__(self, index: int, value: float) -> None: ...


class Ints(Protocol):
    """A pointer to int32."""

    def __getitem__(self, index: int) -> int: ...
    def __setitem__(self, index: int, value: int) -> None: ...


class Longs(Ints, Protocol):
    """A pointer to int64."""


_TARGET = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_FEATURES = _TARGET.split(",")


def _vector_unit() -> tuple[int, int]:
    """The floats in a register, and the registers, of the processor that Numba compiles for."""
    if "+avx512f" in _FEATURES:
        return 16, 32
    if "+avx" in _FEATURES:
        return 8, 16
    return 4, 32 if platform.machine() in ("aarch64", "arm64") else 16


LANES, REGISTERS = _vector_unit()
HAS_BFLOAT16 = LANES == 16 and "+avx512bf16" in _FEATURES
VECTOR = ir.VectorType(ir.FloatType(), LANES)
ZERO = ir.Constant(VECTOR, None)
FUSED = ["contract"]  # Lets LLVM fuse a multiply and an add where the processor can.


class VectorType(types.Type):
    """Numba's type for a register of `lanes` numbers."""

    def __init__(self, item: Any, lanes: int) -> None:
        self.item = item
        self.lanes = lanes
        super().__init__(f"vector of {lanes} {item}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    """Tells Numba how LLVM holds a VectorType."""

    def __init__(self, manager: Any, kind: VectorType) -> None:
        item = manager[kind.item].get_value_type()
        super().__init__(manager, kind, ir.VectorType(item, kind.lanes))


_vector = VectorType(types.float32, LANES)


def emit_load(builder: Any, pointer: Any, index: Any) -> Any:
    """Emit the code of `load`."""
    address = builder.bitcast(builder.gep(pointer, [index]), VECTOR.as_pointer())
    return builder.load(address, align=4)


def emit_store(builder: Any, pointer: Any, index: Any, value: Any) -> None:
    """Emit the code of `store`."""
    address = builder.bitcast(builder.gep(pointer, [index]), VECTOR.as_pointer())
    builder.store(value, address, align=4)


def emit_spread(builder: Any, value: Any) -> Any:
    """Emit the code of `spread`."""
    first = builder.insert_element(ZERO, value, ir.IntType(32)(0))
    lanes = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
    return builder.shuffle_vector(first, ZERO, lanes)


def _lowered(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, args: emit(builder, *args)


@intrinsic
def load(typing: Any, pointer: Any, index: Any) -> Any:
    """The vector that starts at that index."""
    return _vector(pointer, types.int64), _lowered(emit_load)


@intrinsic
def store(typing: Any, pointer: Any, index: Any, value: Any) -> Any:
    """Write a vector from that index on."""
    return types.void(pointer, types.int64, _vector), _lowered(emit_store)


@intrinsic
def spread(typing: Any, value: Any) -> Any:
    """The same number in every lane."""
    return _vector(types.float32), _lowered(emit_spread)


@intrinsic
def gated(typing: Any, value: Any, gate: Any) -> Any:
    """`value`, but 0 where gate <= 0. As in torch's ReLU, a NaN passes."""

    def emit(builder: Any, value: Any, gate: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<=", gate, ZERO), ZERO, value)

    return _vector(_vector, _vector), _lowered(emit)


@intrinsic
def maximum(typing: Any, left: Any, right: Any) -> Any:
    """The greater of the two in each lane."""

    def emit(builder: Any, left: Any, right: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", left, right), left, right)

    return _vector(_vector, _vector), _lowered(emit)


def _emit_shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
    return builder.shuffle_vector(first, second, mask)


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum of a vector's lanes."""

    def emit(builder: Any, value: Any) -> Any:
        while (half := value.type.count // 2) > 0:
            low = _emit_shuffle(builder, value, value, [*range(half)])
            high = _emit_shuffle(builder, value, value, [*range(half, 2 * half)])
            value = builder.fadd(low, high)
        return builder.extract_element(value, ir.IntType(32)(0))

    return types.float32(_vector), _lowered(emit)


@intrinsic
def transpose(
    typing: Any, source: Any, start: Any, step: Any, target: Any, at: Any, stride: Any
) -> Any:
    """Copy a square of LANES rows, transposed. Each matrix has its first index and row length."""

    def emit(builder: Any, source: Any, start: Any, step: Any, *to: Any) -> None:
        target, at, stride = to

        def index(first: Any, length: Any, row: int) -> Any:
            return builder.add(first, builder.mul(length, length.type(row)))

        rows = [emit_load(builder, source, index(start, step, row)) for row in range(LANES)]
        # Each round swaps one bit of the row's number with that bit of the lane's.
        for bit in (1 << power for power in range(LANES.bit_length() - 1)):
            low = [LANES + lane - bit if lane & bit else lane for lane in range(LANES)]
            high = [lane + bit for lane in low]
            for row in (row for row in range(LANES) if not row & bit):
                pair = rows[row], rows[row + bit]
                rows[row] = _emit_shuffle(builder, *pair, low)
                rows[row + bit] = _emit_shuffle(builder, *pair, high)
        for row, value in enumerate(rows):
            emit_store(builder, target, index(at, stride, row), value)

    whole = types.int64
    return types.void(source, whole, whole, target, whole, whole), _lowered(emit)


@intrinsic
def given(typing: Any, pointer: Any) -> Any:
    """Whether the caller passed a tensor rather than None."""
    return types.boolean(pointer), _lowered(lambda b, p: b.icmp_unsigned("!=", p, p.type(None)))


@intrinsic
def shifted(typing: Any, pointer: Any, count: Any) -> Any:
    """The pointer, `count` items on."""
    return pointer(pointer, types.int64), _lowered(lambda b, p, count: b.gep(p, [count]))


def _pointer_at(kind: Any, item: Any) -> Any:
    @intrinsic
    def at(typing: Any, address: Any) -> Any:
        emit = _lowered(lambda b, address: b.inttoptr(address, item.as_pointer()))
        return types.CPointer(kind)(types.int64), emit

    return at


floats_at = _pointer_at(types.float32, ir.FloatType())
ints_at = _pointer_at(types.int32, ir.IntType(32))


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def lanewise(typing: Any, left: Any, right: Any) -> Any:
        emit = _lowered(lambda b, *both: getattr(b, instruction)(*both, flags=FUSED))
        return _vector(_vector, _vector), emit

    @overload(operation)
    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares the signatures.
        if left == right == _vector:
            return lambda left, right: lanewise(left, right)
        return None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


def _quad_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Emit the address for `args`, which are a quad, a matrix, a row and a column."""
    kind = signature.args[1]
    matrix = context.make_array(kind)(context, builder, args[1])
    first = cgutils.get_item_pointer(context, builder, kind, matrix, args[2:])
    return builder.bitcast(first, args[0].type.as_pointer())


@intrinsic
def zero_quad(typing: Any, matrix: Any) -> Any:
    """A quad of zeros: a vector for four neighbours in the matrix's row, of its precision."""
    kind = VectorType(matrix.dtype, 4)
    return kind(matrix), lambda context, *_: context.get_constant_null(kind)


@intrinsic
def add_quad(typing: Any, quad: Any, matrix: Any, row: Any, column: Any) -> Any:
    """The sum of a quad and the four numbers at that row and column."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _quad_address(context, builder, signature, args)
        return builder.fadd(args[0], builder.load(address, align=4))

    return (quad(quad, matrix, types.intp, types.intp), emit) if matrix.layout == "C" else None


@intrinsic
def store_quad(typing: Any, quad: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Store a quad at that row and column."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[0], _quad_address(context, builder, signature, args), align=4)

    signature = types.void(quad, matrix, types.intp, types.intp)
    return (signature, emit) if matrix.layout == "C" else None
