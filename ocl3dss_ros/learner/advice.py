"""Advice for a person who teaches: where to click next, and whether the scene is familiar."""

import math
from collections.abc import Sequence

import numpy as np

from ..core.probabilities import ScanProbabilities, probabilities_at, table_of
from ..core.scan import Array, Prediction, Scan, valid_part
from ..methods.specification import SpecificationV2
from .learner import Learner, predictor_of

UNFAMILIAR = 0.5
"""The familiarity below which the labels are likely to be poor."""
_CLARITY_WEIGHT, _HALF_FAMILIAR, _SOFTNESS = 0.3, 0.235, 0.04
"""All three are distances of descriptors, which run from about -1 to 1."""
_JUDGED_POINTS = 8000
_CLICKS_FOR_SCANS = 10
"""What it counts as that a class was taught by labelled scans."""


def suggest(learner: Learner, scan: Scan, prediction: Prediction, avoided: Array) -> int | None:
    """The point of the scan on which the next click would help most.

    `avoided` are M x 3 places: the clicks on this scan, and the suggestions that were skipped.
    None if the scan has no valid point, or none away from those.
    """
    # Numba and SciPy are slow to import.
    from ..methods.analytic.predictor import AnalyticPredictor
    from .next_click import NextClick

    if not len(valid := np.flatnonzero(scan.valid)):
        return None
    size, predictor = learner.settings.voxel_size, predictor_of(learner)
    if isinstance(predictor, AnalyticPredictor):
        extractor, samples = predictor.extractor, predictor.samples
    else:
        extractor, samples = SpecificationV2().make_extractor(size), ()
    ids = range(len(table_of(prediction)) or 1)
    counts, from_scans = learner._history.counts, learner._table.from_scans
    clicks = np.array([counts[n] + _CLICKS_FOR_SCANS * (n in from_scans) for n in ids])
    search = NextClick(
        extractor, size, samples, clicks, lambda points: _beliefs(prediction, valid[points], ids)
    )
    places = np.asarray(avoided, np.float64).reshape(-1, 3)
    point = search(valid_part(scan), places[np.isfinite(places).all(axis=1)])
    return None if point is None else int(valid[point])


def familiarity(learner: Learner, scan: Scan, prediction: Prediction) -> float | None:
    """From 0 to 1: how like the scan is to what was taught. None where it cannot be said.

    It is high where the voxels are near taught ones, and the classes are told apart clearly.
    """
    from ..methods.analytic.likeness import distance_from_taught
    from ..methods.analytic.predictor import AnalyticPredictor, PiecedProbabilities

    predictor, whole = predictor_of(learner), prediction._probabilities
    seen = whole.of_valid if isinstance(whole, ScanProbabilities) else None
    if not isinstance(predictor, AnalyticPredictor) or not isinstance(seen, PiecedProbabilities):
        return None
    points = np.flatnonzero(scan.valid)
    points = points[:: len(points) // _JUDGED_POINTS | 1]  # Odd, so that it meets every beam.
    clarity = _expected_miou(_beliefs(prediction, points, seen.ids))
    strangeness = distance_from_taught(predictor, seen) - _CLARITY_WEIGHT * clarity
    return 1 / (1 + math.exp((strangeness - _HALF_FAMILIAR) / _SOFTNESS))


def _beliefs(prediction: Prediction, points: Array, ids: Sequence[int]) -> Array:
    """For each valid point, a column of the classes' probabilities, given that it is of one."""
    probability = probabilities_at(prediction, points)
    rows = [probability([number]) for number in ids]
    beliefs: Array = np.stack(rows) + np.float32(1e-12)
    beliefs /= beliefs.sum(axis=0)
    return beliefs


def _expected_miou(beliefs: Array) -> float:
    """The mIoU, if the probabilities were true."""
    best, classes = beliefs.argmax(axis=0), len(beliefs)
    hits = np.bincount(best, beliefs.max(axis=0), classes)
    return float(np.mean(hits / (np.bincount(best, None, classes) + beliefs.sum(axis=1) - hits)))
