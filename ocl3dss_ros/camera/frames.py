"""Camera frames: an image, the clouds that were taken with it, and the points that it sees."""

from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..core.scan import Array
from ..errors import InputError
from ..frames.mounting import Mounting
from ..frames.tf import Frames, NoTransform
from ..geometry.rigid import matrix_of
from ..io.pointcloud2 import SECOND, Cloud, decode, frame_of, nanoseconds
from ..settings import Settings
from ..settings.camera import extrinsic_values
from .calibration import Calibration
from .images import decode_image, decode_label_image
from .projection import VisiblePoints
from .rectification import calibration_of

_MAX_BYTES = 200 << 20
_IMAGE_WAIT = 1.5  # Seconds for which an image waits for a cloud that is stamped after it.
_MAX_OFFSET = 0.5  # Seconds between an image and its cloud,
_MAX_OFFSET_WITHOUT_POSES = 0.06  # and the same where nothing tells the motion between them.


class _Arrived(NamedTuple):
    message: Any
    stamp: int
    arrival: float


class ImageMatch(NamedTuple):
    """An image, and the nearest cloud on each lidar's topic."""

    image: Any
    clouds: dict[str, Any]
    apart: int  # Nanoseconds between the image and the nearest of them.


class ImageMatcher:
    """Finds the clouds that were taken nearest to each image. One thread at a time may use it."""

    def __init__(self, wait: float) -> None:
        self._wait = wait  # Seconds for which clouds are kept, as a segmenter's images come late.
        self._clouds: dict[str, deque[_Arrived]] = {}
        self._images: deque[_Arrived] = deque()

    def add_cloud(self, topic: str, message: Any, now: float) -> None:
        self._add(self._clouds.setdefault(topic, deque()), message, now, self._wait)

    def add_image(self, message: Any, now: float) -> None:
        self._add(self._images, message, now, 2 * _IMAGE_WAIT)

    def take(self, now: float) -> list[ImageMatch]:
        """The images for which no nearer cloud will come, oldest first."""
        found = []
        while self._images and self._clouds and self._is_settled(self._images[0], now):
            image, stamp, arrival = self._images.popleft()
            nearest = {
                topic: min(clouds, key=lambda c: (abs(c.stamp - stamp), abs(c.arrival - arrival)))
                for topic, clouds in self._clouds.items()
            }
            apart = min(abs(cloud.stamp - stamp) for cloud in nearest.values())
            found.append(ImageMatch(image, {t: c.message for t, c in nearest.items()}, apart))
        return found

    def _is_settled(self, image: _Arrived, now: float) -> bool:
        is_passed = all(clouds[-1].stamp >= image.stamp for clouds in self._clouds.values())
        return is_passed or now - image.arrival > _IMAGE_WAIT

    @staticmethod
    def _add(kept: deque[_Arrived], message: Any, now: float, seconds: float) -> None:
        kept.append(_Arrived(message, nanoseconds(message.header.stamp), now))
        most = _MAX_BYTES // max(len(message.data), 1) + 1
        while len(kept) > most or now - kept[0].arrival > seconds:
            kept.popleft()


class CloudInView(NamedTuple):
    """A cloud, and the points that the camera saw. Their scan is the preprocessed one."""

    cloud: Cloud
    visible: VisiblePoints


class CameraFrame(NamedTuple):
    """A colour image, or a segmenter's with one number a pixel, and the clouds that lie in it."""

    image: Array
    views: list[CloudInView]


def in_view(
    cloud: Cloud, to_camera: Array, calibration: Calibration, mounting: Mounting
) -> CloudInView:
    """`to_camera` leads from the cloud's own frame to the camera's optical one."""
    preprocessed = mounting.preprocess(cloud)
    visible = VisiblePoints(preprocessed.scan, to_camera @ preprocessed.rotation.T, calibration)
    if not len(visible):
        raise InputError(
            "no point of the cloud lies in the image: check the camera's pose, which must be "
            "that of its optical frame, with z forward and y down"
        )
    return CloudInView(cloud, visible)


def camera_frame(
    match: ImageMatch, topic: str, info: Any, mounting: Mounting, settings: Settings
) -> CameraFrame:
    """Decode and place the messages."""
    clouds = []
    faults = []
    for lidar, message in match.clouds.items():
        try:
            clouds.append(decode(message, lidar))
        except InputError as error:
            faults.append(error)
    if not clouds:
        raise faults[0]
    return frame_with(clouds, match.image, topic, info, mounting, settings)


def frame_with(
    clouds: Iterable[Cloud],
    image: Any,
    topic: str,
    info: Any,
    mounting: Mounting,
    settings: Settings,
) -> CameraFrame:
    """Place clouds in an image's message. Of several lidars, one in the camera's view is enough."""
    calibration = calibration_of(info, topic, settings.image_kind)
    header = image.header
    views = []
    faults = []
    frame = frame_of(info.header.frame_id or header.frame_id)
    for cloud in clouds:
        try:
            to_camera = _to_camera(
                cloud, frame, nanoseconds(header.stamp), mounting.frames, settings
            )
            views.append(in_view(cloud, to_camera, calibration, mounting))
        except InputError as error:
            faults.append(error)
    if not views:
        raise faults[0]
    read = decode_label_image if settings.label_image else decode_image
    return CameraFrame(read(image), views)


def _to_camera(cloud: Cloud, frame: str, stamp: int, frames: Frames, settings: Settings) -> Array:
    """From the lidar at the cloud's stamp to the camera at the image's."""
    motion = _motion(cloud, stamp, frames)
    if extrinsic := settings.extrinsic:
        return matrix_of(extrinsic_values(extrinsic)) @ motion
    try:
        if frame != cloud.frame and not frames.knows(frame):  # Odometry would guess.
            raise NoTransform(f"no transform connects '{frame}' with the cloud's '{cloud.frame}'")
        return frames.between(frame, cloud.frame, stamp) @ motion
    except NoTransform as error:
        raise InputError(
            f"the camera has no pose, as {error}: publish it on /tf_static, or set extrinsic"
        ) from None


def _motion(cloud: Cloud, stamp: int, frames: Frames) -> Array:
    """The lidar's pose at the cloud's stamp, in its own frame at another."""
    apart = abs(stamp - cloud.stamp) / SECOND
    fault = f"an image is stamped {apart:.2f} s from the nearest cloud"
    if apart > _MAX_OFFSET:
        raise InputError(f"{fault}: give the camera and the lidar the same clock")
    try:
        fixed = frames.fixed_frame(cloud.frame)
        if not fixed:
            raise NoTransform("there are no poses")
        then, now = (frames.between(fixed, cloud.frame, at) for at in (cloud.stamp, stamp))
    except NoTransform as error:
        if apart > _MAX_OFFSET_WITHOUT_POSES:
            raise InputError(
                f"{fault}, and {error}: publish TF or odometry, which tell the motion between them"
            ) from None
        return np.eye(4)
    return np.linalg.inv(now) @ then
