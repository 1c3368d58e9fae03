"""What segmenting a bag and segmenting files have in common."""

import logging
import os
import re
from collections.abc import Collection
from pathlib import Path

from ...core.scan import Array
from ...errors import InputError
from ...io.cloud_files import WRITTEN, write_cloud
from ...io.files import require_writable
from ...io.inspector import Inspector
from ...io.output_fields import absent_fields
from ...learner import Learner
from ...settings import Settings, comma_list
from ..cloud import Cloud
from ..pipeline import Pipeline, Segmented

logger = logging.getLogger(__name__)


class WarnOnce:
    """Logs each kind of fault once, whatever its figures."""

    def __init__(self) -> None:
        self._warned: set[str] = set()

    def __call__(self, text: str) -> None:
        if (fault := re.sub(r"-?\d+", "", text)) not in self._warned:
            self._warned.add(fault)
            logger.warning("%s", text)


class OfflineJob:
    """A learner with the settings of one command. Each drive gets a pipeline of its own."""

    def __init__(self, learner: Learner, settings: Settings, map_file: Path | None = None) -> None:
        self.learner, self.settings, self.map_file = learner, settings, map_file
        self.keep_fields = comma_list(settings.keep_fields or "")
        self._inspector = Inspector(print, logger.warning)
        self.warn, self._starts = WarnOnce(), 0

    @property
    def legend(self) -> str:
        """What the numbers in the field `label` mean."""
        table = self.learner.classes
        return "Labels: " + ", ".join(f"{n} {table[n].name}" for n in self.learner.learned)

    def new_pipeline(self, *, needs_poses: bool = False) -> Pipeline:
        keeps_map = self.map_file is not None
        return Pipeline(self.settings, self.warn, needs_poses=needs_poses, keeps_map=keeps_map)

    def segment(self, pipeline: Pipeline, source: Path, cloud: Cloud) -> Segmented:
        if missing := absent_fields(cloud.points, self.keep_fields):
            names = ", ".join(cloud.points.dtype.names or ())
            raise InputError(f"keep_fields: it has no {missing[0]}, only {names}")
        segmented = pipeline.segment(cloud, self.learner)
        self._inspector.inspect(source, cloud.points, cloud.scan)
        if self.map_file and segmented.placed:
            self._starts += segmented.placed.is_new_start
        return segmented

    def fields_of(self, segmented: Segmented) -> dict[str, Array]:
        """The output's own fields."""
        return segmented.fields | (segmented.obstacle_fields if self.settings.free_classes else {})

    def require_map_file(self, outputs: Collection[Path], drives: int = 1) -> None:
        """Refuse a map that could not be written, before the work and not after it."""
        if not (file := self.map_file):
            return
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

    def write_map(self, pipeline: Pipeline) -> None:
        if not self.map_file:
            return
        fields = pipeline.whole_map(self.learner.classes)
        if not (count := len(fields["x"])):
            raise InputError(
                f"map: no cloud had both a pose and valid points, so {self.map_file} is not "
                "written: check the poses, or leave the setting out"
            )
        write_cloud(self.map_file, fields)
        if self._starts > 1:
            logger.warning(
                "The parts of %s may not fit together: the poses jump or start again %d time(s).",
                *(self.map_file, self._starts - 1),
            )
        print(f"Wrote a map of {count} points into {self.map_file}")
