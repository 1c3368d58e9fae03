"""Tells the user how their clouds are read, and what looks wrong with them."""

from collections.abc import Callable

import numpy as np

from ..core.scan import Array, Scan, valid_sample
from .pointcloud2 import intensity_field, varies

# A cloud this wide is in millimetres if its points also lie more than 1 apart.
_MAX_WIDTH = 300.0
# A cloud this far from its origin is in a map's frame, and may be sparse and wide in metres.
_MAP_OFFSET = 1e5
_MAX_ASPECT = 200.0  # No scene is this many times as high as it is wide.


class Inspector:
    """Says which intensity a cloud has, and warns of wrong units. It says each thing once."""

    def __init__(self, inform: Callable[[str], object], warn: Callable[[str], object]) -> None:
        self._inform = inform
        self._warn = warn
        self._said: set[str] = set()

    def inspect(self, source: object, points: Array, scan: Scan) -> None:
        if len(scan) < 2:
            return
        self._once(self._inform, _describe_intensity(points, scan))
        if units := _suspected_units(scan):
            warning = f"{source} looks like {units}, and is read as metres: convert it"
            self._once(self._warn, warning)

    def _once(self, say: Callable[[str], object], text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            say(text)


def _describe_intensity(points: Array, scan: Scan) -> str:
    field = intensity_field(points)
    if scan.intensity is None:
        return f"no intensity is used: the fields are {', '.join(points.dtype.names or ())}"
    if not varies(scan.intensity):
        return f"no intensity is used: the field {field} never varies"
    return f"intensity is read from the field {field}"


def _suspected_units(scan: Scan) -> str:
    sample = valid_sample(scan, scan.xyz, 512)
    if len(sample) < 2:
        return ""
    low, high = np.percentile(sample.astype(float), (2, 98), axis=0)
    sizes = high - low
    if np.median(sizes) > _MAX_WIDTH and np.abs(low + high).max() / 2 < _MAP_OFFSET:
        probes = sample[:: len(sample) // 8 | 1]
        return "millimetres" if np.median([_gap(scan, probe) for probe in probes]) > 1 else ""
    return "longitude and latitude" if 0 < sizes[:2].max() < sizes[2] / _MAX_ASPECT else ""


def _gap(scan: Scan, point: Array) -> float:
    """The Chebyshev distance to the nearest other point, or 2 if that is farther."""
    with np.errstate(all="ignore"):
        near = scan.xyz[np.abs(scan.xyz[:, 0] - point[0]) < 2]
        gaps = np.abs(near - point).max(axis=1)
        return float(gaps[gaps > 0].min(initial=2))
