"""An export as SemanticKITTI's sequences."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from ..core.scan import valid_part
from ..datasets.kitti_writing import new_sequences
from ..errors import InputError
from ..io.cloud_files.targets import (
    INPUT_LABELS_FOLDER,
    SET_BY,
    folder_of,
)
from ..result import Result
from .export import Export
from .list_writer import ListWriter
from .recording import Recording, naming

SEQUENCE_NAMES = [f"{number:02d}" for number in range(100)]

logger = logging.getLogger(__name__)


def write_kitti(
    export: Export, recording: Recording, output: Path, names: Mapping[Any, str]
) -> int:
    """Write a sequence for each origin in `names`, which is a lidar's topic or a folder."""
    export.begin(recording, [output], "kitti")
    written: Counter[object] = Counter()
    left_out: Counter[str] = Counter()
    first_breaks: dict[str, int] = {}
    input_lists: dict[Path, ListWriter] = {}
    with new_sequences(output, export.model.table.by_id) as sequences:
        for entry, result, error in export.run():
            file = entry.source if isinstance(entry.source, Path) else None
            if error and file:
                raise error
            if not result:
                continue
            origin = folder_of(file) if file else entry.source
            scan, rotation, *_ = result.segmented.cloud
            if result.pose and result.pose.is_new_start and written[origin]:
                first_breaks.setdefault(names[origin], written[origin])
            if not scan.valid.any():
                left_out[f"of {origin} without a valid point"] += 1
            elif not result.pose:
                left_out[f"of {origin} without a pose"] += 1
            else:
                labels = result.labels[scan.valid]
                pose = result.pose.matrix @ rotation.T
                instances = export.instance_bits(result)[scan.valid]
                stamp = result.cloud.stamp
                with naming(file):
                    sequences.add(names[origin], valid_part(scan), labels, stamp, pose, instances)
                folder = sequences.folder_of(names[origin])
                _write_beside(export, folder, f"{written[origin]:06d}", result, input_lists)
                export.note_tracks(f"{names[origin]}/{written[origin]:06d}", result)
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
    export.finish()
    return written.total()


def _write_beside(
    export: Export, sequence: Path, name: str, result: Result, lists: dict[Path, ListWriter]
) -> None:
    """Write who set a scan's labels, and the labels that it had before."""
    valid = result.segmented.cloud.scan.valid
    (sequence / SET_BY).mkdir(exist_ok=True)
    (sequence / SET_BY / f"{name}.{SET_BY}").write_bytes(result.set_by[valid].tobytes())
    entries = export.input_labels.entries(result.cloud)
    if entries is None:
        return
    file = sequence / INPUT_LABELS_FOLDER / f"{name}.label"
    if sequence not in lists:
        lists[sequence] = ListWriter(file.parent, [file], export.warn)
        file.parent.mkdir()
    file.write_bytes(entries[valid].tobytes())
    named = export.input_labels.classes(result.cloud)
    lists[sequence].add(file, {number: info.name for number, info in named.items()})


def sequence_names(folders: Collection[Path]) -> dict[Path, str]:
    """The folders of a SemanticKITTI data set keep their numbers. Any others are counted."""
    if len(folders) > len(SEQUENCE_NAMES):
        raise InputError(
            f"format: kitti has room for {len(SEQUENCE_NAMES)} sequences, and the clouds lie in "
            f"{len(folders)} folders: give fewer"
        )
    own = [folder.parent.name for folder in folders if folder.name == "velodyne"]
    is_numbered = len(set(own) & set(SEQUENCE_NAMES)) == len(folders)
    return dict(zip(folders, own if is_numbered else SEQUENCE_NAMES, strict=False))
