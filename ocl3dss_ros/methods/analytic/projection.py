"""The seeded random layer of rectified units, each of which reads a few descriptors."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.scan import Array
from ...core.seeds import keyed_rng
from ...features.extractor import COLOUR, INTENSITY, UNIT, FeatureRows
from ...native.kernels import kernel
from ...native.threads import each
from ...native.vectors import LANES, Floats, floats_at, gated, ints_at, load, spread, store

SCALE = 16  # What stands for 1 in a unit's output. Learning rounds it, so that sums are exact.
HIGHEST_OUTPUT = 127
GAIN_DEVIATION = 0.5  # With four inputs of about 1, a unit's sum is about 1 too.
_LEARNED_SHARE = 0.5  # Of the inputs for geometry that read a backbone instead, however wide.
_VOXELS_A_THREAD = 4096

# Three registers of voxels by three classes leave AVX2 enough registers for the factors.
_TILE = 3 * LANES
_CLASSES_AT_ONCE = 3
_UNITS_AT_ONCE = 128


class Projection(NamedTuple):
    """The random weights of one layer's units."""

    inputs: Array  # Six descriptors a unit. The last two are for colour.
    gains: Array  # Their six weights, and a bias.

    def features(self, values: Array) -> Array:
        """The outputs: a row a unit, and a column for each column of descriptors."""
        features = np.empty((len(self.inputs), values.shape[1]), np.float32)
        _features(np.ascontiguousarray(values), self.inputs, self.gains, features)
        return features

    def scores(
        self, values: Array, heads: Sequence[Array], threads: int, coloured: bool = False
    ) -> Array:
        """The stacked `head.T @ features` of all heads, without holding the features.

        A short head reads only the first units.
        """
        step = _CLASSES_AT_ONCE
        blocks = [head[:, k : k + step] for head in heads for k in range(0, head.shape[1], step)]
        depths = np.array([len(block) for block in blocks])
        padded = np.zeros((len(blocks), depths.max(), step), np.float32)
        class_rows: list[int] = []  # The rows of the result that are no padding.
        for number, block in enumerate(blocks):
            padded[number, : len(block), : block.shape[1]] = block
            class_rows += range(number * step, number * step + block.shape[1])
        reads_colour = (self.gains[:, 4:6] != 0).any(axis=1) & coloured
        offsets = (self.inputs * _TILE).astype(np.int32)
        layer = offsets, np.ascontiguousarray(self.gains), reads_colour
        # The two layers are seldom the same size, so each may use every thread for this step.
        parts = min(threads, values.shape[1] // _VOXELS_A_THREAD + 1)

        def score(part: int) -> Array:
            start, stop = (values.shape[1] * end // parts for end in (part, part + 1))
            scores = np.empty((len(class_rows), stop - start), np.float32)
            buffers = _buffer(len(values)), _buffer(_UNITS_AT_ONCE), _buffer(len(blocks) * step)
            _scores(values, start, layer, (padded, depths, np.array(class_rows)), buffers, scores)
            return scores

        return np.hstack(each(score, range(parts), parts))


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

    inputs: Array  # For each unit: four descriptors of geometry, one of intensity, two of colour.
    gains: Array  # The four weights, and a bias.

    @classmethod
    def draw(cls, seed: int, is_ground: bool, rows: FeatureRows, size: int) -> "RandomLayer":
        rng = keyed_rng(seed, "projection", is_ground)
        kinds = [rows.geometry] * 4 + [rows.intensity] + [rows.colour] * 2
        kinds = [kind or rows.learned for kind in kinds]  # Without descriptors, all are empty.
        inputs = np.stack([rng.integers(kind.start, kind.stop, size) for kind in kinds], axis=1)
        gains = rng.normal(0, GAIN_DEVIATION, (size, 5))
        if rows.learned:
            learned = rng.integers(rows.learned.start, rows.learned.stop, (size, 4))
            np.copyto(inputs[:, :4], learned, where=rng.random((size, 4)) < _LEARNED_SHARE)
        gains[0] = 0, 0, 0, 0, 3  # The intercept.
        # Few binary digits, so that no processor rounds a unit's sum.
        return cls(inputs, (np.rint(gains * SCALE) / [UNIT, UNIT, UNIT, UNIT, 1]).astype("f4"))

    def units(self, channels: int) -> Units:
        """The units for these channels. Every other one reads geometry alone."""
        known = [channel for channel in (INTENSITY, COLOUR) if channel & channels] or [0]
        needs = np.resize(np.array([0, known[0], 0, known[-1]], np.uint8), len(self.inputs))
        inputs = np.zeros((len(needs), 6), np.intp)
        inputs[:, :4] = self.inputs[:, :4]
        inputs[needs == INTENSITY, :1] = self.inputs[needs == INTENSITY, 4:5]
        inputs[needs == COLOUR, :2] = self.inputs[needs == COLOUR, 5:]
        gains = np.zeros((len(needs), 7), np.float32)
        gains[:, [0, 1, 2, 3, 6]] = self.gains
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


def _buffer(rows: int) -> Array:
    """The memory for a tile. It starts on a cache line, so that no load straddles two."""
    buffer = np.zeros(rows * _TILE + 16, np.float32)
    return buffer[-buffer.ctypes.data % 64 // 4 :][: rows * _TILE].reshape(rows, _TILE)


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
def _scores(values: Array, start: int, layer: Any, heads: Any, buffers: Any, out: Array) -> None:
    """Score a tile of voxels at a time, with its features in the first-level cache."""
    offset_array, gain_array, reads_colour = layer
    padded, depths, class_rows = heads
    # The inner loops go by pointers, as an array's index is tested for being negative.
    offsets = ints_at(offset_array.ctypes.data)
    gains = floats_at(gain_array.ctypes.data)
    weights = floats_at(padded.ctypes.data)
    tile = floats_at(buffers[0].ctypes.data)
    units = floats_at(buffers[1].ctypes.data)
    sums = floats_at(buffers[2].ctypes.data)
    for done in range(0, out.shape[1], _TILE):
        width = min(_TILE, out.shape[1] - done)
        for row in range(len(values)):
            for i in range(width):
                tile[row * _TILE + i] = values[row, np.uint64(start + done + i)]
        buffers[2][:] = 0
        for first in range(0, padded.shape[1], _UNITS_AT_ONCE):
            for n in range(first, min(first + _UNITS_AT_ONCE, padded.shape[1])):
                bias = spread(gains[7 * n + 6])
                x = bias, bias, bias
                for j in range(4):
                    x = _add_scaled(x, gains[7 * n + j], _load_row(tile, offsets[6 * n + j]))
                if reads_colour[np.uint64(n)]:
                    for j in range(4, 6):
                        x = _add_scaled(x, gains[7 * n + j], _load_row(tile, offsets[6 * n + j]))
                x = gated(x[0], x[0]), gated(x[1], x[1]), gated(x[2], x[2])
                _store_row(units, (n - first) * _TILE, x)
            for k in range(len(depths)):
                if depths[k] <= first:
                    continue
                at = k * _CLASSES_AT_ONCE * _TILE
                block = (k * padded.shape[1] + first) * _CLASSES_AT_ONCE
                a = _load_row(sums, at)
                b = _load_row(sums, at + _TILE)
                c = _load_row(sums, at + 2 * _TILE)
                for n in range(min(_UNITS_AT_ONCE, depths[k] - first)):
                    x = _load_row(units, n * _TILE)
                    a = _add_scaled(a, weights[block + 3 * n], x)
                    b = _add_scaled(b, weights[block + 3 * n + 1], x)
                    c = _add_scaled(c, weights[block + 3 * n + 2], x)
                _store_row(sums, at, a)
                _store_row(sums, at + _TILE, b)
                _store_row(sums, at + 2 * _TILE, c)
        for k in range(len(class_rows)):
            for i in range(width):
                out[k, np.uint64(done + i)] = sums[class_rows[k] * _TILE + i]
