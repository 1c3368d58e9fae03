"""Where the corrections lie in the frame of a drive's poses."""

from typing import NamedTuple

import numpy as np

from ..core.scan import Array, valid_sample
from ..frames.mounting import Preprocessed
from ..geometry.rigid import transformed
from ..io.pointcloud2 import SECOND
from ..learner.clicks import StoredClick
from ..learner.correction import Correction
from .drive_log import DriveLog, Waypoint
from .landmarks import MIN_LANDMARKS, LandmarkSearch

# In voxels.
_MAX_WAY = 600  # Over which poses are trusted without a landmark. Halfway, those are looked for.
_SEARCH_RANGE = 150  # From the middle of a scan.


class Placed(NamedTuple):
    """A click with its correction, and the way from its scan to another. Both are levelled."""

    click: StoredClick
    correction: Correction
    to_scan: Array


class Anchors:
    """A correction lies where its own cloud was taken, or where its landmarks are found again."""

    def __init__(self) -> None:
        self._known: dict[str, Waypoint] = {}  # By click: its cloud's pose, and when that held.
        self._searched: tuple[object, ...] = ()

    def placed(
        self,
        clicks: list[StoredClick],
        cloud: Preprocessed,
        log: DriveLog,
        voxel_size: float,
    ) -> list[Placed]:
        """The clicks that have a place in this cloud. Landmarks are looked for once a second."""
        here = log.waypoints.get(cloud.source.key)
        if not here:
            return []
        self._known = {c.uid: self._known[c.uid] for c in clicks if c.uid in self._known}
        from_fixed = cloud.rotation @ np.linalg.inv(here.pose)
        max_way = _MAX_WAY * voxel_size
        if self._searched != (searched := (here.stretch, cloud.stamp // SECOND, len(clicks))):
            self._searched = searched
            doubtful = [c for c in clicks if self._way_from(c, log, here) > max_way / 2]
            self._search(doubtful, cloud, here, from_fixed, voxel_size)
        placed = []
        for click in clicks:
            correction = click.correction
            assert correction
            way = self._way_from(click, log, here)
            is_trusted = way < (max_way if len(correction.landmarks) >= MIN_LANDMARKS else np.inf)
            if is_trusted:
                pose = self._known[click.uid].pose @ correction.rotation.T
                placed.append(Placed(click, correction, from_fixed @ pose))
        return placed

    def _way_from(self, click: StoredClick, log: DriveLog, here: Waypoint) -> float:
        """How far the robot has come since the click's place was last sure. It notes that place."""
        assert click.correction
        least = np.inf
        for anchor in (log.waypoints.get(click.correction.cloud), self._known.get(click.uid)):
            if anchor and anchor.stretch == here.stretch:
                way = abs(here.travelled - anchor.travelled)
                if way < least:
                    least = way
                    self._known[click.uid] = anchor
        return least

    def _search(
        self,
        clicks: list[StoredClick],
        cloud: Preprocessed,
        here: Waypoint,
        from_fixed: Array,
        voxel_size: float,
    ) -> None:
        if not clicks or not len(sample := valid_sample(cloud.scan, cloud.scan.xyz, 256)):
            return
        middle = np.median(sample, axis=0)
        search = None
        for click in clicks:
            correction = click.correction
            assert correction
            known = self._known.get(click.uid)
            pose = known.pose if known and known.stretch == here.stretch else correction.pose
            if pose is None:
                continue
            to_scan = from_fixed @ pose @ correction.rotation.T
            distance = np.linalg.norm(transformed(to_scan, correction.place) - middle)
            if distance < _SEARCH_RANGE * voxel_size:
                search = search or LandmarkSearch(cloud.scan, voxel_size)
                if search.finds(correction.landmarks + correction.place, to_scan):
                    self._known[click.uid] = here._replace(pose=pose)
