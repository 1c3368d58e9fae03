"""The figures of deskewing, on a synthetic drive at 10 m/s and 1 rad/s."""

import io
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ocl3dss_ros import Learner, Pipeline, Scan, Settings
from ocl3dss_ros.cli import main
from ocl3dss_ros.frames.mounting import Mounting
from ocl3dss_ros.geometry.rigid import transformed
from ocl3dss_ros.io.cloud_files import read_cloud
from ocl3dss_ros.io.pointcloud2 import SECOND, Cloud
from tools.simulator import Lidar, Simulator, World, mounting, non_repeating, spinning, steady
from tools.skewed_drives import DRIVERS, wall_thickness, write_bag, write_folder, yard

from .common.measuring import report, seconds_of

SWEEPS = 8
LIDARS = {"16 beams": spinning(16), "64 beams": spinning(64), "non-repeating": non_repeating()}
TARGET = "target: at most 3 above standing"


def deskew() -> None:
    """The wall's thickness in the fused map, in cm. In brackets: 16 beams, 64, non-repeating."""
    driving = [yard(lidar) for lidar in LIDARS.values()]
    standing = [yard(lidar, 0, 0) for lidar in LIDARS.values()]
    report("standing", [_of_segment(robot, "Ouster") for robot in standing])
    off = ("--deskew", "false")
    report("driving, not deskewed", [_of_segment(robot, "Ouster", *off) for robot in driving])
    for name in DRIVERS:
        report(f"TF at 10 Hz: {name}", [_of_segment(robot, name) for robot in driving], TARGET)
    report("TF at 100 Hz: Ouster", [_of_segment(r, "Ouster", tf_rate=100) for r in driving], TARGET)
    for name in ("Ouster", "Velodyne", "Velodyne, compensated", "Hesai"):
        found = [_of_segment(robot, name, tf_rate=None) for robot in driving]
        report(f"files and poses.txt: {name}", found, TARGET)
    report("Pipeline.process", [*map(_of_process, driving)], TARGET)
    report("KISS-ICP, not deskewed", [_of_segment(r, "Ouster", *off, tf_rate=0) for r in driving])
    report("KISS-ICP", [_of_segment(robot, "Ouster", tf_rate=0) for robot in driving])
    for is_on in (False, True):
        errors = [_error_in_town(lidar, is_on) for lidar in LIDARS.values()]
        report(f"KISS-ICP in the town, a point's error{'' if is_on else ', not deskewed'}", errors)
    for name, lidar in (("64 beams", spinning(64)), ("non-repeating", non_repeating(170_000))):
        _report_speed(name, yard(lidar))


def _of_segment(robot: Simulator, driver: str, *flags: str, tf_rate: int | None = 10) -> float:
    """Through `segment --map`: of a bag, or without a rate of files."""
    with TemporaryDirectory() as name, redirect_stdout(io.StringIO()):
        folder = Path(name)
        if tf_rate is None:
            data = write_folder(folder / "in", robot, DRIVERS[driver], SWEEPS)
        else:
            data = write_bag(folder / "in", robot, DRIVERS[driver], SWEEPS, tf_rate)
        outputs = ["--output", str(folder / "out"), "--map", str(folder / "map.npy")]
        if main(["segment", "street", str(data), *outputs, *flags]):
            raise RuntimeError("segment failed")
        xyz = read_cloud(folder / "map.npy").scan.xyz
    if tf_rate == 0:
        xyz = transformed(robot.pose(DRIVERS[driver].stamp), xyz)
    return 100 * wall_thickness(xyz)


def _error_in_town(lidar: Lidar, deskew: bool) -> float:
    """The mean error of the points within 20 m, with estimated poses, from the third scan on."""
    circle = steady(10, 1, y=-3)

    def hovering(time: float) -> np.ndarray:  # No robot could take the kerbs at this speed.
        x, y, yaw = circle(time)
        return mounting(0.4, yaw=yaw, x=x, y=y)

    pipeline = Pipeline(_street(), fuse=True, deskew=deskew)
    errors = []
    for sweep in Simulator(World.town(1), lidar, hovering).sweeps(SWEEPS):
        found = pipeline.process(Scan(sweep.xyz, time=sweep.time)).segmented.cloud.scan.xyz
        truth = transformed(np.linalg.inv(sweep.pose), sweep.world_xyz)
        is_near = np.linalg.norm(truth, axis=1) < 20
        errors.append(np.linalg.norm(found - truth, axis=1)[is_near].mean())
    return 100 * float(np.mean(errors[2:]))


def _of_process(robot: Simulator) -> float:
    pipeline = Pipeline(_street(), fuse=True)
    for sweep in robot.sweeps(SWEEPS):
        pipeline.process(Scan(sweep.xyz, sweep.intensity, time=sweep.time), sweep.pose, sweep.stamp)
    assert pipeline.fusion
    return 100 * wall_thickness(pipeline.fusion.present()["xyz"])


def _street() -> Learner:
    return Learner(Settings(dataset="none", start_from="street"))


def _report_speed(name: str, robot: Simulator) -> None:
    sweep = robot.sweep(6)
    scan = Scan(sweep.xyz, sweep.intensity, time=sweep.time)
    track = tuple((n * SECOND // 10, robot.pose(n / 10)) for n in range(1, 7))
    cloud = Cloud(np.empty(0), scan, stamp=track[-1][0], pose=sweep.pose, track=track)
    mounting = Mounting(Settings(), print)
    learner = _street()
    deskewing = min(seconds_of(mounting.preprocess, cloud) for _ in range(20))
    predicting = min(seconds_of(learner.predict, scan) for _ in range(5))
    what = f"{name}, {len(scan):,} points"
    report(f"{what}: ms", 1000 * deskewing)
    report(f"{what}: % of a prediction", 100 * deskewing / predicting)
