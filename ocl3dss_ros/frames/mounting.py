"""How a lidar sits on the robot: which way is up, and which returns are the robot's own."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.scan import Array, Scan
from ..geometry.rigid import levelling, transformed
from ..io.pointcloud2 import Cloud
from ..settings import Settings
from ..settings.robot import box_corners, up_vector
from .tf import Frames, NoTransform, is_body


class Preprocessed(NamedTuple):
    """A cloud as the learner sees it: z is up, and the robot's own returns are invalid."""

    scan: Scan
    rotation: Array  # From the sensor's axes, as 4 x 4.


class Mounting:
    """A robot's lidars in its `frames`. Any thread may use it."""

    def __init__(self, settings: Settings, warn: Callable[[str], object]) -> None:
        self.frames = Frames(settings, warn)
        self._warn = warn
        self._min_range = settings.min_range
        self._up = np.array(up_vector(settings.up)) if "up" in settings.model_fields_set else None
        self._box = box_corners(settings.body_box) if settings.body_box else None
        self._is_body_given = bool(settings.body_frame)

    def preprocess(self, cloud: Cloud) -> Preprocessed:
        """The scan, rotated about its origin until up is z. Invalid points stay invalid."""
        scan = cloud.scan
        rotation = levelling(self.up_of(cloud))
        xyz = scan.xyz if np.allclose(rotation, np.eye(4)) else transformed(rotation, scan.xyz)
        with np.errstate(all="ignore"):
            own_returns = [self._too_near(cloud), self._in_body_box(cloud)]
        for is_own in own_returns:
            if is_own is not None:
                xyz = xyz.copy()
                xyz[np.flatnonzero(is_own)] = np.nan
        return Preprocessed(scan if xyz is scan.xyz else replace(scan, xyz=xyz), rotation)

    def up_of(self, cloud: Cloud) -> Array:
        """The direction of up in a cloud."""
        up = cloud.up if self._up is None else self._up
        return self.frames.up(cloud.frame, cloud.stamp) if up is None else up

    def up_in(self, frame: str) -> Array:
        """The direction of up in a frame as it is mounted, whatever the time."""
        return self.frames.mounted_up(frame, 0) if self._up is None else self._up

    def _too_near(self, cloud: Cloud) -> Array | None:
        if not self._min_range:
            return None
        if self.frames.is_registered(cloud.frame):
            self._warn(
                f"min_range leaves out nothing, as a cloud in '{cloud.frame}' does not say "
                "where its lidar is: use body_box"
            )
            return None
        return np.einsum("ij,ij->i", cloud.scan.xyz, cloud.scan.xyz) < self._min_range**2

    def _in_body_box(self, cloud: Cloud) -> Array | None:
        if not self._box:
            return None
        body = self.frames.body_frame(cloud.frame)
        try:
            pose = self.frames.between(body, cloud.frame, cloud.stamp)
        except NoTransform as error:
            self._warn(f"body_box leaves out nothing: {error}")
            return None
        if body == cloud.frame and body and not self._is_body_given and not is_body(body):
            self._warn(
                f"body_box is taken in '{body}', as no transform connects that with "
                "base_link: publish one, or set body_frame"
            )
        axes = zip(transformed(pose, cloud.scan.xyz).T, *self._box, strict=True)
        return np.logical_and.reduce([(low <= axis) & (axis <= high) for axis, low, high in axes])
