"""What fusion gains on streets that the model was not taught on."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from analytic_trials import miou, report
from drives import NINE, Frame, clicked, frames, labelled, nine_ids, run
from scipy.spatial import KDTree

from ocl3dss_ros.core.scan import Array
from ocl3dss_ros.live.transforms import transformed

_SAME_PLACE = 0.1
_MOVING = 252
"""SemanticKITTI's ids from this one on."""


def fusion(data: Path, name: str, seeds: Sequence[int]) -> None:
    drive = [*frames(data / "drives", name).values()]
    truth, twins = [nine_ids(frame.raw) for frame in drive], [*map(_twins, pairwise(drive))]
    print(f"in the ground truth, {_changes(truth, twins):.1f}% of static points change label")
    ways = {"alone": {}, "given poses": {"fuse": True}}
    ways["estimated poses"] = {"fuse": True, "has_poses": False}
    for title, teach in (("the sample's labels", labelled), ("ten clicks a class", clicked)):
        print(f"taught by {title}")
        learners, scores = [teach(data, name, seed) for seed in seeds], {}
        for way, settings in ways.items():
            found = [[f.prediction.labels for f in run(drive, e, **settings)] for e in learners]
            scores[way] = np.array([[_miou(f, truth), _miou(f[5:], truth[5:])] for f in found]).T
            if settings:
                every, later = scores[way] - scores["alone"]
                report(f"  {way}: mIoU gained", every, "4")
                report(f"  {way}: mIoU gained on the last five scans", later)
            else:
                report(f"  {way}: mIoU", scores[way][0])
            changes = (_changes(labels, twins) for labels in found)
            report(f"  {way}: % of static points that change label", changes, "3" * bool(settings))


def _twins(pair: tuple[Frame, Frame]) -> tuple[Array, Array]:
    """The static points of a scan that the scan before has too, and those there."""
    before, now = (transformed(frame.pose, frame.scan.xyz) for frame in pair)
    distances, nearest = KDTree(before).query(now, distance_upper_bound=_SAME_PLACE)
    raw = pair[1].raw
    is_twin = np.isfinite(distances) & (raw & 0xFFFF < _MOVING) & (nine_ids(raw) < len(NINE))
    return np.flatnonzero(is_twin), nearest[is_twin]


def _changes(labels: Sequence[Array], twins: Sequence[tuple[Array, Array]]) -> float:
    pairs = zip(pairwise(labels), twins, strict=True)
    return (
        100
        * np.concatenate([now[here] != was[there] for (was, now), (here, there) in pairs]).mean()
    )


def _miou(labels: Sequence[Array], truth: Sequence[Array]) -> float:
    """An unknown point counts as wrong."""
    size, found, true = len(NINE), np.concatenate(labels), np.concatenate(truth)
    cells = (true * (size + 1) + np.minimum(found, size))[true < size]
    return miou(np.bincount(cells, minlength=size * (size + 1)).reshape(size, size + 1))
