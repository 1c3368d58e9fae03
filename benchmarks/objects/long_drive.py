"""Tracks and a click on the long drive, against KITTI's boxes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ocl3dss_ros import Pipeline, Result, Scan
from ocl3dss_ros.core.scan import Array

from ..common.driving import RATE, live_learner
from ..common.long_drive import KittiBox, is_moving, read_scans, read_tracks, speed_of
from ..common.measuring import percent, report

VAN, CYCLIST = 0, 1  # The tracks that lead the way.
MAX_RANGE = 30
MIN_POINTS = 30


class Drive(NamedTuple):
    """The scans by their numbers, with all poses and KITTI's tracks."""

    scans: dict[int, Scan]
    poses: list[Array]
    tracks: list[dict[int, KittiBox]]

    def run(self, pipeline: Pipeline, first: int = 0, last: int = 999) -> dict[int, Result]:
        numbers = [number for number in self.scans if first <= number <= last]
        return {n: pipeline.process(self.scans[n], self.poses[n], n / RATE) for n in numbers}


def _drives(folder: Path) -> Iterator[Drive]:
    """The drive as it is, and then as a poorer lidar would have had it."""
    scans = read_scans(folder)
    estimating = Pipeline(live_learner(), objects=True)
    poses = [estimating.process(scan).pose.matrix for scan in scans]
    drive = Drive(dict(enumerate(scans)), poses, read_tracks(folder))
    print("64 beams at 10 Hz")
    yield drive
    print("32 of the beams at 5 Hz, without intensity")
    yield drive._replace(scans={n: _every_other_ring(scans[n]) for n in range(0, len(scans), 2)})


def _every_other_ring(scan: Scan) -> Scan:
    azimuths = np.arctan2(scan.xyz[:, 1], scan.xyz[:, 0])
    starts = (azimuths[:-1] < 0) & (azimuths[1:] >= 0) & (np.diff(azimuths) < 3)
    return Scan(scan.xyz[np.append(0, starts.cumsum()) % 2 == 0])


def tracks(long_drive: Path) -> None:
    """It needs the extra `odometry`."""
    learner = live_learner(start_from="street")
    for drive in _drives(long_drive):
        results = drive.run(Pipeline(learner, fuse=True, objects=True))
        found, changed, parked, errors = [], [], [], {VAN: [], CYCLIST: []}
        for own, track in enumerate(drive.tracks):
            last_id = None
            for number, each in _finds(track, results):
                found.append(each is not None)
                if each is None:
                    continue
                changed.append(last_id not in (None, each.id))
                last_id = each.id
                if not is_moving(track, drive.poses):
                    parked.append(each.moving)
                if own in errors:
                    speed = speed_of(track, drive.poses, number - 2, number + 2)
                    errors[own].append(abs(np.linalg.norm(each.velocity) - speed))
        report(f"  % of {len(found)} boxes that are found", percent(np.array(found)), "95")
        report("  % of the finds whose id has changed", percent(np.array(changed)), "2")
        for name, own in (("van", VAN), ("cyclist", CYCLIST)):
            report(f"  cm/s of median speed error, {name}", 100 * np.median(errors[own]), "50")
        report("  % of the parked finds that are called moving", percent(np.array(parked)), "2")
        report("  moving points' IoU in the camera's view", _moving_iou(drive, results), "75")
        plain = drive.run(Pipeline(learner, fuse=True))
        for how, own in (("without", plain), ("with", results)):
            report(f"  % of the vans' points that are car, {how} objects", _vans(drive, own))


def _finds(track: dict[int, KittiBox], results: dict[int, Result]) -> Iterator[tuple[int, Any]]:
    """For each scan in which the box counts: its number, and the matching object or None."""
    for number in sorted(track.keys() & results.keys()):
        result = results[number]
        box = track[number]
        ids = result.instance[box.holds(result.cloud.scan.xyz)]
        if len(ids) < MIN_POINTS or np.linalg.norm(box.pose[:2, 3]) > MAX_RANGE:
            continue
        shared = np.bincount(ids, minlength=result.instance.max() + 1)
        matches = (o for o in result.objects if 3 * shared[o.id] > len(ids) + o.points)
        yield number, next(matches, None)


def _moving_iou(drive: Drive, results: dict[int, Result]) -> float:
    movers = [track for track in drive.tracks if is_moving(track, drive.poses)]
    shared = either = 0
    for number, result in results.items():
        xyz = drive.scans[number].xyz
        true = np.any([track[number].holds(xyz) for track in movers if number in track], axis=0)
        in_view = (np.abs(xyz[:, 1]) < 0.75 * xyz[:, 0]) & (xyz[:, 0] < 50)
        shared += (true & result.moving & in_view).sum()
        either += ((true | result.moving) & in_view).sum()
    return 100 * shared / either


def _vans(drive: Drive, results: dict[int, Result]) -> float:
    labels = [
        results[number].labels[box.holds(drive.scans[number].xyz)]
        for track in drive.tracks
        for number, box in track.items()
        if box.kind == "Van" and number in results
    ]
    return percent(np.concatenate(labels) == 0)


def click(long_drive: Path) -> None:
    """One click on the middle of the cyclist, in scan 0, 4 or 8. It needs the extra `odometry`."""
    for drive in _drives(long_drive):
        scores = []
        for number in (0, 4, 8):
            learner = live_learner(start_from="street")
            pipeline = Pipeline(learner, fuse=True, objects=True)
            result = drive.run(pipeline, last=number)[number]
            xyz = drive.scans[number].xyz
            middle = drive.tracks[CYCLIST][number].pose[:3, 3]
            pipeline.teach(result, xyz[np.linalg.norm(xyz - middle, axis=1).argmin()], "cyclist")
            later = drive.run(pipeline, first=number + 1)
            alone = {n: learner.predict(drive.scans[n]) for n in [*later][::4]}
            scores.append([*_cyclist(drive, later, learner), *_cyclist(drive, alone, learner)])
        found, precision, *of_model = np.transpose(scores)
        report("  % of the later scans in which it is found", found, "90")
        report("  precision of its class, in %", precision, "85")
        report("  by the model alone, without its track: found", of_model[0])
        report("  by the model alone: precision", of_model[1])


def _cyclist(drive: Drive, results: dict, learner) -> tuple[float, float]:
    """It is found if most of its box's points have its class."""
    found = []
    right = []
    for number, result in results.items():
        is_true = drive.tracks[CYCLIST][number].holds(drive.scans[number].xyz)
        is_called = result.labels == len(learner.classes) - 1
        found.append(is_called[is_true].mean() > 0.5)
        right.append(is_true[is_called])
    return percent(np.array(found)), percent(np.concatenate(right))
