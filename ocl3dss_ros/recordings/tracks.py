"""The table of tracks beside an export, and the tracks' ids in 16 bits."""

import csv
import os
import shutil
from collections import OrderedDict
from decimal import Decimal
from pathlib import Path
from tempfile import SpooledTemporaryFile

import numpy as np

from ..core.scan import Array
from ..errors import InputError
from ..io.files import replacing
from ..io.pointcloud2 import SECOND
from ..reports.exports import csv_text
from ..result import Result

_COLUMNS = (
    *("cloud", "stamp", "id", "class", "confidence", "points", "frame", "x", "y", "z"),
    *("length", "width", "height", "yaw", "vx", "vy", "vz", "moving", "age"),
)
_MAX_SHORT_ID = 0xFFFF
_SPOOLED_BYTES = 1 << 26


class TrackTable:
    """A row for each object of each cloud. The file appears only at the end.

    With `has_short_ids`, the column label_id has each track's id in the `.label` files.
    """

    def __init__(self, file: Path, has_short_ids: bool) -> None:
        if os.path.lexists(file):
            raise InputError(f"output: {file} exists and is never overwritten: choose another")
        self.file = file
        self._has_short_ids = has_short_ids
        self._short_ids: OrderedDict[int, int] = OrderedDict()  # By track, the last seen last.
        self._draft = SpooledTemporaryFile(_SPOOLED_BYTES, "w+", encoding="utf-8", newline="")  # noqa: SIM115
        self._writer = csv.writer(self._draft)
        self._writer.writerow([*_COLUMNS, *["label_id"] * has_short_ids])

    def add(self, cloud: str, result: Result) -> None:
        """Add the objects of the cloud that has this name in the output."""
        stamp = f"{Decimal(result.cloud.stamp) / SECOND:.9f}"
        frame = result.cloud.frame or "cloud"
        if result.pose:
            frame = result.pose.fixed_frame or "poses"
        for each in result.objects:
            named = csv_text(cloud), stamp, each.id, csv_text(each.name)
            box = *each.centre, *each.size, each.yaw, *each.velocity
            figures = [round(value, 3) for value in box]
            row = [*named, round(each.confidence, 3), each.points, csv_text(frame), *figures]
            row += [int(each.moving), round(each.age, 3)]
            self._writer.writerow([*row, self._short_id(each.id)] if self._has_short_ids else row)

    def upper_bits(self, result: Result) -> Array:
        """Each point's instance, where a `.label` file has it."""
        assert result.found
        _, points, ids = result.found.view
        short_ids = np.array([*map(self._short_id, ids.tolist())], "<u4")
        return points.scattered(short_ids << 16, np.zeros(len(result.labels), "<u4"))

    def write(self) -> None:
        self._draft.seek(0)
        with (
            self._draft,
            replacing(self.file) as partial,
            partial.open("w", encoding="utf-8", newline="") as written,
        ):
            shutil.copyfileobj(self._draft, written)

    def _short_id(self, track: int) -> int:
        """Its own id while that fits, and else that of the track that has been gone longest."""
        if track not in self._short_ids:
            fits = track <= _MAX_SHORT_ID
            self._short_ids[track] = track if fits else self._short_ids.popitem(last=False)[1]
        self._short_ids.move_to_end(track)
        return self._short_ids[track]
