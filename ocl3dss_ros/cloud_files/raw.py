"""A .bin file: float32 values, with nothing to say how many of them make a point."""

from typing import BinaryIO

import numpy as np

from ..errors import InputError
from ..scan import MAX_COORDINATE, Array, require_size
from . import table
from .table import Layout

_KITTI = 4
_RIVALS = (3, 5, 6, 7, 8, 9, 10, 11)
_SAMPLE = 200_000
_FEWEST = 400
"""Values. Among fewer, chance decides which width looks best."""


def read(file: BinaryIO, width: int | None, is_nuscenes: bool) -> tuple[Array, Layout]:
    size, is_assumed = table.bytes_left(file), width is None and not is_nuscenes
    width = width or (5 if is_nuscenes else _KITTI)
    if size % (4 * width):
        raise _refusal(f"its {size} bytes are not whole points of {width} float32 values")
    require_size(size // (4 * width))
    values = np.frombuffer(file.read(), "<f4")
    if is_assumed:
        _require_plausible(values)
    further = (
        ["ring"] if is_nuscenes and width == 5 else [f"value_{n + 1}" for n in range(4, width)]
    )
    names = ("x", "y", "z", "intensity", *further)[:width]
    return values.view([(name, "<f4") for name in names]), Layout()


def _require_plausible(values: Array) -> None:
    """At a wrong width, each column is a mixture of all, and so jumps from point to point."""
    with np.errstate(all="ignore"):
        sample = values[:_SAMPLE].astype(float)
    sample[~np.isfinite(sample)] = np.nan
    if np.isnan(sample).all():
        return
    sizes = np.abs(sample[np.abs(sample) > 0])
    if np.count_nonzero((sizes > MAX_COORDINATE) | (sizes < 1e-18)) > 0.05 * len(sizes):
        raise _refusal("its values are implausible as float32 coordinates")
    fourth = sample[3::4][~np.isnan(sample[3::4])]
    is_intensity = (fourth >= 0).all() and ((fourth <= 1).all() or (fourth % 1 == 0).all())
    rivals = [width for width in _RIVALS if len(values) % width == 0]
    if len(values) < _FEWEST:
        better = [] if is_intensity else [width for width in rivals if width % _KITTI]
    else:
        # Twice the true width fits as well as it does, and better where two beams take turns.
        margins = {w: 0.5 if w % _KITTI == 0 else 0.9 if is_intensity else 1.02 for w in rivals}
        own = _jump(sample, _KITTI)
        better = [width for width in rivals if _jump(sample, width) < margins[width] * own]
    if better:
        raise _refusal(f"its values are implausible at {_KITTI} a point, and may be {better[0]}")


def _jump(values: Array, width: int) -> float:
    steps = np.abs(values[width:] - values[:-width])
    steps = steps[steps <= MAX_COORDINATE]
    return float(steps.mean()) if len(steps) else np.inf


def _refusal(fault: str) -> InputError:
    return InputError(
        f"{fault}: give the number of values a point with --bin-width, or convert it to .pcd"
    )
