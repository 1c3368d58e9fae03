"""Lidars: the rays of each sweep, and where the lidar sits on the robot.

Every preset passes further options, such as `noise=0` or `organised=True`, on to `Lidar`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ocl3dss_ros.core.scan import Array

# By the number of beams: the lowest and highest elevation in degrees, and the columns.
_SPINNING = {16: (-15, 15, 1800), 32: (-30.7, 10.7, 1084), 64: (-24.8, 2, 1900)}
_SPINNING[128] = (-22.5, 22.5, 1024)
# Steps that spread points evenly over a square and never repeat: powers of the plastic number.
_EVEN_STEPS = (0.7548776662466927, 0.5698402909980532)


@dataclass(frozen=True)
class Lidar:
    """A sensor's rays and faults."""

    rays: Callable[[int], tuple[Array, Array]]
    """For a sweep's number: N x 3 unit directions, and the share of the period before each."""
    rows: int = 1
    """The rays come row by row, so an organised cloud has this height."""
    period: float = 0.1
    noise: float = 0.01
    """The deviation of a range."""
    min_range: float = 0.1
    max_range: float = 70.0
    organised: bool = False
    """Whether a ray without a return stays in the cloud, as NaN."""


def fixed_pattern(directions: Array, shares: Array, **options: Any) -> Lidar:
    """A lidar that casts the same rays in each sweep, each after its share of the period."""
    directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    return Lidar(lambda _: (directions, shares), **options)


def spinning(
    beams: int = 16, columns: int | None = None, elevations: Array | None = None, **options: Any
) -> Lidar:
    """Like a VLP-16, HDL-32, HDL-64 or OS1-128, or with any `elevations` and `columns`.

    It turns clockwise from straight behind, so it looks ahead in the middle of the sweep.
    """
    if elevations is None:
        lowest, highest, usual_columns = _SPINNING[beams]
        elevations = np.radians(np.linspace(highest, lowest, beams))
        columns = columns or usual_columns
    return _raster(elevations, columns or 1024, math.tau, options)


def forward_facing(beams: int = 64, columns: int = 600, **options: Any) -> Lidar:
    """A lidar that sees 60 degrees ahead, from 13 degrees down to 7 up."""
    return _raster(np.radians(np.linspace(7, -13, beams)), columns, math.radians(60), options)


def non_repeating(
    points: int = 20_000,
    width: float = math.tau,
    elevations: tuple[float, float] = (math.radians(-25), math.radians(35)),
    **options: Any,
) -> Lidar:
    """A lidar without rings, whose rays differ in every sweep, as a Livox's do."""
    shares = np.arange(points) / points

    def rays(number: int) -> tuple[Array, Array]:
        counts = number * points + np.arange(points)
        across, up = (counts * step % 1 for step in _EVEN_STEPS)
        return _directions((across - 0.5) * width, np.interp(up, (0, 1), elevations)), shares

    return Lidar(rays, **options)


def mounting(
    height: float = 1.0,
    pitch: float = 0,
    roll: float = 0,
    yaw: float = 0,
    x: float = 0,
    y: float = 0,
) -> Array:
    """The 4 x 4 pose of a lidar over the robot's footprint. A positive pitch looks down."""
    pose = np.eye(4)
    for angle, (a, b) in ((yaw, (0, 1)), (pitch, (2, 0)), (roll, (1, 2))):
        turn = np.eye(4)
        turn[a, a] = turn[b, b] = math.cos(angle)
        turn[b, a] = math.sin(angle)
        turn[a, b] = -math.sin(angle)
        pose = pose @ turn
    pose[:3, 3] = x, y, height
    return pose


def _raster(elevations: Array, columns: int, width: float, options: dict[str, Any]) -> Lidar:
    shares = np.tile(np.arange(columns) / columns, len(elevations))
    azimuths = (0.5 - shares - 0.5 / columns) * width
    directions = _directions(azimuths, np.repeat(elevations, columns))
    return fixed_pattern(directions, shares, rows=len(elevations), **options)


def _directions(azimuths: Array, elevations: Array) -> Array:
    level = np.cos(elevations)
    return np.column_stack([level * np.cos(azimuths), level * np.sin(azimuths), np.sin(elevations)])
