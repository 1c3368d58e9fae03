"""The formats of an export: which can succeed, and which writer each has."""

import logging
import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..core.classes import ClassInfo
from ..datasets.kitti_writing import MAX_RANGE
from ..datasets.semantickitti import raw_id
from ..errors import InputError
from ..frames.estimator import has_estimator
from ..io.bags.reading import Bag, is_bag
from ..io.cloud_files import SUFFIXES, files_in, reach_of
from ..io.cloud_files.targets import (
    OUTPUT_FORMATS,
    clouds_of,
    require_folder_output,
    targets_of,
    warn_of_clouds_in_bag,
)
from ..io.files import require_new_folder
from ..io.pointcloud2 import decode
from ..settings import Settings
from .bag import BagRecording
from .export import Export
from .export_bag import write_bag
from .export_files import write_files
from .export_kitti import SEQUENCE_NAMES, sequence_names, write_kitti
from .files import FileRecording

logger = logging.getLogger(__name__)


def write_labelled(
    export: Export,
    sources: Sequence[Path],
    output: Path,
    kind: str | None,
    bin_width: int | None,
    keep_topics: Sequence[str] = (),
) -> int:
    """Segment one bag, or files and folders, into `output`, and return how many clouds that was."""
    source = sources[0]
    if kind == "kitti":
        require_folder_output(output, "format kitti becomes a data set's folder")
    if is_bag(source):
        require_folder_output(output, "a bag becomes a bag's folder")
        warn_of_clouds_in_bag(source)
        with Bag(source) as bag:
            recording = BagRecording(bag, export.settings, export.warn, export.model.settings.topic)
            if kind != "kitti":
                return write_bag(export, recording, output, keep_topics)
            names = dict(zip(recording.lidars, SEQUENCE_NAMES, strict=False))
            return write_kitti(export, recording, output, names)
    if kind == "kitti":
        files = FileRecording(source, clouds_of(sources), bin_width)
        return write_kitti(export, files, output, sequence_names(files.folders))
    targets = targets_of(sources, output, kind)
    return write_files(export, FileRecording(source, targets, bin_width), output, targets)


def formats_for(data: Path, settings: Settings, bin_width: int | None = None) -> tuple[str, ...]:
    """The formats that a recording allows, by its poses and its first cloud. A bag's is `bag`."""
    formats = ("bag", "kitti") if is_bag(data) else OUTPUT_FORMATS
    try:
        fits = (
            _bag_fits_kitti(data, settings) if is_bag(data) else _files_fit_kitti(data, bin_width)
        )
    except InputError:  # Bad poses or an unreadable file would stop that format.
        fits = False
    return tuple(kind for kind in formats if fits or kind != "kitti")


def formats_with(table: Sequence[ClassInfo], formats: Sequence[str]) -> tuple[str, ...]:
    """Those of the formats that can hold these classes. It reads no file."""
    has_ids = any(raw_id(info.name) for info in table)
    return tuple(kind for kind in formats if has_ids or kind != "label")


def require_output(data: Path, output: Path, kind: str, map_file: Path | None = None) -> None:
    """Refuse an output that the export of a recording would refuse, without writing anything."""
    _require_place(output)
    if kind in ("bag", "kitti"):
        require_folder_output(output, f"format {kind} becomes a folder")
        require_new_folder(output)
    elif output in (files := _files_of(data, output, kind)):
        if map_file and output in map_file.parents:
            raise InputError(f"output: {output} is a file, and the map needs a folder: give one")
    elif os.path.lexists(output) and not output.is_dir():
        raise InputError(f"output: {output} is a file: choose a folder for {len(files)} cloud(s)")
    if map_file and os.path.lexists(map_file):
        raise InputError(f"output: {map_file} exists and is never overwritten: choose another")


def _files_of(data: Path, output: Path, kind: str) -> list[Path]:
    return [file for own in targets_of([data], output, kind).values() for file in own]


def _require_place(output: Path) -> None:
    """Refuse a path whose nearest folder takes no file."""
    folder = output.absolute()
    try:
        folder = folder if folder.is_dir() else next(filter(os.path.lexists, folder.parents))
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"output: cannot write in {folder}: {error.strerror}: choose another folder"
        ) from None


def _bag_fits_kitti(data: Path, settings: Settings) -> bool:
    with Bag(data) as bag:
        recording = BagRecording(bag, settings, logger.debug)
        if not (recording.poses.moving or recording.poses.odometry or has_estimator()):
            return False
        for message in bag.messages(recording.lidars[0]):
            with suppress(InputError):  # The export leaves a bad cloud out.
                scan = decode(message.content).scan
                return bool(np.abs(scan.xyz[scan.valid]).max(initial=0) <= MAX_RANGE)
    return False


def _files_fit_kitti(data: Path, bin_width: int | None) -> bool:
    files = files_in(data) if data.is_dir() else [data]
    recording = FileRecording(data, [file for file in files if file.suffix.lower() in SUFFIXES])
    if not 0 < len(recording.folders) <= len(SEQUENCE_NAMES):
        return False
    has_poses = recording.read_poses() or has_estimator()
    return has_poses and reach_of(recording.files[0], bin_width) <= MAX_RANGE
