"""The figures of the fused map: what it forgets, what it keeps, and its memory."""

import gc
import tracemalloc
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ocl3dss_ros import Pipeline, Settings
from ocl3dss_ros.core.scan import Array
from ocl3dss_ros.geometry.rigid import transformed
from ocl3dss_ros.mapping.costmap import LETHAL, CostGrid
from ocl3dss_ros.mapping.free_rule import NON_GROUND
from tools import simulator as sim
from tools.grids import CELL, Cell, Leavings, cells_at, costs_in, grid_of

from .common.driving import FREE, RATE, live_learner
from .common.long_drive import KittiBox, is_moving, read_scans, read_tracks
from .common.measuring import percent, report

HALF_LANE = 1.0
LIDARS = {
    "16 beams": (sim.spinning(16), 0.7),
    "32 beams at 20 Hz": (sim.spinning(32, period=0.05), 1.8),
    "64 beams": (sim.spinning(64, columns=1024), 1.7),
    "128 beams at 5 Hz": (sim.spinning(128, period=0.2), 1.2),
    "forward-facing": (sim.forward_facing(), 1.0),
    "non-repeating": (sim.non_repeating(), 0.8),
}
SCENE_SECONDS = 6


def _pipeline(objects: bool = False) -> Pipeline:
    """The starter's, with all its kinds of ground free."""
    settings = Settings(fuse=True, objects=objects, free_classes=",".join((*FREE, "ground")))
    return Pipeline.of(live_learner(start_from="street"), settings, print, keeps_map=True)


class Step(NamedTuple):
    """A scan of the long drive: its pose, its points that are not ground, and the grid after it."""

    pose: Array
    standing: Array
    grid: CostGrid


def trails(long_drive: Path, objects: bool = False) -> None:
    """It needs the extra `odometry`."""
    pipeline = _pipeline(objects)
    steps = []
    for scan in read_scans(long_drive):
        result = pipeline.process(scan)
        assert result.pose and pipeline.fusion
        is_standing = (result.reason == NON_GROUND) & (scan.xyz[:, 2] < 0.3)
        standing = transformed(result.pose.matrix, scan.xyz[is_standing])
        steps.append(Step(result.pose.matrix, standing, grid_of(pipeline, result)))
    whole = pipeline.fusion.whole()
    _report_trails(long_drive, steps, whole["xyz"][~whole["on_ground"]])


def _report_trails(folder: Path, steps: list[Step], mapped: Array) -> None:
    moving: list[set[Cell]] = [set() for _ in steps]
    parked: list[set[Cell]] = [set() for _ in steps]
    ended: list[set[Cell]] = [set() for _ in steps]
    poses = [step.pose for step in steps]
    for track in read_tracks(folder):
        cells = {number: cells_at(_underside(box, poses[number])) for number, box in track.items()}
        for number in track:
            (moving if is_moving(track, poses) else parked)[number] |= cells[number]
        ended[max(track)] |= cells[max(track)]
    path = KDTree([step.pose[:2, 3] for step in steps])
    boxes = Leavings()
    lane = Leavings()
    kept = Leavings(delay=3)
    passed: set[Cell] = set()
    for number, (_, standing, grid) in enumerate(steps):
        time = number / RATE
        occupied = cells_at(standing)
        in_lane = cells_at(standing[path.query(standing[:, :2])[0] < HALF_LANE])
        boxes.add(grid, time, moving[number], set())
        boxes.drop(ended[number])  # Out of the camera's view, the thing may still be there.
        lane.add(grid, time, in_lane, occupied)
        kept.add(grid, time, parked[number] & occupied, occupied)
        passed |= moving[number] | in_lane
    for what, leavings, target in [
        ("a moving box, lethal 1 s after it left", boxes, "2"),
        ("things in the lane, lethal 1 s after they left", lane, "2"),
        ("parked cars, lethal 3 s after their last point", kept, ""),
    ]:
        report(f"% of {len(leavings.lethal)} cells of {what}", _share(leavings), target)
    height = mapped[:, 2] - [steps[n].pose[2, 3] for n in path.query(mapped[:, :2])[1]]
    in_map = cells_at(mapped[height < 0.3])
    report("% of the cells that things passed with a thing in --map", _overlap(passed, in_map))
    seen = [cells & cells_at(step.standing) for cells, step in zip(parked, steps, strict=True)]
    report("% of the parked cars' cells with one", _overlap(set().union(*seen), in_map))


def _share(leavings: Leavings) -> float:
    return percent(np.array(leavings.lethal))


def _overlap(cells: set[Cell], others: set[Cell]) -> float:
    return 100 * len(cells & others) / max(len(cells), 1)


def _underside(box: KittiBox, pose: Array) -> Array:
    """Places all over it, in the fixed frame."""
    length, width, height = box.size
    along, across = (each.ravel() for each in np.meshgrid(_spread(length), _spread(width)))
    places = np.column_stack([along, across, np.full_like(along, -height / 2)])
    return transformed(pose @ box.pose, places)


def _spread(length: float) -> Array:
    return np.linspace(-length / 2, length / 2, int(3 * length / CELL) + 2)


def scenes() -> None:
    """Simulated drives. The figures in brackets are the lidars', in this order."""
    print(", ".join(LIDARS))
    passing = {
        "a car that follows": (5, sim.car(sim.steady(5, x=-8))),
        "a person who follows": (1, sim.person(sim.steady(1, x=-2))),
        "a car that follows slowly": (1.5, sim.car(sim.steady(1.5, x=-5))),
        "a car that leads": (5, sim.car(sim.steady(5, x=9))),
        "a person who leads": (1, sim.person(sim.steady(1, x=2))),
        "a cyclist who overtakes": (2, sim.cyclist(sim.steady(5, x=-8, y=1.5))),
        "an oncoming car": (5, sim.car(sim.steady(8, x=50, y=3, yaw=np.pi))),
        "a person who crosses": (1, sim.person(sim.steady(1.4, x=7, y=-4, yaw=1.6))),
        "the same, standing": (0, sim.person(sim.steady(1.4, x=2, y=-4, yaw=1.6))),
        "an oncoming car, standing": (0, sim.car(sim.steady(8, x=30, y=2.5, yaw=np.pi))),
    }
    print("% of the cells that are lethal 1 s after it left")
    for title, (speed, mover) in passing.items():
        report(f"  {title}", map(_left, _robots(speed, mover)), "2")
    for speed in (0, 2):
        report(f"  rain, at {speed} m/s", map(_left, _robots(speed, rain=0.002)), "2")
    body = [sim.box(-0.6, 0, (0.1, 0.3, 2.0)), sim.box(0, 0, (1.6, 1.0, 0.5))]
    report("  the robot's own mast and deck", map(_left, _robots(2, body=body)), "2")
    places = [(x, y) for x in (5.05, 7.1, 9.15, 11.2) for y in (-2.6, 1.25)]
    static = {
        "boxes of 20 cm": [sim.box(x, y, (0.2, 0.2, 0.2)) for x, y in places],
        "boxes of 50 cm": [sim.box(x, y, (0.5, 0.5, 0.5)) for x, y in places],
        "poles of 5 cm": [sim.box(x, y, (0.05, 0.05, 2.5)) for x, y in places],
        "wires of 2 cm": [sim.box(x, 3, (0.02, 3, 0.02), base=x / 7) for x, _ in places[::2]],
        "parked cars": [sim.car(sim.steady(x=x, y=y)) for x in (7, 13) for y in (-3, 3)],
    }
    print("% of the cells that were lethal and still are, after driving by")
    for title, things in static.items():
        report(f"  {title}", map(_kept, _robots(2, *things)))
    town = sim.World.town(3)
    robots = (replace(robot, world=town, motion=town.along_road(5)) for robot in _robots(0))
    report("  the synthetic town", map(_kept, robots))


def _robots(speed: float, *things: object, **options: object) -> Iterator[sim.Simulator]:
    for lidar, height in LIDARS.values():
        world = sim.World.flat().add(*things)
        mount = sim.mounting(height)
        yield sim.Simulator(
            world, lidar, sim.steady(speed), mount, rolling_shutter=False, **options
        )


def _drive(robot: sim.Simulator, seconds: float) -> Iterator[tuple[sim.Sweep, CostGrid]]:
    pipeline = _pipeline()
    for sweep in robot.sweeps(round(seconds / robot.lidar.period)):
        yield sweep, grid_of(pipeline, pipeline.process(sweep.scan, sweep.pose, sweep.stamp))


def _left(robot: sim.Simulator) -> float:
    leavings = Leavings()
    for sweep, grid in _drive(robot, SCENE_SECONDS):
        places = sweep.world_xyz[sweep.moving | sweep.rain | sweep.own]
        leavings.add(grid, sweep.stamp, cells_at(places), set())
    return _share(leavings)


def _kept(robot: sim.Simulator) -> float:
    marked: set[Cell] = set()
    for sweep, grid in _drive(robot, SCENE_SECONDS):
        x, y, z = sweep.world_xyz.T
        is_in_way = (z - robot.world.height(x, y) < 2) & (np.linalg.norm(sweep.xyz, axis=1) < 15)
        cells = cells_at(sweep.world_xyz[~sweep.on_ground & is_in_way])
        is_lethal = costs_in(grid, cells) == LETHAL
        marked |= {cell for cell, is_so in zip(sorted(cells), is_lethal, strict=True) if is_so}
    return percent(costs_in(grid, marked) == LETHAL)


def laps() -> None:
    """A simulated robot drives ten laps of 250 m in a flat synthetic town, with 32 beams."""
    steps = 100
    motion = sim.steady(25, 2 * np.pi * RATE / steps, y=-40)
    world = sim.World.flat().add(sim.World.town().shapes)  # No kerb jolts it at this speed.
    robot = sim.Simulator(world, sim.spinning(32), motion, rolling_shutter=False)
    pipeline = _pipeline()
    _pipeline().process(robot.sweep().scan, np.eye(4))  # It loads the kernels.
    tracemalloc.start()
    for lap in range(10):
        for sweep in robot.sweeps(steps, first=lap * steps):
            pipeline.process(sweep.scan, sweep.pose, sweep.stamp)
        if lap in (0, 1, 9):
            assert pipeline.fusion
            gc.collect()
            size = tracemalloc.get_traced_memory()[0] / 2**20
            live = len(pipeline.fusion.present()["xyz"])
            print(f"after {lap + 1} lap(s): {size:.0f} MiB, {live} voxels in the live map")
