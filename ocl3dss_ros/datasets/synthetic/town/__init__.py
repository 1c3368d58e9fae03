"""The randomised outdoor world that teaches the starter model. No two scans share place or sensor.

It is no data set: nothing is scored on it, and it may change whenever that helps on real scans.
"""

from ....core.scan import Labels, Scan
from ....core.seeds import keyed_rng
from .chance import Chance
from .classes import CLASSES
from .land import Land
from .layout import furnish
from .lidar import RandomLidar, cast

__all__ = ["CLASSES", "town_scan"]


def town_scan(seed: int, number: int) -> tuple[Scan, Labels]:
    """A labelled scan, in the sensor's frame."""
    chance = Chance(keyed_rng(seed, "town", number))
    lidar = RandomLidar(chance)
    land = Land(chance, is_on_road=lidar.is_on_car)
    scanner = lidar.scanner(land)
    shapes = furnish(chance, land)
    return lidar.scan(cast(chance, scanner, land, shapes))
