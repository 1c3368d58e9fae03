"""A labelled scan of a random place, by a random sensor."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from ..core.scan import Labels, Scan
from ..core.seeds import keyed_rng
from .casting import Hits, cast
from .chance import Chance
from .field import Field
from .indoor import Interior
from .returns import reported
from .sensors import Sensor, draw_sensor, survey_scanner
from .town.land import Land
from .town.layout import furnish

_SURVEYED_SHARE = 0.3  # Of the interiors, which are then merged from several scans.
_SURVEY_CELL = 0.02


def world_scan(place: str, seed: int, number: int) -> tuple[Scan, Labels]:
    """A scan of `street`, `field` or `indoor`, in the sensor's frame, and each point's kind."""
    chance = Chance(keyed_rng(seed, f"world {place}", number))
    if place == "indoor" and chance.happens(_SURVEYED_SHARE):
        scan, kinds = _survey(chance, Interior(chance))
    else:
        sensor = draw_sensor(chance, place)
        scan, kinds = reported(chance, sensor, _hits(chance, place, sensor))
    return _turned(chance, scan), kinds


def _hits(chance: Chance, place: str, sensor: Sensor) -> Hits:
    if place == "indoor":
        interior = Interior(chance)
        return cast(chance, sensor, chance(0, math.tau), None, interior.seen_from(interior.spot()))
    if place == "field":
        field = Field(chance)
        return cast(chance, sensor, field.heading, field, field.furnish())
    land = Land(chance, is_on_road=sensor.is_on_car)
    heading = land.roads[0].heading + chance(-0.15, 0.15)
    return cast(chance, sensor, heading, land, furnish(chance, land))


def _survey(chance: Chance, interior: Interior) -> tuple[Scan, Labels]:
    """A merged and thinned scan, whose floor or upper part may have been cut away."""
    parts = []
    for _ in range(int(chance(2, 5))):
        sensor = survey_scanner(chance)
        spot = interior.spot()
        hits = cast(chance, sensor, 0, None, interior.seen_from(spot))
        scan, kinds = reported(chance, sensor, hits)
        parts.append((scan.xyz + np.array([*spot, sensor.height], np.float32), kinds))
    xyz, kinds = map(np.concatenate, zip(*parts, strict=True))
    cells = np.floor(xyz / _SURVEY_CELL).astype(np.int64) @ [1 << 32, 1 << 16, 1]
    kept = np.unique(cells, return_index=True)[1]
    bottom = chance(0.04, 0.2) if chance.happens(0.3) else -1
    top = chance(1.7, 2.4) if chance.happens(0.5) else math.inf
    kept = kept[(xyz[kept, 2] > bottom) & (xyz[kept, 2] < top)]
    return Scan(xyz[kept]), kinds[kept]


def _turned(chance: Chance, scan: Scan) -> Scan:
    """No mount is quite level. Many scans keep their axes along the road or the walls."""
    yaw = chance(0, math.tau) if chance.happens(0.6) else chance(-0.1, 0.1)
    pitch, roll = chance.rng.normal(0, 0.012, 2)
    matrix = Rotation.from_euler("zyx", [yaw, pitch, roll]).as_matrix().astype(np.float32)
    return Scan(scan.xyz @ matrix.T, scan.intensity)
