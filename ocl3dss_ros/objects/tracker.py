"""The way from a scan's labels to its objects, which go on from scan to scan."""

from collections import deque
from collections.abc import Callable, Hashable
from copy import copy, deepcopy
from dataclasses import replace
from threading import RLock
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..core.scan import Array, Labels, Scan
from ..frames.mounting import Preprocessed
from ..geometry.rigid import transformed
from ..learner.snapshot import Snapshot
from ..mapping.ground import GroundEstimate
from ..mapping.observation import Clock, Observation
from .drift import correction_of
from .found import Objects, ObjectView
from .instances import MAX_OBJECTS, Instances, instances_of
from .motion import motion_of
from .pillars import Pillars, pillars_of
from .sightings import Sighting
from .tracks import Tracks
from .votes import classes_of, votes_of

_SIGHTING_TIME = 0.95  # Seconds for which a scan is compared with later ones,
_MAX_SIGHTINGS = 64  # unless so many follow.
_MIN_PERIOD = 0.005  # Seconds.
_VIEW_PERIOD = 0.28  # Seconds between the scans that are kept for clicks to learn from.
_MAX_VIEWS = 9
_MAX_VIEW_POINTS = 3_000_000  # In all of those.
_TOO_MANY = f"a cloud has too many objects, so all but the nearest {MAX_OBJECTS} get instance 0"


class _Known(NamedTuple):
    """The objects of a cloud that has had its turn."""

    stamp: int
    is_tracked: bool
    update: int  # Of the model that gave their classes.
    instances: Instances
    objects: Objects


class Tracker:
    """Finds the objects in a robot's scans, and follows them. Any thread may call it."""

    def __init__(self, warn: Callable[[str], object]) -> None:
        self._warn = warn
        self._lock = RLock()
        self._last_id = 0
        self.restart()

    def restart(self) -> None:
        """End all tracks. Their ids do not come again."""
        with self._lock:
            self._tracks = Tracks()
            self._clock = Clock()
            self._undrifted = np.eye(4)  # From the levelled fixed frame to the tracks'.
            self._sightings: list[Sighting] = []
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
            if observed and observed.pose.follows_bent:
                self._sightings.clear()
            known = self._known.get(cloud.source)
            if known and known.stamp == stamp and (known.is_tracked or not observed):
                return self._again(known, labels, model)
            instances, objects = self._follow(cloud, ground, labels, model, observed)
            known = _Known(stamp, bool(observed), model.update, instances, objects)
            self._known[cloud.source] = known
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
    ) -> tuple[Instances, Objects]:
        """The stages."""
        now = self._clock.advance(observed.stamp) if observed else self._clock.now
        tracks = self._tracks if observed else Tracks()
        earlier = self._earlier(observed.lidar, now) if observed else []

        pillars, to_level, lidar = self._place(cloud, ground, labels, observed, earlier)
        expected = tracks.expect(pillars.xyz, now, earlier)
        instances = instances_of(
            pillars, expected, ground, labels, lidar, model.settings.voxel_size
        )
        if instances.left_out:
            self._warn(_TOO_MANY)
        self._last_id += tracks.continue_with(instances, now, self._last_id + 1)
        if observed:
            samples = instances.samples.placed(cloud.scan.xyz, to_level)
            rays = observed.view and observed.view.in_frame(self._undrifted)
            if earlier:
                motion = motion_of(samples, rays, tracks.seen, earlier, now)
                tracks.judge(motion, now - earlier[-1].time)
            noted = observed.lidar, now, rays, instances, samples, tracks.seen, expected
            self._note(Sighting.of(*noted))
        votes = tracks.add_votes(votes_of(instances, tracks.seen, labels, model), model.revision)

        seen = tracks.seen.take(np.arange(len(tracks.seen)))  # `copy` goes field by field.
        classes = classes_of(votes, seen, model)
        is_whole = instances.is_small | seen["is_moving"]
        # Another Scan, as nothing that is known of a cloud may keep the cloud's own alive.
        view = ObjectView(copy(cloud.scan), instances.points, seen["id"])
        views = (*self._views,) if observed else ()
        to_fixed = observed.pose.to_fixed @ observed.to_fixed if observed else cloud.rotation.T
        if observed:
            self._keep(view, now)
        return instances, Objects(view, views, seen, is_whole, classes, to_level, to_fixed)

    def _place(
        self,
        cloud: Preprocessed,
        ground: GroundEstimate,
        labels: Labels,
        observed: Observation | None,
        earlier: list[Sighting],
    ) -> tuple[Pillars, Array, Array]:
        """In the tracks' frame: the pillars, the levelled scan's pose, and the lidar's place."""
        if not observed:
            lidar = np.zeros(3)
            return pillars_of(cloud.scan, ground, labels, np.eye(4), lidar), np.eye(4), lidar
        pillars = pillars_of(cloud.scan, ground, labels, observed.to_fixed, observed.origin)
        if earlier:
            correction = correction_of(pillars, self._undrifted, earlier[0].still)
            self._undrifted = correction @ self._undrifted
        lidar = transformed(self._undrifted, observed.origin)
        return pillars.moved(self._undrifted), self._undrifted @ observed.to_fixed, lidar

    def _again(self, known: _Known, labels: Labels, model: Snapshot) -> Objects:
        if known.update == model.update:
            return known.objects
        objects = known.objects
        votes = votes_of(known.instances, objects.tracks, labels, model)
        return replace(objects, classes=classes_of(votes, objects.tracks, model))

    def _earlier(self, lidar: Hashable, now: float) -> list[Sighting]:
        """That lidar's sightings. One that has this scan's time goes, as it tells no speed."""
        self._sightings = [
            then for then in self._sightings if then.lidar != lidar or now - then.time > _MIN_PERIOD
        ]
        return [then for then in self._sightings if then.lidar == lidar]

    def _note(self, sighting: Sighting) -> None:
        recent = [*self._sightings[1 - _MAX_SIGHTINGS :], sighting]
        self._sightings = [then for then in recent if sighting.time - then.time < _SIGHTING_TIME]

    def _keep(self, view: ObjectView, now: float) -> None:
        if now - self._viewed_at >= _VIEW_PERIOD:
            self._viewed_at = now
            self._views.append(view._replace(scan=deepcopy(view.scan)))  # Callers reuse arrays.
        while sum(len(each.scan) for each in self._views) > _MAX_VIEW_POINTS:
            self._views.popleft()
