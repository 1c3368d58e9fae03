"""When each point of a cloud was measured, by the conventions of the lidars' drivers."""

import math

import numpy as np

from ..core.scan import MAX_SWEEP, Array

# Ouster's, Velodyne's, and those of converters that keep Livox's or Autoware's offsets.
RELATIVE_FIELDS = ("t", "time", "offset_time", "time_offset", "time_stamp")
ABSOLUTE_FIELDS = ("timestamp", "timestamps")  # Livox's, RoboSense's and Hesai's.
_MIN_SWEEP = 0.005  # In seconds. So no two units are mistaken for each other.
_DRIVERS_UNITS = (1.0, 1e-9)
_UNITS = (*_DRIVERS_UNITS, 1e-3, 1e-6)
_MAX_STAMP_OFFSET = 0.1  # Seconds outside of the sweep, beyond which a stamp is another clock's.
_SAMPLE = 1000
_MAX_STRAYS = 0.02  # The share of the times that may lie before the sweep, and that after it.


def seconds_after(stamp: float, values: Array, valid: Array, field: str) -> Array | None:
    """A field's times as seconds after the stamp. None unless they are those of one sweep."""
    if values.dtype.kind == "u" and values.itemsize == 4:  # A time before the stamp has wrapped.
        values = values.astype(np.int32)
    with np.errstate(all="ignore"):  # Any bit pattern may stand for no return.
        values = values.astype(np.float64)
    is_known = valid & np.isfinite(values)
    low, high = _bulk_of(values[is_known])
    span = high - low
    unit = next((unit for unit in _UNITS if _MIN_SWEEP <= span * unit <= MAX_SWEEP), None)
    if not unit:
        return None
    is_known &= (values >= low - span) & (values <= high + span)
    values[~is_known] = np.nan
    values *= unit
    first, last = np.nanmin(values), np.nanmax(values)
    # A simulated clock starts at zero, where either would fit.
    for origin in (0.0, stamp) if field in RELATIVE_FIELDS else (stamp, 0.0):
        if first - _MAX_STAMP_OFFSET <= origin <= last + _MAX_STAMP_OFFSET:
            return values - origin
    # A stamp on another clock marks the start, as it does for most drivers. What looks like
    # another unit on another clock is rather a survey's seconds.
    return values - first if unit in _DRIVERS_UNITS else None


def _bulk_of(values: Array) -> tuple[float, float]:
    """The range of the times but for strays, and for zeros, which may stand for none."""
    sample = values[:: len(values) // _SAMPLE | 1]
    sample = np.sort(sample[sample != 0])
    strays = math.ceil(_MAX_STRAYS * len(sample))
    return (float(sample[strays]), float(sample[-1 - strays])) if len(sample) > 2 else (0.0, 0.0)
