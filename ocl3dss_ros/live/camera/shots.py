"""An image with its clouds, and where the camera was when it took it."""

from typing import Any, NamedTuple

import numpy as np

from ...camera.calibration import Calibration
from ...camera.images import decode_image, decode_label_image
from ...camera.projection import Sight
from ...core.scan import Array
from ...errors import InputError
from ...settings.camera import extrinsic_values
from ..cloud import Cloud, decode
from ..pipeline import Pipeline
from ..transforms import SECOND, NoTransform, frame_of, matrix_of, nanoseconds
from .matching import ImageMatch
from .topics import is_rectified

_IN_STEP, _MOST_APART = 0.06, 0.5
"""Seconds between an image and its cloud: without poses, and with them."""


class CloudInView(NamedTuple):
    """A cloud, and the points that the camera saw. The sight's scan is as the learner sees it."""

    cloud: Cloud
    sight: Sight


class Shot(NamedTuple):
    """A colour image, or a segmenter's with one number a pixel, and the clouds that lie in it."""

    image: Array
    views: list[CloudInView]


def in_view(
    cloud: Cloud, to_camera: Array, calibration: Calibration, pipeline: Pipeline
) -> CloudInView:
    """`to_camera` leads from the cloud's own frame to the camera's optical one."""
    scan, rotation = pipeline.mounting.upright(cloud)
    sight = Sight(scan, to_camera @ rotation.T, calibration)
    if not len(sight):
        raise InputError(
            "no point of the cloud lies in the image: check the camera's pose, which must be "
            "that of its optical frame, with z forward and y down"
        )
    return CloudInView(cloud, sight)


def shot_of(match: ImageMatch, topic: str, info: Any, pipeline: Pipeline) -> Shot:
    """Decode and place the messages. Of several lidars, one in the camera's view is enough."""
    calibration = Calibration.from_camera_info(info, is_rectified(topic))
    header, views, faults = match.image.header, [], []
    frame = frame_of(info.header.frame_id or header.frame_id)
    for lidar, message in match.clouds.items():
        try:
            cloud = decode(message, lidar)
            to_camera = _to_camera(cloud, frame, nanoseconds(header.stamp), pipeline)
            views.append(in_view(cloud, to_camera, calibration, pipeline))
        except InputError as error:
            faults.append(error)
    if not views:
        raise faults[0]
    read = decode_label_image if pipeline.settings.label_image else decode_image
    return Shot(read(match.image), views)


def _to_camera(cloud: Cloud, frame: str, stamp: int, pipeline: Pipeline) -> Array:
    """From the lidar at the cloud's stamp to the camera at the image's."""
    motion = _motion(cloud, stamp, pipeline)
    if extrinsic := pipeline.settings.extrinsic:
        return matrix_of(extrinsic_values(extrinsic)) @ motion
    try:
        if frame != cloud.frame and not pipeline.frames.knows(frame):  # Odometry would guess.
            raise NoTransform(f"no transform connects '{frame}' with the cloud's '{cloud.frame}'")
        return pipeline.frames.between(frame, cloud.frame, stamp) @ motion
    except NoTransform as error:
        raise InputError(
            f"the camera has no pose, as {error}: publish it on /tf_static, or set extrinsic"
        ) from None


def _motion(cloud: Cloud, stamp: int, pipeline: Pipeline) -> Array:
    """The lidar's pose at the cloud's stamp, in its own frame at another."""
    frames, apart = pipeline.frames, abs(stamp - cloud.stamp) / SECOND
    fault = f"an image is stamped {apart:.2f} s from the nearest cloud"
    if apart > _MOST_APART:
        raise InputError(f"{fault}: give the camera and the lidar the same clock")
    try:
        if not (fixed := frames.fixed_frame(cloud.frame)):
            raise NoTransform("there are no poses")
        then, now = (frames.between(fixed, cloud.frame, at) for at in (cloud.stamp, stamp))
    except NoTransform as error:
        if apart > _IN_STEP:
            raise InputError(
                f"{fault}, and {error}: publish TF or odometry, which tell the motion between them"
            ) from None
        return np.eye(4)
    return np.linalg.inv(now) @ then
