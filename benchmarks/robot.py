"""The figures of a moving robot, on real drives, with models that were taught elsewhere."""

from collections.abc import Sequence
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy.spatial import KDTree

from ocl3dss_ros import InputError, Learner, Scan, Settings
from ocl3dss_ros.core.scan import Array
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.frames.tf import Frames
from ocl3dss_ros.geometry.rigid import transformed, values_of
from ocl3dss_ros.io.pointcloud2 import SECOND, Cloud
from ocl3dss_ros.session.clicks import find_clicked
from ocl3dss_ros.session.segmenter import RecentClouds
from tools.drives import NINE, Frame, is_of, nine_ids
from tools.live_robot import transform
from tools.scoring import count_pairs, miou

from .common.driving import (
    FREE,
    OBJECTS,
    clicked,
    drive_truth,
    endless,
    marked,
    marked_by_peer,
    process,
    read_drive,
)
from .common.measuring import SEEDS, Seeds, percent, report
from .common.sample import Sample

DRIVES = ("00", "05", "08")
PAVED = ("road", "sidewalk")
FIRST_MOVING_ID = 252  # SemanticKITTI's ids from this one on are of moving things.
# A cube's edge, and the greatest range. The widest is a pallet, only 15 cm high.
BOXES = [(0.15, 10), (0.2, 10), (0.5, 10), (1.2, 10), (0.15, 20), (0.3, 20), (0.5, 40)]
BOXES_PER_SIZE = 20
SAME_PLACE_DISTANCE = 0.1
DRIVING_SPEED = 10.0  # In m/s.
AIMING_ERROR = 0.03  # A click is anywhere on its point's drawn square, so far to each side.
CLICKS_PER_CLASS = 20


def obstacles(folder: Path, drives: Sequence[str] = DRIVES, seeds: Seeds = SEEDS) -> None:
    """It needs `pip install pypatchworkpp`."""
    for name in drives:
        print(f"## obstacles on {name}")
        drive = read_drive(folder, name)
        raw, lane = drive_truth(drive)
        terrain = is_of(raw, "terrain")
        learners = [clicked(folder, name, seed) for seed in seeds]
        of_ground = [clicked(folder, name, seed, FREE) for seed in seeds]
        rivals = {
            "ten clicks a class": [marked(learner, drive) for learner in learners],
            "the same, fused": [marked(learner, drive, fuse=True) for learner in learners],
            "only the ground taught": [marked(learner, drive) for learner in of_ground],
            "Patchwork++": [np.concatenate([marked_by_peer(frame.scan) for frame in drive])],
        }
        for title, marks in rivals.items():
            print(title)
            _report_share("an empty lane marked", np.array(marks), lane, "0.5", 2)
            _report_share("the ground free", ~np.array(marks), is_of(raw, *FREE), "95")
            _report_share("objects missed", ~np.array(marks), is_of(raw, *OBJECTS), "2.5", 2)
        for fuse in (False, True):
            marks = np.array([marked(learner, drive, PAVED, fuse) for learner in learners])
            print("terrain taught and not free, fused" if fuse else "terrain taught and not free")
            _report_share("terrain marked", marks, terrain, "80")
            _report_share("an empty lane marked", marks, lane, digits=2)
            _report_share("the rest free", ~marks, is_of(raw, *PAVED))
        of_road = [clicked(folder, name, seed, ["road"]) for seed in seeds]
        for confidence in (0.7, 0.8):
            settings = {"free_classes": "road", "free_confidence": confidence}
            runs = [process(learner, drive, **settings) for learner in of_road]
            marks = np.array([np.concatenate([result.obstacle for result in run]) for run in runs])
            print(f"only road taught, free_confidence {confidence}")
            _report_share("terrain marked", marks, terrain, "85")
            _report_share("the road free", ~marks, is_of(raw, "road"), "92")
            _report_share("an empty lane marked", marks, lane, digits=2)


def _report_share(what: str, marks: Array, where: Array, target: str = "", digits: int = 1) -> None:
    """`marks` has a row for each seed."""
    report(f"  % of {what}", map(percent, marks[:, where]), target, digits)


def boxes(folder: Path, drives: Sequence[str] = DRIVES) -> None:
    """A box appears in a drive's third scan, and is seen if any of its points is marked.

    It needs `pip install pypatchworkpp`.
    """
    for name in drives:
        print(f"## boxes on {name}")
        drive = read_drive(folder, name)
        learner = clicked(folder, name, seed=0)
        for edge, reach in BOXES:
            rng = keyed_rng(0, "boxes")
            size = np.array([edge, edge, edge if edge < 1 else 0.15])
            ours = fused = peers = 0
            for number in range(BOXES_PER_SIZE):
                *before, frame = drive[number % 8 :][:3]
                boxed, hit = _with_box(frame, size, reach, rng)
                ours += marked(learner, [boxed])[hit].any()
                fused += marked(learner, [*before, boxed], fuse=True)[-len(hit) :][hit].any()
                peers += marked_by_peer(boxed.scan)[hit].any()
            counts = f"ours {ours}, fused {fused}, Patchwork++ {peers}"
            print(f"of {BOXES_PER_SIZE} boxes of {size} m within {reach} m: {counts}", flush=True)


def _with_box(
    frame: Frame, size: Array, reach: float, rng: np.random.Generator
) -> tuple[Frame, Array]:
    """Cast the scan's rays at a box on the road, beyond half the reach and in plain view."""
    xyz = frame.scan.xyz
    road = is_of(frame.raw, "road")
    ranges = np.hypot(xyz[:, 0], xyz[:, 1])
    places = np.flatnonzero(road & (ranges > reach / 2) & (ranges < reach - 0.3))
    odds = ranges[places] ** 3  # As points thin out, so that any place is as likely.
    while True:
        centre = xyz[rng.choice(places, p=odds / odds.sum())] + [*rng.uniform(-0.3, 0.3, 2), 0]
        is_near = np.hypot(*(xyz[:, :2] - centre[:2]).T) < size[0] / 2 + 0.5
        centre[2] = np.median(xyz[is_near & road, 2]) + size[2] / 2
        yaw = rng.uniform(0, np.pi)
        axes = np.array([[np.cos(yaw), -np.sin(yaw), 0], [np.sin(yaw), np.cos(yaw), 0], [0, 0, 1]])
        with np.errstate(all="ignore"):
            sides = [(centre @ axes + side * size / 2) / (xyz @ axes) for side in (-1, 1)]
        entry = np.minimum(*sides).max(axis=1)
        crosses = (entry > 0) & (entry < np.maximum(*sides).min(axis=1))
        hit = crosses & (entry < 1)
        if hit.any() and road[is_near].all() and road[crosses & ~hit].all():
            moved = xyz * np.where(hit, entry, 1).astype(np.float32)[:, None]
            return frame._replace(scan=Scan(moved, frame.scan.intensity)), hit


def fusion(folder: Path, drives: Sequence[str] = DRIVES, seeds: Seeds = SEEDS) -> None:
    """The estimated poses need the extra `odometry`."""
    sample = Sample(folder)
    for name in drives:
        print(f"## fusion on {name}")
        elsewhere = [scan for (sequence, _), scan in sample.training.items() if sequence != name]
        teachers = {
            "the sample's labels": [sample.learner(elsewhere, seed) for seed in seeds],
            "ten clicks a class": [clicked(folder, name, seed) for seed in seeds],
        }
        _compare_fusion(read_drive(folder, name), teachers)


def _compare_fusion(drive: list[Frame], teachers: dict[str, list[Learner]]) -> None:
    truth = [nine_ids(frame.raw) for frame in drive]
    matches = [_static_matches(before, now) for before, now in pairwise(drive)]

    def changed(labels: list[Array]) -> float:
        pairs = zip(pairwise(labels), matches, strict=True)
        differ = [now[here] != before[there] for (before, now), (here, there) in pairs]
        return percent(np.concatenate(differ))

    def measure(learner: Learner, **settings: bool) -> tuple[float, float, float]:
        labels = [result.labels for result in process(learner, drive, **settings)]
        counts = list(map(count_pairs, truth, labels))
        return miou(sum(counts)), miou(sum(counts[5:])), changed(labels)

    print(f"in the ground truth, {changed(truth):.1f}% of static points change label")
    for title, learners in teachers.items():
        print(f"taught by {title}")
        alone, late_alone, changes = np.transpose([measure(learner) for learner in learners])
        report("  alone: mIoU", alone)
        report("  alone: % of static points that change label", changes)
        for way, has_poses in (("given poses", True), ("estimated poses", False)):
            rows = [measure(learner, fuse=True, has_poses=has_poses) for learner in learners]
            fused, late_fused, changes = np.transpose(rows)
            report(f"  {way}: mIoU gained", fused - alone, "4")
            report(f"  {way}: mIoU gained on the last five scans", late_fused - late_alone)
            report(f"  {way}: % of static points that change label", changes, "3")


def _static_matches(before: Frame, now: Frame) -> tuple[Array, Array]:
    """The static points of a scan that the scan before has too, and their numbers there."""
    tree = KDTree(transformed(before.pose, before.scan.xyz))
    places = transformed(now.pose, now.scan.xyz)
    distances, nearest = tree.query(places, distance_upper_bound=SAME_PLACE_DISTANCE)
    is_matched = np.isfinite(distances) & _is_static(now.raw) & is_of(now.raw, *NINE)
    return np.flatnonzero(is_matched), nearest[is_matched]


def _is_static(raw: Array) -> Array:
    return raw & 0xFFFF < FIRST_MOVING_ID


def clicks(folder: Path, drives: Sequence[str] = DRIVES, seeds: Seeds = SEEDS) -> None:
    """The clicks are in the frame `map`, and a second late, at 10 m/s."""
    received_clouds = {
        "a cloud of a second ago": range(1000),
        "a cloud of a second ago that the node dropped": range(1, 1000),
        "the only cloud, which shows what aiming alone costs": range(1),
    }
    for name in drives:
        print(f"## clicks on {name}")
        drive = read_drive(folder, name)
        for title, received in received_clouds.items():
            outcomes = np.array([_click_late(drive, received, seed) for seed in seeds])
            print(f"clicks on {title}")
            for what, target in {
                "on the clicked object": "95",
                "refused": "",
                "elsewhere": "0",
            }.items():
                report(f"  % {what}", map(percent, outcomes == what), target)


def _click_late(drive: list[Frame], received: range, seed: int) -> list[str]:
    """Drive for a second, and then click on the first scan. Returns where each click went."""
    frames = Frames(Settings(), print)
    drift = drive[3].pose  # Of odom in map.
    message = SimpleNamespace(transforms=[transform("map", "odom", 0, values_of(drift))])
    frames.add_transforms(message, is_static=True)
    recent = RecentClouds()
    raw_at = {}
    stamp = SECOND
    step = np.linalg.norm(drive[1].pose[:3, 3] - drive[0].pose[:3, 3])
    for number, (scan, raw, pose) in enumerate(
        islice(endless(drive), int(DRIVING_SPEED / step) + 2)
    ):
        if number >= len(
            drive
        ):  # The drive is too short, so its last scan is seen from further on.
            scan, raw, last_pose = drive[-1]
            scan = Scan(transformed(np.linalg.inv(pose) @ last_pose, scan.xyz))
        stamp += round(step / DRIVING_SPEED * SECOND)
        message = SimpleNamespace(transforms=[transform("odom", "lidar", stamp, values_of(pose))])
        frames.add_transforms(message, is_static=False)
        if number in received:
            recent.add(Cloud(np.empty(0), scan, stamp=stamp, frame="lidar"))
            raw_at[stamp] = raw
    scan, raw, pose = drive[0]
    rng = keyed_rng(seed, "late clicks")
    pose_in = partial(frames.pose_in, frame="map", remedy="")
    outcomes = []
    for name in NINE:
        points = np.flatnonzero(is_of(raw, name) & _is_static(raw))
        for point in rng.choice(points, CLICKS_PER_CLASS if len(points) else 0):
            aimed = scan.xyz[point] + rng.uniform(-AIMING_ERROR, AIMING_ERROR, 3)
            position = transformed(drift @ pose, aimed)
            try:
                cloud, nearest, _ = find_clicked(recent.by_lidar(), position, stamp, pose_in)
            except InputError:
                outcomes.append("refused")
                continue
            is_right = raw_at[cloud.stamp][nearest] == raw[point]
            outcomes.append("on the clicked object" if is_right else "elsewhere")
    return outcomes
