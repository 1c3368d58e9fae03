"""A lidar's stream, on a clock that the test moves, and what a session lets out meanwhile."""

import time
from dataclasses import replace
from queue import Queue
from threading import Event

import lidar
import numpy as np
import pytest
from live_parts import TOPIC, message, opened, running
from toy_drive import pose

from ocl3dss_ros import InputError, Pipeline, Scan
from ocl3dss_ros.frames.tf import ESTIMATED
from ocl3dss_ros.io.bags import messages
from ocl3dss_ros.io.pointcloud2 import SECOND, decode, scan_fields
from ocl3dss_ros.session.health import LidarHealth
from ocl3dss_ros.session.live import LiveSession
from ocl3dss_ros.session.status import Status

SCAN, TRUTH, _ = lidar.cast()
ROAD = SCAN[(TRUTH == lidar.ROAD) & (np.abs(SCAN.xyz[:, 1] + 1.5) < 3.5)]
EPOCH = 1_700_000_000


@pytest.fixture(scope="module")
def learner():
    return lidar.taught(threads=1)


class Stream:
    """Each cloud is a little different, and comes a period after its stamp."""

    def __init__(self, learner, rate=10):
        self.health = LidarHealth(TOPIC, Pipeline(learner), 0.0)
        self.period = 1 / rate
        self.now = 0.0

    def play(self, seconds, scan=SCAN, age=0.0, stamp=None, jitter=1e-4, speed=0):
        """The faults after each tenth of a second. Without a scan, nothing comes."""
        found = []
        for _ in range(round(10 * seconds)):
            if scan is not None and round(10 * self.now) % round(10 * self.period) == 0:
                own = EPOCH + self.now - self.period - age if stamp is None else stamp
                header = messages.header(round(own * SECOND), "lidar")
                fields = scan_fields(Scan(scan.xyz + np.float32(jitter * self.now)))
                cloud = messages.cloud(header, fields, 1)
                self.health.hear(cloud, self.now, round((EPOCH + self.now) * SECOND))
                self.health.judge(decode(cloud)._replace(pose=lidar.at(speed * self.now)), self.now)
            self.now += 0.1
            found.append(self.health.faults(self.now, 0, False, "{} is silent".format))
        return found


@pytest.mark.parametrize("rate", [10, 2, 1])
@pytest.mark.parametrize(
    ("failure", "cause", "is_blind"),
    [
        ({"scan": None}, "is silent", True),
        ({"scan": SCAN[:0]}, "is blind", True),
        ({"scan": SCAN[SCAN.xyz[:, 0] < 0]}, "is partly blind", False),
        ({"age": 5}, "is late", False),
    ],
)
def test_a_fault_shows_within_a_second_stays_and_ends(learner, rate, failure, cause, is_blind):
    stream = Stream(learner, rate)
    assert not any(stream.play(4))
    for (fault,) in stream.play(5, **failure)[7:]:
        assert fault.cause.startswith(f"{TOPIC} {cause}") and fault.is_blind == is_blind
    assert not any(stream.play(3)[12:])


@pytest.mark.parametrize(
    ("failure", "cause", "is_blind"),
    [
        ({"stamp": 7}, "one stamp", False),
        ({"jitter": 0}, "one cloud", False),
        ({"jitter": 0, "speed": 2}, "one cloud", True),
    ],
)
def test_a_driver_that_starts_to_repeat_itself_is_frozen(learner, failure, cause, is_blind):
    stream = Stream(learner)
    stream.play(1)
    for (fault,) in stream.play(3, **failure)[7:]:
        assert fault.cause.endswith(cause) and fault.is_blind == is_blind
    assert not any(stream.play(2)[12:])


@pytest.mark.parametrize(
    "habit", [{"stamp": 0}, {"stamp": 7, "jitter": 0}, {"jitter": 0}, {"age": 9000}, {"age": -37}]
)
def test_a_replay_and_another_clock_are_no_faults(learner, habit):
    assert not any(Stream(learner).play(3, **habit))


def test_one_thin_cloud_is_let_pass_but_a_flickering_lidar_is_not(learner):
    stream = Stream(learner)
    assert not any(stream.play(1) + stream.play(0.1, SCAN[::11]) + stream.play(1))
    for _ in range(3):
        assert all(stream.play(0.1, SCAN[:0]) + stream.play(0.5))
    assert not any(stream.play(2)[10:])
    for _ in range(3):
        found = stream.play(0.1, SCAN[::11]) + stream.play(0.1)
    assert all(found)


def test_the_clouds_that_overloaded_the_node_are_not_missed(learner):
    stream = Stream(learner)
    stream.play(1, SCAN[::7])
    for _ in range(20):
        assert stream.health.faults(stream.now, lag=2, is_standing=False, why_silent=str)
        stream.play(0.1)
    assert not any(stream.play(2, SCAN[::7])[12:])


@pytest.mark.parametrize(("rate", "is_overloaded"), [(10, True), (2, False)])
def test_half_a_second_is_too_long_a_wait_for_a_fast_lidar(learner, rate, is_overloaded):
    stream = Stream(learner, rate)
    stream.play(2)
    assert bool(stream.health.faults(stream.now, 0.5, False, str)) == is_overloaded


def test_a_latched_map_is_never_overdue(learner):
    stream = Stream(learner)
    stream.play(0.1, age=30)
    assert not stream.health.faults(100, lag=20, is_standing=True, why_silent=str)


@pytest.fixture
def session(learner, tmp_path):
    """It has two lidars that stand still, and fuses."""
    learner.save(tmp_path / "model")
    given = {"fuse": True, "fixed_frame": "sensor", "threads": 1}
    given |= {"free_classes": "road,lawn", "free_confidence": 0.3}
    opener, learner = opened(tmp_path / "model", **given)
    session = LiveSession(learner, opener, Status(print, print), [TOPIC, "/rear"])
    yield session
    session.stop(save=False)


def answer(session, scan, topic=TOPIC):
    """Whether the cloud was fused, and how many obstacles went out, if any message did."""
    results = []
    obstacles = []
    session.on_result = results.append
    session.obstacles.is_wanted = lambda: True
    session.on_obstacles = lambda found: obstacles.append(len(found.fields["x"]))
    done = session.status.counts["segmented"]
    session.add_cloud(topic, message(scan_fields(scan), second=done + 1))
    deadline = time.monotonic() + 120
    while session.status.counts["segmented"] == done and time.monotonic() < deadline:
        time.sleep(0.002)
    return results[0].pose is not None, obstacles[0] if obstacles else None


def test_only_sound_lidars_say_that_the_way_is_clear(session, monkeypatch):
    # However busy this machine is, no cloud counts as late.
    monkeypatch.setattr("ocl3dss_ros.session.health._MAX_DELAY", 1e3)
    monkeypatch.setattr("ocl3dss_ros.session.health.MAX_SILENCE", 1e3)
    behind = ROAD[ROAD.xyz[:, 0] < 0]
    assert answer(session, ROAD) == (True, 0)
    assert answer(session, behind) == (True, None)
    assert answer(session, ROAD[:0], "/rear") == (False, None)
    assert answer(session, ROAD) == (True, None)
    session.check_lidars(str)
    assert "/rear is blind: its cloud is empty" in session.state()["source"]["fault"]
    assert answer(session, ROAD, "/rear") == (True, 0)
    assert answer(session, SCAN)[1] > 100
    assert answer(session, SCAN[SCAN.xyz[:, 0] < 0])[1] > 100
    assert answer(session, SCAN[::499]) == (False, None)


def test_the_map_is_current_only_while_it_has_every_lidar(session, monkeypatch):
    for limit in ("_MAX_DELAY", "_MAX_FAST_LAG", "_MAX_FUSION_DELAY", "MAX_SILENCE"):
        monkeypatch.setattr(f"ocl3dss_ros.session.health.{limit}", 1e3)
    answer(session, SCAN)
    answer(session, SCAN[:0], "/rear")
    assert not session.is_map_current()
    answer(session, SCAN, "/rear")
    assert session.is_map_current()
    monkeypatch.setattr("ocl3dss_ros.session.health._MAX_FUSION_DELAY", -1e3)
    assert not session.is_map_current()


@pytest.mark.parametrize(
    ("change", "fault"),
    [({}, ""), ({"fixed_frame": ESTIMATED}, "estimated"), ({"to_fixed": pose(x=90)}, "not level")],
)
def test_nav2_gets_a_grid_only_in_a_level_frame(session, change, fault):
    result = session.pipeline.run(lidar.cloud(0, SCAN, 0, header=messages.header(0, "lidar")))
    result = replace(result, pose=result.pose._replace(**change))
    maps = session.maps.after(result, 0, has_planner=True)
    assert (maps.planner_grid is None) == bool(fault)
    assert fault in session.status.recent_warning(60)


def test_a_stuck_stage_is_named_and_the_map_is_cleared_only_after_it(session):
    entered = Queue()
    go = Event()
    session.on_result = lambda _: (entered.put(session.map_voxels), go.wait())
    session.add_cloud(TOPIC, message(scan_fields(SCAN)))
    voxels = entered.get(timeout=120)
    cleared = session.clear_map()
    time.sleep(0.7)
    session.check_lidars(str)
    kept = session.map_voxels
    go.set()
    assert f"{TOPIC} is answered late" in session.fault
    assert kept == voxels > 0
    assert cleared.result(60) == "cleared the map" and session.map_voxels == 0


def test_without_fuse_there_is_no_map_to_clear(tmp_path):
    with running(tmp_path / "model") as session, pytest.raises(InputError, match="with fuse"):
        session.clear_map().result(60)


@pytest.mark.parametrize("xyz", [np.empty((0, 3)), np.zeros((9, 3)), np.ones((9, 3))])
def test_a_pipeline_warns_of_a_scan_without_a_valid_point(learner, caplog, xyz):
    pipeline = Pipeline(learner, min_range=2)
    pipeline.process(SCAN)
    assert not caplog.text
    pipeline.process(Scan(xyz))
    assert "no valid point" in caplog.text
