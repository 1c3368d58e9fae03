import numpy as np

from ocl3dss_ros.camera.frames import ImageMatcher
from ocl3dss_ros.io.bags import messages


def test_an_image_waits_for_the_cloud_that_may_be_nearer():
    def stamped(milliseconds):
        return messages.cloud(messages.header(milliseconds * 10**6, ""), {"x": np.zeros(1, "f4")})

    matcher = ImageMatcher(wait=10)
    matcher.add_cloud("front", stamped(1000), now=0)
    matcher.add_image(stamped(1080), now=0.05)
    assert not matcher.take(now=0.1)
    matcher.add_cloud("front", stamped(1100), now=0.2)
    matcher.add_image(stamped(1010), now=3)  # A slow segmenter's.
    assert [match.apart for match in matcher.take(now=3)] == [20 * 10**6, 10 * 10**6]
