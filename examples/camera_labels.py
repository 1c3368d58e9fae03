"""Your own image segmenter as the lidar's teacher. It only publishes a label for each pixel.

    python examples/camera_labels.py --ros-args -r image:=/camera/image_raw \\
        -r label_image:=/camera/labels
    ocl3dss live --topic /points --label-image /camera/labels --words plant,other

Pixel value i means the word at place i, and any other value says nothing. The package finds each
image's cloud, projects its points and teaches the learner: see docs/how-to/words.md.
"""

from contextlib import suppress

import numpy as np
import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image

PLANT = 0
OTHER = 1
UNSURE = 255


def segment(pixels: np.ndarray) -> np.ndarray:
    """Put your network here. This rule calls a pixel a plant if it is mostly green."""
    greenness = pixels[..., 1] / (pixels.sum(axis=2) + 1)
    return np.select([greenness > 0.38, greenness < 0.34], [PLANT, OTHER], UNSURE)


class Segmenter(Node):
    def __init__(self) -> None:
        super().__init__("camera_labels")
        self.labels = self.create_publisher(Image, "label_image", 1)
        self.create_subscription(Image, "image", self.on_image, qos_profile_sensor_data)

    def on_image(self, image: Image) -> None:
        if image.encoding not in ("rgb8", "bgr8"):
            fault = f"the image is {image.encoding}: publish rgb8 or bgr8"
            self.get_logger().warning(fault, throttle_duration_sec=10)
            return
        shape = (image.height, image.width, 3)
        pixels = np.ndarray(shape, np.uint8, image.data, strides=(image.step, 3, 1))
        labels = Image(height=image.height, width=image.width, encoding="mono8", step=image.width)
        labels.header = image.header  # It must stay the image's: its stamp finds the cloud.
        labels.data.frombytes(segment(pixels).astype(np.uint8).tobytes())
        self.labels.publish(labels)


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Segmenter())
