"""A recording's images, each with its clouds: from a bag, or from KITTI's folders."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...camera.calibration import read_kitti_calibration
from ...camera.images import read_image
from ...errors import InputError
from ...io.bags.messages import CLOUD
from ...io.bags.reading import Bag, is_bag
from ...io.cloud_files import read_cloud
from ...io.cloud_files.targets import clouds_of, folder_of
from ...io.kitti_poses import CALIBRATION, file_beside
from ...settings import Settings
from ...settings.camera import extrinsic_values
from ..camera.matching import ImageMatcher
from ..camera.shots import Shot, in_view, shot_of
from ..camera.topics import COMPRESSED, IMAGE, camera_topics
from ..cloud import Cloud
from ..pipeline import Pipeline
from ..transforms import SECOND, matrix_of
from .bag_drive import lidars_in
from .bag_poses import BagPoses

_IMAGES = "image_2"

Warn = Callable[[str], object]


class RecordedShots(NamedTuple):
    """How many shots there are, and a call for each in turn, which makes it or says why not."""

    length: int
    makers: Iterator[Callable[[], Shot]]


def has_images(source: Path) -> bool:
    """Whether a camera could teach from this recording."""
    if not is_bag(source):
        return bool(_images_beside(source)) or any(source.glob(f"**/{_IMAGES}"))
    with Bag(source) as bag:
        return bool({IMAGE, COMPRESSED} & {*bag.types.values()})


def recorded_shots(source: Path, settings: Settings, most: int, warn: Warn) -> RecordedShots:
    """At `most` so many, spread evenly. What is wrong with the whole source is raised at once."""
    if is_bag(source):
        with Bag(source) as bag:
            topics = camera_topics(bag, settings)
            lidars_in(bag, settings.topic)
            chosen = _spread(bag.count(topics[0]), most)
        return RecordedShots(len(chosen), _of_bag(source, *topics, chosen, settings, warn))
    for name in ("topic", "camera", "camera_info", "label_image"):
        if getattr(settings, name):
            raise InputError(f"{name}: {source} is not a bag: leave it out")
    if not (pairs := [(c, image) for c in clouds_of([source]) if (image := _image_of(c))]):
        raise InputError(
            f"words: {source} has no images: give a bag, or KITTI's folders velodyne and "
            f"{_IMAGES} with {CALIBRATION}"
        )
    pipeline, chosen = Pipeline(settings, warn), _spread(len(pairs), most)
    makers = (partial(_of_files, *pairs[number], pipeline) for number in sorted(chosen))
    return RecordedShots(len(chosen), makers)


def _spread(count: int, most: int) -> set[int]:
    return {*np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()}


def _of_bag(
    source: Path, images: str, infos: str, chosen: set[int], settings: Settings, warn: Warn
) -> Iterator[Callable[[], Shot]]:
    with Bag(source) as bag:
        lidars, poses = lidars_in(bag, settings.topic), BagPoses(bag, settings.odom_topic, warn)
        pipeline, matcher = Pipeline(settings, warn), ImageMatcher(settings.label_wait)
        poses.find_frames()
        poses.begin(pipeline.frames)
        info, number = next(bag.messages(infos)).content, -1

        def due(now: float) -> Sequence[Callable[[], Shot]]:
            return [partial(shot_of, each, images, info, pipeline) for each in matcher.take(now)]

        channels = bag.channels_of([*lidars, *poses.topics, images, infos])
        for message in poses.held_back(bag.raw_messages(channels), pipeline.frames):
            now = message.time / SECOND
            yield from due(now)
            if message.topic == infos:
                info = bag.decode(message)
            elif message.topic in lidars and message.kind == CLOUD:
                matcher.add_cloud(message.topic, bag.decode(message), now)
            elif message.topic == images and (number := number + 1) in chosen:
                matcher.add_image(bag.decode(message), now)
        yield from due(math.inf)


def _images_beside(source: Path) -> Path | None:
    return file_beside(source.absolute() if source.is_dir() else folder_of(source), _IMAGES)


def _image_of(cloud: Path) -> Path | None:
    folder = _images_beside(cloud)
    files = [folder / f"{cloud.stem}{end}" for end in (".png", ".jpg", ".jpeg")] if folder else []
    return next((file for file in files if file.exists()), None)


def _of_files(cloud: Path, file: Path, pipeline: Pipeline) -> Shot:
    image, (scan, points, _) = read_image(file), read_cloud(cloud)
    calibration, to_camera = read_kitti_calibration(file.parents[1] / CALIBRATION, image.shape)
    if extrinsic := pipeline.settings.extrinsic:
        to_camera = matrix_of(extrinsic_values(extrinsic))
    return Shot(image, [in_view(Cloud(points, scan), to_camera, calibration, pipeline)])
