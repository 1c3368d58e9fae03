"""A synthetic course on which a blind robot comes to grief, and the truth about a drive on it.

The road runs along x between lawns. A tongue of lawn, a low box and a pit lie on the straight way
to the goal, and a person steps into the robot's way and stands there for a while. They never dodge
the robot. If it blocks their way they wait, and then turn back.
"""

import math
from collections.abc import Sequence

import numpy as np

from ocl3dss_ros import Learner
from ocl3dss_ros.core.kinds import ROAD, TERRAIN
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.settings import live_settings

from .simulator import Lidar, Rectangle, Simulator, World, box, mounting, person, pit, steady, wall

ROBOT_RADIUS = 0.3  # As in config/nav2.yaml.
MOUNT = mounting(height=0.8)
LENGTH = 27.0
_HALF_WIDTH = 3.5  # Of the road.
_BOX_SIZE = 0.15
_PERSON_RADIUS = 0.3
_WALKING_SPEED = 1.2
_PAUSE = 4.0  # Seconds for which the person stands in the way.
_PERSON_LEAD = 5.5  # They set off when the robot is this far from their crossing.
_PERSON_RANGE = _HALF_WIDTH + 0.5  # They start and end this far from the middle.
_PERSONAL_SPACE = 1.0  # They wait for a robot ahead of them whose centre is so near.
_MAX_STEP = 0.1  # Seconds.
_TEACHING_PLACES = ((0, 0), (3, 3), (12, -3), (20, 2.5), (26, -2))
_CLICKS_A_CLASS = 3  # At each of those places.
_CLICK_RANGE = 10.0
_TEACHING_SEED = 1000


class Course:
    """One seed's course. The hazards come in any order."""

    def __init__(self, seed: int) -> None:
        rng = keyed_rng(seed, "course")
        lawn_x, box_x, pit_x, person_x = 6.0 + 5.5 * rng.permutation(4) + rng.uniform(-0.5, 0.5, 4)
        side = rng.choice([-1, 1])
        self.goal = LENGTH, 0.0
        self.lawns = [
            Rectangle(-30, 30 + _HALF_WIDTH, 0, 90, 60),
            Rectangle(-30, -30 - _HALF_WIDTH, 0, 90, 60),
            Rectangle(lawn_x - 1, side * 1.5, 0, 2, 4),
        ]
        self.box = Rectangle(box_x, rng.uniform(-0.1, 0.1), 0, _BOX_SIZE, _BOX_SIZE)
        self.pit = pit(pit_x - 1, rng.uniform(-0.3, 0.3), 2, 2, rng.uniform(0.5, 1.2))
        self._crossing_x = person_x
        self._direction = rng.choice([-1, 1])  # Along y.
        self._times = [0.0]
        self._person_ys = [-self._direction * _PERSON_RANGE]
        self._stop_y: float | None = None
        self._paused = 0.0
        self._waited = 0.0
        self.world = World.flat(lawns=self.lawns).add(
            box(box_x + _BOX_SIZE / 2, self.box.y, (_BOX_SIZE,) * 3),
            self.pit,
            person(self.person_at, seed),
            [wall((-10, y), (40, y)) for y in (-9, 9)],
        )

    def follow(self, time: float, x: float, y: float) -> None:
        """Move the person on to that time, at which the robot is at that place."""
        seconds = min(time - self._times[-1], _MAX_STEP)
        own_y = self._person_ys[-1]
        if self._stop_y is None and x > self._crossing_x - _PERSON_LEAD:
            self._stop_y = y
        if self._stop_y is not None and self._direction * own_y < _PERSON_RANGE:
            is_robot_near = math.dist((x, y), (self._crossing_x, own_y)) < _PERSONAL_SPACE
            if self._direction * (own_y - self._stop_y) >= 0 and self._paused < _PAUSE:
                self._paused += seconds
            elif is_robot_near and self._direction * (y - own_y) > 0:
                self._waited += seconds
                if self._waited > _PAUSE:
                    self._direction = -self._direction
                    self._paused = _PAUSE
            else:
                own_y += self._direction * _WALKING_SPEED * seconds
        self._person_ys.append(own_y)
        self._times.append(time)

    def person_at(self, time: float) -> tuple[float, float, float]:
        count = len(self._times)  # Another thread may be adding a step.
        y = np.interp(time, self._times[:count], self._person_ys[:count])
        return self._crossing_x, float(y), self._direction * math.pi / 2

    def least_clearances(self, track: Sequence[Sequence[float]]) -> dict[str, float]:
        """How near the robot's edge came to each hazard, from rows of time, x and y.

        Below 0, it has touched that.
        """
        steps = [self._clearances(*row[:3]) for row in track]
        return {name: min(step[name] for step in steps) for name in steps[0]}

    def _clearances(self, time: float, x: float, y: float) -> dict[str, float]:
        distances = {
            "box": _distance(self.box, x, y),
            "grass": min(_distance(lawn, x, y) for lawn in self.lawns),
            "drop": _distance(self.pit.area, x, y),
            "person": math.dist((x, y), self.person_at(time)[:2]) - _PERSON_RADIUS,
        }
        return {name: distance - ROBOT_RADIUS for name, distance in distances.items()}


def taught_model(lidar: Lidar) -> Learner:
    """The starter, corrected by clicks on the road and the grass of a course that is not driven."""
    world = Course(_TEACHING_SEED).world
    learner = Learner(live_settings({"start_from": "street"}))
    rng = keyed_rng(_TEACHING_SEED, "clicks")
    for x, y in _TEACHING_PLACES:
        sweep = Simulator(world, lidar, steady(x=x, y=y), MOUNT).sweep()
        is_near = np.linalg.norm(sweep.xyz, axis=1) < _CLICK_RANGE
        for name, label in (("road", ROAD), ("terrain", TERRAIN)) * _CLICKS_A_CLASS:
            is_wrong = (sweep.labels == label) & (learner.predict(sweep.scan).labels != label)
            if len(points := np.flatnonzero(is_near & is_wrong)):
                learner.teach(sweep.scan, sweep.xyz[rng.choice(points)], name)
    return learner


def _distance(area: Rectangle, x: float, y: float) -> float:
    along, across = area.coordinates(np.array(x), np.array(y))
    return math.hypot(max(-along, along - area.length, 0), max(abs(across) - area.width / 2, 0))
