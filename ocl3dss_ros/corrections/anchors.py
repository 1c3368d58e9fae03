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


class PlacedClick(NamedTuple):
    """A click with its correction, and the way from its scan to another. Both are levelled."""

    click: StoredClick
    correction: Correction
    to_scan: Array


class ClickAnchors:
    """A correction lies where its own cloud was taken, or where its landmarks are found again."""

    def __init__(self) -> None:
        self._known: dict[str, Waypoint] = {}  # By cloud: its pose, and when that was last sure.
        self._searched: tuple[object, ...] = ()

    def placed(
        self,
        clicks: list[tuple[StoredClick, Correction]],
        cloud: Preprocessed,
        log: DriveLog,
        voxel_size: float,
    ) -> list[PlacedClick]:
        """The clicks that have a place in this cloud. Landmarks are looked for once a second."""
        here = log.waypoints.get(cloud.source.key)
        if not here:
            return []
        corrections = [correction for _, correction in clicks]
        sources = {correction.cloud for correction in corrections}
        ways = {source: self._way_from(source, log, here) for source in sources}
        max_way = _MAX_WAY * voxel_size
        if self._searched != (searched := (here.stretch, cloud.stamp // SECOND, sources)):
            self._searched = searched
            doubtful = [each for each in corrections if ways[each.cloud] > max_way / 2]
            ways |= dict.fromkeys(self._found(doubtful, cloud, log, here, voxel_size), 0.0)
        from_fixed = cloud.rotation @ np.linalg.inv(here.pose)
        return [
            PlacedClick(click, own, from_fixed @ self._known[own.cloud].pose @ own.rotation.T)
            for click, own in clicks
            if ways[own.cloud] < (max_way if len(own.landmarks) >= MIN_LANDMARKS else np.inf)
        ]

    def _way_from(self, source: str, log: DriveLog, here: Waypoint) -> float:
        """How far the robot has come since that cloud's pose was last sure. It notes that pose."""
        least = np.inf
        for anchor in (log.waypoints.get(source), self._known.get(source)):
            if anchor and anchor.stretch == here.stretch:
                way = abs(here.travelled - anchor.travelled)
                if way < least:
                    least = way
                    self._known[source] = anchor
        return least

    def _found(
        self,
        corrections: list[Correction],
        cloud: Preprocessed,
        log: DriveLog,
        here: Waypoint,
        voxel_size: float,
    ) -> set[str]:
        """The clouds of those whose last known pose still holds."""
        found: set[str] = set()
        if not corrections or not len(sample := valid_sample(cloud.scan, cloud.scan.xyz, 256)):
            return found
        middle = np.median(sample, axis=0)
        from_fixed = cloud.rotation @ np.linalg.inv(here.pose)
        search = LandmarkSearch(cloud.scan, voxel_size)
        for correction in corrections:
            known = self._known.get(correction.cloud)
            pose = known.pose if known and known.stretch == here.stretch else correction.pose
            if pose is None or correction.cloud in found:
                continue
            to_scan = from_fixed @ pose @ correction.rotation.T
            if len(correction.landmarks) < MIN_LANDMARKS:
                # A caller may give scans in any order, and nothing here speaks against its poses.
                source = log.waypoints.get(correction.cloud)
                holds = bool(source and source.given_in and source.given_in == here.given_in)
            else:
                distance = np.linalg.norm(transformed(to_scan, correction.place) - middle)
                is_near = distance < _SEARCH_RANGE * voxel_size
                holds = bool(is_near) and search.finds(
                    correction.landmarks + correction.place, to_scan
                )
            if holds:
                found.add(correction.cloud)
                self._known[correction.cloud] = here._replace(pose=pose)
        return found
