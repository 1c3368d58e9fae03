"""The two innermost loops, each generated for a tile of sums that stays in registers."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ....native.vectors import (
    FUSED,
    HAS_BFLOAT16,
    LANES,
    VECTOR,
    ZERO,
    emit_load,
    emit_spread,
    emit_store,
)

_LONG = ir.IntType(64)
_Tile = list[list[Any]]


def _add_product(builder: Any, total: Any, left: Any, right: Any) -> Any:
    return builder.fadd(total, builder.fmul(left, right, flags=FUSED), flags=FUSED)


def _add_two_products(builder: Any, total: Any, left: Any, right: Any) -> Any:
    """Emit a dot product. Each lane of the factors holds two bfloat16. The sum is float32."""
    words = ir.VectorType(ir.IntType(32), LANES)
    kind = ir.FunctionType(VECTOR, [VECTOR, words, words])
    dot = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx512bf16.dpbf16ps.512")
    return builder.call(dot, [total, builder.bitcast(left, words), builder.bitcast(right, words)])


def _sum_outer_products(
    builder: Any,
    tile: _Tile,
    steps: Any,
    operands: Callable[[Any], tuple[list[Any], Any]],
    add: Callable[..., Any] = _add_product,
) -> _Tile:
    """Emit a tile's loop. At each step, `operands` points to a number a row and to the vectors."""
    sums = [[cgutils.alloca_once_value(builder, value) for value in row] for row in tile]
    with cgutils.for_range(builder, steps) as loop:
        numbers, start = operands(loop.index)
        vectors = [emit_load(builder, start, _LONG(v * LANES)) for v in range(len(tile[0]))]
        for row, number in zip(sums, numbers, strict=True):
            factor = emit_spread(builder, builder.load(number))
            for total, vector in zip(row, vectors, strict=True):
                builder.store(add(builder, builder.load(total), factor, vector), total)
    return [[builder.load(total) for total in row] for row in sums]


def _row(builder: Any, matrix: Any, width: Any, rows: Any, pair: Any) -> Any:
    row = builder.sext(builder.load(builder.gep(rows, [pair])), _LONG)
    return builder.gep(matrix, [builder.mul(row, width)])


def product_tile(height: int, vectors: int) -> Any:
    """out[targets[i]] += x[sources[i]] @ panel for i < count, `height` pairs at a time.

    The last argument says whether each word of x and panel holds two channels in bfloat16.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        *args, is_bfloat16 = args
        if not HAS_BFLOAT16:
            emit_with(builder, args, _add_product)
            return
        with builder.if_else(cgutils.is_true(builder, is_bfloat16)) as branches:
            for branch, add in zip(branches, (_add_two_products, _add_product), strict=True):
                with branch:
                    emit_with(builder, args, add)

    def emit_with(builder: Any, args: Any, add: Callable[..., Any]) -> None:
        x, inputs, sources, out, outputs, targets, count, panel = args
        last = builder.sub(count, _LONG(1))
        with cgutils.for_range_slice(builder, _LONG(0), count, _LONG(height)) as (first, _):
            # A short tile repeats its last pair, which only stores the same sums twice.
            pairs = [builder.add(first, _LONG(r)) for r in range(height)]
            pairs = [builder.select(builder.icmp_signed("<", p, last), p, last) for p in pairs]
            reads = [_row(builder, x, inputs, sources, pair) for pair in pairs]
            writes = [_row(builder, out, outputs, targets, pair) for pair in pairs]
            lanes = [_LONG(v * LANES) for v in range(vectors)]

            def operands(channel: Any) -> tuple[list[Any], Any]:
                weights = builder.gep(panel, [builder.mul(channel, _LONG(vectors * LANES))])
                return [builder.gep(row, [channel]) for row in reads], weights

            tile = [[emit_load(builder, row, lane) for lane in lanes] for row in writes]
            tile = _sum_outer_products(builder, tile, inputs, operands, add)
            for row, sums in zip(writes, tile, strict=True):
                for lane, total in zip(lanes, sums, strict=True):
                    emit_store(builder, row, lane, total)

    return _intrinsic(emit)


def gradient_tile(height: int, vectors: int) -> Any:
    """panel += x[sources].T @ grad[targets] over `count` pairs, `height` channels at a time.

    The last argument is the panel's stride.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        x, inputs, sources, grad, outputs, targets, count, panel, stride = args
        with cgutils.for_range_slice(builder, _LONG(0), inputs, _LONG(height)) as (first, _):
            channels = builder.gep(x, [first])

            def operands(pair: Any) -> tuple[list[Any], Any]:
                row = _row(builder, channels, inputs, sources, pair)
                numbers = [builder.gep(row, [_LONG(r)]) for r in range(height)]
                return numbers, _row(builder, grad, outputs, targets, pair)

            tile = _sum_outer_products(builder, [[ZERO] * vectors] * height, count, operands)
            for r, sums in enumerate(tile):
                row = builder.gep(panel, [builder.mul(builder.add(first, _LONG(r)), stride)])
                for v, total in enumerate(sums):
                    lane = _LONG(v * LANES)
                    total = builder.fadd(emit_load(builder, row, lane), total)
                    emit_store(builder, row, lane, total)

    return _intrinsic(emit)


def _intrinsic(emit: Callable[..., None]) -> Any:
    """tile(x, its width, its rows, another matrix, its width, its rows, count, panel, option)."""
    floats = types.CPointer(types.float32)
    ints = types.CPointer(types.int32)
    size = types.int64
    signature = types.void(floats, size, ints, floats, size, ints, size, floats, size)

    @intrinsic
    def tile(
        typing: Any, a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any, h: Any, i: Any
    ) -> Any:
        return signature, emit

    return tile
