import json
import shlex
import shutil
import subprocess
import sys
from itertools import dropwhile

import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import Writer
from toys import as_flags

from ocl3dss_ros import InputError, Settings
from ocl3dss_ros.benchmark.protocol import Schedule, open_stream
from ocl3dss_ros.benchmark.protocol.recording import record
from ocl3dss_ros.cli import main
from ocl3dss_ros.core.scan import Scan
from ocl3dss_ros.datasets import classes_of, open_dataset
from ocl3dss_ros.datasets.synthetic.street import Street

SHORT = {"order": "road,car", "train_split": "0,1", "scenes_per_task": 1, "val_scenes": 1}


class MappedStreet(Street):
    """Few points, in a map's coordinates, with colour and one point that is no return."""

    def read(self, scene):
        scan, labels = super().read(scene)
        xyz = scan.xyz[::100].astype(float) + np.array([456_789.123, 5_432_109.876, 0])
        xyz[0] = np.nan
        return Scan(xyz, scan.intensity[::100], np.resize(np.arange(256), xyz.shape)), labels[::100]


def recorded(path, **values):
    settings = Settings(**SHORT | values)
    schedule = Schedule(settings, MappedStreet(settings))
    record(path, settings, schedule.plan, schedule.events())
    return schedule


def replay(path, **values):
    return open_stream(Settings(dataset="bag", data=path, **values))


def plain(events):
    def content(scan, labels):
        arrays = () if scan is None else (scan.xyz, scan.intensity, scan.rgb, labels)
        return [None if array is None else (array.dtype, array.tobytes()) for array in arrays]

    return [(step, content(scan, labels)) for step, scan, labels in events]


def rewritten(source, target, change):
    """A copy in SQLite, through `change(topic, bytes)`, which drops a message by giving None."""
    with AnyReader([source]) as reader, Writer(target, version=9) as writer:
        links = {
            link.topic: writer.add_connection(link.topic, link.msgtype, typestore=reader.typestore)
            for link in reader.connections
        }
        for link, time, data in reader.messages():
            if (data := change(link.topic, bytes(data))) is not None:
                writer.write(links[link.topic], time, data)
    return target


@pytest.mark.parametrize(("dataset", "order"), [("street", "car,road"), ("rooms", "floor,wall")])
def test_the_printed_replay_gives_the_direct_runs_iou(dataset, order, tmp_path, capsys):
    flags = f"--dataset {dataset} --order {order} --train-split 1 --seed 3".split()
    flags += ["--scenes-per-task", "1", "--val-scenes", "1", "--label-points", "300"]
    assert main(["record", *flags, "--output", str(tmp_path / "my bag")]) == 0
    printed = shlex.split(capsys.readouterr().out.partition("Replay: ocl3dss ")[2])
    results = []
    for name, command in {"direct": ["benchmark", *flags], "replay": printed}.items():
        assert main([*command, "--threads", "1", "--output", str(tmp_path / name)]) == 0
        results.append(json.loads((tmp_path / name / "results.json").read_text()))
    assert results[0]["miou"][-1] > 50
    for key in ("iou", "iou_open", "confusion", "classes", "counts", "synthetic"):
        assert results[0][key] == results[1][key]
    assert [results[1]["settings"][name] for name in ("order", "label_points")] == [order, 300]


@pytest.mark.parametrize(
    "protocol",
    [
        {},
        {"scenario": "domain"},
        {"scenario": "task", "classes_per_task": 2, "order": "road,car,building,pole"},
        {"blur": 0.5, "scenes_per_task": 2, "label_points": 3, "score_every": 1},
    ],
)
def test_every_event_comes_back_bit_for_bit_from_any_task_on(protocol, tmp_path):
    schedule = recorded(tmp_path / "bag", **protocol)
    stream, events = replay(tmp_path / "bag"), plain(schedule.events())
    assert stream.plan.model_copy(update={"recorded": {}}) == schedule.plan
    assert plain(stream.events()) == events
    assert plain(stream.events(1)) == [*dropwhile(lambda event: event[0].task < 1, events)]
    assert plain(stream.events(2)) == []


def test_settings_that_a_replay_would_ignore_are_refused(tmp_path):
    bag = tmp_path / "bag"
    recorded(bag)
    replay(bag, **SHORT, strategy="er", seed=4, batch_size=3)
    for name, value in {"order": "car,road", "tasks": 1, "val_split": "9", "blur": 0.1}.items():
        with pytest.raises(InputError, match=f"^{name}: .* was recorded with"):
            replay(bag, **{name: value})
    with pytest.raises(InputError, match="joint has a stream of its own"):
        replay(bag, strategy="joint")

    recorded(tmp_path / "joint", strategy="joint")
    replay(tmp_path / "joint", strategy="joint")
    with pytest.raises(InputError, match="joint has a stream of its own"):
        replay(tmp_path / "joint")
    with pytest.raises(InputError, match=r"^batch_size"):
        replay(tmp_path / "joint", strategy="joint", batch_size=5)

    recorded(tmp_path / "offline", first_task_classes=2)
    with pytest.raises(InputError, match="passes of its first task"):
        replay(tmp_path / "offline", strategy="er")


def test_a_rate_schedule_needs_a_bag_that_has_the_tasks_lengths(sample_bag, tmp_path):
    falling = {"strategy": "ft", "learning_rate_schedule": "cosine"}
    with pytest.raises(InputError, match=r"^learning_rate_schedule: .* record it again"):
        replay(sample_bag, **falling)
    replay(sample_bag, strategy="gdumb")
    recorded(tmp_path / "bag")
    assert next(replay(tmp_path / "bag", **falling).events()).step.clouds == 1


def test_the_printed_replay_has_the_papers_settings(toy_kitti, tmp_path, capsys):
    values = {**toy_kitti, "preset": "paper", "strategy": "joint", "scenes_per_task": 1}
    del values["threads"]
    assert main(["record", *as_flags(values), "--output", str(tmp_path / "bag")]) == 0
    words = shlex.split(capsys.readouterr().out.partition("Replay: ocl3dss benchmark")[2])
    given = Settings(**{flag[2:]: v for flag, v in zip(words[::2], words[1::2], strict=True)})
    replayed = given.resolved() | open_stream(given).plan.recorded
    direct = Settings(**values).resolved()
    assert direct["ignore_unannotated"] and direct["learning_rate_schedule"] == "poly"
    assert {name for name in direct if direct[name] != replayed[name]} == {
        *("preset", "dataset", "data")
    }


def test_an_indoor_recording_never_runs_at_the_outdoor_voxel_size(tmp_path):
    settings = Settings(dataset="rooms", train_split="1", tasks=1, scenes_per_task=1, val_scenes=1)
    stream = open_stream(settings)
    record(tmp_path / "bag", settings, stream.plan, stream.events())
    with pytest.raises(InputError, match=f"give {settings.voxel_size}, as a direct run has"):
        replay(tmp_path / "bag")


def test_a_converted_bag_replays_and_a_changed_one_is_refused(tmp_path):
    source = tmp_path / "bag"
    events = plain(recorded(source).events())
    assert (
        plain(replay(rewritten(source, tmp_path / "same", lambda _, data: data)).events()) == events
    )
    faults = {
        "has format 7, .* upgrade": lambda _, d: d.replace(b'_version":1', b'_version":7'),
        "/labels has 0 of its 2 clouds": lambda topic, d: None if topic == "/labels" else d,
        "step 3 is missing": lambda _, d: None if b'"number": 3' in d else d,
        "ends before step 10": lambda _, d: None if b'"number": 10' in d else d,
        "step 2 has changed": lambda t, d: d[:-41] + b"?" + d[-40:] if t == "/labels" else d,
    }
    for number, (message, change) in enumerate(faults.items()):
        with pytest.raises(InputError, match=message):
            list(replay(rewritten(source, tmp_path / str(number), change)).events())


def test_a_damaged_file_gives_the_right_events_or_a_named_error(tmp_path):
    events = plain(recorded(tmp_path / "bag").events())
    file = tmp_path / "bag" / "bag.mcap"
    sound, rng, errors = file.read_bytes(), np.random.default_rng(0), 0
    for trial in range(30):
        content, place = bytearray(sound), rng.integers(len(sound))
        content[place] ^= 1 << rng.integers(8)
        file.write_bytes(content if trial % 5 else sound[:place])
        try:
            assert plain(replay(file).events()) == events
        except InputError as error:
            assert str(file) in str(error) and "\n" not in str(error)
            errors += 1
    assert errors >= 6


def test_recording_overwrites_nothing_and_leaves_nothing_when_it_fails(tmp_path, refused):
    schedule = recorded(tmp_path / "bag")
    before = (tmp_path / "bag" / "bag.mcap").read_bytes()
    assert "never overwritten" in refused("record", "--output", tmp_path / "bag")
    assert "is a folder" in refused("record", "--output", tmp_path / "bag.mcap")
    assert (tmp_path / "bag" / "bag.mcap").read_bytes() == before

    def interrupted():
        yield from list(schedule.events())[:3]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        record(tmp_path / "second", Settings(), schedule.plan, interrupted())
    assert [path.name for path in tmp_path.iterdir()] == ["bag"]


def test_what_is_not_a_recording_is_named(tmp_path, robot_bag, refused):
    command = ("benchmark", "--dataset", "bag", "--output", tmp_path / "run")
    robot = robot_bag({"/points": [np.ones((1, 5, 4))]})
    assert "dataset bag needs it" in refused(*command)
    assert "does not exist" in refused(*command, "--data", tmp_path / "gone")
    assert "is not a bag" in refused(*command, "--data", tmp_path)
    assert "ocl3dss live --data" in refused(*command, "--data", robot)


def test_the_shipped_bag_opens_and_holds_standard_types_only(sample_bag):
    """Later releases must pass this unchanged."""
    stream = replay(sample_bag)
    assert [task.name for task in stream.plan.tasks] == ["road", "car", "building"]
    assert [event.step.kind for event in stream.events()] == 3 * [
        *("start", "train", "finish", "validate", "score")
    ]
    assert classes_of(Settings(dataset="bag", data=sample_bag)) == open_dataset(Settings()).classes
    with AnyReader([sample_bag]) as reader:
        assert {link.topic: link.msgtype for link in reader.connections} == {
            **dict.fromkeys(("/stream", "/classes"), "std_msgs/msg/String"),
            **dict.fromkeys(("/points", "/labels", "/ground_truth"), "sensor_msgs/msg/PointCloud2"),
        }


def test_the_command_makes_a_bag_like_the_shipped_one(sample_bag, tmp_path):
    script = shutil.copy(sample_bag.parent / "make_street.py", tmp_path)
    subprocess.run([sys.executable, script, tmp_path / "street"], check=True)
    made, shipped = replay(tmp_path / "street"), replay(sample_bag)
    # The shipped one was recorded without the tasks' lengths.
    steps = [event.step.model_copy(update={"clouds": None}) for event in made.events()]
    assert steps == [event.step for event in shipped.events()]
    assert (tmp_path / "street" / "street.mcap").stat().st_size < 2e6
