"""Tracks in simulated scenes, with seven lidars."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ocl3dss_ros import Pipeline, Result, Scan
from tools import simulator as sim
from tools.tracking import SCENES, followed

from ..common.driving import live_learner
from ..common.measuring import percent, report
from ..map import LIDARS

POOR_LIDAR = "32 beams at 5 Hz, without intensity"
ALL_LIDARS = LIDARS | {POOR_LIDAR: (sim.spinning(32, period=0.2), 1.8)}
SECONDS = 5


def scenes() -> None:
    """The figures in brackets are the lidars', in this order."""
    print(", ".join(ALL_LIDARS))
    for title, (speed, things) in SCENES.items():
        world = sim.World.flat().add(*things)
        tracks = [followed(world, drive) for drive in _drives(world, sim.steady(speed))]
        print(title)
        report("  % found", [100 * track.found for track in tracks])
        report("  changes of id", [track.changes for track in tracks])
        report("  % of the finds that move", [100 * track.moving for track in tracks])
        report("  cm/s of median error", [100 * track.error for track in tracks])
    town = sim.World.town(3)
    drives = _drives(town, town.along_road(8))
    called = [[each.moving for _, result in drive for each in result.objects] for drive in drives]
    report("% of a town's objects that are called moving", [percent(np.array(c)) for c in called])


def _drives(world: sim.World, motion: sim.Motion) -> Iterator[list[tuple[sim.Sweep, Result]]]:
    learner = live_learner(start_from="street")
    for name, (lidar, height) in ALL_LIDARS.items():
        robot = sim.Simulator(world, lidar, motion, sim.mounting(height))
        pipeline = Pipeline(learner, objects=True)
        drive = []
        for sweep in robot.sweeps(round(SECONDS / lidar.period)):
            scan = Scan(sweep.xyz) if name == POOR_LIDAR else sweep.scan
            result = pipeline.process(replace(scan, time=sweep.time), sweep.pose, sweep.stamp)
            drive.append((sweep, result))
        yield drive
