"""The network's outputs as rows of features, with a column a voxel."""

from typing import Any

import numpy as np

from ...core.kinds import INDOOR, KINDS, PLACES, STREET_KIND_OF
from ...core.scan import Array
from ...native.kernels import kernel
from ...native.vectors import LANES, floats_at, transpose
from ..extractor import UNIT
from .network import FEATURES, LayerOutputs

KIND_ROWS = KINDS + 2  # The last two say whether it is indoors, or outdoors.
_FEATURE_SIZE = 0.6  # The root mean square of a voxel's features, so that a byte reaches 3.3 times.
_LOGITS = KINDS + len(PLACES)
_INDOOR_LOGIT = KINDS + PLACES.index(INDOOR)
_SPECIAL_KINDS = np.array([*STREET_KIND_OF.items()])  # Each with its general kind.
_BATCH = 256  # Voxels whose outputs stay in the first-level cache.
_LEAST_LOGIT = np.float32(-16)  # Under the highest. Less leaves no trace in a byte.


def store_rows(outputs: LayerOutputs, rows: Array) -> None:
    """Fill the rows, which are int8, with the features and then the probability of each kind."""
    batch = np.zeros((FEATURES, _BATCH), np.float32)
    _store_rows(*outputs, _SPECIAL_KINDS, batch, np.empty(_BATCH, np.float32), rows)
    rows[-1] = UNIT - rows[-2]


def place_probabilities(outputs: LayerOutputs) -> Array:
    """A row for each of the places."""
    logits = outputs.logits[:, KINDS:_LOGITS].T.copy()
    odds = np.exp(logits - logits.max(axis=0))
    return odds / odds.sum(axis=0)


@kernel
def _store_rows(
    features: Array, logits: Array, special_kinds: Array, batch: Array, spare: Array, rows: Array
) -> None:
    for done in range(0, len(features), _BATCH):
        count = min(_BATCH, len(features) - done)
        _load_transposed(features, done, count, batch)
        _normalise(batch, spare)
        for k in range(FEATURES):
            _store_bytes(batch, k, rows, k, done, count)
        _load_transposed(logits, done, count, batch)
        _softmax(batch, np.int64(0), np.int64(KINDS), spare)
        _softmax(batch, np.int64(KINDS), np.int64(_LOGITS), spare)
        for n in range(len(special_kinds)):
            special, general = special_kinds[n, 0], special_kinds[n, 1]
            for i in range(_BATCH):
                batch[general, i] += batch[special, i]
        for k in range(KINDS + 1):
            _store_bytes(batch, k if k < KINDS else _INDOOR_LOGIT, rows, FEATURES + k, done, count)


@kernel
def _load_transposed(values: Array, start: int, count: int, batch: Array) -> None:
    source = floats_at(values.ctypes.data)
    target = floats_at(batch.ctypes.data)
    whole = count - count % LANES
    for i in range(0, whole, LANES):
        for k in range(0, FEATURES, LANES):
            transpose(source, (start + i) * FEATURES + k, FEATURES, target, k * _BATCH + i, _BATCH)
    for i in range(whole, count):
        for k in range(FEATURES):
            batch[k, i] = values[start + i, k]


@kernel
def _normalise(batch: Array, scales: Array) -> None:
    for i in range(len(scales)):
        scales[i] = 1e-6
    for k in range(FEATURES):
        for i in range(len(scales)):
            scales[i] += batch[k, i] * batch[k, i]
    for i in range(len(scales)):
        scales[i] = np.float32(_FEATURE_SIZE) / np.sqrt(scales[i] / np.float32(FEATURES))
    for k in range(FEATURES):
        for i in range(len(scales)):
            batch[k, i] *= scales[i]


@kernel
def _softmax(batch: Array, first: int, stop: int, spare: Array) -> None:
    """Of these rows, in place."""
    for i in range(len(spare)):
        spare[i] = batch[first, i]
    for k in range(first, stop):
        for i in range(len(spare)):
            spare[i] = max(spare[i], batch[k, i])
    for k in range(first, stop):
        for i in range(len(spare)):
            batch[k, i] = _exp(max(batch[k, i] - spare[i], _LEAST_LOGIT))
    for i in range(len(spare)):
        spare[i] = 0
    for k in range(first, stop):
        for i in range(len(spare)):
            spare[i] += batch[k, i]
    for k in range(first, stop):
        for i in range(len(spare)):
            batch[k, i] /= spare[i]


@kernel
def _exp(x: Any) -> Any:
    """Taylor's series for exp(x / 32), squared five times. Unlike `np.exp` here, it vectorises."""
    y = x * np.float32(1 / 32)
    power = np.float32(1 / 6) + y * np.float32(1 / 24)
    power = np.float32(1) + y * (np.float32(1) + y * (np.float32(1 / 2) + y * power))
    for _ in range(5):
        power *= power
    return power


@kernel
def _store_bytes(batch: Array, source: int, rows: Array, row: int, start: int, count: int) -> None:
    for i in range(count):
        steps = batch[source, i] * np.float32(UNIT) + np.float32(0.5)
        rows[row, np.uint64(start + i)] = np.int32(min(steps, np.float32(127)))
