"""Writing labelled scans as SemanticKITTI sequences, whole or not at all."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..core.classes import ClassInfo
from ..core.scan import Array, Labels, Scan
from ..errors import InputError
from ..io.files import new_folder
from ..io.kitti_poses import write_stamped_poses
from .semantickitti import CLASSES_FILE, raw_id, write_classes

_FIRST_OWN_ID = 1000  # Well beyond the official ids.
MAX_RANGE = 1e5  # Metres. Beyond this, the steps of a float32 are a centimetre or more.


class _Sequence:
    """The scans of one sensor on one drive, numbered from 0."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._stamps: list[int] = []
        self._poses: list[Array] = []
        self._min_intensity = 0.0
        self._max_intensity = 1.0
        (folder / "velodyne").mkdir(parents=True)
        (folder / "labels").mkdir()

    def add(self, scan: Scan, raw_ids: Array, stamp: int, pose: Array) -> None:
        name = f"{len(self._poses):06d}"
        intensity = np.zeros(len(scan)) if scan.intensity is None else scan.intensity
        points = np.column_stack([scan.xyz, intensity]).astype("<f4")
        (self._folder / f"velodyne/{name}.bin").write_bytes(points.tobytes())
        (self._folder / f"labels/{name}.label").write_bytes(raw_ids.tobytes())
        self._min_intensity = min(self._min_intensity, float(intensity.min()))
        self._max_intensity = max(self._max_intensity, float(intensity.max()))
        self._stamps.append(stamp)
        self._poses.append(pose)

    def finish(self) -> None:
        write_stamped_poses(self._folder, self._stamps, self._poses)
        if (self._min_intensity, self._max_intensity) != (0, 1):
            self._scale_intensity()

    def _scale_intensity(self) -> None:
        """Scale to KITTI's 0 to 1. One scale serves all scans, so it is known only at the end."""
        span = max(self._max_intensity - self._min_intensity, 255)
        for file in (self._folder / "velodyne").iterdir():
            points = np.fromfile(file, "<f4").reshape(-1, 4)
            points[:, 3] = (points[:, 3].astype(float) - self._min_intensity) / span
            file.write_bytes(points.tobytes())


class NewSequences:
    """A data set that is being written."""

    def __init__(self, folder: Path, table: Sequence[ClassInfo]) -> None:
        self._folder = folder
        self._table = table
        self._raw_ids = np.array([*_distinct_ids(table), 0], "<u4")
        self._counts = np.zeros(len(self._raw_ids), np.int64)
        self._sequences: dict[str, _Sequence] = {}

    def add(
        self, sequence: str, scan: Scan, labels: Labels, stamp: int, pose: Array, instances: Any = 0
    ) -> None:
        """Add a scan with z up. It must have at least one point, and all must be valid.

        `instances` are the upper 16 bits of the labels.
        """
        if (reach := np.abs(scan.xyz).max()) > MAX_RANGE:
            raise InputError(
                f"format: kitti's float32 is too coarse for points {reach:.0f} m from the origin: "
                "give clouds in their sensor's frame"
            )
        if sequence not in self._sequences:
            self._sequences[sequence] = _Sequence(self.folder_of(sequence))
        indices = np.minimum(labels, len(self._table))
        self._sequences[sequence].add(scan, self._raw_ids[indices] | instances, stamp, pose)
        self._counts += np.bincount(indices, minlength=len(self._counts))

    def folder_of(self, sequence: str) -> Path:
        """Where a sequence lies until the data set is whole."""
        return self._folder / "sequences" / sequence

    def finish(self) -> None:
        # A benchmark has a task for each listed class, and refuses one without points.
        found = np.flatnonzero(self._counts[:-1]).tolist()
        if not found:
            raise InputError(
                "format: kitti needs labels, and no point got a class: "
                "teach the learner more, or give --unknown false"
            )
        classes = {int(self._raw_ids[index]): self._table[index] for index in found}
        write_classes(self._folder / CLASSES_FILE, classes)
        for sequence in self._sequences.values():
            sequence.finish()


@contextmanager
def new_sequences(path: Path, table: Sequence[ClassInfo]) -> Iterator[NewSequences]:
    """Yield a data set to write, whose labels are indices into `table`."""
    with new_folder(path) as partial:
        sequences = NewSequences(partial, table)
        yield sequences
        sequences.finish()


def _distinct_ids(table: Sequence[ClassInfo]) -> list[int]:
    """The official id of each name, unless it has none or another spelling has taken it."""
    ids: list[int] = []
    for number, info in enumerate(table):
        official = raw_id(info.name)
        ids.append(official if official and official not in ids else _FIRST_OWN_ID + number)
    return ids
