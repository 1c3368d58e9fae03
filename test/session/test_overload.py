"""Obstacles go on while the labels cannot keep up."""

import time
import weakref
from queue import Queue
from threading import Event

import lidar
import numpy as np
import pytest
from live_parts import CLOUD, TOPIC, click, message, running

from ocl3dss_ros import Pipeline, Scan
from ocl3dss_ros.io.pointcloud2 import SECOND, scan_fields

SCAN = lidar.cast()[0]
WITH_CRATE, _, BOX = lidar.cast(0, ((4, -2, 0), (4.6, -1, 0.8)))


class Robot:
    """A session whose labelling can be held up."""

    def __init__(self, session):
        self.session = session
        self.obstacles = Queue()
        self.results = Queue()
        self.may_label = Event()
        self.may_label.set()
        session.obstacles.is_wanted = lambda: True
        session.on_obstacles = self.obstacles.put
        session.on_result = self.results.put
        session.pipeline.stored = lambda *_: self.may_label.wait(60) and None

    def send(self, scan, second):
        self.session.add_cloud(TOPIC, message(scan_fields(scan), second))

    def fall_behind(self):
        """The first cloud is labelled, the second is held up, and the third has a crate."""
        self.send(SCAN, 1)
        self.results.get(timeout=120)
        self.may_label.clear()
        self.send(SCAN, 2)
        time.sleep(0.3)
        self.send(WITH_CRATE, 3)

    def catch_up(self):
        self.may_label.set()
        return [self.results.get(timeout=120) for _ in range(2)]

    def seconds_answered(self):
        return [each.cloud.stamp // SECOND for each in self.obstacles.queue]


@pytest.fixture(scope="module")
def learner():
    return lidar.taught(threads=1)


@pytest.fixture
def robot(learner, tmp_path, monkeypatch):
    monkeypatch.setattr("ocl3dss_ros.session.obstacles._MAX_AGE", 1e3)  # The machine may be busy.
    monkeypatch.setattr("ocl3dss_ros.session.health._HOLD", 1e3)
    learner.save(tmp_path / "model")
    given = {"free_classes": "road", "objects": True, "fixed_frame": "sensor"}
    with running(tmp_path / "model", **given) as session:
        robot = Robot(session)
        yield robot
        robot.may_label.set()


def test_obstacles_do_not_wait_for_late_labels_and_the_diagnostics_say_so(robot):
    robot.fall_behind()
    labelled = robot.obstacles.get(timeout=120)
    early = robot.obstacles.get(timeout=120)
    assert early.cloud.stamp == 3 * SECOND and robot.results.empty()
    kinds = [{name: each.dtype for name, each in o.fields.items()} for o in (labelled, early)]
    assert kinds[0] == kinds[1] and {"instance", "moving", "reason"} < {*kinds[0]}
    crate = WITH_CRATE.xyz[(BOX == 0) & (WITH_CRATE.xyz[:, 2] > 0.2 - lidar.HEIGHT)]
    assert np.isin(crate[:, 0], early.fields["x"]).all()
    assert len(early.fields["x"]) < 1.1 * len(labelled.fields["x"])
    robot.catch_up()
    robot.session.check_lidars(str)
    assert "obstacles come first" in robot.session.fault
    assert robot.session.status.counts["early_obstacles"] == 1


def test_late_labels_bring_no_older_obstacles_and_then_all_is_as_before(robot, learner):
    robot.fall_behind()
    answered = [robot.obstacles.get(timeout=120).cloud.stamp // SECOND for _ in range(2)]
    late = robot.catch_up()
    robot.send(SCAN, 4)
    last = robot.results.get(timeout=120)
    assert answered + robot.seconds_answered() == [1, 3, 4]
    alone = Pipeline(learner, free_classes="road").process(WITH_CRATE)
    np.testing.assert_array_equal(late[1].reason, alone.reason)
    np.testing.assert_array_equal(robot.obstacles.get().fields["x"], SCAN.xyz[last.obstacle, 0])


@pytest.mark.parametrize("why", ["old labels", "no reader"])
def test_nothing_is_carried_from_old_labels_or_for_nobody(robot, monkeypatch, why):
    if why == "old labels":
        monkeypatch.setattr("ocl3dss_ros.session.obstacles._MAX_AGE", 0.1)
    else:
        robot.session.obstacles.is_wanted = lambda: False
    robot.fall_behind()
    time.sleep(0.3)
    robot.catch_up()
    assert robot.seconds_answered() == ([1, 2, 3] if why == "old labels" else [])
    assert not robot.session.status.counts["early_obstacles"]


def test_a_dropped_cloud_takes_no_click_and_keeps_no_guessed_pose(robot):
    robot.fall_behind()
    for second in (4, 5):
        while robot.obstacles.get(timeout=120).cloud.stamp < (second - 1) * SECOND:
            pass
        robot.send(SCAN, second)
    last = robot.obstacles.get(timeout=120).cloud
    assert last.scan not in robot.session.pipeline.poses._world_poses
    robot.may_label.set()
    while robot.results.get(timeout=120).cloud is not last:
        pass
    assert [cloud.stamp // SECOND for cloud in robot.session.recent.by_lidar()[0]] == [1, 2, 3, 5]


def test_a_waiting_click_holds_on_to_its_own_cloud_alone(robot):
    robot.session.recent.add(CLOUD._replace(scan=Scan(CLOUD.scan.xyz + 50), stamp=0))
    other = weakref.ref(robot.session.recent.newest()[0].scan)
    robot.session.recent.add(CLOUD)
    may_edit = Event()
    robot.session._worker.request(lambda: may_edit.wait(60) and "")
    answer = click(robot.session, "box", CLOUD.scan.xyz[0])
    robot.session.recent.add(CLOUD)  # Its stamp does not rise, so the others are no longer recent.
    robot.session._finder.submit(int).result()
    is_freed = other() is None
    may_edit.set()
    assert is_freed and "taught box" in answer.result(120)
