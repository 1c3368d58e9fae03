"""A robot with any lidar, driven through the synthetic town or over flat ground.

    world = World.town(seed=3)  # Or World.flat().
    world.add(box(12, 2, (0.4, 0.4, 0.3)), pit(20, -3), person(steady(1.4, x=9, y=-4, yaw=1.6)))
    robot = Simulator(world, spinning(16), world.along_road(5.0), mounting(height=0.8), rain=0.002)
    for sweep in robot.sweeps(20):
        result = pipeline.process(sweep.scan, sweep.pose, sweep.stamp)  # Truth: sweep.labels, ...

Lengths are in metres, angles in radians and times in seconds. In the world's frame z is up, and
the ground passes through the origin, where the town's main road runs along x. Every point lies on
its own ray, so the town's shapes are plain here, without the finish that bends them.
"""

from ocl3dss_ros.worlds.places import classes_in

from .ground import Patch, Puddle, Rectangle, dock, kerb, pit, puddle, ramp, stairs
from .lidars import Lidar, fixed_pattern, forward_facing, mounting, non_repeating, spinning
from .motion import Motion, steady
from .robot import Simulator, Sweep
from .things import Mover, box, car, ceiling, cyclist, person, platform, wall
from .world import World

CLASSES = classes_in("street")

__all__ = [
    "CLASSES",
    "Lidar",
    "Motion",
    "Mover",
    "Patch",
    "Puddle",
    "Rectangle",
    "Simulator",
    "Sweep",
    "World",
    "box",
    "car",
    "ceiling",
    "cyclist",
    "dock",
    "fixed_pattern",
    "forward_facing",
    "kerb",
    "mounting",
    "non_repeating",
    "person",
    "pit",
    "platform",
    "puddle",
    "ramp",
    "spinning",
    "stairs",
    "steady",
    "wall",
]
