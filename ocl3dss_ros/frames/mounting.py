"""How a lidar sits on the robot: which way is up, how it moved, and which returns are its own."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..core.scan import Array, Scan
from ..geometry.rigid import levelling, transformed
from ..io.pointcloud2 import Cloud
from ..settings import Settings
from ..settings.robot import box_corners, up_vector
from .deskew import Deskewer
from .sweep import Sweep
from .tf import Frames, NoTransform, is_body
from .vertical import Verticals


class Preprocessed(NamedTuple):
    """A cloud as the learner sees it: deskewed, with z up, and without the robot's own returns."""

    scan: Scan
    rotation: Array  # From the sensor's axes, as 4 x 4.
    source: Scan  # As it came.
    sweep: Sweep | None  # The motion that deskewing took out.
    stamp: int = 0

    def deskewed(self, place: Array) -> Array:
        """A place in the cloud as it came, moved as its nearest point was. The axes stay."""
        points = np.flatnonzero(self.scan.valid) if self.sweep else ()
        if not len(points):
            return place
        offsets = self.source.xyz[points] - place
        nearest = np.einsum("ij,ij->i", offsets, offsets).argmin()
        moved = transformed(self.rotation.T, self.scan.xyz[points[nearest]], np.float64)
        return moved - offsets[nearest]


class Mounting:
    """A robot's lidars in its `frames`. Any thread may use it."""

    def __init__(self, settings: Settings, warn: Callable[[str], object]) -> None:
        self.frames = Frames(settings, warn)
        self._warn = warn
        self._min_range = settings.min_range
        self._up = np.array(up_vector(settings.up)) if "up" in settings.model_fields_set else None
        self._box = box_corners(settings.body_box) if settings.body_box else None
        self._is_body_given = bool(settings.body_frame)
        self._deskewer = Deskewer(self.frames, warn) if settings.deskew else None
        self.verticals = Verticals(self.frames, self._up, warn)

    def preprocess(self, cloud: Cloud) -> Preprocessed:
        """The scan, deskewed and rotated about its origin until up is z. Invalid points stay so."""
        scan = cloud.scan
        rotation = levelling(self.up_of(cloud))
        sweep = self._deskewer.sweep_of(cloud) if self._deskewer else None
        xyz = sweep.moved(scan) if sweep else scan.xyz
        if not np.allclose(rotation, np.eye(4)):
            xyz = transformed(rotation, xyz)
        with np.errstate(all="ignore"):
            own_returns = [self._too_near(cloud), self._in_body_box(cloud)]
        for points in own_returns:
            if points is not None:
                xyz = xyz.copy() if xyz is scan.xyz else xyz
                for axis in xyz.T:  # Several times faster than by rows.
                    axis[points] = np.nan
        changed = scan if xyz is scan.xyz else replace(scan, xyz=xyz)
        return Preprocessed(changed, rotation, scan, sweep, cloud.stamp)

    def up_of(self, cloud: Cloud) -> Array:
        """The direction of up in a cloud."""
        up = cloud.up if self._up is None else self._up
        if up is not None:
            return up
        return self.frames.up(cloud.frame, cloud.stamp, partial(self.verticals.up_in, cloud))

    def up_in(self, frame: str) -> Array:
        """The direction of up in a frame as it is mounted, whatever the time."""
        return self.frames.mounted_up(frame, 0) if self._up is None else self._up

    def _too_near(self, cloud: Cloud) -> Array | None:
        """The numbers of those points."""
        if not self._min_range:
            return None
        if self.frames.is_registered(cloud.frame):
            self._warn(
                f"min_range leaves out nothing, as a cloud in '{cloud.frame}' does not say "
                "where its lidar is: use body_box"
            )
            return None
        xx, yy, zz = np.square(cloud.scan.xyz).T
        return np.flatnonzero(xx + yy + zz < self._min_range**2)

    def _in_body_box(self, cloud: Cloud) -> Array | None:
        """The numbers of those points."""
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
        x, y, z = transformed(pose, cloud.scan.xyz).T
        (back, right, bottom), (front, left, top) = self._box
        near = np.flatnonzero((back <= x) & (x <= front))
        y = y[near]
        z = z[near]
        return near[(right <= y) & (y <= left) & (bottom <= z) & (z <= top)]
