"""Where late clicks in the frame `map` land, on a robot that drives at 10 m/s."""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from analytic_trials import report
from drives import NINE, Frame, endless, frames, is_of
from live_robot import transform

from ocl3dss_ros import InputError, Scan, Settings
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.live.clicked import RecentClouds, find_clicked
from ocl3dss_ros.live.cloud import Cloud
from ocl3dss_ros.live.frames import Frames
from ocl3dss_ros.live.transforms import SECOND, transformed, values_of

_SPEED, _AIM, _EACH = 10.0, 0.03, 20
"""A click is anywhere on its point's drawn square, so many metres to each side."""
_CLOUDS = {
    "a cloud of a second ago": range(1000),
    "a cloud of a second ago that the node dropped": range(1, 1000),
    "the only cloud, which shows what aiming alone costs": range(1),
}


def clicks(data: Path, name: str, seeds: Sequence[int]) -> None:
    drive = [*frames(data / "drives", name).values()]
    for title, had in _CLOUDS.items():
        fates = np.array([_fates(drive, had, seed) for seed in seeds])
        print(f"clicks on {title}")
        for fate, target in (("on the clicked object", "95"), ("refused", ""), ("elsewhere", "0")):
            report(f"  % {fate}", 100 * (fates == fate).mean(axis=1), target)


def _fates(drive: list[Frame], had: range, seed: int) -> list[str]:
    """Click on the first scan, and go on for a second. The node `had` only some of the scans."""
    tf, recent, raws, stamp = Frames(Settings(), print), RecentClouds(), {}, SECOND
    drift = transform("map", "odom", 0, values_of(drive[3].pose))
    tf.add_transforms(SimpleNamespace(transforms=[drift]), is_static=True)
    step = np.linalg.norm(drive[1].pose[:3, 3] - drive[0].pose[:3, 3])
    for number, (scan, raw, pose) in enumerate(islice(endless(drive), int(_SPEED / step) + 2)):
        # The drive is too short, so its last scan is seen from further on.
        if number >= len(drive):
            scan, raw, last = drive[-1]
            scan = Scan(transformed(np.linalg.inv(pose) @ last, scan.xyz))
        stamp += round(step / _SPEED * SECOND)
        moved = SimpleNamespace(transforms=[transform("odom", "lidar", stamp, values_of(pose))])
        tf.add_transforms(moved, is_static=False)
        if number in had:
            recent.add(Cloud(np.empty(0), scan, stamp=stamp, frame="lidar"))
            raws[stamp] = raw
    (scan, raw, pose), rng, fates = drive[0], keyed_rng(seed, "late clicks"), []
    pose_in = partial(tf.pose_in, frame="map", remedy="")
    for name in NINE:
        points = np.flatnonzero(is_of(raw, name) & (raw & 0xFFFF < 252))
        for point in rng.choice(points, _EACH if len(points) else 0):
            aimed = scan.xyz[point] + rng.uniform(-_AIM, _AIM, 3)
            position = transformed(drive[3].pose @ pose, aimed)
            try:
                cloud, place = find_clicked(recent.by_lidar(), position, stamp, pose_in)
            except InputError:
                fates.append("refused")
                continue
            taught = raws[cloud.stamp][np.linalg.norm(cloud.scan.xyz - place, axis=1).argmin()]
            fates.append("on the clicked object" if taught == raw[point] else "elsewhere")
    return fates
