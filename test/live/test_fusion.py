import sys

import lidar
import numpy as np
import pytest
from lidar import BOX, LAWN, ROAD, at, cast, cloud, link, odometry, tilted
from toy_drive import WORLD, moved, pose

from ocl3dss_ros import Scan, Settings
from ocl3dss_ros.live import fusion
from ocl3dss_ros.live.clearing import seen_through
from ocl3dss_ros.live.maps import LETHAL, UNKNOWN, cost_grid
from ocl3dss_ros.live.obstacles import FREE
from ocl3dss_ros.live.pipeline import Pipeline

SCAN, TRUTH, _ = cast()


@pytest.fixture(scope="module")
def learner():
    return lidar.taught()


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def pipeline(warnings):
    settings = Settings(fuse=True, free_classes="road", class_costs="lawn=60")
    return Pipeline(settings, warnings.append)


def stand(pipeline, learner, steps=4, scan=SCAN):
    return [pipeline.segment(cloud(step, scan, 0), learner) for step in range(steps)][-1]


def costs(pipeline, learner, *places):
    grid = cost_grid(pipeline.fusion, np.zeros(3), learner.classes, pipeline.settings)
    x, y = ((np.array(places) - grid.corner[:2]) // grid.resolution).astype(int).T
    return grid.costs[y, x].tolist()


def standing_on_the_road(pipeline):
    voxels = pipeline.fusion.present()
    return voxels["xyz"][~voxels["on_ground"] & (np.abs(voxels["xyz"][:, 1]) < 3.5)]


def test_one_misleading_scan_changes_few_labels(pipeline, learner):
    misleading = Scan(SCAN.xyz, np.where(TRUTH == BOX, SCAN.intensity, 1 - SCAN.intensity))
    stand(pipeline, learner)
    fused = pipeline.segment(cloud(4, misleading, 0), learner).fields["label"]
    assert (fused == TRUTH).mean() > 0.95 and (
        learner.predict(misleading).labels != TRUTH
    ).mean() > 0.2


def test_the_grid_has_each_classs_cost_and_remembers_what_is_out_of_sight(pipeline, learner):
    low, branch = ((6, -1, 0), (6.3, -0.7, 0.3)), ((-16, -1, 2.7), (-15, 1, 3.1))
    for step, x in enumerate(np.arange(0, 5.1, 0.5)):
        scan, _, box = cast(x, low, branch)
        pipeline.segment(cloud(step, scan, x), learner)
    assert 0 not in box
    places = (4, 0), (3, 4.5), (3, -6.1), (6.1, -0.8), (3, -10)
    assert costs(pipeline, learner, *places) == [0, 60, LETHAL, LETHAL, UNKNOWN]
    assert LETHAL not in costs(pipeline, learner, (-15.01, 0))
    pipeline.settings = pipeline.settings.model_copy(update={"class_costs": None})
    assert costs(pipeline, learner, (3, 4.5)) == [LETHAL]


@pytest.mark.parametrize("speed", [0, 0.5])
def test_a_person_is_an_obstacle_at_once_and_leaves_no_trail(pipeline, learner, speed):
    for step, y in enumerate([*np.arange(-2.5, 2.6, 1.0), None]):
        person = [] if y is None else [((9, y, 0), (9.4, y + 0.4, 1.7))]
        scan, _, box = cast(x := step * speed, *person)
        found = pipeline.segment(cloud(step, scan, x), learner)
        if person:
            assert found.is_obstacle[box == 0].all()
            assert np.abs(standing_on_the_road(pipeline)[:, 1] - y - 0.2).max() < 0.6
    assert not len(standing_on_the_road(pipeline))
    assert LETHAL not in costs(pipeline, learner, *((9.1, y) for y in np.arange(-2.5, 2, 0.2)))


def test_a_beam_clears_what_it_passes_through_or_closely_under():
    beam = np.tan(np.radians(-5)) * 10  # Its height at 10 m. The next is 17 cm higher.
    places = np.array([(10, 0, beam + above) for above in (0.001, 0.12, 0.12)])
    heights = np.float32([0.7, 0.7, 0.3])  # The second may hang, and the third stands.
    found = seen_through(SCAN, TRUTH != BOX, np.zeros(3), places, heights, 0.3)
    assert found.tolist() == [True, False, True]


@pytest.mark.parametrize("source", ["tf", "odometry"])
def test_a_cloud_in_the_fixed_frame_is_seen_from_the_robot(learner, warnings, source):
    settings = Settings(fuse=True, free_classes="road", min_range=2, body_box="-1,-1,-1,1,1,1")
    pipeline, crate = Pipeline(settings, warnings.append), ((0, 0, 0), (0.5, 0.5, 0.8))
    for step, y in enumerate((-2, 0, 2)):
        if source == "tf":
            link(pipeline.frames, "odom", "base_link", pose((8, 0, 0.3)), step)
        else:
            odometry(pipeline.frames, pose((8, 0, 0.3)), step)
        scan, _, box = cast(8, crate, ((14, y, 0), (14.4, y + 0.4, 1.7)))
        registered = Scan(moved(at(8), scan.xyz), scan.intensity)
        found = pipeline.segment(cloud(step, registered, frame="odom"), learner)
    assert found.is_obstacle[box == 0].all() and "min_range leaves out nothing" in warnings[0]
    assert [cost == LETHAL for cost in costs(pipeline, learner, (14.01, -1.8), (14.01, 2.2))] == [
        False,
        True,
    ]


def test_the_map_never_frees_what_a_scan_is_sure_of(pipeline, learner):
    is_patch = (TRUTH == ROAD) & (SCAN.xyz[:, 0] < -4) & (SCAN.xyz[:, 1] > -2)
    stand(pipeline, learner, 6)
    changed = Scan(SCAN.xyz, np.where(is_patch, SCAN.intensity + 0.6, SCAN.intensity))
    is_sure = is_patch & (learner.predict(changed).probability("lawn") > 0.75)
    assert is_sure.sum() > 100
    assert pipeline.segment(cloud(6, changed, 0), learner).is_obstacle[is_sure].all()


def test_a_lesson_shows_at_once_and_a_forgotten_class_leaves_the_map(pipeline, learner):
    swapped = lidar.taught()
    for name in ("road", "lawn"):
        swapped.forget(name)
    swapped.learn(SCAN, np.choose(TRUTH, [LAWN, ROAD, BOX]))
    stand(pipeline, learner)
    found = pipeline.conclude(pipeline.predict(cloud(4, SCAN, 0), swapped, lesson=1))
    assert (found.fields["label"][TRUTH == ROAD] == LAWN).mean() > 0.95
    swapped.forget("lawn")
    pipeline.conclude(pipeline.predict(cloud(5, SCAN[:3000], 0), swapped, lesson=2))
    assert LAWN not in pipeline.fusion.present()["label"]


@pytest.mark.parametrize(
    ("step", "x", "is_cleared", "warning"),
    [(4, 0.3, False, ""), (0, 0, True, ""), (4, 2, True, "jumped by 2.0 m")],
    ids=["driving on", "a loop", "a jump"],
)
def test_a_loop_or_a_jump_clears_the_map(pipeline, learner, warnings, step, x, is_cleared, warning):
    stand(pipeline, learner)
    pipeline.segment(cloud(step, SCAN[:500], x), learner)
    assert (len(pipeline.fusion.present()["xyz"]) <= 500) == is_cleared
    assert len(warnings) == bool(warning) and warning in "".join(warnings)


def test_the_map_is_bounded_in_reach_and_in_size(pipeline, learner, monkeypatch):
    monkeypatch.setattr(fusion, "_MOST_VOXELS", 12_000)
    sizes = []
    for step in range(21):
        pipeline.segment(cloud(10 * step, SCAN, 25 * step), learner)
        sizes.append(len(pipeline.fusion.voxels))
    assert 9000 < max(sizes) <= 12_000 + sizes[0]
    assert pipeline.fusion.present()["xyz"][:, 0].min() > 500 - 100


def test_a_late_transform_gives_the_scans_own_labels_and_a_warning(pipeline, learner, warnings):
    link(pipeline.frames, "odom", "lidar", at(0), 0)
    assert pipeline.segment(cloud(0, SCAN), learner).placed.fixed_frame == "odom"
    found = pipeline.segment(cloud(9, SCAN), learner)
    np.testing.assert_array_equal(found.fields["confidence"], learner.predict(SCAN).confidence)
    assert found.placed is None and "not fused: the transform from 'odom'" in warnings[-1]
    assert (found.reasons[TRUTH == ROAD] == FREE).mean() > 0.95


def test_without_tf_the_poses_are_estimated_and_level(learner):
    pytest.importorskip("kiss_icp")
    mount = pose(y=20)
    pipeline = Pipeline(Settings(fuse=True, up=[*map(str, mount[2, :3])]), print)
    for step in range(4):
        found = pipeline.segment(
            cloud(step, tilted(WORLD, pose((0.3 * step, 0, 0)) @ mount)), learner
        )
    np.testing.assert_allclose(found.placed.pose, pose((0.9, 0, 0)) @ mount, atol=0.15)


def test_another_lidar_takes_over_the_estimate_and_tiny_clouds_are_left_out(pipeline, learner):
    pytest.importorskip("kiss_icp")
    link(pipeline.frames, "front", "rear", np.eye(4))
    turns = [(0, "front", WORLD), (1, "rear", WORLD), (2, "front", WORLD[:5]), (30, "rear", WORLD)]
    placed = [pipeline.segment(cloud(n, s, frame=f), learner).placed for n, f, s in turns]
    assert [each and each.is_new_start for each in placed] == [True, False, None, True]


def test_without_any_source_of_poses_the_remedy_is_named(pipeline, learner, warnings, monkeypatch):
    monkeypatch.setitem(sys.modules, "kiss_icp", None)
    assert pipeline.segment(cloud(0, SCAN), learner).placed is None
    assert "install the extra" in warnings[0]
