"""When each point of a cloud was measured, by the conventions of the lidars' drivers."""

import numpy as np

from ..core.scan import MAX_SWEEP, Array

# Ouster's, Velodyne's, and those of converters that keep Livox's or Autoware's offsets.
RELATIVE_FIELDS = ("t", "time", "offset_time", "time_offset", "time_stamp")
ABSOLUTE_FIELDS = ("timestamp", "timestamps")  # Livox's, RoboSense's and Hesai's.
_MIN_SWEEP = 0.005  # In seconds. So the two units are never mistaken for each other.
_UNITS = (1.0, 1e-9)
_MAX_STAMP_OFFSET = 0.1  # Seconds outside of the sweep, beyond which a stamp is another clock's.


def seconds_after(stamp: float, values: Array, valid: Array, field: str) -> Array | None:
    """A field's times as seconds after the stamp. None unless they are those of one sweep."""
    with np.errstate(all="ignore"):  # Any bit pattern may stand for no return.
        values = values.astype(np.float64)
    is_known = valid & np.isfinite(values)
    first, last = _extremes(values, is_known)
    if first == 0 and not _unit_of(last):  # Among absolute times, zero stands for none.
        is_known &= values != 0
        first, last = _extremes(values, is_known)
    unit = _unit_of(last - first)
    if not unit:
        return None
    start = first * unit - _MAX_STAMP_OFFSET
    end = last * unit + _MAX_STAMP_OFFSET
    # A simulated clock starts at zero, where either would fit.
    origins = (0.0, stamp) if field in RELATIVE_FIELDS else (stamp, 0.0)
    # Where the stamp is on another clock, it marks the start, as it does for most drivers.
    origin = next((each for each in origins if start <= each <= end), first * unit)
    values[~is_known] = np.nan
    return values * unit - origin


def _extremes(values: Array, is_known: Array) -> tuple[float, float]:
    known = values if is_known.all() else values[is_known]
    return (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)


def _unit_of(span: float) -> float | None:
    """The seconds in one unit, if that makes the span a sweep's."""
    return next((unit for unit in _UNITS if _MIN_SWEEP <= span * unit <= MAX_SWEEP), None)
