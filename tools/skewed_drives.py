"""A simulated drive past a wall, with its times as each driver writes them."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ocl3dss_ros.core.scan import Array
from ocl3dss_ros.geometry.rigid import transformed, values_of
from ocl3dss_ros.io.bags import messages
from ocl3dss_ros.io.bags.writing import new_bag
from ocl3dss_ros.io.cloud_files import write_cloud
from ocl3dss_ros.io.pointcloud2 import SECOND

from .simulator import Lidar, Simulator, Sweep, World, box, mounting, steady, wall

START = 1_700_000_000  # The first sweep's, in seconds.
MOUNT = mounting(height=1.5, x=0.5, yaw=0.3)
PERIOD = 0.1
WALL_FACE = 15.9  # Its x.


class Driver(NamedTuple):
    """A convention: the field, its values from the seconds since `START`, and the stamp's place."""

    field: str
    values: Callable[[Array, float], Array]  # From the points' times and the stamp.
    stamp: float = 0  # Seconds after the sweep's start.
    compensates: bool = False


def _after_stamp(times: Array, stamp: float) -> Array:
    return (times - stamp).astype(np.float32)


DRIVERS = {
    "Ouster": Driver("t", lambda times, stamp: np.rint((times - stamp) * SECOND).astype("u4")),
    "Velodyne": Driver("time", _after_stamp, PERIOD),
    "Velodyne, first packet": Driver("time", _after_stamp),
    "Velodyne, compensated": Driver("time", _after_stamp, PERIOD, compensates=True),
    "Livox": Driver("timestamp", lambda times, _: (START + times) * SECOND),
    "RoboSense, stamp at the end": Driver("timestamp", lambda times, _: START + times, PERIOD),
    "Hesai": Driver("timestamp", lambda times, _: START + times),
    "Hesai, another clock": Driver("timestamp", lambda times, _: 5000 + times),
}


def yard(lidar: Lidar, speed: float = 10, turn_rate: float = 1) -> Simulator:
    """A robot that drives towards a wall, among things by which its poses can be estimated."""
    world = World.flat().add(
        wall((16, -15), (16, 25), height=5),
        wall((-15, -12), (13, -12)),
        wall((-12, -12), (-12, 20)),
        [box(x, y, (1, 1.5, 2.5), yaw=x) for x in (-7, -1, 5, 11) for y in (-7, 14)],
    )
    return Simulator(world, lidar, steady(speed, turn_rate), MOUNT)


def driver_fields(robot: Simulator, sweep: Sweep, driver: Driver) -> tuple[float, dict[str, Array]]:
    """A sweep's stamp, in seconds since `START`, and its fields."""
    stamp = sweep.stamp + driver.stamp
    xyz = sweep.xyz
    if driver.compensates:
        xyz = transformed(np.linalg.inv(robot.pose(stamp)), sweep.world_xyz, np.float32)
    times = driver.values(sweep.stamp + sweep.time.astype(np.float64), stamp)
    fields = dict(zip("xyz", xyz.T, strict=True))
    return stamp, {**fields, "intensity": sweep.intensity, driver.field: times}


def write_bag(path: Path, robot: Simulator, driver: Driver, count: int, tf_rate: int = 10) -> Path:
    """A bag whose `odom` is the world. With a rate of 0, it has no TF."""

    def header(time: float, frame: str) -> object:
        return messages.header(_nanoseconds(time), frame)

    def link(time: float, parent: str, child: str, pose: Array) -> object:
        stamped = messages.transform(header(time, parent), child, values_of(pose))
        return messages.transforms([stamped])

    recorded = []
    if tf_rate:
        recorded.append((0.0, "/tf_static", link(0, "base_link", "lidar", robot.mount)))
        for time in driver.stamp + np.arange(round((count - 1) * PERIOD * tf_rate) + 1) / tf_rate:
            recorded.append((time, "/tf", link(time, "odom", "base_link", robot.footprint(time))))
    for sweep in robot.sweeps(count):
        stamp, fields = driver_fields(robot, sweep, driver)
        cloud = messages.cloud(header(stamp, "lidar"), fields)
        recorded.append((sweep.stamp + PERIOD, "/points", cloud))
    with new_bag(path) as bag:
        for time, topic, message in sorted(recorded, key=lambda each: each[0]):
            bag.write(topic, _nanoseconds(time), message)
    return path


def write_folder(path: Path, robot: Simulator, driver: Driver, count: int) -> Path:
    """PCD files with their labels and poses.txt, but without stamps."""
    path.mkdir()
    poses = []
    for number, sweep in enumerate(robot.sweeps(count)):
        stamp, fields = driver_fields(robot, sweep, driver)
        write_cloud(path / f"{number:06d}.pcd", {**fields, "label": sweep.labels})
        poses.append(robot.pose(stamp)[:3].ravel())
    np.savetxt(path / "poses.txt", poses)
    return path


def _nanoseconds(time: float) -> int:
    return START * SECOND + round(time * SECOND)


def wall_thickness(xyz: Array) -> float:
    """The depth in metres that holds 98% of the wall's points, which are in the world's frame."""
    x, y, z = xyz.T
    on_wall = (np.abs(x - WALL_FACE) < 3) & (y > -5) & (y < 12) & (z > 0.5)
    if not on_wall.any():  # The map leaves out a wall that seems to move.
        return np.nan
    low, high = np.percentile(x[on_wall], (1, 99))
    return float(high - low)
