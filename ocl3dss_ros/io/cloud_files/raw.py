"""A .bin file: float32 values, with nothing to say how many of them make a point."""

from typing import BinaryIO

import numpy as np

from ...core.scan import MAX_COORDINATE, Array, require_size
from ...errors import InputError
from . import table
from .table import Layout

_KITTI_WIDTH = 4
_NUSCENES_WIDTH = 5
_WIDTHS = range(3, 17)
_SAMPLE_POINTS = 50_000
_MIN_VALUES = 400  # Among fewer, chance decides which width looks best.


def read(file: BinaryIO, width: int | None, is_nuscenes: bool) -> tuple[Array, Layout]:
    """Read a .bin file. Without a `width`, the usual one is taken if it is plausible."""
    size = table.bytes_left(file)
    is_assumed = width is None
    width = width or (_NUSCENES_WIDTH if is_nuscenes else _KITTI_WIDTH)
    if size % (4 * width):
        raise _refusal(f"its {size} bytes are not whole points of {width} float32 values")
    require_size(size // (4 * width))
    values = np.frombuffer(file.read(), "<f4")
    if is_assumed:
        _require_plausible(values, width)
    further = [f"value_{n + 1}" for n in range(4, width)]
    if is_nuscenes and width == _NUSCENES_WIDTH:
        further = ["ring"]
    names = ("x", "y", "z", "intensity", *further)[:width]
    return values.view([(name, "<f4") for name in names]), Layout()


def _require_plausible(values: Array, width: int) -> None:
    # From the middle, because a scan's first beams may see nothing.
    start = max(len(values) // width - _SAMPLE_POINTS, 0) // 2
    with np.errstate(all="ignore"):
        sample = values[start * width : (start + _SAMPLE_POINTS) * width].astype(float)
    sample[~np.isfinite(sample)] = np.nan
    rows = sample.reshape(-1, width)
    sizes = np.abs(rows[:, :3][np.abs(rows[:, :3]) > 0])
    if not len(sizes):
        return
    if np.mean((sizes > MAX_COORDINATE) | (sizes < 1e-18)) > 0.05:
        raise _refusal("its values are implausible as float32 coordinates")
    fourth = rows[~np.isnan(rows[:, 3]), 3]
    is_intensity = (fourth >= 0).all() and ((fourth <= 1).all() or (fourth % 1 == 0).all())
    own_jump = _mean_jump(sample, width)

    def fits_better(rival: int) -> bool:
        if len(values) < _MIN_VALUES:
            return bool(rival % width and not is_intensity)
        if rival % width == 0:
            return _has_other_rows(rows, rival // width)
        # At a wrong width, each column is a mixture of all, and so jumps from point to point.
        return _mean_jump(sample, rival) < (0.9 if is_intensity else 1.02) * own_jump

    for rival in _WIDTHS:
        if rival != width and len(values) % rival == 0 and fits_better(rival):
            raise _refusal(f"its values are implausible at {width} a point, and may be {rival}")


def _has_other_rows(rows: Array, every: int) -> bool:
    """Whether only one row in `every` has a position, and the rest normals, colours or padding."""

    def is_position(part: Array) -> bool | None:
        xyz = part[(np.abs(part[:, :3]) > 0).any(axis=1), :3]
        if not len(xyz):
            return None  # A beam without returns.
        return not ((xyz % 1 == 0).all(axis=0).any() or (np.abs(xyz[:, 1:]) <= 1).all())

    return {True, False} <= {is_position(rows[start::every]) for start in range(every)}


def _mean_jump(values: Array, width: int) -> float:
    steps = np.abs(values[width:] - values[:-width])
    steps = steps[steps <= MAX_COORDINATE]
    return float(steps.mean()) if len(steps) else np.inf


def _refusal(fault: str) -> InputError:
    return InputError(
        f"{fault}: give the number of values a point with --bin-width, or convert it to .pcd"
    )
