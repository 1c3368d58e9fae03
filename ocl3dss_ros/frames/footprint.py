"""Where the robot stands in a levelled scan, as far as TF tells it."""

from typing import NamedTuple

import numpy as np

from ..core.scan import Array
from ..io.pointcloud2 import Cloud
from .tf import Frames, NoTransform, is_body


class Footprint(NamedTuple):
    """The robot in a levelled scan."""

    lidar: Array  # In a registered cloud, the robot's base stands in for it.
    base: Array | None = None  # The pose of the robot's own frame, as 4 x 4.
    is_on_floor: bool = False  # So is `base_footprint`, where `base_link` may be higher.


UNKNOWN_FOOTPRINT = Footprint(lidar=np.zeros(3))


def footprint_of(cloud: Cloud, rotation: Array, frames: Frames) -> Footprint:
    """`rotation` levels the cloud."""
    body = frames.body_frame(cloud.frame)
    on_floor = "".join(body.rpartition("/")[:2]) + "base_footprint"
    for frame in (on_floor, body):
        if frame == cloud.frame and not is_body(frame):
            break
        try:
            base = rotation @ frames.between(cloud.frame, frame, cloud.stamp)
        except NoTransform:
            continue
        lidar = base[:3, 3] if frames.is_registered(cloud.frame) else np.zeros(3)
        return Footprint(lidar, base, frame == on_floor)
    return UNKNOWN_FOOTPRINT
