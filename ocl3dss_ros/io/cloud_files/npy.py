"""NumPy's format: a structured array, or a row for each point."""

from collections.abc import Mapping
from pathlib import Path
from threading import Lock
from typing import BinaryIO

import numpy as np

from ...core.scan import Array, require_size
from ...errors import InputError
from ..pointcloud2 import CHANNELS
from . import table
from .table import Layout

_COLUMNS = {
    3: (),
    4: ("intensity",),
    5: ("intensity", "label"),
    6: CHANNELS,
    7: (*CHANNELS, "label"),
    8: ("intensity", *CHANNELS, "label"),
}
# NumPy parses a header with ast, which fails if two threads use it at once (Python 3.11 to 3.12.1).
_PARSING = Lock()


def read(path: Path, labelled: bool) -> tuple[Array, Layout]:
    """Read a .npy file."""
    with _PARSING:
        array = np.lib.format.open_memmap(path, "r")  # Its shape is known before it is read.
    if array.dtype.names:
        require_size(array.size)
        rows = len(array) if array.ndim == 2 and array.size else 1
        return np.array(array).reshape(-1), Layout(rows, original=array.shape)
    if array.ndim != 2 or array.shape[1] not in _COLUMNS or array.dtype.kind not in "fiu":
        raise InputError(
            f"it holds {array.dtype} of shape {array.shape}: save a row for each point, of "
            "x y z, then any of intensity, r g b and label, or a structured array"
        )
    require_size(len(array))
    extra = ("label",) if labelled and array.shape[1] == 4 else _COLUMNS[array.shape[1]]
    row = [(name, array.dtype) for name in ("x", "y", "z", *extra)]
    return np.array(array, order="C").view(row).reshape(-1), Layout()


def write(file: BinaryIO, fields: Mapping[str, Array], layout: Layout) -> None:
    """Write a structured array."""
    points = table.table_of(table.flat_columns(fields))
    np.save(file, points.reshape(layout.original if isinstance(layout.original, tuple) else -1))
