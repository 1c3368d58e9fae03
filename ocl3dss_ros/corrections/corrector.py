"""Finds the points of a scan that people's clicks and marks decide."""

from collections.abc import Iterator
from threading import Lock
from weakref import WeakKeyDictionary

import numpy as np

from ..core.scan import Array, valid_sample
from ..core.set_by import SetBy
from ..frames.mounting import Preprocessed
from ..geometry.rigid import transformed
from ..learner.clicks import StoredClick
from ..learner.correction import Correction
from ..learner.snapshot import Snapshot
from ..objects.found import Objects
from .anchors import ClickAnchors, PlacedClick
from .claims import Claim
from .drive_log import DriveLog
from .shapes import CorrectionShape
from .strips import Strips
from .surroundings import in_box
from .track_boxes import TrackBoxes

_LOGGED_CLOUDS = 3000  # Five minutes of one lidar.
_CLICK_RADIUS = 0.5  # In voxels. In other scans, a click is as firm as a mark within this.
_MIN_COVERED = 0.5  # The share of an object that a mark must hold, to go with its track.
_STRIP = 2.0  # In voxels.
_SAMPLE = 4096


class Corrector:
    """Any thread may use it. The `survey` of a whole recording goes before what it logs itself."""

    def __init__(self) -> None:
        self.log = DriveLog(_LOGGED_CLOUDS)
        self.survey = DriveLog()
        self._anchors = ClickAnchors()
        self._shapes: dict[Correction, CorrectionShape] = {}  # Of those near the last scan.
        self._tracks: WeakKeyDictionary[Correction, dict[DriveLog, set[int]]] = WeakKeyDictionary()
        self._lock = Lock()

    def log_of(self, key: str) -> DriveLog:
        return self.survey if key in self.survey.waypoints else self.log

    def pose_of(self, key: str) -> Array | None:
        waypoint = self.log_of(key).waypoints.get(key)
        return waypoint.pose if waypoint else None

    def still_points(self, cloud: Preprocessed) -> Array:
        """The valid points that are of nothing that moves."""
        boxes = self.log_of(cloud.source.key).boxes.get(cloud.source.key)
        valid = cloud.scan.valid
        return np.flatnonzero(valid & ~boxes.moving_points(cloud.scan.xyz) if boxes else valid)

    def between(self, target: Preprocessed, cloud: Preprocessed) -> Array | None:
        """The way from one levelled scan to another, if the survey knows it."""
        end, start = (self.survey.waypoints.get(each.source.key) for each in (target, cloud))
        if not (start and end and start.stretch == end.stretch):
            return None
        return target.rotation @ np.linalg.inv(end.pose) @ start.pose @ cloud.rotation.T

    def placed(self, cloud: Preprocessed, model: Snapshot) -> list[PlacedClick]:
        """The clicks that were made on this cloud, or that the poses place in it."""
        clicks = [(click, click.correction) for click in model.clicks if click.correction]
        if not clicks:
            return []
        key = cloud.source.key
        size = model.settings.voxel_size
        with self._lock:
            placed = self._anchors.placed(clicks, cloud, self.log_of(key), size)
        by_uid = {each.click.uid: each for each in placed}
        for click, correction in clicks:
            if correction.cloud == key:
                to_scan = cloud.rotation @ correction.rotation.T
                by_uid[click.uid] = PlacedClick(click, correction, to_scan)
        return [*by_uid.values()]

    def claims_by_place(self, cloud: Preprocessed, model: Snapshot) -> list[Claim]:
        """The claims of what was chosen in this cloud, and of what stands still."""
        claims = [claim for click in model.clicks for claim in _own_claims(click, cloud)]
        placed = self.placed(cloud, model)
        others = [each for each in placed if cloud.source.key not in each.correction.points]
        if not (others := _within_sight(others, cloud)):
            return claims
        size = model.settings.voxel_size
        known = self._shapes
        shapes = {own: known.get(own) or CorrectionShape(own, size) for _, own, _ in others}
        self._shapes = shapes
        strips = Strips(cloud.scan, _STRIP * size)
        for each in others:
            for set_by, points in _carried(each, shapes[each.correction], strips, size):
                claims.append(Claim(set_by, each.click, _usable(points, each.correction, cloud)))
        return claims

    def with_tracks(
        self,
        claims: list[Claim],
        cloud: Preprocessed,
        model: Snapshot,
        found: Objects | None = None,
    ) -> list[Claim]:
        """What moves gets the class of its track, and not that of the place where it is now."""
        key = cloud.source.key
        log = self.log_of(key)
        boxes = log.boxes.get(key)
        if not (boxes and log.movers and any(click.correction for click in model.clicks)):
            return claims
        is_moving = boxes.moving_points(cloud.scan.xyz)
        kept = [
            claim._replace(points=claim.points[~is_moving[claim.points]])
            if claim.is_carried
            else claim
            for claim in claims
        ]
        for click in model.clicks:
            if not (correction := click.correction):
                continue
            tracks = self._tracks_of(correction, log)
            for row in boxes.rows_of(tracks & log.movers):
                points = _usable(boxes.points_in(row, cloud.scan.xyz), correction, cloud)
                if found and log is self.log and len(points):  # It may have a new id by now.
                    tracks.add(int(np.median(found.instance[points])))
                if not correction.is_mark:
                    set_by = SetBy.CLICK if key == correction.cloud else SetBy.CARRIED_CLICK
                    kept.append(Claim(set_by, click, points))
                elif key != correction.cloud:
                    kept.append(Claim(SetBy.CARRIED_MARK, click, points))
        return kept

    def _tracks_of(self, correction: Correction, log: DriveLog) -> set[int]:
        """The tracks of the objects that it was made on. They outlast its cloud in the log."""
        with self._lock:
            known = self._tracks.setdefault(correction, {})
            if log not in known and (boxes := log.boxes.get(correction.cloud)):
                known[log] = _covered(correction, boxes)
            return known.get(log, set())


def _own_claims(click: StoredClick, cloud: Preprocessed) -> Iterator[Claim]:
    correction = click.correction
    if not correction or cloud.source.key not in correction.points:
        return
    points = _usable(correction.points_in(cloud.source.key), correction, cloud)
    if correction.is_mark:
        yield Claim(SetBy.PERSON, click, points)
    else:
        yield Claim(SetBy.CLICK, click, points)
        yield Claim(SetBy.PERSON, click, points[points == correction.clicked])


def _carried(
    placed: PlacedClick, shape: CorrectionShape, strips: Strips, voxel_size: float
) -> Iterator[tuple[SetBy, Array]]:
    """The points of another scan that a correction holds."""
    _, correction, to_scan = placed
    to_shape = np.linalg.inv(to_scan)
    to_shape[:3, 3] -= correction.place
    place = transformed(to_scan, correction.place)
    points, xyz = strips.near(place, shape.radius)
    held = points[shape.holds(xyz, to_shape)]
    if correction.is_mark:
        yield SetBy.CARRIED_MARK, held
        return
    yield SetBy.CARRIED_CLICK, held
    radius = _CLICK_RADIUS * voxel_size
    points, xyz = strips.near(place, radius)
    yield SetBy.CARRIED_MARK, points[in_box(xyz, place - radius, place + radius)]


def _usable(points: Array, correction: Correction, cloud: Preprocessed) -> Array:
    return correction.not_erased(points[cloud.scan.valid[points]], cloud.source.key)


def _within_sight(placed: list[PlacedClick], cloud: Preprocessed) -> list[PlacedClick]:
    """Those that are not plainly beyond the scan's farthest points."""
    if not placed or not len(sample := valid_sample(cloud.scan, cloud.scan.xyz, _SAMPLE)):
        return []
    middle = sample.mean(axis=0)
    reach = 2 * np.linalg.norm(sample - middle, axis=1).max()
    return [
        each
        for each in placed
        if np.linalg.norm(transformed(each.to_scan, each.correction.place) - middle)
        <= reach + each.correction.radius
    ]


def _covered(correction: Correction, boxes: TrackBoxes) -> set[int]:
    """The tracks of which a correction holds most, or on which it was clicked."""
    xyz = correction.xyz + correction.place
    at_place = np.square(correction.xyz).sum(axis=1).argmin()
    clicked = at_place if correction.is_inside[at_place] and not correction.is_mark else -1
    tracks = set()
    for row in boxes.near(correction.place, correction.radius):
        points = boxes.points_in(row, xyz)
        is_covered = len(points) and correction.is_inside[points].mean() > _MIN_COVERED
        if is_covered or clicked in points:
            tracks.add(int(boxes.ids[row]))
    return tracks
