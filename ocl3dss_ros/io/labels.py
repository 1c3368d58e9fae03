"""Messages of labels: pairing each with its cloud, and giving each point its label."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..core.scan import UNLABELLED, Array, Scan
from ..errors import InputError
from ..geometry.rigid import transformed
from .pointcloud2 import Cloud, column, decode, fields_of, frame_of, scan_of

_MAX_BYTES = 400 << 20
_MAX_MESSAGES = 2000
_MAX_EARLY = 5.0  # Seconds for which labels wait for their cloud.
_SETTLING_TIME = 1.0  # Seconds for which they wait for a later one, which may repeat their stamp.


class Pair(NamedTuple):
    """A message of labels, with the clouds that have its stamp: one in each frame at most."""

    labels: Any
    clouds: tuple[Any, ...]
    is_ambiguous: bool = False  # Different clouds have it.


@dataclass
class _Waiting:
    """A cloud or labels that wait for the other."""

    message: Any
    arrival: float
    stamp: tuple[int, int]
    is_ambiguous: bool = False
    clouds: dict[str, Any] = field(default_factory=dict)  # For labels: those with their stamp.

    @property
    def frame(self) -> str:
        return frame_of(self.message.header.frame_id)

    def meet(self, cloud: "_Waiting") -> None:
        """A bag that loops repeats its stamps with the same points, which does no harm."""
        twin = self.clouds.get(cloud.frame, cloud.message)
        differs = twin is not cloud.message and not np.array_equal(twin.data, cloud.message.data)
        self.clouds[cloud.frame] = cloud.message
        self.is_ambiguous |= differs or cloud.is_ambiguous

    def pair(self) -> Pair:
        """Positions may lie in any lidar's cloud, but labels in order fit only one."""
        is_unclear = len(self.clouds) > 1 and not has_positions(self.message)
        return Pair(self.message, (*self.clouds.values(),), self.is_ambiguous or is_unclear)


class Pairing:
    """The messages that wait, by arrival and not by stamp: a bag loops, and time may jump back."""

    def __init__(self, wait: float) -> None:
        self._wait = wait
        self._clouds: deque[_Waiting] = deque()
        self._labels: deque[_Waiting] = deque()
        self._last_stamp = (0, 0)

    def add_cloud(self, cloud: Any, now: float) -> list[Pair]:
        """Take a cloud. Like the next two, it returns the labels whose waiting has ended."""
        waiting = _Waiting(cloud, now, stamp_of(cloud))
        if twin := self._newest(waiting.stamp).get(waiting.frame):
            differs = not np.array_equal(twin.message.data, cloud.data)
            waiting.is_ambiguous = twin.is_ambiguous or differs
        self._clouds.append(waiting)
        self._last_stamp = waiting.stamp
        for _ in range(_surplus(self._clouds)):
            self._clouds.popleft()
        while self._clouds and self._clouds[0].arrival < now - self._wait:
            self._clouds.popleft()
        for labels in self._labels:
            if labels.stamp == waiting.stamp and self._may_label(labels, waiting):
                labels.meet(waiting)
        # The stream has gone past these, so no further cloud is about to repeat their stamp.
        return self._take(lambda labels: bool(labels.clouds) and labels.stamp < waiting.stamp)

    def add_labels(self, labels: Any, now: float) -> list[Pair]:
        waiting = _Waiting(labels, now, stamp_of(labels))
        self._labels.append(waiting)
        for cloud in self._newest(waiting.stamp).values():
            if self._may_label(waiting, cloud):
                waiting.meet(cloud)
        return [Pair(self._labels.popleft().message, ()) for _ in range(_surplus(self._labels))]

    def settled(self, now: float, *, at_once: bool = False) -> list[Pair]:
        """With `at_once`, labels that have a cloud wait for no other."""

        def has_waited(labels: _Waiting) -> bool:
            if not labels.clouds:
                return now - labels.arrival > min(self._wait, _MAX_EARLY)
            # Stamps that have jumped back will come to this one again, and zero may come always.
            may_repeat = labels.stamp == (0, 0) or labels.stamp > self._last_stamp
            return at_once or now - labels.arrival >= (_MAX_EARLY if may_repeat else _SETTLING_TIME)

        return self._take(has_waited)

    def drop_labels(self) -> int:
        """Drop the labels that wait, and return how many they were."""
        return len(self._take(lambda _: True))

    def _take(self, is_due: Callable[[_Waiting], bool]) -> list[Pair]:
        pairs = []
        waiting = self._labels
        self._labels = deque()
        for labels in waiting:
            if labels.is_ambiguous or is_due(labels):
                pairs.append(labels.pair())
            else:
                self._labels.append(labels)
        return pairs

    def _newest(self, stamp: tuple[int, int]) -> dict[str, _Waiting]:
        """The newest cloud of each frame that has this stamp."""
        return {waiting.frame: waiting for waiting in self._clouds if waiting.stamp == stamp}

    def _may_label(self, labels: _Waiting, cloud: _Waiting) -> bool:
        """Lidars may share their stamps, so labels in order go by the frame, if it is a lidar's."""
        if labels.frame == cloud.frame or has_positions(labels.message):
            return True
        return all(labels.frame != other.frame for other in self._clouds)


def stamp_of(message: Any) -> tuple[int, int]:
    """A message's stamp, as seconds and nanoseconds."""
    return message.header.stamp.sec, message.header.stamp.nanosec


def _surplus(waiting: deque[_Waiting]) -> int:
    """How many of the oldest must go."""
    size = 0
    for kept, entry in enumerate(reversed(waiting)):
        size += len(entry.message.data)
        if size > _MAX_BYTES or kept == _MAX_MESSAGES:
            return len(waiting) - kept
    return 0


def ids_in(points: Array, field: str) -> Array:
    """The class ids in a field."""
    values = column(points, field)
    # Some libraries write every field as a float.
    if values.dtype.kind == "f":
        is_whole = (np.abs(values) < 2**32) & (values == values.round())
        if not is_whole.all():
            raise InputError(f"the field {field} must hold whole numbers")
    return values.astype(np.int64)


def has_positions(message: Any) -> bool:
    """Whether labels say where they belong. Otherwise there is one for each point, in order."""
    return any(field.name in ("x", "y", "z") for field in message.fields)


def labels_in_clouds(
    labels: Any, messages: Sequence[Any], pose_in: Callable[..., Array], reach: float
) -> list[tuple[Cloud, Array]]:
    """Each cloud that a message labels, with its labels. `labels` may also name a field.

    `pose_in` is that of `Frames`.
    """
    found = []
    faults = []
    for message in messages:
        try:
            cloud = decode(message)
            if isinstance(labels, str):
                found.append((cloud, ids_in(cloud.points, labels)))
            else:
                require_shape(labels, message)
                pose_of = partial(pose_in, cloud, remedy="publish them in")
                found.append((cloud, labels_for(cloud.scan, labels, pose_of, reach)))
        except InputError as error:
            faults.append(error)
    if not found:  # Positions need not lie in every lidar's cloud.
        raise faults[0]
    return found


def labels_for(scan: Scan, message: Any, pose_of: Callable[[str], Array], reach: float) -> Array:
    """A label for each of the scan's points. A position goes to the nearest within `reach`.

    `pose_of` gives a frame's pose in the scan's.
    """
    points = fields_of(message)
    ids = ids_in(points, "label")
    if not has_positions(message):
        if len(ids) != len(scan):
            raise InputError(
                f"{len(ids)} labels for a cloud of {len(scan)} points: "
                "give one for each, or x, y and z with each"
            )
        return ids
    frame = frame_of(message.header.frame_id)
    places = scan_of(points)
    pose = pose_of(frame) if frame else np.eye(4)
    if np.allclose(pose, np.eye(4)) and np.array_equal(places.xyz, scan.xyz, equal_nan=True):
        return ids
    labels = np.full(len(scan), UNLABELLED)
    given = places.valid & (ids != UNLABELLED)
    if given.any():
        from scipy.spatial import KDTree  # Slow to import, and only this needs it.

        valid = np.flatnonzero(scan.valid)
        tree = KDTree(scan.xyz[valid], balanced_tree=False)
        moved = transformed(pose, places.xyz[given], np.float64)
        distances, nearest = tree.query(moved, distance_upper_bound=reach)
        found = np.isfinite(distances)
        if not found.any():
            raise InputError(f"none of the positions is within {reach:g} m of a point of the cloud")
        labels[valid[nearest[found]]] = ids[given][found]
    return labels


def require_shape(labels: Any, cloud: Any) -> None:
    """Refuse an image of labels that lies on its side: its count is right, and its order wrong."""
    is_image = min(labels.height, cloud.height) > 1 and not has_positions(labels)
    if is_image and labels.height != cloud.height:
        raise InputError(f"they have {labels.height} rows, and their cloud has {cloud.height}")
