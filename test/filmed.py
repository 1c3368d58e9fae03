"""The scene of lidar.py as a camera sees it: a blue road, a green lawn, red boxes, a grey sky."""

from io import BytesIO

import lidar
import numpy as np
from PIL import Image
from toy_drive import Recorder, pose

from ocl3dss_ros.geometry.rigid import values_of

WORDS = "road=blue,lawn=green,box=red"
WIDTH, HEIGHT, FOCUS = 128, 64, 56.0
MATRIX = np.array([[FOCUS, 0, 63.5], [0, FOCUS, 31.5], [0, 0, 1]])
MOUNT = pose((0.2, 0.1, -0.1)) @ pose(z=-90) @ pose(x=-90)
"""The optical frame in the lidar's."""
EXTRINSIC = ",".join(map(str, values_of(np.linalg.inv(MOUNT))))
COLOURS = np.array([(30, 30, 220), (30, 220, 30), (220, 30, 30), (128, 128, 128)], np.uint8)


def true_classes(lidar_pose, is_fisheye=False):
    """Of each pixel. The sky is 3."""
    plane = (np.indices((WIDTH, HEIGHT)).T.reshape(-1, 2) - MATRIX[:2, 2]) / FOCUS
    radii = np.linalg.norm(plane, axis=1, keepdims=True)
    angles = radii if is_fisheye else np.arctan(radii)
    camera = lidar_pose @ MOUNT
    rays = np.hstack([plane / radii * np.sin(angles), np.cos(angles)]) @ camera[:3, :3].T
    hit, reach = lidar.hits(camera[:3, 3], rays)
    is_lawn = camera[1, 3] + rays[:, 1] * reach > lidar.KERB
    classes = np.select([np.isinf(reach), hit > 0, is_lawn], [3, lidar.BOX, lidar.LAWN], lidar.ROAD)
    return classes.reshape(HEIGHT, WIDTH).astype(np.uint8)


def photo(lidar_pose, is_fisheye=False):
    return COLOURS[true_classes(lidar_pose, is_fisheye)]


def turning(frame):
    """The lidar's pose. It turns fast, so that a late image looks elsewhere."""
    return lidar.at(0) @ pose(z=8 * frame)


def scan_at(frame):
    scan, truth, _ = lidar.cast()
    return lidar.tilted(scan, pose(z=8 * frame)), truth


def write_bag(
    path,
    storage="mcap",
    *,
    topic="/camera/image_raw",
    late=0.0,
    is_fisheye=False,
    without=(),
    of_labels=False,
    images_at=(),
):
    """Clouds at frames 0 and 5, and an image so `late` after the first. `without` are topics.

    `images_at` are the frames of further images.
    """
    with Recorder(path, storage) as bag:
        if "/tf_static" not in without:
            bag.transform(0, MOUNT, ("lidar", "optical"), "/tf_static")
        for frame in range(6):
            if "/tf" not in without:
                bag.transform(frame, turning(frame), ("odom", "lidar"))
            if frame in (0, 5):
                scan, _ = scan_at(frame)
                bag.cloud(frame, np.column_stack([scan.xyz, scan.intensity]).astype("<f4"))
            for at in [each for each in (late, *images_at) if int(each) == frame]:
                pixels = (true_classes if of_labels else photo)(turning(at), is_fisheye)
                bag.write(topic, at, _image(bag, at, pixels, topic))
                if "/camera/camera_info" not in without:
                    bag.write("/camera/camera_info", at, _info(bag, at, is_fisheye))
    return bag.path


def write_sequence(folder, frames=(0,)):
    """A scan with its image for each frame, in KITTI's layout."""
    (folder / "velodyne").mkdir(parents=True)
    (folder / "image_2").mkdir()
    for frame in frames:
        scan, _ = scan_at(frame)
        points = np.column_stack([scan.xyz, scan.intensity]).astype("<f4")
        points.tofile(folder / f"velodyne/{frame:06d}.bin")
        Image.fromarray(photo(turning(frame))).save(folder / f"image_2/{frame:06d}.png")
    matrices = {"P2": np.column_stack([MATRIX, np.zeros(3)]), "Tr": np.linalg.inv(MOUNT)[:3]}
    lines = [f"{name}: {' '.join(map(str, values.flat))}\n" for name, values in matrices.items()]
    (folder / "calib.txt").write_text("".join(lines))
    return folder


def recall(learner, frame=20):
    """The worst of the three classes, all round."""
    scan, truth = scan_at(frame)
    names = np.array([info.name for info in learner.classes])
    found = names[learner.predict(scan, unknown=False).labels]
    return min((found[truth == n] == name).mean() for n, name in enumerate(lidar.NAMES.split(",")))


def _image(bag, frame, pixels, topic):
    header = bag.header(frame, "optical")
    if topic.endswith("/compressed"):
        Image.fromarray(pixels).save(file := BytesIO(), "JPEG", quality=95)
        data = np.frombuffer(file.getvalue(), np.uint8)
        return bag.new("sensor_msgs/CompressedImage", header, "rgb8; jpeg compressed bgr8", data)
    encoding, step = "rgb8" if pixels.ndim == 3 else "mono8", pixels[0].size
    return bag.new("sensor_msgs/Image", header, HEIGHT, WIDTH, encoding, 0, step, pixels.ravel())


def _info(bag, frame, is_fisheye):
    model = ("equidistant", np.zeros(4)) if is_fisheye else ("plumb_bob", np.zeros(5))
    matrices = [m.ravel() for m in (MATRIX, np.eye(3), np.column_stack([MATRIX, np.zeros(3)]))]
    header, region = bag.header(frame, "optical"), [0, 0, 0, 0, False]
    whole = bag.new("sensor_msgs/RegionOfInterest", *region)
    return bag.new("sensor_msgs/CameraInfo", header, HEIGHT, WIDTH, *model, *matrices, 0, 0, whole)
