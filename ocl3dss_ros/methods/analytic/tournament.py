"""Scoring by pairs: a voxel's likeliest classes meet its champion, until none beats that."""

from typing import Any

import numpy as np

from ...core.scan import Array
from ...native.kernels import kernel
from ...native.vectors import LANES, floats_at, ints_at, transpose
from .products import two_products
from .projection import TILE, Projection, in_parts, store_unit, tile_buffer

_MAX_ROUNDS = 3  # Classes may beat one another in a ring.


def shortlist(detected: Array, size: int) -> tuple[Array, Array]:
    """Each column's highest rows and their values, the highest first."""
    size = min(size, len(detected))
    rows = np.zeros((size, detected.shape[1]), np.uint16)
    values = np.full(rows.shape, -np.inf, np.float32)
    _keep_highest(detected, rows, values)
    return rows, values


def margins(
    projection: Projection,
    table: Array,
    descriptors: Array,
    places: Array,
    counts: Array,
    threads: int,
) -> Array:
    """Each candidate's margin against the voxel's champion, and the champion's narrowest one.

    `places` are the candidates' in the table of pairs, with a column a voxel. Only the first
    `counts` of a voxel's compete, and the others lose by 1.
    """
    layer = projection.for_tiles()
    contested = np.flatnonzero(counts > 1)
    out = np.full(places.shape, -1, np.float32)
    out[0] = 1

    def compete(start: int, stop: int) -> None:
        buffers = tuple(map(tile_buffer, (len(descriptors), LANES, table.shape[1])))
        _compete(descriptors, contested[start:stop], layer, table, places, counts, buffers, out)

    in_parts(compete, len(contested), threads)
    return out


@kernel
def _keep_highest(detected: Array, rows: Array, values: Array) -> None:
    """An insertion sort without branches, of many columns at once."""
    block = 64
    row = np.empty(block, np.uint16)
    value = np.empty(block, np.float32)
    for start in range(0, detected.shape[1], block):
        stop = min(start + block, detected.shape[1])
        for number in range(len(detected)):
            row[:] = number
            given = detected[number, start:stop]
            for i in range(len(given)):
                value[i] = given[i]
            for k in range(min(number + 1, len(rows))):
                kept_rows = rows[k, start:stop]
                kept = values[k, start:stop]
                for i in range(len(kept)):
                    new, old = value[i], kept[i]
                    new_row, old_row = row[i], kept_rows[i]
                    kept[i] = new if new > old else old
                    value[i] = old if new > old else new
                    kept_rows[i] = new_row if new > old else old_row
                    row[i] = old_row if new > old else new_row


@kernel
def _compete(
    descriptors: Array,
    voxels: Array,
    layer: Any,
    table: Array,
    places: Array,
    counts: Array,
    buffers: Any,
    out: Array,
) -> None:
    weights = floats_at(table.ctypes.data)
    outputs = floats_at(buffers[2].ctypes.data)
    width = table.shape[1]
    rows = np.zeros(len(places) + 3, np.int64)
    found = np.zeros(len(places) + 3, np.float32)
    for done in range(0, len(voxels), TILE):
        of_tile = voxels[done : done + TILE]
        _unit_outputs(descriptors, of_tile, layer, buffers, width)
        for i, voxel in enumerate(of_tile):
            rivals = counts[voxel] - 1
            champion = 0
            for _ in range(_MAX_ROUNDS):
                own = np.int64(places[champion, voxel])
                for k in range(rivals):
                    rival = np.int64(places[k + (k >= champion), voxel])
                    later = max(own, rival)
                    rows[k] = (later * (later - 1) // 2 + min(own, rival)) * width
                for k in range(0, rivals, 2):
                    second = rows[min(k + 1, rivals - 1)]
                    products = two_products(outputs, i * width, weights, rows[k], second, width)
                    found[k], found[k + 1] = products
                strongest = champion
                highest = np.float32(-1)
                for k in range(rivals):
                    other = k + (k >= champion)
                    margin = found[k] if places[other, voxel] > own else -found[k]
                    out[other, voxel] = margin
                    strongest = other if margin > highest else strongest
                    highest = max(highest, margin)
                out[champion, voxel] = -highest
                if highest <= 0:
                    break
                champion = strongest


@kernel
def _unit_outputs(descriptors: Array, voxels: Array, layer: Any, buffers: Any, width: int) -> None:
    """Fill the last buffer with a row of the units' outputs for each of a tile's voxels."""
    offsets = ints_at(layer[0].ctypes.data)
    gains = floats_at(layer[1].ctypes.data)
    tile = floats_at(buffers[0].ctypes.data)
    by_unit = floats_at(buffers[1].ctypes.data)
    by_voxel = floats_at(buffers[2].ctypes.data)
    for row in range(len(descriptors)):
        for i in range(len(voxels)):
            tile[row * TILE + i] = descriptors[row, np.uint64(voxels[i])]
    for first in range(0, width, LANES):
        for n in range(first, min(first + LANES, len(layer[0]))):
            store_unit(tile, offsets, gains, n, True, by_unit, n - first)
        for i in range(0, TILE, LANES):
            transpose(by_unit, i, TILE, by_voxel, i * width + first, width)
