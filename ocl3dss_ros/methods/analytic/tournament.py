"""Scoring by pairs: a voxel's likeliest classes meet its champion, until none beats that."""

from typing import Any, NamedTuple

import numpy as np

from ...core.scan import Array
from ...native.kernels import kernel
from ...native.vectors import LANES, Floats, floats_at, ints_at, transpose
from ..specification import DecisionRuleV3
from .batches import BATCH, add_block, batch_buffer, in_blocks, in_parts, load_batch, store_unit
from .detectors import DETECTOR_UNITS
from .pairs import pair_start
from .products import two_products
from .projection import Projection

_MAX_ROUNDS = 3  # Classes may beat one another in a ring.
# A detector's score and its class make one whole number, which sorts without a branch.
_CLASS_BITS = 12
_LAST_CLASS = (1 << _CLASS_BITS) - 1
_STEPS = 1 << 15  # In a score of 1.
_MAX_SCORE = 15
_LOWEST_KEY = np.iinfo(np.int32).min


class Contest(NamedTuple):
    """A row for each of a voxel's candidates, and a last row for being of any class at all."""

    classes: Array
    scores: Array
    """From 0 to 2, for a margin from -1 to 1: against the champion, or the champion's narrowest."""


def compete(
    descriptors: Array,
    projection: Projection,
    detectors: Array,
    pairs: Array,
    places: Array,
    rule: DecisionRuleV3,
    threads: int,
) -> Contest:
    """Score each voxel. `detectors` have a column a class, and `places` theirs among the pairs."""
    shape = min(rule.shortlist, len(places)) + 1, descriptors.shape[1]
    contest = Contest(np.full(shape, len(places), np.uint16), np.zeros(shape, np.float32))
    blocks = in_blocks(detectors)
    model = *projection.for_batches(), blocks, pairs, places, round(rule.contested_gap * _STEPS)

    def work(start: int, stop: int) -> None:
        rows = len(descriptors), DETECTOR_UNITS, blocks[:, 0].size, pairs.shape[1]
        buffers = tuple(map(batch_buffer, rows))
        keys = np.empty((shape[0], BATCH), np.int32)
        ranking = keys, np.empty(shape[0], np.int64), np.empty(shape[0], np.float32)
        _compete(descriptors, start, stop, model, buffers, ranking, contest)

    in_parts(work, descriptors.shape[1], threads)
    return contest


@kernel
def _compete(
    descriptors: Array, start: int, stop: int, model: Any, buffers: Any, ranking: Any, contest: Any
) -> None:
    classes, out = contest
    offsets, gains, blocks, pairs, places, gap = model
    batch, _, detected, by_voxel = buffers
    size = len(classes) - 1
    keys, rivals, margins = ranking
    for done in range(start, stop, BATCH):
        count = min(BATCH, stop - done)
        load_batch(descriptors, done, count, floats_at(batch.ctypes.data))
        _detect(offsets, gains, blocks, buffers)
        _shortlist(detected, len(places), keys)
        for k in range(size):
            for i in range(count):
                voxel = np.uint64(done + i)
                classes[k, voxel] = _LAST_CLASS - (keys[k, i] & _LAST_CLASS)
                explained = np.float32(max(keys[k, i] >> _CLASS_BITS, 0)) / np.float32(_STEPS)
                out[size, voxel] += explained
        for i in range(count):
            lowest = (keys[0, i] >> _CLASS_BITS) - gap
            contenders = np.int64(0)
            for k in range(size):
                rivals[k] = places[classes[k, done + i]]
                contenders += keys[k, i] >> _CLASS_BITS >= lowest
            outputs = floats_at(by_voxel.ctypes.data + 4 * i * pairs.shape[1])
            table = floats_at(pairs.ctypes.data)
            found = floats_at(margins.ctypes.data)
            _rounds(outputs, table, pairs.shape[1], rivals, contenders, found)
            for k in range(contenders):
                out[k, done + i] = min(max(margins[k], -1), 1) + 1


@kernel
def _detect(offset_array: Array, gain_array: Array, blocks: Array, buffers: Any) -> None:
    """Fill the last two buffers: the detectors' scores, and a row of outputs for each voxel."""
    offsets = ints_at(offset_array.ctypes.data)
    gains = floats_at(gain_array.ctypes.data)
    weights = floats_at(blocks.ctypes.data)
    batch = floats_at(buffers[0].ctypes.data)
    units = floats_at(buffers[1].ctypes.data)
    detected = floats_at(buffers[2].ctypes.data)
    by_voxel = floats_at(buffers[3].ctypes.data)
    width = len(buffers[3])
    depth = blocks.shape[1]
    for n in range(buffers[2].size):
        detected[n] = 0
    for first in range(0, width, DETECTOR_UNITS):
        for n in range(first, min(first + DETECTOR_UNITS, len(offset_array))):
            store_unit(batch, offsets, gains, n, True, units, n - first)
        for block in range(0 if first else len(blocks)):
            add_block(units, depth, weights, block * depth * blocks.shape[2], detected, block)
        for n in range(0, min(DETECTOR_UNITS, width - first), LANES):
            for i in range(0, BATCH, LANES):
                transpose(units, n * BATCH + i, BATCH, by_voxel, i * width + first + n, width)


@kernel
def _shortlist(detected: Array, count: int, keys: Array) -> None:
    """Sort each voxel's highest scores into the rows of `keys`. The last row is a spare."""
    size = len(keys) - 1
    for k in range(size):
        for i in range(BATCH):
            keys[k, i] = _LOWEST_KEY
    for number in range(count):
        for i in range(BATCH):
            score = min(max(detected[number, i], np.float32(-_MAX_SCORE)), np.float32(_MAX_SCORE))
            steps = np.int32(score * np.float32(_STEPS))
            keys[size, i] = steps << _CLASS_BITS | _LAST_CLASS - number
        for k in range(min(number + 1, size)):
            for i in range(BATCH):
                kept = keys[k, i]
                keys[k, i] = max(kept, keys[size, i])
                keys[size, i] = min(kept, keys[size, i])


@kernel
def _rounds(
    outputs: Floats, table: Floats, width: int, places: Array, count: int, margins: Floats
) -> None:
    """The margins of one voxel's first `count` candidates. The first starts as its champion."""
    champion = 0
    for _ in range(_MAX_ROUNDS):
        own = places[champion]
        strongest = champion
        highest: Any = np.float32(-1)
        for k in range(0, count - 1, 2):
            one = k + (k >= champion)
            other = min(k + 1, count - 2)
            other += other >= champion
            rows = pair_start(own, places[one], width), pair_start(own, places[other], width)
            products = two_products(outputs, table, rows, width)
            for rival, product in ((one, products[0]), (other, products[1])):
                margins[rival] = product if places[rival] > own else -product
                strongest = rival if margins[rival] > highest else strongest
                highest = max(highest, margins[rival])
        margins[champion] = -highest
        if highest <= 0:
            return
        champion = strongest
