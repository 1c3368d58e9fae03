"""Deskewing: each point is moved to where it lay, for the lidar, at the scan's stamp."""

from collections.abc import Callable
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from ..core.scan import MAX_SWEEP, Array, Scan
from ..geometry.rigid import values_of
from ..io.pointcloud2 import Cloud, time_fields
from ..native.kernels import kernel
from .compensation import is_compensated, lacks_own_turn
from .links import Link
from .sweep import Sweep, Trajectory, sweep_along
from .tf import Frames

TRACK_LENGTH = 6  # The poses up to a cloud's own that tell its motion from a jump.
_MIN_BLUR = 0.005  # In metres. A lidar that moves less in a sweep stands still.


class Deskewer:
    """Finds the motion that each cloud must be corrected for. Any thread may use it."""

    def __init__(self, frames: Frames, warn: Callable[[str], object]) -> None:
        self._frames = frames
        self._warn = warn
        # The last clear answer in each frame. It serves while the robot moves too little to tell.
        self._is_compensated: dict[str, bool] = {}
        self._has_warned = False
        # A cloud that is held or clicked keeps its shape, whatever TF learns or forgets later.
        self._found: WeakKeyDictionary[Scan, tuple[int, Sweep]] = WeakKeyDictionary()

    def sweep_of(self, cloud: Cloud) -> Sweep | None:
        """None if the cloud must stay as it is."""
        if cloud.scan.time is None:
            self._warn_of_unused_times(cloud)
            return None
        if cloud.pose is not None:
            return self._find(cloud, _through(cloud.track)) if len(cloud.track) > 1 else None
        stamp, sweep = self._found.get(cloud.scan, (None, None))
        if stamp == cloud.stamp:
            return sweep
        steady = self._frames.steady_frame(cloud.frame)
        if not steady or self._frames.is_registered(cloud.frame):
            return None
        if sweep := self._find(cloud, partial(self._frames.between, steady, cloud.frame)):
            self._found[cloud.scan] = cloud.stamp, sweep
        return sweep

    def _warn_of_unused_times(self, cloud: Cloud) -> None:
        """Only once, as many a simulator leaves the field at zero."""
        fields = () if self._has_warned else time_fields(cloud.points).values()
        if not fields or not cloud.scan.valid.any() or self._frames.is_registered(cloud.frame):
            return
        if cloud.pose is not None or self._frames.steady_frame(cloud.frame):
            self._has_warned = True
            self._warn(
                f"the cloud is not deskewed, as its field {', '.join(fields)} does not hold the "
                "times of one sweep: check the driver, or set deskew to false"
            )

    def _find(self, cloud: Cloud, trajectory: Trajectory) -> Sweep | None:
        start, end = _span(cloud.scan.time, cloud.scan.valid)
        if not start < end:
            return None
        if max(end - start, -start, end) > MAX_SWEEP:
            self._warn(
                f"the cloud is not deskewed, as its times run from {start:.3g} to {end:.3g} s: "
                "give each point's seconds after the stamp"
            )
            return None
        sweep = sweep_along(trajectory, cloud.stamp, start, end)
        if not sweep or sweep.blur < _MIN_BLUR or self._was_compensated(cloud, sweep):
            return None
        return sweep

    def _was_compensated(self, cloud: Cloud, sweep: Sweep) -> bool:
        answer = is_compensated(cloud.scan, sweep, self._frames.mountings_in(cloud.frame))
        if answer is not None:
            self._is_compensated[cloud.frame] = answer
            return answer
        if cloud.frame in self._is_compensated:
            return self._is_compensated[cloud.frame]
        return lacks_own_turn(cloud.scan, sweep)


def _through(track: tuple[tuple[int, Array], ...]) -> Trajectory:
    link = Link("the poses", "the lidar", np.inf)
    for stamp, pose in track:
        link.insert(stamp, values_of(pose))
    return link.at


@kernel
def _span(times: Array, valid: Array) -> tuple[float, float]:
    """The first and the last time of the valid points, without NaN."""
    first = np.inf
    last = -np.inf
    for i in range(len(times)):
        if valid[i] and not np.isnan(times[i]):
            first = min(first, times[i])
            last = max(last, times[i])
    return first, last
