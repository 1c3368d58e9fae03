"""Teaching a robot that drives at 10 m/s."""

import numpy as np
import pytest
from lidar import BOX, NAMES, at, cast, cloud, link, stamp, tilted
from live_parts import TOPIC, click, running
from toy_drive import moved, pose

from ocl3dss_ros import UNLABELLED, InputError
from ocl3dss_ros.io.bags import messages
from ocl3dss_ros.io.pointcloud2 import scan_fields

POST = (4, -2, 0), (4.2, -1.8, 1)
ON_POST = np.array([4, -1.9, 0.6])  # On the side that the robot soon leaves behind.
DRIFT, MOUNT = pose((100, -50, 2), z=70), pose(y=25)
SCANS = [cast(x, POST) for x in range(12)]


@pytest.fixture
def session(tmp_path):
    with running(tmp_path / "model", classes=NAMES) as session:
        link(session.pipeline.frames, "map", "odom", DRIFT)
        link(session.pipeline.frames, "base_link", "lidar", MOUNT)
        yield session


def drive(session, steps):
    for step in steps:
        link(session.pipeline.frames, "odom", "base_link", at(step), step)
        session.recent.add(cloud(step, tilted(SCANS[min(step, 11)][0], MOUNT)))


def taught_at(session, monkeypatch, *place):
    """The position that the learner gets, in a levelled scan."""
    points_at, positions = session.learner.points_at, []
    monkeypatch.setattr(
        session.learner, "points_at", lambda s, p: positions.append(p) or points_at(s, p)
    )
    click(session, "box", *place).result(60)
    return positions[0]


@pytest.mark.parametrize(
    ("frame", "to_frame", "step"),
    [
        ("map", DRIFT, 11),
        ("/odom", np.eye(4), -1000),  # RViz has another clock.
        ("base_link", np.linalg.inv(at(1)), 1.2),
        ("lidar", np.linalg.inv(at(1) @ MOUNT), 1),
    ],
)
def test_a_late_click_in_any_frame_reaches_its_point(session, monkeypatch, frame, to_frame, step):
    drive(session, range(12))
    scan, _, box = SCANS[1]
    point = moved(at(1), scan.xyz[box == 0][5])
    clicked = tuple(moved(to_frame, point))
    position = taught_at(session, monkeypatch, clicked, frame, stamp(step))
    np.testing.assert_allclose(moved(at(1), position), point, atol=1e-4)
    assert session.learner.clicks[0].position == pytest.approx(clicked)


def test_a_click_that_no_recent_cloud_shows_is_refused(session):
    drive(session, range(12))
    with pytest.raises(InputError, match="no recent cloud has a point"):
        click(session, "box", (5, 0, 0.4), "odom").result(60)
    with pytest.raises(InputError, match="no transform connects 'moon' with 'lidar'"):
        click(session, "box", (5, 0, 0), "moon").result(60)


def test_a_click_that_waits_for_the_compiler_outlasts_its_clouds_transforms(session):
    drive(session, [0, 1])
    session.suspend_edits(True)
    answer = click(session, "box", tuple(moved(DRIFT, ON_POST)), "map")
    drive(session, [400, 401])
    assert not answer.done()
    session.suspend_edits(False)
    assert answer.result(60) == "taught box (click 1)"


def test_a_held_cloud_keeps_its_place_and_its_tilt_when_tf_has_forgotten_them(session, monkeypatch):
    drive(session, [0, 1])
    session.hold().result(60)
    drive(session, [400, 401])
    position = taught_at(session, monkeypatch, tuple(moved(DRIFT, ON_POST)), "map")
    np.testing.assert_allclose(moved(at(1), position), ON_POST)


@pytest.fixture
def views(session):
    """What RViz gets of a cloud that is held, after which the robot drives on for 40 s."""
    session.on_held = (views := []).append
    drive(session, [0, 1])
    session.hold().result(60)
    drive(session, [400, 401])
    return views


def xyz_in(view):
    return np.column_stack([view.fields[axis] for axis in "xyz"])


def test_a_held_cloud_is_shown_where_it_stands_without_a_stamp_that_could_age(session, views):
    click(session, "box", tuple(ON_POST), "odom", stamp(401)).result(60)
    click(session, "road", tuple(moved(DRIFT, np.array([6.0, 0, 0]))), "map", stamp(401)).result(60)
    assert [(view.frame, view.header) for view in views] == [("odom", None)] * 2 + [("map", None)]
    np.testing.assert_allclose(xyz_in(views[1]), moved(at(1), SCANS[1][0].xyz), atol=1e-4)
    np.testing.assert_allclose(xyz_in(views[2]), moved(DRIFT, xyz_in(views[1])), atol=1e-4)


def test_a_viewer_that_rides_with_the_robot_gets_the_held_cloud_before_it_teaches(session, views):
    point = tilted(SCANS[1][0], MOUNT).xyz[SCANS[1][2] == 0][5]
    seen = tuple(point + 0.02), "lidar", stamp(401)
    with pytest.raises(InputError, match="drawn anew for 'lidar': click again"):
        click(session, "box", *seen).result(60)
    assert views[-1].frame == "lidar" and not session.learner.clicks
    np.testing.assert_array_equal(xyz_in(views[-1]), tilted(SCANS[1][0], MOUNT).xyz)
    assert "taught box" in click(session, "box", *seen).result(60)


@pytest.mark.parametrize(("miss", "step"), [(0, 401), (0.02, 1), (0.02, -1000)])
def test_a_program_clicks_on_a_held_cloud_in_its_own_frame(session, views, miss, step):
    point = tilted(SCANS[1][0], MOUNT).xyz[SCANS[1][2] == 0][5]
    answer = click(session, "box", tuple(point + miss), "lidar", stamp(step))
    assert "taught box" in answer.result(60)


def test_labels_in_the_map_frame_reach_their_points_a_second_late(session, monkeypatch):
    drive(session, range(12))
    (scan, _, box), learned = SCANS[1], []
    monkeypatch.setattr(session.learner, "learn", lambda *example: learned.extend(example))
    places = dict(zip("xyz", moved(DRIFT @ at(1), scan.xyz[box == 0]).T, strict=True))
    fields = scan_fields(tilted(scan, MOUNT))
    session.add_cloud(TOPIC, messages.cloud(messages.header(stamp(1), "lidar"), fields))
    labels = {**places, "label": np.full((box == 0).sum(), BOX, "u4")}
    session.add_labels(messages.cloud(messages.header(stamp(1), "map"), labels))
    session.save().result(60)
    np.testing.assert_allclose(learned[0].xyz, scan.xyz, atol=1e-4)
    np.testing.assert_array_equal(learned[1], np.where(box == 0, BOX, UNLABELLED))
