"""An export as cloud files, or as SemanticKITTI's predictions."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..core.classes import ClassInfo
from ..core.scan import UNANNOTATED, Array
from ..datasets.semantickitti import STILL_CLASSES, raw_id
from ..errors import InputError
from ..io.class_lists import INPUT_CLASS_LIST, INPUT_LABEL, find_class_list
from ..io.cloud_files import write_cloud
from ..io.cloud_files.targets import (
    SET_BY,
)
from ..io.files import replacing, require_writable
from ..io.output_fields import kept_fields, means_all
from ..io.pointcloud2 import CHANNELS, Cloud, find_field
from ..result import Result
from .export import Export
from .input_labels import with_labels
from .list_writer import ListWriter
from .recording import Recording, naming

logger = logging.getLogger(__name__)


def write_files(
    export: Export, recording: Recording, output: Path, targets: Mapping[Any, Sequence[Path]]
) -> int:
    """Write the `targets` of each cloud. A bad one stops no other."""
    files = [file for own in targets.values() for file in own]
    needs_ids = any(file.suffix.lower() == ".label" for file in files)
    export.begin(recording, [output, *files], "label" if needs_ids else None)
    writer = (_LabelFiles if needs_ids else _CloudFiles)(export, output, files)
    require_writable("output", files[0])
    failed = []
    for entry, result, error in export.run():
        try:
            if error:
                raise error
            assert result
            with naming(entry.source):
                for target in targets[entry.source]:
                    writer.write(target, result)
                    name = target.name if target == output else str(target.relative_to(output))
                    export.note_tracks(name, result)
        except InputError as fault:
            if len(targets) == 1:
                raise
            logger.warning("%s", fault)
            failed.append(entry.source)
    has_output = len(failed) < len(targets)
    if has_output:
        export.finish()
    if failed:
        raise InputError(
            f"{len(failed)} of {len(targets)} clouds could not be segmented, first {failed[0]}"
            + (f": the others are in {output}" if has_output else "")
        )
    return len(files)


class _CloudFiles:
    """Writes clouds with their fields, and the lists that name their labels."""

    def __init__(self, export: Export, output: Path, files: Sequence[Path]) -> None:
        self._export = export
        self._output = output
        self._lists = ListWriter(output, files, export.warn)
        self._input_lists = ListWriter(output, files, export.warn, INPUT_CLASS_LIST)

    def write(self, target: Path, result: Result) -> None:
        export = self._export
        cloud = result.cloud
        # In the input's precision: float32 is too coarse for a map's coordinates.
        fields = export.fields_of(result) | dict(zip("xyz", cloud.scan.xyz.T, strict=True))
        kept = kept_fields(cloud.points, export.keep_fields, fields, taken=CHANNELS)
        intensity = find_field(cloud.points, "intensity")
        # Other programs look for these two under the usual name.
        if intensity in ("remission", "reflectance") and means_all(export.keep_fields):
            kept = {"intensity" if name == intensity else name: v for name, v in kept.items()}
        inputs = export.input_labels.fields(cloud)
        kept = with_labels(kept, inputs)
        write_cloud(target, fields, cloud.layout, kept, export.model.table.by_id)
        self._lists.add(target, export.names)
        self._input_lists.add(target, self._input_names(target, cloud, inputs.get(INPUT_LABEL)))

    def _input_names(self, target: Path, cloud: Cloud, values: Array | None) -> dict[int, str]:
        if values is None:
            return {}
        if named := self._export.input_labels.classes(cloud):
            return {number: info.name for number, info in named.items()}
        if not find_class_list(target, self._output, INPUT_LABEL):
            return {}
        # Otherwise the list of other files would seem to name them.
        ids = np.unique(values[(values >= 0) & (values < UNANNOTATED)]).astype(int)
        return {number: f"class {number}" for number in ids.tolist()}


class _LabelFiles:
    """Writes predictions with SemanticKITTI's ids, and who set each."""

    def __init__(self, export: Export, output: Path, files: Sequence[Path]) -> None:
        self._export = export
        self._raw_ids = _raw_ids(export.model.table.by_id)
        self._lists = ListWriter(output, files, export.warn)

    def write(self, target: Path, result: Result) -> None:
        self._export.input_labels.warn_if_any(result.cloud)
        entries = self._raw_ids.take(result.labels, mode="clip")
        entries |= self._export.instance_bits(result)
        for file, values in ((target, entries), (_set_by_file(target), result.set_by)):
            with replacing(file) as partial:
                partial.write_bytes(values.tobytes())
        # All official names, so that one list is true for every model.
        self._lists.add(target, {raw: info.name for raw, info in STILL_CLASSES.items()})


def _set_by_file(labels: Path) -> Path:
    folder = labels.parent / SET_BY
    if labels.parent.name == "predictions":
        # Beside a sequence's own labels, the plain name would seem to describe those.
        has_labels = os.path.isdir(labels.parent.with_name("labels"))
        folder = labels.parent.with_name(f"predictions_{SET_BY}" if has_labels else SET_BY)
    return folder / f"{labels.stem}.{SET_BY}"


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
