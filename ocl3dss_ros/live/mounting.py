"""How a lidar sits on the robot: which way is up, and which returns are the robot's own."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..core.scan import Array
from ..settings import Settings
from ..settings.live import up_vector
from ..settings.robot import box_corners
from .cloud import Cloud, Upright
from .frames import Frames, is_body
from .transforms import NoTransform, transformed


class Mounting:
    """Makes clouds ready for the learner. Any thread may use it."""

    def __init__(self, frames: Frames, settings: Settings, warn: Callable[[str], object]) -> None:
        self._frames, self._warn, self._min_range = frames, warn, settings.min_range
        is_given = "up" in settings.model_fields_set
        self._up = np.array(up_vector(settings.up)) if is_given else None
        self._box = box_corners(settings.body_box) if settings.body_box else None
        self._is_body_given = bool(settings.body_frame)

    def upright(self, cloud: Cloud) -> Upright:
        """The scan, rotated about its origin until up is z. Invalid points stay invalid."""
        scan, rotation = cloud.scan, _levelling(self.up_of(cloud))
        xyz = scan.xyz if np.allclose(rotation, np.eye(4)) else transformed(rotation, scan.xyz)
        if (is_own := self._self_returns(cloud)) is not None:
            xyz = xyz.copy()
            xyz[np.flatnonzero(is_own)] = np.nan
        return Upright(scan if xyz is scan.xyz else replace(scan, xyz=xyz), rotation)

    def up_of(self, cloud: Cloud) -> Array:
        up = cloud.up if self._up is None else self._up
        return self._frames.up(cloud.frame, cloud.stamp) if up is None else up

    def up_in(self, frame: str) -> Array:
        """Whatever the time, as the sensor is mounted."""
        return self._frames.mounted_up(frame, 0) if self._up is None else self._up

    def _self_returns(self, cloud: Cloud) -> Array | None:
        xyz, is_own = cloud.scan.xyz, None
        with np.errstate(all="ignore"):
            if self._min_range and self._frames.is_registered(cloud.frame):
                self._warn(
                    f"min_range leaves out nothing, as a cloud in '{cloud.frame}' does not say "
                    "where its lidar is: use body_box"
                )
            elif self._min_range:
                is_own = np.einsum("ij,ij->i", xyz, xyz) < self._min_range**2
            if self._box:
                try:
                    body = self._frames.body_frame(cloud.frame)
                    pose = self._frames.between(body, cloud.frame, cloud.stamp)
                except NoTransform as error:
                    self._warn(f"body_box leaves out nothing: {error}")
                    return is_own
                if body == cloud.frame and body and not self._is_body_given and not is_body(body):
                    self._warn(
                        f"body_box is taken in '{body}', as no transform connects that with "
                        "base_link: publish one, or set body_frame"
                    )
                sides = zip(transformed(pose, xyz).T, *self._box, strict=True)
                inside = np.logical_and.reduce([(low <= v) & (v <= high) for v, low, high in sides])
                is_own = inside if is_own is None else inside | is_own
        return is_own


def _levelling(up: Array) -> Array:
    """The smallest rotation that takes a unit vector to z, as 4 x 4."""
    x, y, z = up
    if z < 1e-9 - 1:
        return np.diag([1.0, -1.0, -1.0, 1.0])
    cross = np.array([[0, 0, -x, 0], [0, 0, -y, 0], [x, y, 0, 0], [0, 0, 0, 0]])
    return np.eye(4) + cross + cross @ cross / (1 + z)
