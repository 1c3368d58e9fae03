"""Segmenting cloud files into new ones."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...core.classes import ClassInfo
from ...core.scan import Array
from ...datasets.semantickitti import raw_id
from ...errors import InputError
from ...io.cloud_files import write_cloud
from ...io.cloud_files.table import Layout
from ...io.cloud_files.targets import targets_of
from ...io.field_names import CHANNELS, find_field
from ...io.files import replacing, require_writable
from ...io.output_fields import kept_fields, means_all
from ..pipeline import Segmented
from .file_drive import FileDrives, naming
from .job import OfflineJob

logger = logging.getLogger(__name__)


def segment_files(
    job: OfflineJob, sources: Sequence[Path], output: Path, kind: str | None, bin_width: int | None
) -> int:
    """Write a file for each cloud, and return how many that was. A bad one stops no other."""
    targets = targets_of(sources, output, kind)
    files = [file for own in targets.values() for file in own]
    needs_ids = any(file.suffix.lower() == ".label" for file in files)
    raw_ids = _raw_ids(job.learner.classes) if needs_ids else None
    drives = FileDrives(job, targets, bin_width)
    job.require_map_file([output, *files], len(drives.folders))
    require_writable("output", files[0])
    failed = []
    for source in drives.clouds():
        try:
            segmented, layout = drives.segment(source)
            with naming(source):
                for target in targets[source]:
                    if raw_ids is None:
                        _write_cloud(job, target, segmented, layout)
                    else:
                        _write_labels(target, raw_ids.take(segmented.fields["label"], mode="clip"))
        except InputError as error:
            if len(targets) == 1:
                raise
            logger.warning("%s", error)
            failed.append(source)
    if len(failed) < len(targets):
        job.write_map(drives.pipeline)
    if failed:
        raise InputError(
            f"{len(failed)} of {len(targets)} clouds could not be segmented, first {failed[0]}"
            + (f": the others are in {output}" if len(failed) < len(targets) else "")
        )
    return len(files)


def _write_labels(target: Path, labels: Array) -> None:
    with replacing(target) as partial:
        partial.write_bytes(labels.tobytes())


def _write_cloud(job: OfflineJob, target: Path, segmented: Segmented, layout: Layout) -> None:
    points, scan = segmented.cloud.points, segmented.cloud.scan
    # In the input's precision: float32 is too coarse for a map's coordinates.
    fields = job.fields_of(segmented) | dict(zip("xyz", scan.xyz.T, strict=True))
    kept = kept_fields(points, job.keep_fields, fields, taken=CHANNELS)
    lit = find_field(points, "intensity")
    # Programs read these two under the name that `all` has always given them.
    is_renamed = lit in ("remission", "reflectance") and means_all(job.keep_fields)
    kept = {"intensity" if is_renamed and n == lit else n: v for n, v in kept.items()}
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
