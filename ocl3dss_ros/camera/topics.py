"""A camera's topics: those of ROS's conventions, and our own."""

from typing import TYPE_CHECKING

from ..errors import InputError
from ..settings import Settings

if TYPE_CHECKING:
    from ..io.bags.reading import Bag

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
# Between the learner and the camera's node.
WORDS = "camera_words"
PREVIEW = "camera_labels/compressed"
STATUS = "camera_status"
PROGRESS = "camera_progress"
_SUFFIX = "/compressed"


def image_topic(settings: Settings) -> str | None:
    """The images' topic: that of the camera, or of a user's segmenter."""
    return settings.camera or settings.label_image


def spellings(topic: str) -> list[str]:
    """The topic itself, and then where image_transport has its compressed images."""
    return [topic] if topic.endswith(_SUFFIX) else [topic, topic + _SUFFIX]


def info_topic(settings: Settings, topic: str) -> str:
    """Where the calibration of these images is."""
    camera, slash, _ = topic.removesuffix(_SUFFIX).rpartition("/")
    return settings.camera_info or f"{camera}{slash}camera_info"


def camera_topics(bag: "Bag", settings: Settings) -> tuple[str, str]:
    """The bag's topics of the images and of their calibration."""
    images = _topics(bag, IMAGE, COMPRESSED)
    if wanted := image_topic(settings):
        found = [images[name] for name in spellings(wanted.strip("/")) if name in images]
    else:
        found = [*images.values()] if len(images) == 1 else []
    if not found:
        name = "label_image" if settings.label_image else "camera"
        choice = f"choose one of {', '.join(images.values())}" if images else "record them too"
        fault = f"no images on {wanted}" if wanted else f"{len(images)} topics of images"
        raise InputError(f"{name}: {bag.path} has {fault}: {choice}")
    infos = _topics(bag, CAMERA_INFO)
    info = info_topic(settings, found[0])
    if info.strip("/") not in infos:
        choice = f"choose one of {', '.join(infos.values())}" if infos else "record that topic too"
        raise InputError(f"camera_info: {bag.path} has no calibration on {info}: {choice}")
    return found[0], infos[info.strip("/")]


def _topics(bag: "Bag", *kinds: str) -> dict[str, str]:
    """The topics of these types, by their names without a leading slash."""
    topics = (topic for topic in sorted(bag.types) if not topic.endswith(PREVIEW))
    return {topic.strip("/"): topic for topic in topics if bag.types[topic] in kinds}
