"""The seeded random layer of rectified units, each of which reads a few descriptors."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.scan import Array
from ...core.seeds import keyed_rng
from ...features.extractor import COLOUR, INTENSITY, UNIT, FeatureRows
from ...native.kernels import kernel
from ...native.vectors import floats_at, ints_at
from .batches import (
    BATCH,
    CLASSES_AT_ONCE,
    add_block,
    batch_buffer,
    in_parts,
    load_batch,
    store_unit,
)

SCALE = 16  # What stands for 1 in a unit's output. Learning rounds it, so that sums are exact.
HIGHEST_OUTPUT = 127
GAIN_DEVIATION = 0.5  # With four inputs of about 1, a unit's sum is about 1 too.
_LEARNED_SHARE = 0.5  # Of the inputs for geometry that read a backbone instead, however wide.
_UNITS_AT_ONCE = 128
KIND_GAIN = 2  # The higher a gain is, the less the penalty holds that row back.
_FEATURE_GAIN = 0.5


class Projection(NamedTuple):
    """The random weights of one layer's units."""

    inputs: Array  # Six descriptors a unit.
    gains: Array  # Their six weights, and a bias.

    def features(self, values: Array) -> Array:
        """The outputs: a row a unit, and a column for each column of descriptors."""
        features = np.empty((len(self.inputs), values.shape[1]), np.float32)
        _features(np.ascontiguousarray(values), self.inputs, self.gains, features)
        return features

    def for_batches(self) -> tuple[Array, Array]:
        """Where each input lies in a batch's buffer, and the gains."""
        return (self.inputs * BATCH).astype(np.int32), np.ascontiguousarray(self.gains)

    def scores(
        self, values: Array, heads: Sequence[Array], threads: int, coloured: bool = False
    ) -> Array:
        """The stacked `head.T @ features` of all heads, without holding the features.

        A short head reads only the first units. The last two inputs count only if `coloured`.
        """
        step = CLASSES_AT_ONCE
        blocks = [head[:, k : k + step] for head in heads for k in range(0, head.shape[1], step)]
        depths = np.array([len(block) for block in blocks])
        padded = np.zeros((len(blocks), depths.max(), step), np.float32)
        class_rows: list[int] = []  # The rows of the result that are no padding.
        for number, block in enumerate(blocks):
            padded[number, : len(block), : block.shape[1]] = block
            class_rows += range(number * step, number * step + block.shape[1])
        layer = *self.for_batches(), self.gains[:, 4:6].any(axis=1) & coloured
        scores = np.empty((len(class_rows), values.shape[1]), np.float32)

        def score(start: int, stop: int) -> None:
            buffers = tuple(map(batch_buffer, (len(values), _UNITS_AT_ONCE, len(blocks) * step)))
            stacked = padded, depths, np.array(class_rows)
            _scores(values, start, stop, layer, stacked, buffers, scores)

        in_parts(score, values.shape[1], threads)
        return scores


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
        if rows.learned and not rows.kinds:
            shape = size, width
            learned = rng.integers(rows.learned.start, rows.learned.stop, shape)
            np.copyto(inputs[:, :width], learned, where=rng.random(shape) < _LEARNED_SHARE)
        gains[0] = [0] * width + [3]  # The intercept.
        for unit, row in zip(copying_units(size), copied_rows(rows), strict=False):
            inputs[unit] = row
            gains[unit] = [KIND_GAIN if row in rows.kinds else _FEATURE_GAIN] + [0] * width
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


def copied_rows(rows: FeatureRows) -> list[int]:
    """The pretrained network's rows, each of which gets a unit that reads nothing else."""
    return [*rows.kinds, *rows.learned] if rows.kinds else []


def copying_units(size: int) -> range:
    """Those units, in the order of their rows. They are among the ones that need no channel."""
    return range(2, size, 2)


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


@kernel
def _scores(
    values: Array, start: int, stop: int, layer: Any, heads: Any, buffers: Any, out: Array
) -> None:
    offset_array, gain_array, reads_colour = layer
    padded, depths, class_rows = heads
    offsets = ints_at(offset_array.ctypes.data)
    gains = floats_at(gain_array.ctypes.data)
    weights = floats_at(padded.ctypes.data)
    batch = floats_at(buffers[0].ctypes.data)
    units = floats_at(buffers[1].ctypes.data)
    sums = floats_at(buffers[2].ctypes.data)
    for done in range(start, stop, BATCH):
        count = min(BATCH, stop - done)
        load_batch(values, done, count, batch)
        buffers[2][:] = 0
        for first in range(0, padded.shape[1], _UNITS_AT_ONCE):
            for n in range(first, min(first + _UNITS_AT_ONCE, padded.shape[1])):
                store_unit(batch, offsets, gains, n, reads_colour[np.uint64(n)], units, n - first)
            for k in range(len(depths)):
                at = (k * padded.shape[1] + first) * CLASSES_AT_ONCE
                add_block(units, min(_UNITS_AT_ONCE, depths[k] - first), weights, at, sums, k)
        for k in range(len(class_rows)):
            for i in range(count):
                out[k, np.uint64(done + i)] = sums[class_rows[k] * BATCH + i]
