"""A short drive through the toy scene, as a SemanticKITTI folder or as a robot's bag."""

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation
from toys import BUILDING, CAR, ROAD, toy_scan

from ocl3dss_ros import Learner, Settings
from ocl3dss_ros.io.bags import messages

WORLD, _TOY_TRUTH = toy_scan()
NAMES = ("crate: #1", "road", "Traffic sign", "never seen")
TRUTH = np.select([number == _TOY_TRUTH for number in (CAR, ROAD, BUILDING)], (0, 1, 2))
START = 1_700_000_000 * 10**9
TF = "tf2_msgs/msg/TFMessage"


def save_model(path, **settings):
    values = {"dataset": "none", "classes": ",".join(NAMES), "features": 64, "threads": 1}
    learner = Learner(Settings(**values | settings))
    learner.learn(WORLD, TRUTH)
    learner.save(path)
    return path


def pose(position=(0, 0, 0), **turn):
    """`turn` is an axis with its angle in degrees."""
    matrix = np.eye(4)
    matrix[:3, 3] = position
    for axis, angle in turn.items():
        matrix[:3, :3] = Rotation.from_euler(axis, angle, degrees=True).as_matrix()
    return matrix


def driven(frame):
    """The robot's pose at a frame, which may lie between two."""
    return pose((0.4 * frame, -0.1 * frame, 0), z=2 * frame)


def moved(matrix, xyz):
    return xyz @ matrix[:3, :3].T + matrix[:3, 3]


def seen_from(sensor):
    """The scene's x, y, z and intensity."""
    xyz = moved(np.linalg.inv(sensor), WORLD.xyz)
    return np.column_stack([xyz, WORLD.intensity.clip(0, 1)]).astype("<f4")


def write_sequence(folder, frames=(0, 1, 2)):
    """With a camera's poses, as KITTI has them."""
    (folder / "velodyne").mkdir(parents=True)
    for frame in frames:
        seen_from(driven(frame)).tofile(folder / f"velodyne/{frame:06d}.bin")
    to_camera, every = pose((0, -0.1, -0.3), x=90), range(max(frames) + 1)
    poses = [to_camera @ driven(frame) @ np.linalg.inv(to_camera) for frame in every]
    np.savetxt(folder / "poses.txt", [each[:3].ravel() for each in poses])
    np.savetxt(folder / "times.txt", [0.11 * frame for frame in every])
    (folder / "calib.txt").write_text(f"P0: 1 2\nTr: {' '.join(map(str, to_camera[:3].flat))}\n")
    return folder


class Recorder:
    """Writes a bag with rosbags alone. Times are in frames of 0.1 s."""

    def __init__(self, path, storage="mcap"):
        self._ros1, self._links = storage == "ros1", {}
        self.store = get_typestore(Stores.ROS1_NOETIC if self._ros1 else Stores.ROS2_JAZZY)
        if self._ros1:
            self.define(TF, "geometry_msgs/TransformStamped[] transforms")
            self.path = path.with_suffix(".bag")
            self._writer = rosbag1.Writer(self.path)
        else:
            plugin = rosbag2.StoragePlugin[storage.upper()]
            self.path, self._writer = path, rosbag2.Writer(path, version=9, storage_plugin=plugin)

    def __enter__(self):
        self._writer.open()
        return self

    def __exit__(self, *_):
        self._writer.close()

    def define(self, kind, text):
        self.store.register(get_types_from_msg(text, kind))

    def new(self, kind, *values):
        return self.store.types[kind.replace("/", "/msg/")](*values)

    def header(self, frame, name):
        stamp = self.new("builtin_interfaces/Time", *divmod(START + round(frame * 1e8), 10**9))
        return self.new("std_msgs/Header", *[0] * self._ros1, stamp, name)

    def write(self, topic, frame, message, cut=None, **options):
        kind = message.__msgtype__
        if topic not in self._links:
            add = self._writer.add_connection
            self._links[topic] = add(topic, kind, typestore=self.store, **options)
        encode = self.store.serialize_ros1 if self._ros1 else self.store.serialize_cdr
        data = bytes(encode(message, kind))[:cut]
        self._writer.write(self._links[topic], START + round(frame * 1e8), data)

    def cloud(self, frame, points, topic="/points", name="lidar", cut=None):
        fields = dict(zip(("x", "y", "z", "intensity"), points.T, strict=False))
        self.write(topic, frame, messages.cloud(self.header(frame, name), fields), cut)

    def transform(self, frame, matrix, names=("odom", "base_link"), topic="/tf", cut=None):
        transform = self.new("geometry_msgs/Transform", *self._parts(matrix, "Vector3"))
        header = self.header(frame, names[0])
        stamped = self.new("geometry_msgs/TransformStamped", header, names[1], transform)
        self.write(topic, frame, self.new("tf2_msgs/TFMessage", [stamped]), cut)

    def odometry(self, frame, matrix, child="lidar"):
        place = self.new("geometry_msgs/Pose", *self._parts(matrix, "Point"))
        speed = self.new("geometry_msgs/Twist", *[self.new("geometry_msgs/Vector3", 0, 0, 0)] * 2)
        parts = (
            self.new("geometry_msgs/PoseWithCovariance", place, np.zeros(36)),
            self.new("geometry_msgs/TwistWithCovariance", speed, np.zeros(36)),
        )
        message = self.new("nav_msgs/Odometry", self.header(frame, "odom"), child, *parts)
        self.write("/wheels", frame, message)

    def _parts(self, matrix, position):
        turn = self.new("geometry_msgs/Quaternion", *Rotation.from_matrix(matrix[:3, :3]).as_quat())
        return self.new(f"geometry_msgs/{position}", *matrix[:3, 3]), turn


def read_bag(path):
    """Each topic's connection, and the times, bytes and content of its messages."""
    links, found = {}, {}
    with AnyReader([path]) as reader:
        for link, time, data in reader.messages():
            links[link.topic] = link
            content = reader.deserialize(data, link.msgtype)
            found.setdefault(link.topic, []).append((time, bytes(data), content))
    return links, found
