"""Segmenting a whole recording with one model, for the writers of each format."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..core.scan import Array
from ..errors import InputError, WarnOnce
from ..frames.poses import require_estimator
from ..io.cloud import Cloud
from ..io.cloud_files import WRITTEN, write_cloud
from ..io.files import require_writable
from ..io.inspector import Inspector
from ..io.output_fields import absent_fields
from ..io.progress import with_bar
from ..learner.snapshot import Snapshot
from ..mapping.fusion import map_fields
from ..pipeline import Pipeline, Result
from ..settings import Settings, comma_list
from .files import FileRecording
from .recording import Entry, Recording, naming

logger = logging.getLogger(__name__)


class Segmented(NamedTuple):
    """An entry that has had its turn. A cloud comes with its result, or with an error."""

    entry: Entry
    result: Result | None = None
    original: Any = None  # The cloud's message, or its file's layout.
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
        self._new_starts = 0

    @property
    def legend(self) -> str:
        """What the numbers in the field `label` mean."""
        table = self.model.table
        return "Labels: " + ", ".join(f"{n} {table.of_id[n].name}" for n in table.learned)

    def begin(self, recording: Recording, outputs: Collection[Path], needs_poses: bool) -> None:
        """Refuse bad poses, and a map that could not be written, before the work and not after."""
        drives = 1
        if isinstance(recording, FileRecording):
            drives = len(recording.folders)
            if (needs_poses or self.settings.fuse) and not recording.read_poses():
                require_estimator()
        if self._map_file:
            _require_map_file(self._map_file, outputs, drives)
        self._recording = recording
        self._pipeline = Pipeline.of(
            self.model,
            self.settings,
            self.warn,
            needs_poses=needs_poses,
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
            if self._pipeline.poses.lacks_estimator:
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
        if not result.table.free_names:
            return dict(result.fields)
        return result.fields | {"obstacle": result.obstacle.view("u1"), "reason": result.reason}

    def write_map(self) -> None:
        if not self._map_file:
            return
        assert self._pipeline.fusion
        voxels = self._pipeline.fusion.whole()
        if not len(voxels["xyz"]):
            raise InputError(
                f"map: no cloud had both a pose and valid points, so {self._map_file} is not "
                "written: check the poses, or leave the setting out"
            )
        xyz = dict(zip("xyz", voxels["xyz"].T, strict=True))  # In float64.
        write_cloud(self._map_file, map_fields(voxels, self.model.table.by_id) | xyz)
        if self._new_starts > 1:
            logger.warning(
                "The parts of %s may not fit together: the poses jump or start again %d time(s).",
                self._map_file,
                self._new_starts - 1,
            )
        print(f"Wrote a map of {len(voxels['xyz'])} points into {self._map_file}")

    def _segment(self, entry: Entry) -> Segmented:
        if entry.read is None:
            return Segmented(entry)
        try:
            cloud, original = entry.read()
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
        self._new_starts += bool(result.pose and result.pose.is_new_start)
        return Segmented(entry, result, original)


def _require_map_file(file: Path, outputs: Collection[Path], drives: int) -> None:
    if file.suffix.lower() not in WRITTEN:
        raise InputError(f"map: {file} has no format of a map: use {', '.join(WRITTEN)}")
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
