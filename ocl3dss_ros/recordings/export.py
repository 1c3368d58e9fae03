"""Labelling a whole recording with one model: into a bag, cloud files or KITTI's sequences."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core.classes import ClassInfo
from ..core.scan import Array, valid_part
from ..datasets.kitti_writing import new_sequences
from ..datasets.semantickitti import raw_id
from ..errors import InputError, WarnOnce
from ..frames.estimator import require_estimator
from ..geometry.rigid import transformed
from ..io.bags import messages
from ..io.bags.copying import Copier, topics_named
from ..io.bags.reading import Bag, is_bag
from ..io.bags.writing import CLASSES, new_bag
from ..io.cloud_files import WRITABLE_SUFFIXES, write_cloud
from ..io.cloud_files.targets import (
    ONLY_LABELS,
    TRACKS_FILE,
    clouds_of,
    folder_of,
    require_folder_output,
    targets_of,
    warn_of_clouds_in_bag,
)
from ..io.files import replacing, require_writable
from ..io.inspector import Inspector
from ..io.output_fields import absent_fields, kept_fields, means_all
from ..io.pointcloud2 import CHANNELS, Cloud, find_field
from ..io.progress import with_bar
from ..learner.snapshot import Snapshot
from ..mapping.fusion import map_fields
from ..pipeline import Pipeline, Result
from ..settings import Settings, comma_list
from .bag import BagRecording
from .files import FileRecording
from .recording import Entry, Recording, naming
from .tracks import TrackTable

_SEGMENTED = "/segmented"
_SEQUENCE_NAMES = [f"{number:02d}" for number in range(100)]

logger = logging.getLogger(__name__)


class Segmented(NamedTuple):
    """An entry that has had its turn. A cloud comes with its result, or with an error."""

    entry: Entry
    result: Result | None = None
    error: InputError | None = None


class Export:
    """One run of `segment`. `on_cloud` is called before each cloud, and may raise to stop it."""

    def __init__(
        self,
        model: Snapshot,
        settings: Settings,
        map_file: Path | None = None,
        on_cloud: Callable[[Cloud], object] = lambda _: None,
    ) -> None:
        self.model = model
        self.settings = settings
        self.keep_fields = comma_list(settings.keep_fields or "")
        self.warn = WarnOnce()
        self._map_file = map_file
        self._on_cloud = on_cloud
        self._inspector = Inspector(print, logger.warning)
        self._tracks: TrackTable | None = None
        self._needs_poses = False  # Objects can do without.
        self._new_starts = 0
        self._to_fixed = np.eye(4)  # From the map, which is level, to the frame of the poses.

    @property
    def legend(self) -> str:
        """What the numbers in the field `label` mean."""
        table = self.model.table
        return "Labels: " + ", ".join(f"{n} {table.of_id[n].name}" for n in table.learned)

    def begin(self, recording: Recording, outputs: Sequence[Path], kind: str | None = None) -> None:
        """Refuse bad poses, and files that could not be written, before the work and not after.

        The first of the outputs holds the others, or is the only file.
        """
        drives = 1
        self._needs_poses = kind == "kitti" or self.settings.fuse
        if isinstance(recording, FileRecording):
            drives = len(recording.folders)
            if self._needs_poses or self.settings.objects:
                has_poses = recording.read_poses()
                if self._needs_poses and not has_poses:
                    require_estimator()
            if self.settings.objects:
                recording.warn_of_assumed_times(self.warn)
        if self.settings.objects:
            output = outputs[0]
            is_file = output in outputs[1:]
            file = output.with_suffix(f".{TRACKS_FILE}") if is_file else output / TRACKS_FILE
            self._tracks = TrackTable(file, has_short_ids=kind in ONLY_LABELS)
        if self._map_file:
            _require_map_file(self._map_file, outputs, drives)
        self._recording = recording
        self._pipeline = Pipeline.of(
            self.model,
            self.settings,
            self.warn,
            needs_poses=self._needs_poses,
            keeps_map=self._map_file is not None,
        )

    def run(self, topics: Collection[str] = ()) -> Iterator[Segmented]:
        """Each entry of the recording in its turn. Of a bag's bad clouds, it warns at the end."""
        recording = self._recording
        entries = recording.entries(self._pipeline.frames, topics)
        drive = 0
        numbers: Counter[object] = Counter()
        faults = []
        for entry in with_bar(entries, recording.count(topics), "segmenting"):
            if entry.drive != drive:
                drive = entry.drive
                self._pipeline.restart()
            numbers[entry.source] += entry.read is not None
            done = self._segment(entry)
            if done.error and entry.message:
                faults.append(f"message {numbers[entry.source]} of {entry.source}: {done.error}")
            if self._pipeline.poses.lacks_estimator and self._needs_poses:
                require_estimator()
            yield done
        if faults and len(faults) == numbers.total():
            raise InputError(f"{recording.path}: no cloud can be segmented: {faults[0]}")
        if faults:
            logger.warning(
                "%s: left out %d cloud(s), first %s.", recording.path, len(faults), faults[0]
            )

    def fields_of(self, result: Result) -> dict[str, Array]:
        """The output's own fields."""
        if not result.segmented.table.free_names:
            return dict(result.fields)
        return result.fields | {"obstacle": result.obstacle.view("u1"), "reason": result.reason}

    def note_tracks(self, cloud: str, result: Result) -> None:
        """Add the objects of a cloud that was written under this name to the table."""
        if self._tracks:
            self._tracks.add(cloud, result)

    def instance_bits(self, result: Result) -> Array:
        """The upper 16 bits of each point's entry in a `.label` file."""
        if self._tracks:
            return self._tracks.upper_bits(result)
        return np.zeros(len(result.labels), "<u4")

    def finish(self) -> None:
        """Write the table of tracks and the map, if they are wanted."""
        if self._tracks:
            self._tracks.write()
            print(f"Wrote the tracks into {self._tracks.file}")
        if self._map_file:
            self._write_map(self._map_file)

    def _write_map(self, file: Path) -> None:
        assert self._pipeline.fusion
        voxels = self._pipeline.fusion.whole()
        if not len(voxels["xyz"]):
            raise InputError(
                f"map: no cloud had both a pose and valid points, so {file} is not "
                "written: check the poses, or leave the setting out"
            )
        voxels["xyz"] = transformed(self._to_fixed, voxels["xyz"])
        xyz = dict(zip("xyz", voxels["xyz"].T, strict=True))  # In float64.
        write_cloud(file, map_fields(voxels, self.model.table.by_id) | xyz)
        if self._new_starts > 1:
            logger.warning(
                "The parts of %s may not fit together: the poses jump or start again %d time(s).",
                file,
                self._new_starts - 1,
            )
        print(f"Wrote a map of {len(voxels['xyz'])} points into {file}")

    def _segment(self, entry: Entry) -> Segmented:
        if entry.read is None:
            return Segmented(entry)
        try:
            cloud = entry.read()
            self._on_cloud(cloud)
            with naming(None if entry.message else entry.source):
                if missing := absent_fields(cloud.points, self.keep_fields):
                    names = ", ".join(cloud.points.dtype.names or ())
                    raise InputError(f"keep_fields: it has no {missing[0]}, only {names}")
                result = self._pipeline.run(cloud)
        except InputError as error:
            return Segmented(entry, error=error)
        source = self._recording.path if entry.message else entry.source
        self._inspector.inspect(source, cloud.points, cloud.scan)
        if result.pose:
            self._new_starts += result.pose.is_new_start
            self._to_fixed = result.pose.to_fixed
        return Segmented(entry, result)


def _require_map_file(file: Path, outputs: Collection[Path], drives: int) -> None:
    if file.suffix.lower() not in WRITABLE_SUFFIXES:
        raise InputError(f"map: {file} has no format of a map: use {', '.join(WRITABLE_SUFFIXES)}")
    if os.path.lexists(file):
        raise InputError(f"map: {file} exists and is never overwritten: choose another")
    if drives > 1:
        raise InputError(
            f"map: the clouds lie in {drives} folders, and each is a drive with poses of its "
            "own: give one folder"
        )
    places = {output.resolve() for output in outputs}
    if file.resolve() in places:
        raise InputError(f"map: {file} is also the name of an output: choose another")
    if places.isdisjoint(file.resolve().parents):  # A new bag's folder must stay empty.
        require_writable("map", file)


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
    export.begin(recording, [output])
    bag = recording.bag
    kept = topics_named(bag, keep_topics)
    count = 0
    with new_bag(output) as written:
        copier = Copier(bag, written, recording.poses.static, taken=(_SEGMENTED, CLASSES))
        for channel in bag.channels_of([*recording.pose_topics, *kept]):
            copier.add(channel)
        for entry, result, _ in export.run(kept):
            copier.copy(entry.message)
            if not result:
                continue
            if not count:
                written.write_classes(entry.message.time, result.segmented.table.by_id)
            fields = export.fields_of(result)
            fields |= kept_fields(result.cloud.points, export.keep_fields, fields)
            cloud = messages.cloud(entry.content.header, fields, entry.content.height)
            cloud.width = entry.content.width  # A cloud of no rows may still have one.
            written.write(_SEGMENTED, entry.message.time, cloud)
            export.note_tracks(str(entry.source), result)
            count += 1
        copier.warn_of_damage()
    export.finish()
    return count


def _write_files(
    export: Export, recording: Recording, output: Path, targets: Mapping[Any, Sequence[Path]]
) -> int:
    """Write the `targets` of each cloud. A bad one stops no other."""
    files = [file for own in targets.values() for file in own]
    needs_ids = any(file.suffix.lower() == ".label" for file in files)
    raw_ids = _raw_ids(export.model.table.by_id) if needs_ids else None
    export.begin(recording, [output, *files], "label" if needs_ids else None)
    require_writable("output", files[0])
    failed = []
    for entry, result, error in export.run():
        try:
            if error:
                raise error
            assert result
            with naming(entry.source):
                for target in targets[entry.source]:
                    if raw_ids is None:
                        _write_cloud(export, target, result)
                    else:
                        _write_labels(export, target, result, raw_ids)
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


def _write_cloud(export: Export, target: Path, result: Result) -> None:
    points = result.cloud.points
    # In the input's precision: float32 is too coarse for a map's coordinates.
    fields = export.fields_of(result) | dict(zip("xyz", result.cloud.scan.xyz.T, strict=True))
    kept = kept_fields(points, export.keep_fields, fields, taken=CHANNELS)
    intensity = find_field(points, "intensity")
    # Other programs look for these two under the usual name.
    if intensity in ("remission", "reflectance") and means_all(export.keep_fields):
        kept = {"intensity" if name == intensity else name: v for name, v in kept.items()}
    write_cloud(target, fields, result.cloud.layout, kept)


def _write_labels(export: Export, target: Path, result: Result, raw_ids: Array) -> None:
    entries = raw_ids.take(result.labels, mode="clip") | export.instance_bits(result)
    with replacing(target) as partial:
        partial.write_bytes(entries.tobytes())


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
    export.begin(recording, [output], "kitti")
    written: Counter[object] = Counter()
    left_out: Counter[str] = Counter()
    first_breaks: dict[str, int] = {}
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
