"""Reading a bag or cloud files from any place on."""

import sqlite3
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from toy_drive import START, Recorder, driven, pose, save_model, seen_from, write_sequence

from ocl3dss_ros import InputError, Learner, Settings
from ocl3dss_ros.frames.tf import Frames
from ocl3dss_ros.io.bags import storage as storages
from ocl3dss_ros.io.bags.reading import Bag
from ocl3dss_ros.pipeline import Pipeline
from ocl3dss_ros.recordings.bag import BagRecording
from ocl3dss_ros.recordings.export import Export
from ocl3dss_ros.recordings.files import FileRecording
from ocl3dss_ros.recordings.recording import open_recording

STORAGES = ["mcap", "sqlite3", "ros1"]
LAYOUTS = ["no chunks", "no summary", "no message index"]


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def numbered(number, points=1):
    return np.full((points, 3), number, "<f4")


def numbers(steps):
    return [[int(cloud.scan.xyz[0, 0]) for cloud in step.clouds] for step in steps]


def from_each_place(path, warn=pytest.fail, **settings):
    """The steps from every place on, and from the end."""
    settings = Settings(**settings)
    with open_recording(Path(path), settings, warn) as recording, ThreadPoolExecutor(1) as thread:
        if isinstance(recording, FileRecording):
            recording.read_poses(None if settings.fuse else warn)
        seeks = (
            recording.steps(first, Frames(settings, warn)) for first in range(len(recording) + 1)
        )
        return [*thread.map(list, seeks)]


def records(data):
    while data:
        kind, length = struct.unpack_from("<BQ", data)
        yield kind, data[9 : 9 + length]
        data = data[9 + length :]


def rewritten(folder, layout):
    """An MCAP file as other writers leave it."""
    old, kept = next(folder.glob("*.mcap")).read_bytes(), []
    for kind, body in records(old[8:-8]):
        if layout == "no message index":
            end = 36 + int.from_bytes(body[32:36], "little")
            kept.append((kind, body[:32] + bytes(4) + body[end:] if kind == 8 else body))
        elif kind == 15:
            kept += [(15, body), (2, bytes(20))]
            break
        elif kind != 7:
            kept += records(body[40:]) if (kind, layout) == (6, "no chunks") else [(kind, body)]
    content = b"".join(struct.pack("<BQ", kind, len(body)) + body for kind, body in kept)
    (file := Path("other.mcap")).write_bytes(old[:8] + content + old[-8:])
    return file


@pytest.mark.parametrize("storage", [*STORAGES, *LAYOUTS])
def test_every_place_is_found_among_equal_times_and_other_lidars(storage):
    with Recorder(Path("in"), "mcap" if storage in LAYOUTS else storage) as bag:
        for number, frame in enumerate((0, 5, 5, 5, 123)):
            bag.cloud(frame, numbered(number), "/front")
            if number != 1:
                bag.cloud(frame + (number == 3), numbered(10 + number), "/rear")
        bag.cloud(200, numbered(99), "/rear")
    path = rewritten(bag.path, storage) if storage in LAYOUTS else bag.path
    # ROS 1's reader gives messages of one time topic by topic.
    middle = [[2], [3, 12, 13]] if storage == "ros1" else [[2, 12], [3, 13]]
    seeks, expected = from_each_place(path, topic="front,rear"), [[0, 10], [1], *middle, [4, 14]]
    assert [*map(numbers, seeks)] == [expected[first:] for first in range(6)]
    assert [step.title for step in seeks[2]] == ["0.5 s", "0.5 s", "12.3 s"]


@pytest.mark.parametrize("storage", [*STORAGES, "no chunks"])
def test_opening_reads_no_cloud_and_seeking_no_earlier_one(storage, monkeypatch):
    with Recorder(Path("in"), "mcap" if storage in LAYOUTS else storage) as bag:
        for number in range(4):
            bag.cloud(number, numbered(number))
    path, read = rewritten(bag.path, storage) if storage in LAYOUTS else bag.path, []
    kind = storages.SqliteStorage if storage == "sqlite3" else storages.RosbagsStorage
    whole = kind.records
    monkeypatch.setattr(kind, "records", lambda *a: (read.append(r) or r for r in whole(*a)))
    with open_recording(path, Settings(), pytest.fail) as recording:
        assert (len(recording), type(recording), read) == (4, BagRecording, [])
        abandoned = recording.steps(2, Frames(Settings(), pytest.fail))
        assert numbers([next(abandoned)]) == [[2]] and len(read) == 1


@pytest.mark.parametrize("storage", STORAGES)
def test_a_seek_gives_the_up_pose_and_labels_of_segment(storage):
    mounts = pose((0.3, 0, 0.2), y=70), pose(x=180)
    with Recorder(Path("in"), storage) as bag:
        for frame in range(0, 100, 18):
            place = pose((0.01 * frame**2, 0, 0), x=frame / 9)
            if storage == "sqlite3":
                bag.odometry(frame, place, "base_link")
            else:
                bag.transform(frame, place)
            if frame < 90:  # The last pose before it is 1.6 s old, and the next one comes later.
                bag.cloud(frame + 16, seen_from(mounts[frame > 30])[::20])
            if frame in (18, 36):
                bag.transform(frame + 17, mounts[frame > 30], ("base_link", "lidar"), "/tf_static")
    model = Learner.load(save_model(Path("saved"))).snapshot()
    export = Export(model, Settings())
    with open_recording(bag.path, Settings(), pytest.fail) as recording:
        export.begin(recording, [], "kitti")
        expected = [each.result for each in export.run() if each.result]
    with open_recording(bag.path, Settings(), pytest.fail) as recording:
        assert len(recording) == len(expected) == 5
        for first in (4, 0, 2, 3, 1):
            pipeline = Pipeline.of(model, Settings(), print, needs_poses=True)
            (cloud,) = next(recording.steps(first, pipeline.frames)).clouds
            found, wanted = pipeline.run(cloud), expected[first]
            np.testing.assert_array_equal(
                found.segmented.cloud.rotation, wanted.segmented.cloud.rotation
            )
            np.testing.assert_array_equal(found.pose.matrix, wanted.pose.matrix)
            np.testing.assert_array_equal(found.labels, wanted.labels)


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_a_split_bag_keeps_its_order_and_its_poses_when_the_clock_goes_back(storage):
    Path("split").mkdir()
    for part, frames in enumerate([(0, 30), (40, 50), (30, 40)]):
        with Recorder(Path(f"in{part}"), storage) as bag:
            for frame in frames:
                bag.cloud(frame, numbered(100 * part + frame), name="base_link")
                bag.transform(frame + 4, pose((frame, 0, 0)))
        (file,) = bag.path.glob("in*")
        file.rename(f"split/split_{part}{file.suffix}")
    expected = [[0], [30], [140], [150], [230], [240]]
    assert [*map(numbers, from_each_place("split"))] == [expected[n:] for n in range(7)]
    with open_recording(Path("split"), Settings(), pytest.fail) as recording:
        next(recording.steps(2, frames := Frames(Settings(), pytest.fail)))
        assert frames.between("odom", "base_link", START + 4 * 10**9)[0, 3] == pytest.approx(36)


def test_sqlite_needs_no_index_of_times():
    with Recorder(Path("in"), "sqlite3") as bag:
        for number in (2, 0, 1):
            bag.cloud(number, numbered(number))
    with closing(sqlite3.connect("in/in.db3")) as database:
        database.execute("DROP INDEX timestamp_idx")
    assert [*map(numbers, from_each_place("in"))] == [[[0], [1], [2]], [[1], [2]], [[2]], []]


def test_a_bad_cloud_and_a_damaged_chunk_are_faults_of_their_steps():
    with Recorder(Path("in")) as bag:
        bag.cloud(0, numbered(0)[:, :2].repeat(140_000, 0))
        for number in range(1, 4):  # Each fills a chunk.
            bag.cloud(number, numbered(number, 100_000))
    with Bag(bag.path) as whole:
        chunk = whole._storages[whole.files[0]]._reader.storage.chunks[2]
    with open("in/in.mcap", "r+b") as file:
        file.seek(chunk.chunk_start_offset + 33)
        file.write(b"\x01")  # Its checksum.
    seeks = from_each_place("in", (warnings := []).append)
    assert [*map(numbers, seeks)] == [[[], [1], [], [3]][first:] for first in range(5)]
    first, second, third, fourth = (step.fault for step in seeks[0])
    assert first.startswith("/points: ") and "mcap recover" in third and not second + fourth
    assert third in warnings


def test_files_come_in_natural_order_with_their_poses_and_faults(monkeypatch):
    monkeypatch.setitem(sys.modules, "kiss_icp", None)  # As if it were not installed.
    write_sequence(Path("data/07"), (0, 2))
    Path("data/own").mkdir()
    for number in (10, 2):
        np.save(f"data/own/scan{number}.npy", numbered(number))
    Path("data/own/scan3.npy").write_text("no cloud")
    seeks = from_each_place("data", fuse=True)
    assert [*map(len, seeks)] == [5, 4, 3, 2, 1, 0]
    assert [(step.title, step.drive, bool(step.fault)) for step in seeks[1]] == [
        ("07/velodyne/000002.bin", 0, False),
        ("own/scan2.npy", 1, False),
        ("own/scan3.npy", 1, True),
        ("own/scan10.npy", 1, False),
    ]
    (alone,), _ = from_each_place("data/07/velodyne/000002.bin")
    assert alone.title == "000002.bin"
    for (cloud,) in seeks[1][0].clouds, alone.clouds:
        assert cloud.stamp == 220_000_000
        np.testing.assert_allclose(cloud.pose, driven(2), atol=1e-9)


def test_bad_poses_are_an_error_only_for_fusion():
    (write_sequence(Path("07")) / "poses.txt").write_text("1 2 3\n" * 3)
    steps = from_each_place("07", (warnings := []).append)[0]
    assert [step.clouds[0].pose for step in steps] == [None] * 3
    assert len(warnings) == 1 and "is not a pose" in warnings[0]
    with pytest.raises(InputError, match="is not a pose"):
        from_each_place("07", fuse=True)


@pytest.mark.parametrize(
    ("path", "settings", "message"),
    [
        ("nowhere", {}, "nowhere does not exist"),
        ("empty", {}, "empty holds no clouds"),
        ("a.npy", {"topic": "points"}, "topic: a.npy is not a bag"),
        ("in", {"topic": "rear"}, "has no clouds on rear: set topic to one of /front"),
        ("in", {"odom_topic": "wheels"}, "has no odometry on wheels"),
    ],
)
def test_bad_data_is_refused(path, settings, message):
    Path("empty").mkdir()
    np.save("a.npy", numbered(0))
    with Recorder(Path("in")) as bag:
        bag.cloud(0, numbered(0), "/front")
    with pytest.raises(InputError, match=message):
        from_each_place(path, **settings)
