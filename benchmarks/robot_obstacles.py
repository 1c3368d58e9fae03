"""Obstacles on streets that the model was not taught on, beside Patchwork++."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from analytic_trials import report
from drives import FREE, Frame, clicked, frames, is_of, run

from ocl3dss_ros import Learner, Scan
from ocl3dss_ros.core.scan import Array
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.live.obstacles import UNTAUGHT

Marker = Callable[[Sequence[Frame]], Iterable[Array]]
"""It says which points of each scan of a drive are obstacles."""
OBJECTS = ("car", "building", "fence", "trunk", "pole")
BOXES = [(0.15, 10), (0.2, 10), (0.5, 10), (1.2, 10), (0.15, 20), (0.3, 20), (0.5, 40)]
"""A cube's edge, and the greatest range. The widest is a pallet, only 15 cm high."""
_EACH = 20


def ours(learner: Learner, free: Sequence[str] = FREE, **settings: object) -> Marker:
    return lambda drive: [
        found.is_obstacle for found in run(drive, learner, free_classes=free, **settings)
    ]


def patchwork(drive: Sequence[Frame]) -> Iterable[Array]:
    """It needs `pip install pypatchworkpp`."""
    peer = _peer()
    for scan, *_ in drive:
        peer.estimateGround(np.column_stack([scan.xyz, scan.intensity]))
        yield ~np.isin(np.arange(len(scan)), peer.getGroundIndices())


@cache
def _peer() -> object:
    import pypatchworkpp

    return pypatchworkpp.patchworkpp(pypatchworkpp.Parameters())


def obstacles(data: Path, name: str, seeds: Sequence[int]) -> None:
    drive = [*frames(data / "drives", name).values()]
    raw = np.concatenate([frame.raw for frame in drive])
    x, y, _ = np.concatenate([frame.scan.xyz for frame in drive]).T
    lane = is_of(raw, "road") & (np.abs(y) < 1.5) & (x > 0) & (x < 30)
    ground, objects = is_of(raw, *FREE), is_of(raw, *OBJECTS)
    learners = [clicked(data, name, seed) for seed in seeds]
    of_ground = [clicked(data, name, seed, FREE) for seed in seeds]
    rivals = {
        "ten clicks a class": [ours(learner) for learner in learners],
        "the same, fused": [ours(learner, fuse=True) for learner in learners],
        "only the ground taught": [ours(learner) for learner in of_ground],
        "Patchwork++": [patchwork],
    }
    for title, markers in rivals.items():
        marks = [np.concatenate([*marker(drive)]) for marker in markers]
        print(title)
        report("  % of an empty lane marked", (100 * m[lane].mean() for m in marks), "0.5", 2)
        report("  % of the ground free", (100 * (~m[ground]).mean() for m in marks), "95")
        report("  % of objects missed", (100 * (~m[objects]).mean() for m in marks), "2.5", 2)
    for fuse in (False, True):
        marks = [np.concatenate([*ours(each, FREE[:2], fuse=fuse)(drive)]) for each in learners]
        print("terrain taught and not free" + ", fused" * fuse)
        report(
            "  % of terrain marked", (100 * m[is_of(raw, "terrain")].mean() for m in marks), "80"
        )
        report("  % of an empty lane marked", (100 * m[lane].mean() for m in marks), digits=2)
        report("  % of the rest free", (100 * (~m[is_of(raw, *FREE[:2])]).mean() for m in marks))
    of_road = [clicked(data, name, seed, ("road",)) for seed in seeds]
    for confidence in (0.7, 0.8):
        runs = (run(drive, e, free_classes="road", free_confidence=confidence) for e in of_road)
        reasons = [np.concatenate([found.reasons for found in each]) for each in runs]
        print(f"only road taught, free_confidence {confidence}")
        for title, where in (("terrain", is_of(raw, "terrain")), ("an empty lane", lane)):
            shares = (100 * (each[where] == UNTAUGHT).mean() for each in reasons)
            report(f"  % of {title} marked as untaught", shares)


def boxes(data: Path, name: str, seeds: Sequence[int]) -> None:
    """A box appears in a drive's third scan. It is seen if any of its points is marked."""
    drive, learner = [*frames(data / "drives", name).values()], clicked(data, name, seeds[0])
    markers = {"ours": ours(learner), "fused": ours(learner, fuse=True), "Patchwork++": patchwork}
    for edge, reach in BOXES:
        rng, size = keyed_rng(0, "boxes"), np.array([edge, edge, edge if edge < 1 else 0.15])
        seen = np.zeros((_EACH, len(markers)), bool)
        for number in range(_EACH):
            *before, frame = drive[number % 8 :][:3]
            boxed, hit = with_box(frame, size, reach, rng)
            for column, marker in enumerate(markers.values()):
                earlier = before if marker is markers["fused"] else []
                seen[number, column] = [*marker([*earlier, boxed])][-1][hit].any()
        counts = (f"{title} {count}" for title, count in zip(markers, seen.sum(0), strict=True))
        print(f"of {_EACH} boxes of {size} m within {reach} m: {', '.join(counts)}", flush=True)


def with_box(
    frame: Frame, size: Array, reach: float, rng: np.random.Generator
) -> tuple[Frame, Array]:
    """Cast the scan's rays at a box on the road, beyond half the reach and in plain view."""
    xyz, road = frame.scan.xyz, is_of(frame.raw, "road")
    ranges = np.hypot(xyz[:, 0], xyz[:, 1])
    places = np.flatnonzero(road & (ranges > reach / 2) & (ranges < reach - 0.3))
    odds = ranges[places] ** 3  # As points thin out, so that any place is as likely.
    while True:
        centre = xyz[rng.choice(places, p=odds / odds.sum())] + [*rng.uniform(-0.3, 0.3, 2), 0]
        is_round = np.hypot(*(xyz[:, :2] - centre[:2]).T) < size[0] / 2 + 0.5
        centre[2] = np.median(xyz[is_round & road, 2]) + size[2] / 2
        cos, sin = np.cos(yaw := rng.uniform(0, np.pi)), np.sin(yaw)
        axes = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        with np.errstate(all="ignore"):
            sides = [(centre @ axes + side * size / 2) / (xyz @ axes) for side in (-1, 1)]
        entry, exit = np.minimum(*sides).max(axis=1), np.maximum(*sides).min(axis=1)
        crosses = (entry > 0) & (entry < exit)
        hit = crosses & (entry < 1)
        if hit.any() and road[is_round].all() and road[crosses & ~hit].all():
            moved = xyz * np.where(hit, entry, 1).astype(np.float32)[:, None]
            return frame._replace(scan=Scan(moved, frame.scan.intensity)), hit
