"""Sensors of random make and mounting: spinning, forward, non-repeating, and depth cameras."""

from typing import Literal, NamedTuple

import numpy as np

from ..core.scan import Array
from .chance import Chance

_ODDS = {  # Of each make, by the place.
    "street": {
        "downward": 46,
        "focused": 13,
        "sparse": 12,
        "level": 14,
        "forward": 9,
        "rosette": 2,
        "dome": 2.5,
        "camera": 1.5,
    },
    "field": {"downward": 2, "sparse": 1.5, "level": 8, "forward": 1, "dome": 1.5, "camera": 1},
    "indoor": {"level": 6, "sparse": 0.5, "rosette": 0.7, "dome": 2, "camera": 3},
}


class Sensor(NamedTuple):
    """A grid of rays, of which a pattern may use only some. Lengths are in metres."""

    height: float
    elevations: Array  # In degrees, rising.
    columns: int  # In a whole turn.
    view: float = 360  # In degrees.
    pattern: Literal["grid", "rosette", "scatter"] = "grid"
    min_range: float = 0.5
    max_range: float = 70
    noise: float = 1  # How large its errors are, where an old 64-beam lidar has 1.
    is_camera: bool = False

    @property
    def is_on_car(self) -> bool:
        return self.height > 1.45


def draw_sensor(chance: Chance, place: str) -> Sensor:
    """A sensor such as robots carry in that kind of place."""
    make = chance.pick(_ODDS[place])
    on_robot = chance(0.2, 1.8) if place == "indoor" else chance(0.35, 1.4)
    if make == "camera":
        return _depth_camera(chance, on_robot)
    if make in ("level", "rosette", "dome"):
        is_high = place != "indoor" and chance.happens(0.25)
        return _robot_lidar(chance, make, chance(1.5, 2.4) if is_high else on_robot)
    return _car_lidar(chance, make, on_robot if place == "indoor" else chance(1.55, 2.15))


def survey_scanner(chance: Chance) -> Sensor:
    """A scanner on a tripod or a trolley."""
    elevations = np.linspace(-70, chance(30, 75), 150)
    return Sensor(chance(1.1, 1.9), elevations, 420, max_range=14, noise=chance(0.1, 0.5))


def _car_lidar(chance: Chance, make: str, height: float) -> Sensor:
    min_range = 2.3 if chance.happens(0.7) else 0.8
    if make == "downward":  # Its beams are closest near the horizon.
        low = -chance(22, 28)
        high = chance(1.5, 4) if chance.happens(0.85) else chance(4, 15)
        beams = chance.pick({64: 8, 32: 1, 16: 1.3})
        elevations = _between(beams, (0, 0.5, 1), (low, low * chance(0.3, 0.4), high))
        return Sensor(height, elevations, 2000, min_range=min_range)
    if make == "focused":  # Nearly all of its beams are near the horizon.
        angles = (-25, -14, -chance(5, 7), chance(1.5, 3), chance(10, 17))
        elevations = _between(chance.pick({64: 3, 40: 1}), (0, 0.04, 0.16, 0.92, 1), angles)
        return Sensor(height, elevations, 1800, min_range=min_range, noise=chance(0.4, 1))
    if make == "sparse":
        elevations = np.linspace(-chance(25, 32), chance(9, 15), 32)
        columns = chance.pick({1080: 3, 1800: 1})
        return Sensor(height, elevations, columns, min_range=min_range, noise=chance(0.4, 1))
    view = chance.pick({60: 3, 80: 1, 120: 2})
    elevations = np.linspace(-chance(10, 14), chance(6, 12), int(chance(80, 150)))
    return Sensor(height, elevations, 600 * 360 // view, view, noise=chance(0.6, 1.8))


def _robot_lidar(chance: Chance, make: str, height: float) -> Sensor:
    noise = chance(0.3, 1)
    if make == "rosette":
        half = chance(19, 38)
        elevations = np.linspace(-half, half, 250)
        return Sensor(height, elevations, int(45000 / half), 2 * half, "rosette", noise=noise)
    if make == "dome":  # It is often mounted upside down, to see the ground.
        angles = (-7, 52) if chance.happens(0.6) else (-52, 7)
        return Sensor(height, np.linspace(*angles, 128), 900, 360, "scatter", 0.5, 40, noise)
    beams = chance.pick({16: 3, 32: 2, 64: 3, 128: 1.5})
    half = 15 if beams == 16 else chance(11, 23) if chance.happens(0.75) else 45
    columns = 1024 if beams == 128 else chance.pick({1024: 1, 1900: 2})
    return Sensor(height, np.linspace(-half, half, beams), columns, noise=noise)


def _depth_camera(chance: Chance, height: float) -> Sensor:
    view = chance(58, 95)
    elevations = np.linspace(-view / 3, view / 3, 160) - chance(0, 20)
    columns = int(240 * 360 / view)
    return Sensor(height, elevations, columns, view, max_range=chance(5, 12), is_camera=True)


def _between(count: int, shares: tuple[float, ...], angles: tuple[float, ...]) -> Array:
    return np.interp(np.linspace(0, 1, count), shares, angles)
