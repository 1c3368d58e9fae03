"""Short simulated drives past things, for the tests of objects."""

import numpy as np

from ocl3dss_ros import Learner, Pipeline, Settings
from tools import simulator as sim

LIDAR = sim.spinning(32, columns=720, max_range=35, period=0.2)
PARKED = sim.box(9, -4, (4.4, 1.8, 1.5), yaw=0.3)


def sweeps(*things, count=8, speed=0, lidar=LIDAR, **options):
    world = sim.World.flat().add(*things)
    options = {"rolling_shutter": False, **options}
    robot = sim.Simulator(world, lidar, sim.steady(speed), sim.mounting(1.6), **options)
    return [*robot.sweeps(count)]


def crossing(count=6):
    """A person who walks to the left at 1.4 m/s, 7 m ahead of the start, and a parked car."""
    return sweeps(
        sim.person(sim.steady(1.4, x=7, y=0.5, yaw=np.pi / 2)), PARKED, count=count, speed=1
    )


def untaught(**settings):
    return Learner(Settings(**{"dataset": "none", "features": 256, "threads": 1, **settings}))


def driven(drive, pipeline=None):
    pipeline = pipeline or Pipeline(untaught(), objects=True)
    return [pipeline.process(sweep.scan, sweep.pose, sweep.stamp) for sweep in drive]


def object_of(result, is_member):
    """The object that has most of these points."""
    number = np.bincount(result.instance[is_member]).argmax()
    return next(each for each in result.objects if each.id == number)


def on_mover(sweep, instance=1):
    """The place of a point in the middle of a mover."""
    xyz = sweep.xyz[sweep.instance == instance]
    return xyz[np.linalg.norm(xyz - xyz.mean(axis=0), axis=1).argmin()]
