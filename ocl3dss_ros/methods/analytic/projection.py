"""The seeded random layer of rectified units, each of which reads a few descriptors."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.scan import Array
from ...core.seeds import keyed_rng
from ...features.extractor import COLOUR, INTENSITY, UNIT, FeatureRows
from ...native.kernels import kernel
from ...native.threads import each
from ...native.vectors import LANES, Floats, Ints, floats_at, gated, ints_at, load, spread, store

SCALE = 16  # What stands for 1 in a unit's output. Learning rounds it, so that sums are exact.
HIGHEST_OUTPUT = 127
GAIN_DEVIATION = 0.5  # With four inputs of about 1, a unit's sum is about 1 too.
_LEARNED_SHARE = 0.5  # Of the inputs for geometry that read a backbone instead, however wide.
_VOXELS_A_THREAD = 4096

# Three registers of voxels by three classes leave AVX2 enough registers for the factors.
TILE = 3 * LANES
_CLASSES_AT_ONCE = 3
_UNITS_AT_ONCE = 128


class Projection(NamedTuple):
    """The random weights of one layer's units."""

    inputs: Array  # Six descriptors a unit.
    gains: Array  # Their six weights, and a bias.

    def features(self, values: Array) -> Array:
        """The outputs: a row a unit, and a column for each column of descriptors."""
        features = np.empty((len(self.inputs), values.shape[1]), np.float32)
        _features(np.ascontiguousarray(values), self.inputs, self.gains, features)
        return features

    def for_tiles(self) -> tuple[Array, Array]:
        """Where each input lies in a tile, and the gains."""
        return (self.inputs * TILE).astype(np.int32), np.ascontiguousarray(self.gains)

    def scores(self, values: Array, heads: Sequence[Array], threads: int, width: int = 4) -> Array:
        """The stacked `head.T @ features` of all heads, without holding the features.

        A short head reads only the first units. A unit reads its first `width` inputs: 4 or 6.
        """
        step = _CLASSES_AT_ONCE
        blocks = [head[:, k : k + step] for head in heads for k in range(0, head.shape[1], step)]
        depths = np.array([len(block) for block in blocks])
        padded = np.zeros((len(blocks), depths.max(), step), np.float32)
        class_rows: list[int] = []  # The rows of the result that are no padding.
        for number, block in enumerate(blocks):
            padded[number, : len(block), : block.shape[1]] = block
            class_rows += range(number * step, number * step + block.shape[1])
        layer = *self.for_tiles(), self.gains[:, 4:width].any(axis=1)

        scores = np.empty((len(class_rows), values.shape[1]), np.float32)

        def score(start: int, stop: int) -> None:
            buffers = tuple(map(tile_buffer, (len(values), _UNITS_AT_ONCE, len(blocks) * step)))
            stacked = padded, depths, np.array(class_rows)
            _scores(values, start, stop, layer, stacked, buffers, scores)

        in_parts(score, values.shape[1], threads)
        return scores


def in_parts(work: Callable[[int, int], None], count: int, threads: int) -> None:
    """Work on ranges of that many voxels, side by side."""
    # The two layers are seldom the same size, so each may use every thread for this step.
    parts = min(threads, count // _VOXELS_A_THREAD + 1)
    ends = [count * part // parts for part in range(parts + 1)]
    each(lambda part: work(ends[part], ends[part + 1]), range(parts), parts)


class Units(NamedTuple):
    """Some units, and the channel that each needs: 0 for one that reads only geometry."""

    projection: Projection
    channels: Array

    def take(self, indices: Array) -> "Units":
        inputs, gains = self.projection
        return Units(Projection(inputs[indices], gains[indices]), self.channels[indices])

    def reading(self, channels: int) -> Array:
        """The indices of the units that need no others than these channels."""
        return np.flatnonzero(self.channels & channels == self.channels)

    def outputs(self, values: Array) -> Array:
        """The rounded outputs: a row a unit, and a column for each sample's row of `values`."""
        outputs = self.projection.features(values.T.astype(np.float32, order="C"))
        return np.minimum(np.rint(outputs, out=outputs), HIGHEST_OUTPUT, out=outputs)


class RandomLayer(NamedTuple):
    """One layer's draws. Which of them its units use depends on the channels that were learned."""

    inputs: Array  # For each unit: its descriptors of geometry, one of intensity, two of colour.
    gains: Array  # A weight for each of the first, and a bias.

    @classmethod
    def draw(
        cls, seed: int, is_ground: bool, rows: FeatureRows, size: int, width: int
    ) -> "RandomLayer":
        """That many units, each of which reads `width` descriptors."""
        rng = keyed_rng(seed, "projection", is_ground)
        kinds = [rows.geometry] * width + [rows.intensity] + [rows.colour] * 2
        kinds = [kind or rows.learned for kind in kinds]  # Without descriptors, all are empty.
        inputs = np.stack([rng.integers(kind.start, kind.stop, size) for kind in kinds], axis=1)
        gains = rng.normal(0, [width**-0.5] * width + [GAIN_DEVIATION], (size, width + 1))
        if rows.learned:
            shape = size, width
            learned = rng.integers(rows.learned.start, rows.learned.stop, shape)
            np.copyto(inputs[:, :width], learned, where=rng.random(shape) < _LEARNED_SHARE)
        gains[0] = [0] * width + [3]  # The intercept.
        # Few binary digits, so that no processor rounds a unit's sum.
        return cls(inputs, (np.rint(gains * SCALE) / ([UNIT] * width + [1])).astype("f4"))

    def units(self, channels: int) -> Units:
        """The units for these channels. Every other one reads geometry alone."""
        known = [channel for channel in (INTENSITY, COLOUR) if channel & channels] or [0]
        needs = np.resize(np.array([0, known[0], 0, known[-1]], np.uint8), len(self.inputs))
        inputs = np.zeros((len(needs), 6), np.intp)
        width = self.gains.shape[1] - 1
        inputs[:, :width] = self.inputs[:, :width]
        inputs[needs == INTENSITY, 0] = self.inputs[needs == INTENSITY, width]
        inputs[needs == COLOUR, :2] = self.inputs[needs == COLOUR, width + 1 :]
        gains = np.zeros((len(needs), 7), np.float32)
        gains[:, [*range(width), 6]] = self.gains
        return Units(Projection(inputs, gains), needs)


@kernel
def _features(values: Array, inputs: Array, gains: Array, out: Array) -> None:
    # Rows are indexed in place: a view of each would cost more than its arithmetic.
    for n in range(len(out)):
        a, b, c = inputs[n, 0], inputs[n, 1], inputs[n, 2]
        d, e, f = inputs[n, 3], inputs[n, 4], inputs[n, 5]
        ga, gb, gc = gains[n, 0], gains[n, 1], gains[n, 2]
        gd, ge, gf, bias = gains[n, 3], gains[n, 4], gains[n, 5], gains[n, 6]
        for i in range(out.shape[1]):
            total = bias + ga * values[a, i] + gb * values[b, i] + gc * values[c, i]
            total = total + gd * values[d, i] + ge * values[e, i] + gf * values[f, i]
            out[n, i] = max(total, np.float32(0))


def tile_buffer(rows: int) -> Array:
    """The memory for a tile. It starts on a cache line, so that no load straddles two."""
    buffer = np.zeros(rows * TILE + 16, np.float32)
    return buffer[-buffer.ctypes.data % 64 // 4 :][: rows * TILE].reshape(rows, TILE)


@kernel
def _load_row(matrix: Floats, at: int) -> Any:
    return load(matrix, at), load(matrix, at + LANES), load(matrix, at + 2 * LANES)


@kernel
def _store_row(matrix: Floats, at: int, values: Any) -> None:
    for part in range(3):
        store(matrix, at + part * LANES, values[part])


@kernel
def _add_scaled(sums: Any, factor: float, row: Any) -> Any:
    f = spread(factor)
    return sums[0] + f * row[0], sums[1] + f * row[1], sums[2] + f * row[2]


@kernel
def store_unit(
    tile: Floats, offsets: Ints, gains: Floats, n: int, is_wide: bool, units: Floats, row: int
) -> None:
    """Write the outputs of unit `n` for a tile's voxels into that row of `units`."""
    bias = spread(gains[7 * n + 6])
    x = bias, bias, bias
    for j in range(4):
        x = _add_scaled(x, gains[7 * n + j], _load_row(tile, offsets[6 * n + j]))
    if is_wide:
        for j in range(4, 6):
            x = _add_scaled(x, gains[7 * n + j], _load_row(tile, offsets[6 * n + j]))
    _store_row(units, row * TILE, (gated(x[0], x[0]), gated(x[1], x[1]), gated(x[2], x[2])))


@kernel
def _scores(
    values: Array, start: int, stop: int, layer: Any, heads: Any, buffers: Any, out: Array
) -> None:
    """Score a tile of voxels at a time, with its features in the first-level cache."""
    offset_array, gain_array, is_wide = layer
    padded, depths, class_rows = heads
    # The inner loops go by pointers, as an array's index is tested for being negative.
    offsets = ints_at(offset_array.ctypes.data)
    gains = floats_at(gain_array.ctypes.data)
    weights = floats_at(padded.ctypes.data)
    tile = floats_at(buffers[0].ctypes.data)
    units = floats_at(buffers[1].ctypes.data)
    sums = floats_at(buffers[2].ctypes.data)
    for done in range(start, stop, TILE):
        width = min(TILE, stop - done)
        for row in range(len(values)):
            for i in range(width):
                tile[row * TILE + i] = values[row, np.uint64(done + i)]
        buffers[2][:] = 0
        for first in range(0, padded.shape[1], _UNITS_AT_ONCE):
            for n in range(first, min(first + _UNITS_AT_ONCE, padded.shape[1])):
                store_unit(tile, offsets, gains, n, is_wide[np.uint64(n)], units, n - first)
            for k in range(len(depths)):
                if depths[k] <= first:
                    continue
                at = k * _CLASSES_AT_ONCE * TILE
                block = (k * padded.shape[1] + first) * _CLASSES_AT_ONCE
                a = _load_row(sums, at)
                b = _load_row(sums, at + TILE)
                c = _load_row(sums, at + 2 * TILE)
                for n in range(min(_UNITS_AT_ONCE, depths[k] - first)):
                    x = _load_row(units, n * TILE)
                    a = _add_scaled(a, weights[block + 3 * n], x)
                    b = _add_scaled(b, weights[block + 3 * n + 1], x)
                    c = _add_scaled(c, weights[block + 3 * n + 2], x)
                _store_row(sums, at, a)
                _store_row(sums, at + TILE, b)
                _store_row(sums, at + 2 * TILE, c)
        for k in range(len(class_rows)):
            for i in range(width):
                out[k, np.uint64(done + i)] = sums[class_rows[k] * TILE + i]
