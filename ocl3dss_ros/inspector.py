"""Tells the user how their clouds are read, and what looks wrong with them."""

from collections.abc import Callable

import numpy as np

from .field_names import find_field
from .scan import Array, Scan

_THICKEST = 500.0
"""Metres. Hardly any scene is larger in all three directions."""
_SPARSEST = 50.0
"""Metres from one point to the next, which is far more than any sensor leaves."""
_STEEPEST = 200.0
"""No scene is this many times as high as it is wide."""


class Inspector:
    """It says each thing once."""

    def __init__(self, inform: Callable[[str], object], warn: Callable[[str], object]) -> None:
        self._inform, self._warn = inform, warn
        self._said: set[str] = set()

    def inspect(self, source: object, points: Array, scan: Scan) -> None:
        if len(scan) < 2:
            return
        self._once(self._inform, _intensity_of(points, scan))
        if units := _other_units(scan):
            self._once(
                self._warn, f"{source} looks like {units}, and is read as metres: convert it"
            )

    def _once(self, say: Callable[[str], object], text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            say(text)


def _intensity_of(points: Array, scan: Scan) -> str:
    field = find_field(points, "intensity")
    if scan.intensity is None:
        return f"no intensity is used: the fields are {', '.join(points.dtype.names or ())}"
    if (scan.intensity == scan.intensity[0]).all():
        return f"no intensity is used: the field {field} never varies"
    return f"intensity is read from the field {field}"


def _other_units(scan: Scan) -> str:
    every = len(scan) // 512 | 1
    sample = scan.xyz[::every][scan.valid[::every]]
    if len(sample) < 2:
        return ""
    low, high = np.percentile(sample.astype(float), (2, 98), axis=0)
    least, middle, most = np.sort(sizes := high - low)
    if least > _THICKEST or middle * most > _SPARSEST**2 * len(scan):
        return "millimetres"
    return "longitude and latitude" if 0 < sizes[:2].max() < sizes[2] / _STEEPEST else ""
