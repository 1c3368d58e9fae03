"""Segmenting a bag or folders into SemanticKITTI sequences."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...core.scan import valid_part
from ...datasets.kitti_writing import NewSequences, new_sequences
from ...errors import InputError
from ...io.bags.reading import Bag
from ...io.cloud_files.targets import (
    clouds_of,
    folder_of,
    require_folder_output,
    warn_of_clouds_in_bag,
)
from ..pipeline import Segmented
from .bag_drive import BagDrive
from .file_drive import FileDrives, naming
from .job import OfflineJob

_NAMES = [f"{number:02d}" for number in range(100)]

logger = logging.getLogger(__name__)


def bag_to_kitti(job: OfflineJob, source: Path, output: Path) -> int:
    """Write a sequence for each lidar, and return how many clouds that was."""
    _require_output(output)
    warn_of_clouds_in_bag(source)
    job.require_map_file([output])
    with Bag(source) as bag, new_sequences(output, job.learner.classes) as sequences:
        drive = BagDrive(job, bag, needs_poses=True)
        export = _Export(sequences, dict(zip(drive.topics, _NAMES, strict=False)))
        for message, _, segmented in drive.run():
            if segmented:
                export.add(message.topic, segmented)
        count = export.report()
    job.write_map(drive.pipeline)
    return count


def files_to_kitti(
    job: OfflineJob, sources: Sequence[Path], output: Path, bin_width: int | None
) -> int:
    """Write a sequence for each folder, and return how many clouds that was."""
    _require_output(output)
    drives = FileDrives(job, clouds_of(sources), bin_width, needs_poses=True)
    job.require_map_file([output], len(drives.folders))
    with new_sequences(output, job.learner.classes) as sequences:
        export = _Export(sequences, _sequence_names(drives.folders))
        for source in drives.clouds():
            segmented, _ = drives.segment(source)
            with naming(source):
                export.add(folder_of(source), segmented)
        count = export.report()
    job.write_map(drives.pipeline)
    return count


class _Export:
    """Sorts clouds into sequences by their origin, which is a topic or a folder."""

    def __init__(self, sequences: NewSequences, names: Mapping[Any, str]) -> None:
        self._sequences, self._names = sequences, names
        self._written: Counter[object] = Counter()
        self._left_out: Counter[str] = Counter()
        self._breaks: dict[str, int] = {}

    def add(self, origin: object, segmented: Segmented) -> None:
        (scan, rotation), placed, name = segmented.upright, segmented.placed, self._names[origin]
        if placed and placed.is_new_start and self._written[origin]:
            self._breaks.setdefault(name, self._written[origin])
        if not scan.valid.any():
            self._left_out[f"of {origin} without a valid point"] += 1
        elif placed is None:
            self._left_out[f"of {origin} without a pose"] += 1
        else:
            labels, pose = segmented.prediction.labels[scan.valid], placed.pose @ rotation.T
            self._sequences.add(name, valid_part(scan), labels, segmented.cloud.stamp, pose)
            self._written[origin] += 1

    def report(self) -> int:
        """Say what went where, and return how many clouds were written."""
        faults = [f"{count} cloud(s) {fault}" for fault, count in self._left_out.items()]
        if not self._written:
            raise InputError(
                f"format: kitti needs points and poses, and found only {', and '.join(faults)}: "
                "mend that, or choose another format"
            )
        for fault in faults:
            logger.warning("Left out %s.", fault)
        for name, scan in self._breaks.items():
            logger.warning(
                "Sequence %s: its poses jump or start again, first at scan %d.", name, scan
            )
        for origin, count in self._written.items():
            print(f"Sequence {self._names[origin]}: {count} scan(s) of {origin}")
        return self._written.total()


def _require_output(output: Path) -> None:
    require_folder_output(output, "format kitti becomes a data set's folder")


def _sequence_names(folders: Collection[Path]) -> dict[Path, str]:
    """The folders of a SemanticKITTI data set keep their numbers. Any others are counted."""
    if len(folders) > len(_NAMES):
        raise InputError(
            f"format: kitti has room for {len(_NAMES)} sequences, and the clouds lie in "
            f"{len(folders)} folders: give fewer"
        )
    own = [folder.parent.name for folder in folders if folder.name == "velodyne"]
    is_numbered = len(set(own) & set(_NAMES)) == len(folders)
    return dict(zip(folders, own if is_numbered else _NAMES, strict=False))
