"""A recording's images, each with its clouds: from a bag, or from KITTI's folders."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..camera.calibration import read_kitti_calibration
from ..camera.frames import CameraFrame, ImageMatcher, camera_frame, frame_with, in_view
from ..camera.images import read_image
from ..camera.topics import COMPRESSED, IMAGE, camera_topics
from ..errors import InputError
from ..frames.mounting import Mounting
from ..geometry.rigid import matrix_of
from ..io.cloud_files.targets import folder_of
from ..io.kitti_poses import CALIBRATION, file_beside
from ..io.pointcloud2 import SECOND, Cloud, nanoseconds
from ..settings import Settings
from ..settings.camera import extrinsic_values
from .bag import BagRecording, Position
from .files import FileRecording
from .recording import Recording, Warn

_IMAGES = "image_2"
_MAX_IMAGE_AGE = 2 * SECOND  # An image that is farther from a step is not its picture.

_Reader = Callable[[], CameraFrame]


def has_images(recording: Recording) -> bool:
    """Whether a camera could teach from this recording."""
    if isinstance(recording, BagRecording):
        return bool({IMAGE, COMPRESSED} & {*recording.bag.types.values()})
    return bool(_images_beside(recording.path)) or any(recording.path.glob(f"**/{_IMAGES}"))


def camera_frames(
    recording: Recording, settings: Settings, most: int, warn: Warn
) -> tuple[int, Iterator[CameraFrame]]:
    """How many frames there are, at `most`, and each in turn. They are spread evenly.

    What is wrong with the whole recording is raised at once.
    """
    path = recording.path
    mounting = Mounting(settings, warn)
    if isinstance(recording, BagRecording):
        topics = camera_topics(recording.bag, settings)
        chosen = _spread(recording.bag.count(topics[0]), most)
        readers = _of_bag(recording, topics, chosen, mounting, settings)
        return len(chosen), _usable(path, readers, warn)
    assert isinstance(recording, FileRecording)
    for name in ("camera", "camera_info", "label_image", "image_kind"):
        if getattr(settings, name):
            raise InputError(f"{name}: {path} is not a bag: leave it out")
    pairs = [(cloud, image) for cloud in recording.files if (image := _image_of(cloud))]
    if not pairs:
        raise InputError(
            f"words: {path} has no images: give a bag, or KITTI's folders velodyne and "
            f"{_IMAGES} with {CALIBRATION}"
        )
    chosen = _spread(len(pairs), most)
    read = partial(_of_files, recording, mounting, settings)
    return len(chosen), _usable(path, [partial(read, *pairs[n]) for n in sorted(chosen)], warn)


def frame_finder(recording: Recording, settings: Settings) -> Callable[[int], CameraFrame]:
    """A function that reads any step's frame, or raises InputError if that has none."""
    if isinstance(recording, BagRecording):
        return _BagFrames(recording, settings).at
    assert isinstance(recording, FileRecording)
    mounting = Mounting(settings, lambda _: None)

    def at(step: int) -> CameraFrame:
        cloud = recording.files[step]
        if not (image := _image_of(cloud)):
            raise InputError(f"{cloud} has no image")
        return _of_files(recording, mounting, settings, cloud, image)

    return at


class _BagFrames:
    """The image that was taken nearest to a step, with the clouds that are nearest to that."""

    def __init__(self, recording: BagRecording, settings: Settings) -> None:
        self._recording = recording
        self._settings = settings
        self._images, self._infos = topics = camera_topics(recording.bag, settings)
        self._positions = {topic: recording.positions_of(topic) for topic in topics}
        self._steps = recording.positions_of(recording.lidars[0])

    def at(self, step: int) -> CameraFrame:
        file, time = self._steps[step]
        clouds, mounting = self._clouds_of(step)
        # An image may be recorded much later than a cloud with the same stamp.
        recorded, image = self._nearest(self._images, (file, time))
        recorded += clouds[0].stamp - nanoseconds(image.header.stamp)
        recorded, image = self._nearest(self._images, (file, recorded))
        apart = nanoseconds(image.header.stamp) - clouds[0].stamp
        if abs(apart) > _MAX_IMAGE_AGE:
            raise InputError("no image was taken near this cloud")
        if (nearest := _nearest_place(self._steps, (file, time + apart))) != step:
            clouds, mounting = self._clouds_of(nearest)
        _, info = self._nearest(self._infos, (file, recorded))
        return frame_with(clouds, image, self._images, info, mounting, self._settings)

    def _clouds_of(self, step: int) -> tuple[list[Cloud], Mounting]:
        mounting = Mounting(self._settings, lambda _: None)
        found = next(self._recording.steps(step, mounting.frames))
        if not found.clouds:
            raise InputError(found.fault)
        return found.clouds, mounting

    def _nearest(self, topic: str, position: Position) -> tuple[int, Any]:
        """The time and the content of the message that was recorded nearest to a position."""
        positions = self._positions[topic]
        message = self._recording.message_at(topic, positions[_nearest_place(positions, position)])
        return message.time, self._recording.bag.decode(message)


def _nearest_place(positions: Sequence[Position], wanted: Position) -> int:
    after = bisect_left(positions, wanted)
    places = range(max(after - 1, 0), min(after + 1, len(positions)))
    return min(places, key=lambda place: abs(positions[place][1] - wanted[1]))


def _spread(count: int, most: int) -> set[int]:
    return {*np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()}


def _usable(path: Path, readers: Iterable[_Reader], warn: Warn) -> Iterator[CameraFrame]:
    """An image that cannot be used is left out with a warning. If none can, that is an error."""
    faults = []
    is_any_usable = False
    for read in readers:
        try:
            frame = read()
        except InputError as error:
            faults.append(str(error))
        else:
            is_any_usable = True
            yield frame
    if not is_any_usable:
        cause = faults[0] if faults else "no cloud was recorded near any of them"
        raise InputError(f"{path}: no image can be used: {cause}")
    if faults:
        warn(f"{path}: left out {len(faults)} image(s), the first because {faults[0]}")


def _of_bag(
    recording: BagRecording,
    topics: tuple[str, str],
    chosen: set[int],
    mounting: Mounting,
    settings: Settings,
) -> Iterator[_Reader]:
    bag = recording.bag
    images, infos = topics
    matcher = ImageMatcher(settings.label_wait)
    info = next(bag.messages(infos)).content
    number = 0

    def due(now: float) -> list[_Reader]:
        matches = matcher.take(now)
        return [partial(camera_frame, each, images, info, mounting, settings) for each in matches]

    for entry in recording.entries(mounting.frames, topics):
        now = entry.message.time / SECOND
        yield from due(now)
        if entry.source == infos:
            info = bag.decode(entry.message)
        elif entry.read:
            matcher.add_cloud(entry.message.topic, entry.content, now)
        elif entry.source == images:
            if number in chosen:
                matcher.add_image(bag.decode(entry.message), now)
            number += 1
    yield from due(math.inf)


def _images_beside(source: Path) -> Path | None:
    return file_beside(source.absolute() if source.is_dir() else folder_of(source), _IMAGES)


def _image_of(cloud: Path) -> Path | None:
    folder = _images_beside(cloud)
    files = [folder / f"{cloud.stem}{end}" for end in (".png", ".jpg", ".jpeg")] if folder else []
    return next((file for file in files if file.exists()), None)


def _of_files(
    recording: FileRecording, mounting: Mounting, settings: Settings, cloud: Path, file: Path
) -> CameraFrame:
    image = read_image(file)
    calibration, to_camera = read_kitti_calibration(file.parents[1] / CALIBRATION, image.shape)
    if settings.extrinsic:
        to_camera = matrix_of(extrinsic_values(settings.extrinsic))
    return CameraFrame(image, [in_view(recording.read(cloud), to_camera, calibration, mounting)])
