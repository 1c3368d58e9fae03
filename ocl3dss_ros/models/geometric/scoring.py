"""Class scores from descriptors, a tile of voxels at a time, with the features in the L1 cache."""

from typing import Any

import numpy as np

from ...scan import Array
from ...vectors import LANES, Floats, floats_at, gated, load, spread, store
from .compiled import kernel

_TILE, _FEATURES, _CLASSES = 4 * LANES, 32, 3
"""Four registers of voxels by three classes leave AVX2 just enough registers for the factors."""


def scores_of(
    values: Array, voxels: range, inputs: Array, gains: Array, weights: Array, coloured: bool
) -> Array:
    """Short weights read only the first features."""
    features, classes = weights.shape
    padded = np.zeros((features, classes + -classes % _CLASSES), np.float32)
    padded[:, :classes] = weights
    # A feature's last two inputs are for colour.
    has_six = (gains[:features, 4:6] != 0).any(axis=1) & coloured
    scores = np.empty((len(voxels), classes), np.float32)
    rooms = [_room(rows) for rows in (len(values), _FEATURES, padded.shape[1])]
    _scores(values, voxels.start, inputs, gains, has_six, padded, *rooms, scores)
    return scores


def _room(rows: int) -> Array:
    """For a tile. It starts on a cache line, so that no load straddles two."""
    room = np.zeros(rows * _TILE + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][: rows * _TILE].reshape(rows, _TILE)


@kernel
def _row(matrix: Floats, row: int) -> Any:
    at = row * _TILE
    a, b = load(matrix, at), load(matrix, at + LANES)
    return a, b, load(matrix, at + 2 * LANES), load(matrix, at + 3 * LANES)


@kernel
def _put(matrix: Floats, row: int, values: Any) -> None:
    for part in range(4):
        store(matrix, row * _TILE + part * LANES, values[part])


@kernel
def _plus(sums: Any, factor: float, row: Any) -> Any:
    f = spread(factor)
    return sums[0] + f * row[0], sums[1] + f * row[1], sums[2] + f * row[2], sums[3] + f * row[3]


@kernel
def _scores(
    values: Array,
    start: int,
    inputs: Array,
    gains: Array,
    has_six: Array,
    weights: Array,
    tile: Array,
    hidden: Array,
    totals: Array,
    out: Array,
) -> None:
    given, units = floats_at(tile.ctypes.data), floats_at(hidden.ctypes.data)
    sums = floats_at(totals.ctypes.data)
    for done in range(0, len(out), _TILE):
        width = min(_TILE, len(out) - done)
        for row in range(len(values)):
            for i in range(width):
                tile[row, i] = values[row, np.uint64(start + done + i)]
        totals[:] = 0
        for first in range(0, len(weights), _FEATURES):
            last = min(first + _FEATURES, len(weights))
            for n in range(first, last):
                bias = spread(gains[n, 6])
                x = bias, bias, bias, bias
                for j in range(4):
                    x = _plus(x, gains[n, j], _row(given, inputs[n, j]))
                if has_six[n]:
                    for j in range(4, 6):
                        x = _plus(x, gains[n, j], _row(given, inputs[n, j]))
                x = gated(x[0], x[0]), gated(x[1], x[1]), gated(x[2], x[2]), gated(x[3], x[3])
                _put(units, n - first, x)
            for k in range(0, len(totals), _CLASSES):
                a, b, c = _row(sums, k), _row(sums, k + 1), _row(sums, k + 2)
                for n in range(first, last):
                    x = _row(units, n - first)
                    a = _plus(a, weights[n, k], x)
                    b = _plus(b, weights[n, k + 1], x)
                    c = _plus(c, weights[n, k + 2], x)
                _put(sums, k, a)
                _put(sums, k + 1, b)
                _put(sums, k + 2, c)
        for i in range(width):
            for k in range(out.shape[1]):
                out[done + i, k] = totals[k, i]
