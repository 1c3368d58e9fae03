"""A labelled scan of a random place, by a random sensor."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from ..core.kinds import CEILING, WALL
from ..core.scan import Array, Labels, Scan
from ..core.seeds import keyed_rng
from .casting import Hits, cast
from .chance import Chance
from .field import Field
from .indoor import Interior
from .returns import reported
from .sensors import Sensor, draw_sensor, survey_scanner
from .town.land import Land
from .town.layout import furnish

_SURVEYED_SHARE = 0.4  # Of the interiors, which are then merged from several scans.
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
    """A scan that is merged from several, and thinned."""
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
    kept = kept[_is_left(chance, xyz[kept], kinds[kept])]
    return Scan(xyz[kept]), kinds[kept]


def _is_left(chance: Chance, xyz: Array, kinds: Labels) -> Array:
    """A survey is often cropped, has lost its floor or its top, and has gaps in its walls."""
    bottom = chance(0.04, 0.2) if chance.happens(0.5) else -1
    top = chance(1.7, 2.4) if chance.happens(0.6) else math.inf
    is_left = (xyz[:, 2] > bottom) & (xyz[:, 2] < top)
    if chance.happens(0.6):
        middle = np.median(xyz[:, :2], axis=0)
        is_left &= (np.abs(xyz[:, :2] - middle) < chance.rng.uniform(2, 5, 2)).all(axis=1)
    if chance.happens(0.6):
        is_gap = chance.noise(5, 3)(xyz[:, 0], xyz[:, 1], 0.5 * xyz[:, 2]) > chance(-1, 0.7)
        is_left &= ~(is_gap & np.isin(kinds, (WALL, CEILING)))
    return is_left


def _turned(chance: Chance, scan: Scan) -> Scan:
    """No mount is quite level. Many scans keep their axes along the road or the walls."""
    yaw = chance(0, math.tau) if chance.happens(0.6) else chance(-0.1, 0.1)
    pitch, roll = chance.rng.normal(0, 0.012, 2)
    matrix = Rotation.from_euler("zyx", [yaw, pitch, roll]).as_matrix().astype(np.float32)
    return Scan(scan.xyz @ matrix.T, scan.intensity)
