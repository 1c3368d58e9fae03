"""The network's outputs as rows of features, with a column a voxel."""

import numpy as np

from ...core.kinds import INDOOR, KINDS, PLACES, STREET_KIND_OF
from ...core.scan import Array
from ...native.kernels import kernel
from ..extractor import UNIT
from .network import FEATURES, Outputs

KIND_ROWS = KINDS + 2  # The last two say whether it is indoors, or outdoors.
_FEATURE_SIZE = 0.6  # The root mean square of a voxel's features, so that a byte reaches 3.3 times.


def as_rows(outputs: Outputs) -> Array:
    """The features, and then the probability of each kind, as int8."""
    rows = np.empty((FEATURES + KIND_ROWS, len(outputs.features)), np.int8)
    _store_normalised(outputs.features, rows)
    kinds, places = probabilities(outputs)
    for special, general in STREET_KIND_OF.items():
        kinds[general] += kinds[special]
    indoors = places[PLACES.index(INDOOR)]
    rows[FEATURES:-2] = kinds * UNIT + 0.5
    rows[-2] = indoors * UNIT + 0.5
    rows[-1] = UNIT - rows[-2]
    return rows


def probabilities(outputs: Outputs) -> tuple[Array, Array]:
    """Those of the kinds and of the places, with a column a voxel."""
    logits = outputs.logits[:, : KINDS + len(PLACES)].T.copy()
    return _softmax(logits[:KINDS]), _softmax(logits[KINDS:])


def _softmax(logits: Array) -> Array:
    logits -= logits.max(axis=0)
    np.exp(np.maximum(logits, -30, out=logits), out=logits)  # Smaller numbers would be slow.
    logits /= logits.sum(axis=0)
    return logits


@kernel
def _store_normalised(features: Array, rows: Array) -> None:
    for i in range(len(features)):
        squares = np.float32(1e-6)
        for k in range(FEATURES):
            squares += features[i, k] * features[i, k]
        scale = np.float32(_FEATURE_SIZE * UNIT) / np.sqrt(squares / np.float32(FEATURES))
        for k in range(FEATURES):
            rows[k, i] = min(features[i, k] * scale + np.float32(0.5), np.float32(127))
