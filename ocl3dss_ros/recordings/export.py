"""Labelling a whole recording with one model, for whichever format is to hold the results."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.scan import Array
from ..corrections.drive_log import DriveLog
from ..errors import InputError, WarnOnce
from ..frames.estimator import require_estimator
from ..frames.tf import Frames
from ..geometry.rigid import transformed
from ..io.cloud_files import WRITABLE_SUFFIXES, write_cloud
from ..io.cloud_files.targets import (
    ONLY_LABELS,
    SET_BY,
    TRACKS_FILE,
)
from ..io.files import require_writable
from ..io.inspector import Inspector
from ..io.output_fields import absent_fields
from ..io.pointcloud2 import Cloud
from ..io.progress import with_bar
from ..learner.place import other_place_warning, place_in
from ..learner.snapshot import Snapshot
from ..mapping.fusion import map_fields
from ..pipeline import Pipeline
from ..result import Result
from ..settings import Settings, comma_list
from .existing import is_kitti
from .files import FileRecording
from .input_labels import InputLabels
from .list_writer import ListWriter
from .recording import Entry, Recording, naming
from .stored import StoredLabels
from .survey import survey
from .tracks import TrackTable

logger = logging.getLogger(__name__)


class Segmented(NamedTuple):
    """An entry that has had its turn. A cloud comes with its result, or with an error."""

    entry: Entry
    result: Result | None = None
    error: InputError | None = None


class Export:
    """One run of `segment`. `on_cloud` is called before each cloud, and may raise to stop it.

    It gets None while the recording is only read. `stored` labels go before the model's.
    """

    def __init__(
        self,
        model: Snapshot,
        settings: Settings,
        map_file: Path | None = None,
        on_cloud: Callable[[Cloud | None], object] = lambda _: None,
        stored: StoredLabels | None = None,
    ) -> None:
        self.survey: DriveLog | None = None  # Of the recording. It is made if it is needed.
        self.steadies_labels = True  # As a pipeline has it.
        self._stored = stored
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
        self._segmented = 0
        self._place_warning = ""
        self._to_fixed = np.eye(4)  # From the map, which is level, to the frame of the poses.

    @property
    def names(self) -> dict[int, str]:
        """What the numbers in the field `label` mean. A person may set an unlearned class."""
        return {number: entry.name for number, entry in self.model.table.of_id.items()}

    @property
    def legend(self) -> str:
        return "Labels: " + ", ".join(f"{number} {name}" for number, name in self.names.items())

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
            elif any(click.correction for click in self.model.clicks):
                recording.read_poses(self.warn)
            if self.settings.objects:
                recording.warn_of_assumed_times(self.warn)
        if self.settings.objects:
            output = outputs[0]
            is_file = output in outputs[1:]
            file = output.with_suffix(f".{TRACKS_FILE}") if is_file else output / TRACKS_FILE
            self._tracks = TrackTable(file, has_short_ids=kind in ONLY_LABELS)
        if self._map_file:
            _require_map_file(self._map_file, outputs, drives)
            self._map_list = ListWriter(self._map_file, [self._map_file], self.warn)
        self.input_labels = InputLabels(recording, self.settings, self.keep_fields, self.warn)
        self._recording = recording
        survey_log = self._read_ahead()
        self._pipeline = Pipeline.of(
            self.model,
            self.settings,
            self.warn,
            needs_poses=self._needs_poses,
            keeps_map=self._map_file is not None,
        )
        self._pipeline.corrector.survey = survey_log
        self._pipeline.steadies_labels = self.steadies_labels
        if self._stored:
            self._pipeline.stored = self._stored.of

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
        fields = dict(result.fields)
        if result.segmented.table.free_names:
            fields |= {"obstacle": result.obstacle.view("u1"), "reason": result.reason}
        return fields | {SET_BY: result.set_by}

    def note_tracks(self, cloud: str, result: Result) -> None:
        """Add the objects of a cloud that was written under this name to the table."""
        if self._tracks:
            self._tracks.add(cloud, result)

    def instance_bits(self, result: Result) -> Array:
        """The upper 16 bits of each point's entry in a `.label` file.

        Without tracks, a point that has kept its existing label keeps its instance too.
        """
        if self._tracks:
            return self._tracks.upper_bits(result)
        cloud = result.cloud
        if self._stored and is_kitti(cloud):
            are_kept = self._stored.are_unchanged(cloud, result.labels, self.model.table)
            if are_kept is not None and (entries := self.input_labels.entries(cloud)) is not None:
                return (entries >> 16 << 16) * are_kept
        return np.zeros(len(result.labels), "<u4")

    def finish(self) -> None:
        """Write the table of tracks and the map, if they are wanted."""
        if self._tracks:
            self._tracks.write()
            print(f"Wrote the tracks into {self._tracks.file}")
        if self._map_file:
            self._write_map(self._map_file)

    def _read_ahead(self) -> DriveLog:
        """Add the stored labels' classes, as a format names its classes once. Returns the survey.

        That is made only if a click or a mark was made on one of these clouds.
        """
        stored = self._stored
        if stored and not (stored.existing or stored.checked.keys):
            stored = None
        sources = {click.correction.cloud for click in self.model.clicks if click.correction}
        may_need_survey = bool(sources) and not self.survey and self._recording.count() > 1
        needs_survey = False
        for cloud in self._clouds() if stored or may_need_survey else ():
            needs_survey |= may_need_survey and cloud.scan.key in sources
            if stored:
                with suppress(InputError):  # It is reported in its turn.
                    self.model = replace(
                        self.model, table=stored.with_classes(cloud, self.model.table)
                    )
            elif needs_survey:
                break
        log = self.survey or DriveLog()
        if needs_survey:
            steps = survey(self._recording, self.model, self.settings, log, self.warn)
            for _ in with_bar(steps, len(self._recording), "following the marks"):
                self._on_cloud(None)
        return log

    def _clouds(self) -> Iterator[Cloud]:
        """Those that can be read."""
        entries = self._recording.entries(Frames(self.settings, lambda _: None))
        for entry in with_bar(entries, self._recording.count(), "reading"):
            self._on_cloud(None)
            with suppress(InputError):
                if entry.read:
                    yield entry.read()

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
        table = self.model.table.by_id
        write_cloud(file, map_fields(voxels, table) | xyz | {SET_BY: voxels[SET_BY]}, classes=table)
        self._map_list.add(file, self.names)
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
        self._check_place(source, result)
        if result.pose:
            self._new_starts += result.pose.is_new_start
            self._to_fixed = result.pose.to_fixed
        return Segmented(entry, result)

    def _check_place(self, source: str | Path, result: Result) -> None:
        """It costs a prediction, so it looks only at the clouds 1, 2, 4, 8 and so on."""
        self._segmented += 1
        if self.model.starters and not self._place_warning and self._segmented.bit_count() == 1:
            place = place_in(result.segmented.cloud.scan)
            self._place_warning = other_place_warning(self.model.starters, place)
            if self._place_warning:
                logger.warning("%s: %s", source, self._place_warning)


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
