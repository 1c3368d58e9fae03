"""Advice for a person who teaches: whether the scene is familiar, and where to click next.

For the next click, a Gaussian process on the descriptors stands in for the learner. A click is
worth the variance that it takes from voxels of rare kinds, and of doubtful or small classes.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.spatial import KDTree

from ..core.probabilities import ScanProbabilities, probabilities_at
from ..core.scan import Array, Prediction, Scan, valid_part
from ..features.extractor import UNIT, Region, Tile, TiledExtractor, channels_of
from ..methods.analytic.channels import descriptor_rows
from ..methods.analytic.likeness import distance_from_taught, some_samples
from ..methods.analytic.linear_algebra import in_parallel, squared_distances
from ..methods.analytic.predictor import AnalyticPredictor, PiecedProbabilities
from ..methods.analytic.samples import Samples
from ..methods.specification import SampledSpecification
from .snapshot import Snapshot

UNFAMILIAR = 0.5
"""The familiarity below which the labels are likely to be poor."""
# These three are distances of descriptors, which run from about -1 to 1.
_CLARITY_WEIGHT = 0.25
_HALF_FAMILIAR_DISTANCE = 0.217
_SOFTNESS = 0.04
_JUDGED_POINTS = 8000
_CLICKS_FOR_SCANS = 10  # What it counts as that labelled scans have taught a class.


def suggest(model: Snapshot, scan: Scan, prediction: Prediction, avoided: Array) -> int | None:
    """The point of the scan on which the next click would help most.

    `avoided` are M x 3 places: the clicks on this scan, and the suggestions that were skipped.
    None if the scan has no valid point, or none away from those.
    """
    valid = np.flatnonzero(scan.valid)
    if not len(valid):
        return None
    size = model.settings.voxel_size
    if isinstance(model.predictor, AnalyticPredictor):
        extractor = model.predictor.extractor
        samples = model.predictor.samples
    else:
        extractor = SampledSpecification().make_extractor(size)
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

    It is high where the voxels are like those of the taught clouds, and the classes are told
    apart clearly.
    """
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


class _Tuning(NamedTuple):
    """How one layer is searched."""

    exploring: int  # Clicks before doubt counts: a learner is sure of classes that it never met.
    rare_share: float  # Of the weight, what goes to rare kinds of voxel, however they are labelled.
    width: float  # Of the kernel, as a share of the descriptors' variance.
    purity: float  # How much it counts that a voxel's neighbours have its label.


_RAISED = _Tuning(exploring=26, rare_share=0.6, width=1.2, purity=1.5)
_GROUND = _Tuning(exploring=12, rare_share=0, width=0.7, purity=3)
_GROUND_SHARE = 1 / 3  # Of the clicks.
_CANDIDATES = 600
_NEIGHBOURS = 20
_MAX_KNOWN = 600
_NOISE = 0.1
_DOUBT_WEIGHT = 5
_MIN_POINTS = 3  # A voxel with fewer is hard to recognise, and is taken only if there is no other.
_CLEARANCE = 4  # In voxels, from an avoided place.
_LONE_DISTANCE = 6  # In voxels, from a lone return to its sixth neighbour.


class _Voxels(NamedTuple):
    """One layer of a tile."""

    is_ground: bool
    points: Array  # One of each voxel's, by its place in the cloud.
    counts: Array
    values: Array  # A row of smoothed descriptors a voxel.
    tree: KDTree
    is_free: Array
    known: Array  # The descriptors of what was taught or avoided.


@dataclass(frozen=True)
class NextClick:
    """What the search needs of a learner, and of its prediction."""

    extractor: TiledExtractor
    voxel_size: float
    samples: Sequence[Samples]
    clicks: Array
    """How much each class was taught, in clicks."""
    beliefs: Callable[[Array], Array]
    """For some points, a column each of the classes' probabilities."""

    def __call__(self, scan: Scan, avoided: Array) -> int | None:
        """The scan has only valid points. The tiles of a large one take turns."""
        channels = channels_of(scan)
        tiles = self.extractor.tiles(scan, channels)
        for turn in range(len(tiles)):
            tile = tiles[(len(avoided) + turn) % len(tiles)]
            region = tile.features()
            xyz = tile.scan().xyz
            on_ground = region.on_ground[region.of_point[_points_near(xyz, avoided, self._reach)]]
            # The layers' gains do not compare: the ground would get most clicks, and need few.
            is_grounds_turn = on_ground.sum() + 0.5 < _GROUND_SHARE * (len(on_ground) + 1)
            for is_ground in (bool(is_grounds_turn), not is_grounds_turn):
                if is_ground in region.on_ground:
                    voxels = self._voxels(tile, region, channels, is_ground, avoided)
                    places = np.arange(len(scan))[tile.points][voxels.points]
                    if voxels.is_free.any():
                        best = partial(self._best, beliefs=self.beliefs(places))
                        return int(places[in_parallel(best, [voxels], 1)[0]])
        return None

    @property
    def _reach(self) -> float:
        return _CLEARANCE * self.voxel_size

    def _voxels(
        self, tile: Tile, region: Region, channels: int, is_ground: bool, avoided: Array
    ) -> _Voxels:
        layer = region.layer(is_ground)
        xyz = tile.scan().xyz
        points = _middle_points(xyz, region.of_point)[layer.members]
        rows = descriptor_rows(self.extractor.rows(is_ground), channels)
        # A click teaches its surroundings too, so a voxel is described mostly by them.
        values = layer.smooth(layer.values[rows].T / np.float32(UNIT), 0.6, 0.3).T
        tree = KDTree(xyz[points], balanced_tree=False)
        is_free = points < tile.own
        for near in tree.query_ball_point(avoided, self._reach):
            is_free[near] = False
        # What was skipped counts as known, so that its like is not suggested again and again.
        distances, nearest = tree.query(avoided[-_MAX_KNOWN:])
        known = values[nearest[distances < 1.5 * self.voxel_size]]
        if self.samples:
            taught = some_samples(self.samples, _MAX_KNOWN, one_in=8)
            own = taught.values[taught.on_ground == is_ground][:, rows]
            known = np.vstack([known, own / np.float32(UNIT)])
        return _Voxels(is_ground, points, layer.counts, values, tree, is_free, known)

    def _best(self, voxels: _Voxels, beliefs: Array) -> int:
        tuning = _GROUND if voxels.is_ground else _RAISED
        values = voxels.values
        labels = beliefs.argmax(axis=0)
        doubt = 1 - beliefs.max(axis=0)
        is_solid = voxels.is_free * np.where(voxels.counts >= _MIN_POINTS, 1, 1e-3)
        weights = np.sqrt(voxels.counts) * is_solid
        clicks = np.maximum(self.clicks, 1)[labels]
        common = values[np.repeat(*_draw(weights, 450))]
        variance = float(common.var(axis=0).sum()) + 1e-6
        if not voxels.is_ground:
            weights = _by_rarity(weights, values, common, variance / 4) / clicks
        is_exploring = self.clicks.sum() < tuning.exploring or np.count_nonzero(self.clicks) < 2
        if not is_exploring:
            # Each class counts alike in the mIoU, so a point of a small one counts for more.
            shares = np.bincount(labels, voxels.counts) / voxels.counts.sum()
            scored = voxels.is_free * voxels.counts / (shares[labels] + 0.003) ** 0.6 / clicks**1.5
            rare = tuning.rare_share * weights / weights.sum()
            weights = (rare + (1 - tuning.rare_share) * scored / scored.sum()) * (doubt + 0.05)
        chosen, weights = _draw(weights, _CANDIDATES)
        gains = _variance_taken(values[chosen], weights, voxels.known, tuning.width * variance)
        xyz = voxels.tree.data
        count = min(_NEIGHBOURS, len(values))
        near = voxels.tree.query(xyz[chosen], range(1, count + 1))[1]
        gains *= is_solid[chosen] * _insideness(xyz[near] - xyz[chosen, None], self.voxel_size)
        if not is_exploring:
            # A doubtful patch is a mistake. A doubtful voxel between sure ones is a boundary.
            purity = (labels[near] == labels[chosen, None]).mean(axis=1)
            gains *= np.exp(_DOUBT_WEIGHT * doubt[near].mean(axis=1) + tuning.purity * purity)
        return int(chosen[gains.argmax()])


def _points_near(xyz: Array, places: Array, reach: float) -> Array:
    """The nearest point to each place that has one within reach."""
    if not len(places):
        return np.empty(0, np.intp)
    distances, nearest = KDTree(xyz, 64, False, balanced_tree=False).query(places)
    return np.asarray(nearest[distances < reach])


def _middle_points(xyz: Array, of_point: Array) -> Array:
    """For each voxel, the point that is nearest to the mean of its points."""
    of_point = of_point.astype(np.intp)
    offsets = np.zeros(len(xyz))
    counts = np.bincount(of_point)
    for axis in xyz.T:
        offsets += np.square(axis - (np.bincount(of_point, axis) / counts)[of_point])
    least = np.full(len(counts), np.inf)
    points = np.empty(len(counts), np.intp)
    np.minimum.at(least, of_point, offsets)
    nearest = np.flatnonzero(offsets == least[of_point])
    points[of_point[nearest]] = nearest
    return points


def _insideness(offsets: Array, voxel_size: float) -> Array:
    """From the offsets of each voxel's neighbours: 1 amid them, less at an edge, near 0 alone."""
    distances = np.linalg.norm(offsets, axis=2)
    lopsided = np.linalg.norm(offsets.mean(axis=1), axis=1) / (distances.mean(axis=1) + 1e-9)
    is_lone = distances[:, distances.shape[1] // 3] > _LONE_DISTANCE * voxel_size
    return np.where(is_lone, 1e-6, np.exp(-1.5 * lopsided))


def _draw(weights: Array, count: int) -> tuple[Array, Array]:
    """Places at equal steps of the summed weights, and how often each came."""
    ends = weights.cumsum()
    steps = (np.arange(count) + 0.5) / count * ends[-1]
    return np.unique(ends.searchsorted(steps), return_counts=True)


def _by_rarity(weights: Array, values: Array, common: Array, width: float) -> Array:
    """Weights for a sample of the voxels, by which a few poles count as much as all the walls."""
    some, times = _draw(weights, 2700)
    weights = np.zeros(len(weights))
    weights[some] = times / (_kernel(values[some], common, width).mean(axis=1) + 1e-3)
    return weights


def _variance_taken(values: Array, weights: Array, known: Array, width: float) -> Array:
    """For each row, how much its label would lower the weighted variance of them all."""
    covariance = _kernel(values, values, width)
    if len(known):
        factor = np.linalg.cholesky(_kernel(known, known, width) + _NOISE * np.eye(len(known)))
        explained = solve_triangular(factor, _kernel(known, values, width), lower=True)
        covariance -= explained.T @ explained
    return np.asarray(np.square(covariance) @ weights / (covariance.diagonal() + _NOISE))


def _kernel(first: Array, second: Array, width: float) -> Array:
    return np.exp(squared_distances(first, second) / -width)
