"""Objects on the real drives that have SemanticKITTI's labels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ocl3dss_ros import Pipeline, Result
from ocl3dss_ros.core.scan import Array
from tools.drives import Frame, frames, is_of, nine_ids
from tools.scoring import count_pairs, miou

from ..common.driving import RATE, live_learner, process, read_drive
from ..common.measuring import report

CAR = 0  # In the starter.
IGNORED = 0, 1, 52, 99  # As SemanticKITTI's own scores have it.
FIRST_MOVING = 252
MIN_SEGMENT = 50  # Points. A smaller one counts neither as missed nor as false.


def sequences(folder: Path) -> None:
    """The sample's other training sequences, each with four scans that are 0.3 s apart."""
    learner = live_learner(start_from="street")
    counts = []
    for name in ("01", "02", "03", "04", "09", "10"):
        pipeline = Pipeline(learner, fuse=True, objects=True)
        for number, frame in frames(folder / "semantickitti", name).items():
            result = pipeline.process(frame.scan, frame.pose, number / RATE)
            counts.append([_moving(frame, result), _static(frame, result)])
    moving, static = np.sum(counts, axis=0)
    report("moving points' IoU", _share(moving))
    report("% of the static objects that are called moving", _share(static))


def drives(folder: Path, drives: Sequence[str] = ("00", "05", "08")) -> None:
    """The first figure is of all the drives together, and each drive's own follow."""
    learner = live_learner(start_from="street")
    counts: dict[str, list[Array]] = {name: [] for name in ("all", "own", "moving", "static")}
    gains: dict[bool, list[Array]] = {True: [], False: []}
    for name in drives:
        drive = read_drive(folder, name)
        runs = {
            fuse: [process(learner, drive, fuse=fuse, objects=has) for has in (False, True)]
            for fuse in gains
        }
        for fuse, both in runs.items():
            gains[fuse].append(np.array([_confusion(drive, results) for results in both]))
        _, tracked = runs[True]
        pairs = list(zip(drive, tracked, strict=True))
        counts["all"].append(sum(_panoptic(*pair, counts_rest=True) for pair in pairs))
        counts["own"].append(sum(_panoptic(*pair, counts_rest=False) for pair in pairs))
        counts["moving"].append(sum(_moving(*pair) for pair in pairs))
        counts["static"].append(sum(_static(*pair) for pair in pairs))

    def show(title: str, parts: list[Array], figure, target: str = "") -> None:
        each = " ".join(f"{figure(part):.1f}" for part in parts)
        report(f"{title} ({each}), together", figure(sum(parts)), target)

    show("cars' panoptic quality", counts["all"], _share, "76")
    show("the same, where instance 0 is no segment", counts["own"], _share)
    show("moving points' IoU", counts["moving"], _share, "75")
    show("% of the static objects that are called moving", counts["static"], _share, "2")
    for fuse, parts in gains.items():
        how = "with" if fuse else "without"
        show(f"mIoU {how} fusion, without objects", parts, lambda both: miou(both[0]))
        show(f"mIoU {how} fusion, with objects", parts, lambda both: miou(both[1]), "no lower")


def _confusion(drive: Sequence[Frame], results: Sequence[Result]) -> Array:
    pairs = zip(drive, results, strict=True)
    return sum(count_pairs(nine_ids(frame.raw), result.labels) for frame, result in pairs)


def _panoptic(frame: Frame, result: Result, counts_rest: bool) -> Array:
    """The summed IoU of the matched cars, and half of the segments that count.

    With `counts_rest`, the cars' points without an instance are a segment, as in SemanticKITTI.
    """
    is_scored = ~np.isin(frame.raw & 0xFFFF, IGNORED)
    is_found = (result.labels == CAR) & (counts_rest | (result.instance > 0))
    true = _segments(frame.raw, is_of(frame.raw, "car") & is_scored)
    found = _segments(result.instance, is_found & is_scored)
    shared = np.zeros((true.max() + 1, found.max() + 1))
    np.add.at(shared, (true, found), 1)
    true_sizes = shared.sum(axis=1)[1:]
    found_sizes = shared.sum(axis=0)[1:]
    ious = shared[1:, 1:] / (true_sizes[:, None] + found_sizes - shared[1:, 1:])
    matches = ious > 0.5
    missed = ~matches.any(axis=1) & (true_sizes >= MIN_SEGMENT)
    false = ~matches.any(axis=0) & (found_sizes >= MIN_SEGMENT)
    return np.array([ious[matches].sum(), matches.sum() + (missed.sum() + false.sum()) / 2])


def _segments(ids: Array, is_member: Array) -> Array:
    """The ids of the members, counted from 1. All other points get 0."""
    numbers = np.zeros(len(ids), int)
    numbers[is_member] = np.unique(ids[is_member], return_inverse=True)[1] + 1
    return numbers


def _moving(frame: Frame, result: Result) -> Array:
    kinds = frame.raw & 0xFFFF
    is_moving = kinds >= FIRST_MOVING
    return np.array([is_moving & result.moving, is_moving | result.moving & (kinds > 1)]).sum(1)


def _static(frame: Frame, result: Result) -> Array:
    """Of the objects that the labels call static: how many are called moving, and how many."""
    kinds = frame.raw & 0xFFFF
    static = np.bincount(result.instance, (kinds > 1) & (kinds < FIRST_MOVING))
    called = [each.moving for each in result.objects if static[each.id] > each.points / 2]
    return np.array([sum(called), len(called)])


def _share(counts: Array) -> float:
    return 100 * counts[0] / counts[1] if counts[1] else np.nan
