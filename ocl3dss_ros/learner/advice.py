"""Advice for a person who teaches: where to click next, and whether the scene is familiar."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..core.probabilities import ScanProbabilities, probabilities_at
from ..core.scan import Array, Prediction, Scan, valid_part
from ..methods.specification import SpecificationV2
from .snapshot import Snapshot

UNFAMILIAR = 0.5
"""The familiarity below which the labels are likely to be poor."""
# These three are distances of descriptors, which run from about -1 to 1.
_CLARITY_WEIGHT = 0.3
_HALF_FAMILIAR_DISTANCE = 0.235
_SOFTNESS = 0.04
_JUDGED_POINTS = 8000
_CLICKS_FOR_SCANS = 10  # What it counts as that labelled scans have taught a class.


def suggest(model: Snapshot, scan: Scan, prediction: Prediction, avoided: Array) -> int | None:
    """The point of the scan on which the next click would help most.

    `avoided` are M x 3 places: the clicks on this scan, and the suggestions that were skipped.
    None if the scan has no valid point, or none away from those.
    """
    # Numba and SciPy are slow to import.
    from ..methods.analytic.predictor import AnalyticPredictor
    from .next_click import NextClick

    valid = np.flatnonzero(scan.valid)
    if not len(valid):
        return None
    size = model.settings.voxel_size
    if isinstance(model.predictor, AnalyticPredictor):
        extractor = model.predictor.extractor
        samples = model.predictor.samples
    else:
        extractor = SpecificationV2().make_extractor(size)
        samples = ()
    ids = range(len(model.table.by_id) or 1)
    counts = Counter(click.class_id for click in model.clicks)
    counts.update({n: _CLICKS_FOR_SCANS for n, c in model.table.of_id.items() if c.has_scans})
    clicks = np.array([counts[number] for number in ids])
    search = NextClick(
        extractor, size, samples, clicks, lambda points: _beliefs(prediction, valid[points], ids)
    )
    places = np.asarray(avoided, np.float64).reshape(-1, 3)
    point = search(valid_part(scan), places[np.isfinite(places).all(axis=1)])
    return None if point is None else int(valid[point])


def familiarity(model: Snapshot, scan: Scan, prediction: Prediction) -> float | None:
    """From 0 to 1: how like the scan is to what was taught. None where it cannot be said.

    It is high where the voxels are near taught ones, and the classes are told apart clearly.
    """
    from ..methods.analytic.likeness import distance_from_taught
    from ..methods.analytic.predictor import AnalyticPredictor, PiecedProbabilities

    predictor = model.predictor
    whole = prediction._probabilities
    seen = whole.of_valid if isinstance(whole, ScanProbabilities) else None
    if not isinstance(predictor, AnalyticPredictor) or not isinstance(seen, PiecedProbabilities):
        return None
    points = np.flatnonzero(scan.valid)
    points = points[:: len(points) // _JUDGED_POINTS | 1]  # Odd, so that it meets every beam.
    clarity = _expected_miou(_beliefs(prediction, points, seen.ids))
    strangeness = distance_from_taught(predictor, seen) - _CLARITY_WEIGHT * clarity
    return 1 / (1 + math.exp((strangeness - _HALF_FAMILIAR_DISTANCE) / _SOFTNESS))


def _beliefs(prediction: Prediction, points: Array, ids: Sequence[int]) -> Array:
    """For each valid point, a column of the classes' probabilities, given that it is of one."""
    probability = probabilities_at(prediction, points)
    rows = [probability([number]) for number in ids]
    beliefs: Array = np.stack(rows) + np.float32(1e-12)
    beliefs /= beliefs.sum(axis=0)
    return beliefs


def _expected_miou(beliefs: Array) -> float:
    """The mIoU, if the probabilities were true."""
    best = beliefs.argmax(axis=0)
    classes = len(beliefs)
    hits = np.bincount(best, beliefs.max(axis=0), classes)
    return float(np.mean(hits / (np.bincount(best, None, classes) + beliefs.sum(axis=1) - hits)))
