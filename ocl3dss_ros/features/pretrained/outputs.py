"""The network's outputs as rows of features, with a column a voxel."""

import numpy as np

from ...core.kinds import INDOOR, KINDS, PLACES, STREET_KIND_OF
from ...core.scan import Array
from ...native.kernels import kernel
from ...native.vectors import LANES, floats_at, transpose
from ..extractor import UNIT
from .network import FEATURES, LayerOutputs

KIND_ROWS = KINDS + 2  # The last two say whether it is indoors, or outdoors.
_FEATURE_SIZE = 0.6  # The root mean square of a voxel's features, so that a byte reaches 3.3 times.
_INDOOR = PLACES.index(INDOOR)


def store_rows(outputs: LayerOutputs, rows: Array) -> None:
    """Fill the rows, which are int8, with the features and then the probability of each kind."""
    _store_normalised(_transposed(outputs.features), rows[:FEATURES])
    logits = _transposed(outputs.logits)
    kinds = _softmax(logits[:KINDS])
    for special, general in STREET_KIND_OF.items():
        kinds[general] += kinds[special]
    _store_shares(kinds, rows[FEATURES:-2])
    _store_shares(_softmax(logits[KINDS : KINDS + len(PLACES)])[_INDOOR, None], rows[-2:-1])
    rows[-1] = UNIT - rows[-2]


def place_probabilities(outputs: LayerOutputs) -> Array:
    """A row for each of the places."""
    return _softmax(_transposed(outputs.logits)[KINDS : KINDS + len(PLACES)])


def _transposed(values: Array) -> Array:
    """As `values.T.copy()`, in a fraction of its time."""
    out = np.empty(values.shape[::-1], np.float32)
    whole = len(values) - len(values) % LANES
    _transpose_blocks(values, whole, out)
    out[:, whole:] = values[whole:].T
    return out


def _softmax(logits: Array) -> Array:
    logits -= logits.max(axis=0)
    np.exp(np.maximum(logits, -30, out=logits), out=logits)  # Smaller numbers would be slow.
    logits *= 1 / logits.sum(axis=0)
    return logits


@kernel
def _transpose_blocks(values: Array, whole: int, out: Array) -> None:
    source = floats_at(values.ctypes.data)
    result = floats_at(out.ctypes.data)
    count, width = values.shape
    for i in range(0, whole, LANES):
        for k in range(0, width, LANES):
            transpose(source, i * width + k, width, result, k * count + i, count)


@kernel
def _store_normalised(features: Array, rows: Array) -> None:
    scales = np.full(features.shape[1], 1e-6, np.float32)
    for k in range(FEATURES):
        for i in range(len(scales)):
            scales[i] += features[k, i] * features[k, i]
    for i in range(len(scales)):
        scales[i] = np.float32(_FEATURE_SIZE * UNIT) / np.sqrt(scales[i] / np.float32(FEATURES))
    for k in range(FEATURES):
        for i in range(len(scales)):
            rows[k, i] = np.int32(
                min(features[k, i] * scales[i] + np.float32(0.5), np.float32(127))
            )


@kernel
def _store_shares(shares: Array, rows: Array) -> None:
    for k in range(len(shares)):
        for i in range(shares.shape[1]):
            rows[k, i] = np.int32(shares[k, i] * np.float32(UNIT) + np.float32(0.5))
