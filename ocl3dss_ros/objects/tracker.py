"""The way from a scan's labels to its objects, which go on from scan to scan."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from dataclasses import replace
from threading import Lock
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..core.scan import Array, Labels, Scan
from ..frames.mounting import Preprocessed
from ..geometry.rigid import transformed
from ..learner.snapshot import Snapshot
from ..mapping.ground import GroundEstimate
from ..mapping.observation import Clock, Observation
from .clustering import cluster
from .found import Objects, ObjectView
from .groups import Groups
from .hulls import centres_of
from .motion import motion_of
from .pillars import Pillars, members_of, pillars_of
from .sightings import Sighting
from .tracks import MAX_TRACKS, Tracks
from .votes import classes_of, discounted, votes_of

_MAX_SAMPLES = 96  # Of an object's points, which stand for it when its motion is measured.
_SIGHTING_TIME = 0.95  # Seconds for which a scan is compared with later ones,
_MAX_SIGHTINGS = 32  # unless so many follow.
_VIEW_PERIOD = 0.28  # Seconds between the scans that are kept for clicks to learn from.
_MAX_VIEWS = 9
_MAX_VIEW_POINTS = 3_000_000  # In all of those.


class _Known(NamedTuple):
    """The objects of a cloud that has had its turn."""

    stamp: int
    is_tracked: bool
    update: int  # Of the model that gave their classes.
    objects: Objects


class Tracker:
    """Finds the objects in a robot's scans, and follows them. Any thread may call it."""

    def __init__(self, warn: Callable[[str], object]) -> None:
        self.clicked: dict[int, int] = {}  # The track of each click, by the click's number.
        self._warn = warn
        self._lock = Lock()
        self._last_id = 0
        self.restart()

    def restart(self) -> None:
        """End all tracks. Their ids do not come again."""
        self._tracks = Tracks()
        self._clock = Clock()
        self._sightings: dict[Hashable, list[Sighting]] = defaultdict(list)  # Of each lidar.
        self._views: deque[ObjectView] = deque(maxlen=_MAX_VIEWS)
        self._viewed_at = -np.inf
        self._known: WeakKeyDictionary[Scan, _Known] = WeakKeyDictionary()

    def find(
        self,
        cloud: Preprocessed,
        stamp: int,
        ground: GroundEstimate,
        labels: Labels,
        model: Snapshot,
        observed: Observation | None,
    ) -> Objects:
        """The objects of a cloud. Without an observation they continue no track.

        A cloud that comes again keeps its objects, and only their classes follow the model.
        """
        with self._lock:
            if observed and observed.pose.is_new_start:
                self.restart()
            known = self._known.get(cloud.source)
            if known and known.stamp == stamp and (known.is_tracked or not observed):
                return self._again(known, labels, model)
            objects = self._follow(cloud, ground, labels, model, observed)
            self._known[cloud.source] = _Known(stamp, bool(observed), model.update, objects)
            return objects

    def objects_in(self, scan: Scan) -> Objects | None:
        """Those that were found in a cloud's scan, if it has had its turn."""
        known = self._known.get(scan)
        return known.objects if known else None

    def _follow(
        self,
        cloud: Preprocessed,
        ground: GroundEstimate,
        labels: Labels,
        model: Snapshot,
        observed: Observation | None,
    ) -> Objects:
        if observed:
            self._clock.advance(observed.stamp)
        now = self._clock.now
        tracks = self._tracks if observed else Tracks()
        earlier = self._sightings[observed.lidar] if observed else []
        to_level = observed.to_fixed if observed else np.eye(4)

        pillars = pillars_of(cloud.scan, ground, labels, to_level)
        expected = tracks.expect(pillars.xyz, now, earlier)
        of_pillar, hulls = cluster(pillars, expected)
        of_pillar, hulls = self._nearest(of_pillar, hulls, observed.origin if observed else None)
        is_mover = expected.movers >= 0
        points = members_of(pillars, of_pillar, ground, labels, is_mover)
        self._last_id += tracks.continue_with(hulls, now, self._last_id + 1)
        # A copy, as nothing that is known of a cloud may keep the cloud itself alive.
        view = ObjectView(replace(cloud.scan), points, tracks.seen["id"].copy())
        earlier_views = tuple(self._views) if observed else ()
        if observed:
            self._measure_motion(view, pillars, of_pillar, is_mover, observed)
            self._keep(view, now)
        votes = discounted(votes_of(points, labels, model), pillars, of_pillar, tracks.seen)
        votes = tracks.add_votes(votes, model.revision)
        classes = classes_of(votes, view.ids, self.clicked, model)
        to_fixed = observed.pose.to_fixed if observed else cloud.rotation.T
        return Objects(view, earlier_views, tracks.seen.copy(), *classes, to_level, to_fixed)

    def _again(self, known: _Known, labels: Labels, model: Snapshot) -> Objects:
        if known.update == model.update:
            return known.objects
        _, points, ids = known.objects.view
        classes, shares = classes_of(votes_of(points, labels, model), ids, self.clicked, model)
        return replace(known.objects, labels=classes, confidence=shares)

    def _nearest(self, of_pillar: Array, hulls: Array, lidar: Array | None) -> tuple[Array, Array]:
        """The same, without the farthest objects if there are too many."""
        if len(hulls) <= MAX_TRACKS:
            return of_pillar, hulls
        self._warn(
            f"a cloud has {len(hulls)} objects, so all but the nearest {MAX_TRACKS} get instance 0"
        )
        offsets = centres_of(hulls) - (0 if lidar is None else lidar[:2])
        kept = np.hypot(*offsets.T).argsort()[:MAX_TRACKS]
        numbers = np.full(len(hulls) + 1, -1)
        numbers[kept] = np.arange(MAX_TRACKS)
        return numbers.take(of_pillar), hulls.take(kept, axis=0)

    def _measure_motion(
        self,
        view: ObjectView,
        pillars: Pillars,
        of_pillar: Array,
        is_mover: Array,
        observed: Observation,
    ) -> None:
        now = self._clock.now
        tracks = self._tracks
        earlier = self._sightings[observed.lidar]
        points, starts = view.points.sampled(_MAX_SAMPLES)
        xyz = transformed(observed.to_fixed, view.scan.xyz.take(points, axis=0), np.float64)
        samples = Groups(xyz, starts)
        tracks.judge(motion_of(samples, observed.view, tracks.seen, earlier, now), now)
        is_moving = np.append(tracks.seen["is_moving"], False).take(of_pillar)
        still = np.flatnonzero(~is_moving & ~is_mover)
        still = still.take(pillars.xyz[still, 0].argsort())
        owners = np.append(view.ids, 0).take(of_pillar.take(still))
        xy = pillars.xyz.take(still, axis=0)
        earlier.append(Sighting(now, observed.view, view.ids, samples, xy, owners))
        earlier[:] = [
            then for then in earlier[-_MAX_SIGHTINGS:] if now - then.time < _SIGHTING_TIME
        ]

    def _keep(self, view: ObjectView, now: float) -> None:
        if now - self._viewed_at >= _VIEW_PERIOD:
            self._viewed_at = now
            self._views.append(view)
        while sum(len(each.scan) for each in self._views) > _MAX_VIEW_POINTS:
            self._views.popleft()
