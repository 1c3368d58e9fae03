"""Pipeline and Result, as a program uses them."""

import numpy as np
import pytest
from model_files import saved, small
from teaching_scene import BOX, GROUND, POST, SCAN, TRUTH

from ocl3dss_ros import UNLABELLED, InputError, Learner, Pipeline, Result, Scan
from ocl3dss_ros.cli import main
from ocl3dss_ros.frames import estimator
from ocl3dss_ros.io.kitti_poses import read_stamped_poses
from ocl3dss_ros.learner.start import start_file

FREE = "road,sidewalk,terrain"


@pytest.fixture(scope="module")
def learner():
    learner = small(features=256, classes="ground,box,post")
    learner.learn(SCAN, TRUTH)
    return learner


def moved(x):
    pose = np.eye(4)
    pose[0, 3] = x
    return pose


def test_a_result_has_a_value_for_each_point_in_the_scans_order(learner):
    xyz = SCAN.xyz.copy()
    xyz[5] = np.nan
    scan = Scan(xyz, SCAN.intensity)
    result = Pipeline(learner, free_classes=["Ground"]).process(scan)
    prediction = learner.predict(scan)
    assert isinstance(result, Result)
    np.testing.assert_array_equal(result.labels, prediction.labels)
    np.testing.assert_array_equal(result.confidence, prediction.confidence)
    np.testing.assert_array_equal(result.obstacle, result.reason > 0)
    assert (result.labels[5], result.obstacle[5]) == (UNLABELLED, False)
    assert (result.reason[xyz[:, 2] > -1] == 1).all()
    assert result.obstacle[TRUTH == 0].mean() < 0.1


def test_pipelines_that_share_a_learner_keep_their_own_free_classes(learner):
    careful = Pipeline(learner)
    assert not Pipeline(learner, free_classes="ground").process(SCAN).obstacle.all()
    assert careful.process(SCAN).obstacle.all()


@pytest.mark.parametrize("fuse", [False, True])
def test_a_click_is_in_the_scans_own_axes_and_shows_in_the_next_result(fuse):
    def optical(xyz):
        return np.asarray(xyz, np.float32)[..., [0, 2, 1]] * np.float32([1, -1, 1])

    scan = Scan(optical(SCAN.xyz), SCAN.intensity)
    pose = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
    learner = small(features=256)
    pipeline = Pipeline(learner, up="-y", fuse=fuse, free_classes="ground")
    first = pipeline.process(scan, pose)
    assert (first.labels == UNLABELLED).all()
    pipeline.teach(first, optical(GROUND), "ground")
    pipeline.teach(first, optical(BOX), "box")
    for _ in range(5):  # The map's old votes must not outweigh the next click.
        pipeline.process(scan, pose)
    record = pipeline.teach(first, optical(POST), "post")
    assert record == learner.clicks[-1] == (3, "post", pytest.approx(optical(POST)))
    result = pipeline.process(scan, pose)
    assert all((result.labels[number == TRUTH] == number).mean() > 0.7 for number in range(3))
    assert result.obstacle[TRUTH == 0].mean() < 0.1


def test_up_comes_from_the_model_as_it_does_in_segment(learner, tmp_path):
    path = saved(learner, tmp_path / "model")
    upside_down = Scan(SCAN.xyz * np.float32([1, -1, -1]), SCAN.intensity)
    result = Pipeline(Learner.load(path, up="-z")).process(upside_down)
    np.testing.assert_array_equal(result.labels, learner.predict(SCAN).labels)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"scan": SCAN.xyz}, "scan: give a Scan"),
        ({"pose": np.eye(3)}, "4 x 4"),
        ({"pose": "odom"}, "4 x 4"),
        ({"pose": moved(np.nan)}, "finite"),
        ({"pose": moved(2).T}, "transposed"),
        ({"pose": np.diag([2, 2, 2, 1])}, "no rotation"),
        ({"pose": np.diag([1, 1, -1, 1])}, "no rotation"),
        ({"stamp": float("nan")}, "seconds"),
        ({"stamp": 1_700_000_000 * 10**9}, "seconds"),
        ({"stamp": "now"}, "seconds"),
    ],
)
def test_bad_input_is_refused_by_its_cause(learner, arguments, cause):
    with pytest.raises(InputError, match=cause):
        Pipeline(learner, fuse=True).process(**{"scan": SCAN, "pose": np.eye(4), **arguments})


def test_settings_that_would_do_nothing_are_named(learner, caplog):
    for settings, cause in [({"voxel_size": 0.1}, "to the Learner"), ({"fuze": True}, "'fuse'")]:
        with pytest.raises(InputError, match=cause):
            Pipeline(learner, **settings)
    with pytest.raises(InputError, match="give a Learner"):
        Pipeline("model.safetensors")
    with pytest.warns(UserWarning, match="topic has no effect"):
        pipeline = Pipeline(learner, topic="/points", free_classes="grund")
    assert pipeline.process(SCAN).obstacle.all()
    assert "'grund' is no class, so it frees nothing: did you mean 'ground'?" in caplog.text


def test_fusion_without_poses_or_an_estimator_is_refused(learner, monkeypatch):
    monkeypatch.setattr(estimator, "find_spec", lambda _: None)
    with pytest.raises(InputError, match="KISS-ICP"):
        Pipeline(learner, fuse=True).process(SCAN)


def assert_as_segment(model, files, moments, free, output):
    flags = ["--fuse", "--free-classes", free, "--format", "npy", "--output", str(output)]
    assert main(["segment", str(model), str(files[0].parent), *flags]) == 0
    learner = Learner.load(model)
    pipeline = Pipeline(learner, fuse=True, free_classes=free)
    for file in files:
        points = np.load(file) if file.suffix == ".npy" else np.fromfile(file, "f4").reshape(-1, 4)
        scan = Scan(points[:, :3], points[:, 3])
        result = pipeline.process(scan, *moments(file))
        written = np.load(output / f"{file.stem}.npy")
        np.testing.assert_array_equal(result.labels, written["label"])
        for name in ("confidence", "obstacle", "reason"):
            np.testing.assert_array_equal(getattr(result, name), written[name])
    assert 0.05 < result.obstacle.mean() < 0.95
    assert (result.confidence != learner.predict(scan).confidence).mean() > 0.5


@pytest.mark.parametrize("has_poses", [True, False])
def test_a_drive_gives_what_segment_writes(learner, has_poses, tmp_path):
    (drive := tmp_path / "drive").mkdir()
    files = [drive / f"{n}.npy" for n in range(3)]
    for n, file in enumerate(files):
        np.save(file, np.column_stack([SCAN.xyz - np.float32([n / 4, 0, 0]), SCAN.intensity]))
    if has_poses:
        lines = [f"1 0 0 {n / 4} 0 1 0 0 0 0 1 0\n" for n in range(3)]
        (drive / "poses.txt").write_text("".join(lines))
    else:
        pytest.importorskip("kiss_icp")

    def moments(file):
        return [moved(int(file.stem) / 4)] if has_poses else []

    assert_as_segment(saved(learner, tmp_path / "m"), files, moments, "ground", tmp_path / "out")


def test_a_real_drive_gives_what_segment_writes(real_data, tmp_path):
    files = sorted((real_data / "drives/sequences/00/velodyne").glob("*.bin"))
    known = read_stamped_poses(files)

    def moments(file):
        return known[file].pose, known[file].stamp / 1e9

    assert_as_segment(start_file("street"), files, moments, FREE, tmp_path / "out")


def test_what_is_ignored_or_cannot_be_fused_is_said(learner, tmp_path, caplog):
    marked = Learner.load(saved(learner, tmp_path / "model"), deskew=False)
    in_a_map = Scan(SCAN.xyz + np.array([5e5, 4e6, 0]), SCAN.intensity)
    Pipeline(marked, fuse=True).process(in_a_map, np.eye(4))
    assert "the learner's deskew has no effect" in caplog.text
    assert "nothing is fused" in caplog.text
