"""The clouds that are kept still for clicks, and how they are shown to RViz."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.scan import Array
from ..frames.tf import Frames, NoTransform
from ..geometry.rigid import angle_between, transformed
from ..io.pointcloud2 import Cloud
from ..result import Result
from .live_maps import no_points

# A cloud that is drawn less than this from its place, in metres and radians, can be clicked on.
_MAX_SHIFT = 0.05
_MAX_TURN = 0.005


class HeldCloud(NamedTuple):
    """A cloud that is kept still, with its frames as they were: TF soon forgets them."""

    cloud: Cloud
    poses: dict[str, Array]  # Of other frames, in the cloud's.
    fixed_frame: str  # That of TF, or empty.

    def shown_in(self, viewer_frame: str) -> str:
        """The frame to publish it in. RViz keeps it still in any that is its Fixed Frame."""
        wanted = (viewer_frame, self.fixed_frame)
        return next((frame for frame in wanted if frame in self.poses), self.cloud.frame)

    def is_displaced(self, last_viewer_frame: str, frame: str, frames: Frames) -> bool:
        """Whether an RViz in `frame` may have drawn it elsewhere than `poses` says."""
        shown = self.shown_in(last_viewer_frame)
        if frame not in self.poses or frame == shown:
            return False
        then = np.linalg.inv(self.poses[frame]) @ self.poses[shown]
        try:
            now = frames.latest(frame, shown)
        except NoTransform:
            return True
        shift = np.linalg.norm((now - then)[:3, 3])
        return bool(shift > _MAX_SHIFT or angle_between(now, then) > _MAX_TURN)


class HeldView(NamedTuple):
    """The held clouds as one. Without a `header` it gets the stamp 0, which TF never outlives."""

    frame: str
    header: Any
    fields: dict[str, Array]
    height: int


def held_view(first: HeldCloud, results: Sequence[Result], frame: str) -> HeldView:
    """The results in a frame, as far as the first cloud's poses place them."""
    is_own_frame = frame == first.cloud.frame
    from_first = np.linalg.inv(first.poses[frame])
    parts = []
    for result in results:
        cloud = result.cloud
        if cloud.frame == frame:
            parts.append(result.fields)
        elif cloud.frame in first.poses:
            xyz = transformed(from_first @ first.poses[cloud.frame], cloud.scan.xyz, np.float32)
            xyz[~cloud.scan.valid] = np.nan
            parts.append(result.fields | dict(zip("xyz", xyz.T, strict=True)))
    parts = parts or [no_points()]
    fields = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    height = first.cloud.height if results and len(parts) == 1 else 1
    return HeldView(frame, first.cloud.header if is_own_frame else None, fields, height)
