"""The formats that a recording is labelled into: a bag, cloud files, or KITTI's sequences."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..core.classes import ClassInfo
from ..core.scan import Array, valid_part
from ..datasets.kitti_writing import new_sequences
from ..datasets.semantickitti import raw_id
from ..errors import InputError
from ..io.bags import messages
from ..io.bags.copying import Copier, topics_named
from ..io.bags.reading import Bag, is_bag
from ..io.bags.writing import CLASSES, new_bag
from ..io.cloud_files import write_cloud
from ..io.cloud_files.table import Layout
from ..io.cloud_files.targets import (
    clouds_of,
    folder_of,
    require_folder_output,
    targets_of,
    warn_of_clouds_in_bag,
)
from ..io.field_names import CHANNELS, find_field
from ..io.files import replacing, require_writable
from ..io.output_fields import kept_fields, means_all
from ..pipeline import Result
from .bag import BagRecording
from .export import Export
from .files import FileRecording
from .recording import Recording, naming

_SEGMENTED = "/segmented"
_SEQUENCE_NAMES = [f"{number:02d}" for number in range(100)]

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
                return _write_bag(export, recording, output, keep_topics)
            names = dict(zip(recording.lidars, _SEQUENCE_NAMES, strict=False))
            return _write_kitti(export, recording, output, names)
    if kind == "kitti":
        files = FileRecording(source, clouds_of(sources), bin_width)
        return _write_kitti(export, files, output, _sequence_names(files.folders))
    targets = targets_of(sources, output, kind)
    return _write_files(export, FileRecording(source, targets, bin_width), output, targets)


def _write_bag(
    export: Export, recording: BagRecording, output: Path, keep_topics: Sequence[str]
) -> int:
    """Write `segmented`, the poses and the kept topics."""
    export.begin(recording, [output], needs_poses=False)
    bag = recording.bag
    kept = topics_named(bag, keep_topics)
    count = 0
    with new_bag(output) as written:
        copier = Copier(bag, written, recording.poses.static, taken=(_SEGMENTED, CLASSES))
        for channel in bag.channels_of([*recording.pose_topics, *kept]):
            copier.add(channel)
        for entry, result, original, _ in export.run(kept):
            copier.copy(entry.message)
            if not result:
                continue
            if not count:
                written.write_classes(entry.message.time, result.table.by_id)
            fields = export.fields_of(result)
            fields |= kept_fields(result.cloud.points, export.keep_fields, fields)
            cloud = messages.cloud(original.header, fields, original.height)
            cloud.width = original.width  # A cloud of no rows may still have a width.
            written.write(_SEGMENTED, entry.message.time, cloud)
            count += 1
        copier.warn_of_damage()
    export.write_map()
    return count


def _write_files(
    export: Export, recording: Recording, output: Path, targets: Mapping[Any, Sequence[Path]]
) -> int:
    """Write the `targets` of each cloud. A bad one stops no other."""
    files = [file for own in targets.values() for file in own]
    needs_ids = any(file.suffix.lower() == ".label" for file in files)
    raw_ids = _raw_ids(export.model.table.by_id) if needs_ids else None
    export.begin(recording, [output, *files], needs_poses=False)
    require_writable("output", files[0])
    failed = []
    for entry, result, layout, error in export.run():
        try:
            if error:
                raise error
            assert result
            with naming(entry.source):
                for target in targets[entry.source]:
                    if raw_ids is None:
                        _write_cloud(export, target, result, layout)
                    else:
                        with replacing(target) as partial:
                            partial.write_bytes(raw_ids.take(result.labels, mode="clip").tobytes())
        except InputError as fault:
            if len(targets) == 1:
                raise
            logger.warning("%s", fault)
            failed.append(entry.source)
    has_output = len(failed) < len(targets)
    if has_output:
        export.write_map()
    if failed:
        raise InputError(
            f"{len(failed)} of {len(targets)} clouds could not be segmented, first {failed[0]}"
            + (f": the others are in {output}" if has_output else "")
        )
    return len(files)


def _write_cloud(export: Export, target: Path, result: Result, layout: Layout) -> None:
    points = result.cloud.points
    # In the input's precision: float32 is too coarse for a map's coordinates.
    fields = export.fields_of(result) | dict(zip("xyz", result.cloud.scan.xyz.T, strict=True))
    kept = kept_fields(points, export.keep_fields, fields, taken=CHANNELS)
    intensity = find_field(points, "intensity")
    # Other programs look for these two under the usual name.
    if intensity in ("remission", "reflectance") and means_all(export.keep_fields):
        kept = {"intensity" if name == intensity else name: v for name, v in kept.items()}
    write_cloud(target, fields, layout, kept)


def _raw_ids(table: Sequence[ClassInfo]) -> Array:
    """SemanticKITTI's id for each class, and last its id for unlabelled."""
    ids = [raw_id(info.name) for info in table]
    foreign = ", ".join(info.name for info in table if info.name and not raw_id(info.name))
    if not any(ids):
        raise InputError(
            f"format: SemanticKITTI's .label has no id for {foreign or 'any class of this learner'}"
            ": use npy, pcd, ply or kitti"
        )
    if foreign:
        logger.warning("SemanticKITTI has no id for %s: written as 0, unlabelled.", foreign)
    return np.array([*ids, 0], "<u4")


def _write_kitti(
    export: Export, recording: Recording, output: Path, names: Mapping[Any, str]
) -> int:
    """Write a sequence for each origin in `names`, which is a lidar's topic or a folder."""
    export.begin(recording, [output], needs_poses=True)
    written: Counter[object] = Counter()
    left_out: Counter[str] = Counter()
    first_breaks: dict[str, int] = {}
    with new_sequences(output, export.model.table.by_id) as sequences:
        for entry, result, _, error in export.run():
            file = entry.source if isinstance(entry.source, Path) else None
            if error and file:
                raise error
            if not result:
                continue
            origin = folder_of(file) if file else entry.source
            scan, rotation = result.preprocessed
            if result.pose and result.pose.is_new_start and written[origin]:
                first_breaks.setdefault(names[origin], written[origin])
            if not scan.valid.any():
                left_out[f"of {origin} without a valid point"] += 1
            elif not result.pose:
                left_out[f"of {origin} without a pose"] += 1
            else:
                labels = result.labels[scan.valid]
                pose = result.pose.matrix @ rotation.T
                with naming(file):
                    sequences.add(names[origin], valid_part(scan), labels, result.cloud.stamp, pose)
                written[origin] += 1
        faults = [f"{count} cloud(s) {fault}" for fault, count in left_out.items()]
        if not written:
            raise InputError(
                f"format: kitti needs points and poses, and found only {', and '.join(faults)}: "
                "mend that, or choose another format"
            )
    for fault in faults:
        logger.warning("Left out %s.", fault)
    for name, number in first_breaks.items():
        logger.warning(
            "Sequence %s: its poses jump or start again, first at scan %d.", name, number
        )
    for source, count in written.items():
        print(f"Sequence {names[source]}: {count} scan(s) of {source}")
    export.write_map()
    return written.total()


def _sequence_names(folders: Collection[Path]) -> dict[Path, str]:
    """The folders of a SemanticKITTI data set keep their numbers. Any others are counted."""
    if len(folders) > len(_SEQUENCE_NAMES):
        raise InputError(
            f"format: kitti has room for {len(_SEQUENCE_NAMES)} sequences, and the clouds lie in "
            f"{len(folders)} folders: give fewer"
        )
    own = [folder.parent.name for folder in folders if folder.name == "velodyne"]
    is_numbered = len(set(own) & set(_SEQUENCE_NAMES)) == len(folders)
    return dict(zip(folders, own if is_numbered else _SEQUENCE_NAMES, strict=False))
