"""Implicit GEMM: tiles are gathered straight into the products, whose sums are float32.

No two programs write to the same place, so there are no atomics and results repeat. Sizes that
change from scan to scan are not specialised on, or a new scan could cause a compilation.
"""

import triton
import triton.language as tl


@triton.jit(do_not_specialize=["volume"])
def convolve(
    x: tl.tensor,
    kernel: tl.tensor,
    out: tl.tensor,
    targets: tl.tensor,
    sources: tl.tensor,
    offsets: tl.tensor,
    counts: tl.tensor,
    volume: int,
    places: int,
    inputs: int,
    outputs: int,
    ROWS: tl.constexpr,
    INPUTS: tl.constexpr,
    OUTPUTS: tl.constexpr,
) -> None:
    """A program makes one tile of rows, for OUTPUTS channels. `places` is a multiple of ROWS."""
    tile = tl.program_id(0)
    place = tile * ROWS + tl.arange(0, ROWS)
    column = (tl.program_id(1) * OUTPUTS + tl.arange(0, OUTPUTS))[None, :]
    chunks = (inputs + INPUTS - 1) // INPUTS
    sums = tl.full((ROWS, OUTPUTS), 0, tl.float32)
    # One loop without a branch, so that the compiler can load ahead of the products.
    for step in range(tl.load(counts + tile) * chunks):
        k = tl.load(offsets + tile * volume + step // chunks).to(tl.int64)
        channel = step % chunks * INPUTS + tl.arange(0, INPUTS)
        across = channel[None, :]
        down = channel[:, None]
        source = tl.load(sources + k * places + place).to(tl.int64)[:, None]
        rows = tl.load(x + source * inputs + across, (source >= 0) & (across < inputs), 0.0)
        at = (k * inputs + down) * outputs + column
        weights = tl.load(kernel + at, (down < inputs) & (column < outputs), 0.0)
        sums = tl.dot(rows, weights, sums, input_precision="ieee")
    target = tl.load(targets + place).to(tl.int64)[:, None]
    tl.store(out + target * outputs + column, sums, (target >= 0) & (column < outputs))


@triton.jit(do_not_specialize=["slabs"])
def correlate(
    x: tl.tensor,
    grad: tl.tensor,
    out: tl.tensor,
    sources: tl.tensor,
    targets: tl.tensor,
    starts: tl.tensor,
    slabs: int,
    inputs: int,
    outputs: int,
    PAIRS: tl.constexpr,
    INPUTS: tl.constexpr,
    OUTPUTS: tl.constexpr,
) -> None:
    """A program makes one tile of out[k, slab] = x[sources].T @ grad[targets] over that slab."""
    part = tl.program_id(0)
    k = part // slabs
    slab = part % slabs
    channel = (tl.program_id(1) * INPUTS + tl.arange(0, INPUTS))[:, None]
    column = (tl.program_id(2) * OUTPUTS + tl.arange(0, OUTPUTS))[None, :]
    end = tl.load(starts + k + 1)
    sums = tl.full((INPUTS, OUTPUTS), 0, tl.float32)
    for first in range(tl.load(starts + k) + slab * PAIRS, end, slabs * PAIRS):
        pair = tl.arange(0, PAIRS).to(tl.int64) + first
        source = tl.load(sources + pair, pair < end, -1).to(tl.int64)[None, :]
        target = tl.load(targets + pair, pair < end, -1).to(tl.int64)[:, None]
        rows = tl.load(x + source * inputs + channel, (source >= 0) & (channel < inputs), 0.0)
        grads = tl.load(grad + target * outputs + column, (target >= 0) & (column < outputs), 0.0)
        sums = tl.dot(rows, grads, sums, input_precision="ieee")
    at = (part.to(tl.int64) * inputs + channel) * outputs + column
    tl.store(out + at, sums, (channel < inputs) & (column < outputs))
